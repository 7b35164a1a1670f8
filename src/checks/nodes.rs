//! Reads a cluster's Nodes, and runs the `nodes_ready` and `kubelet_skew` checks on them.

use k8s_openapi::api::core::v1;
use kube::ResourceExt;

use super::{
    ClusterClient, ReadError,
    client::List,
    findings::Findings,
    power::{self, ByPower},
};
use crate::{
    domain::{
        Check, CheckCode, CheckStatus, Minor, Observation, Pool, Skew, StoppedNodes, Time, Version,
        first_few,
    },
    vendors::Membership,
};

/// The label that a vendor puts on a node that it could not drain during a roll. The node stays on its
/// old version until the label is removed.
const QUARANTINE: (&str, &str) = ("kubernetes.azure.com/upgrade-status", "Quarantined");
const SHUTDOWN_TAINT: &str = "node.cloudprovider.kubernetes.io/shutdown";

pub(super) struct Node {
    pub name: String,
    /// `None` for a node that the vendor's API does not list.
    pub pool: Option<String>,
    pub is_cordoned: bool,
    pub is_quarantined: bool,
    pub version: Option<Version>,
    pub readiness: Readiness,
    pub created_at: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Readiness {
    Ready,
    NotReady,
    /// Its kubelet has stopped reporting.
    Unreachable,
    /// Not ready, and the cloud provider says that the machine is off.
    ShutDown,
}

impl Node {
    pub fn is_ready(&self) -> bool {
        self.readiness == Readiness::Ready
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.pool {
            Some(pool) => write!(f, "node {} of pool {pool}", self.name),
            None => write!(f, "node {} (in no pool)", self.name),
        }
    }
}

impl ClusterClient {
    /// The cluster's nodes, except virtual kubelets and nodes that are being removed. They are read
    /// once and cached.
    pub(super) async fn nodes(&self) -> Result<&[Node], ReadError> {
        let read = async || {
            let mut nodes = Vec::new();
            self.for_each(List::of::<v1::Node>(None), |node| nodes.extend(self.node(node))).await?;
            Ok(nodes)
        };
        self.nodes.get_or_init(read).await.as_deref().map_err(ReadError::clone)
    }

    /// Verifies that Kratchet can reach the cluster and is allowed to list its nodes.
    pub async fn verify(&self) -> Result<(), ReadError> {
        self.nodes().await.map(drop)
    }

    fn node(&self, node: v1::Node) -> Option<Node> {
        let (name, label) = (node.name_any(), |key: &str| node.labels().get(key).cloned());
        if node.metadata.deletion_timestamp.is_some()
            || label("type").as_deref() == Some("virtual-kubelet")
        {
            return None;
        }
        let pool = match &self.membership {
            Membership::Label(key) => label(key),
            Membership::Listed(pools) => {
                pools.get(&name).cloned().map_or(Some(None), |pool| pool.map(Some))?
            }
        };
        let is_quarantined = label(QUARANTINE.0).as_deref() == Some(QUARANTINE.1);
        let (spec, status) = (node.spec.unwrap_or_default(), node.status.unwrap_or_default());
        let ready = status.conditions.iter().flatten().find(|it| it.type_ == "Ready");
        let is_shut_down = spec.taints.iter().flatten().any(|it| it.key == SHUTDOWN_TAINT);
        let readiness = match ready.map(|it| it.status.as_str()) {
            Some("True") => Readiness::Ready,
            _ if is_shut_down => Readiness::ShutDown,
            Some("Unknown") => Readiness::Unreachable,
            _ => Readiness::NotReady,
        };
        Some(Node {
            name,
            pool,
            is_cordoned: spec.unschedulable == Some(true),
            is_quarantined,
            version: status.node_info.and_then(|info| info.kubelet_version.parse().ok()),
            readiness,
            created_at: node
                .metadata
                .creation_timestamp
                .and_then(|it| Time::from_timestamp(it.0.as_second(), 0)),
        })
    }
}

pub(super) async fn ready(
    client: &ClusterClient,
    observed: &Observation,
    now: Time,
) -> Result<Check, ReadError> {
    let nodes = client.nodes().await?;
    let has_nodes = |pool: &&Pool| {
        pool.nodes.is_some_and(|count| count > 0) && pool.stopped_nodes != StoppedNodes::All
    };
    if let Some(pool) = observed.pools.iter().find(has_nodes).filter(|_| nodes.is_empty()) {
        return Err(ReadError::Other(format!(
            "The cluster's API server lists no node at all, although the vendor reports nodes in pool {}",
            pool.name
        )));
    }
    let ByPower { on, off } = power::split(nodes, observed);
    // A node that is shut down and in no pool only causes a warning. No upgrade touches it, and
    // there is no pool whose size would show whether it should be running.
    let (shut_down, unready): (Vec<&Node>, Vec<&Node>) = (on.iter().copied())
        .filter(|it| !it.is_ready())
        .partition(|it| it.pool.is_none() && it.readiness == Readiness::ShutDown);
    let quarantined = nodes.iter().filter(|it| it.is_quarantined).map(|it| {
        format!(
            "The {it} is quarantined, and stays on its old version until its label {} is removed",
            QUARANTINE.0
        )
    });
    let unready: Vec<_> =
        quarantined.chain(unready.iter().map(|it| format!("The {it} is not ready"))).collect();
    if unready.is_empty() && !shut_down.is_empty() {
        let found: Vec<_> = shut_down.iter().map(|it| format!("The {it} is shut down")).collect();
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
    rolled: &[String],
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
        let pool =
            node.pool.as_ref().filter(|it| rolled.contains(it)).and_then(|it| observed.pool(it));
        let is_planned = pool
            .is_some_and(|it| it.version.as_ref().map_or(from, Version::minor) <= version.minor());
        Ok(if version.minor() > from {
            Some(format!("The {node} runs {version}, which is newer than the control plane"))
        } else if !is_planned && !Skew::Minors(3).allows(version, &from.into(), to) {
            Some(format!("The {node} runs {version}, which is too old for a control plane on {to}"))
        } else {
            None
        })
    };
    let ByPower { on, off } = power::split(client.nodes().await?, observed);
    let mut findings = Findings::new();
    for node in on {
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
        "Replace these nodes first, or choose a lower target version.",
        &pass_message,
        now,
    ))
}
