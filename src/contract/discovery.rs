use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::Labels;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"labels": {"team": "shop"}, "dry_run": true}))]
pub struct DiscoverClusters {
    /// Labels to set on the clusters that this call registers.
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
    pub labels: Option<Labels>,
    /// If true, reports what would be registered, and registers nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "registered": [{"name": "gcp.shop", "vendor_ref": "europe-west1/shop"}], "known": [], "missing": [], "failed": [], "pending": []
}))]
pub struct Discovery {
    pub registered: Vec<Discovered>,
    /// Clusters that were already registered, through this account or another.
    pub known: Vec<Discovered>,
    /// Clusters that are registered through this account, but that the vendor does not list. They
    /// stay registered.
    pub missing: Vec<Discovered>,
    pub failed: Vec<Discovered>,
    /// Clusters that could not be read during this request, because of the account's rate limit.
    /// Unless this is a dry run, they are being registered in the background.
    #[serde(default)]
    pub pending: Vec<Discovered>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Discovered {
    /// Empty if the vendor lists only ids and the cluster has not been read yet.
    pub name: String,
    pub vendor_ref: String,
    /// Why the cluster could not be registered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
