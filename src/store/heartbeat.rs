//! Detects that the database was restored or has lost commits, and marks the clusters for review.
//!
//! Every replica rewrites one heartbeat row every few seconds. A *break* is a sign that the
//! database may have gone back in time: the row is a copy, it is too old, or an intent that a
//! replica committed is missing. Kratchet may then have sent writes that the database has no record
//! of.

use std::time::Duration;

use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::duration;
use crate::domain::{Condition, DataLossCause, Time};

pub struct Heartbeat {
    /// Whether the row came from a dump or from logical replication. Each heartbeat stores its own
    /// transaction id in `written_by`, and in a copy that differs from the row's `xmin`.
    pub is_copy: bool,
    pub age: Duration,
    /// When the private Postgres's data directory was created, as last recorded.
    pub files_since: Option<String>,
    /// Whether the intent passed to `read` is missing, although it was created after the last break
    /// that was marked.
    pub has_lost_intent: bool,
}

pub async fn read(
    db: impl PgExecutor<'_>,
    intent: Option<(Uuid, Time)>,
) -> sqlx::Result<Heartbeat> {
    sqlx::query!(
        r#"select xmin <> written_by as is_copy, extract(epoch from clock_timestamp() - at)::float8 as age, files_since,
                  $2 > coalesce(marked_at, '-infinity') and not exists (select from intents where id = $1) as has_lost_intent
           from heartbeat where is_only_row"#,
        intent.map(|(id, _)| id),
        intent.map(|(_, created_at)| created_at),
    )
    .map(|row| Heartbeat {
        is_copy: row.is_copy == Some(true),
        age: duration(row.age.unwrap_or_default()),
        files_since: row.files_since,
        has_lost_intent: row.has_lost_intent == Some(true),
    })
    .fetch_one(db)
    .await
}

/// Locks the heartbeat row. Take this lock, then `read`, then `beat`, all in one transaction.
/// Writing a heartbeat erases the signs of a break, so a replica that wrote one without first
/// reading the locked row could hide a restore from every replica. The lock also makes replicas
/// check one at a time, so a later one sees that an earlier one has already marked the break.
pub async fn lock(tx: &mut PgConnection) -> sqlx::Result<()> {
    let locked = sqlx::query!("select is_only_row from heartbeat where is_only_row for update");
    locked.fetch_one(tx).await.map(drop)
}

pub async fn beat(tx: &mut PgConnection, files_since: Option<&str>) -> sqlx::Result<()> {
    sqlx::query!(
        "update heartbeat
         set at = clock_timestamp(), written_by = pg_current_xact_id()::xid, files_since = coalesce($1, files_since)
         where is_only_row",
        files_since
    )
    .execute(tx)
    .await
    .map(drop)
}

/// Marks every cluster as unreviewed, and returns how many there are.
///
/// The caller must hold the calendar lock exclusively. A worker holds it shared while it commits an
/// intent, so no intent can commit while the clusters are being marked.
pub async fn mark_break(tx: &mut PgConnection, cause: DataLossCause) -> sqlx::Result<u64> {
    let marked = sqlx::query!(
        r#"update clusters c
           set unreviewed = jsonb_build_object(
                   'cause', $1::jsonb,
                   'since', clock_timestamp(),
                   'known', coalesce(
                       unreviewed -> 'known',
                       (select before from upgrades u join intents i on i.upgrade_id = u.id
                        where cluster_id = c.id and outcome is null and settlement is null and cluster_identity = c.identity),
                       observed),
                   'may_hide_a_write', $2
                       or coalesce(unreviewed @> '{"may_hide_a_write": true}' and unreviewed ->> 'ruling' is null, false)
                       or id in (select cluster_id from upgrades where outcome is null)
                       or id in (select cluster_id from members m join rollouts r on r.id = m.rollout_id
                                 where r.outcome is null and phase in ('unplanned', 'pending')
                                 union all
                                 select cluster_id from member_copies join plan_members using (plan_id) where phase = 'pending')),
               conditions = case when unreviewed is null then conditions || $3 else conditions end
           where forgotten_at is null"#,
        Json(cause) as _,
        // `may_hide_a_write` for every cluster. After only a long gap, the query sets it just for
        // clusters with a live upgrade, a rollout yet to start them, or the flag already set.
        cause != DataLossCause::LongGap,
        Json(Condition::awaiting_review(cause)) as _,
    )
    .execute(&mut *tx)
    .await?;
    sqlx::query!("update heartbeat set marked_at = clock_timestamp() where is_only_row")
        .execute(&mut *tx)
        .await?;
    // A worker may have read its cluster before it was marked, and decided to send a write. Raising
    // the revisions makes that worker's commit fail, so it starts again and sees the mark.
    sqlx::query!("update upgrades set revision = revision + 1 where outcome is null")
        .execute(&mut *tx)
        .await?;
    // Clients may hold cursors from events that the restore lost. If new events reused those
    // positions, such clients would skip them, so jump far ahead.
    sqlx::query!("select setval('event_positions', last_value + 100000000) from event_positions")
        .fetch_one(tx)
        .await?;
    Ok(marked.rows_affected())
}
