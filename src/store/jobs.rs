//! The job queue.
//!
//! A worker claims a due job, which gives it a *lease* until `leased_until` and increments the
//! job's *epoch*. The epoch is a fencing token. Suppose that worker A stalls, its lease expires,
//! and worker B claims the job. When A continues, its epoch is out of date, so its `renew` fails
//! and its `release` changes nothing.
//!
//! The `woken` flag prevents lost wake-ups. A request can change an upgrade and wake its job after
//! a worker has read the upgrade, and the worker's `release` would then overwrite the due time with
//! a later one. So a claim clears the flag, a wake-up sets it, and `release` makes the job due at
//! once if it is set.
//!
//! A job's `lane` is the group within which its share of the workers is limited. For a job that
//! calls a vendor, it is the account's name.

use std::time::Duration;

use aws_lc_rs::digest;
use sqlx::{PgConnection, PgExecutor, PgPool};
use uuid::Uuid;

use super::signals;
use crate::domain::{ClusterId, Name, PlanId, RolloutId, Time, UpgradeId};

/// The kinds of job that this release can run. During a rolling update, a newer replica may queue
/// other kinds, which this one must not claim.
const KINDS: [&str; 7] = ["upgrade", "rollout", "policy", "refresh", "plan", "survey", "discovery"];

/// What a job works on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subject {
    Upgrade(UpgradeId),
    Rollout(RolloutId),
    Policy(Uuid),
    /// Refreshes the records of one account's clusters.
    Refresh(Uuid),
    /// Finishes a plan once all of its members are planned.
    Plan(PlanId),
    /// Plans one account's unplanned members, across all plans.
    Survey(Uuid),
    /// Registers the clusters that were discovered in one account.
    Discovery(Uuid),
}

impl Subject {
    /// The subject of a job of which each account has one. Its id is a hash of the account's name,
    /// which `enqueue_refreshes` also computes in SQL.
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

/// The right to work on one subject, until the lease expires or a later claim increments the epoch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lease {
    pub subject: Subject,
    epoch: i64,
}

impl Lease {
    /// How often the job has been claimed.
    pub(crate) fn claims(self) -> i64 {
        self.epoch
    }
}

/// A job that has just been claimed.
#[derive(Debug)]
pub struct Job {
    pub lease: Lease,
    pub lane: String,
    pub traceparent: Option<String>,
}

/// Queues a job that is due now. If the subject already has a job, wakes that one.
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

