//! OVH's JSON, and the classification of its errors.

use std::time::Instant;

use serde::Deserialize;

use crate::{
    domain::{Fault, VendorError, VendorMessage},
    vendors::transport::{Effect, Reply},
};

/// OVH's error code for a request whose timestamp is too far from its clock. It is not a timeout.
pub const CLOCK_SKEW: &str = "QUERY_TIME_OUT";

/// A cluster with its pools and nodes, read one after another.
pub struct ClusterState {
    pub cluster: Cluster,
    pub pools: Vec<NodePool>,
    pub nodes: Vec<Node>,
    pub ended: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    pub id: String,
    pub name: Option<String>,
    pub region: Option<String>,
    pub version: Option<String>,
    pub status: String,
    pub next_upgrade_versions: Option<Vec<String>>,
    pub is_up_to_date: bool,
    pub control_plane_is_up_to_date: bool,
    pub update_policy: Option<String>,
    pub plan: Option<String>,
}

#[derive(Deserialize)]
pub struct NodePool {
    pub id: String,
    pub name: String,
    pub status: String,
    #[serde(rename = "currentNodes")]
    pub current_nodes: Option<i64>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub name: Option<String>,
    pub node_pool_id: String,
    pub status: String,
    pub version: Option<String>,
    pub is_up_to_date: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ErrorBody {
    message: String,
    error_code: Option<String>,
    class: Option<String>,
}

pub fn error(reply: &Reply, effect: Effect) -> VendorError {
    let Ok(ErrorBody { message, error_code, class }) = reply.parse() else {
        return reply.unexplained();
    };
    let is_policy = reply.status == 409 && message.contains("NEVER_UPDATE");
    let fault = match (reply.status.as_u16(), error_code.as_deref()) {
        (
            _,
            Some(
                CLOCK_SKEW | "INVALID_SIGNATURE" | "INVALID_KEY" | "INVALID_CREDENTIAL"
                | "NOT_CREDENTIAL",
            ),
        ) => Fault::Credentials,
        // A 409 is not treated as busy: not every 409 means that, and this write must not be
        // retried in a loop. The engine reads the cluster to find out.
        _ => reply.usual_fault(effect),
    };
    let words = VendorMessage {
        request_id: reply.header("x-ovh-queryid"),
        ..VendorMessage::new(error_code.or(class), message)
    };
    let mut error = reply.error(fault, words);
    if is_policy {
        error.message = "The cluster's update policy, NEVER_UPDATE, blocks this upgrade. Kratchet never changes the policy; set it to MINIMAL_DOWNTIME at OVH, then retry. OVH said".into();
    }
    error
}
