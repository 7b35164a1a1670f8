//! The connections to Postgres.

use std::time::Duration;

use anyhow::{Context, ensure};
use sqlx::{
    Connection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

const CONNECTION_WAIT: Duration = Duration::from_secs(5);
/// A connection that answered this recently is not tested before its next use.
const KNOWN_GOOD: Duration = Duration::from_millis(100);

pub struct Pools {
    pub main: PgPool,
    /// For lists and counts. They take no connection from the workers, nor the workers from them.
    pub lists: PgPool,
}

#[derive(Clone, Copy)]
enum Planning {
    /// A plan is kept for as long as its connection, so one that was made while a table was small
    /// must not scan it once a rollout has filled it.
    ByIndex,
    /// The best plan depends on which filters are given, and on how many rows each lets through.
    Afresh,
}

/// Connects, and brings the schema up to date.
pub async fn open(database: PgConnectOptions, lease: Duration) -> anyhow::Result<Pools> {
    let database = database.application_name("kratchet");
    let main =
        (options(Planning::ByIndex, lease).max_connections(16).connect_with(database.clone()))
            .await
            .context("cannot connect to Postgres")?;
    let lists = options(Planning::Afresh, lease).max_connections(4).connect_lazy_with(database);

    let version = main.acquire().await?.server_version_num();
    ensure!(version.is_none_or(|it| it >= 150_000), "Kratchet needs Postgres 15 or later");
    sqlx::migrate!().run(&main).await.context("cannot migrate the database")?;
    Ok(Pools { main, lists })
}

fn options(planning: Planning, lease: Duration) -> PgPoolOptions {
    // A worker frozen inside a transaction would keep its rows locked, and no one could take over.
    let idle_limit = (lease * 3 / 4).as_millis();
    let (scans, plans) = match planning {
        Planning::ByIndex => ("off", "force_generic_plan"),
        Planning::Afresh => ("on", "force_custom_plan"),
    };
    PgPoolOptions::new()
        .acquire_timeout(CONNECTION_WAIT)
        .test_before_acquire(false)
        .before_acquire(|connection, about| {
            Box::pin(async move {
                if about.idle_for > KNOWN_GOOD {
                    connection.ping().await?;
                }
                Ok(true)
            })
        })
        .after_connect(move |connection, _| {
            Box::pin(async move {
                // Compiling a query takes longer than any of ours runs.
                sqlx::query!(
                    "select set_config('idle_in_transaction_session_timeout', $1, false) as idle,
                            set_config('enable_seqscan', $2, false) as scans,
                            set_config('plan_cache_mode', $3, false) as plans,
                            set_config('jit', 'off', false) as jit",
                    idle_limit.to_string(),
                    scans,
                    plans,
                )
                .fetch_one(connection)
                .await
                .map(drop)
            })
        })
}
