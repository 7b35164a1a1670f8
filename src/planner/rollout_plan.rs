//! Gives each member of a rollout its stage and its plan.

use super::{Expectations, Facts, Proposal, propose_with_shared_pins};
use crate::domain::{AllLabels, BlockerCode, Goal, MemberOrder, MemberPlan, Pins, Stage, Target};

/// A cluster belongs to the first stage that matches it.
pub fn stage_of(labels: &AllLabels, stages: &[Stage]) -> Option<usize> {
    stages.iter().position(|stage| stage.selector.matches(labels))
}

/// Plans one member of a rollout. It differs from a single upgrade in two ways. A cluster that is
/// already past the target counts as done, instead of being blocked as a downgrade. The member also
/// uses the pins that are `shared` by the other members with the same vendor.
pub fn propose_for_member(order: &MemberOrder, shared: &Pins, facts: Facts) -> Proposal {
    let expected = Expectations { version: order.expect_version.clone(), plan_hash: None };
    let proposal = propose_with_shared_pins(order.request.clone(), &expected, shared, facts);
    let is_beyond =
        proposal.goal.resolved.is_none() && proposal.plan.is_blocked_by(&[BlockerCode::Downgrade]);
    match &order.request.version {
        Some(Target::Version(alias))
            if is_beyond && !proposal.plan.is_blocked_by(&NEW_REQUEST_BLOCKERS) =>
        {
            let goal = Goal {
                resolved: Some(alias.minor().into()),
                pins: Pins::default(),
                ..proposal.goal
            };
            super::proposal(goal, shared, Vec::new(), facts)
        }
        _ => proposal,
    }
}

/// These blockers are raised only when a request is resolved, not when a stored goal is planned
/// again. A member with one of them must store no goal, or its retry would bypass the blocker.
const NEW_REQUEST_BLOCKERS: [BlockerCode; 2] =
    [BlockerCode::UnexpectedVersion, BlockerCode::UnknownNodePool];

impl From<Proposal> for MemberPlan {
    fn from(proposal: Proposal) -> Self {
        let is_resolved =
            proposal.goal.resolved.is_some() || proposal.goal.request.version.is_none();
        // A stopped cluster may be offered nothing, so `latest-patch` would resolve to the version
        // that it already runs. Its goal is therefore not stored either.
        let is_pinned = is_resolved
            && !proposal.plan.is_blocked_by(&NEW_REQUEST_BLOCKERS)
            && !proposal.plan.is_blocked_by(&[BlockerCode::ClusterStopped]);
        let Proposal { goal, plan, hash } = proposal;
        Self {
            has_arrived: plan.has_arrived(),
            goal: is_pinned.then_some(goal),
            hash,
            steps: plan.steps,
            blockers: plan.blockers,
            warnings: plan.warnings,
            checks: plan.checks,
            outside_nodes: plan.outside_nodes,
            way_back: plan.way_back,
            resumes: None,
            waivers: Vec::new(),
        }
    }
}
