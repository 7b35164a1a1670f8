//! Stores a pass's decision.
//!
//! No database connection or lock is held while the vendor is called, so anything that was loaded
//! can change during a pass. `Pass::commit` detects that, and describes each such race.

use sqlx::PgConnection;

use super::pass::{Next, Pass};
use crate::{
    app::{
        self, ClusterRead, Restrictions, record_observation, record_upgrade_without_waking,
        wake_rollouts_if_changed,
    },
    domain::{Actor, Cluster, Intent, Settlement, Step, StepState, Upgrade},
    planner::durations,
    store::{self, jobs::Lease},
    telemetry::metrics,
};

impl Pass<'_> {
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

        let is_confirmed = self.store_intent(&mut tx, intent_as_read).await?;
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

    /// Stores the intent if this pass has changed it. Returns whether the pass has confirmed its step.
    async fn store_intent(
        &self,
        tx: &mut PgConnection,
        as_read: Option<&Intent>,
    ) -> sqlx::Result<bool> {
        if let Some(intent) = self.intent.as_ref().filter(|it| Some(*it) != as_read) {
            if self.gives_up {
                store::intents::abandon_open(tx, self.upgrade.id, true).await?;
            }
            store::intents::save(tx, self.upgrade.id, intent).await?;
        }
        let confirmed =
            self.intent.as_ref().filter(|it| it.settlement == Some(Settlement::Succeeded));
        let confirmation = confirmed.zip(self.seen.as_ref());
        if let Some((intent, observed)) = confirmation {
            store::history::confirm(tx, intent.id, observed).await?;
            let took = self.since(intent.sent_at());
            if let Some(time) = durations::measure(&intent.step, &intent.before, took) {
                store::step_times::record(&mut *tx, &self.cluster.vendor, time).await?;
            }
        }
        Ok(confirmation.is_some())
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
        let rules = restrictions.rules(&self.upgrade);
        let mut blockers = rules.blockers(std::slice::from_ref(&intent.step), &intent.before);
        if !matches!(intent.step, Step::RestorePace { .. }) {
            blockers.extend(self.upgrade.check_blockers(&rules));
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
}
