//! Checks an AWS Signature Version 4, in the `Authorization` header or in a presigned URL.

use aws_lc_rs::{
    digest::{SHA256, digest},
    hmac::{self, HMAC_SHA256, Key},
};
use axum::http::{HeaderMap, HeaderName, Method, Uri};
use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};

use super::errors::Error;
use crate::sim::vendor::Call;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const TERMINATOR: &str = "aws4_request";
const CLOCK_TOLERANCE: TimeDelta = TimeDelta::minutes(5);
pub const SESSION_HEADER: &str = "x-amz-security-token";

pub struct Signature<'a> {
    pub key_id: &'a str,
    pub region: &'a str,
    day: &'a str,
    service: &'a str,
    timestamp: &'a str,
    signed_headers: &'a str,
    mac: &'a str,
}

impl<'a> Signature<'a> {
    pub fn of(call: &'a Call) -> Result<Signature<'a>, Error> {
        let header = call.header("authorization").ok_or_else(|| {
            Error::forbidden("MissingAuthenticationTokenException", "Missing Authentication Token")
        })?;
        Signature::parse(header, call).ok_or_else(|| {
            let message = "A signature needs Credential, SignedHeaders, Signature and X-Amz-Date.";
            Error::forbidden("IncompleteSignatureException", message)
        })
    }

    fn parse(header: &'a str, call: &'a Call) -> Option<Signature<'a>> {
        let parts = header.strip_prefix(ALGORITHM)?.strip_prefix(' ')?;
        let part = |name| parts.split(',').find_map(|part| part.trim().strip_prefix(name));
        let credential: Vec<_> = part("Credential=")?.split('/').collect();
        let [key_id, day, region, service, TERMINATOR] = credential[..] else { return None };
        let (signed_headers, mac) = (part("SignedHeaders=")?, part("Signature=")?);
        let timestamp = call.header("x-amz-date")?;
        Some(Signature { key_id, region, day, service, timestamp, signed_headers, mac })
    }

    pub fn verify(
        &self,
        call: &Call,
        service: &str,
        secret: &str,
        now: DateTime<Utc>,
    ) -> Result<(), Error> {
        let problem = if self.service != service {
            format!("Credential should be scoped to correct service: '{service}'.")
        } else if !self.is_timely(now) {
            format!("Signature expired: {} is not within 5 min. of now.", self.timestamp)
        } else if let Some(header) = self.unsigned_header(call) {
            format!("'{header}' must be a 'SignedHeader' in the AWS Authorization.")
        } else if !self.matches(call, secret) {
            "The request signature we calculated does not match the signature you provided.".into()
        } else {
            return Ok(());
        };
        Err(Error::forbidden("InvalidSignatureException", problem))
    }

    fn is_timely(&self, now: DateTime<Utc>) -> bool {
        let signed_at = NaiveDateTime::parse_from_str(self.timestamp, "%Y%m%dT%H%M%SZ");
        self.timestamp.get(..8) == Some(self.day)
            && signed_at.is_ok_and(|at| (now - at.and_utc()).abs() <= CLOCK_TOLERANCE)
    }

    fn unsigned_header(&self, call: &Call) -> Option<&'static str> {
        let is_signed = |name: &str| self.signed_headers.split(';').any(|signed| signed == name);
        ["host", "x-amz-date", "x-amz-target", SESSION_HEADER]
            .into_iter()
            .filter(|name| call.query(name_in_query(name)).is_none())
            .find(|name| call.headers.contains_key(*name) && !is_signed(name))
    }

    fn matches(&self, call: &Call, secret: &str) -> bool {
        let scope = [self.day, self.region, self.service, TERMINATOR];
        let first = Key::new(HMAC_SHA256, format!("AWS4{secret}").as_bytes());
        let key = scope.iter().fold(first, |key, part| {
            Key::new(HMAC_SHA256, hmac::sign(&key, part.as_bytes()).as_ref())
        });
        let request = sha256(self.canonical_request(call).as_bytes());
        let text = [ALGORITHM, self.timestamp, &scope.join("/"), &request].join("\n");
        hex::decode(self.mac).is_ok_and(|mac| hmac::verify(&key, text.as_bytes(), &mac).is_ok())
    }

    fn canonical_request(&self, call: &Call) -> String {
        // The path arrives encoded, and every service but S3 encodes it once more.
        let path: Vec<_> = call.uri.path().split('/').map(encode).collect();
        let mut names: Vec<_> = self.signed_headers.split(';').collect();
        names.sort_unstable();
        let headers: String = names.iter().map(|name| canonical_header(call, name)).collect();
        let (query, payload) = (canonical_query(call), sha256(&call.body));
        [call.method.as_str(), &path.join("/"), &query, &headers, &names.join(";"), &payload]
            .join("\n")
    }
}

