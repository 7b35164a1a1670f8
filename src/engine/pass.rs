//! The working copy of an upgrade during one pass.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::Engine;
use crate::{
    app,
    domain::{
        Cluster, Failure, Intent, MeasuredTime, Observation, Receipt, RecentResult, Settlement,
        Step, StepRecord, StepState, Time, Upgrade, UpgradeId, VendorError, VendorSupport,
        WaitCode,
    },
    store::{
        jobs::Lease,
        passes::{AccountState, Start},
    },
    vendors::{self, Cadence, Vendor},
};

/// While reads of a cluster show no change, the time of its last read is stored only this often.
pub(super) const READ_TIME_INTERVAL: Duration = Duration::from_mins(1);

/// The working copy of an upgrade during one pass. Changes to it are stored only by `commit`.
pub(super) struct Pass<'a> {
    pub engine: &'a Engine,
    pub cluster: Cluster,
    pub account: AccountState,
    pub cadence: &'static Cadence,
    pub upgrade: Upgrade,
    /// The open intent. This pass may have created it or settled it.
    pub intent: Option<Intent>,
    /// The database's time when the pass began, before any read of the vendor.
    ///
    /// A pass may conclude that the settle time is over and the vendor still shows no result. With
    /// a time taken after the read, a slow pass could draw that conclusion from a read made while
    /// the settle time was still running. Taking the time first rules that out.
    pub now: Time,
    /// When `now` was read.
    pub began: Instant,
    /// When this worker read the cluster to confirm the previous step, if it has just done so.
    pub confirming_read_at: Option<Instant>,
    /// How many passes the upgrade's job has had, with this one.
    pub number: i64,
    /// Whether to store this pass's observation even if it shows no change, to update its time.
    pub stores_read_time: bool,
    /// Whether the open intent is being closed before the vendor has said how its work ended.
    pub gives_up: bool,
    /// The vendor's support dates for a minor version that the cluster has just reached.
    pub support: Option<VendorSupport>,
    /// How long this fleet's steps have taken at the vendor. Only read once a step is overdue.
    pub measured: Vec<MeasuredTime>,
    /// The latest read of the cluster in this pass.
    pub seen: Option<Observation>,
}

/// What happens after the pass, and so when the job is next due.
pub(super) enum Next {
    Now,
    At(Time),
    WhenWoken,
    /// A step was confirmed by a read at this time. The worker keeps the lease and runs the next
    /// pass at once, which can reuse that read and does not queue behind other upgrades' polls.
    AfterConfirmation(Instant),
    /// Once the intent is committed, send its write through this adapter.
    Send(Arc<dyn Vendor>),
    /// Once that is on record, ask the vendor to stop the work that this receipt stands for.
    Abort(Arc<dyn Vendor>, Receipt),
}

/// Why a pass stopped before it reached a decision.
pub(super) enum Interruption {
    Vendor(VendorError),
    ClusterReplaced,
    NoPoolsListed,
    StaleRead(Box<RecentResult>),
    Store(app::Error),
}

pub(super) type Decision = Result<Next, Interruption>;

impl From<VendorError> for Interruption {
    fn from(error: VendorError) -> Self {
        Self::Vendor(error)
    }
}

impl From<app::Error> for Interruption {
    fn from(error: app::Error) -> Self {
        match error {
            app::Error::Vendor(error) => Self::Vendor(error),
            error => Self::Store(error),
        }
    }
}

impl From<sqlx::Error> for Interruption {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

impl<'a> Pass<'a> {
    /// `None` if the upgrade has ended since the claim, or is for a vendor that only a newer
    /// replica knows.
    pub async fn load(
        engine: &'a Engine,
        lease: Lease,
        id: UpgradeId,
    ) -> sqlx::Result<Option<Self>> {
        let Some(Start { upgrade, cluster, intent, account, now }) =
            engine.batches.load(&engine.app.db, id).await?
        else {
            return Ok(None);
        };
        Ok(vendors::profile(&cluster.vendor).map(|profile| Self {
            engine,
            cluster,
            account,
            cadence: &profile.cadence,
            upgrade,
            intent,
            now,
            began: Instant::now(),
            confirming_read_at: None,
            number: lease.claims(),
            stores_read_time: false,
            gives_up: false,
            support: None,
            measured: Vec::new(),
            seen: None,
        }))
    }

