//! Intents: the write-ahead records of writes to vendors. An intent is committed before its write
//! is sent, and stays *open* until its outcome is settled. An upgrade has at most one open intent.

use serde::Deserialize;
use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use crate::domain::{
    Answer, Intent, Observation, Receipt, RollMarker, Settlement, Step, Time, UpgradeId,
};

/// The row of an open intent, which is why it has no `settlement`.
#[derive(Debug, Deserialize)]
pub(super) struct Row {
    id: Uuid,
    token: Uuid,
    step: Json<Step>,
    before: Json<Observation>,
    memo: serde_json::Value,
    created_at: Time,
    answer: Option<Json<Answer>>,
    answered_at: Option<Time>,
    adopted: Option<Json<Receipt>>,
    finished_since: Option<Time>,
    disputed: Option<Json<RollMarker>>,
}

pub(super) fn intent(row: Row) -> Intent {
    Intent {
        id: row.id,
        token: row.token,
        step: row.step.0,
        before: row.before.0,
        memo: row.memo,
        created_at: row.created_at,
        answer: row.answer.map(|it| it.0),
        answered_at: row.answered_at,
        adopted: row.adopted.map(|it| it.0),
        finished_since: row.finished_since,
        disputed: row.disputed.map(|it| it.0),
        settlement: None,
    }
}

/// Inserts an intent, or updates what is known about it. This never writes `answer`, so a worker
/// with an older copy of the intent cannot erase one that `record_answer` has stored.
pub async fn save(db: &mut PgConnection, upgrade: UpgradeId, intent: &Intent) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into intents (id, upgrade_id, token, step, before, memo) values ($1, $2, $3, $4, $5, $6)
         on conflict (id) do update set adopted = $7, finished_since = $8, settlement = $9, disputed = $10",
        intent.id,
        upgrade.0,
        intent.token,
        Json(&intent.step) as _,
        Json(&intent.before) as _,
        intent.memo,
        intent.adopted.as_ref().map(Json) as _,
        intent.finished_since,
        intent.settlement.map(<&str>::from),
        intent.disputed.as_ref().map(Json) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Stores the vendor's answer to a write. No lease is checked, because the answer must be kept even
/// if the worker that sent the write has lost its job. Returns true if the intent had already been
/// settled without this answer.
pub async fn record_answer(db: &mut PgConnection, id: Uuid, answer: &Answer) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"update intents set answer = $2, answered_at = clock_timestamp() where id = $1
           returning settlement is not null as "is_late!""#,
        id,
        Json(answer) as _,
    )
    .fetch_optional(db)
    .await
    .map(|is_late| is_late == Some(true))
}

/// Whether an intent that was created before `time`, and within the last second, has no answer yet.
///
/// A worker sends its write just after committing the intent, so a pause or freeze can commit in
/// between. Such a request polls this before responding, so that the write does not reach the
/// vendor after the caller has been told that work has stopped.
pub async fn has_write_in_flight(db: impl PgExecutor<'_>, time: Time) -> sqlx::Result<bool> {
    let is_leaving = sqlx::query_scalar!(
        r#"select bool_or(settlement is null) is true as "is_leaving!" from intents
           where answer is null and created_at between now() - interval '1 second' and $1"#,
        time
    );
    is_leaving.fetch_one(db).await
}

/// Abandons the upgrade's open intent. Set `is_unsettled` if the vendor may still be acting on the
/// write: it then goes on blocking new plans for the cluster.
pub async fn abandon_open(
    db: &mut PgConnection,
    upgrade: UpgradeId,
    is_unsettled: bool,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update intents set settlement = $2, is_unsettled = $3 where upgrade_id = $1 and settlement is null",
        upgrade.0,
        <&str>::from(Settlement::Abandoned),
        is_unsettled,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn open(db: impl PgExecutor<'_>, upgrade: UpgradeId) -> sqlx::Result<Option<Intent>> {
    sqlx::query_as!(
        Row,
        r#"select id, token, step as "step: _", before as "before: _", memo, created_at, answer as "answer: _",
                  answered_at, adopted as "adopted: _", finished_since, disputed as "disputed: _"
           from intents where upgrade_id = $1 and settlement is null"#,
        upgrade.0,
    )
    .map(intent)
    .fetch_optional(db)
    .await
}

/// The idempotency token of this upgrade's earlier attempt at `step`, if that attempt was never
/// seen to take effect. Resending with the same token lets a vendor that supports tokens drop a
/// duplicate.
pub async fn token_to_reuse(
    db: impl PgExecutor<'_>,
    upgrade: UpgradeId,
    step: &Step,
) -> sqlx::Result<Option<Uuid>> {
    sqlx::query_scalar!(
        "select token from intents
         where upgrade_id = $1 and step = $2 and settlement in ('not_applied', 'abandoned')
           and adopted is null and (answer is null or answer ? 'error')
         order by created_at desc limit 1",
        upgrade.0,
        Json(step) as _,
    )
    .fetch_optional(db)
    .await
}

/// When this upgrade first attempted `step`, since any time that the step succeeded.
pub async fn first_try(
    db: impl PgExecutor<'_>,
    upgrade: UpgradeId,
    step: &Step,
) -> sqlx::Result<Option<Time>> {
    let first = sqlx::query_scalar!(
        "select min(created_at) from intents where upgrade_id = $1 and step = $2 and created_at > all (
             select created_at from intents where upgrade_id = $1 and step = $2 and settlement = 'succeeded')",
        upgrade.0,
        Json(step) as _
    );
    first.fetch_one(db).await
}
