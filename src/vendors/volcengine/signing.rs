//! Volcengine's request signature. It resembles AWS SigV4, but with different constants.

use aws_lc_rs::{digest, hmac};
use chrono::{DateTime, Utc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};

use crate::vendors::transport::{Sign, body_of, set_header};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone)]
pub struct AccessKey {
    pub id: SecretString,
    pub secret: SecretString,
    pub session_token: Option<SecretString>,
    pub region: String,
    pub service: &'static str,
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
}

fn canonical_query(url: &url::Url) -> String {
    let escaped = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let mut pairs: Vec<_> =
        url.query_pairs().map(|(name, value)| [escaped(&name), escaped(&value)]).collect();
    pairs.sort();
    pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&")
}

impl AccessKey {
    fn sign_at(&self, request: &mut reqwest::Request, now: DateTime<Utc>) -> anyhow::Result<()> {
        let (time, body_hash) =
            (now.format("%Y%m%dT%H%M%SZ").to_string(), sha256(body_of(request)));
        set_header(request, "x-date", &time)?;
        set_header(request, "x-content-sha256", &body_hash)?;
        if let Some(token) = &self.session_token {
            set_header(request, "x-security-token", token.expose_secret())?;
        }

        let url = request.url();
        let mut signed = vec![("host", url.authority())];
        for (name, value) in request.headers() {
            if name == "content-type" || name.as_str().starts_with("x-") {
                signed.push((name.as_str(), value.to_str()?));
            }
        }
        signed.sort();
        let block: String =
            signed.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        let names = signed.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let canonical = [
            request.method().as_str(),
            url.path(),
            &canonical_query(url),
            &block,
            &names,
            &body_hash,
        ]
        .join("\n");

        let scope = [&time[..8], &self.region, self.service, "request"];
        let key = scope
            .iter()
            .fold(self.secret.expose_secret().as_bytes().to_vec(), |key, part| hmac(&key, part));
        let (id, scope) = (self.id.expose_secret(), scope.join("/"));
        let signature = hex::encode(hmac(
            &key,
            &format!("HMAC-SHA256\n{time}\n{scope}\n{}", sha256(canonical.as_bytes())),
        ));
        let authorization = format!(
            "HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
        );
        set_header(request, "authorization", &authorization)
    }
}

impl Sign for AccessKey {
    fn sign(&self, request: &mut reqwest::Request) -> anyhow::Result<()> {
        self.sign_at(request, Utc::now())
    }

    fn secrets(&self) -> Vec<&SecretString> {
        [&self.id, &self.secret].into_iter().chain(&self.session_token).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values were made by Volcengine's Python SDK. Nothing is sent.
    #[test]
    fn signatures_match_those_of_volcengines_own_client() {
        let key = |region: &str, service, token: Option<&str>| AccessKey {
            id: "AKLTEXAMPLEKEYID".into(),
            secret: "example-secret-key".into(),
            session_token: token.map(SecretString::from),
            region: region.to_owned(),
            service,
        };
        let cases = [
            (
                key("cn-beijing", "vke", None),
                "https://open.volcengineapi.com/?Action=ListClusters&Version=2022-05-12",
                Some(r#"{"PageNumber":1,"PageSize":100}"#),
                "5f45150bb4c842e88a25b595d0742512847147e0b6882a4b5ff8ed53499664ff",
            ),
            (
                key("ap-southeast-1", "vke", Some("example-session-token")),
                "https://vke.ap-southeast-1.byteplusapi.com/?Action=UpdateClusterVersion&Version=2022-05-12",
                Some(r#"{"Id":"cexample1","KubernetesVersion":"1.34","Operation":"Upgrade"}"#),
                "6caf1cc11c430f175bd2c0a1c75bb46c31d527a8ade52b3c1410c3b26d759616",
            ),
            (
                key("cn-beijing", "sts", None),
                "http://127.0.0.1:8080/?Version=2018-01-01&Action=AssumeRole&RoleTrn=trn:iam::2100000001:role/upgrader&RoleSessionName=a+b",
                None,
                "c3268917d08713c040aaf7e911cfae6359a48b605d3045887c1b8c840919b634",
            ),
        ];
        for (key, url, body, signature) in cases {
            let mut request = reqwest::Request::new(reqwest::Method::GET, url.parse().unwrap());
            if let Some(body) = body {
                (*request.method_mut(), *request.body_mut()) =
                    (reqwest::Method::POST, Some(body.into()));
                set_header(&mut request, "content-type", "application/json").unwrap();
            }
            key.sign_at(&mut request, "2026-01-02T03:04:05Z".parse().unwrap()).unwrap();
            let authorization = request.headers()["authorization"].to_str().unwrap();
            assert_eq!(authorization.rsplit('=').next(), Some(signature), "{url}");
        }
    }
}
