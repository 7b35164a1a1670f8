//! The workers that run upgrades, rollouts and background jobs.
//!
//! Postgres is both the queue and the coordinator. There is no leader, and all state is stored, so
//! any replica can continue the work of one that dies. A worker claims a job's lease, reconciles
//! the job once (a *pass*), and releases the lease. Start reading at `reconcile.rs`.

mod abort;
mod advance;
mod backoff;
mod batches;
mod commit;
mod confirmation;
mod fleet;
mod follow;
mod housekeeping;
mod outside_nodes;
mod pace;
mod pass;
mod planning;
mod polling;
mod readiness;
mod reconcile;
mod restore_review;
mod watch;
mod workers;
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

/// Queries and vendor calls have their own timeouts, so this is a last resort. Without it, a pass
/// that hung would keep its job for ever, because its lease is renewed in the background.
const PASS_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    /// Overrides every vendor's own poll interval.
    pub poll_interval: Option<Duration>,
    /// How long a claim on a job lasts unless it is renewed.
    pub lease: Duration,
    /// The settle time: how long a vendor's reads may lag behind a write.
    pub settle: Duration,
    /// How often every cluster is read; `None` for never.
    pub refresh: Option<Duration>,
}

/// When a job that is waiting on a hold is next due: at the hold's end, or in a minute if that is
/// sooner.
///
/// Whatever ends a hold wakes the jobs that wait on it, but a wake-up can be missed. For example, a
/// rollout's pass decides to wait for an upgrade outside the rollout. Before the pass commits, that
/// upgrade ends and wakes the rollouts that are stored as waiting, which this one is not yet. The
/// rollout would then sleep for ever, so no held job sleeps for more than a minute.
fn next_recheck(hold_ends: Option<Time>, now: Time) -> Time {
    let at_the_latest = now + Duration::from_mins(1);
    hold_ends.map_or(at_the_latest, |end| end.min(at_the_latest))
}

/// The points around a vendor write at which tests stop a worker. Each leaves a different state for
/// the next worker to recover from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum Boundary {
    /// A step has been chosen, and its intent is not yet committed.
    BeforeIntent,
    /// The intent is committed, and the write is not yet sent.
    AfterIntent,
    /// The call has returned, and its answer is not yet recorded.
    AfterSending,
    /// The vendor's answer is recorded.
    AfterAnswer,
    /// The step's result has been confirmed, and that is not yet committed.
    BeforeClosing,
}

type BoundaryHook = dyn Fn(UpgradeId, Boundary) -> BoxFuture<'static, ()> + Send + Sync;

#[derive(Clone)]
pub struct Engine {
    app: Arc<App>,
    timing: Timing,
    batches: Arc<batches::Batches>,
    hook: Option<Arc<BoundaryHook>>,
}

impl Engine {
    pub fn new(app: Arc<App>, timing: Timing) -> Self {
        Self { app, timing, batches: Arc::default(), hook: None }
    }

    /// An engine that awaits `hook` at each boundary, so that tests can kill or freeze a worker.
    pub fn halting(
        &self,
        hook: impl Fn(UpgradeId, Boundary) -> BoxFuture<'static, ()> + Send + Sync + 'static,
    ) -> Self {
        Self { hook: Some(Arc::new(hook)), ..self.clone() }
    }

    /// Takes the leases of jobs that are due.
    pub async fn claim(&self, at_most: usize) -> sqlx::Result<Vec<Job>> {
        store::jobs::claim(&self.app.db, at_most, &[], self.timing.lease).await
    }

    /// Runs one pass of a claimed job. If the pass fails, the lease expires and the job is claimed
    /// again.
    pub async fn work(&self, Job { lease, lane, traceparent }: Job) {
        let span =
            tracing::info_span!("pass", upgrade_id = Empty, rollout_id = Empty, trace_id = Empty);
        let run = match lease.subject {
            Subject::Upgrade(id) => {
                span.record("upgrade_id", display(id));
                reconcile::run(self, lease, id).boxed()
            }
            Subject::Rollout(id) => {
                span.record("rollout_id", display(id));
                self.reconcile_rollout(lease, id).boxed()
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
            let (outcome, is_internal_error) = match tokio::time::timeout(PASS_TIMEOUT, run).await {
                Ok(Ok(Ok(()))) => ("ok", false),
                Ok(Ok(Err(error))) => {
                    let is_outage =
                        matches!(&error, app::Error::Database(it) if store::is_outage(it));
                    tracing::warn!(
                        error = format!("{:#}", anyhow::Error::from(error)),
                        "a reconcile failed; the job will be claimed again"
                    );
                    ("error", !is_outage)
                }
                Ok(Err(_)) => {
                    tracing::error!("a reconcile panicked; the job will be claimed again");
                    ("panic", true)
                }
                Err(_) => {
                    tracing::error!("a reconcile timed out; the job will be claimed again");
                    ("error", false)
                }
            };
            metrics::pass(outcome);
            if let (true, Subject::Upgrade(id)) = (is_internal_error, lease.subject) {
                let reported = tokio::time::timeout(
                    PASS_TIMEOUT,
                    reconcile::report_internal_error(self, lease, id).boxed(),
                )
                .await;
                if !matches!(reported, Ok(Ok(()))) {
                    tracing::error!("cannot record the internal error on the upgrade");
                }
            }
        };
        tokio::select! {
            () = pass.instrument(span) => {}
            never = self.keep_renewing_lease(lease) => match never {},
        }
    }

    async fn run_hook(&self, upgrade: UpgradeId, boundary: Boundary) {
        if let Some(hook) = &self.hook {
            hook(upgrade, boundary).await;
        }
    }

    /// Renews the lease in the background for as long as the pass runs.
    ///
    /// If the lease has been lost, the pass is not aborted. It may be waiting for the vendor's
    /// answer to a write, and the worker that took over needs that answer. Letting it finish is
    /// safe, because `Pass::commit` refuses any decision from a worker without the lease.
    async fn keep_renewing_lease(&self, lease: Lease) -> std::convert::Infallible {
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
