//! Every call that the adapter may make, with the token scope that it needs.

use crate::vendors::transport::{Endpoint, Verb};

const fn read(path: &'static str) -> Endpoint {
    Endpoint::get(path).needs("kubernetes:read")
}

pub const CLUSTERS: Endpoint = read("/v2/kubernetes/clusters");
pub const CLUSTER: Endpoint = read("/v2/kubernetes/clusters/{}");
pub const UPGRADES: Endpoint = read("/v2/kubernetes/clusters/{}/upgrades");
pub const STATUS_MESSAGES: Endpoint = read("/v2/kubernetes/clusters/{}/status_messages");
pub const OPTIONS: Endpoint = read("/v2/kubernetes/options");
/// Each call creates a token in the account, so the doctor, which only reads, leaves it out.
pub const CREDENTIALS: Endpoint = Endpoint::get("/v2/kubernetes/clusters/{}/credentials")
    .needs("kubernetes:access_cluster")
    .returning_secret()
    .starting_work();
pub const UPGRADE: Endpoint =
    Endpoint::write(Verb::Post, "/v2/kubernetes/clusters/{}/upgrade", &["version"])
        .needs("kubernetes:update");

pub const ALL: &[&Endpoint] =
    &[&CLUSTERS, &CLUSTER, &UPGRADES, &STATUS_MESSAGES, &OPTIONS, &CREDENTIALS, &UPGRADE];
