//! Vultr's JSON, and the classification of its errors.

use serde::Deserialize;

use crate::{
    domain::{Fault, VendorError, VendorMessage},
    vendors::{
        Listed,
        session::Page,
        transport::{Effect, Reply},
    },
};

#[derive(Deserialize)]
pub struct ClusterEnvelope {
    pub vke_cluster: Cluster,
}

#[derive(Deserialize)]
pub struct Cluster {
    pub id: String,
    label: Option<String>,
    pub region: Option<String>,
    pub version: Option<String>,
    pub status: Option<String>,
    pub node_pools: Option<Vec<NodePool>>,
}

#[derive(Deserialize)]
pub struct NodePool {
    pub id: String,
    pub label: Option<String>,
    pub status: Option<String>,
    pub node_quantity: Option<u32>,
    pub nodes: Option<Vec<Node>>,
}

#[derive(Deserialize)]
pub struct Node {
    pub id: String,
    pub status: Option<String>,
    pub date_created: Option<String>,
}

impl Cluster {
    pub fn pools(&self) -> &[NodePool] {
        self.node_pools.as_deref().unwrap_or_default()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.pools().iter().flat_map(NodePool::nodes)
    }

    pub fn node_ids(&self) -> impl Iterator<Item = &String> {
        self.nodes().map(|node| &node.id)
    }
}

impl NodePool {
    pub fn nodes(&self) -> &[Node] {
        self.nodes.as_deref().unwrap_or_default()
    }
}

#[derive(Deserialize)]
pub struct ClusterList {
    /// May be null but must be present, so that unrelated JSON does not parse as an empty list.
    #[serde(rename = "vke_clusters", deserialize_with = "Option::deserialize")]
    clusters: Option<Vec<Cluster>>,
    #[serde(default)]
    meta: serde_json::Value,
}

impl ClusterList {
    pub fn into_page(self) -> Page<Listed> {
        let listed = |cluster: Cluster| Listed {
            vendor_ref: cluster.id.to_ascii_lowercase(),
            name: Some(cluster.label.unwrap_or_default()),
        };
        let next = self.meta["links"]["next"].as_str().map(str::to_owned);
        (self.clusters.into_iter().flatten().map(listed).collect(), next)
    }
}

#[derive(Deserialize)]
pub struct AvailableUpgrades {
    /// May be null but must be present.
    #[serde(deserialize_with = "Option::deserialize")]
    pub available_upgrades: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ErrorBody {
    error: String,
}

/// Vultr has no error codes, so some errors are recognised by their text.
pub fn error(reply: &Reply, effect: Effect) -> VendorError {
    let Ok(ErrorBody { error: message }) = reply.parse() else {
        return reply.unexplained();
    };
    let says = |fragment: &str| message.to_ascii_lowercase().contains(fragment);
    let fault = match reply.usual_fault(effect) {
        fault @ (Fault::Throttled | Fault::Credentials) => fault,
        // These two refusals are permanent, although they may come with HTTP 500.
        _ if says("invalid upgrade version") || says("cannot upgrade vke cluster") => {
            Fault::Refused
        }
        Fault::Refused if says("invalid resource id") => Fault::NotFound,
        fault => fault,
    };
    let is_about_address = says("unauthorized ip");
    let mut error = reply.error(fault, VendorMessage::new(None, message));
    if is_about_address {
        error.message = "Kratchet's address is not on the IP allow-list of this Vultr key".into();
    }
    error
}
