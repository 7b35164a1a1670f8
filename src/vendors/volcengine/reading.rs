//! What a VKE cluster's fields say. The API has no version for a pool or a node, so those come from
//! the kubelets, or are unknown.

use std::collections::{BTreeSet, HashMap};

use super::wire::{Cluster, Node, NodePool, Status};
use crate::domain::{ControlPlane, Generation, Health, Observation, Pool, Version};

pub struct Look {
    pub region: String,
    pub cluster: Cluster,
    pub pools: Vec<NodePool>,
    /// Without the virtual ones, which have no kubelet of their own.
    pub nodes: Vec<Node>,
    pub virtual_nodes: Vec<Node>,
    /// The pools that were not listed again, and are as they were last seen but for their kubelets.
    pub recalled: Vec<String>,
    /// By node name; empty if the proxy is closed to us.
    pub kubelets: HashMap<String, Version>,
    /// The ids of the pools whose last upgrade task failed, and whose nodes are not seen to be level.
    pub failed_rolls: Vec<String>,
}

/// The conditions under which something that is `Running` is at rest. A pool that cannot grow can
/// still be upgraded.
const AT_REST: [&str; 6] =
    ["Ok", "Unschedulable", "VersionPartlyUpgraded", "ScalingFailed", "StockOut", "LimitedByQuota"];

impl Status {
    pub fn has(&self, condition: &str) -> bool {
        self.conditions.iter().flatten().any(|it| it.kind == condition)
    }

    /// As in `Failed (NotReady)`.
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
            "Running" if conditions.all(|it| AT_REST.contains(&it.kind.as_str())) => Health::Ready,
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

fn generation(version: &Option<Version>, health: &Health) -> Generation {
    Generation(
        version.iter().filter(|_| *health == Health::Ready).map(Version::to_string).collect(),
    )
}

impl Look {
    pub fn nodes_of<'a>(&'a self, pool: &'a NodePool) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().filter(|node| node.node_pool_id == pool.id)
    }

    pub fn version_of(&self, node: &Node) -> Option<&Version> {
        self.kubelets.get(node.name())
    }

    /// Whether no kubelet rules out a roll that stopped part of the way.
    pub fn may_be_half_rolled(&self, pool: &NodePool) -> bool {
        let is_unread = (self.nodes_of(pool))
            .any(|node| node.status.phase != "Creating" && self.version_of(node).is_none());
        // Kubelets that leave out the build cannot show a roll from one build to another.
        let is_partly_upgraded =
            pool.status.has("VersionPartlyUpgraded") && self.nodes_of(pool).next().is_some();
        (self.has_mixed_kubelets(pool) || is_unread || is_partly_upgraded)
            && !pool.status.has("ClusterVersionUpgrading")
    }

    pub fn has_mixed_kubelets(&self, pool: &NodePool) -> bool {
        let versions = self.nodes_of(pool).filter_map(|node| self.version_of(node));
        versions.collect::<BTreeSet<_>>().len() > 1
    }

    /// Whether the pool counts nodes of its own, and the list of nodes has none of them.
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
                generation: generation(&version, &health),
                version,
                health,
                ..ControlPlane::default()
            },
            pools: self.pools.iter().map(|pool| self.pool(pool)).collect(),
            pools_have_versions: true,
            addons: Vec::new(),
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
        // An empty pool's first node will get the control plane's.
        let version = oldest.unwrap_or_else(|| self.cluster.version()).or_else(|| {
            // A node that cannot be read does not hide those that are known to lag.
            let (known, own) = (
                self.nodes_of(pool).filter_map(|it| self.version_of(it)).min()?,
                self.cluster.version()?,
            );
            (!known.reaches_but_for_build(&own)).then(|| known.clone())
        });
        let nodes = self.nodes_of(pool).map(|it| it.status.health(&format!("node {}", it.name())));
        // The kubelets know better than this condition does, where they can be read.
        let partly = (pool.status.has("VersionPartlyUpgraded") && version.is_none()).then(|| {
            Health::Failed(format!("Volcengine shows pool {} as partly upgraded", pool.name))
        });
        let health = Health::worst(
            nodes.chain([pool.status.health(&format!("pool {}", pool.name))]).chain(partly),
        );
        // With its last node, a pool loses whatever a failed roll had left half done.
        let generation = match self.nodes_of(pool).next() {
            None if health == Health::Ready => Generation(vec!["no nodes".to_owned()]),
            _ => generation(&version, &health),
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
