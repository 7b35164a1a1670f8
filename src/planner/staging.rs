//! From an order and the clusters that it chose to a rollout's plan.

use serde_json::json;

use super::{Expectations, Facts, forecast::forecast, hash_of, propose, propose_again};
use crate::domain::{
    BlockerCode, Calendar, Candidate, Cluster, Goal, Guards, MemberOrder, MemberPlan, Phase,
    RolloutOrder, RolloutPlan, Stage, Target, Time, Warning,
};

/// A cluster belongs to the first stage that matches it.
pub fn stage_of(cluster: &Cluster, stages: &[Stage]) -> Option<usize> {
    let labels = cluster.all_labels();
    stages.iter().position(|stage| stage.selector.matches(&labels))
}

/// As for a single upgrade, except that a cluster beyond the target has arrived.
pub fn plan_member(order: &MemberOrder, facts: Facts, guards: &Guards, now: Time) -> MemberPlan {
    use BlockerCode::{ClusterStopped, Downgrade, UnexpectedVersion, UnknownNodePool};
    let expected = Expectations { version: order.expect_version.clone(), plan_hash: None };
    let mut proposal = propose(order.request.clone(), &expected, facts);
    let codes: Vec<_> = proposal.plan.blockers.iter().map(|blocker| blocker.code).collect();
    // Only a new request is held to these, so a retry must not find a goal that spares it them.
    let is_refused = codes.contains(&UnexpectedVersion) || codes.contains(&UnknownNodePool);
    if let (Some(Target::Version(alias)), None) = (&order.request.version, &proposal.goal.resolved)
        && codes.contains(&Downgrade)
        && !is_refused
    {
        let goal = Goal { resolved: Some(alias.minor().into()), ..proposal.goal };
        proposal = propose_again(goal, facts);
    }
    guards.screen(&mut proposal.plan, &facts.survey.observed, now);

    // With no offers to go by, `latest-patch` would be pinned to what runs now.
    let is_resolved = !codes.contains(&ClusterStopped)
        && (proposal.goal.resolved.is_some() || order.request.version.is_none());
    MemberPlan {
        has_arrived: proposal.plan.has_arrived(),
        goal: (is_resolved && !is_refused).then_some(proposal.goal),
        hash: proposal.hash,
        steps: proposal.plan.steps,
        blockers: proposal.plan.blockers,
        warnings: proposal.plan.warnings,
        resumes: None,
    }
}

pub fn plan_rollout(
    order: RolloutOrder,
    members: Vec<Candidate>,
    unmatched: Vec<Cluster>,
    calendar: &Calendar,
    now: Time,
) -> RolloutPlan {
    RolloutPlan {
        hash: rollout_hash(
            &order.stages,
            &order.upgrade,
            members.iter().map(|it| (it.stage, &it.plan)),
        ),
        warnings: warnings(&order.stages, &members, unmatched.len()),
        forecast: forecast(&order, &members, calendar, now),
        order,
        members,
        unmatched,
    }
}

/// Covers all that an approver answers for: the stages, the override and each member's plan.
pub fn rollout_hash<'a>(
    stages: &[Stage],
    order: &MemberOrder,
    members: impl Iterator<Item = (usize, &'a MemberPlan)>,
) -> String {
    let members: Vec<_> = members.map(|(stage, plan)| (stage, &plan.hash, plan.phase())).collect();
    hash_of(&json!([stages, order.terms.overrides, members]))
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
    for (index, Stage { name, one_at_a_time_by, .. }) in stages.iter().enumerate() {
        let is_idle = count(&|it| it.stage == index && it.plan.phase() != Phase::Blocked) == 0;
        warn(
            count(&|it| it.stage == index && is_idle),
            "stage_proves_nothing",
            format!(
                "Stage {name} proves nothing and holds up nothing, since all its members are blocked"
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
    warnings
}
