//! Verifies bearer tokens that an OpenID Connect issuer has signed, and maps their claims to roles.

mod keys;
mod settings;

use jsonwebtoken::{Validation, errors::ErrorKind};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

pub use self::settings::Settings;
use self::{
    keys::Keys,
    settings::{Issuer, claim},
};
use crate::{
    domain::{Actor, Identity, Name},
    outbound::Clients,
};

const MAX_SUBJECT_LENGTH: usize = 255;

/// Why a token was not accepted. No message quotes the token.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("The token is refused: {0}.")]
    Token(&'static str),
    #[error("The keys of the issuer {0} cannot be fetched. Try again shortly.")]
    IssuerUnavailable(Name),
}

/// Tells a JWT, which has three parts separated by dots, from a Kratchet API token, which has no
/// dots.
pub fn is_jwt(secret: &SecretString) -> bool {
    secret.expose_secret().split('.').count() == 3
}

pub struct Issuers {
    issuers: Vec<(Issuer, Keys)>,
    clients: Clients,
}

impl Issuers {
    /// Nothing is fetched before the first token, so an issuer that is down cannot stop start-up.
    pub fn new(settings: Settings, clients: Clients) -> Self {
        let issuers = settings.issuers.into_iter().map(|it| (it, Keys::default())).collect();
        Self { issuers, clients }
    }

    pub async fn identify(&self, token: &SecretString) -> Result<Identity, Refusal> {
        let token = token.expose_secret();
        let header = jsonwebtoken::decode_header(token).map_err(refusal)?;
        // These claims are not verified yet. They are used only to choose among the configured
        // issuers.
        let unverified: Value =
            jsonwebtoken::dangerous::insecure_decode_claims(token).map_err(refusal)?;
        let (issuer, keys) = (self.issuers.iter().find(|(it, _)| unverified["iss"] == *it.issuer))
            .ok_or(Refusal::Token("its issuer is not in KRATCHET_OIDC_FILE"))?;
        if !issuer.algorithms.contains(&header.alg) {
            return Err(Refusal::Token("its algorithm is not allowed"));
        }
        let key = (keys.find(&self.clients, &issuer.issuer, header.kid.as_deref()).await)
            .map_err(|_| Refusal::IssuerUnavailable(issuer.name.clone()))?
            .ok_or(Refusal::Token("its issuer does not publish the key that signed it"))?;

        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["iss", "aud", "exp"]);
        validation.set_issuer(&[&issuer.issuer]);
        validation.set_audience(&[&issuer.audience]);
        validation.validate_nbf = true;
        identity(issuer, &jsonwebtoken::decode(token, &key, &validation).map_err(refusal)?.claims)
    }
}

/// Only the first matching grant is used. Merging grants would give the roles of one on the
/// clusters that another selects.
fn identity(issuer: &Issuer, claims: &Value) -> Result<Identity, Refusal> {
    let is_name =
        |it: &&str| (1..=MAX_SUBJECT_LENGTH).contains(&it.len()) && !it.contains(char::is_control);
    let subject = (claim(claims, &issuer.name_claim).as_str().filter(is_name))
        .ok_or(Refusal::Token("the claim that the issuer's name_claim setting names is missing or is not a valid name"))?;
    let verified = &claims["email_verified"];
    if issuer.name_claim == "email" && (verified == false || verified == "false") {
        return Err(Refusal::Token("its email address is not verified"));
    }
    let grant = issuer.grants.iter().find(|grant| grant.applies_to(claims));
    Ok(Identity {
        actor: Actor::oidc(&issuer.name, subject),
        roles: grant.map(|it| it.roles.clone()).unwrap_or_default(),
        selector: grant.and_then(|it| it.selector.clone()),
    })
}

fn refusal(error: jsonwebtoken::errors::Error) -> Refusal {
    Refusal::Token(match error.kind() {
        ErrorKind::ExpiredSignature => "it has expired",
        ErrorKind::ImmatureSignature => "it is not valid yet",
        ErrorKind::InvalidAudience => "it is for another audience",
        ErrorKind::MissingRequiredClaim(_) => "it lacks iss, aud or exp",
        ErrorKind::InvalidSignature => "its signature is wrong",
        _ => "it is not a valid JWT, or does not fit its issuer's key",
    })
}
