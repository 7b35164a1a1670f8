//! The passes of the jobs that are not upgrades. None of them writes to a vendor.

use std::time::{Duration, Instant};

use uuid::Uuid;

use super::{Engine, recheck};
use crate::{
    app::{Result, advance_rollout},
    domain::{Actor, Name, PlanId, Policy, RolloutId, Time},
    store::{self, jobs::Lease},
};

const QUICK_PASS: Duration = Duration::from_millis(30);
/// Well within the two seconds in which work starts once a hold has ended.
const LONGEST_REST: Duration = Duration::from_secs(1);
/// Finding the stalest reads all of an account's records, so a pass takes one in this many.
const REFRESHED_SHARE: i64 = 100;
const LONGEST_REFRESH: Duration = Duration::from_secs(1);

/// The accounts' jobs wake a plan's. This is in case one of them died just before doing so.
const PLAN_RECHECK: Duration = Duration::from_secs(5);

impl Engine {
    pub(super) async fn move_rollout(&self, lease: Lease, id: RolloutId) -> Result<()> {
        let (began, mut tx) = (Instant::now(), self.app.db.begin().await?);
        store::rules::hold_calendar(&mut tx).await?;
        let before = store::rollouts::lock(&mut tx, id).await?;
        if before.is_done() {
            return Ok(());
        }
        let mut rollout = before.clone();
        let look_again = advance_rollout(&mut tx, &before, &mut rollout, &Actor::system()).await?;
        let now = store::now(&mut *tx).await?;
        if !store::jobs::renew(&mut *tx, lease, self.timing.lease).await? {
            return Ok(());
        }
        if rollout.is_done() {
            store::jobs::remove(&mut *tx, lease.subject).await?;
        }
        tx.commit().await?;
        if (before.state(), before.code()) != (rollout.state(), rollout.code()) {
            tracing::info!(state = %rollout.state(), code = rollout.code(), "the rollout changed state");
        }

        // Each member's change wakes the rollout, whose pass reads them all. A large one lets changes gather.
        let due = recheck(look_again, now);
        if due > now {
            let rest = (began.elapsed().saturating_sub(QUICK_PASS) * 10).min(LONGEST_REST);
            self.app.stopping.run_until_cancelled(tokio::time::sleep(rest)).await;
        }
        Ok(store::jobs::release(&self.app.db, lease, Some(due)).await?)
    }

    pub(super) async fn run_policy(&self, lease: Lease, id: Uuid) -> Result<()> {
        let db = &self.app.db;
        let Some(policy) = store::rules::by_id::<Policy>(db, id).await? else {
            return Ok(store::jobs::remove(db, lease.subject).await?);
        };
        let (tick, now) = (policy.rule.next_run, store::now(db).await?);
        if tick.is_none_or(|tick| now < tick) {
            return Ok(store::jobs::release(db, lease, tick).await?);
        }
        let (draft, mut tx) = (self.app.draft_run(&policy).await?, db.begin().await?);
        let next = draft.commit(&mut tx, &policy).await?;
        // The fence comes last, since this job's row is last in the order of locks.
        if store::jobs::renew(&mut *tx, lease, self.timing.lease).await? {
            store::jobs::release(&mut *tx, lease, next).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    pub(super) async fn conclude_plan(&self, lease: Lease, id: PlanId) -> Result<()> {
        let db = &self.app.db;
        if self.app.conclude_plan(id).await? {
            return Ok(store::jobs::remove(db, lease.subject).await?);
        }
        Ok(store::jobs::release(db, lease, Some(store::now(db).await? + PLAN_RECHECK)).await?)
    }

    pub(super) async fn survey_account(&self, lease: Lease, account: String) -> Result<()> {
        self.work_off(lease, self.app.survey_batch(&account_of(&account)?)).await
    }

    pub(super) async fn register_discovered(&self, lease: Lease, account: String) -> Result<()> {
        self.work_off(lease, self.app.register_pending(&account_of(&account)?)).await
    }

    /// For a job that works through an account's backlog, where `batch` says when the next is due.
    async fn work_off(
        &self,
        lease: Lease,
        batch: impl Future<Output = Result<Option<Time>>>,
    ) -> Result<()> {
        let db = &self.app.db;
        let due = match self.app.stopping.run_until_cancelled(batch).await {
            Some(due) => due?,
            None => Some(store::now(db).await?),
        };
        match due {
            Some(due) => Ok(store::jobs::release(db, lease, Some(due)).await?),
            None => Ok(store::jobs::retire(db, lease).await?),
        }
    }

    /// Reads the account's stalest clusters. One job for each account spreads the reads out over the
    /// interval, also after downtime, and a pause as long as the read leaves half of a tight quota free.
    pub(super) async fn refresh_account(&self, lease: Lease, account: String) -> Result<()> {
        let (db, account) = (&self.app.db, account_of(&account)?);
        let interval = self.timing.refresh.unwrap_or_default();
        let clusters = store::inventory::in_account(db, &account).await?;
        let stalest =
            store::clusters::stalest(db, &account, interval, 1 + clusters / REFRESHED_SHARE)
                .await?;
        if stalest.is_empty() || self.timing.refresh.is_none() {
            return Ok(store::jobs::remove(db, lease.subject).await?);
        }
        let (began, mut read) = (Instant::now(), 0);
        for cluster in stalest.iter().take_while(|_| began.elapsed() < LONGEST_REFRESH) {
            let refresh = self.app.refresh_in_background(cluster);
            self.app.stopping.run_until_cancelled(refresh).await.transpose()?;
            read += 1;
        }

        let (took, share) = (began.elapsed(), interval.div_f64(clusters.max(1) as f64) * read);
        let pause = share.saturating_sub(took).max(took);
        Ok(store::jobs::release(db, lease, Some(store::now(db).await? + pause)).await?)
    }
}

fn account_of(lane: &str) -> sqlx::Result<Name> {
    lane.parse().map_err(sqlx::Error::decode)
}
