//! Webhooks and their encrypted signing secrets. Their deliveries are in `deliveries`.

use sqlx::{PgConnection, PgExecutor};
use uuid::Uuid;

use super::{accounts::Encrypted, parse};
use crate::domain::{Name, Time, Webhook};

pub struct Stored {
    pub id: Uuid,
    pub webhook: Webhook,
    pub secret: Encrypted,
}

struct Row {
    id: Uuid,
    name: String,
    url: String,
    types: Option<Vec<String>>,
    sealed: Vec<u8>,
    key_id: String,
    revision: i64,
    created_at: Time,
    updated_at: Time,
}

fn stored(row: Row) -> sqlx::Result<Stored> {
    let Row { id, name, url, types, sealed, key_id, revision, created_at, updated_at } = row;
    let (name, url) = (parse(name)?, parse(url)?);
    Ok(Stored {
        id,
        webhook: Webhook { name, url, types, revision, created_at, updated_at },
        secret: Encrypted { key_id, bytes: sealed },
    })
}

macro_rules! select {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Row,
            "select id, name, url, types, sealed, key_id, revision, created_at, updated_at
             from webhooks " + $rest
            $(, $arg)*
        )
        .try_map(stored)
    };
}

/// Locks a webhook's name until the transaction ends, and reads the webhook if it exists.
///
/// A row lock would not do, because a new webhook has no row. Two concurrent `PUT`s would both find
/// none, and each would generate and return a secret, of which only one would be stored. With this
/// lock, the second waits and then finds the first one's webhook.
pub async fn lock(tx: &mut PgConnection, name: &Name) -> sqlx::Result<Option<Stored>> {
    sqlx::query!(
        "select pg_advisory_xact_lock(hashtext('kratchet.webhook.' || $1))",
        name.as_str()
    )
    .execute(&mut *tx)
    .await?;
    find(tx, name).await
}

pub async fn put(
    tx: &mut PgConnection,
    name: &Name,
    url: &url::Url,
    types: Option<&[String]>,
    secret: &Encrypted,
) -> sqlx::Result<Stored> {
    sqlx::query_as!(
        Row,
        "insert into webhooks as old (name, url, types, sealed, key_id) values ($1, $2, $3, $4, $5)
         on conflict (name) do update
             set url = $2, types = $3, sealed = $4, key_id = $5, updated_at = now(), revision = old.revision + 1
         returning id, name, url, types, sealed, key_id, revision, created_at, updated_at",
        name.as_str(),
        url.as_str(),
        types,
        secret.bytes,
        secret.key_id,
    )
    .try_map(stored)
    .fetch_one(tx)
    .await
}

pub async fn delete(tx: &mut PgConnection, id: Uuid) -> sqlx::Result<()> {
    let deleted = sqlx::query!(
        "with log as (delete from deliveries where webhook_id = $1) delete from webhooks where id = $1",
        id
    );
    deleted.execute(tx).await.map(drop)
}

pub async fn find(db: impl PgExecutor<'_>, name: &Name) -> sqlx::Result<Option<Stored>> {
    select!("where name = $1", name.as_str()).fetch_optional(db).await
}

pub async fn by_id(db: impl PgExecutor<'_>, id: Uuid) -> sqlx::Result<Option<Stored>> {
    select!("where id = $1", id).fetch_optional(db).await
}

pub async fn page(
    db: impl PgExecutor<'_>,
    after: Option<&Name>,
    limit: i64,
) -> sqlx::Result<Vec<Stored>> {
    select!("where name > $1 order by name limit $2", after.map_or("", Name::as_str), limit)
        .fetch_all(db)
        .await
}

pub async fn encrypted_with_other_keys(
    db: impl PgExecutor<'_>,
    key_id: &str,
) -> sqlx::Result<Vec<Stored>> {
    select!("where key_id <> $1", key_id).fetch_all(db).await
}

/// Stores the secret encrypted with a newer key. It does nothing if the secret was replaced after
/// `old` was read, so that key rotation cannot bring back the old secret.
pub async fn save_reencrypted(
    db: impl PgExecutor<'_>,
    old: &Stored,
    new: &Encrypted,
) -> sqlx::Result<()> {
    let updated = sqlx::query!(
        "update webhooks set sealed = $3, key_id = $4 where id = $1 and sealed = $2",
        old.id,
        old.secret.bytes,
        new.bytes,
        new.key_id,
    );
    updated.execute(db).await.map(drop)
}
