//! Kratchet's rate limits on calls to vendors, shared by all replicas.
//!
//! This is the generic cell rate algorithm. Each limit has a time `free_at`, and each reservation
//! moves it later by the calls' cost in time. The distance from now to `free_at` is the backlog.

use std::time::Duration;

use sqlx::PgExecutor;

use super::duration;

pub struct Reservation {
    /// The backlog, including this reservation. `None` if the reservation was refused.
    pub backlog: Option<Duration>,
    /// How much longer calls are suspended by `hold`, or zero.
    pub held_for: Duration,
}

/// Reserves rate-limit slots by adding `cost` to the backlog, unless calls are suspended or the
/// backlog already exceeds `at_most`. The check and the update are one statement, so two replicas
/// cannot reserve the same slot.
pub async fn reserve(
    db: impl PgExecutor<'_>,
    name: &str,
    cost: Duration,
    at_most: Duration,
) -> sqlx::Result<Reservation> {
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
    .map(|row| Reservation { backlog: row.backlog.map(duration), held_for: row.held.map(duration).unwrap_or_default() })
    .fetch_one(db)
    .await
}

/// Suspends calls on all replicas for `delay`, as a vendor's `Retry-After` asks. It never shortens
/// an existing suspension.
pub async fn hold(db: impl PgExecutor<'_>, name: &str, delay: Duration) -> sqlx::Result<()> {
    let held = sqlx::query!(
        "insert into quotas as old (name, free_at, held_until) values ($1, now(), now() + make_interval(secs => $2))
         on conflict (name) do update set held_until = greatest(old.held_until, excluded.held_until)",
        name,
        delay.as_secs_f64(),
    );
    held.execute(db).await.map(drop)
}

/// Deletes the rows of rate limits that have not been used for a day.
pub async fn prune(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    let pruned = sqlx::query!(
        "delete from quotas where greatest(free_at, held_until) < now() - interval '1 day'"
    );
    pruned.execute(db).await.map(drop)
}
