//! The values that the adapter knows, for each of Scaleway's fields that it relies on.

use super::{PROFILE, wire};
use crate::{domain::NotUnderstood, vendors::audit::Audit};

const CLUSTER_STATUSES: &[&str] =
    &["creating", "ready", "updating", "pool_required", "deleting", "deleted", "locked"];
const POOL_STATUSES: &[&str] =
    &["ready", "scaling", "upgrading", "warning", "deleting", "deleted", "locked"];
const NODE_STATUSES: &[&str] = &[
    "creating",
    "starting",
    "registering",
    "ready",
    "not_ready",
    "upgrading",
    "rebooting",
    "creation_error",
    "deleting",
    "deleted",
    "locked",
];

pub fn cluster(state: &wire::ClusterState) -> Vec<NotUnderstood> {
    let (mut audit, cluster) = (Audit::default(), &state.cluster);
    audit.status("cluster.status", Some(&cluster.status), CLUSTER_STATUSES);
    audit.version("cluster.version", cluster.version.as_deref());
    audit.present("cluster.type", cluster.r#type.is_some());
    audit.value("cluster.type", cluster.r#type.as_deref(), |it| {
        it.starts_with("kapsule") || it.starts_with("multicloud")
    });
    for pool in &state.pools {
        audit.status("pools.status", Some(&pool.status), POOL_STATUSES);
        audit.version("pools.version", pool.version.as_deref());
        audit.present("pools.size", pool.size.is_some());
        let grace = pool.max_termination_grace_period.as_deref();
        audit.value("pools.max_termination_grace_period", grace, |it| {
            humantime::parse_duration(it).is_ok()
        });
    }
    for node in &state.nodes {
        audit.status("nodes.status", Some(&node.status), NODE_STATUSES);
    }
    audit.found()
}

pub fn versions(versions: &[wire::OfferedVersion]) {
    let mut audit = Audit::default();
    audit.versions("versions.name", versions.iter().map(|it| &it.name));
    audit.report(&PROFILE);
}
