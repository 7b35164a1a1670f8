//! One pass: read the upgrade, look at the vendor, commit what follows, make at most one write, and
//! let go. No connection or transaction is held while the vendor is being called.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sqlx::PgConnection;

use super::{Boundary, Engine, write};
use crate::{
    app::{self, Clearance, Seen, record_observation, record_upgrade_alone, tell_rollouts},
    domain::{
        Actor, Cluster, Failure, Intent, Observation, RecentResult, Settlement, State, StepState,
        Time, Upgrade, UpgradeId, VendorError, VendorSupport, WaitCode,
    },
    store::{
        self,
        jobs::Lease,
        passes::{AccountState, Start},
    },
    telemetry::metrics,
    vendors::{self, Pace, Vendor},
};

/// While a cluster shows nothing new, the time of its last reading is stored only this often.
const RESTAMP: Duration = Duration::from_mins(1);

/// A decision in the making. Nothing in it is stored until `commit`.
pub(super) struct Pass<'a> {
    pub engine: &'a Engine,
    pub cluster: Cluster,
    pub account: AccountState,
    pub pace: &'static Pace,
    pub upgrade: Upgrade,
    /// The open intent, which this pass may have made or settled.
    pub intent: Option<Intent>,
    /// The database's time from before the vendor was read, so that whatever a pass concludes from
    /// the time having come, it has seen the vendor after that time.
    pub now: Time,
    /// When `now` was read.
    pub began: Instant,
    /// When the cluster was read to prove a step, if this worker has just done that.
    pub proved_at: Option<Instant>,
    /// Whether what was seen is stored even if it shows nothing new.
    pub restamps: bool,
    /// Whether the open intent is being closed before the vendor has said how its work ended.
    pub gives_up: bool,
    /// The vendor's dates for a minor that the cluster has just reached.
    pub support: Option<VendorSupport>,
    seen: Option<Observation>,
}

/// When to look again.
pub(super) enum Next {
    Now,
    At(Time),
    WhenWoken,
    /// A step was proved by a read at this time. The worker goes straight on to the next, which can
    /// rest on the same read and does not wait behind other upgrades' polls.
    AfterProof(Instant),
    /// Once the intent is committed, send its write through this adapter.
    Send(Arc<dyn Vendor>),
}

/// What keeps a pass from reaching a decision of its own.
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

pub(super) async fn run(engine: &Engine, lease: Lease, id: UpgradeId) -> app::Result<()> {
    vendors::as_one_errand(async {
        let mut proved_at = None;
        while let Some(at) = run_once(engine, lease, id, proved_at).await? {
            proved_at = Some(at);
        }
        Ok(())
    })
    .await
}

/// Returns the time in `Next::AfterProof`, for which it still holds the lease.
async fn run_once(
    engine: &Engine,
    lease: Lease,
    id: UpgradeId,
    proved_at: Option<Instant>,
) -> app::Result<Option<Instant>> {
    let Some(mut pass) = Pass::load(engine, id).await? else {
        return Ok(None);
    };
    pass.proved_at = proved_at;
    let (upgrade_as_read, intent_as_read) = (pass.upgrade.clone(), pass.intent.clone());
    // Until its commit a pass has changed nothing, so it can be dropped for another replica to make.
    let Some(decision) = engine.app.stopping.run_until_cancelled(pass.decide()).await else {
        store::jobs::release(&engine.app.db, lease, Some(pass.now)).await?;
        return Ok(None);
    };
    let next = match decision {
        Ok(next) => next,
        Err(Interruption::Vendor(error)) => pass.cannot_read(&error),
        Err(Interruption::ClusterReplaced) => pass.fail(Failure::new(
            "cluster_replaced",
            "The cluster was deleted and made again at the vendor. Refresh its record, and start a new upgrade.",
        )),
        Err(Interruption::StaleRead(result)) => pass.await_fresh_read(&result),
        Err(Interruption::Store(error)) => return Err(error),
    };

    if let Next::At(due) = next
        && (&pass.upgrade, &pass.intent) == (&upgrade_as_read, &intent_as_read)
        && !pass.has_news()
    {
        // Whoever has changed the upgrade meanwhile has also woken its job.
        store::jobs::release_lightly(&engine.app.db, lease, due).await?;
        return Ok(None);
    }
    if matches!(next, Next::Send(_)) {
        engine.reach(id, Boundary::BeforeIntent).await;
    } else if pass.intent.as_ref().is_some_and(|it| it.settlement == Some(Settlement::Succeeded)) {
        engine.reach(id, Boundary::BeforeClosing).await;
    }
    let permit = write::permit(engine.timing.settle);
    let committed = pass.commit(lease, &upgrade_as_read, intent_as_read.as_ref(), &next).await;
    match (committed, next, &pass.intent) {
        (Ok(false), ..) => tracing::debug!("overtaken by a person, an answer or another worker"),
        (Ok(true), Next::Send(vendor), Some(intent)) => {
            write::send(&pass, &*vendor, intent, permit).await?
        }
        (Ok(true), Next::AfterProof(proved_at), _) => return Ok(Some(proved_at)),
        (Ok(true), ..) => return Ok(None),
        // The commit may have gone through all the same.
        (Err(error), Next::Send(_), Some(intent)) if store::is_outage(&error) => {
            write::record_unsent(&pass, intent, "The database went away before the write was sent")
                .await?;
            return Err(error.into());
        }
        (Err(error), ..) => return Err(error.into()),
    }
    store::jobs::release(&engine.app.db, lease, Some(pass.now)).await?;
    Ok(None)
}

