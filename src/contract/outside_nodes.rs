use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Span;
use crate::domain::{self, NodeCensus};

/// Makes an upgrade wait for the nodes outside the vendor's pools: Karpenter, Auto Mode, Autopilot,
/// Fargate and self-managed nodes.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OutsideNodesWait {
    /// How long to wait after each hop. If they have not caught up by then, the upgrade needs
    /// attention.
    #[schema(value_type = String, example = "6h")]
    pub wait: Span,
}

/// The nodes outside the vendor's pools, as the cluster's API server showed them.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OutsideNodes {
    pub at: DateTime<Utc>,
    /// Why the nodes could not be read at that time. `groups` is then from the last read that worked.
    pub error: Option<String>,
    pub groups: Vec<NodeGroup>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeGroup {
    /// `karpenter`, `auto_mode`, `autopilot`, `fargate` or `self_managed`. Later releases may add
    /// kinds.
    pub kind: String,
    /// The NodePool of Karpenter or Auto Mode nodes.
    pub node_pool: Option<String>,
    pub nodes: u32,
    /// How many of them are on an older minor than the control plane, or show no version.
    pub behind: u32,
    /// How many nodes run each kubelet version.
    pub kubelets: BTreeMap<String, u32>,
    /// The nodes' OS images, at most 20.
    pub images: Vec<String>,
    /// `caught_up`, `moving`, `held`, `never` (not until someone acts) or `unknown`.
    pub verdict: String,
    /// What holds the nodes, or why they will not follow.
    pub detail: String,
}

impl From<NodeCensus> for OutsideNodes {
    fn from(NodeCensus { at, control_plane, groups, error, .. }: NodeCensus) -> Self {
        let group = |group: domain::NodeGroup| NodeGroup {
            kind: <&str>::from(group.kind).to_owned(),
            nodes: group.nodes(),
            behind: group.behind(control_plane),
            node_pool: group.node_pool,
            kubelets: group
                .kubelets
                .iter()
                .map(|(version, count)| (version.to_string(), *count))
                .collect(),
            images: group.images.into_iter().collect(),
            verdict: <&str>::from(group.verdict).to_owned(),
            detail: group.detail,
        };
        Self { at, error, groups: groups.into_iter().map(group).collect() }
    }
}
