//! The service account: its key file, the token exchange, and bearer checks.

use std::collections::HashMap;

use axum::http::StatusCode;
use chrono::Utc;
use jsonwebtoken::{Algorithm, Validation};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{PROJECT, errors, key::Key};
use crate::sim::vendor::{Call, CallKind, Reply};

pub const EMAIL: &str = "upgrader@sim-project.iam.gserviceaccount.com";
const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
/// Google's libraries use this audience even when `token_uri` points to another host.
const GOOGLE_AUDIENCE: &str = "https://oauth2.googleapis.com/token";
const SCOPE_PREFIX: &str = "https://www.googleapis.com/auth/";
const LIFETIME_SECONDS: i64 = 3600;
const CLOCK_TOLERANCE_SECONDS: i64 = 300;

pub struct ServiceAccount {
    token_uri: String,
    key: Key,
    key_id: String,
    tokens: HashMap<String, Grant>,
}

#[derive(Clone)]
struct Grant {
    scope: String,
    expires: i64,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: Option<String>,
    aud: Option<String>,
    #[serde(default)]
    scope: String,
    iat: i64,
    exp: i64,
}

impl ServiceAccount {
    pub fn new(token_uri: String) -> ServiceAccount {
        ServiceAccount {
            token_uri,
            key: Key::shared(),
            key_id: Uuid::new_v4().simple().to_string(),
            tokens: HashMap::new(),
        }
    }

    pub fn rotate(&mut self) {
        self.key = Key::default();
        self.key_id = Uuid::new_v4().simple().to_string();
        self.expire_tokens();
    }

    pub fn expire_tokens(&mut self) {
        self.tokens.clear();
    }

    /// The function that it returns may block to generate the key.
    pub fn key_file(&self) -> impl FnOnce() -> anyhow::Result<Value> + use<> {
        let key = self.key.clone();
        let mut file = json!({
            "type": "service_account",
            "project_id": PROJECT,
            "private_key_id": self.key_id,
            "client_email": EMAIL,
            "client_id": "100000000000000000001",
            "token_uri": self.token_uri,
            "universe_domain": "googleapis.com",
        });
        move || {
            file["private_key"] = key.private_pem()?.into();
            Ok(file)
        }
    }

    pub fn exchange(&mut self, call: &Call) -> Result<Reply, Reply> {
        let refuse = |error, why| errors::oauth(StatusCode::BAD_REQUEST, error, why);
        if call.form("grant_type").as_deref() != Some(GRANT_TYPE) {
            return Err(refuse("unsupported_grant_type", "Invalid grant_type."));
        }
        let assertion = call.form("assertion").unwrap_or_default();
        let claims = self.verify(&assertion).map_err(|why| refuse("invalid_grant", why))?;
        let audiences = [Some(GOOGLE_AUDIENCE), Some(self.token_uri.as_str())];
        if !audiences.contains(&claims.aud.as_deref()) {
            return Err(refuse("invalid_grant", "Invalid JWT: Bad audience."));
        }
        if claims.scope.is_empty() {
            return Err(refuse("invalid_scope", "Invalid OAuth scope."));
        }
        Ok(Reply::ok(self.issue(claims.scope)))
    }

    /// Issues an access token and returns the token response. `scope` is a space-separated list.
    pub fn issue(&mut self, scope: String) -> Value {
        let now = Utc::now().timestamp();
        let token = format!("sim-token-{}", Uuid::new_v4().simple());
        let expires = now + LIFETIME_SECONDS;
        self.tokens.retain(|_, grant| grant.expires > now);
        self.tokens.insert(token.clone(), Grant { scope, expires });
        json!({ "access_token": token, "expires_in": LIFETIME_SECONDS - 1, "token_type": "Bearer" })
    }

    pub fn authorize(&self, call: &Call) -> Result<(), Reply> {
        let grant = call
            .bearer()
            .and_then(|bearer| self.grant_for(bearer))
            .filter(|grant| grant.expires > Utc::now().timestamp())
            .ok_or_else(|| errors::usual(StatusCode::UNAUTHORIZED))?;
        let covers_call = |scope: &str| match scope.strip_prefix(SCOPE_PREFIX) {
            Some("cloud-platform" | "container") => true,
            Some("container.read-only") => call.kind_by_method() == CallKind::Read,
            _ => false,
        };
        if grant.scope.split(' ').any(covers_call) {
            Ok(())
        } else {
            let message = "Request had insufficient authentication scopes.";
            Err(errors::denied(message))
        }
    }

    /// Whether `token` is valid and has the `userinfo.email` scope. Without that scope, a cluster
    /// sees only the account's numeric id, which no RBAC role is bound to.
    pub fn has_email_scope(&self, token: &str) -> bool {
        let has_email =
            |grant: &Grant| grant.scope.split(' ').any(|it| it.ends_with("/userinfo.email"));
        self.tokens
            .get(token)
            .is_some_and(|it| it.expires > Utc::now().timestamp() && has_email(it))
    }

    /// The grant for an issued access token or a self-signed JWT. Google's clients may skip the
    /// token exchange and send such a JWT as the bearer token.
    fn grant_for(&self, bearer: &str) -> Option<Grant> {
        self.tokens.get(bearer).cloned().or_else(|| {
            let claims = self.verify(bearer).ok()?;
            claims.sub.is_some().then_some(Grant { scope: claims.scope, expires: claims.exp })
        })
    }

    fn verify(&self, jwt: &str) -> Result<Claims, &'static str> {
        let claims = self.signed_claims(jwt).ok_or("Invalid JWT Signature.")?;
        if claims.iss != EMAIL || claims.sub.iter().any(|subject| subject != EMAIL) {
            return Err("Invalid grant: account not found");
        }
        let now = Utc::now().timestamp();
        let is_timely = claims.iat <= now + CLOCK_TOLERANCE_SECONDS
            && claims.exp > now
            && claims.exp.saturating_sub(claims.iat) <= LIFETIME_SECONDS;
        is_timely.then_some(claims).ok_or(
            "Invalid JWT: Token must be a short-lived token (60 minutes) and in a reasonable \
             timeframe.",
        )
    }

    fn signed_claims(&self, jwt: &str) -> Option<Claims> {
        // Verify only the signature here. The callers check the claims, because each bad claim has
        // its own error message.
        let mut signature_only = Validation::new(Algorithm::RS256);
        signature_only.validate_exp = false;
        signature_only.validate_aud = false;
        let token = jsonwebtoken::decode(jwt, self.key.public()?, &signature_only).ok()?;
        let names_our_key = token.header.kid.is_none_or(|id| id == self.key_id);
        names_our_key.then_some(token.claims)
    }
}
