//! The image releases and add-on versions that the members of a plan or a rollout share.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::{PgConnection, PgExecutor, types::Json};

use crate::domain::{Pins, PlanId, Release, RolloutId};

/// By vendor.
pub type SharedPins = BTreeMap<String, Pins>;

/// Locks a plan and returns the pins that its members have chosen so far. If none has chosen yet,
/// returns the pins of the plan's rollout.
///
/// Workers for different accounts plan members of one plan at the same time, and the first to need
/// an image release pins it for all. Without the lock, two could each find no pin and choose
/// different releases. With it, the second waits and then sees the first one's pin.
pub async fn lock(db: &mut PgConnection, plan: PlanId) -> sqlx::Result<SharedPins> {
    let row = sqlx::query!(
        r#"select pins as "pins: Json<SharedPins>", rollout_id from rollout_plans where id = $1 for no key update"#,
        plan.0
    )
    .fetch_optional(&mut *db)
    .await?;
    match row.map(|it| (it.pins, it.rollout_id)) {
        Some((Some(pins), _)) => Ok(pins.0),
        Some((None, Some(rollout))) => of_rollout(db, RolloutId(rollout)).await,
        Some((None, None)) | None => Ok(SharedPins::new()),
    }
}

pub async fn save(db: &mut PgConnection, plan: PlanId, pins: &SharedPins) -> sqlx::Result<()> {
    sqlx::query!("update rollout_plans set pins = $2 where id = $1", plan.0, Json(pins) as _)
        .execute(db)
        .await
        .map(drop)
}

/// The pins of a rollout's members, and of the earlier rollouts that it retries. Where they differ,
/// the oldest rollout wins, and within it the earliest stage.
pub async fn of_rollout(db: impl PgExecutor<'_>, rollout: RolloutId) -> sqlx::Result<SharedPins> {
    let rows = sqlx::query!(
        r#"with recursive tries as (
               select id, retry_of, 0 as age from rollouts where id = $1
               union all select r.id, r.retry_of, age + 1 from rollouts r join tries on r.id = tries.retry_of)
           select distinct age, stage, (select vendor from clusters where id = cluster_id) as "vendor!",
                  plan #> '{goal,pins}' as "pins!: Json<Pins>"
           from tries, lateral (select * from members where rollout_id = tries.id offset 0) m
           where plan #> '{goal,pins}' is not null
           order by age desc, stage, 4"#,
        rollout.0
    )
    .fetch_all(db)
    .await?;
    let mut shared = SharedPins::new();
    for row in rows {
        shared.entry(row.vendor).or_default().fill_from(&row.pins);
    }
    Ok(shared)
}

/// The image releases with which members have succeeded, either in a stage before `stage` or in an
/// earlier rollout that this one retries.
pub async fn proven(
    db: impl PgExecutor<'_>,
    rollout: RolloutId,
    stage: usize,
) -> sqlx::Result<Vec<Release>> {
    let rows = sqlx::query!(
        r#"with recursive tries as (
               select id, retry_of from rollouts where id = $1
               union all select r.id, r.retry_of from rollouts r join tries on r.id = tries.retry_of)
           select distinct coalesce(u.goal, plan -> 'goal') -> 'pins' as "pins!: Json<Pins>",
                  jsonb_path_query_array(coalesce(after, '{}'), '$.pools[*].image_release ? (@ != null)') as "running!: Json<Vec<String>>"
           from tries,
                lateral (select * from members where rollout_id = tries.id and name > ''
                                                 and stage < case when tries.id = $1 then $2 else 2147483647 end offset 0) m
                left join lateral (select goal, member_state(phase, it) as state from upgrades it where id = upgrade_id offset 0) u on true
           where coalesce(u.state, standing) = 'succeeded' and coalesce(u.goal, plan -> 'goal') ? 'pins'"#,
        rollout.0,
        stage as i32,
    )
    .fetch_all(db)
    .await?;
    let distinct: BTreeSet<_> =
        rows.iter().flat_map(|row| row.pins.proven_by(&row.running)).collect();
    Ok(distinct.into_iter().cloned().collect())
}
