//! Rollouts. Their members are in `members`.

use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::{as_text, parse, selector::predicate};
use crate::domain::{
    Actor, ClusterId, Failure, MemberOrder, Name, PlanId, Rollout, RolloutId, Selector,
    StageRecord, State, Time, Wait,
};

struct Row {
    id: Uuid,
    name: String,
    selector: String,
    upgrade: Json<MemberOrder>,
    stages: Json<Vec<StageRecord>>,
    unmatched: Vec<Uuid>,
    plan_id: Option<Uuid>,
    plan_hash: String,
    requested_by: Json<Actor>,
    policy: Option<String>,
    retry_of: Option<Uuid>,
    pause_requested: bool,
    cancel_requested: bool,
    wait: Option<Json<Wait>>,
    error: Option<Json<Failure>>,
    outcome: Option<String>,
    created_at: Time,
    started_at: Option<Time>,
    finished_at: Option<Time>,
}

fn rollout(row: Row) -> sqlx::Result<Rollout> {
    Ok(Rollout {
        id: RolloutId(row.id),
        name: parse(row.name)?,
        selector: parse(row.selector)?,
        upgrade: row.upgrade.0,
        stages: row.stages.0,
        unmatched: row.unmatched.into_iter().map(ClusterId).collect(),
        plan: row.plan_id.map(PlanId),
        plan_hash: row.plan_hash,
        requested_by: row.requested_by.0,
        policy: row.policy.map(parse).transpose()?,
        retry_of: row.retry_of.map(RolloutId),
        pause_requested: row.pause_requested,
        cancel_requested: row.cancel_requested,
        wait: row.wait.map(|it| it.0),
        error: row.error.map(|it| it.0),
        outcome: row.outcome.map(parse).transpose()?,
        created_at: row.created_at,
        started_at: row.started_at,
        finished_at: row.finished_at,
    })
}

/// `$1` is the caller's selector. A rollout is visible if the selector matches at least one member.
macro_rules! select {
    ($within:expr, $rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Row,
            r#"select id, name, selector, upgrade as "upgrade: _", stages as "stages: _", unmatched, plan_id, plan_hash,
                      requested_by as "requested_by: _", policy, retry_of, pause_requested, cancel_requested,
                      wait as "wait: _", error as "error: _", outcome, created_at, started_at, finished_at
               from rollouts r
               where ($1::text is null or exists (
                   select from members join clusters c on c.id = cluster_id
                   where rollout_id = r.id and all_labels @@ (select $1::jsonpath))) "# + $rest,
            predicate([$within])
            $(, $arg)*
        )
        .try_map(rollout)
    };
}

pub async fn insert(db: &mut PgConnection, rollout: &Rollout) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into rollouts (id, name, selector, upgrade, stages, unmatched, plan_hash, requested_by,
                               policy, retry_of, created_at, plan_id, wait)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
        rollout.id.0,
        rollout.name.as_str(),
        rollout.selector.to_string(),
        Json(&rollout.upgrade) as _,
        Json(&rollout.stages) as _,
        &rollout.unmatched.iter().map(|id| id.0).collect::<Vec<_>>(),
        rollout.plan_hash,
        Json(&rollout.requested_by) as _,
        rollout.policy.as_ref().map(Name::as_str),
        rollout.retry_of.map(|id| id.0),
        rollout.created_at,
        rollout.plan.map(|id| id.0),
        rollout.wait.as_ref().map(Json) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The transaction must have locked the rollout, or this could overwrite a concurrent change.
