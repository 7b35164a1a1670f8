//! Noticing that the database may have lost the record of writes.
//!
//! An ordinary restart, or a failover that kept every commit, leaves none of the signs that are
//! looked for here, and so holds nothing up.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use sqlx::PgConnection;
use uuid::Uuid;

use super::App;
use crate::{
    domain::{Actor, Break, Intent, NewEvent, Time},
    store,
};

const BEAT: Duration = Duration::from_secs(5);
/// Longer than a deployment or a failover takes.
const LONG_GAP: Duration = Duration::from_mins(10);

/// What this process remembers of the database.
pub struct Continuity {
    /// When the private Postgres's files were created, if that is in use and the file system tells.
    files_since: Option<String>,
    last_beat: Mutex<Option<Instant>>,
    last_intent: Mutex<Option<(Uuid, Time)>>,
}

impl Continuity {
    pub fn new(files_since: Option<String>) -> Self {
        Self { files_since, last_beat: Mutex::default(), last_intent: Mutex::default() }
    }

    pub fn note_committed(&self, intent: &Intent) {
        *self.last_intent.lock().unwrap() = Some((intent.id, intent.created_at));
    }

    /// A break that no replica has dealt with yet.
    pub async fn find_break(&self, db: &mut PgConnection) -> sqlx::Result<Option<Break>> {
        let last_intent = *self.last_intent.lock().unwrap();
        let heartbeat = store::heartbeat::read(db, last_intent).await?;
        let files = heartbeat.files_since.as_ref().zip(self.files_since.as_ref());
        // A step in the database's clock is no gap to a process that was there throughout.
        let was_away = self.last_beat.lock().unwrap().is_none_or(|it| it.elapsed() > LONG_GAP);
        Ok(if heartbeat.is_copy || files.is_some_and(|(stored, own)| stored != own) {
            Some(Break::Restored)
        } else if heartbeat.has_lost_intent {
            Some(Break::LostCommits)
        } else {
            (was_away && heartbeat.age > LONG_GAP).then_some(Break::LongGap)
        })
    }
}

impl App {
    /// Writes the heartbeat. If there has been a break, it first marks every cluster for review.
    pub async fn beat(&self) -> sqlx::Result<()> {
        let (memory, mut tx) = (&self.continuity, self.db.begin().await?);
        store::heartbeat::lock(&mut tx).await?;
        let mut cause = memory.find_break(&mut tx).await?;
        if cause.is_some() {
            // The calendar comes first in the order of locks, and another replica may get there first.
            tx.rollback().await?;
            tx = self.db.begin().await?;
            store::rules::lock_calendar(&mut tx).await?;
            store::heartbeat::lock(&mut tx).await?;
            cause = memory.find_break(&mut tx).await?;
        }
        if let Some(cause) = cause {
            let clusters = store::heartbeat::mark_break(&mut tx, cause).await?;
            let message = format!(
                "{cause}. Each cluster is reviewed at its vendor before anything is sent to it. Later pauses, freezes and revoked tokens may have been lost."
            );
            tracing::warn!(clusters, "{message}");
            let event = NewEvent::new("database.interrupted", &Actor::system(), message);
            store::events::record(&mut tx, event.with("cause", cause).with("clusters", clusters))
                .await?;
        }
        store::heartbeat::beat(&mut tx, memory.files_since.as_deref()).await?;
        tx.commit().await?;
        *memory.last_beat.lock().unwrap() = Some(Instant::now());
        Ok(())
    }

    /// Runs until this future is dropped.
    pub async fn keep_beating(&self) {
        loop {
            tokio::time::sleep(BEAT).await;
            if let Err(error) = self.beat().await {
                tracing::debug!(%error, "cannot write the heartbeat");
            }
        }
    }
}
