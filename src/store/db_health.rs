//! The database health probe, which tracks whether this replica can write to Postgres.
//!
//! The probe commits a write every 500 ms on its own connection, so that a busy pool is not
//! mistaken for an outage. During an outage, requests use its result to fail at once, instead of
//! each waiting for a timeout.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use sqlx::{Connection, PgConnection, PgPool};
use tokio::{sync::watch, time::timeout};

use super::{
    has_code,
    relay::Relay,
    schema,
    session::{Session, Unavailable},
    wire,
};

const INTERVAL: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(4);
/// If the pool has handed out a connection within this time, it is known to have a working one.
const RECENT_USE: Duration = Duration::from_secs(1);

/// When a pool last handed out a connection.
#[derive(Clone, Default)]
pub(super) struct LastUse(Arc<Mutex<Option<Instant>>>);

impl LastUse {
    pub fn record(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    fn is_recent(&self) -> bool {
        let at = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        at.is_some_and(|at| at.elapsed() < RECENT_USE)
    }
}

pub struct DbHealth {
    is_down: watch::Sender<bool>,
    relay: Relay,
    session: Session,
    last_use: LastUse,
}

impl DbHealth {
    pub(super) fn new(relay: Relay, session: Session, last_use: LastUse) -> Self {
        Self { is_down: watch::Sender::new(false), relay, session, last_use }
    }

    pub fn can_write(&self) -> bool {
        !*self.is_down.borrow()
    }

    /// Returns at once during an outage, and otherwise when the next one begins.
    pub async fn until_down(&self) {
        let _ = self.is_down.subscribe().wait_for(|is_down| *is_down).await;
    }

    /// Probes in a loop, until this future is dropped.
    pub async fn run(&self, db: &PgPool) {
        let (mut connection, mut silent_since, mut last_cause) = (None, None, None);
        loop {
            let mut result = with_timeout(self.probe(db, &mut connection)).await;
            if result.is_ok() {
                // If the previous probe timed out, the pool's connections may be dead too. After a
                // mere stall, they have received their responses by now. After a failover that sent
                // no TCP reset, they never will. So close those that have stayed silent.
                if let Some(time) = silent_since.take() {
                    self.relay.close_connections_silent_since(time);
                }
                result = self.check_pool(db).await;
            }
            match result {
                Err(Unavailable::Timeout) => silent_since = Some(Instant::now() - TIMEOUT / 2),
                // The pool's connections go to the same server, which may remain a standby. Close
                // them all, so that new ones can reach the new primary.
                Err(Unavailable::ReadOnly) => {
                    self.relay.close_connections_silent_since(Instant::now());
                }
                _ => {}
            }
            self.is_down.send_if_modified(|it| std::mem::replace(it, result.is_err()) != *it);
            let cause = result.err().map(|it| it.to_string());
            match &cause {
                _ if cause == last_cause => {}
                Some(cause) => tracing::error!(cause, "cannot write to the database"),
                None => tracing::info!("the database accepts writes again"),
            }
            last_cause = cause;
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn probe(
        &self,
        db: &PgPool,
        cached: &mut Option<PgConnection>,
    ) -> Result<(), Unavailable> {
        if let Some(mut connection) = cached.take() {
            match write(&mut connection).await {
                // Perhaps only this connection was lost, so try a new one below.
                Err(Unavailable::Failed(error)) if is_connection_lost(&error) => {}
                Err(Unavailable::ReadOnly) => return Err(Unavailable::ReadOnly),
                result => {
                    *cached = Some(connection);
                    return result;
                }
            }
        }
        match self.session.open(&self.relay.options).await {
            Ok(mut connection) => {
                // When a synchronous standby is down, one probe's commit waits for it and keeps the
                // row locked. With a lock timeout, later probes fail instead of each leaving
                // another session waiting on that row.
                sqlx::query("set lock_timeout = '3s'").execute(&mut connection).await?;
                write(&mut connection).await?;
                *cached = Some(connection);
                Ok(())
            }
            // The server refused a new connection, for example at `max_connections`. It may still
            // serve the pool's existing ones, so probe through one of those.
            Err(Unavailable::Failed(error)) if !is_connection_lost(&error) => {
                match db.try_acquire() {
                    Some(mut connection) => write(&mut connection).await,
                    None if self.last_use.is_recent() => Ok(()),
                    None => Err(Unavailable::Failed(error)),
                }
            }
            Err(why) => Err(why),
        }
    }

    /// Checks that the pool can get a connection too. The probe's own may be the only one that
    /// works, as when the server has reached `max_connections`.
    async fn check_pool(&self, db: &PgPool) -> Result<(), Unavailable> {
        if !self.last_use.is_recent() {
            let _ = timeout(RECENT_USE, db.acquire()).await;
        }
        if self.last_use.is_recent() {
            return Ok(());
        }
        // If a new connection can be opened, the pool's connections are merely busy.
        with_timeout(async { Ok(self.session.open(&self.relay.options).await?.close().await?) })
            .await
    }
}

async fn with_timeout(
    check: impl Future<Output = Result<(), Unavailable>>,
) -> Result<(), Unavailable> {
    timeout(TIMEOUT, check).await.unwrap_or(Err(Unavailable::Timeout))
}

/// Whether the server has closed the connection or cannot be reached.
fn is_connection_lost(error: &sqlx::Error) -> bool {
    let codes = ["57P01", "57P02", wire::CANNOT_CONNECT_NOW];
    error.as_database_error().is_none() || codes.iter().any(|code| has_code(error, code))
}

/// Commits a real write, because a read would not reveal a full disk, a revoked privilege or a
/// synchronous standby that is down.
async fn write(db: &mut PgConnection) -> Result<(), Unavailable> {
    let written = sqlx::query_scalar(
        "insert into write_probe default values on conflict (id) do update set id = excluded.id
         returning required_migration()",
    );
    schema::ensure_compatible(written.fetch_one(db).await?)
}
