//! The passes of the jobs that are not upgrades. None of them writes to a vendor.

use std::time::{Duration, Instant};

use sqlx::{Postgres, Transaction};
use uuid::Uuid;

use super::{Engine, recheck};
use crate::{
    app::{Result, advance_rollout},
    domain::{Actor, Name, Policy, RolloutId, Time},
    store::{self, jobs::Lease},
};

impl Engine {
    pub(super) async fn move_rollout(&self, lease: Lease, id: RolloutId) -> Result<()> {
        let mut tx = self.app.db.begin().await?;
        store::rules::hold_calendar(&mut tx).await?;
        let before = store::rollouts::lock(&mut tx, id).await?;
        if before.is_done() {
            return Ok(());
        }
        let mut rollout = before.clone();
        let look_again = advance_rollout(&mut tx, &before, &mut rollout, &Actor::system()).await?;
        let due = recheck(look_again, store::now(&mut *tx).await?);
        if !self.fence(&mut tx, lease, Some(due)).await? {
            return Ok(());
        }
        if rollout.is_done() {
            store::jobs::remove(&mut *tx, lease.subject).await?;
        }
        tx.commit().await?;
        if (before.state(), before.code()) != (rollout.state(), rollout.code()) {
            tracing::info!(state = %rollout.state(), code = rollout.code(), "the rollout changed state");
        }
        Ok(())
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
        let Some(draft) = self.app.stopping.run_until_cancelled(self.app.draft_run(&policy)).await
        else {
            return Ok(store::jobs::release(db, lease, tick).await?);
        };
        let (draft, mut tx) = (draft?, db.begin().await?);
        let next = draft.commit(&mut tx, &policy).await?;
        if self.fence(&mut tx, lease, next).await? {
            tx.commit().await?;
        }
        Ok(())
    }

    /// Reads the account's stalest cluster. One job for each account spreads the reads out over the
    /// interval, also after downtime, and a pause as long as the read leaves half of a tight quota free.
    pub(super) async fn refresh_account(&self, lease: Lease, account: String) -> Result<()> {
        let (db, account) = (&self.app.db, account.parse::<Name>().map_err(sqlx::Error::decode)?);
        let interval = self.timing.refresh.unwrap_or_default();
        let stalest = store::clusters::stalest(db, &account, interval).await?;
        let Some(cluster) = stalest.filter(|_| self.timing.refresh.is_some()) else {
            return Ok(store::jobs::remove(db, lease.subject).await?);
        };
        let began = Instant::now();
        let refresh = self.app.refresh_in_background(&cluster);
        self.app.stopping.run_until_cancelled(refresh).await.transpose()?;

        let (took, clusters) = (began.elapsed(), store::inventory::in_account(db, &account).await?);
        let share: Duration = interval.div_f64(clusters.max(1) as f64);
        let pause = share.saturating_sub(took).max(took);
        Ok(store::jobs::release(db, lease, Some(store::now(db).await? + pause)).await?)
    }

    /// Lets go of the job with the transaction's commit; false if the lease was lost, and there must
    /// be none. It comes last, since these jobs' rows are last in the order of locks.
    async fn fence(
        &self,
        tx: &mut Transaction<'_, Postgres>,
        lease: Lease,
        due: Option<Time>,
    ) -> Result<bool> {
        let is_held = store::jobs::renew(&mut **tx, lease, self.timing.lease).await?;
        store::jobs::release(&mut **tx, lease, due).await?;
        Ok(is_held)
    }
}
