//! Stored rollout plans. Their members are in `plan_members`.

use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::selector::predicate;
use crate::domain::{
    Actor, ClusterId, PlanId, PlanSummary, RolloutId, RolloutOrder, Selector, StoredPlan, Time,
};

struct Row {
    id: Uuid,
    request: Json<RolloutOrder>,
    requested_by: Json<Actor>,
    unmatched: Vec<Uuid>,
    rollout_id: Option<Uuid>,
    expected_hash: Option<String>,
    summary: Option<Json<PlanSummary>>,
    created_at: Time,
    expires_at: Option<Time>,
}

fn plan(row: Row) -> StoredPlan {
    StoredPlan {
        id: PlanId(row.id),
        order: row.request.0,
        requested_by: row.requested_by.0,
        unmatched: row.unmatched.into_iter().map(ClusterId).collect(),
        rollout: row.rollout_id.map(RolloutId),
        expected_hash: row.expected_hash,
        summary: row.summary.map(|it| it.0),
        created_at: row.created_at,
        expires_at: row.expires_at,
    }
}

macro_rules! select {
    ($id:expr, $rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Row,
            r#"select id, request as "request: _", requested_by as "requested_by: _", unmatched, rollout_id,
                      expected_hash, summary as "summary: _", created_at, expires_at
               from rollout_plans where id = $1 "# + $rest,
            $id.0
            $(, $arg)*
        )
        .map(plan)
    };
}

pub async fn insert(db: &mut PgConnection, plan: &StoredPlan) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into rollout_plans
             (id, request, requested_by, unmatched, rollout_id, expected_hash, summary, created_at, expires_at)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        plan.id.0,
        Json(&plan.order) as _,
        Json(&plan.requested_by) as _,
        &plan.unmatched.iter().map(|id| id.0).collect::<Vec<_>>(),
        plan.rollout.map(|id| id.0),
        plan.expected_hash,
        plan.summary.as_ref().map(Json) as _,
        plan.created_at,
        plan.expires_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The transaction must have locked the plan, or this could overwrite a concurrent change.
pub async fn save_summary(db: &mut PgConnection, plan: &StoredPlan) -> sqlx::Result<()> {
    sqlx::query!(
        "update rollout_plans set summary = $2, expires_at = $3 where id = $1",
        plan.id.0,
        plan.summary.as_ref().map(Json) as _,
        plan.expires_at,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The transaction must have locked the plan, and found that it has not been started.
pub async fn mark_started(db: &mut PgConnection, id: PlanId, by: RolloutId) -> sqlx::Result<()> {
    let marked = sqlx::query!("update rollout_plans set rollout_id = $2 where id = $1", id.0, by.0);
    marked.execute(db).await.map(drop)
}

/// A plan is visible to a caller who can see at least one of its members.
pub async fn find(
    db: impl PgExecutor<'_>,
    id: PlanId,
    within: Option<&Selector>,
) -> sqlx::Result<Option<StoredPlan>> {
    select!(
        id,
        "and ($2::text is null or exists (
             select from plan_members join clusters c on c.id = cluster_id
             where plan_id = $1 and all_labels @@ (select $2::jsonpath)))",
        predicate([within])
    )
    .fetch_optional(db)
    .await
}

/// Locks a plan until the transaction ends, and reads it. Check its state after taking the lock,
/// because another transaction may have just finished, started or deleted it.
pub async fn lock(db: &mut PgConnection, id: PlanId) -> sqlx::Result<Option<StoredPlan>> {
    select!(id, "for no key update").fetch_optional(db).await
}

/// How many plans that `actor` asked for are still being made.
pub async fn count_unfinished(db: impl PgExecutor<'_>, actor: &Actor) -> sqlx::Result<i64> {
    sqlx::query_scalar!(
        r#"select count(*) as "count!" from rollout_plans where summary is null and requested_by = $1"#,
        Json(actor) as _,
    )
    .fetch_one(db)
    .await
}

pub async fn delete(db: &mut PgConnection, id: PlanId) -> sqlx::Result<()> {
    sqlx::query!("delete from rollout_plans where id = $1", id.0).execute(db).await.map(drop)
}

/// Deletes a cancelled rollout's unfinished plans, so that no more vendor calls are spent on them.
pub async fn delete_unfinished(db: &mut PgConnection, rollout: RolloutId) -> sqlx::Result<()> {
    let deleted = sqlx::query!(
        "delete from rollout_plans where rollout_id = $1 and summary is null",
        rollout.0
    );
    deleted.execute(db).await.map(drop)
}

/// Deletes one plan that expired more than a day ago, and returns whether it did. During that day a
/// caller gets `plan_expired` instead of `not_found`. A live rollout's plan is kept, because its
/// approvers may need to read it.
pub async fn prune(db: impl PgExecutor<'_>) -> sqlx::Result<bool> {
    let pruned = sqlx::query!(
        "delete from rollout_plans where id in (
             select id from rollout_plans
             where expires_at < now() - interval '1 day'
               and not exists (select from rollouts r where r.id = rollout_id and outcome is null)
             limit 1 for update skip locked)"
    );
    Ok(pruned.execute(db).await?.rows_affected() > 0)
}
