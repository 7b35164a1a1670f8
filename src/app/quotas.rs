//! Vendors' quotas are kept in Postgres, so that they hold for all replicas together.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::PgPool;

use crate::{
    store,
    vendors::{NoTurn, QuotaBook},
};

pub struct SharedQuotas(pub PgPool);

#[async_trait]
impl QuotaBook for SharedQuotas {
    async fn book(
        &self,
        name: &str,
        cost: Duration,
        at_most: Duration,
    ) -> Result<Duration, NoTurn> {
        let booking =
            promptly(store::quotas::book(&self.0, name, cost, at_most)).await.map_err(|error| {
                tracing::warn!(%error, "cannot count a call to a vendor");
                NoTurn::Unavailable
            })?;
        booking.backlog.ok_or(match booking.held_for.is_zero() {
            true => NoTurn::QueueIsFull,
            false => NoTurn::Held(booking.held_for),
        })
    }

    async fn hold(&self, name: &str, delay: Duration) {
        if let Err(error) = promptly(store::quotas::hold(&self.0, name, delay)).await {
            tracing::warn!(%error, "cannot pass on a vendor's Retry-After");
        }
    }
}

/// An account's other calls wait behind this query, so it may not hang on a connection that was cut.
async fn promptly<T>(query: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(Duration::from_secs(6), query)
        .await
        .unwrap_or(Err(sqlx::Error::PoolTimedOut))
}
