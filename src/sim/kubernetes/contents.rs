//! The control API's `kubernetes` field: what a cluster's API server serves in addition to the
//! nodes of its pools, and how it misbehaves.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use serde::Deserialize;
use serde_json::Value;

use super::outside::{Group, MAX_NODES};
use crate::sim::version::Version;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contents {
    /// Deployments whose PodDisruptionBudget allows no eviction. Maps each name to the pool, or the
    /// group outside the pools, that it runs on.
    pub pinned_workloads: BTreeMap<String, String>,
    pub deprecated_calls: Vec<DeprecatedCall>,
    /// Pools whose last node is not Ready.
    pub unready_pools: Vec<String>,
    /// By pool name: the kubelet version that its last node reports, even after an upgrade.
    pub kubelets: BTreeMap<String, String>,
    /// By node name: the kubelet versions of nodes that belong to no pool.
    pub outside_nodes: BTreeMap<String, String>,
    /// Groups of nodes outside the pools, which may follow the control plane by themselves.
    pub outside_groups: Vec<Group>,
    /// Deployments, by `namespace/name`, each with its one container's image.
    pub workloads: BTreeMap<String, String>,
    /// Extra objects by resource name, such as `flowschemas`. They are served unchanged.
    pub objects: BTreeMap<String, Vec<Value>>,
    /// Resources, or `metrics`, that get 403.
    pub forbidden: Vec<String>,
    /// Resources, or `metrics`, that get 429, as from an overloaded API server.
    pub throttled: Vec<String>,
    /// How many requests get that 429. With `None`, all do.
    throttled_times: Option<u64>,
    #[serde(skip)]
    throttled_so_far: Arc<AtomicU64>,
    /// How long each answer takes.
    pub latency_ms: u16,
    /// No request is answered.
    pub hangs: bool,
}

impl Contents {
    /// Creates the nodes of `outside_groups`. A group that `previous` has too keeps its nodes.
    pub fn launch(
        &mut self,
        previous: Option<&Contents>,
        control_plane: &Version,
    ) -> Result<(), String> {
        if self.outside_groups.iter().any(|group| group.size > MAX_NODES) {
            return Err(format!("outside_groups: a group can have at most {MAX_NODES} nodes"));
        }
        for group in &mut self.outside_groups {
            group.launch(previous.map_or(&[], |it| &it.outside_groups), control_plane);
        }
        Ok(())
    }

    /// Each group outside the pools, with whether a pinned workload runs on it.
    pub fn groups_mut(&mut self) -> impl Iterator<Item = (&mut Group, bool)> {
        self.outside_groups.iter_mut().map(|group| {
            let has_pinned_workload = self.pinned_workloads.values().any(|it| *it == group.name.0);
            (group, has_pinned_workload)
        })
    }

    /// Whether a request for `resource` gets 429. It counts towards `throttled_times`.
    pub fn throttles(&self, resource: &str) -> bool {
        let count = || self.throttled_so_far.fetch_add(1, Ordering::Relaxed);
        self.throttled.iter().any(|it| it == resource)
            && self.throttled_times.is_none_or(|times| count() < times)
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeprecatedCall {
    pub group: String,
    pub version: String,
    pub resource: String,
    pub removed_release: String,
}