/// Says why nothing moves. The job is tried again, and a pass that gets further clears this.
pub(super) async fn report_fault(engine: &Engine, lease: Lease, id: UpgradeId) -> app::Result<()> {
    if let Some(mut pass) = Pass::load(engine, id).await? {
        let (upgrade, intent) = (pass.upgrade.clone(), pass.intent.clone());
        let message = "Kratchet failed while working on this upgrade, and keeps trying. Its logs have the cause; please report it.";
        let next = pass.raise(Failure::new("internal_error", message));
        pass.commit(lease, &upgrade, intent.as_ref(), &next).await?;
    }
    Ok(())
}

impl<'a> Pass<'a> {
    /// `None` if the upgrade has ended since the claim, or is for a vendor that only a newer
    /// replica knows.
    async fn load(engine: &'a Engine, id: UpgradeId) -> sqlx::Result<Option<Self>> {
        let Some(Start { upgrade, cluster, intent, account, now }) =
            store::passes::start(&engine.app.db, id).await?
        else {
            return Ok(None);
        };
        Ok(vendors::profile(&cluster.vendor).map(|profile| Self {
            engine,
            cluster,
            account,
            pace: &profile.pace,
            upgrade,
            intent,
            now,
            began: Instant::now(),
            proved_at: None,
            restamps: false,
            gives_up: false,
            support: None,
            seen: None,
        }))
    }

    async fn decide(&mut self) -> Decision {
        match (self.throttled_until(), self.intent.clone()) {
            (Some(until), _) => Ok(Next::At(until)),
            (None, Some(intent)) => self.follow(&intent).await,
            (None, None) => self.advance(false).await,
        }
    }

    fn has_news(&self) -> bool {
        let Cluster { observed, observed_at, lost, .. } = &self.cluster;
        self.seen.as_ref().is_some_and(|seen| {
            seen != observed
                || lost.is_some()
                || self.restamps
                || self.since(*observed_at) > RESTAMP
        })
    }

