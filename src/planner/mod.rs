//! The planner turns a request, a survey of the cluster and its history into steps, blockers and
//! warnings. It also decides which members of a rollout start next.
//!
//! Every function here is pure. A dry run, the start of an upgrade and each later reconcile all
//! call the same ones, so they agree when their inputs do.

mod addons;
mod blockers;
pub mod checks;
mod differences;
pub mod durations;
mod forecast;
mod halts;
mod hashes;
mod image_support;
mod images;
mod jumps;
pub mod maintenance;
mod offered_versions;
pub mod outside_nodes;
pub mod pace;
mod pins;
mod pool_health;
mod pre_write_check;
mod projection;
mod releases;
mod resolve;
mod roll;
pub mod rollback;
mod rollout_plan;
mod step_order;
mod summary;
#[cfg(test)]
mod tests;
mod two_step;
mod warnings;
mod waves;

use serde_json::json;

pub use forecast::Outset;
use hashes::hash_of;
pub use hashes::{amended_hash, hash_with_terms};
pub use pre_write_check::check_step;
use projection::Projection;
pub use resolve::resolve_for_cluster;
pub use rollout_plan::{propose_for_member, stage_of};
pub use summary::Summarizer;
pub use waves::{Wave, WaveContext, next_wave};

use crate::domain::{
    Blocker, BlockerCode, ChangedImage, CheckCode, Condition, Goal, History, PaceLoan, Pins, Plan,
    Request, Roll, Step, Survey, Terms, Version,
};

/// Everything that the planner knows about a cluster.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub survey: &'a Survey,
    pub history: &'a History,
    pub loans: &'a [PaceLoan],
    /// The steps that this upgrade has already completed.
    pub done: &'a [Step],
}

/// A request's preconditions: its `expect_version` and `plan_hash`.
#[derive(Debug, Default)]
pub struct Expectations {
    pub version: Option<Version>,
    pub plan_hash: Option<String>,
}

/// A request that has been resolved to a goal, with its plan and the hash that identifies both.
#[derive(Debug)]
pub struct Proposal {
    pub goal: Goal,
    pub plan: Plan,
    pub hash: String,
}

/// Resolves a new request to a goal with exact versions, and plans the steps to it.
pub fn propose(request: Request, expected: &Expectations, facts: Facts) -> Proposal {
    propose_with_shared_pins(request, expected, &Pins::default(), facts)
}

/// Like `propose`, but prefers the `shared` pins, which other members of a rollout already have.
fn propose_with_shared_pins(
    request: Request,
    expected: &Expectations,
    shared: &Pins,
    facts: Facts,
) -> Proposal {
    let observed = &facts.survey.observed;
    let (goal, unresolved) = resolve::pin(request, facts.survey);
    let mut request_blockers =
        Vec::from_iter(blockers::unexpected_version(expected.version.as_ref(), observed));
    request_blockers.extend(blockers::unknown_pools(&goal.request, observed));
    request_blockers.extend(unresolved);

    let mut proposal = proposal(goal, shared, request_blockers, facts);
    let stale = expected.plan_hash.as_ref().and_then(|hash| stale_plan(hash, &proposal.hash));
    proposal.plan.blockers.extend(stale);
    proposal
}

/// The `stale_plan` blocker, if the hash that the caller `reviewed` is not the plan's `hash`.
pub fn stale_plan(reviewed: &str, hash: &str) -> Option<Blocker> {
    let message = "The plan has changed since it was reviewed, so plan_hash does not match. Plan again, and send the new hash.";
    (!reviewed.trim().eq_ignore_ascii_case(hash)).then(|| BlockerCode::StalePlan.because(message))
}

/// The blocker for a requester's `plan_hash` that does not match. Requesters often add a waiver or
/// an override after reading a plan without one, so the hash of the target and steps alone is
/// accepted too. An approver's hash always has to cover the terms.
pub fn stale_for_requester(
    reviewed: &str,
    hash: &str,
    terms: &Terms,
    waived: &[CheckCode],
) -> Option<Blocker> {
    stale_plan(reviewed, hash)?;
    stale_plan(reviewed, &hash_with_terms(hash, terms, waived))
}

