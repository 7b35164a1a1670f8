//! The working copy of an upgrade during one pass, and the commit that stores it.
//!
//! No database connection or lock is held while the vendor is called, so anything that was loaded
//! can change during a pass. `Pass::commit` detects that, and describes each such race.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sqlx::PgConnection;

use super::Engine;
use crate::{
    app::{
        self, ClusterRead, Restrictions, record_observation, record_upgrade_without_waking,
        wake_rollouts_if_changed,
    },
    domain::{
        Actor, Cluster, Failure, Fault, Intent, MeasuredTime, Observation, Receipt, RecentResult,
        Settlement, Step, StepRecord, StepState, Time, Upgrade, UpgradeId, VendorError,
        VendorSupport, WaitCode,
    },
    planner::durations,
    store::{
        self,
        jobs::Lease,
        passes::{AccountState, Start},
    },
    telemetry::metrics,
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
    seen: Option<Observation>,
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
            store::passes::start(&engine.app.db, id).await?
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

    /// Stores the decision. Returns false, with none of it stored, if one of these races was lost.
    ///
    /// **A frozen worker.** This worker stalls for longer than its lease, another claims the job
    /// and sends the next write, and then this one wakes with a decision to send the same write.
    /// Every claim raises the job's epoch, and renewing the lease here fails unless the epoch is
    /// this worker's and the lease has not expired. The renewal also locks the job's row, so nobody
    /// can take over between this check and the commit.
    ///
    /// **A change to the upgrade.** An operator pauses or cancels the upgrade, or a late answer to
    /// a write is recorded, while this pass is reading the vendor. Committing would overwrite that
    /// change, and could start a step after the pause was acknowledged. Every such change raises
    /// the upgrade's revision, which is compared here under the row's lock.
    ///
    /// **A new freeze, or a restore.** The revision does not show these. See `is_still_allowed`,
    /// and the check for a restore that follows its call.
    ///
    /// Locks are taken in the order that all transactions share, so that two cannot deadlock: the
    /// calendar, the cluster, the upgrade, the upgrade's job, and last the jobs of rollouts.
    pub async fn commit(
        &mut self,
        lease: Lease,
        as_read: &Upgrade,
        intent_as_read: Option<&Intent>,
        next: &Next,
    ) -> sqlx::Result<bool> {
        let mut tx = self.engine.app.db.begin().await?;
        let sends = matches!(next, Next::Send(_));
        if sends {
            store::locks::calendar_shared(&mut tx).await?;
        }
        let cluster = store::clusters::lock(&mut tx, self.cluster.id).await?;
        let is_current =
            store::upgrades::lock_revision(&mut tx, as_read.id).await? == as_read.revision;
        if !is_current || !store::jobs::renew(&mut *tx, lease, self.engine.timing.lease).await? {
            return Ok(false);
        }

        if sends && !self.is_still_allowed(&mut tx, cluster.as_ref()).await? {
            return Ok(false);
        }
        // The database can be restored under a running replica, and the heartbeat that would notice
        // runs only every 5 seconds. In between, this pass could repeat a write that the backup has
        // no record of, report success over a lost roll that failed, or close the intent that tells
        // the review what the cluster was like before a roll. So look for signs of a restore before
        // every commit. Writing the heartbeat then marks every cluster for review.
        let app = &self.engine.app;
        if app.restore_detector.find_break(&mut tx).await?.is_some() {
            tx.rollback().await?;
            return app::restore_detector::write_heartbeat(app).await.map(|()| false);
        }

        if let Some(intent) = self.intent.as_ref().filter(|it| Some(*it) != intent_as_read) {
            if self.gives_up {
                store::intents::abandon_open(&mut tx, as_read.id, true).await?;
            }
            store::intents::save(&mut tx, as_read.id, intent).await?;
        }
        let confirmed =
            self.intent.as_ref().filter(|it| it.settlement == Some(Settlement::Succeeded));
        let confirmation = confirmed.zip(self.seen.as_ref());
        if let Some((intent, observed)) = confirmation {
            store::history::confirm(&mut tx, intent.id, observed).await?;
            let took = self.since(intent.sent_at());
            if let Some(time) = durations::measure(&intent.step, &intent.before, took) {
                store::step_times::record(&mut *tx, &self.cluster.vendor, time).await?;
            }
        }
        let is_confirmed = confirmation.is_some();
        if let Some(cluster) = cluster.as_ref().filter(|_| self.upgrade.is_done()) {
            let observed = self.seen.as_ref().unwrap_or(&cluster.observed);
            self.upgrade.warn_of_loans(&self.cluster.pace_loans, observed);
        }
        record_upgrade_without_waking(&mut tx, as_read, &self.upgrade, &Actor::system()).await?;
        if let Some(mut cluster) =
            cluster.filter(|it| it.observed.identity == as_read.cluster_identity)
        {
            // A refresh may have started after this pass, got a stale read without the step's
            // result, and stored it first. Its time is later, so the read that confirmed the step
            // would be discarded as older. That read therefore takes the later of the two times.
            let at = if is_confirmed { self.now.max(cluster.observed_at) } else { self.now };
            let is_our_work = intent_as_read.is_some();
            let seen = self.seen.take().map(|observed| ClusterRead { observed, at, is_our_work });
            cluster.vendor_support = self.support.take().or(cluster.vendor_support.take());
            if self.upgrade.outside_nodes != as_read.outside_nodes {
                cluster.outside_nodes.clone_from(&self.upgrade.outside_nodes);
            }
            // Only the passes of its live upgrade change these two.
            cluster.pace_loans.clone_from(&self.cluster.pace_loans);
            cluster.taken_back.clone_from(&self.cluster.taken_back);
            record_observation(app, &mut tx, &mut cluster, seen).await?;
        }
        match *next {
            Next::Now => store::jobs::release_keeping_place(&mut *tx, lease).await?,
            Next::At(due) => store::jobs::release(&mut *tx, lease, Some(due)).await?,
            Next::WhenWoken => store::jobs::release(&mut *tx, lease, None).await?,
            Next::AfterConfirmation(_) | Next::Send(_) | Next::Abort(..) => {}
        }
        wake_rollouts_if_changed(&mut tx, as_read, &self.upgrade).await?;
        tx.commit().await?;
        if let Some(intent) = self.intent.as_ref().filter(|_| sends) {
            app.restore_detector.note_committed(intent);
        }

        self.report_change_from(as_read);
        Ok(true)
    }

    /// Checks the rules again, inside the transaction that commits an intent.
    ///
    /// The pass read the rules before it called the vendor. Since then an operator may have created
    /// a freeze, paused the rollout or relabelled the cluster, and been told that it applies.
    /// Changing a rule or pausing a rollout takes the calendar lock exclusively, and changing
    /// labels locks the cluster. The caller holds both locks, so such a change has either committed
    /// and is seen here, or has to wait until the intent is committed.
    async fn is_still_allowed(
        &self,
        tx: &mut PgConnection,
        cluster: Option<&Cluster>,
    ) -> sqlx::Result<bool> {
        let Some((cluster, intent)) = cluster.zip(self.intent.as_ref()) else {
            return Ok(false);
        };
        let restrictions = Restrictions::read(tx, cluster, &self.upgrade).await?;
        let guards = restrictions.guards(&self.upgrade);
        let mut blockers = guards.blockers(std::slice::from_ref(&intent.step), &intent.before);
        if !matches!(intent.step, Step::RestorePace { .. }) {
            blockers.extend(self.upgrade.check_blockers(&guards));
        }
        Ok(blockers.is_empty() && restrictions.hold(&self.upgrade, store::now(tx).await?).is_none())
    }

    fn report_change_from(&self, before: &Upgrade) {
        let (state, code) = (self.upgrade.state(), self.upgrade.code());
        if (before.state(), before.code()) != (state, code.clone()) {
            tracing::info!(cluster = %self.cluster.name, %state, code, "the upgrade changed state");
        }
        let steps = before.steps.iter().zip(&self.upgrade.steps);
        for (_, record) in steps.filter(|(old, _)| old.state == StepState::Running) {
            if let Some((start, end)) = record.started_at.zip(record.finished_at) {
                metrics::step(
                    &self.cluster.vendor,
                    record,
                    (end - start).to_std().unwrap_or_default(),
                );
            }
        }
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
    /// the upgrade was planned.
    pub fn note_observation(&mut self, observed: &Observation) -> Result<(), Interruption> {
        if observed.identity != self.upgrade.cluster_identity {
            return Err(Interruption::ClusterReplaced);
        }
        self.upgrade.wait.take_if(|wait| wait.code == WaitCode::ClusterMissing);
        self.seen = Some(observed.clone());
        Ok(())
    }

    /// The steps of a pool that has been deleted are skipped. A response that lacks its list of pools
    /// would thus skip every roll, and the upgrade would succeed with all of its nodes old. So while a
    /// roll is left, a cluster with no pool at all counts as not read.
    pub fn ensure_pools_are_listed(&self, observed: &Observation) -> Result<(), VendorError> {
        let left = [StepState::Running, StepState::Pending].map(|it| self.upgrade.steps_in(it));
        let pool = left.into_iter().flatten().filter(|it| !it.is_pace()).find_map(Step::pool);
        let Some(pool) = pool.filter(|_| observed.pools.is_empty()) else { return Ok(()) };
        let message = format!(
            "The vendor lists none of the cluster's pools, and pool {pool} has not been rolled yet. If they have all been deleted, cancel the upgrade"
        );
        Err(VendorError::new(Fault::Unanswered, message))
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
