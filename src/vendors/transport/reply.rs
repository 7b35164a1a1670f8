//! A vendor's HTTP response, with secrets and control characters removed so that it is safe to
//! store and to show.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::{StatusCode, header::HeaderMap};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    Effect, Endpoint, TapedResponse,
    notes::{Note, note, note_not_understood},
};
use crate::{
    domain::{Fault, NotUnderstood, NotUnderstoodKind, VendorError, VendorMessage},
    vendors::Profile,
};

const MAX_BODY_BYTES: usize = 16 * 1024 * 1024;
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// Shorter secrets are not redacted, because that would mangle ordinary words.
const MIN_REDACTED_LEN: usize = 8;

pub struct Reply {
    profile: &'static Profile,
    endpoint: &'static Endpoint,
    pub status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
    secrets: Vec<SecretString>,
}

impl Reply {
    pub(super) async fn read(
        profile: &'static Profile,
        endpoint: &'static Endpoint,
        mut response: reqwest::Response,
        secrets: Vec<SecretString>,
    ) -> Result<Self, VendorError> {
        let (vendor, mut body) = (profile.title, Vec::new());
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
        Ok(Self { profile, endpoint, status: response.status(), headers, body, secrets })
    }

    /// The response without its secrets, and with only the headers that the adapter reads.
    pub(super) fn taped(&self) -> TapedResponse {
        let mut body = match serde_json::from_slice(&self.body) {
            Ok(mut json) => {
                self.clean(&mut json);
                json.to_string()
            }
            Err(_) => String::from_utf8_lossy(&self.body).into_owned(),
        };
        self.clean_text(&mut body);
        let headers = self.profile.doctor.headers.iter();
        let headers = headers.filter_map(|name| Some((name.to_string(), self.header(name)?)));
        TapedResponse { status: self.status.as_u16(), headers: headers.collect(), body }
    }

    pub(super) fn from_tape(
        profile: &'static Profile,
        endpoint: &'static Endpoint,
        taped: &TapedResponse,
    ) -> Self {
        Self {
            profile,
            endpoint,
            status: StatusCode::from_u16(taped.status).unwrap_or(StatusCode::BAD_GATEWAY),
            headers: (taped.headers.iter())
                .filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
                .collect(),
            body: taped.body.clone().into(),
            secrets: Vec::new(),
        }
    }

    pub(super) fn is_throttled(&self) -> bool {
        self.status == 429 || (self.status == 503 && self.retry_after().is_some())
    }

    pub fn header(&self, name: &str) -> Option<String> {
        let mut value = self.headers.get(name)?.to_str().ok()?.trim().to_owned();
        self.clean_text(&mut value);
        Some(value).filter(|value| !value.is_empty())
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let asked = self.header("retry-after").and_then(|it| crate::outbound::retry_after(&it));
        Some(asked.or_else(|| self.until_reset())?.min(MAX_RETRY_AFTER))
    }

    fn until_reset(&self) -> Option<Duration> {
        let header = self.profile.quota.reset_header.filter(|_| self.status == 429)?;
        let reset = DateTime::from_timestamp(self.header(header)?.parse().ok()?, 0)?;
        (reset - Utc::now()).to_std().ok()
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
        serde_path_to_error::deserialize(body).map_err(|error| {
            let (path, why) = (error.path(), error.inner().to_string());
            self.unusable(&match why.strip_prefix("missing field ") {
                Some(field) => format!("has an unexpected shape at {path}, where it lacks {field}"),
                None => format!("has an unexpected shape at {path}"),
            })
        })
    }

    /// Like `parse`, for a shape that the response is not expected to have.
    pub fn parse_if<T: DeserializeOwned>(&self) -> Option<T> {
        let mut body = serde_json::from_slice(&self.body).ok()?;
        self.clean(&mut body);
        T::deserialize(body).ok()
    }

    pub fn parse_xml<T: DeserializeOwned>(&self) -> Result<T, VendorError> {
        let mut text = String::from_utf8_lossy(&self.body).into_owned();
        self.clean_text(&mut text);
        quick_xml::de::from_str(&text)
            .map_err(|_| self.unusable("is not the XML that was expected"))
    }

    fn unusable(&self, why: &str) -> VendorError {
        if self.status.is_success() {
            let (field, value) = (self.endpoint.to_string(), Some(why.to_owned()));
            let kind = NotUnderstoodKind::Response;
            note_not_understood(self.profile, NotUnderstood { kind, field, value });
        }
        let (vendor, status) = (self.profile.title, self.status.as_u16());
        VendorError::new(Fault::Unanswered, format!("{vendor}'s response (HTTP {status}) {why}"))
    }

    /// The error for a response that is not in the vendor's error format. It may come from a proxy
    /// in between, so its status proves nothing about the cluster or about a write.
    pub fn unexplained(&self) -> VendorError {
        let fault = match self.status {
            StatusCode::TOO_MANY_REQUESTS => Fault::Throttled,
            StatusCode::UNAUTHORIZED => Fault::Credentials,
            _ => Fault::Unanswered,
        };
        let (vendor, status) = (self.profile.title, self.status.as_u16());
        let message = format!("{vendor} answered HTTP {status} with no explanation");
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
        let error = VendorError {
            words: Some(Box::new(words)),
            retry_after: self.retry_after(),
            ..VendorError::new(fault, format!("{} {what}", self.profile.title))
        };
        note(|| Note::Refused(self.endpoint, error.clone()));
        error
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_429_without_retry_after_is_waited_out_until_the_quotas_reset() {
        const READ: Endpoint = Endpoint::get("/");
        let reset = ("ratelimit-reset".to_owned(), (Utc::now().timestamp() + 930).to_string());
        let asked = ("retry-after".to_owned(), "120".to_owned());
        let minutes = |vendor, status, headers: &[(String, String)]| {
            let headers = headers.iter().cloned().collect();
            let taped = TapedResponse { status, headers, body: String::new() };
            let reply = Reply::from_tape(crate::vendors::profile(vendor).unwrap(), &READ, &taped);
            reply.retry_after().map(|it| it.as_secs() / 60)
        };
        let both = [reset, asked];
        assert_eq!(minutes("digitalocean", 429, &both[..1]), Some(15));
        assert_eq!(minutes("digitalocean", 429, &both), Some(2));
        assert_eq!(minutes("digitalocean", 503, &both[..1]), None);
        assert_eq!(minutes("vultr", 429, &both[..1]), None);
    }
}
