//! Upgrades.
//!
//! An upgrade's `revision` provides optimistic concurrency. A worker reads the upgrade, calls the
//! vendor without holding a lock, and commits only if the revision has not changed. A pause or
//! cancel in between increments the revision, so the worker's commit fails and its write is never
//! sent.

use serde::Deserialize;
use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::{as_text, parse, selector::predicate};
use crate::domain::{
    Abort, Actor, Check, ClusterId, Failure, Goal, Lineage, Name, NodeCensus, Override, RolloutId,
    Selector, State, StepRecord, Terms, Time, Upgrade, UpgradeId, Verdict, Wait, Waiver, Warning,
};

#[derive(Debug, Deserialize)]
pub(super) struct Row {
    id: Uuid,
    cluster_id: Uuid,
    cluster: String,
    cluster_identity: String,
    goal: Json<Goal>,
    plan_hash: String,
    warnings: Json<Vec<Warning>>,
    steps: Json<Vec<StepRecord>>,
    requested_by: Json<Actor>,
    reason: Option<String>,
    not_before: Option<Time>,
    overrides: Option<Json<Override>>,
    require_checks: bool,
    approval: Option<Json<Verdict>>,
    earlier_approvals: Json<Vec<Verdict>>,
    checks: Json<Vec<Check>>,
    waivers: Json<Vec<Waiver>>,
    outside_nodes: Option<Json<NodeCensus>>,
    rollout_id: Option<Uuid>,
    retry_of: Option<Uuid>,
    pause_requested: bool,
    cancel_requested: bool,
    abort: Option<Json<Abort>>,
    failing: Option<Json<Failure>>,
    /// A pass does not read this.
    lineage: Option<Json<Lineage>>,
    wait: Option<Json<Wait>>,
    error: Option<Json<Failure>>,
    watch_until: Option<Time>,
    outcome: Option<String>,
    revision: i64,
    created_at: Time,
    started_at: Option<Time>,
    finished_at: Option<Time>,
}

pub(super) fn upgrade(row: Row) -> sqlx::Result<Upgrade> {
    Ok(Upgrade {
        id: UpgradeId(row.id),
        cluster_id: ClusterId(row.cluster_id),
        cluster: parse(row.cluster)?,
        cluster_identity: row.cluster_identity,
        goal: row.goal.0,
        plan_hash: row.plan_hash,
        warnings: row.warnings.0,
        steps: row.steps.0,
        requested_by: row.requested_by.0,
        terms: Terms {
            reason: row.reason.map(parse).transpose()?,
            not_before: row.not_before,
            overrides: row.overrides.map(|it| it.0),
            require_checks: row.require_checks,
        },
        approval: row.approval.map(|it| it.0),
        earlier_approvals: row.earlier_approvals.0,
        checks: row.checks.0,
        waivers: row.waivers.0,
        outside_nodes: row.outside_nodes.map(|it| it.0),
        rollout: row.rollout_id.map(RolloutId),
        retry_of: row.retry_of.map(UpgradeId),
        pause_requested: row.pause_requested,
        cancel_requested: row.cancel_requested,
        abort: row.abort.map(|it| it.0),
        failing: row.failing.map(|it| it.0),
        lineage: row.lineage.map(|it| it.0).unwrap_or_default(),
        wait: row.wait.map(|it| it.0),
        error: row.error.map(|it| it.0),
        watch_until: row.watch_until,
        outcome: row.outcome.map(parse).transpose()?,
        revision: row.revision,
        created_at: row.created_at,
        started_at: row.started_at,
        finished_at: row.finished_at,
    })
}

macro_rules! select {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Row,
            r#"select u.id, cluster_id, c.name as cluster, cluster_identity, goal as "goal: _", plan_hash,
                      warnings as "warnings: _", steps as "steps: _", requested_by as "requested_by: _",
                      reason, not_before, retry_of, pause_requested, cancel_requested, wait as "wait: _",
                      error as "error: _", watch_until, outcome, u.revision, u.created_at, started_at,
                      finished_at, overrides as "overrides: _", approval as "approval: _", rollout_id,
                      checks as "checks: _", waivers as "waivers: _", require_checks,
                      earlier_approvals as "earlier_approvals: _", u.outside_nodes as "outside_nodes: _",
                      abort as "abort: _", failing as "failing: _",
                      lineage(u.id, cluster_id, retry_of, c.account_in_use) as "lineage: _"
               from upgrades u join clusters c on c.id = cluster_id "# + $rest
            $(, $arg)*
        )
        .try_map(upgrade)
    };
}

