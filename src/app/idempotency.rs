//! Creating a thing at most once for each `Idempotency-Key`.

use std::str::FromStr;

use sqlx::{Postgres, Transaction};

use super::{App, Error, IdempotencyKey, Result};
use crate::{domain::Actor, store};

pub(super) enum Once<T, Id> {
    Created(T),
    /// An earlier request with the same key and body made this.
    Before(Id),
}

/// A creating request.
#[derive(Clone, Copy)]
pub(super) struct Creation<'a> {
    pub actor: &'a Actor,
    pub key: Option<&'a IdempotencyKey>,
}

impl App {
    /// Runs `create`, which must store its result through `begin_creating`.
    pub(super) async fn once<T, Id: FromStr>(
        &self,
        creation: Creation<'_>,
        create: impl Future<Output = Result<T>>,
    ) -> Result<Once<T, Id>> {
        if let Some(id) = self.created_before(creation).await? {
            return Ok(Once::Before(id));
        }
        match create.await {
            Ok(created) => Ok(Once::Created(created)),
            // A twin of this request may have won meanwhile, and be the cause of the error.
            Err(error) => self.created_before(creation).await?.map(Once::Before).ok_or(error),
        }
    }

    /// A transaction that holds the key, so the key and the resource are stored both or neither.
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
