//! Opens the connection pools, after checking the database and migrating it.

use std::{io, time::Duration};

use anyhow::{Context, ensure};
use backon::{ConstantBuilder, Retryable};
use sqlx::{
    Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::timeout;

use super::{
    db_health::{DbHealth, LastUse},
    has_code,
    relay::Relay,
    schema,
    session::{self, Planning, STATEMENT_TIMEOUT, Session, Unavailable},
    wire,
};

/// With `LIST_CONNECTIONS` and the health probe's connection, that makes 20, which is PgBouncer's
/// `default_pool_size`.
const MAIN_CONNECTIONS: u32 = 15;
const LIST_CONNECTIONS: u32 = 4;

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that has been idle for less than this is not pinged before its next use.
const PING_AFTER_IDLE: Duration = Duration::from_millis(100);
const PING_TIMEOUT: Duration = Duration::from_secs(2);
const ANSWER_TIMEOUT: Duration = STATEMENT_TIMEOUT.saturating_add(Duration::from_secs(3));
const FIRST_CONNECTION_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Pools {
    pub main: PgPool,
    /// A separate pool for lists and counts, so that they and the workers cannot starve each other
    /// of connections.
    pub lists: PgPool,
    /// The health probe. It owns the relay, so the pools stop working when it is dropped.
    pub db_health: DbHealth,
}

/// Connects, and brings the schema up to date.
pub async fn open(database: PgConnectOptions, lease: Duration) -> anyhow::Result<Pools> {
    prepare(&database, lease).await?;

    let relay = Relay::start(&database, ANSWER_TIMEOUT).context("cannot open a local socket")?;
    let (session, last_use) = (Session { planning: Planning::ByIndex, lease }, LastUse::default());
    let main = options(session, last_use.clone())
        .max_connections(MAIN_CONNECTIONS)
        .connect_lazy_with(relay.options.clone());
    let lists = options(Session { planning: Planning::PerExecution, lease }, LastUse::default())
        .max_connections(LIST_CONNECTIONS)
        .connect_lazy_with(relay.options.clone());
    Ok(Pools { main, lists, db_health: DbHealth::new(relay, session, last_use) })
}

async fn prepare(database: &PgConnectOptions, lease: Duration) -> anyhow::Result<()> {
    // This relay has no timeout, because a migration can legitimately take any length of time.
    let relay = Relay::start(database, Duration::MAX).context("cannot open a local socket")?;
    let connect = || async {
        let connected = timeout(FIRST_CONNECTION_TIMEOUT, first_connection(&relay.options, lease));
        connected.await.unwrap_or(Err(Unavailable::Timeout))
    };
    let for_five_seconds =
        ConstantBuilder::new().with_delay(Duration::from_millis(250)).with_max_times(20);
    let connected = connect.retry(for_five_seconds).when(is_temporary).await;
    let mut connection = connected.context("cannot use the database")?.context(
        "DATABASE_URL points to a pooler in transaction mode (or statement mode), such as PgBouncer with pool_mode = transaction. Kratchet needs a session of its own for LISTEN, settings and prepared statements: use pool_mode = session, or connect directly",
    )?;
    let version = sqlx::query_scalar("select current_setting('server_version_num')::integer");
    let version: i32 = version.fetch_one(&mut connection).await?;
    ensure!(version >= 150_000, "Kratchet needs Postgres 15 or later");
    schema::migrate(&mut connection).await.context("cannot bring the database up to date")?;
    // A pooler keeps the server session open after we disconnect, and the session would keep the
    // migration lock.
    sqlx::query("select pg_advisory_unlock_all()").execute(&mut connection).await?;
    Ok(connection.close().await?)
}

/// Returns `None` behind a pooler in transaction or statement mode, where our session settings
/// would leak to its other clients.
async fn first_connection(
    options: &PgConnectOptions,
    lease: Duration,
) -> Result<Option<PgConnection>, Unavailable> {
    if session::is_pooled_by_transaction(options).await? {
        return Ok(None);
    }
    Session { planning: Planning::PerExecution, lease }.open(options).await.map(Some)
}

/// Whether the error looks like a restart or failover of Postgres, and so is worth retrying.
fn is_temporary(why: &Unavailable) -> bool {
    match why {
        Unavailable::ReadOnly | Unavailable::Failed(sqlx::Error::Io(_)) => true,
        Unavailable::Failed(error) => {
            has_code(error, wire::CANNOT_CONNECT_NOW) || has_code(error, wire::TOO_MANY_CONNECTIONS)
        }
        Unavailable::Timeout | Unavailable::NewerSchema(_) => false,
    }
}

fn options(session: Session, last_use: LastUse) -> PgPoolOptions {
    let last_use_of_new = last_use.clone();
    PgPoolOptions::new()
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .before_acquire(move |connection, about| {
            let last_use = last_use.clone();
            Box::pin(async move {
                if about.idle_for > PING_AFTER_IDLE {
                    timeout(PING_TIMEOUT, connection.ping()).await.map_err(io::Error::from)??;
                }
                last_use.record();
                Ok(true)
            })
        })
        .after_connect(move |connection, _| {
            let last_use = last_use_of_new.clone();
            Box::pin(async move {
                session.set_up(connection).await.map_err(io::Error::other)?;
                last_use.record();
                Ok(())
            })
        })
}
