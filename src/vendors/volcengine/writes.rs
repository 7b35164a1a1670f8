//! The two upgrades, and what is noted beforehand to send and to find them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::actions::{UPGRADE_CONTROL_PLANE, UPGRADE_NODES};
use crate::{
    domain::{Intent, Step, Version},
    vendors::transport::Endpoint,
};

#[derive(Serialize, Deserialize)]
pub struct Memo {
    /// By name.
    pub pools: BTreeMap<String, PoolMemo>,
    /// The cluster's tasks of the step's type before the write, if they can be listed.
    pub tasks: Option<Vec<String>>,
    /// Whether a person has waived the vendor's precheck.
    #[serde(default)]
    pub ignores_warnings: bool,
}

#[derive(Serialize, Deserialize)]
pub struct PoolMemo {
    pub id: String,
    /// By id, each with its kubelet's version.
    pub nodes: BTreeMap<String, Option<Version>>,
}

/// Whether the step was sent without knowing if it is needed, so that "no such upgrade" is an answer.
pub fn may_be_there(intent: &Intent) -> bool {
    match (intent.step.old_version(), intent.step.new_version()) {
        (Some(from), Some(to)) => from.contains(to),
        _ => true,
    }
}

/// The control plane takes a bare minor, and nodes take the control plane's version in full.
pub fn request(id: &str, intent: &Intent, memo: &Memo) -> Option<(&'static Endpoint, Value)> {
    match &intent.step {
        Step::ControlPlane { from, to } => {
            let minor = to.as_ref().unwrap_or(from).minor().to_string();
            let body = json!({
                "Id": id, "KubernetesVersion": minor, "ClientToken": intent.token,
                "Operation": "Upgrade", "IgnorePrecheckWarning": memo.ignores_warnings,
            });
            Some((&UPGRADE_CONTROL_PLANE, body))
        }
        Step::NodePool { pool, to: Some(to), image: None, .. } => {
            let version =
                intent.before.control_plane.version.as_ref().filter(|it| to.contains(it))?;
            let pool = memo.pools.get(pool).filter(|it| !it.nodes.is_empty())?;
            let mut nodes: Vec<_> = pool
                .nodes
                .iter()
                .filter(|(_, on)| on.as_ref().is_none_or(|on| !on.reaches(version)))
                .map(|(id, _)| id)
                .collect();
            // A task can fail after its last node, and an empty list would mean "every node, at once".
            if nodes.is_empty() {
                nodes = pool.nodes.keys().collect();
            }
            let body = json!({
                "ClusterId": id, "KubernetesVersion": version, "ClientToken": intent.token, "Operation": "Upgrade",
                "NodePools": [{"NodePoolId": pool.id, "NodeIds": nodes}],
                "UpgradePolicy": {"MaxUnavailable": 1, "MaxFailed": 0},
                "IgnorePrecheckWarning": memo.ignores_warnings,
            });
            Some((&UPGRADE_NODES, body))
        }
        _ => None,
    }
}
