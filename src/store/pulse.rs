//! Whether Postgres answers. It is asked on a connection of its own, so that a busy pool is not
//! taken for an outage, and requests need not each wait to find out.

use std::time::Duration;

use sqlx::{ConnectOptions, Connection, PgConnection, PgPool};
use tokio::{sync::watch, time::timeout};

const BEAT: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Pulse {
    is_down: watch::Sender<bool>,
}

impl Pulse {
    /// Returns at once during an outage, and otherwise when the next one begins.
    pub async fn stopped(&self) {
        let _ = self.is_down.subscribe().wait_for(|is_down| *is_down).await;
    }

    /// Runs until this future is dropped.
    pub async fn take(&self, db: &PgPool) {
        let mut connection = None;
        loop {
            tokio::time::sleep(BEAT).await;
            let is_down = timeout(PATIENCE, is_refused(db, &mut connection)).await.unwrap_or(true);
            match (self.is_down.send_replace(is_down), is_down) {
                (false, true) => tracing::error!("the database does not answer"),
                (true, false) => tracing::info!("the database answers again"),
                _ => {}
            }
        }
    }
}

async fn is_refused(db: &PgPool, kept: &mut Option<PgConnection>) -> bool {
    if let Some(mut connection) = kept.take()
        && connection.ping().await.is_ok()
    {
        *kept = Some(connection);
        return false;
    }
    match db.connect_options().connect().await {
        Ok(connection) => {
            *kept = Some(connection);
            false
        }
        // A server with no room for one more connection still serves those in the pool.
        Err(error) => {
            error.as_database_error().and_then(|it| it.code()).is_none_or(|code| code != "53300")
        }
    }
}