/// Plans what is left of an earlier upgrade's goal. The goal keeps its pins, and any image release
/// or add-on that has no pin is pinned to the vendor's current choice.
pub fn propose_again(goal: Goal, facts: Facts) -> Proposal {
    proposal(goal, &Pins::default(), Vec::new(), facts)
}

/// The steps from the cluster's current state to `goal`. Planning again after some of them have run
/// gives exactly the remaining ones.
pub fn plan(goal: &Goal, facts: Facts) -> Plan {
    plan_with_blockers(Vec::new(), goal, facts)
}

fn proposal(goal: Goal, shared: &Pins, request_blockers: Vec<Blocker>, facts: Facts) -> Proposal {
    let existing = goal.pins.clone();
    let mut goal = Goal { pins: pins::fill_missing(&existing, shared, facts.survey), ..goal };
    let mut plan = plan_with_blockers(request_blockers, &goal, facts);
    let needed = Projection::new(&goal, facts).map(|it| pins::needed(&existing, &it, &plan));
    goal.pins = needed.unwrap_or(existing);
    plan.warnings.extend(differences::of_member(&goal.pins, shared));

    let mut covered =
        vec![json!(facts.survey.observed.identity), json!(goal.resolved), json!(plan.steps)];
    covered.extend((!goal.pins.is_empty()).then(|| json!(goal.pins)));
    covered.extend(goal.request.allow_jump.then(|| json!("allow_jump")));
    covered.extend(goal.request.outside_nodes_wait.map(|wait| json!({"outside_nodes": wait})));
    covered.extend((!goal.request.pace.is_empty()).then(|| json!({"pace": goal.request.pace})));
    covered.extend(goal.request.rollback_window.map(|it| json!({"rollback_window": it})));
    Proposal { goal, plan, hash: hash_of(&covered) }
}

/// Plans the steps to `goal`. A plan with any blocker, including `request_blockers`, has no steps.
fn plan_with_blockers(request_blockers: Vec<Blocker>, goal: &Goal, facts: Facts) -> Plan {
    let mut blockers = blockers::of_cluster(&goal.request, facts.survey);
    // A vendor may list no versions for a stopped cluster, so `version_not_offered` would mislead.
    let is_stopped = blockers.iter().any(|it| it.code == BlockerCode::ClusterStopped);
    let is_reliable = |it: &Blocker| !is_stopped || it.code != BlockerCode::VersionNotOffered;
    blockers.extend(request_blockers.into_iter().filter(is_reliable));
    blockers.extend(facts.history.blocking_writes(&facts.survey.observed).map(|attempt| {
        BlockerCode::WriteUnconfirmed.because(Condition::write_unconfirmed(&attempt.step).message)
    }));
    let Some(start) = Projection::new(goal, facts) else {
        return Plan { blockers, ..Plan::default() };
    };
    blockers.extend(blockers::of_upgrade_path(&start));

    let (mut steps, mut changed_images) = (Vec::new(), Vec::new());
    if blockers.is_empty() {
        let planned = steps_to(goal, &start, facts);
        match planned.and_then(|steps| Ok((pins::changed_images(&start, &steps)?, steps))) {
            Ok(found) => (changed_images, steps) = found,
            Err(blocker) => blockers.push(blocker),
        }
    }
    let busy = start.busy(!steps.is_empty());
    let mut warnings = warnings::of_plan(&start, &steps, busy.as_deref());
    warnings.extend(addons::left_unlisted(&start, &steps));
    warnings.extend(ChangedImage::warning(&changed_images));
    warnings.extend(pace::warning(&steps));
    let jump = jumps::taken(&start, &steps);
    warnings.extend(jump.map(jumps::warning));
    if blockers.is_empty() {
        warnings.extend(pool_health::unproven(&start, &steps));
    }
    let rolls = Roll::all(&steps, &facts.survey.observed);
    Plan { warnings, steps, blockers, busy, changed_images, jump, rolls, ..Plan::default() }
}

fn steps_to(goal: &Goal, start: &Projection, facts: Facts) -> Result<Vec<Step>, Blocker> {
    let request = &goal.request;
    let mut steps = step_order::steps_to_goal(start.clone())?;
    two_step::apply(&mut steps, request.rollback_window, &facts.survey.offers)?;
    pace::around(steps, request.pace, |pool| request.covers_pool(pool), facts)
}
