//! The nodes outside a vendor's pools, as the cluster's API server last showed them. No step
//! upgrades such nodes, so only their kubelets tell whether they have followed the control plane.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Minor, Observation, Time, UnlistedNodes, Version, first_few};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NodeKind {
    Karpenter,
    AutoMode,
    Autopilot,
    Fargate,
    /// Any other node that is in none of the vendor's pools.
    SelfManaged,
}

impl NodeKind {
    /// As a word that goes before "nodes".
    pub fn title(self) -> &'static str {
        match self {
            Self::Karpenter => "Karpenter",
            Self::AutoMode => "Auto Mode",
            Self::Autopilot => "Autopilot",
            Self::Fargate => "Fargate",
            Self::SelfManaged => "self-managed",
        }
    }
}

/// Whether a group's nodes are following the control plane.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CatchUp {
    CaughtUp,
    Moving,
    /// They would be replaced, but a budget or an annotation stops that.
    Held,
    /// Nothing replaces them until someone acts.
    Never,
    Unknown,
}

/// The nodes of one kind. Karpenter's and Auto Mode's are split by NodePool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeGroup {
    pub kind: NodeKind,
    pub node_pool: Option<String>,
    /// How many nodes run each version.
    pub kubelets: BTreeMap<Version, u32>,
    /// How many show no version that can be read.
    pub unreadable: u32,
    pub unready: u32,
    /// Their `osImage` values.
    pub images: BTreeSet<String>,
    pub verdict: CatchUp,
    /// The reason for the verdict, as a sentence with no full stop.
    pub detail: String,
}

impl NodeGroup {
    pub fn nodes(&self) -> u32 {
        self.kubelets.values().sum::<u32>() + self.unreadable
    }

    /// How many nodes are not known to run `minor` or a later one.
    pub fn behind(&self, minor: Minor) -> u32 {
        let old = self.kubelets.iter().filter(|(version, _)| version.minor() < minor);
        old.map(|(_, count)| count).sum::<u32>() + self.unreadable
    }

    fn describe(&self, minor: Minor) -> String {
        let pool = self.node_pool.as_ref().map(|name| format!(" of NodePool {name}"));
        format!(
            "{} of {} {} nodes{} ({}): {}",
            Some(self.behind(minor)).filter(|it| *it > 0).unwrap_or(self.unready),
            self.nodes(),
            self.kind.title(),
            pool.unwrap_or_default(),
            <&str>::from(self.verdict),
            self.detail
        )
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeCensus {
    /// When Kratchet last tried to read the nodes.
    pub at: Time,
    /// The minor that the verdicts are for.
    pub control_plane: Minor,
    /// When a census first found the control plane on that minor.
    pub since: Time,
    pub groups: Vec<NodeGroup>,
    /// Why the nodes could not be read. `groups` is then from the last read that worked.
    pub error: Option<String>,
}

impl NodeCensus {
    /// The start of a new census, which has the groups of the `last` one until they are read again.
    pub fn after(last: Option<&Self>, control_plane: Minor, now: Time) -> Self {
        let since = last.filter(|it| it.control_plane == control_plane).map_or(now, |it| it.since);
        let groups = last.map(|it| it.clone().against(control_plane).groups).unwrap_or_default();
        Self { at: now, control_plane, since, groups, error: None }
    }

    /// How many kubelets trail the control plane. `None` if they could not be read.
    pub fn nodes_behind(&self) -> Option<u32> {
        let behind = self.groups.iter().map(|group| group.behind(self.control_plane));
        self.error.is_none().then(|| behind.sum())
    }

    /// The same nodes, counted against a control plane that has reached `minor` since they were read.
    pub fn against(mut self, minor: Minor) -> Self {
        if minor > self.control_plane {
            self.control_plane = minor;
            for group in self.groups.iter_mut().filter(|it| it.behind(minor) > 0) {
                group.verdict = CatchUp::Unknown;
                group.detail = format!("They have not been read since the hop to {minor}");
            }
        }
        self
    }

    pub fn has(&self, kind: NodeKind) -> bool {
        self.groups.iter().any(|group| group.kind == kind)
    }

    /// Whether the read failed on a cluster that has, or may have, nodes outside its pools.
    pub fn may_hide_nodes(&self, observed: &Observation) -> bool {
        self.error.is_some()
            && (!self.groups.is_empty() || observed.unlisted_nodes != UnlistedNodes::Unlikely)
    }

    /// Describes the groups that have not caught up, if there are any.
    pub fn describe_lag(&self, accepts_unready: bool) -> Option<String> {
        let minor = self.control_plane;
        let lags = |it: &&NodeGroup| it.behind(minor) > 0 || (it.unready > 0 && !accepts_unready);
        let groups: Vec<_> = self.groups.iter().filter(lags).map(|it| it.describe(minor)).collect();
        let left: u32 = self.groups.iter().map(|it| it.behind(minor)).sum();
        let summary = match left {
            0 => "Some nodes outside the vendor's pools are not ready".to_owned(),
            _ => format!(
                "Some nodes outside the vendor's pools are not on {minor} yet, {left} in all"
            ),
        };
        (!groups.is_empty()).then(|| format!("{summary}: {}", first_few(&groups)))
    }
}
