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
use tokio::sync::OwnedMutexGuard;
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

/// When the last fetch ended, and whether it worked.
type LastFetch = Option<(Instant, bool)>;

#[derive(Clone, Default)]
pub struct Keys {
    known: Arc<Mutex<Option<Arc<KeySet>>>>,
    /// Held during a fetch.
    last_fetch: Arc<tokio::sync::Mutex<LastFetch>>,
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
        let turn = match (self.last_fetch.clone().try_lock_owned(), self.known(id, STALE)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(key)) => return Ok(Some(key)),
            (Err(_), None) => self.last_fetch.clone().lock_owned().await,
        };
        // On a task of its own, so that a caller who hangs up spoils nothing for those who wait.
        let refresh = self.clone().refresh(turn, clients.clone(), issuer.to_owned());
        let has_worked = tokio::spawn(refresh).await.unwrap_or(false);
        match self.known(id, STALE) {
            None if !has_worked => Err(Unavailable),
            key => Ok(key),
        }
    }

    async fn refresh(
        self,
        mut last: OwnedMutexGuard<LastFetch>,
        clients: Clients,
        issuer: String,
    ) -> bool {
        if let Some((_, has_worked)) = last.filter(|(at, _)| at.elapsed() < BETWEEN_FETCHES) {
            return has_worked;
        }
        let fetched = (fetch(&clients, &issuer).await).inspect_err(|error| {
            tracing::warn!(issuer, error = format!("{error:#}"), "cannot fetch signing keys");
        });
        let has_worked = fetched.map(|set| self.keep(set)).is_ok();
        *last = Some((Instant::now(), has_worked));
        has_worked
    }

    fn keep(&self, set: KeySet) {
        *self.known.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(set));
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

#[cfg(test)]
mod tests {
    use axum::{Json, Router, routing::get};
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_withdrawn_key_lasts_five_minutes_or_an_hour_if_the_issuer_is_away() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let healthy = format!("http://{}", listener.local_addr().unwrap());
        let away = format!("{healthy}/away");
        let all = json!({"issuer": healthy, "jwks_uri": format!("{healthy}/keys"), "keys": []});
        let answer = get(Json(all));
        let router = Router::new()
            .route("/.well-known/openid-configuration", answer.clone())
            .route("/keys", answer);
        tokio::spawn(async { axum::serve(listener, router).await });

        let clients = Clients::new().unwrap();
        let cases = [
            (&healthy, 4, Some(true)),
            (&healthy, 6, Some(false)),
            (&away, 6, Some(true)),
            (&away, 61, None),
        ];
        for (issuer, minutes, is_found) in cases {
            let keys = Keys::default();
            keys.keep(KeySet {
                keys: vec![(None, DecodingKey::from_secret(&[7; 64]).unwrap())],
                fetched_at: Instant::now() - Duration::from_mins(minutes),
            });
            let found = keys.find(&clients, issuer, None).await.ok();
            assert_eq!(found.map(|key| key.is_some()), is_found, "{issuer} {minutes}");
        }
    }
}
