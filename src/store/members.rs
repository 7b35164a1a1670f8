//! A rollout's members. Change them only while holding the rollout's lock (`rollouts::lock`), so
//! that a worker choosing which members to start cannot race with an operator's skip or retry.
//!
//! The condition `name > ''` is always true. A query states it to be allowed the indexes by name and
//! by standing.

use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::{parse, selector::predicate};
use crate::domain::{
    AllLabels, ClusterId, Failure, LabelKey, Member, MemberPlan, MemberState, Name, Observation,
    RolloutAdmission, RolloutId, Selector, Signature, UpgradeId, Wait,
};

/// The most members that one statement copies or changes, so that it stays far below its timeout.
pub(super) const BATCH: i64 = 2000;

struct Row {
    cluster_id: Uuid,
    cluster: String,
    stage: i32,
    phase: String,
    plan: Json<MemberPlan>,
    upgrade_id: Option<Uuid>,
    skipped: Option<Json<Signature>>,
    is_amended: bool,
    before: Json<Observation>,
    after: Option<Json<Observation>>,
    state: String,
    wait: Option<Json<Wait>>,
    error: Option<Json<Failure>>,
}

fn member(row: Row) -> sqlx::Result<Member> {
    Ok(Member {
        cluster_id: ClusterId(row.cluster_id),
        cluster: parse(row.cluster)?,
        stage: row.stage as usize,
        phase: parse(row.phase)?,
        plan: row.plan.0,
        upgrade: row.upgrade_id.map(UpgradeId),
        skipped: row.skipped.map(|it| it.0),
        is_amended: row.is_amended,
        before: row.before.0,
        after: row.after.map(|it| it.0),
        state: parse(row.state)?,
        wait: row.wait.map(|it| it.0),
        error: row.error.map(|it| it.0),
    })
}

macro_rules! select {
    ($rollout:expr, $rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Row,
            r#"select m.cluster_id, m.name as cluster, stage, phase, plan as "plan: _", upgrade_id,
                      skipped as "skipped: _", is_amended, before as "before: _", after as "after: _",
                      member_state(phase, u) as "state!", wait as "wait?: _", error as "error?: _"
               from members m left join upgrades u on u.id = upgrade_id
               where m.rollout_id = $1 "# + $rest,
            $rollout.0
            $(, $arg)*
        )
        .try_map(member)
    };
}

