use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::Labels;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"labels": {"team": "shop"}, "dry_run": true}))]
pub struct DiscoverClusters {
    /// For the clusters that this call registers.
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
    pub labels: Option<Labels>,
    /// Only say what would be registered.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "registered": [{"name": "gcp.shop", "vendor_ref": "europe-west1/shop"}], "known": [], "missing": [], "failed": [], "pending": []
}))]
pub struct Discovery {
    pub registered: Vec<Discovered>,
    /// Registered before, through this account or another.
    pub known: Vec<Discovered>,
    /// Registered through this account, and no longer listed by the vendor. Their records stay.
    pub missing: Vec<Discovered>,
    pub failed: Vec<Discovered>,
    /// The account's quota did not allow reading these within the request. Unless this is a dry run,
    /// they are being registered in the background.
    #[serde(default)]
    pub pending: Vec<Discovered>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Discovered {
    /// Empty where the vendor lists only ids, and the cluster has not been read.
    pub name: String,
    pub vendor_ref: String,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}
