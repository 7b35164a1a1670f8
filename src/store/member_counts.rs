//! Counts of a rollout's members, which the database keeps as the members change.

use sqlx::PgExecutor;
use uuid::Uuid;

use super::{parse, selector::predicate};
use crate::domain::{MemberState, RolloutId, Selector};

/// Counts members by rollout, stage and state. Only a selector makes this read every member.
pub async fn by_state(
    db: impl PgExecutor<'_>,
    rollouts: &[Uuid],
    within: Option<&Selector>,
) -> sqlx::Result<Vec<(RolloutId, (usize, MemberState, u32))>> {
    sqlx::query!(
        r#"select rollout_id as "rollout_id!", stage as "stage!", state as "state!", sum(members)::bigint as "count!"
           from (select rollout_id, stage, usual_state(standing) as state, members from member_counts
                 where rollout_id = any ($1) and $2::text is null
                 union all
                 select rollout_id, stage, moved.*
                 from exceptional_members, lateral (values (usual_state(standing), -1), (state, 1)) moved
                 where rollout_id = any ($1) and $2 is null
                 union all
                 select m.rollout_id, stage, member_state(phase, u), 1
                 from members m join clusters c on c.id = m.cluster_id left join upgrades u on u.id = upgrade_id
                 where m.rollout_id = any ($1) and $2 is not null and all_labels @@ $2::jsonpath) counts
           group by 1, 2, 3 having sum(members) > 0"#,
        rollouts,
        predicate([within]),
    )
    .try_map(|row| Ok((RolloutId(row.rollout_id), (row.stage as usize, parse(row.state)?, row.count as u32))))
    .fetch_all(db)
    .await
}
