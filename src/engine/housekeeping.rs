//! Chores that every replica does, and that are harmless when done twice.

use std::time::Duration;

use super::Engine;
use crate::store;

const PUBLISH_EVENTS: Duration = Duration::from_secs(5);
const QUEUE_REFRESHES: Duration = Duration::from_secs(10);
const PRUNE: Duration = Duration::from_hours(1);
const PRUNE_AFTER_ERROR: Duration = Duration::from_secs(30);

impl Engine {
    /// Readers publish events for themselves; this keeps the first of them from finding a backlog.
    pub async fn publish_events(self) {
        loop {
            tokio::time::sleep(PUBLISH_EVENTS).await;
            if let Err(error) = store::events::publish(&self.app.db).await {
                tracing::warn!(%error, "cannot publish events");
            }
        }
    }

    /// An account has a refresh job only while it has a cluster that is due.
    pub async fn keep_queueing_refreshes(self) {
        let Some(interval) = self.timing.refresh else { return };
        loop {
            if let Err(error) = store::jobs::enqueue_refreshes(&self.app.lists, interval).await {
                tracing::warn!(%error, "cannot queue refreshes");
            }
            tokio::time::sleep((interval / 4).min(QUEUE_REFRESHES)).await;
        }
    }

    /// Deletes what has run out, and events once they are older than `retention`.
    pub async fn keep_pruning(self, retention: Option<Duration>) {
        loop {
            let mut delay = PRUNE;
            if let Err(error) = self.prune(retention).await {
                tracing::warn!(%error, "cannot prune old rows");
                delay = PRUNE_AFTER_ERROR;
            }
            tokio::time::sleep(retention.unwrap_or(delay).min(delay)).await;
        }
    }

    async fn prune(&self, retention: Option<Duration>) -> sqlx::Result<()> {
        let db = &self.app.db;
        store::idempotency::prune(db).await?;
        store::quotas::prune(db).await?;
        while store::plans::prune(db).await? > 0 {}
        if let Some(kept) = retention {
            while store::events::prune(db, kept).await? > 0 {}
        }
        Ok(())
    }
}
