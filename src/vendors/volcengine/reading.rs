//! Turns a VKE cluster into an `Observation`. The API gives no version for a pool or a node, so
//! those come from the kubelets, or are unknown.

use std::collections::{BTreeSet, HashMap};

use super::wire::{Cluster, Node, NodePool, Status};
use crate::domain::{ControlPlane, Health, Observation, Pool, RollMarker, Version};

pub struct ClusterState {
    pub region: String,
    pub cluster: Cluster,
    pub pools: Vec<NodePool>,
    /// Excludes virtual nodes, which have no kubelet of their own.
    pub nodes: Vec<Node>,
    pub virtual_nodes: Vec<Node>,
    /// The names of the pools that were not listed again. They are copied from the last full read,
    /// except for their kubelet versions.
    pub not_reread: Vec<String>,
    /// Kubelet versions by node name. Empty if the proxy could not be used.
    pub kubelets: HashMap<String, Version>,
    /// The ids of the pools whose last upgrade task failed, and whose nodes are not known to be on
    /// the same version.
    pub failed_rolls: Vec<String>,
}

/// The conditions with which a `Running` resource still counts as healthy and idle. A pool that
/// cannot scale up can still be upgraded.
const IDLE_CONDITIONS: [&str; 6] =
    ["Ok", "Unschedulable", "VersionPartlyUpgraded", "ScalingFailed", "StockOut", "LimitedByQuota"];

impl Status {
    pub fn has(&self, condition: &str) -> bool {
        self.conditions.iter().flatten().any(|it| it.kind == condition)
    }

    /// The phase and its conditions, as in `Failed (NotReady)`.
    pub fn words(&self) -> String {
        let conditions = self.conditions.iter().flatten().filter(|it| it.kind != "Ok");
        conditions.fold(self.phase.clone(), |words, it| format!("{words} ({})", it.kind))
    }

    pub fn is_ok(&self) -> bool {
        self.phase == "Running" && self.conditions.iter().flatten().all(|it| it.kind == "Ok")
    }

    fn health(&self, subject: &str) -> Health {
        let detail = format!("Volcengine shows {subject} as {}", self.words());
        let mut conditions = self.conditions.iter().flatten();
        match self.phase.as_str() {
            "Running" if conditions.all(|it| IDLE_CONDITIONS.contains(&it.kind.as_str())) => {
                Health::Ready
            }
            "Failed" => Health::Failed(detail),
            _ => Health::Busy(detail),
        }
    }
}

impl Cluster {
    pub fn is_ready(&self) -> bool {
        self.status.health("") == Health::Ready
    }

    pub fn version(&self) -> Option<Version> {
        self.kubernetes_version.as_ref()?.parse().ok()
    }
}

impl Node {
    pub fn name(&self) -> &str {
        self.metadata_name.as_deref().filter(|name| !name.is_empty()).unwrap_or(&self.id)
    }
}

fn roll_marker(version: &Option<Version>, health: &Health) -> RollMarker {
    RollMarker(
        version.iter().filter(|_| *health == Health::Ready).map(Version::to_string).collect(),
    )
}

impl ClusterState {
    pub fn nodes_of<'a>(&'a self, pool: &'a NodePool) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().filter(|node| node.node_pool_id == pool.id)
    }

    pub fn version_of(&self, node: &Node) -> Option<&Version> {
        self.kubelets.get(node.name())
    }

    /// Whether the pool may be half upgraded, as far as its kubelets and conditions show.
    pub fn may_be_half_upgraded(&self, pool: &NodePool) -> bool {
        let is_unread = (self.nodes_of(pool))
            .any(|node| node.status.phase != "Creating" && self.version_of(node).is_none());
        // Kubelets that do not report the `-vke.n` build cannot show a partial roll between builds,
        // so the pool's condition is checked too.
        let is_partly_upgraded =
            pool.status.has("VersionPartlyUpgraded") && self.nodes_of(pool).next().is_some();
        (self.has_mixed_kubelets(pool) || is_unread || is_partly_upgraded)
            && !pool.status.has("ClusterVersionUpgrading")
    }

    pub fn has_mixed_kubelets(&self, pool: &NodePool) -> bool {
        let versions = self.nodes_of(pool).filter_map(|node| self.version_of(node));
        versions.collect::<BTreeSet<_>>().len() > 1
    }

    /// Whether the pool's statistics count some nodes, but the list of nodes has none of them.
    fn misses_nodes_of(&self, pool: &NodePool) -> bool {
        let mut listed = self.nodes.iter().chain(&self.virtual_nodes);
        pool.node_statistics["TotalCount"].as_u64().is_some_and(|count| count > 0)
            && !listed.any(|node| node.node_pool_id == pool.id)
    }

    pub fn observation(&self) -> Observation {
        let (status, version) = (&self.cluster.status, self.cluster.version());
        let health = match status.phase.as_str() {
            "Stopped" | "Deleting" => {
                Health::Stopped(format!("Volcengine shows the cluster as {}", status.words()))
            }
            _ => status.health("the cluster"),
        };
        Observation {
            identity: self.cluster.id.clone(),
            region: Some(self.region.clone()),
            control_plane: ControlPlane {
                generation: roll_marker(&version, &health),
                version,
                health,
                ..ControlPlane::default()
            },
            pools: self.pools.iter().map(|pool| self.pool(pool)).collect(),
            pools_have_versions: true,
            unlisted_nodes: Default::default(),
            addons: Vec::new(),
            not_understood: super::audit::cluster(self),
            auto_upgrades: false,
        }
    }

    fn pool(&self, pool: &NodePool) -> Pool {
        let name = pool.name.clone();
        let image_type = pool.node_config["ImageId"].as_str().map(str::to_owned);
        if self.misses_nodes_of(pool) {
            let detail = format!("Volcengine counts nodes in pool {name}, and lists none of them");
            return Pool { name, image_type, health: Health::Busy(detail), ..Pool::default() };
        }
        let oldest = self.nodes_of(pool).map(|node| self.version_of(node).cloned()).min();
        // An empty pool has the control plane's version, which its first node will get.
        let version = oldest.unwrap_or_else(|| self.cluster.version()).or_else(|| {
            // Even if some node's version is unknown, report the oldest known one if it lags the
            // control plane.
            let (known, own) = (
                self.nodes_of(pool).filter_map(|it| self.version_of(it)).min()?,
                self.cluster.version()?,
            );
            (!known.reaches_but_for_build(&own)).then(|| known.clone())
        });
        let nodes = self.nodes_of(pool).map(|it| it.status.health(&format!("node {}", it.name())));
        // The kubelets are more reliable than this condition, so it counts only if they cannot be
        // read.
        let partly = (pool.status.has("VersionPartlyUpgraded") && version.is_none()).then(|| {
            Health::Failed(format!("Volcengine shows pool {} as partly upgraded", pool.name))
        });
        let health = Health::worst(
            nodes.chain([pool.status.health(&format!("pool {}", pool.name))]).chain(partly),
        );
        // A pool with no nodes cannot be half upgraded, so it gets a roll marker of its own.
        let generation = match self.nodes_of(pool).next() {
            None if health == Health::Ready => RollMarker(vec!["no nodes".to_owned()]),
            _ => roll_marker(&version, &health),
        };
        Pool {
            name,
            generation,
            soak: Default::default(),
            version,
            health,
            nodes: self.nodes_of(pool).count().try_into().ok(),
            image_type,
            roll_failed: self.failed_rolls.contains(&pool.id),
            ..Pool::default()
        }
    }
}
