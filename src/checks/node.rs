//! Reads a cluster's Nodes. Only the fields that are used are parsed, because a Node's list of images
//! alone can take ten kilobytes.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use k8s_openapi::api::core::v1;
use serde::{Deserialize, de::IgnoredAny};

use super::{ClusterClient, ReadError, client::List};
use crate::{
    domain::{NodeKind, Observation, Time, UnlistedNodes, Version},
    vendors::Membership,
};

/// The label that a vendor puts on a node that it could not drain during a roll. The node stays on its
/// old version until the label is removed.
pub(super) const QUARANTINE: (&str, &str) = ("kubernetes.azure.com/upgrade-status", "Quarantined");
const SHUTDOWN_TAINT: &str = "node.cloudprovider.kubernetes.io/shutdown";
const KARPENTER_POOL: &str = "karpenter.sh/nodepool";
/// Karpenter gives up on a node that has not joined the cluster after this long.
const TIME_TO_START: TimeDelta = TimeDelta::minutes(15);

#[derive(Default)]
pub(super) struct Node {
    pub name: String,
    /// `None` for a node that the vendor's API does not list.
    pub pool: Option<String>,
    /// The NodePool of Karpenter's, or of a vendor's built-in Karpenter, that made it.
    pub karpenter_pool: Option<String>,
    /// The kind that one of the vendor's own labels gives it.
    pub labelled_kind: Option<NodeKind>,
    pub is_cordoned: bool,
    pub is_quarantined: bool,
    pub is_terminating: bool,
    pub has_do_not_disrupt: bool,
    pub version: Option<Version>,
    pub system: SystemInfo,
    pub readiness: Readiness,
    pub created_at: Option<Time>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Readiness {
    Ready,
    #[default]
    NotReady,
    /// Its kubelet has stopped reporting.
    Unreachable,
    /// Not ready, and the cloud provider says that the machine is off.
    ShutDown,
}

/// A Node's `status.nodeInfo`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SystemInfo {
    kubelet_version: String,
    pub os_image: String,
    pub operating_system: String,
    pub kernel_version: String,
    pub container_runtime_version: String,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    #[serde(default)]
    spec: v1::NodeSpec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
    annotations: Annotations,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    do_not_disrupt: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Conditions,
    node_info: SystemInfo,
}

/// The `status.conditions` of any object.
#[derive(Default, Deserialize)]
pub(super) struct Conditions(Option<Vec<Condition>>);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
}

impl Conditions {
    pub fn iter(&self) -> impl Iterator<Item = &Condition> {
        self.0.iter().flatten()
    }

    pub fn status_of(&self, r#type: &str) -> Option<&str> {
        self.iter().find(|it| it.r#type == r#type).map(|it| it.status.as_str())
    }
}

impl Node {
    /// Whether Karpenter has only just launched it. While Karpenter replaces nodes, there is nearly
    /// always one.
    pub fn is_starting(&self, now: Time) -> bool {
        self.karpenter_pool.is_some()
            && self.readiness == Readiness::NotReady
            && self.created_at.is_some_and(|time| now < time + TIME_TO_START)
    }

    pub fn is_ready(&self) -> bool {
        self.readiness == Readiness::Ready
    }

    /// `None` for a node of a pool that the vendor upgrades on request.
    pub fn outside_kind(&self, observed: &Observation) -> Option<NodeKind> {
        let is_in_a_pool = self.pool.as_ref().is_some_and(|name| observed.pool(name).is_some());
        (self.labelled_kind)
            .or(self.karpenter_pool.as_ref().and(Some(NodeKind::Karpenter)))
            .or((observed.unlisted_nodes == UnlistedNodes::All).then_some(NodeKind::Autopilot))
            .or((!is_in_a_pool).then_some(NodeKind::SelfManaged))
    }

    /// The pool that it belongs to, or else the node itself, to follow "on" in a message.
    pub fn place(&self) -> String {
        match (&self.karpenter_pool, &self.pool) {
            (Some(pool), _) => format!("NodePool {pool}"),
            (None, Some(pool)) => format!("pool {pool}"),
            (None, None) => self.to_string(),
        }
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.pool.is_none() && self.karpenter_pool.is_none() {
            write!(f, "node {} (in no pool)", self.name)
        } else {
            write!(f, "node {} of {}", self.name, self.place())
        }
    }
}

impl ClusterClient {
    /// The cluster's nodes, except virtual kubelets. Those that are being removed come last. They
    /// are read once and cached.
    pub(super) async fn nodes_with_terminating(&self) -> Result<&[Node], ReadError> {
        let read = async || {
            let mut nodes = Vec::new();
            self.for_each(List::of::<v1::Node>(None), |node| nodes.extend(self.node(node))).await?;
            nodes.sort_by_key(|node: &Node| node.is_terminating);
            Ok(nodes)
        };
        self.nodes.get_or_init(read).await.as_deref().map_err(ReadError::clone)
    }

    /// The cluster's nodes, except virtual kubelets and nodes that are being removed.
    pub(super) async fn nodes(&self) -> Result<&[Node], ReadError> {
        let all = self.nodes_with_terminating().await?;
        Ok(&all[..all.partition_point(|node| !node.is_terminating)])
    }

    /// Verifies that Kratchet can reach the cluster and is allowed to list its nodes.
    pub async fn verify(&self) -> Result<(), ReadError> {
        self.nodes().await.map(drop)
    }

    fn node(&self, Object { metadata, spec, status }: Object) -> Option<Node> {
        let label = |key: &str| metadata.labels.get(key).cloned();
        let has_label =
            |key: &str, value: &str| metadata.labels.get(key).is_some_and(|it| it == value);
        if has_label("type", "virtual-kubelet") {
            return None;
        }
        let pool = match &self.membership {
            Membership::Label(key) => label(key),
            Membership::Listed(pools) => {
                pools.get(&metadata.name).cloned().map_or(Some(None), |pool| pool.map(Some))?
            }
        };
        let is_shut_down = spec.taints.iter().flatten().any(|it| it.key == SHUTDOWN_TAINT);
        let readiness = match status.conditions.status_of("Ready") {
            Some("True") => Readiness::Ready,
            _ if is_shut_down => Readiness::ShutDown,
            Some("Unknown") => Readiness::Unreachable,
            _ => Readiness::NotReady,
        };
        let labelled =
            self.conventions.node_kinds.iter().find(|(key, value, _)| has_label(key, value));
        // The label can be edited, so it only adds a build suffix to what the kubelet reports.
        let kubelet: Option<Version> = status.node_info.kubelet_version.parse().ok();
        let with_build = (self.conventions.version_label.and_then(label))
            .and_then(|it| it.parse().ok())
            .filter(|whole| kubelet.as_ref().is_some_and(|it| it.contains(whole)));
        Some(Node {
            pool,
            karpenter_pool: label(KARPENTER_POOL),
            labelled_kind: labelled.map(|(.., kind)| *kind),
            is_cordoned: spec.unschedulable == Some(true),
            is_quarantined: has_label(QUARANTINE.0, QUARANTINE.1),
            is_terminating: metadata.deletion_timestamp.is_some(),
            has_do_not_disrupt: metadata.annotations.do_not_disrupt.as_deref() == Some("true"),
            version: with_build.or(kubelet),
            system: status.node_info,
            readiness,
            created_at: metadata.creation_timestamp,
            name: metadata.name,
        })
    }
}