    /// Stores the decision, unless it rests on an old reading or the lease has been taken over.
    async fn commit(
        &mut self,
        lease: Lease,
        as_read: &Upgrade,
        intent_as_read: Option<&Intent>,
        next: &Next,
    ) -> sqlx::Result<bool> {
        let mut tx = self.engine.app.db.begin().await?;
        let sends = matches!(next, Next::Send(_));
        if sends {
            store::rules::hold_calendar(&mut tx).await?;
        }
        let cluster = store::clusters::lock(&mut tx, self.cluster.id).await?;
        let is_current =
            store::upgrades::lock_revision(&mut tx, as_read.id).await? == as_read.revision;
        if !is_current || !store::jobs::renew(&mut *tx, lease, self.engine.timing.lease).await? {
            return Ok(false);
        }

        if sends && !self.is_still_clear(&mut tx, cluster.as_ref()).await? {
            return Ok(false);
        }
        // The database can be swapped under a running replica, between two of its heartbeats.
        let app = &self.engine.app;
        if (sends || self.upgrade.state() == State::Succeeded)
            && app.continuity.find_break(&mut tx).await?.is_some()
        {
            tx.rollback().await?;
            return app.beat().await.map(|()| false);
        }

        if let Some(intent) = self.intent.as_ref().filter(|it| Some(*it) != intent_as_read) {
            if self.gives_up {
                store::intents::abandon_open(&mut tx, as_read.id, true).await?;
            }
            store::intents::save(&mut tx, as_read.id, intent).await?;
        }
        let proved = self.intent.as_ref().filter(|it| it.settlement == Some(Settlement::Succeeded));
        let proof = proved.zip(self.seen.as_ref());
        if let Some((intent, observed)) = proof {
            store::history::confirm(&mut tx, intent.id, observed).await?;
        }
        let is_proof = proof.is_some();
        record_upgrade_alone(&mut tx, as_read, &self.upgrade, &Actor::system()).await?;
        if let Some(mut cluster) =
            cluster.filter(|it| it.observed.identity == as_read.cluster_identity)
        {
            // A refresh that began after this pass may have stored a stale read, which a proof replaces.
            let at = if is_proof { self.now.max(cluster.observed_at) } else { self.now };
            let is_our_work = intent_as_read.is_some();
            let seen = self.seen.take().map(|observed| Seen { observed, at, is_our_work });
            cluster.vendor_support = self.support.take().or(cluster.vendor_support.take());
            record_observation(&mut tx, &mut cluster, seen, self.engine.timing.settle).await?;
        }
        match *next {
            Next::Now => store::jobs::pass_on(&mut *tx, lease).await?,
            Next::At(due) => store::jobs::release(&mut *tx, lease, Some(due)).await?,
            Next::WhenWoken => store::jobs::release(&mut *tx, lease, None).await?,
            Next::AfterProof(_) | Next::Send(_) => {}
        }
        tell_rollouts(&mut tx, as_read, &self.upgrade).await?;
        tx.commit().await?;
        if let Some(intent) = self.intent.as_ref().filter(|_| sends) {
            app.continuity.note_committed(intent);
        }

        self.report_change_from(as_read);
        Ok(true)
    }

    /// Asked under the locks that a change of the calendar or of the labels needs, so that whatever
    /// has been acknowledged is seen.
    async fn is_still_clear(
        &self,
        tx: &mut PgConnection,
        cluster: Option<&Cluster>,
    ) -> sqlx::Result<bool> {
        let Some((cluster, intent)) = cluster.zip(self.intent.as_ref()) else {
            return Ok(false);
        };
        let clearance = Clearance::read(tx, cluster, &self.upgrade).await?;
        let guards = clearance.guards(&self.upgrade);
        let mut blockers = guards.blockers(std::slice::from_ref(&intent.step), &intent.before);
        blockers.extend(self.upgrade.check_blockers(&guards));
        Ok(blockers.is_empty() && clearance.hold(&self.upgrade, store::now(tx).await?).is_none())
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
        self.engine.app.vendor_as_of(&self.cluster.account, self.account.updated_at).await
    }

    /// Takes note of an observation, if it is of the cluster that was planned on.
    pub fn see(&mut self, observed: &Observation) -> Result<(), Interruption> {
        if observed.identity != self.upgrade.cluster_identity {
            return Err(Interruption::ClusterReplaced);
        }
        self.upgrade.wait.take_if(|wait| wait.code == WaitCode::ClusterMissing);
        self.seen = Some(observed.clone());
        Ok(())
    }

    pub fn poll_interval(&self) -> Duration {
        self.engine.timing.poll_interval.unwrap_or(self.pace.poll_interval)
    }

    pub fn poll(&self) -> Next {
        Next::At(self.now + self.poll_interval())
    }

    pub fn settle_intent(&mut self, settlement: Settlement) {
        if let Some(intent) = &mut self.intent {
            intent.settlement.get_or_insert(settlement);
        }
    }

    pub fn fail(&mut self, failure: Failure) -> Next {
        self.settle_intent(Settlement::Failed);
        self.upgrade.fail(failure, self.now);
        Next::WhenWoken
    }

    /// Calls for a person and goes on watching, since the trouble may pass by itself.
    pub fn raise(&mut self, failure: Failure) -> Next {
        self.upgrade.raise(failure, self.now);
        self.poll()
    }
}
