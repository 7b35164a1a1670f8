//! API tokens. Only a hash of each is stored.

use aws_lc_rs::{digest, rand};
use secrecy::{ExposeSecret, SecretString};

use super::{
    App, Error, IdempotencyKey, NewToken, Result,
    idempotency::{self, Creation, Once},
};
use crate::{
    domain::{Caller, Name, NewEvent, Role, Time, Token, may},
    store,
};

/// The name under which `KRATCHET_ADMIN_TOKEN` acts.
pub(super) const ADMIN: &str = "admin";

pub struct IssuedToken {
    pub token: Token,
    /// `None` when a request is replayed, because the secret is returned only once and is not
    /// stored.
    pub secret: Option<SecretString>,
}

impl IssuedToken {
    /// Reads the token for the response, then commits. An error after the commit would lose the
    /// only copy of the secret.
    async fn commit(
        mut tx: sqlx::PgTransaction<'_>,
        name: &Name,
        secret: SecretString,
    ) -> Result<Self> {
        let token = store::tokens::find(&mut *tx, name).await?.ok_or(Error::NotFound("token"))?;
        tx.commit().await?;
        Ok(Self { token, secret: Some(secret) })
    }

    pub fn generate_secret() -> SecretString {
        format!("krt_{}", hex::encode(random_bytes())).into()
    }
}

pub(super) fn random_bytes() -> [u8; 32] {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// A secret is 256 random bits, so it needs no salt or slow hash. A plain hash also lets the token
/// be looked up by it.
pub(super) fn hash(secret: &SecretString) -> Vec<u8> {
    digest::digest(&digest::SHA256, secret.expose_secret().as_bytes()).as_ref().to_vec()
}

pub async fn create(
    app: &App,
    caller: &Caller<may::Administer>,
    mut new: NewToken,
    key: Option<&IdempotencyKey>,
) -> Result<IssuedToken> {
    new.roles.sort();
    new.roles.dedup();
    ensure_not_admin(&new.name)?;
    if new.roles.is_empty() {
        return Err(Error::invalid("/roles", "a token needs at least one role"));
    }
    if new.roles.contains(&Role::Admin) && new.selector.is_some() {
        return Err(Error::invalid(
            "/selector",
            "an admin can relabel any cluster, so that role takes no selector",
        ));
    }
    let creation = Creation { actor: &caller.actor, key };
    let create = async {
        ensure_future(app, new.expires_at).await?;
        let secret = IssuedToken::generate_secret();
        let mut tx = idempotency::begin_creating(app, creation, new.name.as_str()).await?;
        (store::tokens::insert(&mut *tx, &new, &hash(&secret)).await)
            .map_err(Error::on("tokens_pkey", Error::NameTaken("token")))?;
        let event = event("created", caller, &new.name).with("roles", &new.roles);
        store::events::record(&mut tx, event.with("selector", &new.selector)).await?;
        IssuedToken::commit(tx, &new.name, secret).await
    };
    with_secret(app, caller, &new.name, idempotency::create_once(app, creation, create).await?)
        .await
}

/// Replaces the secret. The old one stops working at once.
pub async fn rotate(
    app: &App,
    caller: &Caller<may::Administer>,
    name: &Name,
    expires_at: Option<Time>,
    key: Option<&IdempotencyKey>,
) -> Result<IssuedToken> {
    let creation = Creation { actor: &caller.actor, key };
    let rotate = async {
        ensure_not_admin(name)?;
        let token = find(app, caller, name).await?;
        ensure_future(app, expires_at.or(token.expires_at)).await?;
        let secret = IssuedToken::generate_secret();
        let mut tx = idempotency::begin_creating(app, creation, name.as_str()).await?;
        store::tokens::rotate(&mut *tx, name, &hash(&secret), expires_at).await?;
        store::events::record(&mut tx, event("rotated", caller, name)).await?;
        IssuedToken::commit(tx, name, secret).await
    };
    with_secret(app, caller, name, idempotency::create_once(app, creation, rotate).await?).await
}

pub async fn find(app: &App, _: &Caller<may::Administer>, name: &Name) -> Result<Token> {
    store::tokens::find(&app.db, name).await?.ok_or(Error::NotFound("token"))
}

pub async fn revoke(app: &App, caller: &Caller<may::Administer>, name: &Name) -> Result<()> {
    ensure_not_admin(name)?;
    let mut tx = app.db.begin().await?;
    if !store::tokens::delete(&mut *tx, name).await? {
        return Err(Error::NotFound("token"));
    }
    store::events::record(&mut tx, event("revoked", caller, name)).await?;
    Ok(tx.commit().await?)
}

async fn with_secret(
    app: &App,
    caller: &Caller<may::Administer>,
    name: &Name,
    once: Once<IssuedToken, Name>,
) -> Result<IssuedToken> {
    match once {
        Once::Created(issued) => Ok(issued),
        Once::Replayed(_) => {
            Ok(IssuedToken { token: find(app, caller, name).await?, secret: None })
        }
    }
}

async fn ensure_future(app: &App, expires_at: Option<Time>) -> Result<()> {
    match expires_at {
        Some(expiry) if expiry <= store::now(&app.db).await? => {
            Err(Error::invalid("/expires_at", "the expiry has passed; give a time in the future"))
        }
        _ => Ok(()),
    }
}

fn ensure_not_admin(name: &Name) -> Result<()> {
    if name.as_str() == ADMIN { Err(Error::ReservedToken) } else { Ok(()) }
}

fn event(verb: &str, caller: &Caller<may::Administer>, name: &Name) -> NewEvent {
    NewEvent::new(format!("token.{verb}"), &caller.actor, format!("Token {name} was {verb}"))
        .with("token_name", name)
}
