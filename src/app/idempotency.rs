//! Creates a resource at most once for each `Idempotency-Key`.

use std::str::FromStr;

use sqlx::{Postgres, Transaction};

use super::{App, Error, IdempotencyKey, Result};
use crate::{domain::Actor, store};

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

impl App {
    /// Runs `create`, unless the key has been used. `create` must store its result in the
    /// transaction from `begin_creating`.
    ///
    /// Two requests with one key can run at once, as when a client retries after a timeout. Both
    /// find the key unused, and both run `create`. The first to insert the key wins. The other's
    /// insert waits for that transaction and then fails, unless it has already failed on something
    /// that the winner created, such as the name. So after any error the key is looked up again,
    /// and the loser answers with the winner's resource.
    pub(super) async fn create_once<T, Id: FromStr>(
        &self,
        creation: Creation<'_>,
        create: impl Future<Output = Result<T>>,
    ) -> Result<Once<T, Id>> {
        if let Some(id) = self.created_before(creation).await? {
            return Ok(Once::Replayed(id));
        }
        match create.await {
            Ok(created) => Ok(Once::Created(created)),
            // A concurrent request with the same key may have won, and caused this error.
            Err(error) => self.created_before(creation).await?.map(Once::Replayed).ok_or(error),
        }
    }

    /// Begins a transaction and inserts the key in it, so that the key and the resource are
    /// committed together or not at all.
    pub(super) async fn begin_creating(
        &self,
        Creation { actor, key }: Creation<'_>,
        resource: &str,
    ) -> Result<Transaction<'static, Postgres>> {
        let mut tx = self.db.begin().await?;
        match key {
            Some(key) if !store::idempotency::take(&mut tx, actor, key, resource).await? => {
                Err(Error::IdempotencyMismatch)
            }
            _ => Ok(tx),
        }
    }

    async fn created_before<Id: FromStr>(
        &self,
        Creation { actor, key }: Creation<'_>,
    ) -> Result<Option<Id>> {
        let Some(key) = key else {
            return Ok(None);
        };
        let Some(earlier) = store::idempotency::earlier_use(&self.db, actor, key).await? else {
            return Ok(None);
        };
        let id = earlier.resource.parse().ok().filter(|_| earlier.request_hash == key.request_hash);
        id.map(Some).ok_or(Error::IdempotencyMismatch)
    }
}
