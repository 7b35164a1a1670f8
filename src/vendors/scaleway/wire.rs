//! Scaleway's JSON, and the classification of its errors.

use serde::Deserialize;

use crate::{
    domain::{Fault, VendorError, VendorMessage},
    vendors::transport::{Effect, Reply},
};

/// What three calls show of one cluster.
pub struct ClusterState {
    pub cluster: Cluster,
    pub pools: Vec<Pool>,
    pub nodes: Vec<Node>,
}

#[derive(Deserialize)]
pub struct Cluster {
    pub id: String,
    pub status: String,
    pub region: Option<String>,
    pub r#type: Option<String>,
    pub version: Option<String>,
    pub updated_at: Option<String>,
    pub tags: Option<Vec<String>>,
    pub auto_upgrade: Option<AutoUpgrade>,
}

#[derive(Deserialize)]
pub struct AutoUpgrade {
    #[serde(default)]
    pub enabled: bool,
    pub maintenance_window: Option<MaintenanceWindow>,
}

#[derive(Deserialize)]
pub struct MaintenanceWindow {
    pub start_hour: Option<u32>,
    pub day: Option<String>,
}

#[derive(Deserialize)]
pub struct Pool {
    pub id: String,
    pub name: String,
    pub status: String,
    pub version: Option<String>,
    pub size: Option<usize>,
    pub updated_at: Option<String>,
    pub upgrade_policy: Option<UpgradePolicy>,
    pub max_termination_grace_period: Option<String>,
}

#[derive(Deserialize)]
pub struct UpgradePolicy {
    pub max_unavailable: Option<u32>,
    pub max_surge: Option<u32>,
}

#[derive(Deserialize)]
pub struct Node {
    pub id: String,
    pub pool_id: String,
    pub status: String,
    pub name: Option<String>,
    pub created_at: Option<String>,
    pub error_message: Option<String>,
}

/// As much of a listed cluster as discovery needs.
#[derive(Deserialize)]
pub struct Named {
    pub id: String,
    pub name: Option<String>,
}

#[derive(Deserialize)]
pub struct List<T> {
    #[serde(rename = "clusters", alias = "pools", alias = "nodes")]
    pub items: Vec<T>,
    pub total_count: usize,
}

#[derive(Deserialize)]
pub struct Catalogue {
    pub versions: Vec<OfferedVersion>,
}

/// The list may be left out if it is empty. Any other field is refused, so that unrelated JSON does
/// not parse as a cluster that is up to date.
#[derive(Deserialize)]
#[serde(try_from = "AvailableVersionsFields")]
pub struct AvailableVersions {
    pub versions: Option<Vec<OfferedVersion>>,
}

#[derive(Deserialize)]
struct AvailableVersionsFields {
    #[serde(default)]
    versions: Option<Vec<OfferedVersion>>,
    #[serde(flatten)]
    other: serde_json::Map<String, serde_json::Value>,
}

impl TryFrom<AvailableVersionsFields> for AvailableVersions {
    type Error = &'static str;

    fn try_from(fields: AvailableVersionsFields) -> Result<Self, Self::Error> {
        match fields.versions {
            None if !fields.other.is_empty() => Err("missing field `versions`"),
            versions => Ok(Self { versions }),
        }
    }
}

#[derive(Deserialize)]
pub struct OfferedVersion {
    pub name: String,
    pub end_of_life_at: Option<String>,
}

#[derive(Deserialize)]
struct ErrorBody {
    r#type: String,
    message: String,
    details: Option<Vec<Detail>>,
}

#[derive(Deserialize)]
struct Detail {
    help_message: Option<String>,
}

/// A 429 has no body, so `unexplained` classifies it.
pub fn error(reply: &Reply, effect: Effect) -> VendorError {
    let Ok(ErrorBody { r#type: code, message, details }) = reply.parse() else {
        return reply.unexplained();
    };
    let fault = if code == "transient_state" { Fault::Busy } else { reply.usual_fault(effect) };
    // For a bad argument, the message is always the same, and the details say what is wrong.
    let help = details.into_iter().flatten().filter_map(|it| it.help_message);
    let message = help.fold(message, |all, help| format!("{all}: {help}"));
    let request_id = reply.header("x-request-id");
    reply.error(fault, VendorMessage { request_id, ..VendorMessage::new(Some(code), message) })
}
