//! Webhooks and their secrets. The module `webhooks` does the sending.

use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{SecretSlice, SecretString};
use url::Url;

use super::{App, Error, Result, ensure_revision, tokens::random_bytes};
use crate::{
    domain::{Caller, EventId, Name, NewEvent, Webhook, may},
    store::{self, webhooks::Stored},
};

pub struct Destination {
    pub url: Url,
    pub secret: SecretSlice<u8>,
}

/// Creates or replaces a webhook. Returns the signing secret only if one was generated: for a
/// new webhook, or for one whose secret no key decrypts.
pub async fn put(
    app: &App,
    caller: &Caller<may::Administer>,
    name: &Name,
    url: Url,
    types: Option<Vec<String>>,
    revision: Option<i64>,
) -> Result<(Webhook, Option<SecretString>)> {
    app.connections.connector.ensure_allowed("/url", &url)?;
    let mut tx = app.db.begin().await?;
    let old = store::webhooks::lock(&mut tx, name).await?;
    if revision.is_some() && revision != old.as_ref().map(|it| it.webhook.revision) {
        return Err(Error::Changed);
    }
    let verb = if old.is_some() { "updated" } else { "created" };
    let (encrypted, secret) =
        match old.and_then(|it| app.keyring.reencrypt(&owner(name), &it.secret)) {
            Some(kept) => (kept, None),
            None => {
                let key = random_bytes();
                let secret = format!("whsec_{}", BASE64_STANDARD.encode(key));
                (app.keyring.encrypt(&owner(name), key.into()), Some(secret.into()))
            }
        };
    // The event gets only the origin, because the URL's path may contain a secret.
    let origin = url.origin().ascii_serialization();
    let event = event(verb, caller, name).with("origin", origin).with("types", &types);
    store::events::record(&mut tx, event).await?;
    let stored = store::webhooks::put(&mut tx, name, &url, types.as_deref(), &encrypted).await?;
    tx.commit().await?;
    Ok((stored.webhook, secret))
}

pub async fn find(app: &App, _: &Caller<may::Administer>, name: &Name) -> Result<Webhook> {
    Ok(stored(app, name).await?.webhook)
}

pub async fn delete(
    app: &App,
    caller: &Caller<may::Administer>,
    name: &Name,
    revision: Option<i64>,
) -> Result<()> {
    let mut tx = app.db.begin().await?;
    let old = store::webhooks::lock(&mut tx, name).await?.ok_or(Error::NotFound("webhook"))?;
    ensure_revision(revision, old.webhook.revision)?;
    store::webhooks::delete(&mut tx, old.id).await?;
    store::events::record(&mut tx, event("deleted", caller, name)).await?;
    Ok(tx.commit().await?)
}

pub async fn redeliver(
    app: &App,
    _: &Caller<may::Administer>,
    name: &Name,
    event: EventId,
) -> Result<()> {
    let webhook = stored(app, name).await?.id;
    let is_known = store::deliveries::requeue(&app.db, webhook, event).await?;
    is_known.then_some(()).ok_or(Error::NotFound("delivery"))
}

/// The URL and signing secret for a delivery, or the reason why it cannot be sent. The allowed
/// origins and the encryption keys may have changed since the webhook was stored.
pub fn destination(app: &App, stored: Stored) -> Result<Destination, String> {
    let Webhook { name, url, .. } = stored.webhook;
    app.connections.connector.ensure_allowed("/url", &url).map_err(|it| it.detail)?;
    let secret = (app.keyring.decrypt(&owner(&name), &stored.secret))
        .ok_or("no key in KRATCHET_ENCRYPTION_KEY decrypts the webhook's secret; put the webhook again to get a new one")?;
    Ok(Destination { url, secret })
}

pub(super) async fn stored(app: &App, name: &Name) -> Result<Stored> {
    store::webhooks::find(&app.db, name).await?.ok_or(Error::NotFound("webhook"))
}

pub(super) async fn reencrypt(app: &App) -> sqlx::Result<()> {
    let newest = app.keyring.newest_id();
    for old in store::webhooks::encrypted_with_other_keys(&app.db, &newest).await? {
        if let Some(new) = app.keyring.reencrypt(&owner(&old.webhook.name), &old.secret) {
            store::webhooks::save_reencrypted(&app.db, &old, &new).await?;
        }
    }
    Ok(())
}

fn owner(name: &Name) -> String {
    format!("webhook/{name}")
}

fn event(verb: &str, caller: &Caller<may::Administer>, name: &Name) -> NewEvent {
    NewEvent::new(format!("webhook.{verb}"), &caller.actor, format!("Webhook {name} was {verb}"))
        .with("name", name)
}