pub async fn insert(db: impl PgExecutor<'_>, upgrade: &Upgrade) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into upgrades (id, cluster_id, cluster_identity, goal, plan_hash, warnings, steps,
                               requested_by, reason, not_before, retry_of, wait, outcome, created_at, finished_at,
                               overrides, rollout_id, checks, waivers, require_checks, outside_nodes, rollback_of)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)",
        upgrade.id.0,
        upgrade.cluster_id.0,
        upgrade.cluster_identity,
        Json(&upgrade.goal) as _,
        upgrade.plan_hash,
        Json(&upgrade.warnings) as _,
        Json(&upgrade.steps) as _,
        Json(&upgrade.requested_by) as _,
        as_text(upgrade.terms.reason.as_ref()),
        upgrade.terms.not_before,
        upgrade.retry_of.map(|id| id.0),
        upgrade.wait.as_ref().map(Json) as _,
        as_text(upgrade.outcome.as_ref()),
        upgrade.created_at,
        upgrade.finished_at,
        upgrade.terms.overrides.as_ref().map(Json) as _,
        upgrade.rollout.map(|id| id.0),
        Json(&upgrade.checks) as _,
        Json(&upgrade.waivers) as _,
        upgrade.terms.require_checks,
        upgrade.outside_nodes.as_ref().map(Json) as _,
        upgrade.goal.rollback.as_ref().map(|it| it.of.0),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Saves an upgrade and increments its revision. The transaction must have locked the upgrade, or
/// this could overwrite a concurrent change.
pub async fn save(db: &mut PgConnection, upgrade: &Upgrade) -> sqlx::Result<()> {
    sqlx::query!(
        "update upgrades
         set steps = $2, pause_requested = $3, cancel_requested = $4, wait = $5, error = $6,
             watch_until = $7, outcome = $8, started_at = $9, finished_at = $10, approval = $11,
             checks = $12, waivers = $13, earlier_approvals = $14, plan_hash = $15, goal = $16,
             warnings = $17, outside_nodes = $18, abort = $19, failing = $20, revision = revision + 1
         where id = $1",
        upgrade.id.0,
        Json(&upgrade.steps) as _,
        upgrade.pause_requested,
        upgrade.cancel_requested,
        upgrade.wait.as_ref().map(Json) as _,
        upgrade.error.as_ref().map(Json) as _,
        upgrade.watch_until,
        as_text(upgrade.outcome.as_ref()),
        upgrade.started_at,
        upgrade.finished_at,
        upgrade.approval.as_ref().map(Json) as _,
        Json(&upgrade.checks) as _,
        Json(&upgrade.waivers) as _,
        Json(&upgrade.earlier_approvals) as _,
        upgrade.plan_hash,
        Json(&upgrade.goal) as _,
        Json(&upgrade.warnings) as _,
        upgrade.outside_nodes.as_ref().map(Json) as _,
        upgrade.abort.as_ref().map(Json) as _,
        upgrade.failing.as_ref().map(Json) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Increments the revision, so that a worker that read the upgrade earlier cannot commit. This is
/// used when a vendor's answer arrives: another worker may have taken over the job, and must not
/// commit a decision that it made without that answer.
pub async fn increment_revision(db: &mut PgConnection, id: UpgradeId) -> sqlx::Result<()> {
    let raised = sqlx::query!("update upgrades set revision = revision + 1 where id = $1", id.0);
    raised.execute(db).await.map(drop)
}

pub async fn find(
    db: impl PgExecutor<'_>,
    id: UpgradeId,
    within: Option<&Selector>,
) -> sqlx::Result<Option<Upgrade>> {
    select!(
        "where u.id = $1 and ($2::text is null or all_labels @@ $2::jsonpath)",
        id.0,
        predicate([within])
    )
    .fetch_optional(db)
    .await
}

pub async fn by_ids(db: impl PgExecutor<'_>, ids: &[UpgradeId]) -> sqlx::Result<Vec<Upgrade>> {
    select!("where u.id = any ($1)", &ids.iter().map(|id| id.0).collect::<Vec<_>>())
        .fetch_all(db)
        .await
}

/// The cluster's latest upgrade that started a step.
pub async fn last_started(
    db: impl PgExecutor<'_>,
    cluster: ClusterId,
) -> sqlx::Result<Option<Upgrade>> {
    select!(
        "where cluster_id = $1 and started_at is not null order by u.id desc limit 1",
        cluster.0
    )
    .fetch_optional(db)
    .await
}

/// The cluster's latest few upgrades, newest first.
pub async fn latest(db: impl PgExecutor<'_>, cluster: ClusterId) -> sqlx::Result<Vec<Upgrade>> {
    select!("where cluster_id = $1 order by u.id desc limit 5", cluster.0).fetch_all(db).await
}

pub async fn lock(db: &mut PgConnection, id: UpgradeId) -> sqlx::Result<Upgrade> {
    select!("where u.id = $1 for no key update of u", id.0).fetch_one(db).await
}

/// Locks an upgrade and returns its revision, for a worker to compare with the one that it read.
/// The lock stops a pause or cancel from committing between that comparison and the worker's
/// commit.
pub async fn lock_revision(db: &mut PgConnection, id: UpgradeId) -> sqlx::Result<i64> {
    sqlx::query_scalar!("select revision from upgrades where id = $1 for no key update", id.0)
        .fetch_one(db)
        .await
}

/// Locks a rollout's live upgrades. It does so in order of id, so that two callers cannot deadlock.
pub async fn lock_live_members(
    db: &mut PgConnection,
    rollout: RolloutId,
) -> sqlx::Result<Vec<Upgrade>> {
    select!(
        "where rollout_id = $1 and outcome is null order by u.id for no key update of u",
        rollout.0
    )
    .fetch_all(db)
    .await
}

/// Everyone who requested this upgrade, an earlier upgrade that it retries, or a waiver in one of
/// them, either directly or through a rollout.
pub async fn requesters(db: impl PgExecutor<'_>, id: UpgradeId) -> sqlx::Result<Vec<Actor>> {
    sqlx::query!(
        r#"with recursive
               tries as (select * from upgrades where id = $1
                         union all select u.* from upgrades u join tries on u.id = tries.retry_of),
               runs as (select id, retry_of, requested_by from rollouts where id in (select rollout_id from tries)
                        union select r.id, r.retry_of, r.requested_by from rollouts r join runs on r.id = runs.retry_of)
           select requested_by as "actor!: Json<Actor>" from tries
           union select jsonb_path_query(waivers, '$[*].signature.by') from tries
           union select requested_by from runs
           union select jsonb_path_query(
                     (select stages -> (select stage from members where rollout_id = r.id and cluster_id = tries.cluster_id)
                      from rollouts r where r.id = tries.rollout_id),
                     '$.requesters[*]')
                 from tries"#,
        id.0,
    )
    .map(|row| row.actor.0)
    .fetch_all(db)
    .await
}

/// The upgrades of these clusters that belong in a rollout's report, oldest first. They are the
/// rollout's own, and any others that ran while it was live. For a retry, that period begins at the
/// end of the rollout that it retries.
pub async fn during(
    db: impl PgExecutor<'_>,
    rollout: RolloutId,
    clusters: &[ClusterId],
) -> sqlx::Result<Vec<Upgrade>> {
    select!(
        "where cluster_id = any ($2) and (rollout_id = $1 or (
             select u.created_at < coalesce(r.finished_at, 'infinity')
                    and coalesce(u.finished_at, 'infinity') > coalesce(earlier.finished_at, r.created_at)
             from rollouts r left join rollouts earlier on earlier.id = r.retry_of where r.id = $1))
         order by u.id",
        rollout.0,
        &clusters.iter().map(|id| id.0).collect::<Vec<_>>()
    )
    .fetch_all(db)
    .await
}

