//! From a stored account to an adapter that is ready to use.

use std::{collections::HashMap, sync::Arc};

use governor::{DefaultDirectRateLimiter, RateLimiter};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use super::{
    PROFILES, Profile, Vendor,
    transport::{Clients, Endpoint, Transport},
};
use crate::domain::{
    Account, Origin,
    text::{listed, quoted},
};

/// An account's secrets, by field name. `Debug` shows none of it.
#[derive(Clone)]
pub struct Credentials(pub Value);

impl std::fmt::Debug for Credentials {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Credentials(..)")
    }
}

/// What is wrong with an account. It names fields, and never quotes a credential.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct BadAccount {
    pub pointer: String,
    pub detail: String,
}

impl BadAccount {
    pub(super) fn at(pointer: impl Into<String>, detail: impl Into<String>) -> Self {
        let (pointer, detail) = (pointer.into(), detail.into());
        Self { pointer, detail }
    }
}

pub struct Connector {
    clients: Clients,
    allowed_origins: Vec<Origin>,
    shared_limiters: HashMap<&'static str, Arc<DefaultDirectRateLimiter>>,
}

fn limiter(per_second: std::num::NonZeroU32) -> Arc<DefaultDirectRateLimiter> {
    // Evenly spaced: a full burst on top of the steady rate would be twice the vendor's limit.
    let burst = per_second.div_ceil(std::num::NonZeroU32::new(5).expect("5 is not 0"));
    Arc::new(RateLimiter::direct(governor::Quota::per_second(per_second).allow_burst(burst)))
}

impl Connector {
    pub fn new(allowed_origins: Vec<Origin>) -> reqwest::Result<Self> {
        let shared = PROFILES.into_iter().filter(|it| it.quota.is_shared);
        Ok(Self {
            clients: Clients::new()?,
            allowed_origins,
            shared_limiters: shared.map(|it| (it.name, limiter(it.quota.per_second))).collect(),
        })
    }

    /// Checks an account's fields and builds its adapter. Nothing is sent.
    pub fn connect(
        &self,
        account: &Account,
        credentials: &Credentials,
    ) -> Result<Arc<dyn Vendor>, BadAccount> {
        let Some(profile) = super::profile(&account.vendor) else {
            let (vendor, known) = (quoted(&account.vendor), listed(PROFILES.map(|it| it.name)));
            return Err(BadAccount::at("/vendor", format!("{vendor} is not one of: {known}")));
        };
        let setup = Setup {
            connector: self,
            profile,
            account,
            settings: fields("settings", &account.settings, profile.settings)?,
            credentials: fields("credentials", &credentials.0, profile.credentials)?,
        };
        if let Some(base_url) = &account.base_url {
            setup.ensure_allowed("/base_url", base_url.url())?;
        }
        (profile.connect)(setup)
    }
}

fn fields<'a>(
    group: &str,
    value: &'a Value,
    known: &[&str],
) -> Result<&'a Map<String, Value>, BadAccount> {
    let expected = format!("this vendor's {group} are: {}", listed(known));
    let Some(fields) = value.as_object() else {
        return Err(BadAccount::at(format!("/{group}"), format!("expected an object; {expected}")));
    };
    match fields.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(BadAccount::at(
            format!("/{group}/{name}"),
            format!("unknown field {}; {expected}", quoted(name)),
        )),
        None => Ok(fields),
    }
}

/// What an adapter is built from.
pub(super) struct Setup<'a> {
    connector: &'a Connector,
    profile: &'static Profile,
    account: &'a Account,
    settings: &'a Map<String, Value>,
    pub credentials: &'a Map<String, Value>,
}

impl Setup<'_> {
    pub fn setting(&self, name: &str) -> Result<&str, BadAccount> {
        required_text("/settings", self.settings, name)
    }

    /// A credential that travels in a header.
    pub fn secret(&self, name: &str) -> Result<SecretString, BadAccount> {
        let secret = SecretString::from(required_text("/credentials", self.credentials, name)?);
        match secret.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) {
            true => Ok(secret),
            false => Err(BadAccount::at(
                format!("/credentials/{name}"),
                format!("{name} holds a space or a character that no key has; paste it again"),
            )),
        }
    }

    /// An address that came with the account is someone's input, and would be sent its secrets.
    pub fn ensure_allowed(&self, pointer: &str, url: &url::Url) -> Result<(), BadAccount> {
        if self.connector.allowed_origins.iter().any(|origin| origin.serves(url)) {
            return Ok(());
        }
        let origin = url.origin().ascii_serialization();
        Err(BadAccount::at(
            pointer,
            format!(
                "the origin {origin} is not allowed; an operator can add it to KRATCHET_ALLOWED_ORIGINS"
            ),
        ))
    }

    /// Where to reach one of the vendor's own hosts.
    pub fn origin(&self, vendors_own: &str) -> Origin {
        let own = || vendors_own.parse().expect("an adapter's own origin is valid");
        self.account.base_url.clone().unwrap_or_else(own)
    }

    /// A transport that can make these calls and no others.
    pub fn transport(&self, origin: Origin, allowed: &'static [&'static Endpoint]) -> Transport {
        let shared = self.connector.shared_limiters.get(self.profile.name);
        let limiter = match (self.account.rate_limit, shared) {
            (Some(per_second), _) => limiter(per_second),
            (None, Some(shared)) => shared.clone(),
            (None, None) => limiter(self.profile.quota.per_second),
        };
        Transport::new(self.profile, &self.connector.clients, origin, allowed, limiter)
    }
}

pub(super) fn required_text<'a>(
    parent: &str,
    fields: &'a Map<String, Value>,
    name: &str,
) -> Result<&'a str, BadAccount> {
    let text = fields.get(name).and_then(Value::as_str).map(str::trim);
    text.filter(|text| !text.is_empty()).ok_or_else(|| {
        BadAccount::at(format!("{parent}/{name}"), format!("{name} is required, as text"))
    })
}
