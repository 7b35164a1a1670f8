//! All of the SQL, a file for each resource. Times come from the database's clock.
//!
//! A transaction takes its locks in one order: calendar, rollout, cluster, upgrade, an upgrade's
//! job, a rollout's job.

pub mod accounts;
pub mod clusters;
pub mod deliveries;
pub mod events;
pub mod idempotency;
pub mod intents;
pub mod inventory;
pub mod jobs;
pub mod kubeconfigs;
pub mod members;
pub mod pulse;
pub mod quotas;
pub mod rollouts;
pub mod rules;
mod selector;
pub mod signals;
pub mod tokens;
pub mod upgrades;
pub mod webhooks;

use std::{str::FromStr, time::Duration};

use anyhow::{Context, ensure};
use sqlx::{
    PgExecutor, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::domain::Time;

const CONNECTIONS: u32 = 16;
const CONNECTION_WAIT: Duration = Duration::from_secs(5);

/// Connects, and brings the schema up to date.
pub async fn open(database: PgConnectOptions, lease: Duration) -> anyhow::Result<PgPool> {
    // A worker frozen inside a transaction would keep its rows locked, and no one could take over.
    let idle_limit = (lease * 3 / 4).as_millis().to_string();
    let pool = PgPoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(CONNECTION_WAIT)
        .after_connect(move |connection, _| {
            let idle_limit = idle_limit.clone();
            Box::pin(async move {
                sqlx::query!(
                    "select set_config('idle_in_transaction_session_timeout', $1, false)",
                    idle_limit
                )
                .fetch_one(connection)
                .await
                .map(drop)
            })
        })
        .connect_with(database.application_name("kratchet"))
        .await
        .context("cannot connect to Postgres")?;

    let version = pool.acquire().await?.server_version_num();
    ensure!(version.is_none_or(|it| it >= 150_000), "Kratchet needs Postgres 15 or later");
    sqlx::migrate!().run(&pool).await.context("cannot migrate the database")?;
    Ok(pool)
}

pub async fn now(db: impl PgExecutor<'_>) -> sqlx::Result<Time> {
    sqlx::query_scalar!(r#"select clock_timestamp() as "now!""#).fetch_one(db).await
}

/// The name of the constraint that an error broke.
pub fn broken_constraint(error: &sqlx::Error) -> Option<&str> {
    error.as_database_error()?.constraint()
}

/// Whether an error is the database being away, and so no fault of the query.
pub fn is_outage(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(_)
        | sqlx::Error::Tls(_)
        | sqlx::Error::PoolTimedOut
        | sqlx::Error::PoolClosed => true,
        // The classes for a lost connection or transaction, a lack of resources, and a shutdown.
        sqlx::Error::Database(error) => (error.code()).is_some_and(|code| {
            ["08", "25", "40", "53", "57"].iter().any(|class| code.starts_with(class))
        }),
        _ => false,
    }
}

fn parse<T: FromStr<Err: std::error::Error + Send + Sync + 'static>>(
    text: String,
) -> sqlx::Result<T> {
    text.parse().map_err(sqlx::Error::decode)
}

/// Zero for a time that has passed.
fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn as_text(value: Option<&impl ToString>) -> Option<String> {
    value.map(ToString::to_string)
}
