//! The cluster settings that only OVH has, and the control API fields that set them.

use serde::{Deserialize, Serialize};

use super::{
    auth::Caller,
    errors,
    route::{Action, Resource},
};
use crate::sim::{
    change::Change,
    input::{nullable, update},
    vendor::Reply,
    version::Version,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum UpdatePolicy {
    #[default]
    AlwaysUpdate,
    MinimalDowntime,
    NeverUpdate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Plan {
    Free,
    Standard,
}

/// An IAM action, without the prefix `publicCloudProject:apiovh:`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display, strum::EnumString)]
#[serde(try_from = "String")]
pub enum Permission {
    #[strum(to_string = "kube/get")]
    Cluster,
    #[strum(to_string = "kube/update")]
    Update,
    #[strum(to_string = "kube/node/get")]
    Nodes,
    #[strum(to_string = "kube/nodepool/get")]
    Pools,
    #[strum(to_string = "kube/nodepool/nodes/get")]
    PoolNodes,
    #[strum(to_string = "kube/ipRestrictions/get")]
    IpRestrictions,
    #[strum(to_string = "kube/kubeconfig/create")]
    Kubeconfig,
}

impl TryFrom<String> for Permission {
    type Error = String;

    fn try_from(name: String) -> Result<Permission, String> {
        name.parse().map_err(|_| format!("`{name}` is not an action like kube/update"))
    }
}

#[derive(Debug)]
pub struct Setup {
    pub update_policy: UpdatePolicy,
    /// `None` omits the field, as OVH's responses did before it introduced plans.
    pub plan: Option<Plan>,
    pub ip_restrictions: Vec<String>,
    denied_actions: Vec<Permission>,
    expired: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetupFields {
    update_policy: Option<UpdatePolicy>,
    #[serde(default, deserialize_with = "nullable")]
    plan: Option<Option<Plan>>,
    ip_restrictions: Option<Vec<String>>,
    denied_actions: Option<Vec<Permission>>,
    expired: Option<bool>,
    /// Applies to the whole account, although it is set through a cluster.
    pub clock_offset: Option<i32>,
}

impl Default for Setup {
    fn default() -> Setup {
        Setup {
            update_policy: UpdatePolicy::default(),
            plan: Some(Plan::Free),
            ip_restrictions: Vec::new(),
            denied_actions: Vec::new(),
            expired: false,
        }
    }
}

impl Setup {
    pub fn apply(&mut self, fields: SetupFields) {
        update(&mut self.update_policy, fields.update_policy);
        update(&mut self.plan, fields.plan);
        update(&mut self.ip_restrictions, fields.ip_restrictions);
        update(&mut self.denied_actions, fields.denied_actions);
        update(&mut self.expired, fields.expired);
    }

    /// The free plan reinstalls each machine, and the standard plan brings new ones.
    pub fn change_to(&self, version: Version) -> Change {
        let keeps_node_ids = self.plan != Some(Plan::Standard);
        Change::WholeCluster {
            version,
            keeps_node_ids,
            image_release: None,
            skipped_pools: Vec::new(),
        }
    }

    pub fn permit(&self, caller: Caller, action: Action) -> Result<(), Reply> {
        let needed = match action {
            Action::Update => Permission::Update,
            Action::Read(Resource::Cluster) => Permission::Cluster,
            Action::Read(Resource::Pools | Resource::Pool(_)) => Permission::Pools,
            Action::Read(Resource::PoolNodes(_)) => Permission::PoolNodes,
            Action::Read(Resource::Nodes | Resource::Node(_)) => Permission::Nodes,
            Action::Read(Resource::IpRestrictions) => Permission::IpRestrictions,
            Action::Read(Resource::Kubeconfig) => Permission::Kubeconfig,
        };
        if self.denied_actions.contains(&needed) {
            Err(errors::denied(caller, needed))
        } else if self.expired {
            Err(errors::expired_service())
        } else {
            Ok(())
        }
    }
}
