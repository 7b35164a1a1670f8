//! The passes of the jobs other than upgrades: rollouts, policies, stored plans, discovery and
//! background refreshes. None of them writes to a vendor.

use std::time::{Duration, Instant};

use uuid::Uuid;

use super::{Engine, next_recheck};
use crate::{
    app::{self, Result, rollouts::Reconciled},
    domain::{Name, PlanId, Policy, RolloutId, Time},
    store::{self, jobs::Lease},
};

/// A rollout's pass that takes no longer than this is followed by no delay.
const QUICK_PASS: Duration = Duration::from_millis(30);
/// The longest delay after a rollout's pass. Work has to start within 2 seconds of the end of a
/// hold, and this stays well below that.
const MAX_ROLLOUT_DELAY: Duration = Duration::from_secs(1);
/// Finding the stalest clusters scans all of an account's records. To spread that cost, one pass
/// takes the account's number of clusters divided by this, plus one.
const REFRESH_BATCH_DIVISOR: i64 = 100;
/// A refresh pass starts no further read after this time.
const LONGEST_REFRESH: Duration = Duration::from_secs(1);

/// How often an unfinished plan's job runs without being woken. An account's survey job stores its
/// results and then wakes the plan's job. If its worker dies between the two, no wake-up comes.
const PLAN_RECHECK: Duration = Duration::from_secs(5);

impl Engine {
    pub(super) async fn reconcile_rollout(&self, lease: Lease, id: RolloutId) -> Result<()> {
        let began = Instant::now();
        let reconciled = app::rollouts::reconcile(&self.app, id, lease, self.timing.lease).await?;
        let Some(Reconciled { next_due, now }) = reconciled else { return Ok(()) };

        // A pass starts a limited number of members. If the next one had to wait behind every poll that
        // is due, a large rollout would start members more slowly than they finish.
        let due = next_recheck(next_due, now);
        if due <= now {
            return Ok(store::jobs::release_keeping_place(&self.app.db, lease).await?);
        }

        // Every change of a member wakes the rollout, and a pass is slow while many members are held.
        // After such a pass, keep the lease a little longer, so that the next one handles several
        // changes.
        let delay = (began.elapsed().saturating_sub(QUICK_PASS) * 10).min(MAX_ROLLOUT_DELAY);
        self.app.stopping.run_until_cancelled(tokio::time::sleep(delay)).await;
        Ok(store::jobs::release(&self.app.db, lease, Some(due)).await?)
    }

    /// Starts the policy's rollout if its next scheduled time has come.
    pub(super) async fn run_policy(&self, lease: Lease, id: Uuid) -> Result<()> {
        let db = &self.app.db;
        let Some(policy) = store::rules::by_id::<Policy>(db, id).await? else {
            return Ok(store::jobs::remove(db, lease.subject).await?);
        };
        let (tick, now) = (policy.rule.next_run, store::now(db).await?);
        if tick.is_none_or(|tick| now < tick) {
            return Ok(store::jobs::release(db, lease, tick).await?);
        }
        let (draft, mut tx) =
            (app::policies::draft_run(&self.app, &policy).await?, db.begin().await?);
        let next = draft.commit(&mut tx, &policy).await?;
        // A worker that has lost its lease must not commit. Renewing the lease checks that, and
        // comes last because it locks the job's row, which is last in the lock order.
        if store::jobs::renew(&mut *tx, lease, self.timing.lease).await? {
            store::jobs::release(&mut *tx, lease, next).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    pub(super) async fn conclude_plan(&self, lease: Lease, id: PlanId) -> Result<()> {
        let db = &self.app.db;
        if app::rollouts::conclude_plan(&self.app, id).await? {
            return Ok(store::jobs::remove(db, lease.subject).await?);
        }
        Ok(store::jobs::release(db, lease, Some(store::now(db).await? + PLAN_RECHECK)).await?)
    }

    pub(super) async fn survey_account(&self, lease: Lease, account: String) -> Result<()> {
        self.process_backlog(lease, app::rollouts::survey_batch(&self.app, &account_of(&account)?))
            .await
    }

    pub(super) async fn register_discovered(&self, lease: Lease, account: String) -> Result<()> {
        self.process_backlog(
            lease,
            app::discovery::register_pending(&self.app, &account_of(&account)?),
        )
        .await
    }

    /// Runs one batch of a job that works through an account's backlog. `batch` returns when the
    /// next batch is due, or `None` if the backlog is empty.
    ///
    /// A request may add work after `batch` has found the backlog empty. Deleting the job then
    /// would leave that work with no job to do it. Adding work marks the job as woken, and
    /// `store::jobs::remove_unless_woken` keeps a job with that mark.
    async fn process_backlog(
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
            None => Ok(store::jobs::remove_unless_woken(db, lease).await?),
        }
    }

    /// Reads the account's clusters that have gone longest without a read. Each account has one
    /// such job, which spreads its reads over the refresh interval, even when all are overdue after
    /// downtime. It pauses for at least as long as the reads took, so that half of a tight rate
    /// limit stays free for other work.
    pub(super) async fn refresh_account(&self, lease: Lease, account: String) -> Result<()> {
        let (db, account) = (&self.app.db, account_of(&account)?);
        let interval = self.timing.refresh.unwrap_or_default();
        let clusters = store::inventory::in_account(db, &account).await?;
        let stalest =
            store::clusters::stalest(db, &account, interval, 1 + clusters / REFRESH_BATCH_DIVISOR)
                .await?;
        if clusters == 0 || self.timing.refresh.is_none() {
            return Ok(store::jobs::remove(db, lease.subject).await?);
        }
        // The job stays, so that no replica has to search the account for a reason to queue it again.
        if stalest.is_empty() {
            let (next, now) = (
                store::refreshes::next_stale_at(db, &account, interval).await?,
                store::now(db).await?,
            );
            let due = next_recheck(next.or(Some(now + interval / 4)), now);
            return Ok(store::jobs::release(db, lease, Some(due)).await?);
        }
        let (began, mut read) = (Instant::now(), 0);
        for cluster in stalest.iter().take_while(|_| began.elapsed() < LONGEST_REFRESH) {
            let refresh = app::refresh::refresh_in_background(&self.app, cluster);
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
