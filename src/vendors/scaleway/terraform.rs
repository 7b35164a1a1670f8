//! Scaleway resources in the Terraform provider `scaleway/scaleway`.

use serde_json::Value;

use crate::vendors::terraform::{ClusterSchema, Ids, Pin, PoolSchema, Provider, Terraform, text};

pub static TERRAFORM: Terraform = Terraform {
    providers: &[SCALEWAY],
    ids: Ids::Opaque,
    attachments: &["scaleway_k8s_acl"],
    stale_pin: "Terraform sends the old version to Scaleway as an upgrade, and the apply fails.",
};

const SCALEWAY: Provider = Provider {
    cluster: ClusterSchema {
        types: &["scaleway_k8s_cluster"],
        reference: |it| without_region(it, "id"),
        name: "name",
        version: "version",
        pinned_as: Pin::MinorIfAutoUpgraded,
        running_version: None,
        pools: &[],
        deletes_a_pool: None,
    },
    pool_types: &["scaleway_k8s_pool"],
    cluster_of_pool: |it| without_region(it, "cluster_id"),
    pool: PoolSchema {
        version: Some("version"),
        catches_up_on_update: true,
        ..PoolSchema::named_by("name")
    },
    addon: None,
    generic: None,
};

/// The provider writes an id as `fr-par/UUID`.
fn without_region(values: &Value, attribute: &str) -> Option<String> {
    text(values, attribute)?.rsplit('/').next().map(str::to_owned)
}
