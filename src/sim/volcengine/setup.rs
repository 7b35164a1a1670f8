//! The cluster settings that only VKE has, which are also its control API fields.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{action::Action, task::Phase};
use crate::sim::{input, model::Cluster, version::Version};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClusterType {
    Managed,
    Standard,
    Registered,
    OnPremise,
}

impl ClusterType {
    pub fn runs_elsewhere(self) -> bool {
        matches!(self, ClusterType::Registered | ClusterType::OnPremise)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    pub r#type: ClusterType,
    pub upgrade_actions: bool,
    pub proxy: bool,
    pub tasks: bool,
    pub denied_actions: Vec<Action>,
    pub precheck_warning: Option<String>,
    /// The containerd version of every pool whose runtime no client has upgraded.
    pub runtime: Version,
    /// By pool name: the statuses of its first nodes.
    pub node_statuses: BTreeMap<String, Vec<String>>,
    pub virtual_nodes: u8,
    /// The phase that a task reports under a `stall` fault.
    pub stalled_phase: Phase,
    /// The phase that a task reports after a `fail` fault.
    pub failed_phase: Phase,
}

impl Setup {
    pub fn usual(cluster: &Cluster) -> Setup {
        let runtime = if cluster.version.is_at_least(1, 34) { "2.1.4" } else { "1.6.38" };
        Setup {
            r#type: ClusterType::Managed,
            upgrade_actions: true,
            proxy: true,
            tasks: true,
            denied_actions: Vec::new(),
            precheck_warning: None,
            runtime: runtime.parse().expect("both are versions"),
            node_statuses: BTreeMap::new(),
            virtual_nodes: 0,
            stalled_phase: Phase::Running,
            failed_phase: Phase::Failed,
        }
    }

    /// Returns a copy with the fields of a control request applied.
    pub fn with(&self, fields: Value, cluster: &Cluster) -> Result<Setup, String> {
        let mut pools = fields["node_statuses"].as_object().into_iter().flat_map(|map| map.keys());
        if let Some(name) = pools.find(|name| cluster.pool(name).is_none()) {
            return Err(format!("node_statuses: there is no pool `{name}`"));
        }
        let mut merged = json!(self);
        for (field, value) in fields.as_object().into_iter().flatten() {
            merged[field] = value.clone();
        }
        let setup: Setup = input::parse(merged)?;
        if setup.stalled_phase.is_final() || !setup.failed_phase.is_final() {
            return Err(
                "failed_phase must be Succeeded, Failed or Aborted, and stalled_phase must be \
                        another phase"
                    .into(),
            );
        }
        Ok(setup)
    }
}
