//! Volcengine's request signature, which is similar to AWS Signature Version 4 but not the same.

use aws_lc_rs::{digest, hmac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::sim::vendor::Call;

const ALGORITHM: &str = "HMAC-SHA256";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The parsed, unverified fields of an `Authorization` header.
pub struct Authorization<'a> {
    pub key_id: &'a str,
    pub day: &'a str,
    pub region: &'a str,
    pub service: &'a str,
    pub signed_headers: Vec<&'a str>,
    pub signature: &'a str,
}

impl<'a> Authorization<'a> {
    pub fn of(call: &'a Call) -> Option<Authorization<'a>> {
        let parts = call.header("authorization")?.strip_prefix(ALGORITHM)?;
        let part = |name| parts.split(',').find_map(|part| part.trim().strip_prefix(name));
        let credential: Vec<_> = part("Credential=")?.split('/').collect();
        let [key_id, day, region, service, "request"] = credential[..] else { return None };
        let signed_headers = part("SignedHeaders=")?.split(';').collect();
        Some(Authorization {
            key_id,
            day,
            region,
            service,
            signed_headers,
            signature: part("Signature=")?,
        })
    }

    /// The correct signature of `call` under `secret`. `None` if a signed header was not sent.
    pub fn expected_signature(&self, call: &Call, secret: &str) -> Option<String> {
        let scope = [self.day, self.region, self.service, "request"];
        let request = sha256(self.canonical_request(call)?.as_bytes());
        let text = [ALGORITHM, call.header("x-date")?, &scope.join("/"), &request].join("\n");
        let key = scope.iter().fold(secret.as_bytes().to_vec(), |key, part| mac(&key, part));
        Some(hex::encode(mac(&key, &text)))
    }

    fn canonical_request(&self, call: &Call) -> Option<String> {
        let mut names = self.signed_headers.clone();
        names.sort_unstable();
        let line = |name: &&str| Some(format!("{name}:{}\n", canonical_header(call, name)?));
        let parts = [
            call.method.as_str(),
            call.uri.path(),
            &canonical_query(call.uri.query().unwrap_or_default()),
            &names.iter().map(line).collect::<Option<String>>()?,
            &names.join(";"),
            &sha256(&call.body),
        ];
        Some(parts.join("\n"))
    }
}

fn canonical_header<'a>(call: &'a Call, name: &str) -> Option<&'a str> {
    let value = call.header(name)?;
    let without_port = value.strip_suffix(":80").or(value.strip_suffix(":443"));
    Some(without_port.filter(|_| name == "host").unwrap_or(value))
}

fn canonical_query(query: &str) -> String {
    let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let pairs = url::form_urlencoded::parse(query.as_bytes());
    let mut pairs: Vec<_> = pairs.map(|(key, value)| [escape(&key), escape(&value)]).collect();
    pairs.sort();
    pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&")
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

fn mac(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::{Authorization, Call, sha256};

    /// The signatures come from the signer in Volcengine's Python SDK.
    #[test]
    fn signatures_match_the_official_signer() {
        let cases = [
            (
                "POST open.volcengineapi.com:443 cn-beijing/vke",
                "Action=ListClusters&Version=2022-05-12",
                r#"{"PageNumber":1,"PageSize":100}"#,
                "content-type;host;x-content-sha256;x-date",
                "5f45150bb4c842e88a25b595d0742512847147e0b6882a4b5ff8ed53499664ff",
            ),
            (
                "POST vke.ap-southeast-1.byteplusapi.com ap-southeast-1/vke",
                "Action=UpdateClusterVersion&Version=2022-05-12",
                r#"{"Id":"cexample1","KubernetesVersion":"1.34","Operation":"Upgrade"}"#,
                "content-type;host;x-content-sha256;x-date;x-security-token",
                "6caf1cc11c430f175bd2c0a1c75bb46c31d527a8ade52b3c1410c3b26d759616",
            ),
            (
                "GET 127.0.0.1:8080 cn-beijing/sts",
                "Version=2018-01-01&Action=AssumeRole&RoleSessionName=a+b\
                 &RoleTrn=trn:iam::2100000001:role/upgrader",
                "",
                "host;x-content-sha256;x-date",
                "c3268917d08713c040aaf7e911cfae6359a48b605d3045887c1b8c840919b634",
            ),
        ];
        for (line, query, body, signed, signature) in cases {
            let [method, host, scope] = line.split(' ').collect::<Vec<_>>()[..] else { panic!() };
            let authorization = format!(
                "HMAC-SHA256 Credential=AKLTEXAMPLEKEYID/20260102/{scope}/request, \
                 SignedHeaders={signed}, Signature={signature}"
            );
            let headers = [
                ("host", host),
                ("content-type", "application/json"),
                ("x-date", "20260102T030405Z"),
                ("x-content-sha256", &sha256(body.as_bytes())),
                ("x-security-token", "example-session-token"),
                ("authorization", &authorization),
            ];
            let headers = headers.map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap()));
            let call = Call {
                source: Ipv4Addr::LOCALHOST.into(),
                method: method.parse().unwrap(),
                uri: format!("/?{query}").parse().unwrap(),
                headers: headers.into_iter().collect(),
                body: body.into(),
            };
            let expected =
                Authorization::of(&call).unwrap().expected_signature(&call, "example-secret-key");
            assert_eq!(expected.as_deref(), Some(signature), "{line}");
        }
    }
}
