//! `UpgradeNodePools`, which upgrades nodes in place: they get new binaries and keep their
//! machines.

use serde::Deserialize;

use super::{
    envelope::Refusal,
    status::Status,
    switches::WHOLE_POOL_CALL,
    task::{Plane, Task},
    view::{ShownNode, View, pool_id},
};
use crate::sim::{change::Change, model::Pool, version::Version};

const MAX_NODES: usize = 2000;
const MAX_UNAVAILABLE: usize = 20;
const DEFAULT_UNAVAILABLE_FOR_NAMED_NODES: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Request {
    kubernetes_version: Option<String>,
    pub runtime: Option<Runtime>,
    node_pools: Vec<Selection>,
    pub upgrade_policy: Policy,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Runtime {
    r#type: String,
    version: Version,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Selection {
    node_pool_id: String,
    /// An empty list selects the whole pool.
    #[serde(default)]
    node_ids: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Policy {
    /// What zero means is not documented. Here it counts as omitted.
    pub max_unavailable: usize,
    max_failed: usize,
}

/// What a request asks of one pool.
pub struct Roll<'a> {
    pool: &'a Pool,
    nodes: Vec<ShownNode<'a>>,
    version: Version,
}

impl Request {
    pub fn names_its_nodes(&self) -> bool {
        !self.node_pools.is_empty() && self.node_pools.iter().all(|each| !each.node_ids.is_empty())
    }

    /// `None` where only the runtime is to change.
    pub fn target(&self, view: View) -> Result<Option<Version>, Refusal> {
        let text = match (&self.kubernetes_version, &self.runtime) {
            (None, Some(_)) => return Ok(None),
            (text, _) => text.as_deref().unwrap_or_default(),
        };
        let is_full = text.starts_with('v') && text.contains("-vke.");
        let version = text.parse().ok().filter(|it| is_full || *it == view.cluster.version);
        let refusal = || Refusal::invalid("KubernetesVersion must be spelt like v1.34.6-vke.12.");
        version.map(Some).ok_or_else(refusal)
    }

    pub fn rolls<'a>(&self, view: View<'a>) -> Result<Vec<Roll<'a>>, Refusal> {
        let target = self.target(view)?;
        // VKE does not document a request that names no pool, so assume the most disruptive
        // behaviour: it upgrades every pool.
        let whole = |pool| Selection { node_pool_id: pool_id(pool), node_ids: Vec::new() };
        let selections = match self.node_pools[..] {
            [] => view.cluster.pools.iter().map(whole).collect(),
            _ => self.node_pools.clone(),
        };
        selections.iter().map(|selection| selection.roll(view, target.as_ref())).collect()
    }

    fn check_form(&self, view: View) -> Result<(), Refusal> {
        let policy = &self.upgrade_policy;
        if policy.max_unavailable > MAX_UNAVAILABLE || policy.max_failed > MAX_NODES {
            return Err(Refusal::invalid("MaxUnavailable is at most 20, and MaxFailed 2000."));
        }
        if self.runtime.as_ref().is_some_and(|runtime| runtime.r#type != "containerd") {
            return Err(Refusal::invalid("Runtime.Type must be containerd."));
        }
        if self.names_its_nodes() {
            Ok(())
        } else if self.node_pools.iter().any(|each| !each.node_ids.is_empty()) {
            let message = "Name the nodes of every pool, or of none.";
            Err(Refusal::denied("UpgradeNodesAndNodePools", message))
        } else if view.is(&WHOLE_POOL_CALL, "refused") {
            Err(Refusal::access_denied("Upgrades of whole pools are granted on application."))
        } else {
            Ok(())
        }
    }
}

impl Selection {
    fn roll<'a>(&self, view: View<'a>, target: Option<&Version>) -> Result<Roll<'a>, Refusal> {
        let pool = view.cluster.pools.iter().find(|pool| pool_id(pool) == self.node_pool_id);
        let pool = pool.ok_or_else(|| view.region.not_found("NodePool", &self.node_pool_id))?;
        let mut nodes = view.nodes_of(pool);
        if let Some(id) = self.node_ids.iter().find(|id| nodes.iter().all(|node| node.id != **id)) {
            return Err(view.region.not_found("Node", id));
        }
        // When a whole pool is selected, VKE silently skips its unhealthy and virtual nodes.
        nodes.retain(|node| match self.node_ids[..] {
            [] => is_upgradable(node),
            _ => self.node_ids.contains(&node.id),
        });
        Ok(Roll { pool, nodes, version: target.unwrap_or(pool.newest_version()).clone() })
    }
}

impl Roll<'_> {
    pub fn change(&self) -> Change {
        let ids = self.nodes.iter().filter_map(|node| Some(node.machine?.id)).collect();
        Change::Nodes { pool: self.pool.name.clone(), ids, version: self.version.clone() }
    }

    fn running(&self) -> impl Iterator<Item = &Version> {
        self.nodes.iter().filter_map(|node| Some(&node.machine?.template.version))
    }

    pub fn keeps_versions(&self) -> bool {
        self.running().all(|running| *running == self.version)
    }

    fn check(&self, view: View, runtime: Option<&Version>) -> Result<(), Refusal> {
        let (cluster, target) = (view.cluster, &self.version);
        if !["Running", "Scaling"].contains(&view.pool_status(self.pool).phase) {
            return Err(Refusal::denied("NodePoolStatus", "The pool's status allows no upgrade."));
        }
        if let Some(node) = self.nodes.iter().find(|node| !is_upgradable(node)) {
            let message = format!("Node {} is not a machine that is Running and Ok.", node.id);
            return Err(Refusal::denied("NodeStatus", message));
        }
        let exists = [&cluster.version, self.pool.newest_version()].contains(&target)
            || cluster.offered.contains(target);
        let goes_back = self.running().any(|running| running.is_newer_than(target));
        if !exists || goes_back || target.is_newer_than(&cluster.version) {
            return Err(Refusal::version_rule(format!("These nodes cannot go to {target}.")));
        }
        match runtime {
            Some(runtime) if view.runtime(self.pool).is_newer_than(runtime) => {
                Err(Refusal::runtime_rule("The runtime cannot be downgraded."))
            }
            Some(runtime) if runtime.is_at_least(2, 1) && !target.is_at_least(1, 34) => {
                Err(Refusal::runtime_rule("containerd 2.1 needs Kubernetes 1.34 or later."))
            }
            _ => Ok(()),
        }
    }
}

fn is_upgradable(node: &ShownNode) -> bool {
    node.machine.is_some() && node.status == Status::HEALTHY
}

pub fn accept(view: View, request: &Request) -> Result<(Task, Vec<Change>), Refusal> {
    request.check_form(view)?;
    let rolls = request.rolls(view)?;
    if rolls.iter().map(|roll| roll.nodes.len()).sum::<usize>() > MAX_NODES {
        let message = "One call upgrades at most 2000 nodes.";
        return Err(Refusal::bad_request("LimitExceeded.UpgradeNodesNumber", message));
    }
    let runtime = request.runtime.as_ref().map(|runtime| &runtime.version);
    rolls.iter().try_for_each(|roll| roll.check(view, runtime))?;
    let max_unavailable = match request.upgrade_policy.max_unavailable {
        0 if request.names_its_nodes() => DEFAULT_UNAVAILABLE_FOR_NAMED_NODES,
        0 => MAX_UNAVAILABLE,
        given => given,
    };
    let task = Task::of_client(view.cluster, Plane::Data);
    let task = Task { max_unavailable, runtime: runtime.cloned(), ..task };
    Ok((task, rolls.iter().map(Roll::change).collect()))
}