pub async fn save(db: &mut PgConnection, rollout: &Rollout) -> sqlx::Result<()> {
    sqlx::query!(
        "update rollouts
         set stages = $2, pause_requested = $3, cancel_requested = $4, wait = $5, error = $6,
             outcome = $7, started_at = $8, finished_at = $9, plan_hash = $10
         where id = $1",
        rollout.id.0,
        Json(&rollout.stages) as _,
        rollout.pause_requested,
        rollout.cancel_requested,
        rollout.wait.as_ref().map(Json) as _,
        rollout.error.as_ref().map(Json) as _,
        as_text(rollout.outcome.as_ref()),
        rollout.started_at,
        rollout.finished_at,
        rollout.plan_hash,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn find(
    db: impl PgExecutor<'_>,
    id: RolloutId,
    within: Option<&Selector>,
) -> sqlx::Result<Option<Rollout>> {
    select!(within, "and id = $2", id.0).fetch_optional(db).await
}

/// Locks a rollout until the transaction ends, and reads it. Workers and operator actions both take
/// this lock, so each sees the other's changes to the rollout and its members.
pub async fn lock(db: &mut PgConnection, id: RolloutId) -> sqlx::Result<Rollout> {
    let rollout =
        select!(None, "and id = $2 for no key update of r", id.0).fetch_one(&mut *db).await?;
    // `one_at_a_time_by` allows one live upgrade among the clusters that share a label's value,
    // across all rollouts. Two rollouts could each check at the same moment, see no live upgrade,
    // and start one of two such clusters. Their row locks do not conflict, so all rollouts that use
    // the setting also take this one global lock. The second then sees the upgrade that the first
    // committed.
    if rollout.stages.iter().any(|it| it.stage.one_at_a_time_by.is_some()) {
        sqlx::query!("select pg_advisory_xact_lock(hashtext('kratchet.pairs'))")
            .execute(db)
            .await?;
    }
    Ok(rollout)
}

/// The requesters of this rollout and of all the earlier rollouts that it retries.
pub async fn requesters(db: impl PgExecutor<'_>, id: RolloutId) -> sqlx::Result<Vec<Actor>> {
    sqlx::query!(
        r#"with recursive runs as (
               select retry_of, requested_by from rollouts where id = $1
               union all select r.retry_of, r.requested_by from rollouts r join runs on r.id = runs.retry_of)
           select requested_by as "actor!: Json<Actor>" from runs"#,
        id.0,
    )
    .map(|row| row.actor.0)
    .fetch_all(db)
    .await
}

/// A live rollout that has this name or that this policy started, and so prevents a new one.
pub async fn find_conflicting(
    db: impl PgExecutor<'_>,
    name: &Name,
    policy: Option<&Name>,
) -> sqlx::Result<Option<Rollout>> {
    let policy = policy.map(Name::as_str);
    select!(
        None,
        "and outcome is null and (name = $2 or policy = $3) limit 1",
        name.as_str(),
        policy
    )
    .fetch_optional(db)
    .await
}

#[derive(Default)]
pub struct Filter {
    pub name: Option<Name>,
    pub state: Option<State>,
    pub policy: Option<Name>,
    pub retry_of: Option<RolloutId>,
}

/// Newest first.
pub async fn page(
    db: impl PgExecutor<'_>,
    filter: &Filter,
    within: Option<&Selector>,
    before: Option<RolloutId>,
    limit: i64,
) -> sqlx::Result<Vec<Rollout>> {
    select!(
        within,
        "and id < $2
         and ($3::text is null or name = $3)
         and ($4::text is null or state = $4)
         and ($5::text is null or policy = $5)
         and ($7::uuid is null or retry_of = $7)
         order by id desc limit $6",
        before.map_or(Uuid::max(), |id| id.0),
        filter.name.as_ref().map(Name::as_str),
        as_text(filter.state.as_ref()),
        filter.policy.as_ref().map(Name::as_str),
        limit,
        filter.retry_of.map(|id| id.0)
    )
    .fetch_all(db)
    .await
}

/// The names of each rollout's unmatched clusters.
pub async fn unmatched(
    db: impl PgExecutor<'_>,
    rollouts: &[Uuid],
    within: Option<&Selector>,
) -> sqlx::Result<Vec<(RolloutId, Name)>> {
    sqlx::query!(
        "select r.id, c.name
         from rollouts r, unnest(unmatched) as cluster,
              lateral (select name, all_labels from clusters where id = cluster offset 0) c
         where r.id = any ($1) and ($2::text is null or all_labels @@ (select $2::jsonpath))
         order by c.name",
        rollouts,
        predicate([within]),
    )
    .try_map(|row| Ok((RolloutId(row.id), parse(row.name)?)))
    .fetch_all(db)
    .await
}

/// Counts rollouts by state, and by the wait code or error code of those that are waiting or need
/// attention.
pub async fn count(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<(State, Option<String>, i64)>> {
    sqlx::query!(
        r#"select state, case state when 'waiting' then wait when 'needs_attention' then error end ->> 'code' as code,
                  count(*) as "count!"
           from rollouts group by 1, 2"#
    )
    .try_map(|row| Ok((parse(row.state)?, row.code, row.count)))
    .fetch_all(db)
    .await
}
