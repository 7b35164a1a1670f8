//! Whether this is still the database that the replicas last wrote to, and what is marked if not.

use std::time::Duration;

use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::duration;
use crate::domain::{Break, Condition, Time};

pub struct Heartbeat {
    /// Whether the row came from a dump, or by logical replication.
    pub is_copy: bool,
    pub age: Duration,
    pub files_since: Option<String>,
    /// Whether the intent that was asked about is missing, and newer than the last break that was marked.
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

/// A beat erases the signs of a break, so whoever beats must have read under this lock.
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

/// Marks every cluster as unreviewed, and returns how many there are. The caller has locked the
/// calendar, so no write is being committed.
pub async fn mark_break(tx: &mut PgConnection, cause: Break) -> sqlx::Result<u64> {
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
                                 where r.outcome is null and phase in ('unplanned', 'pending'))),
               conditions = case when unreviewed is null then conditions || $3 else conditions end
           where forgotten_at is null"#,
        Json(cause) as _,
        // After a mere gap, only work that was already asked for can have been lost.
        cause != Break::LongGap,
        Json(Condition::awaiting_review(cause)) as _,
    )
    .execute(&mut *tx)
    .await?;
    sqlx::query!("update heartbeat set marked_at = clock_timestamp() where is_only_row")
        .execute(&mut *tx)
        .await?;
    // A pass that began before this must not commit what it decided.
    sqlx::query!("update upgrades set revision = revision + 1 where outcome is null")
        .execute(&mut *tx)
        .await?;
    // Portals have seen the lost events, and would skip new ones that took their positions.
    sqlx::query!("select setval('event_positions', last_value + 100000000) from event_positions")
        .fetch_one(tx)
        .await?;
    Ok(marked.rows_affected())
}
