//! A vendor's HTTP response, with secrets and control characters removed so that it is safe to
//! store and to show.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::{StatusCode, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Effect;
use crate::domain::{Fault, VendorError, VendorMessage};

const MAX_BODY_BYTES: usize = 16 * 1024 * 1024;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// Shorter secrets are not redacted, because that would mangle ordinary words.
const MIN_REDACTED_LEN: usize = 8;

pub struct Reply {
    vendor: &'static str,
    pub status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
    secrets: Vec<SecretString>,
}

impl Reply {
    pub(super) async fn read(
        vendor: &'static str,
        mut response: reqwest::Response,
        secrets: Vec<SecretString>,
    ) -> Result<Self, VendorError> {
        let mut body = Vec::new();
        while let Some(chunk) =
            response.chunk().await.map_err(|error| network_error(vendor, error))?
        {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                let message = format!("{vendor}'s response is larger than {MAX_BODY_BYTES} bytes");
                return Err(VendorError::new(Fault::Unanswered, message));
            }
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Self { vendor, status: response.status(), headers, body, secrets })
    }

    pub fn header(&self, name: &str) -> Option<String> {
        let mut value = self.headers.get(name)?.to_str().ok()?.trim().to_owned();
        self.clean_text(&mut value);
        Some(value).filter(|value| !value.is_empty())
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let reported = self.header("retry-after")?;
        let until_then =
            || (DateTime::parse_from_rfc2822(&reported).ok()?.to_utc() - Utc::now()).to_std().ok();
        let delay = reported.parse().map(Duration::from_secs).ok().or_else(until_then)?;
        Some(delay.min(MAX_RETRY_AFTER))
    }

    /// The JSON exactly as it came, with nothing redacted. Never store or show it.
    pub fn verbatim(&self) -> Result<Value, VendorError> {
        serde_json::from_slice(&self.body).map_err(|_| self.unusable("is not JSON"))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, VendorError> {
        let mut body = self.verbatim()?;
        self.clean(&mut body);
        // The error names the JSON path and not the value, because a response can hold a
        // credential.
        serde_path_to_error::deserialize(body)
            .map_err(|error| self.unusable(&format!("has an unexpected shape at {}", error.path())))
    }

    pub fn parse_xml<T: DeserializeOwned>(&self) -> Result<T, VendorError> {
        let mut text = String::from_utf8_lossy(&self.body).into_owned();
        self.clean_text(&mut text);
        quick_xml::de::from_str(&text)
            .map_err(|_| self.unusable("is not the XML that was expected"))
    }

    fn unusable(&self, why: &str) -> VendorError {
        let message = format!("{}'s response (HTTP {}) {why}", self.vendor, self.status.as_u16());
        VendorError::new(Fault::Unanswered, message)
    }

    /// The error for a response that is not in the vendor's error format. It may come from a proxy
    /// in between, so its status proves nothing about the cluster or about a write.
    pub fn unexplained(&self) -> VendorError {
        let fault = match self.status {
            StatusCode::TOO_MANY_REQUESTS => Fault::Throttled,
            StatusCode::UNAUTHORIZED => Fault::Credentials,
            _ => Fault::Unanswered,
        };
        let message =
            format!("{} answered HTTP {} with no explanation", self.vendor, self.status.as_u16());
        VendorError { retry_after: self.retry_after(), ..VendorError::new(fault, message) }
    }

    /// Classifies a response by its HTTP status, for when the vendor's error code adds nothing.
    pub fn usual_fault(&self, effect: Effect) -> Fault {
        match self.status.as_u16() {
            401 => Fault::Credentials,
            403 if effect == Effect::Read => Fault::Credentials,
            404 => Fault::NotFound,
            429 => Fault::Throttled,
            // 408 is a timeout and 499 a cancelled request. The work may have begun all the same.
            408 | 499 => Fault::Unanswered,
            400..500 => Fault::Refused,
            _ => Fault::Unanswered,
        }
    }

    pub fn error(&self, fault: Fault, words: VendorMessage) -> VendorError {
        let what = match fault {
            Fault::NotSent | Fault::Unanswered => "failed to handle the request",
            Fault::Throttled => "is throttling calls",
            Fault::Busy => "is busy with the cluster",
            Fault::Credentials => "does not accept the account's credentials",
            Fault::NotFound => "cannot find the resource",
            Fault::Refused => "refused the request",
        };
        let words = VendorMessage { http_status: Some(self.status.as_u16()), ..words.shortened() };
        VendorError {
            words: Some(Box::new(words)),
            retry_after: self.retry_after(),
            ..VendorError::new(fault, format!("{} {what}", self.vendor))
        }
    }

    fn clean(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.clean_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.clean(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Removes secrets that a vendor may echo. Also removes control characters, because Postgres
    /// refuses NUL and terminals interpret escape sequences.
    fn clean_text(&self, text: &mut String) {
        for secret in self.secrets.iter().map(ExposeSecret::expose_secret) {
            if secret.len() >= MIN_REDACTED_LEN && text.contains(secret) {
                *text = text.replace(secret, "[redacted]");
            }
        }
        if text.contains(char::is_control) {
            *text = text.replace(char::is_control, " ");
        }
    }
}

pub(super) fn network_error(vendor: &str, error: reqwest::Error) -> VendorError {
    let (fault, what) = if error.is_connect() || error.is_builder() {
        (Fault::NotSent, "cannot be reached")
    } else {
        (Fault::Unanswered, "gave no complete response")
    };
    let error = anyhow::Error::from(error.without_url());
    VendorError::new(fault, format!("{vendor} {what} ({})", error.root_cause()))
}
