//! Turns a GKE cluster and its operations into an `Observation`.

use std::time::Duration;

use super::{address::Address, operations, past_rolls, wire};
use crate::domain::{ControlPlane, Health, Observation, Pool, UnlistedNodes};

/// GKE limits a pool's total soak time to this.
const MAX_SOAK: Duration = Duration::from_hours(7 * 24);
const DEFAULT_SOAK: Duration = Duration::from_hours(1);

pub fn observation(
    address: Address,
    cluster: &wire::Cluster,
    operations: &[wire::Operation],
) -> Observation {
    // GKE gives a current node count only for the whole cluster. A pool's `initialNodeCount` is its
    // size at creation.
    let nodes = cluster.current_node_count.filter(|_| cluster.node_pools.len() == 1);
    let pools: Vec<_> = cluster.node_pools.iter().map(|it| pool(it, nodes, cluster)).collect();
    // A cluster's status is RECONCILING during work on any of its pools too.
    let is_pools_work = pools.iter().any(|pool| pool.health.busy_with().is_some());
    let health = match cluster.status.as_str() {
        "RECONCILING" if is_pools_work => Health::Ready,
        "STOPPING" => Health::Stopped("GKE is deleting the cluster".into()),
        status => health("the cluster", status, &cluster.conditions),
    };
    let emulating = cluster.current_emulated_version.parse().ok();
    // If the emulated version cannot be parsed, the control plane's effective version is unknown.
    let is_known = emulating.is_some() || cluster.current_emulated_version.is_empty();
    let mut observed = Observation {
        identity: format!("{}/{}/{}", address.location, cluster.name, cluster.id),
        region: Some(address.zones_region().unwrap_or(address.location).to_owned()),
        control_plane: ControlPlane {
            version: cluster.current_master_version.parse().ok().filter(|_| is_known),
            health,
            emulating,
            ..ControlPlane::default()
        },
        pools,
        pools_have_versions: true,
        unlisted_nodes: if cluster.autopilot.enabled {
            UnlistedNodes::All
        } else {
            UnlistedNodes::Unlikely
        },
        addons: Vec::new(),
        // The control plane's auto-upgrade cannot be turned off.
        auto_upgrades: true,
    };
    operations::mark_busy(&mut observed, address, operations);
    past_rolls::mark(&mut observed, address, cluster, operations);
    observed
}

fn pool(pool: &wire::NodePool, nodes: Option<u32>, cluster: &wire::Cluster) -> Pool {
    Pool {
        name: pool.name.clone(),
        version: pool.version.parse().ok(),
        health: health(&format!("pool {}", pool.name), &pool.status, &pool.conditions),
        nodes,
        soak: soak(&pool.upgrade_settings, cluster.current_node_count.unwrap_or(1)),
        image_type: pool.config.image_type.as_ref().map(|it| it.to_ascii_uppercase()),
        image_release: pool.config.node_image_config.image.clone(),
        ..Pool::default()
    }
}

/// An upper bound on the pool's soak time. It assumes batches of one node, and that the pool has
/// all of the cluster's nodes.
fn soak(settings: &wire::UpgradeSettings, nodes: u32) -> Duration {
    let blue_green = &settings.blue_green_settings;
    let read = |text: &Option<String>| {
        text.as_ref().map(|it| humantime::parse_duration(it).unwrap_or(MAX_SOAK))
    };
    match settings.strategy.as_str() {
        "SHORT_LIVED" => MAX_SOAK,
        "BLUE_GREEN" if blue_green.autoscaled_rollout_policy.is_some() => MAX_SOAK,
        "BLUE_GREEN" => {
            let batch = read(&blue_green.standard_rollout_policy.batch_soak_duration);
            let last = read(&blue_green.node_pool_soak_duration).unwrap_or(DEFAULT_SOAK);
            batch.unwrap_or_default().saturating_mul(nodes).saturating_add(last).min(MAX_SOAK)
        }
        _ => Duration::ZERO,
    }
}

fn health(subject: &str, status: &str, conditions: &[wire::Condition]) -> Health {
    let status = if status.is_empty() { "without a status" } else { status };
    let reasons: String = conditions.iter().map(|it| format!(" ({})", it.message)).collect();
    let detail = format!("GKE shows {subject} as {status}{reasons}");
    match status {
        "RUNNING" => Health::Ready,
        "ERROR" | "DEGRADED" | "RUNNING_WITH_ERROR" => Health::Failed(detail),
        _ => Health::Busy(detail),
    }
}
