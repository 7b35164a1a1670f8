//! The queue. A job has a due time, a lease and an epoch.

use std::time::Duration;

use aws_lc_rs::digest;
use sqlx::{PgConnection, PgExecutor, PgPool};
use uuid::Uuid;

use super::signals;
use crate::domain::{ClusterId, Name, PlanId, RolloutId, Time, UpgradeId};

/// A newer replica may queue kinds that this one has to leave alone.
const KINDS: [&str; 7] = ["upgrade", "rollout", "policy", "refresh", "plan", "survey", "discovery"];

#[derive(Debug, Clone, Copy)]
pub enum Subject {
    Upgrade(UpgradeId),
    Rollout(RolloutId),
    Policy(Uuid),
    /// Of the clusters of the account that is the job's lane.
    Refresh(Uuid),
    /// Concludes a plan once all of its members are planned.
    Plan(PlanId),
    /// Plans the members, of whichever plans, that are in the account that is the job's lane.
    Survey(Uuid),
    /// Registers the clusters that were discovered in the account that is the job's lane.
    Discovery(Uuid),
}

impl Subject {
    /// For the kinds of job that an account has one of.
    pub fn of_account(kind: fn(Uuid) -> Self, account: &Name) -> Self {
        let hash = digest::digest(&digest::SHA256, account.as_str().as_bytes());
        kind(Uuid::from_bytes(std::array::from_fn(|index| hash.as_ref()[index])))
    }

    fn key(self) -> (&'static str, Uuid) {
        match self {
            Self::Upgrade(id) => ("upgrade", id.0),
            Self::Rollout(id) => ("rollout", id.0),
            Self::Policy(id) => ("policy", id),
            Self::Refresh(id) => ("refresh", id),
            Self::Plan(id) => ("plan", id.0),
            Self::Survey(id) => ("survey", id),
            Self::Discovery(id) => ("discovery", id),
        }
    }

    fn of(kind: &str, id: Uuid) -> sqlx::Result<Self> {
        let all = [
            Self::Upgrade(UpgradeId(id)),
            Self::Rollout(RolloutId(id)),
            Self::Policy(id),
            Self::Refresh(id),
            Self::Plan(PlanId(id)),
            Self::Survey(id),
            Self::Discovery(id),
        ];
        all.into_iter().find(|it| it.key().0 == kind).ok_or(sqlx::Error::RowNotFound)
    }
}

/// The right to work on one subject, for as long as no later claim has raised the epoch.
#[derive(Debug, Clone, Copy)]
pub struct Lease {
    pub subject: Subject,
    epoch: i64,
}

/// A job that has just been claimed.
#[derive(Debug)]
pub struct Job {
    pub lease: Lease,
    pub lane: String,
    pub traceparent: Option<String>,
}

/// Queues a job that is due now, or wakes the one that is there.
pub async fn enqueue(
    db: &mut PgConnection,
    subject: Subject,
    lane: &str,
    traceparent: Option<String>,
) -> sqlx::Result<()> {
    let (kind, id) = subject.key();
    sqlx::query!(
        "insert into jobs (kind, subject, lane, traceparent) values ($1, $2, $3, $4)
         on conflict (kind, subject) do update set due_at = least(jobs.due_at, now()), woken = true
         returning pg_notify($5, '')",
        kind,
        id,
        lane,
        traceparent,
        signals::JOB_IS_DUE,
    )
    .fetch_one(db)
    .await
    .map(drop)
}

/// Queues a refresh for each account that has none, and has a cluster unread for `interval`.
pub async fn enqueue_refreshes(db: impl PgExecutor<'_>, interval: Duration) -> sqlx::Result<()> {
    let queued = sqlx::query!(
        "insert into jobs (kind, subject, lane)
         select distinct 'refresh', left(encode(sha256(account::bytea), 'hex'), 32)::uuid, account
         from clusters
         where forgotten_at is null and greatest(observed_at, tried_at) <= now() - make_interval(secs => $1)
           and id not in (select cluster_id from intents join upgrades u on u.id = upgrade_id where settlement is null)
         order by account
         on conflict do nothing",
        interval.as_secs_f64(),
    );
    queued.execute(db).await.map(drop)
}

