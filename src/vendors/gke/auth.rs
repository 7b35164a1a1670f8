//! Access tokens, from a service account's key file or from workload identity.

use std::sync::Arc;

use async_trait::async_trait;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqsign_google::{FileCredentialProvider, VmMetadataCredentialProvider};
use secrecy::SecretString;
use serde_json::{Map, Value, json};

use crate::{
    domain::{Fault, Origin, VendorError},
    vendors::{
        BadAccount,
        ambient::{Ambient, time_until},
        connector::{Setup, required_text},
        tokens::{self, AccessTokens, Issued, Issuer},
        transport::{Call, Endpoint, Transport},
    },
};

const KEY_FILE: &str = "/credentials/service_account_key";
const GOOGLE: &str = "https://oauth2.googleapis.com";
/// Also the JWT's audience, even if the token is exchanged at another URL.
const TOKEN_URI: &str = "https://oauth2.googleapis.com/token";
const OLD_TOKEN_URI: &str = "https://accounts.google.com/o/oauth2/token";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Without this scope, a cluster's RBAC sees a numeric id instead of the service account's email.
const EMAIL_SCOPE: &str = "https://www.googleapis.com/auth/userinfo.email";

const EXCHANGE: Endpoint = Endpoint::read_only_post("/token", &["grant_type", "assertion"]);

pub fn tokens(setup: &Setup) -> Result<Arc<AccessTokens>, BadAccount> {
    Ok(match setup.ambient()? {
        Some(ambient) => AccessTokens::from(Workload(ambient)),
        None => AccessTokens::from(ServiceAccount::new(setup)?),
    })
}

/// Workload identity: federation if `GOOGLE_APPLICATION_CREDENTIALS` names a file, and otherwise
/// the metadata server.
struct Workload(Ambient);

#[async_trait]
impl Issuer for Workload {
    async fn issue(&self) -> Issued<SecretString> {
        let credential = match self.0.variable("GOOGLE_APPLICATION_CREDENTIALS") {
            Some(path) => {
                self.0.obtain(FileCredentialProvider::new(path).with_scope(SCOPE)).await?
            }
            None => self.0.obtain(VmMetadataCredentialProvider::new().with_scope(SCOPE)).await?,
        };
        let token = credential.token.ok_or_else(|| {
            let message = "GOOGLE_APPLICATION_CREDENTIALS names a key file, which belongs in the account's service_account_key";
            VendorError::new(Fault::Credentials, message)
        })?;
        Ok((token.access_token.into(), time_until(token.expires_at)))
    }
}

struct ServiceAccount {
    transport: Transport,
    email: String,
    header: Header,
    key: EncodingKey,
}

#[async_trait]
impl Issuer for ServiceAccount {
    async fn issue(&self) -> Issued<SecretString> {
        let assertion = (self.assertion()).map_err(|_| {
            VendorError::new(
                Fault::Credentials,
                "The service account's private_key cannot sign a token request",
            )
        })?;
        let grant = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")];
        let call = Call::new(&EXCHANGE, &[]).secret_form(&grant, ("assertion", &assertion));
        tokens::exchange(&self.transport, call).await
    }
}

impl ServiceAccount {
    fn new(setup: &Setup) -> Result<Self, BadAccount> {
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
        };
        account.assertion().map_err(|_| not_a_key())?;
        Ok(account)
    }

    fn assertion(&self) -> jsonwebtoken::errors::Result<SecretString> {
        let now = chrono::Utc::now().timestamp();
        let claims = json!({
            "iss": self.email,
            "scope": format!("{SCOPE} {EMAIL_SCOPE}"),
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
                BadAccount::at(
                    KEY_FILE,
                    "this text is not a complete JSON key file; paste it again",
                )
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
