//! The queue. A job has a due time, a lease and an epoch.

use std::time::Duration;

use sqlx::{PgConnection, PgExecutor};

use super::signals;
use crate::domain::{Name, Time, UpgradeId};

/// The right to work on one upgrade, for as long as no later claim has raised the epoch.
#[derive(Debug, Clone, Copy)]
pub struct Lease {
    pub upgrade: UpgradeId,
    epoch: i64,
}

/// A job that has just been claimed.
#[derive(Debug)]
pub struct Job {
    pub lease: Lease,
    pub lane: String,
    pub traceparent: Option<String>,
}

pub async fn enqueue(
    db: &mut PgConnection,
    upgrade: UpgradeId,
    account: &Name,
    traceparent: Option<String>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into jobs (kind, subject, lane, traceparent) values ('upgrade', $1, $2, $3)",
        upgrade.0,
        account.as_str(),
        traceparent,
    )
    .execute(&mut *db)
    .await?;
    signals::job_is_due(db).await
}

pub async fn remove(db: &mut PgConnection, upgrade: UpgradeId) -> sqlx::Result<()> {
    let removed =
        sqlx::query!("delete from jobs where kind = 'upgrade' and subject = $1", upgrade.0);
    removed.execute(db).await.map(drop)
}

/// Makes a job due now. A pass that is under way keeps its lease, and another follows it.
pub async fn wake(db: &mut PgConnection, upgrade: UpgradeId) -> sqlx::Result<()> {
    sqlx::query!(
        "update jobs set due_at = least(due_at, now()), woken = true where kind = 'upgrade' and subject = $1",
        upgrade.0,
    )
    .execute(&mut *db)
    .await?;
    signals::job_is_due(db).await
}

pub async fn wake_account(db: &mut PgConnection, account: &Name) -> sqlx::Result<()> {
    sqlx::query!(
        "update jobs set due_at = least(due_at, now()), woken = true where lane = $1",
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
        "with due as materialized (
             select kind, subject from jobs
             where kind = 'upgrade' and due_at <= now() and (leased_until is null or leased_until <= now())
               and lane <> all ($3)
             order by due_at limit $1
             for update skip locked)
         update jobs set leased_until = now() + make_interval(secs => $2), epoch = epoch + 1, woken = false
         from due where (jobs.kind, jobs.subject) = (due.kind, due.subject)
         returning jobs.subject, epoch, lane, traceparent",
        at_most as i64,
        lease.as_secs_f64(),
        skipped_lanes,
    )
    .map(|row| Job {
        lease: Lease { upgrade: UpgradeId(row.subject), epoch: row.epoch },
        lane: row.lane,
        traceparent: row.traceparent,
    })
    .fetch_all(db)
    .await
}

/// Extends a lease; false if it has run out, since its holder was frozen and what it read is old.
/// In a transaction this is the fence: the row stays locked, so no one takes over before the commit.
pub async fn renew(db: impl PgExecutor<'_>, held: Lease, lease: Duration) -> sqlx::Result<bool> {
    let renewed = sqlx::query!(
        "update jobs set leased_until = clock_timestamp() + make_interval(secs => $3)
         where kind = 'upgrade' and subject = $1 and epoch = $2 and leased_until > clock_timestamp()",
        held.upgrade.0,
        held.epoch,
        lease.as_secs_f64(),
    );
    Ok(renewed.execute(db).await?.rows_affected() > 0)
}

/// Lets go of a job until `due_at`, or with `None` until it is woken.
pub async fn release(
    db: impl PgExecutor<'_>,
    held: Lease,
    due_at: Option<Time>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update jobs set leased_until = null, due_at = case when woken then now() else $3 end
         where kind = 'upgrade' and subject = $1 and epoch = $2",
        held.upgrade.0,
        held.epoch,
        due_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// How long until the next job that nobody holds is due.
pub async fn next_due_in(
    db: impl PgExecutor<'_>,
    skipped_lanes: &[String],
) -> sqlx::Result<Option<Duration>> {
    let seconds = sqlx::query_scalar!(
        "select extract(epoch from min(due_at) - now())::float8 from jobs
         where leased_until is null and lane <> all ($1)",
        skipped_lanes,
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
