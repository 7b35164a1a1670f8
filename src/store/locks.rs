//! The two locks that cover the whole fleet. Each lasts until its transaction ends.
//!
//! **The calendar lock** prevents this race: a worker sees no freeze, an admin's new freeze commits
//! and is acknowledged, and then the worker commits its intent and sends the write. So a worker takes
//! the lock shared, checks the calendar again and commits its intent, all in one transaction. A
//! change to the calendar, or a rollout's pause, takes the lock exclusively. Either the intent
//! commits before the change does, or the worker sees the change.
//!
//! **The fleet lock** prevents a deadlock. A rollout's pass locks the clusters that it starts in order
//! of id, and a change to many clusters locks them in another order. The pass does not use the
//! calendar lock for this, because a freeze would then have to wait for every rollout's pass.

use sqlx::PgConnection;

/// Until this transaction ends, the calendar cannot change, no rollout can be paused, and nobody
/// gets past `fleet_and_calendar`.
pub async fn calendar_shared(tx: &mut PgConnection) -> sqlx::Result<()> {
    let held = sqlx::query!("select pg_advisory_xact_lock_shared(hashtext('kratchet.calendar'))");
    held.execute(tx).await.map(drop)
}

/// Waits for every transaction that holds the calendar lock. Any transaction that takes it afterwards
/// sees this one's changes.
pub async fn calendar(tx: &mut PgConnection) -> sqlx::Result<()> {
    let locked = sqlx::query!("select pg_advisory_xact_lock(hashtext('kratchet.calendar'))");
    locked.execute(tx).await.map(drop)
}

/// For a worker that advances a rollout.
pub async fn fleet_shared(tx: &mut PgConnection) -> sqlx::Result<()> {
    let held = sqlx::query!("select pg_advisory_xact_lock_shared(hashtext('kratchet.fleet'))");
    held.execute(tx).await.map(drop)
}

/// For a transaction that locks many clusters.
pub async fn fleet_and_calendar(tx: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::query!("select pg_advisory_xact_lock(hashtext('kratchet.fleet'))")
        .execute(&mut *tx)
        .await?;
    calendar(tx).await
}
