//! Estimates when a rollout will end, assuming that every step takes a typical time and that
//! nothing waits for an operator.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, HashMap},
    time::Duration,
};

use chrono::Datelike;

use super::durations::{self, ASSUMED};
use crate::domain::{
    AllLabels, ApplicableRules, Calendar, Candidate, Forecast, MeasuredTime, Name, PastSupport,
    PlanCounts, RolloutOrder, Support, Time,
};

/// RFC 3339 cannot represent a later year, so anything that would end after it has no forecast.
const LAST_YEAR: i32 = 9999;

/// What a forecast starts from.
pub struct Outset {
    pub calendar: Calendar,
    pub measured: Vec<MeasuredTime>,
    pub now: Time,
}

pub struct Forecaster {
    outset: Outset,
    label_keys: BTreeSet<String>,
    /// Numbers each set of values for `label_keys`. Members that share one have the same rules.
    schedules: HashMap<AllLabels, usize>,
    vendors: BTreeSet<String>,
    /// For each stage, the members that have steps.
    moving: Vec<Vec<Moving>>,
    blocked: Vec<Supported>,
}

struct Moving {
    schedule: usize,
    /// Its value of the stage's `one_at_a_time_by` label.
    group: Option<String>,
    steps: Vec<Duration>,
    support: Option<Supported>,
}

struct Supported {
    cluster: Name,
    support: Support,
}

impl Forecaster {
    pub fn new(stages: usize, outset: Outset) -> Self {
        Self {
            label_keys: outset.calendar.label_keys(),
            outset,
            schedules: HashMap::new(),
            vendors: BTreeSet::new(),
            moving: (0..stages).map(|_| Vec::new()).collect(),
            blocked: Vec::new(),
        }
    }

    pub fn add(&mut self, member: &Candidate, mut labels: AllLabels, group: Option<String>) {
        let Candidate { cluster, stage, plan } = member;
        let support =
            || Some(Supported { cluster: cluster.name.clone(), support: cluster.support()? });
        self.vendors.insert(cluster.vendor.clone());
        if !plan.blockers.is_empty() {
            self.blocked.extend(support());
        }
        if plan.steps.is_empty() {
            return;
        }
        labels.retain(|key, _| self.label_keys.contains(key));
        let next_schedule = self.schedules.len();
        let schedule = *self.schedules.entry(labels).or_insert(next_schedule);
        let steps = plan.steps.iter().map(|step| {
            let measured = self.outset.measured.iter().filter(|it| it.vendor == cluster.vendor);
            durations::expected(step, &plan.steps, &cluster.observed, measured)
        });
        self.moving[*stage].push(Moving {
            schedule,
            group,
            steps: steps.collect(),
            support: support(),
        });
    }

    pub fn finish(self, order: &RolloutOrder, counts: &[PlanCounts]) -> Forecast {
        let Outset { calendar, mut measured, now } = self.outset;
        measured.retain(|it| self.vendors.contains(&it.vendor));
        let mut forecast = Forecast {
            stage_ends: Vec::new(),
            past_support: Vec::new(),
            more_past_support: 0,
            assumed: ASSUMED,
            measured,
        };
        let mut schedules: Vec<_> = self.schedules.into_iter().collect();
        schedules.sort_by_key(|(_, index)| *index);
        let rules = |(labels, _)| calendar.applicable_rules(&labels, &order.upgrade.terms);
        let schedules: Vec<_> = schedules.into_iter().map(rules).collect();

        let mut start = Some(now);
        for ((stage, counts), moving) in order.stages.iter().zip(counts).zip(&self.moving) {
            let limit = stage.max_parallel.of(counts.members);
            for (member, finish) in simulate_stage(limit, moving, &schedules, start) {
                start = start.zip(finish).map(|(last, finish)| last.max(finish));
                forecast
                    .past_support
                    .extend(member.support.as_ref().and_then(|it| it.past(finish)));
            }
            start = start.map(|finished| finished + stage.soak);
            forecast.stage_ends.push(start);
        }
        let late = self.blocked.iter().filter_map(|it| it.past(start));
        forecast.past_support.extend(late.map(|it| PastSupport { finish: None, ..it }));
        forecast
    }
}

/// Simulates one stage with `limit` parallel slots, and returns when each member would finish.
/// Members whose maintenance windows open first go first, and each takes the earliest free slot.
fn simulate_stage<'a>(
    limit: usize,
    members: &'a [Moving],
    schedules: &[ApplicableRules],
    start: Option<Time>,
) -> Vec<(&'a Moving, Option<Time>)> {
    let Some(start) = start else {
        return members.iter().map(|member| (member, None)).collect();
    };
    let mut slots = BinaryHeap::from(vec![Reverse(start); limit.min(members.len())]);
    let (mut opens, mut seen) = (HashMap::new(), HashMap::<&str, usize>::new());
    let queued = members.iter().map(|member| {
        let Moving { schedule, group, .. } = member;
        let opens = *opens.entry(schedule).or_insert_with(|| schedules[*schedule].next_open(start));
        let rank =
            group.as_ref().map_or(1, |it| *seen.entry(it).and_modify(|n| *n += 1).or_insert(1));
        ((opens, rank), member)
    });
    let mut queued: Vec<_> = queued.collect();
    queued.sort_by_key(|(order, _)| *order);

    let mut groups_free: HashMap<&String, Time> = HashMap::new();
    let finishes = queued.into_iter().map(|(_, member)| {
        let finish = slots.peek_mut().and_then(|mut slot| {
            let group_free = member.group.as_ref().and_then(|it| groups_free.get(it));
            let ready = slot.0.max(*group_free.unwrap_or(&start));
            let step = |time, duration: &Duration| {
                let end = schedules[member.schedule].next_open(time)? + *duration;
                (end.year() <= LAST_YEAR).then_some(end)
            };
            *slot = Reverse(member.steps.iter().try_fold(ready, step)?);
            Some(slot.0)
        });
        groups_free.extend(member.group.as_ref().zip(finish));
        (member, finish)
    });
    finishes.collect()
}

impl Supported {
    fn past(&self, finish: Option<Time>) -> Option<PastSupport> {
        let Self { cluster, support } = self;
        finish.is_none_or(|finish| support.ends < finish.date_naive()).then(|| PastSupport {
            cluster: cluster.clone(),
            support_ends: support.is_exact.then_some(support.ends),
            finish,
        })
    }
}
