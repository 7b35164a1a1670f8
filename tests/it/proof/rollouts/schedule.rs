//! The schedule that a seed generates: a few clusters in stages, and a sequence of actions.

use fastrand::Rng;
use kratchet::engine::Boundary;
use strum::VariantArray;

use super::trouble::{Throttle, Trouble};
use crate::{
    contract::{ALL, Subject},
    proof::stepper::LEASE,
    rig::*,
};

#[derive(Debug)]
pub struct Schedule {
    /// The rollout's name. Its accounts and clusters are named after it.
    pub name: String,
    /// In order of stage.
    pub members: Vec<Member>,
    pub stages: Vec<Value>,
    pub before_planning: Vec<Action>,
    pub actions: Vec<Action>,
}

#[derive(Debug)]
pub struct Member {
    pub name: String,
    pub vendor: String,
    pub stage: usize,
}

/// A number is an index into the members.
#[derive(Debug, Clone)]
pub enum Action {
    /// The vendors' work ends, and every job gets a pass.
    Progress,
    /// Every job gets a pass.
    Round,
    /// Rounds in which Kratchet's rate limiter refuses each pass's first call, then its second, and
    /// so on.
    FullQueue,
    /// A round in which the worker's replica dies, if it gets this far, and loses what it has cached.
    Die(Boundary),
    Restart,
    Wait(u64),
    Throttle(usize, Throttle),
    ClearFaults,
    Break(usize, Trouble),
    Repair(usize),
    Stop(usize),
    FailWork(usize),
    Skip(usize),
    Retry,
}

impl Member {
    pub fn subject(&self) -> Subject {
        ALL.into_iter().find(|it| it.vendor() == self.vendor).unwrap()
    }
}

impl Schedule {
    pub fn of(seed: u64) -> Self {
        let (rng, name) = (&mut Rng::with_seed(seed), format!("seed-{seed}"));
        let vendors =
            [seed as usize % ALL.len(), rng.usize(..ALL.len())].map(|it| ALL[it].vendor());
        let (mut members, mut stages) = (Vec::<Member>::new(), Vec::new());
        for stage in 0..rng.usize(2..=3) {
            for _ in 0..rng.usize(1..=2) {
                let (index, vendor) = (members.len(), vendors[members.len() % 2].clone());
                members.push(Member { name: format!("{name}-{index}"), vendor, stage });
            }
            stages.push(json!({
                "name": format!("stage-{stage}"), "selector": format!("stage={stage}"),
                "max_parallel": rng.u8(1..=2), "max_failures": rng.u8(0..=2),
            }));
        }

        let (mut before_planning, mut actions) = (Vec::new(), Vec::new());
        // Half of the runs have a stage in which every member has an obstacle from the start.
        let troubled = rng.bool().then(|| rng.usize(..stages.len() - 1));
        for (index, member) in members.iter().enumerate() {
            if Some(member.stage) == troubled || rng.u8(..10) == 0 {
                let moment = if rng.bool() { &mut before_planning } else { &mut actions };
                moment.push(obstacle(rng, index, member));
            }
        }
        for _ in 0..rng.usize(12..30) {
            actions.extend(random_actions(rng, &members));
        }
        Self { name, members, stages, before_planning, actions }
    }

    pub fn order(&self) -> Value {
        json!({
            "name": self.name, "selector": format!("run={}", self.name),
            "upgrade": {"version": "1.34"}, "stages": self.stages,
        })
    }
}

fn obstacle(rng: &mut Rng, index: usize, member: &Member) -> Action {
    match rng.u8(..7) {
        0 | 1 => Action::Stop(index),
        2 | 3 => Action::Throttle(index, Throttle::EveryRead),
        4 if member.subject().reports_failure => Action::FailWork(index),
        _ => Action::Break(index, Trouble::any(rng, &member.vendor)),
    }
}

fn random_actions(rng: &mut Rng, members: &[Member]) -> Vec<Action> {
    let index = rng.usize(..members.len());
    let throttle = Throttle::Checks {
        times: rng.u8(1..=12),
        retry_after: rng.choice([None, None, Some(5), Some(90)]).unwrap(),
    };
    let fail_a_check = Action::Break(index, Trouble::any(rng, &members[index].vendor));
    match rng.u8(..100) {
        0..32 => vec![Action::Progress],
        32..38 => vec![Action::Round],
        38..42 => vec![Action::FullQueue],
        42..50 => vec![Action::Die(*rng.choice(Boundary::VARIANTS).unwrap())],
        50..56 => vec![Action::Wait(rng.choice([10, LEASE + 1, 200]).unwrap())],
        56..60 => vec![Action::Throttle(index, throttle)],
        60..64 => vec![Action::ClearFaults],
        64..67 => vec![fail_a_check],
        // Random actions would seldom make a check fail just as its calls are throttled. A replica
        // that has the kubeconfig cached would not even make those calls.
        67..74 => vec![fail_a_check, Action::Restart, Action::FullQueue],
        74..81 => vec![fail_a_check, Action::Restart, Action::Throttle(index, throttle)],
        81..90 => vec![Action::Repair(index)],
        90..94 => vec![Action::Skip(index)],
        _ => vec![Action::Retry],
    }
}
