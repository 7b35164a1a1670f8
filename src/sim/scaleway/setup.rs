//! The settings that only Scaleway has, and the control API fields that set them.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{ORGANIZATION, catalogue::SupportEnds};
use crate::sim::{input::update, model::Cluster};

/// The permission set that the account's key has for a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permissions {
    FullAccess,
    ReadOnly,
    None,
}

#[derive(Debug)]
pub struct Setup {
    pub cluster_type: String,
    pub project_id: String,
    pub auto_upgrade: bool,
    pub maintenance: Value,
    pub autoscaled_pools: Vec<String>,
    /// By pool name, in Scaleway's format, such as `900s`.
    pub grace_periods: BTreeMap<String, String>,
    pub allowed_addresses: Vec<String>,
    pub permissions: Permissions,
}

impl Default for Setup {
    fn default() -> Setup {
        Setup {
            cluster_type: "kapsule".to_owned(),
            // An organisation's default project has the organisation's own id.
            project_id: ORGANIZATION.to_owned(),
            auto_upgrade: false,
            maintenance: json!({ "day": "any", "start_hour": 0 }),
            autoscaled_pools: Vec::new(),
            grace_periods: BTreeMap::new(),
            allowed_addresses: vec!["0.0.0.0/0".to_owned()],
            permissions: Permissions::FullAccess,
        }
    }
}

impl Setup {
    /// A Kosmos cluster, whose nodes may run at other providers.
    pub fn is_multicloud(&self) -> bool {
        self.cluster_type.starts_with("multicloud")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetupFields {
    #[serde(rename = "type")]
    cluster_type: Option<String>,
    project_id: Option<String>,
    auto_upgrade: Option<bool>,
    maintenance: Option<Map<String, Value>>,
    autoscaled_pools: Option<Vec<String>>,
    max_termination_grace_period: Option<BTreeMap<String, String>>,
    allowed_addresses: Option<Vec<String>>,
    permissions: Option<Permissions>,
    /// Applies to the cluster's whole region.
    support_ends: Option<BTreeMap<String, SupportEnds>>,
    /// Applies to the whole account.
    unusable_regions: Option<Vec<String>>,
}

#[derive(Default)]
pub struct Setups {
    by_cluster_name: HashMap<String, Setup>,
    /// By region, and then by minor.
    support_ends: HashMap<String, BTreeMap<String, SupportEnds>>,
    pub unusable_regions: Vec<String>,
}

impl Setups {
    pub fn of(&self, cluster: &Cluster) -> Option<&Setup> {
        self.by_cluster_name.get(&cluster.name)
    }

    pub fn support_ends(&self, region: &str, minor: &str) -> SupportEnds {
        let given = self.support_ends.get(region).and_then(|minors| minors.get(minor));
        given.copied().unwrap_or_default()
    }

    pub fn apply(&mut self, cluster: &Cluster, fields: SetupFields) {
        let setup = self.by_cluster_name.entry(cluster.name.clone()).or_default();
        update(&mut setup.cluster_type, fields.cluster_type);
        update(&mut setup.project_id, fields.project_id);
        update(&mut setup.auto_upgrade, fields.auto_upgrade);
        update(&mut setup.maintenance, fields.maintenance.map(Value::Object));
        update(&mut setup.autoscaled_pools, fields.autoscaled_pools);
        update(&mut setup.grace_periods, fields.max_termination_grace_period);
        update(&mut setup.allowed_addresses, fields.allowed_addresses);
        update(&mut setup.permissions, fields.permissions);
        update(self.support_ends.entry(cluster.location.clone()).or_default(), fields.support_ends);
        update(&mut self.unusable_regions, fields.unusable_regions);
    }

    pub fn forget(&mut self, cluster: &str) {
        self.by_cluster_name.remove(cluster);
    }
}
