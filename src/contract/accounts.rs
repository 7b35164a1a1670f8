use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{as_text, nullable, values::RateLimit};
use crate::domain::{self, Name, Origin};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Vendor {
    /// What an account's `vendor` is set to.
    #[schema(example = "gke")]
    pub name: String,
    #[schema(example = "GKE")]
    pub title: String,
    /// The fields that an account's `settings` can have.
    #[schema(example = json!(["project"]))]
    pub settings: Vec<String>,
    /// The fields that an account's `credentials` can have.
    #[schema(example = json!(["service_account_key"]))]
    pub credentials: Vec<String>,
    /// The form of a cluster's `vendor_ref`.
    #[schema(example = "location/name")]
    pub vendor_ref: String,
    pub capabilities: Capabilities,
}

/// What the vendor's API can do. A particular cluster may allow less; its plan says so.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Capabilities {
    /// A patch can be asked for by number.
    pub exact_patches: bool,
    pub control_plane_alone: bool,
    pub node_pools_alone: bool,
    /// A pool's image type or OS can change in place.
    pub image_types: bool,
    /// A pool can take a newer image release without a new version.
    pub image_releases: bool,
    pub addons: bool,
    /// An account can have the credentials `{"ambient": true}`, if the operator allows that.
    pub workload_identity: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"name": "vultr-prod", "vendor": "vultr", "credentials": {"api_key": "..."}}))]
pub struct CreateAccount {
    #[schema(value_type = String)]
    pub name: Name,
    /// A name from `/v1/vendors`.
    pub vendor: String,
    /// The fields that `/v1/vendors` lists for the vendor.
    #[schema(value_type = Option<Object>)]
    pub settings: Option<Value>,
    /// Tried at the vendor, stored encrypted, and never returned.
    #[schema(value_type = Object)]
    pub credentials: Value,
    /// An origin that stands in for every host of the vendor. It must be in `KRATCHET_ALLOWED_ORIGINS`.
    #[schema(value_type = Option<String>)]
    pub base_url: Option<Origin>,
    /// Requests a second from all replicas together, in place of the built-in quota.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000000)]
    pub rate_limit: Option<RateLimit>,
    /// Consent to read-only looks inside the account's clusters.
    #[serde(default)]
    pub in_cluster_checks: bool,
}

/// A field that is left out stays as it is; null clears `base_url` and `rate_limit`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"credentials": {"api_key": "..."}}))]
pub struct EditAccount {
    /// If the vendor rejects them, the old ones stay.
    #[schema(value_type = Option<Object>)]
    pub credentials: Option<Value>,
    /// A change needs `credentials` in the same request.
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<String>)]
    pub base_url: Option<Option<Origin>>,
    #[serde(default, deserialize_with = "nullable")]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1000000)]
    pub rate_limit: Option<Option<RateLimit>>,
    pub in_cluster_checks: Option<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Account {
    #[schema(example = "gcp")]
    pub name: String,
    #[schema(example = "gke")]
    pub vendor: String,
    #[schema(value_type = Object, example = json!({"project": "shop-prod"}))]
    pub settings: Value,
    #[schema(example = json!(null))]
    pub base_url: Option<String>,
    #[schema(example = json!(null))]
    pub rate_limit: Option<u32>,
    pub in_cluster_checks: bool,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

impl From<domain::Account> for Account {
    fn from(account: domain::Account) -> Self {
        Self {
            name: account.name.to_string(),
            vendor: account.vendor,
            settings: account.settings,
            base_url: as_text(account.base_url.as_ref()),
            rate_limit: account.rate_limit.map(Into::into),
            in_cluster_checks: account.in_cluster_checks,
            created_at: account.created_at,
            updated_at: account.updated_at,
        }
    }
}
