//! Kratchet's rate limits on vendor calls. They are counted in Postgres, so that they apply to all
//! replicas together.

use std::time::Duration;

use async_trait::async_trait;
use sqlx::PgPool;

use crate::{
    store,
    vendors::{NoSlot, QuotaStore},
};

pub struct SharedQuotas(pub PgPool);

#[async_trait]
impl QuotaStore for SharedQuotas {
    async fn reserve(
        &self,
        name: &str,
        cost: Duration,
        at_most: Duration,
    ) -> Result<Duration, NoSlot> {
        let reservation =
            with_timeout(store::quotas::reserve(&self.0, name, cost, at_most)).await.map_err(|error| {
                tracing::warn!(%error, "cannot reserve a rate-limit slot in the database for a vendor call");
                NoSlot::Unavailable
            })?;
        reservation.backlog.ok_or(if reservation.held_for.is_zero() {
            NoSlot::QueueIsFull
        } else {
            NoSlot::Held(reservation.held_for)
        })
    }

    async fn hold(&self, name: &str, delay: Duration) {
        if let Err(error) = with_timeout(store::quotas::hold(&self.0, name, delay)).await {
            tracing::warn!(%error, "cannot store a vendor's Retry-After for the other replicas");
        }
    }
}

/// Limits a rate-limit query to 6 seconds. The account's other vendor calls wait behind it, so it
/// must not hang on a dead connection.
async fn with_timeout<T>(query: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(Duration::from_secs(6), query)
        .await
        .unwrap_or(Err(sqlx::Error::PoolTimedOut))
}