/// Queues a refresh job for each account that has none and has a cluster that has not been read for
/// `interval`.
pub async fn enqueue_refreshes(db: impl PgExecutor<'_>, interval: Duration) -> sqlx::Result<()> {
    let queued = sqlx::query!(
        "insert into jobs (kind, subject, lane)
         select 'refresh', id, name
         from (select name, id from accounts, cast(left(encode(sha256(name::bytea), 'hex'), 32) as uuid) as id
               where not exists (select from jobs where kind = 'refresh' and subject = id) offset 0) a
         where (select true from clusters
                where account_in_use = a.name and greatest(observed_at, tried_at) <= now() - make_interval(secs => $1) limit 1)
         order by name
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

/// Deletes a job that has run out of work, unless more work was queued during this reconcile.
///
/// A request can add work after the worker last checked for any. Its `enqueue` finds the job still
/// there and only sets `woken`, so deleting the job would leave that work undone. In that case the
/// delete matches no row, and the release makes the job due again.
pub async fn remove_unless_woken(db: &PgPool, held: Lease) -> sqlx::Result<()> {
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

/// Makes a job due now. If a worker is running it, that worker keeps its lease, and the job runs
/// again straight afterwards.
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

/// Wakes these upgrades' jobs. It locks the rows in the same order as `wake_held`.
pub async fn wake_upgrades(db: &mut PgConnection, upgrades: &[UpgradeId]) -> sqlx::Result<()> {
    let mut upgrades = upgrades.to_vec();
    upgrades.sort_by_key(|id| id.0);
    for id in upgrades {
        wake(db, Subject::Upgrade(id)).await?;
    }
    Ok(())
}

/// Wakes the live rollouts that any of `clusters` is a member of. It also wakes every rollout that
/// waits with `upgrade_in_progress`, because under `one_at_a_time_by` a rollout can be waiting for
/// a cluster that is not its member.
///
/// Make this the transaction's last statement. Every member's upgrade locks the same rollout job
/// here, so they all queue behind whichever holds it. The rows are locked in order of id, so that
/// two callers cannot deadlock.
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

/// Wakes upgrades that are between steps, so that they check again what is delaying them. With a
/// rollout, it wakes only that rollout's upgrades. With `None`, it wakes all of them, and every
/// rollout too.
///
/// `order by kind desc, subject` locks upgrades' jobs before rollouts' jobs, as other transactions
/// do, so that this cannot deadlock with them.
pub async fn wake_held(db: &mut PgConnection, rollout: Option<RolloutId>) -> sqlx::Result<()> {
    sqlx::query!(
        "update jobs set due_at = least(due_at, now()), woken = true
         where (kind, subject) in (
             select kind, subject from jobs
             where (kind = 'rollout' and $1::uuid is null) or (kind = 'upgrade' and subject in (
                 select id from upgrades u
                 where outcome is null and ($1 is null or rollout_id = $1)
                   and (select true from intents where upgrade_id = u.id and settlement is null) is null))
             order by kind desc, subject for update)",
        rollout.map(|id| id.0),
    )
    .execute(&mut *db)
    .await?;
    signals::job_is_due(db).await
}

/// Wakes every job of an account. It locks the rows in the same order as `wake_held`.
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

/// Takes the lease on up to `at_most` due jobs, longest overdue first, and increments their epochs.
/// With `skip locked`, replicas that claim at the same moment get different jobs and do not wait
/// for each other.
pub async fn claim(
    db: impl PgExecutor<'_>,
    at_most: usize,
    skipped_lanes: &[String],
    lease: Duration,
) -> sqlx::Result<Vec<Job>> {
    sqlx::query!(
        // The rows are matched by `ctid` (their physical address), because Postgres might plan a
        // join as a scan of the whole table.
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

/// Extends a lease. Returns false if another worker has claimed the job, or if the lease has
/// expired: the holder then stalled, and what it read may be out of date.
///
/// Called in a worker's transaction, this is the fence. The update locks the job's row and `claim`
/// skips locked rows, so no other worker can take over between this check and the commit.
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

/// Releases the lease. The job is next due at `due_at`, or with `None` only when it is woken. If it
/// was woken while leased, it is due at once.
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

/// Like `release`, for upgrades' reconciles that stored nothing. Returns the leases that it released. It
/// passes over locked rows, because it takes its locks in no order and could otherwise deadlock.
///
/// The commit does not wait for the disk or a standby, because losing it only means that the leases
/// expire instead. This takes the pool and not a transaction, since turning off `synchronous_commit`
/// would apply to everything else in that transaction.
pub async fn release_polls(db: &PgPool, held: &[(Lease, Time)]) -> sqlx::Result<Vec<Lease>> {
    sqlx::query!(
        "with held as (select * from unnest($1::uuid[], $2::bigint[], $3::timestamptz[]) as it (id, claim, due))
         update jobs
         set leased_until = null,
             due_at = case when woken then now() else (select due from held where (id, claim) = (subject, epoch)) end
         where ctid = any (array(
                 select job.ctid from held, lateral (
                     select ctid from jobs where (kind, subject, epoch) = ('upgrade', id, claim) for update skip locked) job))
           and set_config('synchronous_commit', 'off', true) = 'off'
         returning subject, epoch",
        &held.iter().map(|(lease, _)| lease.subject.key().1).collect::<Vec<_>>(),
        &held.iter().map(|(lease, _)| lease.epoch).collect::<Vec<_>>(),
        &held.iter().map(|(_, due)| *due).collect::<Vec<_>>(),
    )
    .map(|row| Lease { subject: Subject::Upgrade(UpgradeId(row.subject)), epoch: row.epoch })
    .fetch_all(db)
    .await
}

/// Releases the lease on a job that has more to do straight away. The job keeps its old due time,
/// and so its place in the queue. When workers are scarce, its next step goes ahead of routine
/// polls.
pub async fn release_keeping_place(db: impl PgExecutor<'_>, held: Lease) -> sqlx::Result<()> {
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

/// How long until the next job without a lease is due.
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

/// How long the most overdue job has been waiting for a worker.
pub async fn longest_overdue(db: impl PgExecutor<'_>) -> sqlx::Result<Duration> {
    let seconds = sqlx::query_scalar!(
        "select extract(epoch from now() - min(due_at))::float8 from jobs
         where leased_until is null or leased_until <= now()"
    );
    Ok(seconds.fetch_one(db).await?.map(super::duration).unwrap_or_default())
}
