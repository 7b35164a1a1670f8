//! From what is observed, offered and wanted to the steps that get there. Every function here is
//! pure, and the dry run, the real run and each later pass of the engine call the same ones.

mod addons;
mod blockers;
pub mod checks;
mod differences;
mod forecast;
mod guard;
mod halts;
mod hashes;
mod image_support;
mod images;
mod jumps;
mod menu;
pub mod outside_nodes;
mod pins;
mod pool_health;
mod projection;
mod releases;
mod resolve;
mod roll;
mod staging;
#[cfg(test)]
mod tests;
mod walk;
mod warnings;
mod waves;

use aws_lc_rs::digest;
use serde_json::{Value, json};

pub use guard::check_step;
pub use hashes::{amended_hash, hash_with_terms};
use projection::Projection;
pub use resolve::resolve_for_cluster;
pub use staging::{propose_for_member, stage_of, summarize};
pub use waves::{Surroundings, next_wave};

use crate::domain::{
    Blocker, BlockerCode, ChangedImage, Condition, Goal, History, Pins, Plan, Request, Step,
    Survey, Version,
};

/// All that is known about a cluster.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub survey: &'a Survey,
    pub history: &'a History,
    /// The steps that this upgrade has already completed.
    pub done: &'a [Step],
}

/// Conditions that a caller puts on a request.
#[derive(Debug, Default)]
pub struct Expectations {
    pub version: Option<Version>,
    pub plan_hash: Option<String>,
}

#[derive(Debug)]
pub struct Proposal {
    pub goal: Goal,
    pub plan: Plan,
    pub hash: String,
}

/// Pins a new request to a goal, and plans it.
pub fn propose(request: Request, expected: &Expectations, facts: Facts) -> Proposal {
    propose_sharing(request, expected, &Pins::default(), facts)
}

fn propose_sharing(
    request: Request,
    expected: &Expectations,
    shared: &Pins,
    facts: Facts,
) -> Proposal {
    let observed = &facts.survey.observed;
    let (goal, unresolved) = resolve::pin(request, facts.survey);
    let mut refusals = Vec::from_iter(blockers::unexpected(expected.version.as_ref(), observed));
    refusals.extend(blockers::unknown_pools(&goal.request, observed));
    refusals.extend(unresolved);

    let mut proposal = proposal(goal, shared, refusals, facts);
    let stale = expected.plan_hash.as_ref().and_then(|hash| stale_plan(hash, &proposal.hash));
    proposal.plan.blockers.extend(stale);
    proposal
}

pub fn stale_plan(reviewed: &str, hash: &str) -> Option<Blocker> {
    let message =
        "The plan is no longer the one that was reviewed. Plan again, and send the new hash.";
    (!reviewed.trim().eq_ignore_ascii_case(hash)).then(|| BlockerCode::StalePlan.because(message))
}

/// Plans what is left of an earlier upgrade's goal. Its pins stand, and what has none gets one.
pub fn propose_again(goal: Goal, facts: Facts) -> Proposal {
    proposal(goal, &Pins::default(), Vec::new(), facts)
}

/// The steps from here to `goal`. After any prefix of them, planning again gives the rest.
pub fn plan(goal: &Goal, facts: Facts) -> Plan {
    plan_unless(Vec::new(), goal, facts)
}

fn proposal(goal: Goal, shared: &Pins, refusals: Vec<Blocker>, facts: Facts) -> Proposal {
    let held = goal.pins.clone();
    let mut goal = Goal { pins: pins::filled(&held, shared, facts.survey), ..goal };
    let mut plan = plan_unless(refusals, &goal, facts);
    let needed = Projection::new(&goal, facts).map(|it| pins::needed(&held, &it, &plan));
    goal.pins = needed.unwrap_or(held);
    plan.warnings.extend(differences::of_member(&goal.pins, shared));

    let mut covered =
        vec![json!(facts.survey.observed.identity), json!(goal.resolved), json!(plan.steps)];
    covered.extend((!goal.pins.is_empty()).then(|| json!(goal.pins)));
    covered.extend(goal.request.allow_jump.then(|| json!("allow_jump")));
    Proposal { goal, plan, hash: hash_of(&covered.into()) }
}

fn hash_of(covered: &Value) -> String {
    hex::encode(&digest::digest(&digest::SHA256, covered.to_string().as_bytes()).as_ref()[..16])
}

fn plan_unless(refusals: Vec<Blocker>, goal: &Goal, facts: Facts) -> Plan {
    let mut blockers = blockers::of_cluster(&goal.request, facts.survey);
    // A vendor may not tell what it offers to a cluster that is off.
    let is_stopped = blockers.iter().any(|it| it.code == BlockerCode::ClusterStopped);
    let is_sound = |it: &Blocker| !is_stopped || it.code != BlockerCode::VersionNotOffered;
    blockers.extend(refusals.into_iter().filter(is_sound));
    blockers.extend(facts.history.holding(&facts.survey.observed).map(|attempt| {
        BlockerCode::WriteUnconfirmed.because(Condition::write_unconfirmed(&attempt.step).message)
    }));
    let Some(start) = Projection::new(goal, facts) else {
        return Plan { blockers, ..Plan::default() };
    };
    blockers.extend(blockers::on_the_way(&start));

    let (mut steps, mut changed_images) = (Vec::new(), Vec::new());
    if blockers.is_empty() {
        let walked = walk::to_the_goal(start.clone());
        match walked.and_then(|steps| Ok((pins::changed_images(&start, &steps)?, steps))) {
            Ok(found) => (changed_images, steps) = found,
            Err(blocker) => blockers.push(blocker),
        }
    }
    let busy = start.busy(!steps.is_empty());
    let mut warnings = warnings::about(&start, &steps, busy.as_deref());
    warnings.extend(addons::left_unlisted(&start, &steps));
    warnings.extend(ChangedImage::warning(&changed_images));
    let jump = jumps::taken(&start, &steps);
    warnings.extend(jump.map(jumps::warning));
    if blockers.is_empty() {
        warnings.extend(pool_health::unproven(&start, &steps));
    }
    Plan { warnings, steps, blockers, busy, changed_images, jump, checks: Vec::new() }
}
