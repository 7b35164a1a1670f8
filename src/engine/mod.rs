//! The workers. Postgres is the queue and the coordinator: there is no leader, and nothing in a
//! process matters after it dies.

mod advance;
mod follow;
mod pass;
mod policy;
mod pool;
mod watch;
mod write;

use std::{sync::Arc, time::Duration};

use tracing::Instrument;

use crate::{
    app::App,
    store::{self, jobs::Lease},
};

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    /// In place of each vendor's own.
    pub poll_interval: Option<Duration>,
    pub lease: Duration,
    pub settle: Duration,
}

#[derive(Clone)]
pub struct Engine {
    app: Arc<App>,
    timing: Timing,
}

impl Engine {
    pub fn new(app: Arc<App>, timing: Timing) -> Self {
        Self { app, timing }
    }

    /// Takes the leases of jobs that are due.
    pub async fn claim(&self, at_most: usize) -> sqlx::Result<Vec<Lease>> {
        store::jobs::claim(&self.app.db, at_most, self.timing.lease).await
    }

    /// Makes one pass. If it fails, the lease runs out and the job is claimed again.
    pub async fn work(&self, lease: Lease) {
        let span = tracing::info_span!("pass", upgrade = %lease.upgrade);
        let pass = async {
            if let Err(error) = pass::run(self, lease).await {
                tracing::warn!(
                    error = format!("{:#}", anyhow::Error::from(error)),
                    "the pass was cut short"
                );
            }
        };
        tokio::select! {
            () = pass.instrument(span) => {}
            never = self.keep(lease) => match never {},
        }
    }

    /// A pass that has lost its lease is left to finish: the fence stops its writes, and an answer
    /// that it is waiting for must still be recorded.
    async fn keep(&self, lease: Lease) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(self.timing.lease / 3).await;
            if let Ok(false) = store::jobs::renew(&self.app.db, lease, self.timing.lease).await {
                std::future::pending().await
            }
        }
    }
}
