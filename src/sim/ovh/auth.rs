//! OVH's two kinds of authentication: requests signed with an application key, and OAuth2 tokens.

use std::collections::HashMap;

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::Utc;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    NAME, errors,
    signature::Signed,
    switches::{BAD_CLIENT_STATUS, BAD_TOKEN_STATUS, CLOCK_TOLERANCE},
};
use crate::sim::{
    fleet::Fleet,
    switches::Switch,
    vendor::{Call, Reply},
};

const TOKEN_LIFETIME_SECONDS: i64 = 3599;

/// How a call was authenticated. OVH's permission errors differ between the two.
#[derive(Debug, Clone, Copy)]
pub enum Caller {
    Application,
    ServiceAccount,
}

pub struct Credentials {
    /// Also the OAuth2 client id.
    application_key: String,
    /// Also the OAuth2 client secret.
    application_secret: String,
    consumer_key: String,
    /// When each token expires, as a Unix time that ignores `clock_offset`.
    tokens: HashMap<String, i64>,
    /// The seconds by which OVH's clock is ahead.
    pub clock_offset: i32,
}

impl Credentials {
    pub fn new(clock_offset: i32) -> Credentials {
        Credentials {
            application_key: format!("{:016x}", fastrand::u64(..)),
            application_secret: Uuid::new_v4().simple().to_string(),
            consumer_key: Uuid::new_v4().simple().to_string(),
            tokens: HashMap::new(),
            clock_offset,
        }
    }

    pub fn document(&self) -> Value {
        json!({
            "application_key": self.application_key,
            "application_secret": self.application_secret,
            "consumer_key": self.consumer_key,
        })
    }

    pub fn now(&self) -> i64 {
        Utc::now().timestamp() + i64::from(self.clock_offset)
    }

    pub fn expire_tokens(&mut self) {
        self.tokens.clear();
    }

    pub fn authenticate(&self, call: &Call, fleet: &Fleet) -> Result<Caller, Reply> {
        let Some(token) = call.bearer() else {
            return self.verify(call, fleet).map(|()| Caller::Application);
        };
        match self.tokens.get(token) {
            Some(expires) if *expires > Utc::now().timestamp() => Ok(Caller::ServiceAccount),
            _ => Err(errors::classed(status_set_by(fleet, &BAD_TOKEN_STATUS), "Invalid token")),
        }
    }

    fn verify(&self, call: &Call, fleet: &Fleet) -> Result<(), Reply> {
        let forbidden = |code, message| errors::coded(StatusCode::FORBIDDEN, code, message);
        let bad_request = |code, message| errors::coded(StatusCode::BAD_REQUEST, code, message);
        let header = |name| call.header(name).ok_or(errors::usual(StatusCode::UNAUTHORIZED));
        if header("x-ovh-application")? != self.application_key {
            return Err(forbidden("INVALID_KEY", "This application key is invalid"));
        }
        if header("x-ovh-consumer")? != self.consumer_key {
            return Err(forbidden("NOT_CREDENTIAL", "This credential does not exist"));
        }
        let timestamp = header("x-ovh-timestamp")?;
        let tolerance = fleet.account_switch(NAME, &CLOCK_TOLERANCE).parse().unwrap_or(0);
        if !timestamp.parse().is_ok_and(|sent: i64| sent.abs_diff(self.now()) <= tolerance) {
            return Err(bad_request("QUERY_TIME_OUT", "Query out of time"));
        }
        // Use the `Host` header, since the client signed the address that it called. Behind a port
        // mapping, that differs from the simulator's own address.
        let target = call.uri.path_and_query().map_or("", |target| target.as_str());
        let signed = Signed {
            application_secret: &self.application_secret,
            consumer_key: &self.consumer_key,
            method: call.method.as_str(),
            url: &format!("http://{}{target}", header("host")?),
            body: &call.body,
            timestamp,
        };
        if header("x-ovh-signature")? != signed.signature() {
            return Err(bad_request("INVALID_SIGNATURE", "Invalid signature"));
        }
        Ok(())
    }

    pub fn exchange(&mut self, call: &Call, fleet: &Fleet) -> Result<Reply, Reply> {
        let refuse = |error, why| errors::oauth(StatusCode::BAD_REQUEST, error, why);
        if call.form("grant_type").as_deref() != Some("client_credentials") {
            return Err(refuse("unsupported_grant_type", "The grant type is not supported"));
        }
        let ours = format!("{}:{}", self.application_key, self.application_secret);
        if client_of(call) != Some(ours) {
            return Err(errors::invalid_client(status_set_by(fleet, &BAD_CLIENT_STATUS)));
        }
        if call.form("scope").as_deref() != Some("all") {
            return Err(refuse("invalid_scope", "The scope is missing or unknown"));
        }
        let now = Utc::now().timestamp();
        let token = format!("sim-token-{}", Uuid::new_v4().simple());
        self.tokens.retain(|_, expires| *expires > now);
        self.tokens.insert(token.clone(), now + TOKEN_LIFETIME_SECONDS);
        Ok(Reply::ok(json!({
            "access_token": token,
            "token_type": "Bearer",
            "expires_in": TOKEN_LIFETIME_SECONDS,
            "scope": "all",
        })))
    }
}

/// `id:secret`, from HTTP Basic or else from the form.
fn client_of(call: &Call) -> Option<String> {
    match call.header("authorization").and_then(|value| value.strip_prefix("Basic ")) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(format!("{}:{}", call.form("client_id")?, call.form("client_secret")?)),
    }
}

fn status_set_by(fleet: &Fleet, switch: &Switch) -> StatusCode {
    let status = fleet.account_switch(NAME, switch).parse();
    status.expect("the values of a status switch are HTTP statuses")
}
