//! From an order and the clusters that it chose to a rollout's plan.

use super::{
    Expectations, Facts, Proposal, differences, forecast::forecast, hashes::rollout_hash, pins,
    propose_sharing,
};
use crate::domain::{
    BlockerCode, Calendar, Candidate, Cluster, Goal, MemberOrder, MemberPlan, Phase, Pins,
    PlanCounts, PlanSummary, RolloutOrder, Stage, Target, Time, Warning,
};

/// A cluster belongs to the first stage that matches it.
pub fn stage_of(cluster: &Cluster, stages: &[Stage]) -> Option<usize> {
    let labels = cluster.all_labels();
    stages.iter().position(|stage| stage.selector.matches(&labels))
}

/// As for a single upgrade, except that a cluster beyond the target has arrived, and that it takes
/// the pins that are `shared` by its vendor's other members.
pub fn propose_for_member(order: &MemberOrder, shared: &Pins, facts: Facts) -> Proposal {
    let expected = Expectations { version: order.expect_version.clone(), plan_hash: None };
    let proposal = propose_sharing(order.request.clone(), &expected, shared, facts);
    let is_beyond =
        proposal.goal.resolved.is_none() && proposal.plan.is_blocked_by(&[BlockerCode::Downgrade]);
    match &order.request.version {
        Some(Target::Version(alias))
            if is_beyond && !proposal.plan.is_blocked_by(&ONLY_WHEN_NEW) =>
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

/// Only a new request is held to these, so a retry must not find a goal that spares it them.
const ONLY_WHEN_NEW: [BlockerCode; 2] =
    [BlockerCode::UnexpectedVersion, BlockerCode::UnknownNodePool];

impl From<Proposal> for MemberPlan {
    fn from(proposal: Proposal) -> Self {
        let is_resolved =
            proposal.goal.resolved.is_some() || proposal.goal.request.version.is_none();
        // With no offers to go by, a stopped cluster's `latest-patch` would be what runs now.
        let is_pinned = is_resolved
            && !proposal.plan.is_blocked_by(&ONLY_WHEN_NEW)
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
            resumes: None,
            waivers: Vec::new(),
        }
    }
}

/// For members that have all been planned, in order of name.
pub fn summarize(
    order: &RolloutOrder,
    members: &[Candidate],
    unmatched: usize,
    calendar: &Calendar,
    now: Time,
) -> PlanSummary {
    let mut stages = vec![PlanCounts::default(); order.stages.len()];
    members.iter().for_each(|member| stages[member.stage].add(&member.plan));
    PlanSummary {
        hash: rollout_hash(order, members),
        stages,
        warnings: warnings(&order.stages, members, unmatched),
        forecast: forecast(order, members, calendar, now),
    }
}

fn warnings(stages: &[Stage], members: &[Candidate], unmatched: usize) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |count: usize, code, message: String| {
        warnings.extend((count > 0).then(|| Warning::new(code, format!("{message}: {count}."))));
    };
    let count = |holds: &dyn Fn(&Candidate) -> bool| members.iter().filter(|it| holds(it)).count();
    warn(
        unmatched,
        "unmatched_clusters",
        "Clusters that match no stage, and are not upgraded".into(),
    );
    warn(
        count(&|it| it.plan.phase() == Phase::Blocked),
        "blocked_members",
        "Members that are blocked, so that the rollout ends as failed unless they are retried or skipped".into(),
    );
    warn(
        count(&|it| it.cluster.live_upgrade.is_some()),
        "upgrade_in_progress",
        "Members that first have to wait for another upgrade".into(),
    );
    warn(
        count(&|it| it.plan.warnings.iter().any(|it| it.code == pins::UNKNOWN)),
        pins::UNKNOWN,
        "Members with a pool whose image release is not pinned, so that it may differ from an earlier stage's".into(),
    );
    for (index, Stage { name, one_at_a_time_by, .. }) in stages.iter().enumerate() {
        let is_idle = count(&|it| it.stage == index && it.plan.phase() != Phase::Blocked) == 0;
        warn(
            count(&|it| it.stage == index && is_idle),
            "stage_proves_nothing",
            format!(
                "Stage {name} will prove nothing, and hold up any later stage until they are retried or skipped, since all its members are blocked"
            ),
        );
        if let Some(key) = one_at_a_time_by {
            warn(
                count(&|it| {
                    it.stage == index && !it.cluster.all_labels().contains_key(key.as_str())
                }),
                "label_missing",
                format!(
                    "Members of stage {name} that lack the label {key}, and may move beside any other"
                ),
            );
        }
    }
    warnings.extend(differences::of_plan(members));
    warnings.extend(differences::unproven_images(stages.len(), members));
    warnings
}
