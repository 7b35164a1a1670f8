//! All of the SQL, with one file for each resource. Times come from the database's clock, so that
//! replicas agree on them.
//!
//! Two transactions that take the same locks in opposite orders deadlock. So every transaction
//! takes its locks in this order, skipping those that it does not need: the fleet, the calendar, a
//! rollout, the `one_at_a_time_by` lock, a plan, a cluster, an upgrade, the upgrade's job, a rollout's
//! job, and the jobs that make a plan.
//!
//! The main pool keeps each statement's plan. A partial index looks free while it is empty, so a plan
//! from a quiet hour may read all of it for one row of a busy one. `offset 0` and scalar subqueries
//! leave Postgres no such choice.
//!
//! A parameter named `within` is the selector of the caller's token. It restricts a query to the
//! clusters that the caller may see, and `None` means all clusters.

pub mod accounts;
pub mod applied;
pub mod cluster_list;
pub mod clusters;
pub mod db_health;
pub mod deliveries;
pub mod digests;
pub mod discoveries;
pub mod events;
pub mod heartbeat;
pub mod history;
pub mod hops;
pub mod idempotency;
pub mod intents;
pub mod inventory;
pub mod jobs;
pub mod kubeconfigs;
pub mod locks;
pub mod member_copies;
pub mod member_counts;
pub mod members;
pub mod passes;
pub mod pins;
pub mod plan_members;
pub mod plans;
mod pools;
pub mod quotas;
pub mod refreshes;
mod relay;
pub mod rollouts;
pub mod roster;
pub mod rules;
mod schema;
mod selector;
mod session;
pub mod signals;
pub mod stage_rollbacks;
pub mod step_times;
pub mod support_notices;
mod tls;
pub mod tokens;
pub mod upgrades;
mod upstream;
pub mod webhooks;
mod wire;

use std::{str::FromStr, time::Duration};

pub use pools::{Pools, open};
use sqlx::PgExecutor;

use crate::domain::Time;

pub async fn now(db: impl PgExecutor<'_>) -> sqlx::Result<Time> {
    sqlx::query_scalar!(r#"select clock_timestamp() as "now!""#).fetch_one(db).await
}

/// The name of the constraint that was violated, if that is what the error is.
pub fn broken_constraint(error: &sqlx::Error) -> Option<&str> {
    error.as_database_error()?.constraint()
}

/// Whether an error means that the database is unavailable, as opposed to a bug in the query.
pub fn is_outage(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(_)
        | sqlx::Error::Tls(_)
        | sqlx::Error::PoolTimedOut
        | sqlx::Error::PoolClosed => true,
        // These SQLSTATE classes are, in order: a lost connection, a read-only or lost transaction,
        // a refused login, a missing database, a deadlock, a lack of resources, a lock timeout, a
        // shutdown or cancelled query, and an I/O error.
        sqlx::Error::Database(error) => (error.code()).is_some_and(|code| {
            let classes = ["08", "25", "28", "3D", "40", "53", "55P03", "57", "58"];
            classes.iter().any(|class| code.starts_with(class))
        }),
        _ => false,
    }
}

fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error.as_database_error().and_then(|it| it.code()).is_some_and(|it| it == code)
}

fn parse<T: FromStr<Err: std::error::Error + Send + Sync + 'static>>(
    text: String,
) -> sqlx::Result<T> {
    text.parse().map_err(sqlx::Error::decode)
}

/// A negative number of seconds, such as the time until a moment in the past, becomes zero.
fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn as_text(value: Option<&impl ToString>) -> Option<String> {
    value.map(ToString::to_string)
}
