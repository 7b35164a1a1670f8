//! The members of stored plans. A member may be inserted unplanned, and its result is then saved
//! once.
//!
//! As in `members`, a query states `name > ''` to be allowed any index but the primary key.

use std::{collections::HashMap, time::Duration};

use serde_json::json;
use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::{as_text, clusters, selector::predicate};
use crate::domain::{
    Candidate, Check, CheckCode, CheckStatus, ClusterId, MemberPlan, Name, Observation, PlanId,
    Selector, Time,
};

struct Row {
    plan_id: Uuid,
    cluster: Json<clusters::Row>,
    stage: i32,
    plan: Json<MemberPlan>,
    checks: Json<Vec<Check>>,
    before: Option<Json<Observation>>,
}

/// The candidate's cluster has its current labels, but the observation from when it was planned.
fn candidate(row: Row) -> sqlx::Result<Candidate> {
    let mut cluster = clusters::cluster(row.cluster.0)?;
    cluster.observed = row.before.map_or(cluster.observed, |it| it.0);
    Ok(Candidate {
        cluster,
        stage: row.stage as usize,
        plan: MemberPlan { checks: row.checks.0, ..row.plan.0 },
    })
}

macro_rules! select {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Row,
            r#"select plan_id, stage, plan as "plan: _", checks as "checks: _", before as "before: _",
                      (select to_json(it) from (
                           select c.*, (select id from upgrades where cluster_id = c.id and outcome is null) as live_upgrade
                           from clusters c where c.id = m.cluster_id) it) as "cluster!: _"
               from plan_members m "# + $rest
            $(, $arg)*
        )
    };
}

/// A cluster that has been chosen for a stage, and of which nothing more has been read.
pub struct Chosen {
    pub cluster: ClusterId,
    pub name: Name,
    pub account: Name,
    pub stage: usize,
}

