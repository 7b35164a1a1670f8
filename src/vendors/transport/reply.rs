//! A vendor's answer, made safe to store and to show.

use std::time::Duration;

use reqwest::{StatusCode, header::RETRY_AFTER};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::domain::{Fault, VendorError, VendorWords};

const LARGEST_BODY: usize = 16 * 1024 * 1024;
const LONGEST_MESSAGE: usize = 2000;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// Any shorter, and taking a secret out would mangle ordinary words.
const SHORTEST_SECRET: usize = 8;

pub struct Reply {
    vendor: &'static str,
    pub status: StatusCode,
    retry_after: Option<Duration>,
    /// `None` unless the body is whole and is JSON.
    body: Option<Value>,
}

impl Reply {
    pub(super) async fn read(
        vendor: &'static str,
        mut response: reqwest::Response,
        secrets: &[&SecretString],
    ) -> Result<Self, VendorError> {
        let seconds = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|it| it.to_str().ok()?.trim().parse().ok());
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| broken(vendor, error))? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > LARGEST_BODY {
                let message = format!("{vendor}'s answer is larger than {LARGEST_BODY} bytes");
                return Err(VendorError::new(Fault::Unanswered, message));
            }
        }
        let mut body = serde_json::from_slice(&bytes).ok();
        if let Some(body) = &mut body {
            clean(body, secrets);
        }
        Ok(Self {
            vendor,
            status: response.status(),
            retry_after: seconds.map(|it| Duration::from_secs(it).min(LONGEST_RETRY_AFTER)),
            body,
        })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, VendorError> {
        // The place is named and the value is not, since an answer can hold a credential.
        let why = match self.body.as_ref().map(serde_path_to_error::deserialize) {
            Some(Ok(parsed)) => return Ok(parsed),
            Some(Err(error)) => format!("has an unexpected shape at {}", error.path()),
            None => "is not JSON".to_owned(),
        };
        let message = format!("{}'s answer (HTTP {}) {why}", self.vendor, self.status.as_u16());
        Err(VendorError::new(Fault::Unanswered, message))
    }

    /// The error for an answer that is not in the vendor's own form. It may come from a proxy on
    /// the way, so its status proves nothing about the cluster or about a write.
    pub fn unexplained(&self) -> VendorError {
        let fault = match self.status {
            StatusCode::TOO_MANY_REQUESTS => Fault::Throttled,
            StatusCode::UNAUTHORIZED => Fault::Credentials,
            _ => Fault::Unanswered,
        };
        let message =
            format!("{} answered HTTP {} with no explanation", self.vendor, self.status.as_u16());
        VendorError { retry_after: self.retry_after, ..VendorError::new(fault, message) }
    }

    pub fn error(&self, fault: Fault, words: VendorWords) -> VendorError {
        let what = match fault {
            Fault::NotSent | Fault::Unanswered => "is having trouble",
            Fault::Throttled => "is throttling calls",
            Fault::Busy => "is busy with the cluster",
            Fault::Credentials => "does not accept the account's credentials",
            Fault::NotFound => "does not know the resource",
            Fault::Refused => "refused the request",
        };
        let words = VendorWords {
            message: words.message.chars().take(LONGEST_MESSAGE).collect(),
            http_status: Some(self.status.as_u16()),
            ..words
        };
        VendorError {
            words: Some(Box::new(words)),
            retry_after: self.retry_after,
            ..VendorError::new(fault, format!("{} {what}", self.vendor))
        }
    }
}

/// Takes out the secrets that a vendor may echo, and the control characters that Postgres refuses
/// and terminals obey.
fn clean(value: &mut Value, secrets: &[&SecretString]) {
    match value {
        Value::String(text) => {
            for secret in secrets.iter().map(|secret| secret.expose_secret()) {
                if secret.len() >= SHORTEST_SECRET && text.contains(secret) {
                    *text = text.replace(secret, "[redacted]");
                }
            }
            if text.contains(char::is_control) {
                *text = text.replace(char::is_control, " ");
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| clean(item, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|field| clean(field, secrets)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

pub(super) fn broken(vendor: &str, error: reqwest::Error) -> VendorError {
    let (fault, what) = match error.is_connect() || error.is_builder() {
        true => (Fault::NotSent, "cannot be reached"),
        false => (Fault::Unanswered, "gave no complete answer"),
    };
    let error = anyhow::Error::from(error.without_url());
    VendorError::new(fault, format!("{vendor} {what} ({})", error.root_cause()))
}
