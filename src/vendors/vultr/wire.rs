//! Vultr's JSON, and what its errors mean.

use reqwest::StatusCode;
use serde::Deserialize;

use crate::{
    domain::{Fault, VendorError, VendorWords},
    vendors::transport::{Effect, Reply},
};

#[derive(Deserialize)]
pub struct ClusterEnvelope {
    pub vke_cluster: Cluster,
}

#[derive(Deserialize)]
pub struct Cluster {
    pub id: String,
    pub region: Option<String>,
    pub version: Option<String>,
    pub status: Option<String>,
    node_pools: Option<Vec<NodePool>>,
}

#[derive(Deserialize)]
pub struct NodePool {
    pub id: String,
    pub label: Option<String>,
    pub status: Option<String>,
    pub node_quantity: Option<u32>,
    nodes: Option<Vec<Node>>,
}

#[derive(Deserialize)]
pub struct Node {
    pub id: String,
    pub status: Option<String>,
}

impl Cluster {
    pub fn pools(&self) -> &[NodePool] {
        self.node_pools.as_deref().unwrap_or_default()
    }

    pub fn node_ids(&self) -> impl Iterator<Item = &String> {
        self.pools().iter().flat_map(NodePool::nodes).map(|node| &node.id)
    }
}

impl NodePool {
    pub fn nodes(&self) -> &[Node] {
        self.nodes.as_deref().unwrap_or_default()
    }
}

#[derive(Deserialize)]
pub struct ClusterList {
    /// Required, so that any other JSON does not pass for an answer.
    #[serde(rename = "vke_clusters", deserialize_with = "Option::deserialize")]
    _clusters: Option<Vec<serde::de::IgnoredAny>>,
}

#[derive(Deserialize)]
pub struct AvailableUpgrades {
    /// May be null, but has to be there.
    #[serde(deserialize_with = "Option::deserialize")]
    pub available_upgrades: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ErrorBody {
    error: String,
}

/// Vultr has no error codes, so some answers are told apart by their text.
pub fn error(reply: &Reply, effect: Effect) -> VendorError {
    let Ok(ErrorBody { error: message }) = reply.parse() else {
        return reply.unexplained();
    };
    let says = |fragment: &str| message.to_ascii_lowercase().contains(fragment);
    let fault = match reply.status {
        StatusCode::TOO_MANY_REQUESTS => Fault::Throttled,
        StatusCode::UNAUTHORIZED => Fault::Credentials,
        StatusCode::FORBIDDEN if effect == Effect::Read => Fault::Credentials,
        // These two are final although they may come as a 500.
        _ if says("invalid upgrade version") || says("cannot upgrade vke cluster") => {
            Fault::Refused
        }
        StatusCode::NOT_FOUND => Fault::NotFound,
        StatusCode::REQUEST_TIMEOUT => Fault::Unanswered,
        status if !status.is_client_error() => Fault::Unanswered,
        _ if says("invalid resource id") => Fault::NotFound,
        _ => Fault::Refused,
    };
    let is_about_address = says("unauthorized ip");
    let words = VendorWords { message, ..VendorWords::default() };
    let mut error = reply.error(fault, words);
    if is_about_address {
        error.message = "Kratchet's address is not on the IP allow-list of this Vultr key".into();
    }
    error
}
