//! The values that the adapter knows, for each of DigitalOcean's fields that it relies on.

use super::{PROFILE, wire};
use crate::{domain::NotUnderstood, vendors::audit::Audit};

const CLUSTER_STATES: &[&str] =
    &["provisioning", "running", "degraded", "error", "upgrading", "deleting", "deleted"];
const NODE_STATES: &[&str] = &["provisioning", "running", "draining", "deleting"];

pub fn cluster(cluster: &wire::Cluster) -> Vec<NotUnderstood> {
    let mut audit = Audit::default();
    let state = cluster.status.state.as_deref();
    audit.status_in_any_case("kubernetes_cluster.status.state", state, CLUSTER_STATES);
    audit.version("kubernetes_cluster.version", cluster.version.as_deref());
    audit.present("kubernetes_cluster.node_pools", !cluster.pools().is_empty());
    audit.present("node_pools.count", cluster.pools().iter().all(|it| it.count.is_some()));
    for node in cluster.nodes() {
        // A node that has just been added may have an empty state.
        if let state @ Some(_) = node.status.state.as_deref().filter(|it| !it.is_empty()) {
            audit.status_in_any_case("node_pools.nodes.status.state", state, NODE_STATES);
        }
        audit.present("node_pools.nodes.status.state", node.status.state.is_some());
        audit.present("node_pools.nodes.droplet_id", node.has_machine() || !node.is_running());
    }
    audit.found()
}

pub fn versions(field: &str, slugs: &[String]) {
    let mut audit = Audit::default();
    audit.versions(field, slugs);
    audit.report(&PROFILE);
}
