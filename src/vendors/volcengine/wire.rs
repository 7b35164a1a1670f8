//! Volcengine's JSON, and the classification of its errors.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use crate::{
    domain::{Fault, VendorError, VendorMessage},
    vendors::transport::{Effect, Reply},
};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Page<T> {
    pub items: Option<Vec<T>>,
    pub total_count: Option<usize>,
    pub page_number: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Caller {
    pub account_id: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Cluster {
    pub id: String,
    pub name: Option<String>,
    #[serde(rename = "Type")]
    pub kind: Option<String>,
    pub kubernetes_version: Option<String>,
    pub status: Status,
    #[serde(default)]
    tags: serde_json::Value,
}

impl Cluster {
    pub fn tags(&self) -> Option<crate::domain::VendorTags> {
        let listed = if self.tags.is_null() { &[] } else { &self.tags.as_array()?[..] };
        let pairs = listed.iter().map(|it| Some((it["Key"].as_str()?, it["Value"].clone())));
        crate::vendors::tags::from_object(&pairs.collect::<Option<_>>()?)
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Status {
    pub phase: String,
    pub conditions: Option<Vec<Condition>>,
}

#[derive(Clone, Deserialize)]
pub struct Condition {
    #[serde(rename = "Type")]
    pub kind: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct NodePool {
    pub id: String,
    pub cluster_id: String,
    pub name: String,
    pub status: Status,
    #[serde(default)]
    pub node_config: Value,
    #[serde(default)]
    pub kubernetes_config: Value,
    #[serde(default)]
    pub node_statistics: Value,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Node {
    pub id: String,
    pub cluster_id: Option<String>,
    #[serde(default)]
    pub node_pool_id: String,
    /// The node's name in Kubernetes.
    pub metadata_name: Option<String>,
    pub is_virtual: Option<bool>,
    pub status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Forwarded {
    pub code: u16,
    body: Option<String>,
}

impl Forwarded {
    /// Volcengine does not document whether the body is base64, so both forms are accepted.
    pub fn bytes(&self) -> Vec<u8> {
        let body = self.body.as_deref().unwrap_or_default();
        BASE64_STANDARD.decode(body).unwrap_or_else(|_| body.into())
    }

    /// Each node's name and kubelet version. `None` if the body is not a list of nodes.
    pub fn kubelets(&self) -> Option<Vec<(String, String)>> {
        let list: Value = serde_json::from_slice(&self.bytes()).ok()?;
        let kubelet = |node: &Value| {
            let name = node["metadata"]["name"].as_str()?.to_owned();
            Some((name, node["status"]["nodeInfo"]["kubeletVersion"].as_str()?.to_owned()))
        };
        Some(list["items"].as_array()?.iter().filter_map(kubelet).collect())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Started {
    pub task_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Task {
    pub task_id: String,
    #[serde(rename = "Type")]
    pub kind: String,
    pub cluster_id: Option<String>,
    pub node_pool_id: Option<String>,
    pub source: Option<String>,
    pub start_time: Option<String>,
    pub status: Status,
    pub steps: Option<Vec<TaskStep>>,
    pub exceptions: Option<Vec<Exception>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TaskStep {
    #[serde(rename = "Type")]
    pub kind: String,
    pub status: Option<String>,
    pub message: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Exception {
    pub message: Option<String>,
    pub resources: Option<Vec<Resources>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Resources {
    pub ids: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Envelope<T> {
    result: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Failure {
    response_metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Metadata {
    request_id: Option<String>,
    error: Error,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Error {
    code: String,
    message: Option<String>,
}

/// Parses a response's `Result`. Even an HTTP 200 can hold an error.
pub fn result<T: DeserializeOwned>(reply: &Reply, effect: Effect) -> Result<T, VendorError> {
    match reply.parse_if::<Failure>() {
        Some(_) => Err(error(reply, effect)),
        None => Ok(reply.parse::<Envelope<T>>()?.result),
    }
}

pub fn is_denial(error: &VendorError) -> bool {
    matches!(error.code(), Some("AccessDenied" | "LackPolicy"))
}

/// The error code decides, not the HTTP status: a busy cluster gives 400, and a 404 can mean that
/// the action is unknown.
pub fn error(reply: &Reply, effect: Effect) -> VendorError {
    let Ok(Failure { response_metadata: Metadata { request_id, error: Error { code, message } } }) =
        reply.parse()
    else {
        return reply.unexplained();
    };
    let is_unknown_action = code == "InvalidActionOrVersion";
    let fault = match code.as_str() {
        "OperationDenied.ClusterStatus"
        | "OperationDenied.NodePoolStatus"
        | "OperationDenied.NodeStatus" => Fault::Busy,
        "InvalidAccessKey"
        | "SignatureDoesNotMatch"
        | "InvalidSecretToken"
        | "InvalidTimestamp" => Fault::Credentials,
        "AccessDenied" | "LackPolicy" if effect == Effect::Read => Fault::Credentials,
        "FlowLimitExceeded" | "AccountFlowLimitExceeded" => Fault::Throttled,
        _ if code.starts_with("Internal") || code.starts_with("ServiceUnavailable") => {
            Fault::Unanswered
        }
        _ if is_unknown_action || reply.status.is_success() => Fault::Refused,
        _ => reply.usual_fault(effect),
    };
    let message = message.unwrap_or_else(|| code.clone());
    let mut error =
        reply.error(fault, VendorMessage { request_id, ..VendorMessage::new(Some(code), message) });
    if is_unknown_action {
        error.message =
            "Volcengine does not support this action on this account or in this region".into();
    }
    error
}