    /// Whether this pass read something that the cluster's record does not show.
    pub fn has_seen_a_change(&self) -> bool {
        let Cluster { observed, lost, .. } = &self.cluster;
        self.seen.as_ref().is_some_and(|seen| seen != observed || lost.is_some())
    }

    pub fn must_store_read_time(&self) -> bool {
        let is_due = self.since(self.cluster.observed_at) > READ_TIME_INTERVAL;
        self.seen.is_some() && (self.stores_read_time || is_due)
    }

    pub async fn vendor(&self) -> app::Result<Arc<dyn Vendor>> {
        app::connections::vendor_as_of(
            &self.engine.app,
            &self.cluster.account,
            self.account.updated_at,
        )
        .await
    }

    /// Keeps an observation for `commit` to store. Fails if the cluster has been recreated since
    /// the upgrade was planned, or shows no pool although the upgrade still has work on one.
    pub fn note_observation(&mut self, observed: &Observation) -> Result<(), Interruption> {
        if observed.identity != self.upgrade.cluster_identity {
            return Err(Interruption::ClusterReplaced);
        }
        self.upgrade.wait.take_if(|wait| wait.code == WaitCode::ClusterMissing);
        // The steps of a pool that has been deleted are skipped. A response that lacks its list of
        // pools would thus skip every roll, and the upgrade would succeed with all of its nodes old.
        let has_pool_step = |state| self.upgrade.steps_in(state).any(|it| it.pool().is_some());
        if observed.pools.is_empty()
            && [StepState::Running, StepState::Pending].into_iter().any(has_pool_step)
        {
            return Err(Interruption::NoPoolsListed);
        }
        self.seen = Some(observed.clone());
        Ok(())
    }

    pub fn poll_interval(&self) -> Duration {
        self.engine.timing.poll_interval.unwrap_or(self.cadence.poll_interval)
    }

    pub fn poll(&self) -> Next {
        Next::At(self.now + self.poll_interval())
    }

    pub fn settle_intent(&mut self, settlement: Settlement) {
        if let Some(intent) = &mut self.intent {
            intent.settlement.get_or_insert(settlement);
        }
    }

    /// Closes the intent, and leaves it to the next plan whether the step is still needed.
    pub fn try_again_later(&mut self, settlement: Settlement) {
        self.settle_intent(settlement);
        self.upgrade.postpone_step();
    }

    pub fn edit_intent(&mut self, edit: impl FnOnce(&mut Intent)) {
        self.intent.as_mut().map(edit);
    }

    pub fn since(&self, time: Time) -> Duration {
        (self.now - time).to_std().unwrap_or_default()
    }

    /// Fails the running step, if any, and the upgrade once it has given back any borrowed pace.
    pub fn fail(&mut self, failure: Failure) -> Next {
        let was_declined =
            self.intent.as_ref().is_some_and(|it| it.settlement == Some(Settlement::Declined));
        match self.upgrade.running_step() {
            Some(StepRecord { step: Step::RestorePace { .. }, .. }) => {
                let words = failure.vendor.map(|it| format!("The vendor said: {}", it.message));
                return self.restore_failed(
                    &words.unwrap_or("The vendor does not show them after that write".into()),
                );
            }
            Some(record) => record.was_declined = was_declined,
            None => {}
        }
        self.settle_intent(Settlement::Failed);
        self.upgrade.fail_after_restores(failure, self.now);
        self.go_on_unless_done()
    }

    /// Fails an upgrade whose cluster no longer exists, so that nothing can be given back.
    pub fn fail_at_once(&mut self, failure: Failure) -> Next {
        self.settle_intent(Settlement::Failed);
        self.upgrade.fail(failure, self.now);
        Next::WhenWoken
    }

    pub fn go_on_unless_done(&self) -> Next {
        if self.upgrade.is_done() { Next::WhenWoken } else { Next::Now }
    }

    /// Marks the upgrade as needing attention, and keeps polling, since the cause may clear by
    /// itself.
    pub fn raise(&mut self, failure: Failure) -> Next {
        self.upgrade.raise(failure, self.now);
        self.poll()
    }
}
