//! A vendor's answer, made safe to store and to show.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::{StatusCode, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Effect;
use crate::domain::{Fault, VendorError, VendorWords};

const LARGEST_BODY: usize = 16 * 1024 * 1024;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// Any shorter, and taking a secret out would mangle ordinary words.
const SHORTEST_SECRET: usize = 8;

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
        while let Some(chunk) = response.chunk().await.map_err(|error| broken(vendor, error))? {
            body.extend_from_slice(&chunk);
            if body.len() > LARGEST_BODY {
                let message = format!("{vendor}'s answer is larger than {LARGEST_BODY} bytes");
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
        let told = self.header("retry-after")?;
        let until_then =
            || (DateTime::parse_from_rfc2822(&told).ok()?.to_utc() - Utc::now()).to_std().ok();
        let delay = told.parse().map(Duration::from_secs).ok().or_else(until_then)?;
        Some(delay.min(LONGEST_RETRY_AFTER))
    }

    /// The JSON exactly as it came: for sending back, and never for storing or showing.
    pub fn verbatim(&self) -> Result<Value, VendorError> {
        serde_json::from_slice(&self.body).map_err(|_| self.unusable("is not JSON"))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, VendorError> {
        let mut body = self.verbatim()?;
        self.clean(&mut body);
        // The place is named and the value is not, since an answer can hold a credential.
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
        let message = format!("{}'s answer (HTTP {}) {why}", self.vendor, self.status.as_u16());
        VendorError::new(Fault::Unanswered, message)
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
        VendorError { retry_after: self.retry_after(), ..VendorError::new(fault, message) }
    }

    /// What a status means wherever the vendor's own words add nothing to it.
    pub fn usual_fault(&self, effect: Effect) -> Fault {
        match self.status.as_u16() {
            401 => Fault::Credentials,
            403 if effect == Effect::Read => Fault::Credentials,
            404 => Fault::NotFound,
            429 => Fault::Throttled,
            // Timed out and cancelled: the work may have begun all the same.
            408 | 499 => Fault::Unanswered,
            400..500 => Fault::Refused,
            _ => Fault::Unanswered,
        }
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
        let words = VendorWords { http_status: Some(self.status.as_u16()), ..words.shortened() };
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

    /// Takes out the secrets that a vendor may echo, and the control characters that Postgres
    /// refuses and terminals obey.
    fn clean_text(&self, text: &mut String) {
        for secret in self.secrets.iter().map(ExposeSecret::expose_secret) {
            if secret.len() >= SHORTEST_SECRET && text.contains(secret) {
                *text = text.replace(secret, "[redacted]");
            }
        }
        if text.contains(char::is_control) {
            *text = text.replace(char::is_control, " ");
        }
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
