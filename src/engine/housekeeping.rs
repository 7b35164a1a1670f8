//! Periodic background tasks. Every replica runs them, which is safe because each is idempotent.

use std::time::Duration;

use super::Engine;
use crate::{app, store};

const PUBLISH_INTERVAL: Duration = Duration::from_secs(5);
const FOLD_INTERVAL: Duration = Duration::from_secs(5);
const QUEUE_REFRESHES_INTERVAL: Duration = Duration::from_secs(10);
const NOTICE_INTERVAL: Duration = Duration::from_mins(1);
const PRUNE_INTERVAL: Duration = Duration::from_hours(1);
const PRUNE_AFTER_ERROR: Duration = Duration::from_secs(30);

impl Engine {
    /// Gives committed events their positions in the event log. Readers do this too before they
    /// read, so this only spares the first reader after a quiet period a large backlog.
    pub async fn publish_events(self) {
        loop {
            tokio::time::sleep(PUBLISH_INTERVAL).await;
            if let Err(error) = store::events::publish(&self.app.db).await {
                tracing::warn!(%error, "cannot publish events");
            }
        }
    }

    /// Keeps the table behind the fleet's summary short.
    pub async fn keep_folding_counts(self) {
        loop {
            tokio::time::sleep(FOLD_INTERVAL).await;
            if let Err(error) = store::inventory::fold_counts(&self.app.lists).await {
                tracing::warn!(%error, "cannot fold the counts of clusters");
            }
        }
    }

    /// Queues a refresh job for each account that has a cluster due for a read. The job then
    /// schedules itself, for as long as the account has clusters.
    pub async fn keep_queueing_refreshes(self) {
        let Some(interval) = self.timing.refresh else { return };
        loop {
            if let Err(error) = store::jobs::enqueue_refreshes(&self.app.lists, interval).await {
                tracing::warn!(%error, "cannot queue refreshes");
            }
            tokio::time::sleep((interval / 4).min(QUEUE_REFRESHES_INTERVAL)).await;
        }
    }

    /// Records an event for each cluster whose support is about to end. With refreshes turned off,
    /// only the date changes, so it looks less often.
    pub async fn keep_giving_support_notices(self) {
        let interval = self.timing.refresh.map_or(PRUNE_INTERVAL, |it| it.min(NOTICE_INTERVAL));
        loop {
            tokio::time::sleep(interval).await;
            if let Err(error) = app::support_notices::give_due_notices(&self.app).await {
                tracing::warn!(%error, "cannot give notices of the end of support");
            }
        }
    }

    /// Deletes expired idempotency keys and plans, unused rate-limit rows, and events that are
    /// older than `retention`.
    pub async fn keep_pruning(self, retention: Option<Duration>) {
        loop {
            let mut delay = PRUNE_INTERVAL;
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
        store::step_times::prune(db).await?;
        store::members::prune_ended_upgrades(db).await?;
        while store::plans::prune(db).await? {}
        if let Some(max_age) = retention {
            while store::events::prune(db, max_age).await? > 0 {}
        }
        Ok(())
    }
}