/// Converts a presigned URL and its extra signed `header` into the equivalent call with an
/// `Authorization` header, so that the same code can verify it.
pub fn presigned_call(url: &[u8], (header, value): (&'static str, &str)) -> Option<Call> {
    let uri = Uri::try_from(url).ok()?;
    let mut call = Call {
        source: [127, 0, 0, 1].into(),
        method: Method::GET,
        uri,
        headers: HeaderMap::new(),
        body: Default::default(),
    };
    let [credential, signed, mac] =
        ["Credential", "SignedHeaders", "Signature"].map(|it| call.query(&format!("X-Amz-{it}")));
    let signed = signed.filter(|names| names.split(';').any(|name| name == header))?;
    let headers = [
        (
            "authorization",
            Some(format!(
                "{ALGORITHM} Credential={}, SignedHeaders={signed}, Signature={}",
                credential?, mac?
            )),
        ),
        ("host", call.uri.authority().map(ToString::to_string)),
        (header, Some(value.to_owned())),
        ("x-amz-date", call.query(name_in_query("x-amz-date"))),
        (SESSION_HEADER, call.query(name_in_query(SESSION_HEADER))),
    ];
    call.headers.extend(
        headers.into_iter().filter_map(|(name, value)| {
            Some((HeaderName::from_static(name), value?.parse().ok()?))
        }),
    );
    Some(call)
}

fn name_in_query(header: &str) -> &str {
    match header {
        "x-amz-date" => "X-Amz-Date",
        SESSION_HEADER => "X-Amz-Security-Token",
        other => other,
    }
}

fn canonical_header(call: &Call, name: &str) -> String {
    let values = call.headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
    let tidy = values.map(|value| value.split_whitespace().collect::<Vec<_>>().join(" "));
    format!("{name}:{}\n", tidy.collect::<Vec<_>>().join(","))
}

fn canonical_query(call: &Call) -> String {
    let pairs = url::form_urlencoded::parse(call.uri.query().unwrap_or_default().as_bytes());
    let pairs = pairs.filter(|(key, _)| key != "X-Amz-Signature");
    let mut pairs: Vec<_> = pairs.map(|(key, value)| [encode(&key), encode(&value)]).collect();
    pairs.sort();
    pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&")
}

fn encode(text: &str) -> String {
    let spell = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(spell).collect()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    /// The IAM ListUsers example of AWS's signing guide.
    fn example(target: &str) -> Call {
        let authorization = "AWS4-HMAC-SHA256 \
            Credential=AKIDEXAMPLE/20150830/us-east-1/iam/aws4_request, \
            SignedHeaders=content-type;host;x-amz-date, \
            Signature=5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7";
        let request = Request::get(target)
            .header("authorization", authorization)
            .header("content-type", "application/x-www-form-urlencoded; charset=utf-8")
            .header("host", "iam.amazonaws.com")
            .header("x-amz-date", "20150830T123600Z");
        let (head, ()) = request.body(()).unwrap().into_parts();
        let (source, body) = ([127, 0, 0, 1].into(), Default::default());
        Call { source, method: head.method, uri: head.uri, headers: head.headers, body }
    }

    #[test]
    fn the_published_example_holds_only_as_it_was_signed() {
        let secret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
        let signed = "/?Action=ListUsers&Version=2010-05-08";
        for (target, service, time, holds) in [
            (signed, "iam", "12:36", true),
            ("/?Version=2010-05-08&Action=List%55sers", "iam", "12:40", true),
            ("/?Action=ListRoles&Version=2010-05-08", "iam", "12:36", false),
            (signed, "eks", "12:36", false),
            (signed, "iam", "12:42", false),
            (signed, "iam", "12:30", false),
        ] {
            let (call, now) = (example(target), format!("2015-08-30T{time}:00Z").parse().unwrap());
            let verdict = Signature::of(&call).unwrap().verify(&call, service, secret, now);
            assert_eq!(verdict.is_ok(), holds, "{target} {service} {time}: {verdict:?}");
        }
    }
}
