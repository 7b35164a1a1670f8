//! The account's access key, and the gateway's checks of a signed call.

use axum::http::StatusCode;
use chrono::{NaiveDateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    action::Service,
    envelope::Refusal,
    signature::{Authorization, sha256},
};
use crate::sim::vendor::Call;

const VALIDITY: TimeDelta = TimeDelta::seconds(900);
const SIGNED_WHEN_SENT: [&str; 6] =
    ["host", "content-type", "content-md5", "x-date", "x-content-sha256", "x-security-token"];

pub struct Key {
    id: String,
    secret: String,
    /// The token with which this key also works as a temporary key. `None` once it has expired.
    session_token: Option<String>,
}

impl Key {
    pub fn new() -> Key {
        let secret = Uuid::new_v4().simple().to_string();
        Key {
            id: format!("AKLTSIM{:X}", Uuid::new_v4().simple()),
            session_token: Some(format!("session-{secret}")),
            secret,
        }
    }

    pub fn credentials(&self) -> Value {
        json!({ "access_key_id": self.id, "secret_access_key": self.secret })
    }

    pub fn end_session(&mut self) {
        self.session_token = None;
    }

    pub fn admit(&self, call: &Call) -> Result<(), Refusal> {
        let authorization = Authorization::of(call)
            .ok_or_else(|| mismatch("The Authorization header is missing or malformed."))?;
        if authorization.key_id != self.id {
            return Err(Refusal::usual(StatusCode::UNAUTHORIZED));
        }
        let token = call.header("x-security-token");
        if token.is_some() && token != self.session_token.as_deref() {
            let message = "The security token is wrong or has expired.";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, "InvalidSecretToken", message));
        }
        let date = fresh_date(call)?;
        if date.get(..8) != Some(authorization.day)
            || Service::of(call).map(Service::name) != Some(authorization.service)
        {
            return Err(mismatch("The credential scope names another day or service."));
        }
        let is_unsigned =
            |name| call.header(name).is_some() && !authorization.signed_headers.contains(&name);
        if let Some(name) = SIGNED_WHEN_SENT.into_iter().find(|name| is_unsigned(name)) {
            return Err(mismatch(format!("The header {name} must be signed.")));
        }
        if call.header("x-content-sha256") != Some(&sha256(&call.body)) {
            return Err(mismatch("X-Content-Sha256 is not the hash of the body."));
        }
        if authorization.expected_signature(call, &self.secret).as_deref()
            != Some(authorization.signature)
        {
            return Err(mismatch("The signature is not the one calculated for this request."));
        }
        Ok(())
    }
}

/// The region of a call. All regions share one host, so only the signature's scope names it.
pub fn region_of(call: &Call) -> &str {
    Authorization::of(call).map_or("", |authorization| authorization.region)
}

fn fresh_date(call: &Call) -> Result<&str, Refusal> {
    let is_fresh = |date: &&str| {
        NaiveDateTime::parse_from_str(date, "%Y%m%dT%H%M%SZ")
            .is_ok_and(|sent| (Utc::now() - sent.and_utc()).abs() <= VALIDITY)
    };
    call.header("x-date").filter(is_fresh).ok_or_else(|| {
        let message = "X-Date is missing, malformed or too far from the present.";
        Refusal::new(StatusCode::FORBIDDEN, "InvalidTimestamp", message)
    })
}

fn mismatch(message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, "SignatureDoesNotMatch", message)
}
