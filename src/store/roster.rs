//! Reads as many of a rollout's members as its next decision needs.
//!
//! Most members of a large rollout are alike to the planner: they have succeeded, are running, or are
//! far back in the queue. So one of them stands for the rest, and the cost of a pass does not grow
//! with the rollout. The caller must hold the rollout's lock, so that the counts and the members agree.

use std::collections::BTreeSet;

use sqlx::{PgConnection, types::Json};

use super::parse;
use crate::domain::{AllLabels, ClusterId, Failure, MemberState, MemberSummary, RolloutId};

/// Which members are read one by one. The others are represented by the first few of their stage and
/// state, whose labels and waivers say nothing about the rest.
#[derive(Clone, Copy)]
pub enum Focus {
    /// None, where only the numbers matter.
    Counts,
    /// This many of the earliest stage's pending members, and if `with_running` all that are running.
    Queue {
        depth: i64,
        with_running: bool,
    },
    Stage(usize),
}

pub struct Roster {
    /// Sorted by name.
    pub members: Vec<MemberSummary>,
    /// Whether the queue is longer than the depth that was asked for.
    pub has_unread_queue: bool,
}

/// As many members as an error message names.
const NAMED: i64 = 3;
/// Of the members that differ in nothing but their names, one more is kept than a pass can start. That
/// tells the pass that there are more to start.
const ALIKE: i64 = MOST_STARTS as i64 + 1;
/// The most members that one transaction starts, to keep it short. The next pass starts the rest.
pub const MOST_STARTS: usize = 100;

/// The members of one stage that have one value of `members.standing`.
struct Group {
    stage: i32,
    standing: String,
    members: i64,
}

/// Each member has only those of its labels that are in `label_keys`.
pub async fn read(
    tx: &mut PgConnection,
    rollout: RolloutId,
    focus: Focus,
    label_keys: &BTreeSet<String>,
) -> sqlx::Result<Roster> {
    let groups = sqlx::query_as!(
        Group,
        "select stage, standing, members from member_counts where rollout_id = $1 and members > 0 order by stage",
        rollout.0
    );
    let groups = groups.fetch_all(&mut *tx).await?;
    let queue = groups.iter().find(|it| it.standing == "pending");
    let depth_of = |group: &Group| match (focus, group.standing.as_str()) {
        (Focus::Queue { with_running: true, .. }, "started") => i64::MAX,
        (Focus::Stage(stage), _) if group.stage as usize == stage => i64::MAX,
        (Focus::Queue { depth, .. }, "pending")
            if queue.is_some_and(|it| it.stage == group.stage) =>
        {
            depth
        }
        _ => NAMED,
    };

    let mut rows = sqlx::query!(
        // A started member whose upgrade is waiting keeps the state `waiting` here. If the
        // rollout's own pause caused the wait, the member must not look as though it had been
        // paused itself.
        r#"with chosen as (
               select cluster_id
               from unnest($2::integer[], $3::text[], $4::bigint[]) as wanted (stage, standing, depth),
                    lateral (select unnest((array_agg(cluster_id order by name))[:$6::bigint::integer]) as cluster_id
                             from (select cluster_id, name, is_amended, upgrade_id from members m
                                   where (m.rollout_id, m.stage, m.standing) = ($1, wanted.stage, wanted.standing) and name > ''
                                     and (m.standing <> 'started' or (select state = 'running' from upgrades where id = upgrade_id))
                                   order by name limit depth) m
                             group by is_amended,
                                      (select id from upgrades where cluster_id = m.cluster_id and outcome is null) is distinct from upgrade_id,
                                      case when cardinality($5::text[]) > 0 then (
                                          select array(select all_labels ->> key from unnest($5) as key)::text collate "C"
                                          from clusters where id = m.cluster_id) end) it
               union
               select cluster_id from exceptional_members where rollout_id = $1),
           described as (
               select m.cluster_id, name, stage, standing, coalesce(u.state, usual_state(standing)) as state,
                      case when phase = 'blocked' then plan #> '{blockers,0}' else u.error - 'vendor' end as cause,
                      is_amended and (u.approval @> '{"is_favourable": true}') is not true as is_amended,
                      coalesce(case when cardinality($5::text[]) > 0 then (
                          select jsonb_object_agg(key, all_labels -> key) from clusters, unnest($5) as key
                          where id = m.cluster_id and all_labels ? key) end, '{}') as labels,
                      (select id from upgrades where cluster_id = m.cluster_id and outcome is null
                                                 and id is distinct from upgrade_id) is not null as is_taken
               from chosen,
                    lateral (select * from members where rollout_id = $1 and cluster_id = chosen.cluster_id offset 0) m
                    left join lateral (
                        select case when phase = 'started' and state = 'waiting' then state else member_state(phase, it) end as state,
                               error, approval
                        from upgrades it where id = upgrade_id offset 0) u on true)
           select cluster_id as "cluster_id!", name as "name!", stage as "stage!", standing as "standing!", state as "state!",
                  cause as "cause: Json<Failure>", is_amended as "is_amended!", labels as "labels!: Json<AllLabels>",
                  is_taken as "is_taken!", case when place = $6 then alike - place + 1 else 1 end as "stands_for!"
           from (select *, row_number() over (kind order by name) as place, count(*) over kind as alike
                 from described
                 window kind as (partition by stage, standing, state, cause ->> 'code', is_amended, is_taken, labels::text collate "C")) it
           where place <= $6 order by name"#,
        rollout.0,
        &groups.iter().map(|it| it.stage).collect::<Vec<_>>(),
        &groups.iter().map(|it| it.standing.clone()).collect::<Vec<_>>(),
        &groups.iter().map(depth_of).collect::<Vec<_>>(),
        &label_keys.iter().cloned().collect::<Vec<_>>(),
        ALIKE,
    )
    .fetch_all(tx)
    .await?;

    for Group { stage, standing, members } in &groups {
        let mut own: Vec<_> =
            rows.iter_mut().filter(|it| it.stage == *stage && it.standing == *standing).collect();
        let unread = members - own.iter().map(|it| it.stands_for).sum::<i64>();
        // Every member whose upgrade is not running has been read.
        let running = MemberState::Running.to_string();
        match own.iter_mut().rfind(|it| standing != "started" || it.state == running) {
            Some(last) if unread > 0 => last.stands_for += unread,
            _ if unread == 0 => {}
            _ => {
                let fault = format!("the count of {standing} members of {rollout} is wrong");
                return Err(sqlx::Error::Protocol(fault));
            }
        }
    }

    let members = rows.into_iter().map(|row| {
        Ok(MemberSummary {
            cluster: ClusterId(row.cluster_id),
            name: parse(row.name)?,
            stage: row.stage as usize,
            state: parse(row.state)?,
            cause: row.cause.map(|it| it.0),
            is_unplanned: row.standing == "unplanned",
            is_amended: row.is_amended,
            labels: row.labels.0,
            is_taken: row.is_taken,
            stands_for: row.stands_for as usize,
        })
    });
    Ok(Roster {
        members: members.collect::<sqlx::Result<_>>()?,
        has_unread_queue: queue.is_some_and(|it| it.members > depth_of(it)),
    })
}
