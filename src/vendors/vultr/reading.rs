//! What a Vultr cluster's fields say. There is no operation to poll, so progress is inferred.

use serde::{Deserialize, Serialize};

use super::wire;
use crate::{
    domain::{ControlPlane, Health, Intent, Observation, Pool, Receipt},
    vendors::{Progress, Recovery},
};

/// An upgrade replaces every machine, so the old ids are what shows that it is over.
#[derive(Serialize, Deserialize)]
pub struct Memo {
    pub node_ids: Vec<String>,
}

/// Any other word, known or not, means that work is under way.
fn unless_active(status: Option<&str>, subject: &str) -> Option<Health> {
    let status = status.unwrap_or("without a status");
    (!status.eq_ignore_ascii_case("active"))
        .then(|| Health::Busy(format!("Vultr shows {subject} as {status}")))
}

pub fn observation(cluster: &wire::Cluster) -> Observation {
    Observation {
        identity: cluster.id.to_ascii_lowercase(),
        region: cluster.region.clone(),
        control_plane: ControlPlane {
            version: cluster.version.as_ref().and_then(|it| it.parse().ok()),
            health: unless_active(cluster.status.as_deref(), "the cluster").unwrap_or_default(),
            ..ControlPlane::default()
        },
        pools: cluster.pools().iter().map(pool).collect(),
        pools_have_versions: false,
        addons: Vec::new(),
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
    let health = unless_active(pool.status.as_deref(), &format!("pool {name}"))
        .or_else(|| pool.nodes().iter().find_map(node))
        .or(miscounted.map(|wanted| {
            Health::Busy(format!("Pool {name} has {nodes} nodes, and should have {wanted}"))
        }));
    Pool { name, health: health.unwrap_or_default(), nodes: Some(nodes), ..Pool::default() }
}

fn old_nodes_left(cluster: &wire::Cluster, memo: &Memo) -> usize {
    cluster.node_ids().filter(|id| memo.node_ids.contains(id)).count()
}

/// Neither `active` nor the new version proves anything alone: either may show from the start.
pub fn progress(
    cluster: &wire::Cluster,
    observed: &Observation,
    intent: &Intent,
    memo: &Memo,
) -> Progress {
    let (left, total) = (old_nodes_left(cluster, memo), memo.node_ids.len());
    if left == 0
        && *observed.health() == Health::Ready
        && intent.step.is_shown(&intent.before, observed)
    {
        return Progress::Finished;
    }
    Progress::Running(Some(format!("{} of {total} nodes replaced", total.saturating_sub(left))))
}

/// Any sign of an upgrade is taken for ours. If it was really a repair, the mistake costs only
/// time: the work is followed until it is overdue, and never sent again.
pub fn recovery(
    cluster: &wire::Cluster,
    observed: &Observation,
    intent: &Intent,
    memo: &Memo,
) -> Recovery {
    let is_shown = |observed| intent.step.is_shown(&intent.before, observed);
    let left = old_nodes_left(cluster, memo);
    let signs = [
        is_shown(observed) && !is_shown(&intent.before),
        observed.control_plane.health != Health::Ready,
        left < memo.node_ids.len() && left < cluster.node_ids().count(),
    ];
    match signs.contains(&true) {
        true => Recovery::Applied(Receipt::default()),
        false => Recovery::Unclear,
    }
}
