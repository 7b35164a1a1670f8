//! Every call that the adapter may make, with the permission set that it needs.

use crate::vendors::transport::{Endpoint, Verb};

const fn read(path: &'static str) -> Endpoint {
    Endpoint::get(path).needs("KubernetesReadOnly")
}

const fn write(path: &'static str, fields: &'static [&'static str]) -> Endpoint {
    Endpoint::write(Verb::Post, path, fields).needs("KubernetesFullAccess")
}

pub const CLUSTERS: Endpoint = read("/k8s/v1/regions/{}/clusters");
pub const CLUSTER: Endpoint = read("/k8s/v1/regions/{}/clusters/{}");
pub const POOLS: Endpoint = read("/k8s/v1/regions/{}/clusters/{}/pools");
pub const POOL: Endpoint = read("/k8s/v1/regions/{}/pools/{}");
pub const NODES: Endpoint = read("/k8s/v1/regions/{}/clusters/{}/nodes");
pub const AVAILABLE_VERSIONS: Endpoint = read("/k8s/v1/regions/{}/clusters/{}/available-versions");
pub const VERSIONS: Endpoint = read("/k8s/v1/regions/{}/versions");
/// Without `redacted`, the kubeconfig would hold the cluster's administrator token.
pub const KUBECONFIG: Endpoint =
    read("/k8s/v1/regions/{}/clusters/{}/kubeconfig").query("redacted=true").returning_secret();
/// With `upgrade_pools`, the cluster would read `ready` while its pools still roll, and no check,
/// pause or freeze could come between them.
pub const UPGRADE_CLUSTER: Endpoint =
    write("/k8s/v1/regions/{}/clusters/{}/upgrade", &["version", "upgrade_pools=false"]);
pub const UPGRADE_POOL: Endpoint = write("/k8s/v1/regions/{}/pools/{}/upgrade", &["version"]);

pub const ALL: &[&Endpoint] = &[
    &CLUSTERS,
    &CLUSTER,
    &POOLS,
    &POOL,
    &NODES,
    &AVAILABLE_VERSIONS,
    &VERSIONS,
    &KUBECONFIG,
    &UPGRADE_CLUSTER,
    &UPGRADE_POOL,
];
