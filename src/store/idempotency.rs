//! `Idempotency-Key`s, which make a request that creates something safe to repeat.

use sqlx::{PgConnection, PgExecutor};

use crate::domain::Actor;

/// How long a key is honoured.
const DAYS: i32 = 30;

/// A caller's `Idempotency-Key`, with the request that it came on.
pub struct Key {
    pub path: String,
    pub key: String,
    pub request_hash: Vec<u8>,
}

pub struct EarlierUse {
    pub request_hash: Vec<u8>,
    /// The name or id of what the request created.
    pub resource: String,
}

fn caller(actor: &Actor) -> String {
    format!("{}:{}", actor.kind, actor.name)
}

pub async fn earlier_use(
    db: impl PgExecutor<'_>,
    actor: &Actor,
    key: &Key,
) -> sqlx::Result<Option<EarlierUse>> {
    sqlx::query_as!(
        EarlierUse,
        "select request_hash, resource from idempotency_keys
         where (caller, path, key) = ($1, $2, $3) and created_at > now() - make_interval(days => $4)",
        caller(actor),
        key.path,
        key.key,
        DAYS,
    )
    .fetch_optional(db)
    .await
}

/// Records the key in the transaction that creates `resource`. Returns false if another request has
/// already used it.
///
/// Two requests with the same key can both find no `earlier_use`. The primary key then makes the
/// second insert wait for the first transaction. If that commits, the second gets false and must
/// roll back, so only one resource is created.
pub async fn take(
    db: &mut PgConnection,
    actor: &Actor,
    key: &Key,
    resource: &str,
) -> sqlx::Result<bool> {
    let taken = sqlx::query!(
        "insert into idempotency_keys as old (caller, path, key, request_hash, resource)
         values ($1, $2, $3, $4, $5)
         on conflict (caller, path, key) do update set request_hash = $4, resource = $5, created_at = now()
         where old.created_at <= now() - make_interval(days => $6)",
        caller(actor),
        key.path,
        key.key,
        key.request_hash,
        resource,
        DAYS,
    );
    Ok(taken.execute(db).await?.rows_affected() > 0)
}

/// Deletes the keys that are no longer honoured.
pub async fn prune(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    let pruned = sqlx::query!(
        "delete from idempotency_keys where created_at <= now() - make_interval(days => $1)",
        DAYS
    );
    pruned.execute(db).await.map(drop)
}
