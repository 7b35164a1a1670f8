//! The signature of a request made with an application key.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

/// Everything that the signature covers, exactly as it was sent.
pub struct Signed<'a> {
    pub application_secret: &'a str,
    pub consumer_key: &'a str,
    pub method: &'a str,
    pub url: &'a str,
    pub body: &'a [u8],
    pub timestamp: &'a str,
}

impl Signed<'_> {
    /// OVH's signature is a plain SHA-1 hash over the secret and the request, not an HMAC.
    pub fn signature(&self) -> String {
        let parts = [
            self.application_secret.as_bytes(),
            self.consumer_key.as_bytes(),
            self.method.as_bytes(),
            self.url.as_bytes(),
            self.body,
            self.timestamp.as_bytes(),
        ];
        format!("$1${}", hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &parts.join(&b'+'))))
    }
}

#[cfg(test)]
mod tests {
    use super::Signed;

    #[test]
    fn signatures_match_those_of_the_python_sdk() {
        let list = "https://eu.api.ovh.com/1.0/cloud/project/0123456789abcdef0123456789abcdef/kube";
        let cluster = format!("{list}/11111111-2222-4333-8444-555555555555");
        let (update, nodes) = (cluster.clone() + "/update", cluster + "/node?history=false");
        let next_minor = r#"{"strategy":"NEXT_MINOR"}"#;
        for (method, url, body, expected) in [
            ("GET", list, "", "$1$d1ddc651993ce061c6a7a64dfd7b61756cf8b056"),
            ("POST", &update, next_minor, "$1$e92dc2f231e80f846d212b0897d65b64df8e9b71"),
            ("GET", &nodes, "", "$1$9883737c07211ceb4aa0c4222dea68ac26533919"),
        ] {
            let signed = Signed {
                application_secret: "test-app-secret",
                consumer_key: "test-consumer-key",
                method,
                url,
                body: body.as_bytes(),
                timestamp: "1700000042",
            };
            assert_eq!(signed.signature(), expected, "{method} {url}");
        }
    }
}
