//! Wake-up signals between replicas, sent with Postgres `NOTIFY`. A signal can be lost, so
//! everything that waits for one also polls.

use std::{io, time::Duration};

use sqlx::{Executor, PgConnection, PgPool, postgres::PgListener};
use tokio::{
    sync::{Notify, broadcast},
    time::timeout,
};
use uuid::Uuid;

pub(super) const JOB_IS_DUE: &str = "kratchet_job_is_due";
const WAIT_IS_OVER: &str = "kratchet_is_at_rest";
/// After this long without a notification, test the connection. One that only listens would never
/// find out that it is dead.
const PING_AFTER: Duration = Duration::from_secs(5);

pub struct Signals {
    pub job_is_due: Notify,
    /// Wakes long polls (`?wait=`). It carries the id of an upgrade or rollout that has ended or
    /// needs an operator, or of a plan that is ready.
    pub wait_is_over: broadcast::Sender<Uuid>,
}

impl Default for Signals {
    fn default() -> Self {
        Self { job_is_due: Notify::new(), wait_is_over: broadcast::Sender::new(256) }
    }
}

impl Signals {
    /// Forwards the notifications from all replicas to this one's waiters, until the future is
    /// dropped.
    pub async fn relay(&self, db: &PgPool) {
        loop {
            let Err(error) = self.listen(db).await;
            tracing::warn!(%error, "lost the LISTEN connection to the database; polling until it reconnects");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn listen(&self, db: &PgPool) -> sqlx::Result<std::convert::Infallible> {
        let mut listener = PgListener::connect_with(db).await?;
        // Otherwise `try_recv` would reconnect by itself, and the timeout below could interrupt it
        // half way.
        listener.eager_reconnect(false);
        listener.listen_all([JOB_IS_DUE, WAIT_IS_OVER]).await?;
        loop {
            let Ok(received) = timeout(PING_AFTER, listener.try_recv()).await else {
                listener.execute("select 1").await?;
                continue;
            };
            let notification = received?.ok_or(io::Error::from(io::ErrorKind::ConnectionReset))?;
            if notification.channel() == JOB_IS_DUE {
                self.job_is_due.notify_one();
            } else if let Ok(id) = notification.payload().parse() {
                // An error only means that nobody is waiting.
                let _ = self.wait_is_over.send(id);
            }
        }
    }
}

pub(super) async fn job_is_due(db: &mut PgConnection) -> sqlx::Result<()> {
    notify(db, JOB_IS_DUE, "").await
}

pub async fn wait_is_over(db: &mut PgConnection, id: Uuid) -> sqlx::Result<()> {
    notify(db, WAIT_IS_OVER, &id.to_string()).await
}

async fn notify(db: &mut PgConnection, channel: &str, payload: &str) -> sqlx::Result<()> {
    let notified = sqlx::query!("select pg_notify($1, $2)", channel, payload);
    notified.execute(db).await.map(drop)
}
