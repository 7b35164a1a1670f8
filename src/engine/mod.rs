//! The workers. Postgres is the queue and the coordinator: there is no leader, and nothing in a
//! process matters after it dies.

mod advance;
mod fleet;
mod follow;
mod housekeeping;
mod pass;
mod policy;
mod polling;
mod pool;
mod readiness;
mod review;
mod watch;
mod write;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use tracing::{
    Instrument,
    field::{Empty, display},
};

use crate::{
    app::{self, App},
    domain::{Time, UpgradeId},
    store::{
        self,
        jobs::{Job, Lease, Subject},
    },
    telemetry::{self, metrics},
};

/// The last resort, since queries and calls have timeouts of their own: a pass that hung would have
/// its lease renewed for ever.
const LONGEST_PASS: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    /// In place of each vendor's own.
    pub poll_interval: Option<Duration>,
    pub lease: Duration,
    pub settle: Duration,
    /// How often every cluster is read; `None` for never.
    pub refresh: Option<Duration>,
}

/// When held work is due. Whatever ends a hold wakes the work, but that can cross the very pass that
/// puts it to sleep, so nothing sleeps for long.
fn recheck(hold_ends: Option<Time>, now: Time) -> Time {
    let at_the_latest = now + Duration::from_mins(1);
    hold_ends.map_or(at_the_latest, |end| end.min(at_the_latest))
}

/// The moments around a write that differ in what a successor finds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum Boundary {
    BeforeIntent,
    AfterIntent,
    /// The call has returned, and its answer is not yet recorded.
    AfterSending,
    AfterAnswer,
    BeforeClosing,
}

type Halt = dyn Fn(UpgradeId, Boundary) -> BoxFuture<'static, ()> + Send + Sync;

#[derive(Clone)]
pub struct Engine {
    app: Arc<App>,
    timing: Timing,
    halt: Option<Arc<Halt>>,
}

impl Engine {
    pub fn new(app: Arc<App>, timing: Timing) -> Self {
        Self { app, timing, halt: None }
    }

    /// An engine that awaits `halt` at each boundary, which is how tests kill or freeze a worker there.
    pub fn halting(
        &self,
        halt: impl Fn(UpgradeId, Boundary) -> BoxFuture<'static, ()> + Send + Sync + 'static,
    ) -> Self {
        Self { halt: Some(Arc::new(halt)), ..self.clone() }
    }

    /// Takes the leases of jobs that are due.
    pub async fn claim(&self, at_most: usize) -> sqlx::Result<Vec<Job>> {
        store::jobs::claim(&self.app.db, at_most, &[], self.timing.lease).await
    }

    /// Makes one pass. If it fails, the lease runs out and the job is claimed again.
    pub async fn work(&self, Job { lease, lane, traceparent }: Job) {
        let span =
            tracing::info_span!("pass", upgrade_id = Empty, rollout_id = Empty, trace_id = Empty);
        let run = match lease.subject {
            Subject::Upgrade(id) => {
                span.record("upgrade_id", display(id));
                pass::run(self, lease, id).boxed()
            }
            Subject::Rollout(id) => {
                span.record("rollout_id", display(id));
                self.move_rollout(lease, id).boxed()
            }
            Subject::Policy(id) => self.run_policy(lease, id).boxed(),
            Subject::Refresh(_) => self.refresh_account(lease, lane).boxed(),
            Subject::Plan(id) => self.conclude_plan(lease, id).boxed(),
            Subject::Survey(_) => self.survey_account(lease, lane).boxed(),
            Subject::Discovery(_) => self.register_discovered(lease, lane).boxed(),
        };
        telemetry::continue_trace(&span, traceparent.as_deref());
        let pass = async {
            let run = AssertUnwindSafe(run).catch_unwind();
            let (outcome, is_our_fault) = match tokio::time::timeout(LONGEST_PASS, run).await {
                Ok(Ok(Ok(()))) => ("ok", false),
                Ok(Ok(Err(error))) => {
                    let is_outage =
                        matches!(&error, app::Error::Database(it) if store::is_outage(it));
                    tracing::warn!(
                        error = format!("{:#}", anyhow::Error::from(error)),
                        "the pass was cut short"
                    );
                    ("error", !is_outage)
                }
                Ok(Err(_)) => {
                    tracing::error!("the pass panicked");
                    ("panic", true)
                }
                Err(_) => {
                    tracing::error!("gave up on a pass that hung");
                    ("error", false)
                }
            };
            metrics::pass(outcome);
            if let (true, Subject::Upgrade(id)) = (is_our_fault, lease.subject) {
                let told =
                    tokio::time::timeout(LONGEST_PASS, pass::report_fault(self, lease, id)).await;
                if !matches!(told, Ok(Ok(()))) {
                    tracing::error!("cannot record that the pass failed");
                }
            }
        };
        tokio::select! {
            () = pass.instrument(span) => {}
            never = self.keep(lease) => match never {},
        }
    }

    async fn reach(&self, upgrade: UpgradeId, boundary: Boundary) {
        if let Some(halt) = &self.halt {
            halt(upgrade, boundary).await;
        }
    }

    /// A pass that has lost its lease is left to finish: the fence stops its writes, and an answer
    /// that it is waiting for must still be recorded.
    async fn keep(&self, lease: Lease) -> std::convert::Infallible {
        let mut pause = self.timing.lease / 3;
        loop {
            tokio::time::sleep(pause).await;
            pause = match store::jobs::renew(&self.app.db, lease, self.timing.lease).await {
                Ok(true) => self.timing.lease / 3,
                Ok(false) => std::future::pending().await,
                Err(_) => self.timing.lease / 30,
            };
        }
    }
}
