//! Disruption budgets that would keep a node from draining.

use k8s_openapi::api::{core::v1::Pod, policy::v1::PodDisruptionBudget};
use kube::{
    ResourceExt,
    core::{Selector, SelectorExt, params::ListParams},
};

use super::{Inside, Unseen, findings::Findings, nodes::Node};
use crate::domain::{Check, CheckCode, Step, Time, first_few, text::printable};

/// A pod that its budget does not let go.
struct Pinned<'a> {
    budget: String,
    workload: String,
    pod: String,
    node: &'a Node,
}

pub(super) async fn check(inside: &Inside, rolled: &[String], now: Time) -> Result<Check, Unseen> {
    let finding = |Pinned { budget, workload, node, .. }: Pinned| {
        let place = node.pool.as_ref().map_or(node.to_string(), |pool| format!("pool {pool}"));
        format!("The budget {budget} allows no eviction of {workload}, on {place}")
    };
    let mut findings: Vec<_> = pinned(inside, |pool| rolled.iter().any(|it| it == pool))
        .await?
        .into_iter()
        .map(finding)
        .collect();
    findings.sort();
    findings.dedup();
    let advice = "Add a replica, mend the unready pods or loosen the budget. Otherwise the drain fails, or the vendor evicts by force.";
    Ok(CheckCode::DisruptionBudgets.finds(
        &findings,
        advice,
        "No budget keeps a node from draining.",
        now,
    ))
}

/// What holds up a step's drain. While it runs, that is a pod on a cordoned node; once it has
/// failed, the vendor may have uncordoned the node.
pub async fn stuck_drains(
    inside: &Inside,
    step: &Step,
    has_failed: bool,
) -> Result<Option<String>, Unseen> {
    let mut pinned = pinned(inside, |pool| step.rolls(pool)).await?;
    if !has_failed || pinned.iter().any(|it| it.node.is_cordoned) {
        pinned.retain(|it| it.node.is_cordoned);
    }
    let finding = |Pinned { budget, pod, node, .. }: Pinned| {
        format!(
            "The {node} cannot drain, since the budget {budget} allows no eviction of the pod {pod}"
        )
    };
    let findings: Vec<_> = pinned.into_iter().map(finding).collect();
    Ok((!findings.is_empty()).then(|| printable(&first_few(&findings))))
}

async fn pinned(
    inside: &Inside,
    is_rolled: impl Fn(&str) -> bool,
) -> Result<Vec<Pinned<'_>>, Unseen> {
    let mut pinned = Findings::new();
    for budget in inside.list::<PodDisruptionBudget>(None, ListParams::default()).await? {
        let (name, namespace) = (budget.name_any(), budget.namespace().unwrap_or_default());
        // Without a status, nothing has allowed an eviction yet.
        let is_spent = budget.status.is_none_or(|it| it.disruptions_allowed <= 0);
        let selector = budget.spec.and_then(|spec| Selector::try_from(spec.selector?).ok());
        let Some(selector) = selector.filter(|_| is_spent) else { continue };

        let nodes = inside.nodes().await?;
        // If the vendor's label is on no node, any of them may be drained.
        let knows_pools = nodes.iter().any(|node| node.pool.is_some());
        let is_drained =
            |node: &&Node| !knows_pools || node.pool.as_deref().is_some_and(&is_rolled);
        let pin = |pod: Pod| {
            let host = pod.spec.as_ref()?.node_name.as_ref()?;
            let node = nodes.iter().find(|node| node.name == *host).filter(is_drained)?;
            (selector.matches(pod.labels()) && needs_eviction(&pod)).then(|| Pinned {
                budget: format!("{namespace}/{name}"),
                workload: workload(&pod),
                pod: format!("{namespace}/{}", pod.name_any()),
                node,
            })
        };
        let params = ListParams::default().labels_from(&selector);
        let pods = inside.list::<Pod>(Some(&namespace), params).await;
        pinned.add(pods.map(|pods| pods.into_iter().filter_map(pin)));
    }
    pinned.conclude()
}

/// A drain leaves a daemon's pods alone, and no budget protects a pod that is not running.
fn needs_eviction(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    !matches!(phase, Some("Pending" | "Succeeded" | "Failed"))
        && pod.metadata.deletion_timestamp.is_none()
        && pod.owner_references().iter().all(|owner| owner.kind != "DaemonSet")
}

fn workload(pod: &Pod) -> String {
    let Some(owner) = pod.owner_references().first() else {
        return format!("the Pod {}", pod.name_any());
    };
    // A Deployment names its ReplicaSets after itself and this hash.
    let hash = pod.labels().get("pod-template-hash");
    match hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')) {
        Some(deployment) if owner.kind == "ReplicaSet" => format!("the Deployment {deployment}"),
        _ => format!("the {} {}", owner.kind, owner.name),
    }
}
