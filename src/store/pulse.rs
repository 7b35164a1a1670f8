//! Whether this replica can write to Postgres. A probe commits a write on a connection of its own,
//! so that a busy pool is not taken for an outage, and requests need not each wait to find out.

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
/// A pool that has lent a connection within this time has one that works.
const RECENTLY: Duration = Duration::from_secs(1);

/// When a pool last lent a connection.
#[derive(Clone, Default)]
pub(super) struct LastUse(Arc<Mutex<Option<Instant>>>);

impl LastUse {
    pub fn note(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    fn is_recent(&self) -> bool {
        let at = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        at.is_some_and(|at| at.elapsed() < RECENTLY)
    }
}

pub struct Pulse {
    is_down: watch::Sender<bool>,
    relay: Relay,
    session: Session,
    last_use: LastUse,
}

impl Pulse {
    pub(super) fn new(relay: Relay, session: Session, last_use: LastUse) -> Self {
        Self { is_down: watch::Sender::new(false), relay, session, last_use }
    }

    pub fn can_write(&self) -> bool {
        !*self.is_down.borrow()
    }

    /// Returns at once during an outage, and otherwise when the next one begins.
    pub async fn stopped(&self) {
        let _ = self.is_down.subscribe().wait_for(|is_down| *is_down).await;
    }

    /// Runs until this future is dropped.
    pub async fn take(&self, db: &PgPool) {
        let (mut connection, mut silent_since, mut last_cause) = (None, None, None);
        loop {
            let mut verdict = in_time(self.probe(db, &mut connection)).await;
            if verdict.is_ok() {
                // A new connection works where the last one did not. After a stall, the others have
                // had their answers by now. After a failover that sent no reset, they never will.
                if let Some(time) = silent_since.take() {
                    self.relay.close_connections_silent_since(time);
                }
                verdict = self.check_pool(db).await;
            }
            match verdict {
                Err(Unavailable::Timeout) => silent_since = Some(Instant::now() - TIMEOUT / 2),
                // The others lead to the same server, which may stay a standby for good.
                Err(Unavailable::ReadOnly) => {
                    self.relay.close_connections_silent_since(Instant::now());
                }
                _ => {}
            }
            self.is_down.send_if_modified(|it| std::mem::replace(it, verdict.is_err()) != *it);
            let cause = verdict.err().map(|it| it.to_string());
            match &cause {
                _ if cause == last_cause => {}
                Some(cause) => tracing::error!(cause, "cannot write to the database"),
                None => tracing::info!("the database takes writes again"),
            }
            last_cause = cause;
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn probe(&self, db: &PgPool, kept: &mut Option<PgConnection>) -> Result<(), Unavailable> {
        if let Some(mut connection) = kept.take() {
            match write(&mut connection).await {
                // Perhaps only this connection was lost.
                Err(Unavailable::Failed(error)) if is_lost(&error) => {}
                Err(Unavailable::ReadOnly) => return Err(Unavailable::ReadOnly),
                verdict => {
                    *kept = Some(connection);
                    return verdict;
                }
            }
        }
        match self.session.open(&self.relay.options).await {
            Ok(mut connection) => {
                // When a synchronous standby is away, one commit waits for it and holds the row.
                // The probes after it must fail, and not each leave a session waiting.
                sqlx::query("set lock_timeout = '3s'").execute(&mut connection).await?;
                write(&mut connection).await?;
                *kept = Some(connection);
                Ok(())
            }
            // A server that admits no further connection still serves those in the pool.
            Err(Unavailable::Failed(error)) if !is_lost(&error) => match db.try_acquire() {
                Some(mut connection) => write(&mut connection).await,
                None if self.last_use.is_recent() => Ok(()),
                None => Err(Unavailable::Failed(error)),
            },
            Err(why) => Err(why),
        }
    }

    /// The probe's own connection may be the last that works, as when the server is out of them.
    async fn check_pool(&self, db: &PgPool) -> Result<(), Unavailable> {
        if !self.last_use.is_recent() {
            let _ = timeout(RECENTLY, db.acquire()).await;
        }
        if self.last_use.is_recent() {
            return Ok(());
        }
        // If one more can be opened, then the pool's are only busy.
        in_time(async { Ok(self.session.open(&self.relay.options).await?.close().await?) }).await
    }
}

async fn in_time(check: impl Future<Output = Result<(), Unavailable>>) -> Result<(), Unavailable> {
    timeout(TIMEOUT, check).await.unwrap_or(Err(Unavailable::Timeout))
}

/// Whether the server has ended the connection, or is not there.
fn is_lost(error: &sqlx::Error) -> bool {
    let codes = ["57P01", "57P02", wire::CANNOT_CONNECT_NOW];
    error.as_database_error().is_none() || codes.iter().any(|code| has_code(error, code))
}

/// Only a commit shows a full disk, a right that was revoked, or a synchronous standby that is away.
async fn write(db: &mut PgConnection) -> Result<(), Unavailable> {
    let written = sqlx::query_scalar(
        "insert into write_probe default values on conflict (id) do update set id = excluded.id
         returning required_migration()",
    );
    schema::ensure_compatible(written.fetch_one(db).await?)
}
