//! The cluster settings that only DigitalOcean has, and the control API fields that set them.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::sim::input::{nullable, update};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Scope {
    #[serde(rename = "kubernetes:read")]
    Read,
    #[serde(rename = "kubernetes:update")]
    Update,
    #[serde(rename = "kubernetes:access_cluster")]
    AccessCluster,
    #[serde(rename = "tag:read")]
    ReadTags,
    #[serde(rename = "vpc:read")]
    ReadVpcs,
}

/// How users sign in to the cluster's API server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignIn {
    Token,
    /// The cluster is older than DigitalOcean's support for tokens.
    Certificate,
    SingleSignOn,
}

#[derive(Debug, Clone)]
pub struct StatusMessage {
    pub text: String,
    pub at: DateTime<Utc>,
}

#[derive(Debug)]
pub struct Setup {
    pub surge_upgrade: bool,
    pub auto_upgrade: bool,
    pub ha: bool,
    pub maintenance: Value,
    pub autoscaled_pools: Vec<String>,
    pub status_messages: Vec<StatusMessage>,
    pub lint_errors: Vec<String>,
    pub allowed_addresses: Vec<String>,
    pub sign_in: SignIn,
    missing_scopes: Vec<Scope>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetupFields {
    surge_upgrade: Option<bool>,
    auto_upgrade: Option<bool>,
    ha: Option<bool>,
    #[serde(default, deserialize_with = "nullable")]
    maintenance: Option<Option<Map<String, Value>>>,
    autoscaled_pools: Option<Vec<String>>,
    status_messages: Option<Vec<String>>,
    lint_errors: Option<Vec<String>>,
    allowed_addresses: Option<Vec<String>>,
    sign_in: Option<SignIn>,
    missing_scopes: Option<Vec<Scope>>,
}

impl Default for Setup {
    fn default() -> Setup {
        Setup {
            surge_upgrade: true,
            auto_upgrade: false,
            ha: false,
            maintenance: json!({ "day": "any", "start_time": "00:00", "duration": "4h0m0s" }),
            autoscaled_pools: Vec::new(),
            status_messages: Vec::new(),
            lint_errors: Vec::new(),
            allowed_addresses: Vec::new(),
            sign_in: SignIn::Token,
            missing_scopes: Vec::new(),
        }
    }
}

impl Setup {
    pub fn apply(&mut self, fields: SetupFields) {
        let messages = fields.status_messages.map(|texts| {
            texts.into_iter().map(|text| StatusMessage { text, at: Utc::now() }).collect()
        });
        update(&mut self.surge_upgrade, fields.surge_upgrade);
        update(&mut self.auto_upgrade, fields.auto_upgrade);
        update(&mut self.ha, fields.ha);
        update(&mut self.maintenance, fields.maintenance.map(|policy| json!(policy)));
        update(&mut self.autoscaled_pools, fields.autoscaled_pools);
        update(&mut self.status_messages, messages);
        update(&mut self.lint_errors, fields.lint_errors);
        update(&mut self.allowed_addresses, fields.allowed_addresses);
        update(&mut self.sign_in, fields.sign_in);
        update(&mut self.missing_scopes, fields.missing_scopes);
    }

    pub fn grants(&self, scope: Scope) -> bool {
        !self.missing_scopes.contains(&scope)
    }
}
