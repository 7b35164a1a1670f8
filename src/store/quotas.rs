//! Calls to vendors, counted across replicas by the generic cell rate algorithm.

use std::time::Duration;

use sqlx::PgExecutor;

use super::duration;

pub struct Booking {
    /// How long until everything booked is earned. `None` if nothing was booked.
    pub backlog: Option<Duration>,
    pub held_for: Duration,
}

/// Adds `cost` to a quota's backlog, unless the quota is held or is further behind than `at_most`.
pub async fn book(
    db: impl PgExecutor<'_>,
    name: &str,
    cost: Duration,
    at_most: Duration,
) -> sqlx::Result<Booking> {
    sqlx::query!(
        "with booked as (
             insert into quotas as old (name, free_at) values ($1, now() + make_interval(secs => $2))
             on conflict (name) do update set free_at = greatest(old.free_at, now()) + make_interval(secs => $2)
             where (old.held_until > now()) is not true and old.free_at <= now() + make_interval(secs => $3)
             returning free_at)
         select (select extract(epoch from free_at - now())::float8 from booked) as backlog,
                (select extract(epoch from held_until - now())::float8 from quotas where name = $1) as held",
        name,
        cost.as_secs_f64(),
        at_most.as_secs_f64(),
    )
    .map(|row| Booking { backlog: row.backlog.map(duration), held_for: row.held.map(duration).unwrap_or_default() })
    .fetch_one(db)
    .await
}

pub async fn hold(db: impl PgExecutor<'_>, name: &str, delay: Duration) -> sqlx::Result<()> {
    let held = sqlx::query!(
        "insert into quotas as old (name, free_at, held_until) values ($1, now(), now() + make_interval(secs => $2))
         on conflict (name) do update set held_until = greatest(old.held_until, excluded.held_until)",
        name,
        delay.as_secs_f64(),
    );
    held.execute(db).await.map(drop)
}

/// Forgets quotas that nothing has used for a day.
pub async fn prune(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    let pruned = sqlx::query!(
        "delete from quotas where greatest(free_at, held_until) < now() - interval '1 day'"
    );
    pruned.execute(db).await.map(drop)
}