/// Inserts members that are all unplanned. `insert` explains `place`.
pub async fn insert_chosen(
    db: &mut PgConnection,
    plan: PlanId,
    members: &[Chosen],
) -> sqlx::Result<()> {
    let mut places: HashMap<&Name, i32> = HashMap::new();
    for part in members.chunks(10_000) {
        let places =
            part.iter().map(|it| *places.entry(&it.account).and_modify(|n| *n += 1).or_insert(1));
        sqlx::query!(
            "insert into plan_members (plan_id, cluster_id, name, account, place, stage, phase, plan, checks)
             select $1, it.*, 'unplanned', $7, '[]'
             from unnest($2::uuid[], $3::text[], $4::text[], $5::integer[], $6::integer[]) as it",
            plan.0,
            &part.iter().map(|it| it.cluster.0).collect::<Vec<_>>(),
            &part.iter().map(|it| it.name.as_str()).collect::<Vec<_>>() as &[&str],
            &part.iter().map(|it| it.account.as_str()).collect::<Vec<_>>() as &[&str],
            &places.collect::<Vec<_>>(),
            &part.iter().map(|it| it.stage as i32).collect::<Vec<_>>(),
            Json(MemberPlan::default()) as _,
        )
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}

pub async fn insert(
    db: &mut PgConnection,
    plan: PlanId,
    members: &[Candidate],
) -> sqlx::Result<()> {
    // `place` numbers each account's unplanned members within this plan. `due` sorts by it, which
    // interleaves plans, so that a small plan does not wait behind a large one.
    let mut places: HashMap<Name, u32> = HashMap::new();
    // Insert in chunks. Building and sending one huge JSON value could leave the transaction idle
    // for longer than `idle_in_transaction_session_timeout`.
    for part in members.chunks(200) {
        let row = |member: &Candidate| {
            let Candidate { cluster, stage, plan: own } = member;
            let place = places.entry(cluster.account.clone()).or_default();
            *place += u32::from(member.is_unplanned());
            json!({
                "plan_id": plan.0, "cluster_id": cluster.id.0, "name": cluster.name, "account": cluster.account,
                "place": *place, "stage": stage, "phase": own.phase(), "plan": own, "checks": own.checks,
                "before": cluster.observed,
            })
        };
        let rows: serde_json::Value = part.iter().map(row).collect();
        sqlx::query!(
            "insert into plan_members (plan_id, cluster_id, name, account, place, stage, phase, plan, checks, before)
             select plan_id, cluster_id, name, account, place, stage, phase, plan, checks, before
             from jsonb_populate_recordset(null::plan_members, $1)",
            rows,
        )
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}

/// Saves a member's result, unless it already has one. A stalled worker can finish planning a
/// member after another worker has taken over and completed the plan. Its late result must not
/// change a plan whose hash someone may have reviewed.
pub async fn save_planned(
    db: impl PgExecutor<'_>,
    plan: PlanId,
    member: &Candidate,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update plan_members set phase = $3, plan = $4, checks = $5, before = $6, retry_at = null, wait = null
         where plan_id = $1 and cluster_id = $2 and phase = 'unplanned'",
        plan.0,
        member.cluster.id.0,
        member.plan.phase().to_string(),
        Json(&member.plan) as _,
        Json(&member.plan.checks) as _,
        Json(&member.cluster.observed) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn postpone(
    db: impl PgExecutor<'_>,
    plan: PlanId,
    member: &Candidate,
    delay: Duration,
    why: &str,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update plan_members set retry_at = now() + make_interval(secs => $3), wait = $4
         where plan_id = $1 and cluster_id = $2 and phase = 'unplanned'",
        plan.0,
        member.cluster.id.0,
        delay.as_secs_f64(),
        why,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The account's members that should be planned next, across all plans.
pub async fn due(
    db: impl PgExecutor<'_>,
    account: &Name,
    limit: i64,
) -> sqlx::Result<Vec<(PlanId, Candidate)>> {
    select!(
        "where account = $1 and phase = 'unplanned' and name > '' and (retry_at is null or retry_at <= now())
         order by place limit $2",
        account.as_str(),
        limit
    )
    .try_map(|row| Ok((PlanId(row.plan_id), candidate(row)?)))
    .fetch_all(db)
    .await
}

/// When the account's next unplanned member is due, or `None` if it has none.
pub async fn next_due(db: impl PgExecutor<'_>, account: &Name) -> sqlx::Result<Option<Time>> {
    sqlx::query_scalar!(
        "select min(coalesce(retry_at, now())) from plan_members where account = $1 and phase = 'unplanned' and name > ''",
        account.as_str()
    )
    .fetch_one(db)
    .await
}

pub async fn are_all_planned(db: impl PgExecutor<'_>, plan: PlanId) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"select not exists (select from plan_members where plan_id = $1 and phase = 'unplanned' and name > '') as "are_all!""#,
        plan.0
    )
    .fetch_one(db)
    .await
}

pub struct Progress {
    pub planned: i64,
    pub total: i64,
    /// Whether the plan has members that the selector leaves out.
    pub is_partial: bool,
    pub wait: Option<String>,
}

pub async fn progress(
    db: impl PgExecutor<'_>,
    plan: PlanId,
    within: Option<&Selector>,
) -> sqlx::Result<Progress> {
    sqlx::query_as!(
        Progress,
        r#"select count(*) filter (where is_seen and phase <> 'unplanned') as "planned!",
                  count(*) filter (where is_seen) as "total!",
                  coalesce(bool_or(not is_seen), false) as "is_partial!",
                  min(wait) filter (where is_seen) as wait
           from (select phase, wait,
                        $2::text is null or (select all_labels @@ (select $2::jsonpath) from clusters where id = cluster_id) as is_seen
                 from plan_members where plan_id = $1 offset 0) members"#,
        plan.0,
        predicate([within]),
    )
    .fetch_one(db)
    .await
}

#[derive(Default)]
pub struct Filter {
    pub stage: Option<usize>,
    pub blocked: Option<bool>,
    /// If `check_status` is also set, one and the same check has to match both.
    pub check: Option<CheckCode>,
    pub check_status: Option<CheckStatus>,
}

/// Sorted by name.
pub async fn page(
    db: impl PgExecutor<'_>,
    plan: PlanId,
    filter: &Filter,
    within: Option<&Selector>,
    after: Option<&Name>,
    limit: i64,
) -> sqlx::Result<Vec<Candidate>> {
    select!(
        "where plan_id = $1 and name > $2 and name > ''
           and ($3::integer is null or stage = $3)
           and ($4::bool is null or (phase <> 'unplanned' and (phase = 'blocked') = $4))
           and (($5::text is null and $6::text is null)
                or checks @> jsonb_build_array(jsonb_strip_nulls(jsonb_build_object('code', $5, 'status', $6))))
           and ($7::text is null or (select all_labels @@ (select $7::jsonpath) from clusters where id = cluster_id))
         order by name limit $8",
        plan.0,
        after.map_or("", Name::as_str),
        filter.stage.map(|stage| stage as i32),
        filter.blocked,
        as_text(filter.check.as_ref()),
        as_text(filter.check_status.as_ref()),
        predicate([within]),
        limit
    )
    .try_map(candidate)
    .fetch_all(db)
    .await
}
