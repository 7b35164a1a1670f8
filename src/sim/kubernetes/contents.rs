//! What is in a cluster, beside the nodes of its pools.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contents {
    /// Deployments whose budget allows no eviction, each with the pool that it runs on.
    pub pinned_workloads: BTreeMap<String, String>,
    pub deprecated_calls: Vec<DeprecatedCall>,
    /// The last node of each is not ready.
    pub unready_pools: Vec<String>,
    /// By pool: what its last node's kubelet says, whatever the vendor does.
    pub kubelets: BTreeMap<String, String>,
    /// By name: the kubelets of nodes that are in no pool.
    pub outside_nodes: BTreeMap<String, String>,
    /// Served as they are, by the resource that each is listed under.
    pub objects: BTreeMap<String, Vec<Value>>,
    /// Resources, or `metrics`, that get 403.
    pub forbidden: Vec<String>,
    /// Those that get 429, as from an API server that sheds load.
    pub throttled: Vec<String>,
    /// No request is answered.
    pub hangs: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeprecatedCall {
    pub group: String,
    pub version: String,
    pub resource: String,
    pub removed_release: String,
}
