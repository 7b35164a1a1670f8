//! Detects that the database may have lost its record of vendor writes, as after a restore from a
//! backup or a failover to a lagging standby. Such an event is a `DataLossCause`.
//!
//! An ordinary restart, or a failover that kept every commit, leaves none of the signs that are
//! checked here, and so delays nothing.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use sqlx::PgConnection;
use uuid::Uuid;

use super::App;
use crate::{
    domain::{Actor, DataLossCause, Intent, NewEvent, Time},
    store,
};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);
/// A heartbeat older than this may come from a restored disk snapshot. It is longer than a
/// deployment or a failover takes.
const LONG_GAP: Duration = Duration::from_mins(10);

/// What this process remembers about the database, to compare with what the database says.
pub struct RestoreDetector {
    /// When the private Postgres's files were created. `None` with an external database, or if the
    /// file system does not record it.
    files_since: Option<String>,
    last_heartbeat: Mutex<Option<Instant>>,
    /// The last intent that this process committed. If the database lacks it, commits were lost.
    last_intent: Mutex<Option<(Uuid, Time)>>,
}

impl RestoreDetector {
    pub fn new(files_since: Option<String>) -> Self {
        Self { files_since, last_heartbeat: Mutex::default(), last_intent: Mutex::default() }
    }

    pub fn note_committed(&self, intent: &Intent) {
        *self.last_intent.lock().unwrap() = Some((intent.id, intent.created_at));
    }

    /// Looks for signs of a break that no replica has handled yet.
    pub async fn find_break(&self, db: &mut PgConnection) -> sqlx::Result<Option<DataLossCause>> {
        let last_intent = *self.last_intent.lock().unwrap();
        let heartbeat = store::heartbeat::read(db, last_intent).await?;
        let files = heartbeat.files_since.as_ref().zip(self.files_since.as_ref());
        // A jump in the database's clock also makes the heartbeat look old. That is not a gap if
        // this process has written a heartbeat recently by its own clock.
        let was_away = self.last_heartbeat.lock().unwrap().is_none_or(|it| it.elapsed() > LONG_GAP);
        Ok(if heartbeat.is_copy || files.is_some_and(|(stored, own)| stored != own) {
            Some(DataLossCause::Restored)
        } else if heartbeat.has_lost_intent {
            Some(DataLossCause::LostCommits)
        } else {
            (was_away && heartbeat.age > LONG_GAP).then_some(DataLossCause::LongGap)
        })
    }
}

/// Writes the heartbeat. If there has been a break, it first marks every cluster for review.
///
/// Writing the heartbeat erases the signs of a break. If the database were restored between the
/// check and the write, no replica would ever notice. So both happen in one transaction, with
/// the heartbeat's row locked.
pub async fn write_heartbeat(app: &App) -> sqlx::Result<()> {
    let (detector, mut tx) = (&app.restore_detector, app.db.begin().await?);
    store::heartbeat::lock(&mut tx).await?;
    let mut cause = detector.find_break(&mut tx).await?;
    if cause.is_some() {
        // Marking needs the calendar lock, so that no intent commits meanwhile. That lock comes
        // first in the lock order, so start again and take it before the heartbeat's. Another
        // replica may handle the break while no lock is held, so check for it again.
        tx.rollback().await?;
        tx = app.db.begin().await?;
        store::locks::fleet_and_calendar(&mut tx).await?;
        store::heartbeat::lock(&mut tx).await?;
        cause = detector.find_break(&mut tx).await?;
    }
    if let Some(cause) = cause {
        let clusters = store::heartbeat::mark_break(&mut tx, cause).await?;
        let message = format!(
            "{cause}. Each cluster is reviewed at its vendor before anything is sent to it. Recent pauses, freezes and token revocations may have been lost."
        );
        tracing::warn!(clusters, "{message}");
        let event = NewEvent::new("database.interrupted", &Actor::system(), message);
        store::events::record(&mut tx, event.with("cause", cause).with("clusters", clusters))
            .await?;
    }
    store::heartbeat::beat(&mut tx, detector.files_since.as_deref()).await?;
    tx.commit().await?;
    *detector.last_heartbeat.lock().unwrap() = Some(Instant::now());
    Ok(())
}

/// Runs until this future is dropped.
pub async fn keep_writing_heartbeats(app: &App) {
    loop {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        if let Err(error) = write_heartbeat(app).await {
            tracing::debug!(%error, "cannot write the heartbeat");
        }
    }
}
