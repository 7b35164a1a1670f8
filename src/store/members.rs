//! A rollout's members. They change only under their rollout's lock.

use serde_json::json;
use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::{as_text, parse, selector::predicate};
use crate::domain::{
    AllLabels, ClusterId, Failure, Member, MemberPlan, MemberState, Name, Observation, RolloutId,
    Selector, Signature, Standing, Turn, UpgradeId, Wait,
};

struct Row {
    cluster_id: Uuid,
    cluster: String,
    stage: i32,
    phase: String,
    plan: Json<MemberPlan>,
    upgrade_id: Option<Uuid>,
    skipped: Option<Json<Signature>>,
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
            r#"select m.cluster_id, c.name as cluster, stage, phase, plan as "plan: _", upgrade_id,
                      skipped as "skipped: _", before as "before: _", after as "after: _",
                      member_state(phase, u) as "state!", wait as "wait?: _", error as "error?: _"
               from members m join clusters c on c.id = m.cluster_id left join upgrades u on u.id = upgrade_id
               where m.rollout_id = $1 "# + $rest,
            $rollout.0
            $(, $arg)*
        )
        .try_map(member)
    };
}

/// Inserts members, or stores what has changed in them.
pub async fn save(
    db: &mut PgConnection,
    rollout: RolloutId,
    members: &[Member],
) -> sqlx::Result<()> {
    let row = |it: &Member| {
        json!({
            "rollout_id": rollout.0, "cluster_id": it.cluster_id.0, "stage": it.stage, "phase": it.phase,
            "plan": it.plan, "upgrade_id": it.upgrade.map(|id| id.0), "skipped": it.skipped,
            "before": it.before, "after": it.after,
        })
    };
    // In parts, since a transaction that is idle for as long as one huge text takes is cut off.
    for part in members.chunks(200) {
        sqlx::query!(
            "insert into members select * from jsonb_populate_recordset(null::members, $1)
             on conflict (rollout_id, cluster_id) do update
                 set (phase, plan, upgrade_id, skipped, before, after) =
                     (excluded.phase, excluded.plan, excluded.upgrade_id, excluded.skipped, excluded.before, excluded.after)",
            part.iter().map(row).collect::<serde_json::Value>(),
        )
        .execute(&mut *db)
        .await?;
    }
    Ok(())
}

pub async fn cancel_pending(db: &mut PgConnection, rollout: RolloutId) -> sqlx::Result<()> {
    let cancelled = sqlx::query!(
        "update members set phase = 'cancelled' where rollout_id = $1 and phase = 'pending'",
        rollout.0
    );
    cancelled.execute(db).await.map(drop)
}

/// Keeps, for the report, each cluster as the upgrade that has just ended left it.
pub async fn note_results(db: &mut PgConnection, rollout: RolloutId) -> sqlx::Result<()> {
    sqlx::query!(
        "update members m set after = c.observed from upgrades u, clusters c
         where m.rollout_id = $1 and after is null and upgrade_id is not null
           and u.id = upgrade_id and outcome is not null and c.id = m.cluster_id",
        rollout.0
    )
    .execute(db)
    .await?;
    Ok(())
}

/// In order of name.
pub async fn standings(db: impl PgExecutor<'_>, rollout: RolloutId) -> sqlx::Result<Vec<Standing>> {
    sqlx::query!(
        // A wait that a pause of the rollout caused is not the member's own pause.
        r#"select m.cluster_id, stage, all_labels as "labels: Json<AllLabels>",
                  case when phase = 'started' and u.state = 'waiting' then u.state else member_state(phase, u) end as "state!",
                  exists (select from upgrades live
                          where live.cluster_id = c.id and live.outcome is null
                            and (live.id is distinct from upgrade_id or phase = 'skipped')) as "is_taken!"
           from members m join clusters c on c.id = m.cluster_id left join upgrades u on u.id = upgrade_id
           where m.rollout_id = $1 order by c.name"#,
        rollout.0,
    )
    .try_map(|row| {
        Ok(Standing {
            cluster: ClusterId(row.cluster_id),
            stage: row.stage as usize,
            state: parse(row.state)?,
            labels: row.labels.0,
            is_taken: row.is_taken,
        })
    })
    .fetch_all(db)
    .await
}

pub async fn turn(db: impl PgExecutor<'_>, upgrade: UpgradeId) -> sqlx::Result<Option<Turn>> {
    sqlx::query_as!(
        Turn,
        r#"select phase <> 'parked' as "has_come!", pause_requested as is_paused,
                  stages -> stage @> '{"approval": {"is_favourable": true}}' as "is_approved!"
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

#[derive(Default)]
pub struct Filter {
    pub cluster: Option<Name>,
    pub stage: Option<usize>,
    pub states: Option<Vec<MemberState>>,
}

/// In order of name; with no `limit`, all of them.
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
        "and c.name > $2
         and ($3::text is null or c.name = $3)
         and ($4::integer is null or stage = $4)
         and ($5::text[] is null or member_state(phase, u) = any ($5))
         and ($6::text is null or all_labels @@ (select $6::jsonpath))
         order by c.name limit $7",
        after.map_or("", Name::as_str),
        as_text(filter.cluster.as_ref()),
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

/// By rollout, stage and state.
pub async fn count(
    db: impl PgExecutor<'_>,
    rollouts: &[Uuid],
    within: Option<&Selector>,
) -> sqlx::Result<Vec<(RolloutId, (usize, MemberState, u32))>> {
    sqlx::query!(
        r#"select m.rollout_id, stage, member_state(phase, u) as "state!", count(*) as "count!"
           from members m left join clusters c on c.id = m.cluster_id left join upgrades u on u.id = upgrade_id
           where m.rollout_id = any ($1) and ($2::text is null or all_labels @@ $2::jsonpath)
           group by 1, 2, 3"#,
        rollouts,
        predicate([within]),
    )
    .try_map(|row| Ok((RolloutId(row.rollout_id), (row.stage as usize, parse(row.state)?, row.count as u32))))
    .fetch_all(db)
    .await
}