pub async fn remove(db: impl PgExecutor<'_>, subject: Subject) -> sqlx::Result<()> {
    let (kind, id) = subject.key();
    let removed = sqlx::query!("delete from jobs where kind = $1 and subject = $2", kind, id);
    removed.execute(db).await.map(drop)
}

/// Removes a job that has run out of work, unless more was queued for it during this pass.
pub async fn retire(db: &PgPool, held: Lease) -> sqlx::Result<()> {
    let (kind, id) = held.subject.key();
    sqlx::query!(
        "delete from jobs where kind = $1 and subject = $2 and epoch = $3 and not woken",
        kind,
        id,
        held.epoch,
    )
    .execute(db)
    .await?;
    release(db, held, None).await
}

/// Makes a job due now. A pass that is under way keeps its lease, and another follows it.
pub async fn wake(db: &mut PgConnection, subject: Subject) -> sqlx::Result<()> {
    let (kind, id) = subject.key();
    sqlx::query!(
        "update jobs set due_at = least(due_at, now()), woken = true where kind = $1 and subject = $2
         returning pg_notify($3, '')",
        kind,
        id,
        signals::JOB_IS_DUE,
    )
    .fetch_optional(db)
    .await
    .map(drop)
}

/// Wakes the live rollouts that any of `clusters` is a member of, and those that wait for an outside
/// upgrade, which may be of a cluster that only shares a label with theirs. All their members share
/// these rows, so this should be a transaction's last statement.
pub async fn wake_rollouts_of(db: &mut PgConnection, clusters: &[ClusterId]) -> sqlx::Result<()> {
    let woken = sqlx::query!(
        "update jobs set due_at = least(due_at, now()), woken = true
         where kind = 'rollout' and subject = any (array(
             select subject from jobs
             where kind = 'rollout'
               and subject = any (array(
                   select rollout_id from members where cluster_id = any ($1)
                   union all
                   select id from rollouts where outcome is null and wait ->> 'code' = 'upgrade_in_progress'))
             order by subject for update))
         returning pg_notify($2, '')",
        &clusters.iter().map(|id| id.0).collect::<Vec<_>>(),
        signals::JOB_IS_DUE,
    );
    woken.fetch_all(db).await.map(drop)
}

/// Wakes the upgrades that are between steps: one rollout's, or with `None` all, and every rollout.
pub async fn wake_held(db: &mut PgConnection, rollout: Option<RolloutId>) -> sqlx::Result<()> {
    sqlx::query!(
        "update jobs set due_at = least(due_at, now()), woken = true
         where (kind, subject) in (
             select kind, subject from jobs
             where (kind = 'rollout' and $1::uuid is null) or (kind = 'upgrade' and subject in (
                 select id from upgrades u
                 where outcome is null and ($1 is null or rollout_id = $1)
                   and not exists (select from intents where upgrade_id = u.id and settlement is null)))
             order by kind desc, subject for update)",
        rollout.map(|id| id.0),
    )
    .execute(&mut *db)
    .await?;
    signals::job_is_due(db).await
}

pub async fn wake_account(db: &mut PgConnection, account: &Name) -> sqlx::Result<()> {
    sqlx::query!(
        "update jobs set due_at = least(due_at, now()), woken = true
         where (kind, subject) in (select kind, subject from jobs where lane = $1 order by kind desc, subject for update)",
        account.as_str(),
    )
    .execute(&mut *db)
    .await?;
    signals::job_is_due(db).await
}

