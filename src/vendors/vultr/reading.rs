//! Turns a Vultr cluster into an `Observation`.

use super::wire;
use crate::domain::{ControlPlane, Health, Observation, Pool, RollMarker};

/// The health for any status but `active`. Only `active` and `pending` are documented. Any other
/// status counts as busy, unless it clearly means a failure or a suspension.
fn unless_active(status: Option<&str>, subject: &str) -> Option<Health> {
    let status = status.unwrap_or("without a status").to_ascii_lowercase();
    let detail = format!("Vultr shows {subject} as {status}");
    match status.as_str() {
        "active" => None,
        "error" | "failed" => Some(Health::Failed(detail)),
        "suspended" => Some(Health::Stopped(detail)),
        _ => Some(Health::Busy(detail)),
    }
}

pub fn observation(cluster: &wire::Cluster) -> Observation {
    // A response without pools counts as busy, or the old nodes would seem to have been replaced.
    let unlisted = (cluster.node_pools.as_ref().is_none_or(Vec::is_empty))
        .then(|| Health::Busy("Vultr does not list the cluster's pools".into()));
    Observation {
        identity: cluster.id.to_ascii_lowercase(),
        region: cluster.region.clone(),
        control_plane: ControlPlane {
            version: cluster.version.as_ref().and_then(|it| it.parse().ok()),
            health: unless_active(cluster.status.as_deref(), "the cluster")
                .or(unlisted)
                .unwrap_or_default(),
            // An upgrade replaces every machine, so it is over when none of the old node ids is
            // left.
            generation: RollMarker(cluster.node_ids().cloned().collect()),
            ..ControlPlane::default()
        },
        pools: cluster.pools().iter().map(pool).collect(),
        pools_have_versions: false,
        unlisted_nodes: Default::default(),
        addons: Vec::new(),
        not_understood: super::audit::cluster(cluster),
        auto_upgrades: false,
    }
}

fn pool(pool: &wire::NodePool) -> Pool {
    let name =
        pool.label.clone().filter(|label| !label.is_empty()).unwrap_or_else(|| pool.id.clone());
    let nodes = u32::try_from(pool.nodes().len()).unwrap_or(u32::MAX);
    let node = |node: &wire::Node| {
        unless_active(node.status.as_deref(), &format!("a node of pool {name}"))
    };
    let miscounted = pool.node_quantity.filter(|wanted| *wanted != nodes);
    let is_unlisted = pool.nodes.is_none() && pool.node_quantity.is_none();
    let health = unless_active(pool.status.as_deref(), &format!("pool {name}"))
        .or_else(|| pool.nodes().iter().find_map(node))
        .or(miscounted.map(|wanted| {
            Health::Busy(format!("Pool {name} has {nodes} nodes, and should have {wanted}"))
        }))
        .or(is_unlisted.then(|| Health::Busy(format!("Vultr does not list pool {name}'s nodes"))));
    Pool { name, health: health.unwrap_or_default(), nodes: Some(nodes), ..Pool::default() }
}
