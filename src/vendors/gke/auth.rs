//! Access tokens, from a service account's key file.

use std::time::{Duration, Instant};

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use secrecy::SecretString;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::{errors, wire};
use crate::{
    domain::{Fault, Origin, VendorError},
    vendors::{
        BadAccount,
        connector::{Setup, required_text},
        transport::{Call, Effect, Endpoint, Transport, Verb},
    },
};

const KEY_FILE: &str = "/credentials/service_account_key";
const GOOGLE: &str = "https://oauth2.googleapis.com";
/// The audience too, wherever the exchange takes place.
const TOKEN_URI: &str = "https://oauth2.googleapis.com/token";
const OLD_TOKEN_URI: &str = "https://accounts.google.com/o/oauth2/token";
const RENEW_EARLY: Duration = Duration::from_secs(225);

const EXCHANGE: Endpoint = Endpoint {
    verb: Verb::Post,
    path: "/token",
    effect: Effect::Read,
    fields: &["grant_type", "assertion"],
};

pub struct ServiceAccount {
    transport: Transport,
    email: String,
    header: Header,
    key: EncodingKey,
    /// Held across an exchange, so that callers who arrive meanwhile share its token.
    cached: Mutex<Option<(SecretString, Instant)>>,
}

impl ServiceAccount {
    pub fn new(setup: &Setup) -> Result<Self, BadAccount> {
        let file = key_file(setup)?;
        let text = |name| required_text(KEY_FILE, &file, name);
        if text("type")? != "service_account" {
            return Err(BadAccount::at(
                format!("{KEY_FILE}/type"),
                "only a key of type service_account is supported",
            ));
        }
        let not_a_key = || {
            BadAccount::at(
                format!("{KEY_FILE}/private_key"),
                "private_key is not an RSA key in PEM form",
            )
        };
        let account = Self {
            transport: setup.transport(token_origin(setup, text("token_uri").ok())?, &[&EXCHANGE]),
            email: text("client_email")?.to_owned(),
            header: Header {
                kid: text("private_key_id").ok().map(str::to_owned),
                ..Header::new(Algorithm::RS256)
            },
            key: EncodingKey::from_rsa_pem(text("private_key")?.as_bytes())
                .map_err(|_| not_a_key())?,
            cached: Mutex::new(None),
        };
        account.assertion().map_err(|_| not_a_key())?;
        Ok(account)
    }

    pub async fn token(&self) -> Result<SecretString, VendorError> {
        let mut cached = self.cached.lock().await;
        if let Some((token, _)) = cached.as_ref().filter(|(_, renew_at)| Instant::now() < *renew_at)
        {
            return Ok(token.clone());
        }
        let issued = self.exchange().await.map_err(VendorError::before_sending)?;
        let life = Duration::from_secs(issued.expires_in.into());
        let renew_at = Instant::now() + life - RENEW_EARLY.min(life / 2);
        *cached = Some((issued.access_token.clone(), renew_at));
        Ok(issued.access_token)
    }

    pub async fn forget_token(&self) {
        *self.cached.lock().await = None;
    }

    async fn exchange(&self) -> Result<wire::AccessToken, VendorError> {
        let grant = SecretString::from("urn:ietf:params:oauth:grant-type:jwt-bearer");
        let assertion = (self.assertion()).map_err(|_| {
            VendorError::new(Fault::Credentials, "The service account's key cannot sign")
        })?;
        let call =
            Call::new(&EXCHANGE, &[]).form(vec![("grant_type", &grant), ("assertion", &assertion)]);
        let reply = self.transport.send(call).await?;
        match reply.status.is_success() {
            true => reply.parse(),
            false => Err(errors::of_token_exchange(&reply)),
        }
    }

    fn assertion(&self) -> jsonwebtoken::errors::Result<SecretString> {
        let now = chrono::Utc::now().timestamp();
        let claims = json!({
            "iss": self.email,
            "scope": "https://www.googleapis.com/auth/cloud-platform",
            "aud": TOKEN_URI,
            "iat": now,
            "exp": now + 3600,
        });
        jsonwebtoken::encode(&self.header, &claims, &self.key).map(SecretString::from)
    }
}

fn key_file(setup: &Setup) -> Result<Map<String, Value>, BadAccount> {
    match setup.credentials.get("service_account_key") {
        Some(Value::Object(file)) => Ok(file.clone()),
        Some(Value::String(text)) => serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|_| {
                BadAccount::at(KEY_FILE, "this text is not a whole JSON key file; paste it again")
            }),
        _ => Err(BadAccount::at(
            KEY_FILE,
            "service_account_key is required: the JSON key file, as an object or as text",
        )),
    }
}

fn token_origin(setup: &Setup, token_uri: Option<&str>) -> Result<Origin, BadAccount> {
    let Some(token_uri) = token_uri.filter(|uri| ![TOKEN_URI, OLD_TOKEN_URI].contains(uri)) else {
        return Ok(setup.origin(GOOGLE));
    };
    let pointer = format!("{KEY_FILE}/token_uri");
    let origin = token_uri.strip_suffix(EXCHANGE.path).and_then(|it| it.parse::<Origin>().ok());
    let detail = "token_uri must be Google's, or /token at an origin in KRATCHET_ALLOWED_ORIGINS";
    let origin = origin.ok_or_else(|| BadAccount::at(&pointer, detail))?;
    setup.ensure_allowed(&pointer, origin.url())?;
    Ok(origin)
}
