//! What the nodes outside the vendor's pools mean for a plan: its warnings, when an upgrade waits for
//! them, and their skew if they cannot be read. No step upgrades such nodes, so each hop may leave
//! them one more minor behind.

use crate::domain::{
    BlockerCode, Check, CheckCode, CheckStatus, Minor, NodeCensus, NodeKind, Observation,
    OutsideNodes, Plan, Request, Resource, Skew, Step, Survey, UnlistedNodes, Version, Warning,
};

const NOT_COVERED: &str = "nodes_not_covered";
const FARGATE_NOT_COVERED: &str = "fargate_not_covered";

/// Adds to `plan` what follows from its `outside_nodes`.
pub fn apply(plan: &mut Plan, request: &Request, survey: &Survey) {
    let census = plan.outside_nodes.clone();
    let seen = census.as_ref().filter(|it| it.error.is_none());
    if plan.steps.iter().any(|step| step.resource() == Resource::ControlPlane) {
        match (seen, &survey.offers.outside_nodes) {
            (Some(census), _) => warn_of_kinds(plan, census),
            (None, Some(OutsideNodes { kinds, .. })) => {
                let message = format!(
                    "Only the vendor's pools are upgraded, and Kratchet cannot see whether this cluster also has {kinds} nodes. Keep any such nodes within the allowed version skew yourself."
                );
                plan.warnings.push(Warning::new(NOT_COVERED, message));
            }
            (None, None) => {}
        }
    }
    let lag = seen.and_then(|it| it.describe_lag(true));
    plan.warnings.extend(lag.iter().map(|lag| Warning::new("nodes_behind", format!("{lag}."))));
    if request.outside_nodes_wait.is_none() {
        return;
    }
    if let Some(why) = why_unseen(census.as_ref(), &survey.observed) {
        let message = format!(
            "{why}, so it cannot wait for them. Give it access to the cluster's API server, or remove outside_nodes from the request."
        );
        plan.blockers.push(BlockerCode::Unsupported.because(message));
        plan.steps.clear();
    } else if plan.busy.is_none() {
        // With no step left, the upgrade still has them to wait for.
        plan.busy = lag;
    }
}

fn warn_of_kinds(plan: &mut Plan, census: &NodeCensus) {
    // A Fargate profile that runs no pod leaves no node behind.
    plan.warnings.retain(|it| it.code != FARGATE_NOT_COVERED || census.has(NodeKind::Fargate));
    let has_hop = plan.steps.iter().any(|step| step.hop().is_some());
    for kind in census.groups.iter().map(|group| group.kind).filter(|_| has_hop) {
        let (code, effect) = match kind {
            NodeKind::Karpenter => (
                "karpenter_replaces_nodes",
                "Karpenter starts to drain and replace them after each hop, outside Kratchet's windows and freezes",
            ),
            NodeKind::AutoMode | NodeKind::Autopilot => {
                ("vendor_moves_nodes", "The vendor replaces them after each hop, at its own pace")
            }
            NodeKind::Fargate => {
                (FARGATE_NOT_COVERED, "Each keeps its old kubelet until you recreate its pod")
            }
            NodeKind::SelfManaged => {
                (NOT_COVERED, "No step upgrades them, so replace them yourself after each hop")
            }
        };
        // The vendor's own notice of the same thing is enough.
        if plan.warnings.iter().all(|it| it.code != code) {
            let nodes: u32 =
                census.groups.iter().filter(|it| it.kind == kind).map(|it| it.nodes()).sum();
            let message = format!("The cluster has {} nodes: {nodes}. {effect}.", kind.title());
            plan.warnings.push(Warning::new(code, message));
        }
    }
}

fn why_unseen(census: Option<&NodeCensus>, observed: &Observation) -> Option<String> {
    let cause = match census {
        Some(census) => census.error.as_deref().filter(|_| census.may_hide_nodes(observed))?,
        None if observed.unlisted_nodes == UnlistedNodes::Unlikely => return None,
        None => "The account does not have in_cluster_checks enabled",
    };
    Some(format!("{cause}. Kratchet cannot read the nodes outside the vendor's pools"))
}

/// Why the nodes are not known to have caught up with the control plane, if they are not.
pub fn outstanding(
    census: Option<&NodeCensus>,
    observed: &Observation,
    accepts_unready: bool,
) -> Option<String> {
    why_unseen(census, observed).or_else(|| census?.describe_lag(accepts_unready))
}

/// Why `hop` would leave some of the nodes too far behind, or might. The `kubelet_skew` check leaves
/// them out for an upgrade that waits for them, so this is what keeps them within the skew.
pub fn too_old_for(hop: &Step, census: Option<&NodeCensus>, survey: &Survey) -> Option<String> {
    let (observed, from, to) = (&survey.observed, hop.old_version()?, hop.new_version()?.minor());
    let is_all = observed.unlisted_nodes == UnlistedNodes::All;
    let skew = if is_all { survey.rules.skew } else { Skew::KUBERNETES };
    let is_too_old = |version: &Version| !skew.allows(version, from, to);
    if census.is_some_and(|it| may_break_skew(hop, it, skew)) {
        return outstanding(census, observed, true);
    }
    let pool =
        observed.pools.iter().find(|it| is_all && it.version.as_ref().is_some_and(is_too_old));
    why_unseen(census, observed).or(pool.map(|pool| {
        format!("The vendor still shows pool {} on a version that is too old for {to}", pool.name)
    }))
}

pub fn may_break_skew(hop: &Step, census: &NodeCensus, skew: Skew) -> bool {
    let Some((from, to)) = hop.old_version().zip(hop.new_version()) else { return false };
    let is_too_old = |version: &Version| !skew.allows(version, from, to.minor());
    census.groups.iter().any(|it| it.unreadable > 0 || it.kubelets.keys().any(is_too_old))
}

/// A failed `kubelet_skew` check to replace an `unknown` one, if the hops from `from` to `to` could
/// leave such nodes outside the skew limit. `earlier_hops` are the minors that Kratchet has
/// upgraded the control plane from since an operator last waived this check.
pub fn beyond_skew(
    unknown: &Check,
    nodes: &OutsideNodes,
    earlier_hops: &[Minor],
    (from, to): (Minor, Minor),
) -> Option<Check> {
    let OutsideNodes { kinds, max_skew } = nodes;
    let oldest = earlier_hops.iter().copied().fold(from, Minor::min);
    let message = format!(
        "Any {kinds} nodes may still be on {oldest}, and a control plane on {to} would be more than {max_skew} minors ahead of them. Their kubelets cannot be read. {} Give Kratchet access to the cluster's API server, choose a lower target version, or confirm that no such node is too old and waive this check.",
        unknown.message
    );
    (oldest.behind(to) > *max_skew)
        .then(|| CheckCode::KubeletSkew.is(CheckStatus::Fail, message, unknown.at))
}
