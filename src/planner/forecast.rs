//! Estimates when a rollout will end, assuming that every step takes a typical time and that
//! nothing waits for an operator.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    time::Duration,
};

use chrono::Datelike;

use crate::domain::{
    ApplicableRules, Assumptions, Calendar, Candidate, Forecast, Observation, PastSupport,
    RolloutOrder, Stage, Step, Time,
};

/// Round figures, not measurements.
const ASSUMED: Assumptions = Assumptions {
    control_plane: Duration::from_mins(15),
    node: Duration::from_mins(5),
    addon: Duration::from_mins(2),
    nodes_if_unknown: 3,
};

/// Caps a step's estimate, so that an absurd node count from a vendor cannot overflow a date.
const MAX_STEP_DURATION: Duration = Duration::from_hours(90 * 24);
/// RFC 3339 cannot represent a later year, so anything that would end after it has no forecast.
const LAST_YEAR: i32 = 9999;

pub fn forecast(
    order: &RolloutOrder,
    members: &[Candidate],
    calendar: &Calendar,
    now: Time,
) -> Forecast {
    let mut forecast =
        Forecast { stage_ends: Vec::new(), past_support: Vec::new(), assumed: ASSUMED };
    let mut start = Some(now);
    for (index, stage) in order.stages.iter().enumerate() {
        let moving = members.iter().filter(|it| it.stage == index && !it.plan.steps.is_empty());
        let guards = |it: &Candidate| {
            calendar.applicable_rules(&it.cluster.all_labels(), &order.upgrade.terms)
        };
        let limit = stage.max_parallel.of(members.iter().filter(|it| it.stage == index).count());
        let finishes =
            simulate_stage(stage, limit, moving.map(|it| (it, guards(it))).collect(), start);
        for (member, finish) in finishes {
            start = start.zip(finish).map(|(last, finish)| last.max(finish));
            forecast.past_support.extend(past_support(member, finish));
        }
        start = start.map(|finished| finished + stage.soak);
        forecast.stage_ends.push(start);
    }
    let blocked = members.iter().filter(|it| !it.plan.blockers.is_empty());
    let late = blocked.filter_map(|member| past_support(member, start));
    forecast.past_support.extend(late.map(|it| PastSupport { finish: None, ..it }));
    forecast
}

/// Simulates one stage with `limit` parallel slots, and returns when each member would finish.
/// Members whose maintenance windows open first go first, and each takes the earliest free slot.
fn simulate_stage<'a>(
    stage: &Stage,
    limit: usize,
    members: Vec<(&'a Candidate, ApplicableRules)>,
    start: Option<Time>,
) -> Vec<(&'a Candidate, Option<Time>)> {
    let Some(start) = start else {
        return members.into_iter().map(|(member, _)| (member, None)).collect();
    };
    let mut slots = BinaryHeap::from(vec![Reverse(start); limit.min(members.len())]);
    let mut seen: HashMap<_, usize> = HashMap::new();
    let queued = members.into_iter().map(|(member, guards)| {
        let key = stage.one_at_a_time_by.as_ref();
        let group = key.and_then(|key| member.cluster.all_labels().remove(key.as_str()));
        let rank =
            group.clone().map_or(1, |it| *seen.entry(it).and_modify(|n| *n += 1).or_insert(1));
        ((guards.next_open(start), rank), member, guards, group)
    });
    let mut queued: Vec<_> = queued.collect();
    queued.sort_by_key(|(order, ..)| *order);

    let mut groups_free: HashMap<String, Time> = HashMap::new();
    let finishes = queued.into_iter().map(|(_, member, guards, group)| {
        let finish = slots.peek_mut().and_then(|mut slot| {
            let group_free = group.as_ref().and_then(|it| groups_free.get(it));
            let ready = slot.0.max(*group_free.unwrap_or(&start));
            let step = |time, step| {
                let end = guards.next_open(time)? + step_duration(step, &member.cluster.observed);
                (end.year() <= LAST_YEAR).then_some(end)
            };
            *slot = Reverse(member.plan.steps.iter().try_fold(ready, step)?);
            Some(slot.0)
        });
        groups_free.extend(group.zip(finish));
        (member, finish)
    });
    finishes.collect()
}

fn step_duration(step: &Step, observed: &Observation) -> Duration {
    let rolled = observed.pools.iter().filter(|pool| step.rolls(&pool.name));
    let rolls = rolled.map(|pool| {
        pool.soak.saturating_add(ASSUMED.node * pool.nodes.unwrap_or(ASSUMED.nodes_if_unknown))
    });
    let own = match step {
        Step::Cluster { .. } | Step::ControlPlane { .. } => ASSUMED.control_plane,
        Step::Addon { .. } => ASSUMED.addon,
        Step::NodePool { .. } | Step::NodeImage { .. } => Duration::ZERO,
    };
    rolls.fold(own, Duration::saturating_add).min(MAX_STEP_DURATION)
}

fn past_support(member: &Candidate, finish: Option<Time>) -> Option<PastSupport> {
    let support = member.cluster.support()?;
    finish.is_none_or(|finish| support.ends < finish.date_naive()).then(|| PastSupport {
        cluster: member.cluster.name.clone(),
        support_ends: support.is_exact.then_some(support.ends),
        finish,
    })
}
