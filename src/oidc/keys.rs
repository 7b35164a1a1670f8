//! An issuer's signing keys, found by discovery and kept for a while.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, ensure};
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::{
    DecodingKey,
    jwk::{Jwk, PublicKeyUse},
};
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use crate::outbound::{Clients, is_loopback, why_unanswered};

/// A withdrawn key works for this long.
const FRESH: Duration = Duration::from_mins(5);
/// Or for this long, while the issuer cannot be reached.
const STALE: Duration = Duration::from_hours(1);
/// Anyone can send a token with an unknown key, so that must not become a call each time.
const BETWEEN_FETCHES: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST: usize = 1 << 20;

/// The issuer's keys cannot be had.
pub struct Unavailable;

struct KeySet {
    keys: Vec<(Option<String>, DecodingKey)>,
    fetched_at: Instant,
}

#[derive(Default)]
pub struct Keys {
    known: Mutex<Option<Arc<KeySet>>>,
    /// When the last fetch ended, and whether it worked. Held during one.
    last_fetch: tokio::sync::Mutex<Option<(Instant, bool)>>,
}

impl Keys {
    pub async fn find(
        &self,
        clients: &Clients,
        issuer: &str,
        id: Option<&str>,
    ) -> Result<Option<DecodingKey>, Unavailable> {
        if let Some(key) = self.known(id, FRESH) {
            return Ok(Some(key));
        }
        let mut last_fetch = match (self.last_fetch.try_lock(), self.known(id, STALE)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(key)) => return Ok(Some(key)),
            (Err(_), None) => self.last_fetch.lock().await,
        };
        if last_fetch.is_none_or(|(at, _)| at.elapsed() >= BETWEEN_FETCHES) {
            // A caller that hangs up mid-fetch has used the turn all the same.
            *last_fetch = Some((Instant::now(), false));
            let fetched = (fetch(clients, issuer).await).inspect_err(|error| {
                tracing::warn!(issuer, error = format!("{error:#}"), "cannot fetch signing keys");
            });
            *last_fetch = Some((Instant::now(), fetched.is_ok()));
            if let Ok(set) = fetched {
                *self.known.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(set));
            }
        }
        match (self.known(id, STALE), *last_fetch) {
            (None, Some((_, false))) => Err(Unavailable),
            (key, _) => Ok(key),
        }
    }

    fn known(&self, id: Option<&str>, at_most: Duration) -> Option<DecodingKey> {
        let set = self.known.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        let found = match (id, &set.keys[..]) {
            (None, [only]) => Some(only),
            (_, keys) => keys.iter().find(|(key_id, _)| key_id.as_deref() == id),
        };
        found.filter(|_| set.fetched_at.elapsed() < at_most).map(|(_, key)| key.clone())
    }
}

async fn fetch(clients: &Clients, issuer: &str) -> anyhow::Result<KeySet> {
    #[derive(Deserialize)]
    struct Discovery {
        issuer: String,
        jwks_uri: Url,
    }
    #[derive(Deserialize)]
    struct Published {
        keys: Vec<serde_json::Value>,
    }

    let address: Url =
        format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')).parse()?;
    let found: Discovery = get(clients, &address).await.context("discovery")?;
    ensure!(found.issuer == issuer, "discovery names another issuer, {:?}", found.issuer);
    let is_local = is_loopback(&address) && is_loopback(&found.jwks_uri);
    ensure!(found.jwks_uri.scheme() == "https" || is_local, "jwks_uri is not an https:// address");
    let published: Published = get(clients, &found.jwks_uri).await.context("jwks_uri")?;
    // One key of a kind that we do not know must not spoil the rest.
    let keys = (published.keys.into_iter())
        .filter_map(|key| Jwk::deserialize(key).ok())
        .filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption))
        .filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)));
    Ok(KeySet { keys: keys.collect(), fetched_at: Instant::now() })
}

async fn get<T: DeserializeOwned>(clients: &Clients, url: &Url) -> anyhow::Result<T> {
    let request = clients.for_url(url).get(url.clone()).timeout(TIMEOUT);
    let response = request.send().await.map_err(|error| anyhow!(why_unanswered(&error)))?;
    ensure!(response.status().is_success(), "the issuer answered {}", response.status());
    let body = Limited::new(reqwest::Body::from(response), LARGEST).collect().await;
    Ok(serde_json::from_slice(&body.map_err(|error| anyhow!(error))?.to_bytes())?)
}
