//! Creates a resource at most once for each `Idempotency-Key`.

use std::str::FromStr;

use sqlx::{Postgres, Transaction};

use super::{App, Error, IdempotencyKey, Result};
use crate::{
    domain::{Actor, Request, Target},
    planner::Expectations,
    store,
};

pub(super) enum Once<T, Id> {
    Created(T),
    /// An earlier request with the same key and body created the resource with this id.
    Replayed(Id),
}

/// Who is asking to create a resource, and their `Idempotency-Key` if they sent one.
#[derive(Clone, Copy)]
pub(super) struct Creation<'a> {
    pub actor: &'a Actor,
    pub key: Option<&'a IdempotencyKey>,
}

/// Runs `create`, unless the key has been used. `create` must store its result in the
/// transaction from `begin_creating`.
///
/// Two requests with one key can run at once, as when a client retries after a timeout. Both
/// find the key unused, and both run `create`. The first to insert the key wins. The other's
/// insert waits for that transaction and then fails, unless it has already failed on something
/// that the winner created, such as the name. So after any error the key is looked up again,
/// and the loser answers with the winner's resource.
pub(super) async fn create_once<T, Id: FromStr>(
    app: &App,
    creation: Creation<'_>,
    create: impl Future<Output = Result<T>>,
) -> Result<Once<T, Id>> {
    if let Some(id) = created_before(app, creation).await? {
        return Ok(Once::Replayed(id));
    }
    match create.await {
        Ok(created) => Ok(Once::Created(created)),
        // A concurrent request with the same key may have won, and caused this error.
        Err(error) => created_before(app, creation).await?.map(Once::Replayed).ok_or(error),
    }
}

/// Begins a transaction and inserts the key in it, so that the key and the resource are
/// committed together or not at all.
pub(super) async fn begin_creating(
    app: &App,
    Creation { actor, key }: Creation<'_>,
    resource: &str,
) -> Result<Transaction<'static, Postgres>> {
    let mut tx = app.db.begin().await?;
    match key {
        Some(key) if !store::idempotency::take(&mut tx, actor, key, resource).await? => {
            Err(Error::IdempotencyMismatch)
        }
        _ => Ok(tx),
    }
}

async fn created_before<Id: FromStr>(
    app: &App,
    Creation { actor, key }: Creation<'_>,
) -> Result<Option<Id>> {
    let Some(key) = key else {
        return Ok(None);
    };
    let Some(earlier) = store::idempotency::earlier_use(&app.db, actor, key).await? else {
        return Ok(None);
    };
    let id = earlier.resource.parse().ok().filter(|_| earlier.request_hash == key.request_hash);
    id.map(Some).ok_or(Error::IdempotencyMismatch)
}

/// Refuses a `next-minor` request that has no protection against being repeated. A client that
/// retried it after the upgrade had finished would upgrade by a second minor version.
pub(super) fn ensure_safe_to_repeat(
    request: &Request,
    expectations: &Expectations,
    key: Option<&IdempotencyKey>,
) -> Result<()> {
    // `expect_version` is about the control plane, so it cannot detect the repeat of a request that
    // leaves the control plane as it is.
    let expects_version = expectations.version.is_some() && request.covers_control_plane();
    let is_safe = key.is_some() || expects_version || expectations.plan_hash.is_some();
    match request.version {
        Some(Target::NextMinor) if !is_safe => Err(Error::GuardRequired),
        _ => Ok(()),
    }
}
