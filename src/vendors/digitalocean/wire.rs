//! DigitalOcean's JSON, and the classification of its errors.

use serde::Deserialize;

use crate::{
    domain::{Fault, Time, VendorError, VendorMessage},
    vendors::transport::{Effect, Reply},
};

#[derive(Deserialize)]
pub struct ClusterEnvelope {
    pub kubernetes_cluster: Cluster,
}

#[derive(Deserialize)]
pub struct Cluster {
    pub id: String,
    pub region: Option<String>,
    pub version: Option<String>,
    #[serde(default)]
    pub status: Status,
    pub node_pools: Option<Vec<NodePool>>,
    pub tags: Option<Vec<String>>,
    pub surge_upgrade: Option<bool>,
    pub auto_upgrade: Option<bool>,
    pub ha: Option<bool>,
    pub maintenance_policy: Option<MaintenancePolicy>,
}

#[derive(Default, Deserialize)]
pub struct Status {
    pub state: Option<String>,
    pub message: Option<String>,
}

#[derive(Deserialize)]
pub struct NodePool {
    pub id: String,
    pub name: Option<String>,
    pub count: Option<usize>,
    nodes: Option<Vec<Node>>,
}

#[derive(Deserialize)]
pub struct Node {
    pub id: String,
    pub droplet_id: Option<String>,
    #[serde(default)]
    pub status: Status,
    pub created_at: Option<String>,
}

#[derive(Deserialize)]
pub struct MaintenancePolicy {
    pub day: Option<String>,
    pub start_time: Option<String>,
    pub duration: Option<String>,
}

impl Cluster {
    pub fn pools(&self) -> &[NodePool] {
        self.node_pools.as_deref().unwrap_or_default()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.pools().iter().flat_map(NodePool::nodes)
    }
}

impl NodePool {
    pub fn nodes(&self) -> &[Node] {
        self.nodes.as_deref().unwrap_or_default()
    }
}

/// As much of a listed cluster as discovery needs.
#[derive(Deserialize)]
pub struct Named {
    pub id: String,
    pub name: Option<String>,
}

#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub struct ClusterList<T> {
    /// May be null but must be present, so that unrelated JSON does not parse as an empty list.
    #[serde(deserialize_with = "Option::deserialize")]
    pub kubernetes_clusters: Option<Vec<T>>,
    pub meta: Meta,
}

#[derive(Deserialize)]
pub struct Meta {
    pub total: usize,
}

#[derive(Deserialize)]
pub struct Upgrades {
    /// Null if the cluster is up to date, but it must be present.
    #[serde(deserialize_with = "Option::deserialize")]
    pub available_upgrade_versions: Option<Vec<OfferedVersion>>,
}

#[derive(Deserialize)]
pub struct OptionsEnvelope {
    pub options: Options,
}

#[derive(Deserialize)]
pub struct Options {
    pub versions: Vec<OfferedVersion>,
}

#[derive(Deserialize)]
pub struct OfferedVersion {
    slug: String,
}

pub fn slugs(versions: Vec<OfferedVersion>) -> Vec<String> {
    versions.into_iter().map(|it| it.slug).collect()
}

#[derive(Deserialize)]
pub struct StatusMessages {
    pub messages: Option<Vec<StatusMessage>>,
}

#[derive(Deserialize)]
pub struct StatusMessage {
    pub message: String,
    pub timestamp: Option<Time>,
}

#[derive(Deserialize)]
pub struct Credentials {
    pub server: String,
    pub certificate_authority_data: Option<String>,
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
}

#[derive(Deserialize)]
struct ErrorBody {
    id: String,
    message: String,
    request_id: Option<String>,
}

/// The upgrade call has answered 404 for a cluster that existed. The engine reads the cluster after
/// any refusal, so that does not pass for a deleted one.
pub fn error(reply: &Reply, effect: Effect) -> VendorError {
    let Ok(ErrorBody { id, message, request_id }) = reply.parse() else {
        return reply.unexplained();
    };
    let fault = if reply.status == 409 { Fault::Busy } else { reply.usual_fault(effect) };
    reply.error(fault, VendorMessage { request_id, ..VendorMessage::new(Some(id), message) })
}
