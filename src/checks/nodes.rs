//! The `nodes_ready` and `kubelet_skew` checks.

use super::{
    ClusterClient, ReadError,
    findings::Findings,
    node::{Node, QUARANTINE, Readiness},
    power::{self, ByPower},
};
use crate::domain::{
    Check, CheckCode, CheckStatus, Minor, Observation, PlanImpact, Pool, Skew, StoppedNodes, Time,
    Version, first_few,
};

/// An empty list would pass every check of the nodes.
fn ensure_some_are_listed(nodes: &[Node], observed: &Observation) -> Result<(), ReadError> {
    let has_nodes = |pool: &&Pool| {
        pool.nodes.is_some_and(|count| count > 0) && pool.stopped_nodes != StoppedNodes::All
    };
    match observed.pools.iter().find(has_nodes).filter(|_| nodes.is_empty()) {
        Some(pool) => Err(ReadError::Other(format!(
            "The cluster's API server lists no node at all, although the vendor reports nodes in pool {}",
            pool.name
        ))),
        None => Ok(()),
    }
}

pub(super) async fn ready(
    client: &ClusterClient,
    observed: &Observation,
    now: Time,
) -> Result<Check, ReadError> {
    let nodes = client.nodes().await?;
    ensure_some_are_listed(nodes, observed)?;
    let ByPower { on, off } = power::split(nodes, observed);
    // A node that is shut down and in no pool only causes a warning. No upgrade touches it, and
    // there is no pool whose size would show whether it should be running. So does one that is starting.
    let is_excused = |it: &&Node| {
        it.pool.is_none() && (it.readiness == Readiness::ShutDown || it.is_starting(now))
    };
    let (excused, unready): (Vec<&Node>, Vec<&Node>) =
        on.iter().copied().filter(|it| !it.is_ready()).partition(is_excused);
    let quarantined = nodes.iter().filter(|it| it.is_quarantined).map(|it| {
        format!(
            "The {it} is quarantined, and stays on its old version until its label {} is removed",
            QUARANTINE.0
        )
    });
    let unready: Vec<_> =
        quarantined.chain(unready.iter().map(|it| format!("The {it} is not ready"))).collect();
    if unready.is_empty() && !excused.is_empty() {
        let state = |it: &Node| if it.is_starting(now) { "starting" } else { "shut down" };
        let found: Vec<_> = excused.iter().map(|it| format!("The {it} is {}", state(it))).collect();
        let message = format!("{}. Every other node is ready.", first_few(&found));
        return Ok(CheckCode::NodesReady.is(CheckStatus::Warn, message, now));
    }
    let advice = "Repair or remove these nodes first, because an upgrade would wait for them or leave them on the old version.";
    let pass_message = match off.len() {
        0 => format!("Every node is ready: {}.", on.len()),
        off => {
            format!(
                "Every node that is powered on is ready: {}. Powered off on purpose: {off}.",
                on.len()
            )
        }
    };
    Ok(CheckCode::NodesReady.finds(&unready, advice, &pass_message, now))
}

pub(super) async fn skew(
    client: &ClusterClient,
    observed: &Observation,
    impact: &PlanImpact,
    (from, to): (Minor, Minor),
    now: Time,
) -> Result<Check, ReadError> {
    let finding = |node: &Node| {
        let version = node
            .version
            .as_ref()
            .ok_or_else(|| ReadError::Other(format!("The {node} shows no kubelet version")))?;
        // The plan keeps the pools that it rolls within the skew limit. That covers this node only
        // if it is not on an older minor than the vendor shows for its pool.
        let pool = node
            .pool
            .as_ref()
            .filter(|it| impact.rolled.contains(it))
            .and_then(|it| observed.pool(it));
        let is_planned = pool
            .is_some_and(|it| it.version.as_ref().map_or(from, Version::minor) <= version.minor());
        let is_awaited = impact.waits_for_outside_nodes && node.outside_kind(observed).is_some();
        Ok(if version.minor() > from {
            Some(format!("The {node} runs {version}, which is newer than the control plane"))
        } else if !is_planned && !is_awaited && !Skew::KUBERNETES.allows(version, &from.into(), to)
        {
            Some(format!("The {node} runs {version}, which is too old for a control plane on {to}"))
        } else {
            None
        })
    };
    // A node whose drain is stuck stays terminating, and goes on running its pods.
    let all = client.nodes_with_terminating().await?;
    ensure_some_are_listed(all, observed)?;
    let ByPower { on, off } = power::split(client.nodes().await?, observed);
    let mut findings = Findings::new();
    for node in on.into_iter().chain(all.iter().filter(|it| it.is_terminating)) {
        findings.add(finding(node));
    }
    let findings = findings.conclude()?;
    let of_stopped_nodes: Vec<_> = (off.into_iter())
        .filter_map(|node| finding(node).unwrap_or_else(|why| Some(why.to_string())))
        .collect();
    if findings.is_empty() && !of_stopped_nodes.is_empty() {
        let message = format!(
            "{}. These nodes are powered off and show the version that they last ran, so check them once they are started.",
            first_few(&of_stopped_nodes)
        );
        return Ok(CheckCode::KubeletSkew.is(CheckStatus::Warn, message, now));
    }
    let pass_message =
        format!("Every kubelet stays within the version skew that a control plane on {to} allows.");
    Ok(CheckCode::KubeletSkew.finds(
        &findings,
        "Replace these nodes first, choose a lower target version, or set outside_nodes to wait between hops for those that are in no pool.",
        &pass_message,
        now,
    ))
}
