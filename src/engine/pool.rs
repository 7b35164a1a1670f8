//! The loop that claims due jobs and runs their passes, so many at once.

use std::time::Duration;

use tokio::task::JoinSet;

use super::Engine;
use crate::store;

/// The longest sleep, which bounds the cost of a lost notification or of a lease that ran out.
const LOOK_AGAIN: Duration = Duration::from_millis(500);
/// The shortest, so that a due job which another worker has locked does not spin the loop.
const BREATH: Duration = Duration::from_millis(5);
const PUBLISH_EVENTS: Duration = Duration::from_secs(5);

impl Engine {
    /// Works until the process begins to stop, then lets the passes under way finish.
    pub async fn run(self, workers: usize) {
        let mut passes = JoinSet::new();
        while !self.app.stopping.is_cancelled() {
            let sleep = self.fill(&mut passes, workers).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot claim jobs");
                LOOK_AGAIN
            });
            tokio::select! {
                Some(ended) = passes.join_next() => report(ended),
                () = self.app.signals.job_is_due.notified() => {}
                () = tokio::time::sleep(sleep) => {}
                () = self.app.stopping.cancelled() => {}
            }
            while let Some(ended) = passes.try_join_next() {
                report(ended);
            }
        }
        while let Some(ended) = passes.join_next().await {
            report(ended);
        }
    }

    /// Readers publish events for themselves; this keeps the first of them from finding a backlog.
    pub async fn publish_events(self) {
        loop {
            tokio::time::sleep(PUBLISH_EVENTS).await;
            if let Err(error) = store::events::publish(&self.app.db).await {
                tracing::warn!(%error, "cannot publish events");
            }
        }
    }

    /// Starts passes in the free slots, and says how long it is until there may be more to start.
    async fn fill(&self, passes: &mut JoinSet<()>, workers: usize) -> sqlx::Result<Duration> {
        if passes.len() < workers {
            for lease in self.claim(workers - passes.len()).await? {
                let engine = self.clone();
                passes.spawn(async move { engine.work(lease).await });
            }
        }
        if passes.len() == workers {
            return Ok(LOOK_AGAIN);
        }
        let due_in = store::jobs::next_due_in(&self.app.db).await?;
        Ok(due_in.unwrap_or(LOOK_AGAIN).clamp(BREATH, LOOK_AGAIN))
    }
}

fn report(ended: Result<(), tokio::task::JoinError>) {
    if let Err(error) = ended {
        tracing::error!(%error, "a pass panicked; its job will be claimed again");
    }
}