pub async fn save(db: &mut PgConnection, rollout: RolloutId, member: &Member) -> sqlx::Result<()> {
    sqlx::query!(
        "update members
         set phase = $3, plan = $4, upgrade_id = $5, skipped = $6, is_amended = $7, before = $8, after = $9,
             result = case when upgrade_id = $5 then result end
         where rollout_id = $1 and cluster_id = $2",
        rollout.0,
        member.cluster_id.0,
        member.phase.to_string(),
        Json(&member.plan) as _,
        member.upgrade.map(|id| id.0),
        member.skipped.as_ref().map(Json) as _,
        member.is_amended,
        Json(&member.before) as _,
        member.after.as_ref().map(Json) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Cancels a batch of the members that have not started, and returns whether any may be left.
pub async fn cancel_pending(db: &mut PgConnection, rollout: RolloutId) -> sqlx::Result<bool> {
    let cancelled = sqlx::query!(
        "update members set phase = 'cancelled'
         where ctid = any (array(
             select it.ctid
             from member_counts counted,
                  lateral (select ctid from members
                           where (rollout_id, stage, standing) = ($1, counted.stage, counted.standing) and name > '' offset 0) it
             where counted.rollout_id = $1 and counted.standing in ('unplanned', 'pending') and counted.members > 0
             limit $2))",
        rollout.0,
        BATCH,
    );
    Ok(cancelled.execute(db).await?.rows_affected() == BATCH as u64)
}

/// Clears `is_amended` for a stage that has just been approved, because the approval covers the
/// waivers and targets that its members have at this moment.
pub async fn clear_amended(
    db: &mut PgConnection,
    rollout: RolloutId,
    stage: usize,
) -> sqlx::Result<()> {
    let covered = sqlx::query!(
        "update members set is_amended = false where rollout_id = $1 and stage = $2 and is_amended",
        rollout.0,
        stage as i32,
    );
    covered.execute(db).await.map(drop)
}

/// For each member whose upgrade has just ended, stores how it ended. It also stores the cluster's
/// current observation as `after`, for the report.
pub async fn record_results(db: &mut PgConnection, rollout: RolloutId) -> sqlx::Result<()> {
    sqlx::query!(
        "with ended as (delete from ended_upgrades where rollout_id = $1 returning upgrade_id)
         update members m
         set result = (select member_state(m.phase, u) from upgrades u where id = m.upgrade_id),
             after = coalesce(after, (select observed from clusters where id = m.cluster_id))
         where upgrade_id = any (array(select upgrade_id from ended))",
        rollout.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Forgets the ends that came too late for their rollout, as a skipped member's can.
pub async fn prune_ended_upgrades(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    let pruned = sqlx::query!(
        "delete from ended_upgrades where (select outcome from rollouts where id = rollout_id) is not null"
    );
    pruned.execute(db).await.map(drop)
}

/// The values of the labels `keys` on every cluster that has a live upgrade from outside this
/// rollout, for `one_at_a_time_by`. Parked retries are left out, because one starts only after its
/// own rollout has made this same check.
pub async fn moving_outside(
    db: impl PgExecutor<'_>,
    rollout: RolloutId,
    keys: &[&LabelKey],
) -> sqlx::Result<Vec<AllLabels>> {
    sqlx::query!(
        r#"select distinct key as "key!", all_labels ->> key as "value!"
           from upgrades u join clusters c on c.id = u.cluster_id, unnest($2::text[]) as key
           where outcome is null and all_labels ? key
             and not exists (select from members m
                             where upgrade_id = u.id and (phase = 'parked' or (phase = 'started' and m.rollout_id = $1)))"#,
        rollout.0,
        &keys.iter().map(ToString::to_string).collect::<Vec<_>>(),
    )
    .map(|row| AllLabels::from([(row.key, row.value)]))
    .fetch_all(db)
    .await
}

/// Whether an upgrade's rollout lets it proceed. `None` if the upgrade is not a member's current
/// one.
pub async fn admission(
    db: impl PgExecutor<'_>,
    upgrade: UpgradeId,
) -> sqlx::Result<Option<RolloutAdmission>> {
    sqlx::query_as!(
        RolloutAdmission,
        r#"select phase <> 'parked' as "has_come!", pause_requested as is_paused,
                  stages -> stage @> '{"stage": {"approval": true}}' as "needs_approval!",
                  stages -> stage @> '{"approval": {"is_favourable": true}}' and not is_amended as "is_approved!"
           from members join rollouts on id = rollout_id where upgrade_id = $1"#,
        upgrade.0,
    )
    .fetch_optional(db)
    .await
}

pub async fn find(
    db: impl PgExecutor<'_>,
    rollout: RolloutId,
    cluster: ClusterId,
) -> sqlx::Result<Member> {
    select!(rollout, "and m.cluster_id = $2", cluster.0).fetch_one(db).await
}

pub async fn named(
    db: impl PgExecutor<'_>,
    rollout: RolloutId,
    cluster: &Name,
) -> sqlx::Result<Option<Member>> {
    select!(rollout, "and m.name = $2 and m.name > ''", cluster.as_str()).fetch_optional(db).await
}

#[derive(Default)]
pub struct Filter {
    pub stage: Option<usize>,
    pub states: Option<Vec<MemberState>>,
}

/// Sorted by name. With no `limit`, returns all of them.
pub async fn page(
    db: impl PgExecutor<'_>,
    rollout: RolloutId,
    filter: &Filter,
    within: Option<&Selector>,
    after: Option<&Name>,
    limit: Option<i64>,
) -> sqlx::Result<Vec<Member>> {
    let states: Option<Vec<_>> =
        filter.states.as_ref().map(|it| it.iter().map(ToString::to_string).collect());
    select!(
        rollout,
        // The test of `standing` follows from the one after it, but can use an index.
        "and m.name > $2 and m.name > ''
         and ($3::integer is null or stage = $3)
         and ($4::text[] is null
              or standing = any ($4 || '{unplanned,parked,started}') and member_state(phase, u) = any ($4))
         and ($5::text is null or m.cluster_id in (select id from clusters where all_labels @@ $5::jsonpath))
         order by m.name limit $6",
        after.map_or("", Name::as_str),
        filter.stage.map(|stage| stage as i32),
        states.as_deref(),
        predicate([within]),
        limit
    )
    .fetch_all(db)
    .await
}

pub async fn are_all_within(
    db: impl PgExecutor<'_>,
    rollout: RolloutId,
    within: &Selector,
) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"select not exists (select from members join clusters c on c.id = cluster_id
                              where rollout_id = $1 and not all_labels @@ (select $2::text::jsonpath)) as "are_all!""#,
        rollout.0,
        predicate([Some(within)]),
    )
    .fetch_one(db)
    .await
}

/// The stages of these rollouts in which some member matches `selector`.
pub async fn stages_matching(
    db: impl PgExecutor<'_>,
    rollouts: &[Uuid],
    selector: &Selector,
) -> sqlx::Result<Vec<(RolloutId, usize)>> {
    sqlx::query!(
        r#"select rollout_id, stage
           from (select distinct rollout_id, stage from member_counts where rollout_id = any ($1) and members > 0) it
           where $2::text is null
              or exists (select from members m join clusters c on c.id = m.cluster_id
                         where (m.rollout_id, m.stage) = (it.rollout_id, it.stage) and m.name > '' and all_labels @@ $2::jsonpath)
              or exists (select from member_copies copy join plan_members m using (plan_id) join clusters c on c.id = m.cluster_id
                         where (copy.rollout_id, m.stage) = (it.rollout_id, it.stage) and all_labels @@ $2::jsonpath)"#,
        rollouts,
        predicate([Some(selector)]),
    )
    .map(|row| (RolloutId(row.rollout_id), row.stage as usize))
    .fetch_all(db)
    .await
}
