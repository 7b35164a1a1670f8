//! VKE resources in the Terraform provider `volcengine/volcengine` and in BytePlus's equivalent.

use crate::vendors::terraform::{ClusterSchema, Pin, PoolSchema, Provider, filled};

pub static PROVIDER: Provider = Provider {
    cluster: ClusterSchema {
        types: &["volcengine_vke_cluster", "byteplus_vke_cluster"],
        reference: |it| filled("{}", it, &["id"]),
        name: "name",
        version: "kubernetes_version",
        pinned_as: Pin::Minor,
        running_version: None,
        pools: &[],
        deletes_a_pool: None,
    },
    pool_types: &[
        "volcengine_vke_node_pool",
        "volcengine_vke_default_node_pool",
        "byteplus_vke_node_pool",
        "byteplus_vke_default_node_pool",
    ],
    cluster_of_pool: |it| filled("{}", it, &["cluster_id"]),
    pool: PoolSchema::named_by("name"),
    stale_pin: "Terraform plans to destroy the cluster and make a new one on the old minor.",
};