#[derive(Default)]
pub struct Filter {
    pub rollout: Option<RolloutId>,
    pub cluster: Option<Name>,
    pub state: Option<State>,
    pub selector: Option<Selector>,
    pub ids: Option<Vec<UpgradeId>>,
    pub retry_of: Option<UpgradeId>,
}

/// Newest first.
pub async fn page(
    db: impl PgExecutor<'_>,
    filter: &Filter,
    within: Option<&Selector>,
    before: Option<UpgradeId>,
    limit: i64,
) -> sqlx::Result<Vec<Upgrade>> {
    let ids: Option<Vec<_>> = filter.ids.as_ref().map(|all| all.iter().map(|id| id.0).collect());
    select!(
        "where u.id < $1
         and ($2::text is null or c.name = $2)
         and ($3::text is null or state = $3)
         and ($4::text is null or all_labels @@ $4::jsonpath)
         and ($6::uuid is null or rollout_id = $6)
         and ($7::uuid[] is null or u.id = any ($7))
         and ($8::uuid is null or retry_of = $8 and cluster_id = (select cluster_id from upgrades where id = $8))
         order by u.id desc limit $5",
        before.map_or(Uuid::max(), |id| id.0),
        filter.cluster.as_ref().map(Name::as_str),
        as_text(filter.state.as_ref()),
        predicate([within, filter.selector.as_ref()]),
        limit,
        filter.rollout.map(|id| id.0),
        ids.as_deref(),
        filter.retry_of.map(|id| id.0)
    )
    .fetch_all(db)
    .await
}

/// Counts upgrades by state, and by the wait code or error code of those that are waiting or need
/// attention.
pub async fn count(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<(State, Option<String>, i64)>> {
    sqlx::query!(
        r#"select state, case state when 'waiting' then wait when 'needs_attention' then error end ->> 'code' as code,
                  count(*) as "count!"
           from upgrades group by 1, 2"#
    )
    .try_map(|row| Ok((parse(row.state)?, row.code, row.count)))
    .fetch_all(db)
    .await
}