pub async fn claim(
    db: impl PgExecutor<'_>,
    at_most: usize,
    skipped_lanes: &[String],
    lease: Duration,
) -> sqlx::Result<Vec<Job>> {
    sqlx::query!(
        // By address, since a join might be planned as a walk through the whole table.
        "update jobs set leased_until = now() + make_interval(secs => $2), epoch = epoch + 1, woken = false
         where ctid = any (array(
             select ctid from jobs
             where kind = any ($4) and due_at <= now() and (leased_until is null or leased_until <= now())
               and lane <> all ($3)
             order by due_at limit $1
             for update skip locked))
         returning kind, subject, epoch, lane, traceparent",
        at_most as i64,
        lease.as_secs_f64(),
        skipped_lanes,
        &KINDS as &[&str],
    )
    .try_map(|row| {
        Ok(Job {
            lease: Lease { subject: Subject::of(&row.kind, row.subject)?, epoch: row.epoch },
            lane: row.lane,
            traceparent: row.traceparent,
        })
    })
    .fetch_all(db)
    .await
}

/// Extends a lease; false if it has run out, since its holder was frozen and what it read is old.
/// In a transaction this is the fence: the row stays locked, so no one takes over before the commit.
pub async fn renew(db: impl PgExecutor<'_>, held: Lease, lease: Duration) -> sqlx::Result<bool> {
    let (kind, id) = held.subject.key();
    let renewed = sqlx::query!(
        "update jobs set leased_until = clock_timestamp() + make_interval(secs => $3)
         where kind = $4 and subject = $1 and epoch = $2 and leased_until > clock_timestamp()",
        id,
        held.epoch,
        lease.as_secs_f64(),
        kind,
    );
    Ok(renewed.execute(db).await?.rows_affected() > 0)
}

/// Lets go of a job until `due_at`, or with `None` until it is woken.
pub async fn release(
    db: impl PgExecutor<'_>,
    held: Lease,
    due_at: Option<Time>,
) -> sqlx::Result<()> {
    let (kind, id) = held.subject.key();
    sqlx::query!(
        "update jobs set leased_until = null, due_at = case when woken then now() else $3 end
         where kind = $4 and subject = $1 and epoch = $2",
        id,
        held.epoch,
        due_at,
        kind,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The same after a pass that stored nothing, without waiting for the disk or a standby. If Postgres
/// loses it, the lease runs out. It takes the pool, so that no transaction's commit is weakened.
pub async fn release_lightly(db: &PgPool, held: Lease, due_at: Time) -> sqlx::Result<()> {
    let (kind, id) = held.subject.key();
    let released = sqlx::query!(
        "update jobs set leased_until = null, due_at = case when woken then now() else $3 end
         where kind = $4 and subject = $1 and epoch = $2
           and set_config('synchronous_commit', 'off', true) = 'off'",
        id,
        held.epoch,
        due_at,
        kind,
    );
    released.execute(db).await.map(drop)
}

/// Lets go of a job that has more to do at once. It keeps its due time, and so its place in the
/// queue: when workers are short, the next step goes ahead of the polls.
pub async fn pass_on(db: impl PgExecutor<'_>, held: Lease) -> sqlx::Result<()> {
    let (kind, id) = held.subject.key();
    let released = sqlx::query!(
        "update jobs set leased_until = null, due_at = least(due_at, now())
         where kind = $1 and subject = $2 and epoch = $3",
        kind,
        id,
        held.epoch,
    );
    released.execute(db).await.map(drop)
}

/// How long until the next job that nobody holds is due.
pub async fn next_due_in(
    db: impl PgExecutor<'_>,
    skipped_lanes: &[String],
) -> sqlx::Result<Option<Duration>> {
    let seconds = sqlx::query_scalar!(
        "select extract(epoch from min(due_at) - now())::float8 from jobs
         where leased_until is null and lane <> all ($1) and kind = any ($2)",
        skipped_lanes,
        &KINDS as &[&str],
    );
    Ok(seconds.fetch_one(db).await?.map(super::duration))
}

/// How long the job that has waited longest for a worker has done so.
pub async fn longest_overdue(db: impl PgExecutor<'_>) -> sqlx::Result<Duration> {
    let seconds = sqlx::query_scalar!(
        "select extract(epoch from now() - min(due_at))::float8 from jobs
         where leased_until is null or leased_until <= now()"
    );
    Ok(seconds.fetch_one(db).await?.map(super::duration).unwrap_or_default())
}
