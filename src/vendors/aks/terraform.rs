//! AKS resources in the Terraform provider `hashicorp/azurerm`.

use crate::vendors::terraform::{ClusterSchema, Pin, PoolSchema, Provider, filled};

const POOL: PoolSchema = PoolSchema {
    version: Some("orchestrator_version"),
    image_type: Some("os_sku"),
    rotated_by: &[
        "fips_enabled",
        "host_encryption_enabled",
        "kubelet_config",
        "kubelet_disk_type",
        "linux_os_config",
        "max_pods",
        "node_public_ip_enabled",
        "only_critical_addons_enabled",
        "os_disk_size_gb",
        "os_disk_type",
        "pod_subnet_id",
        "snapshot_id",
        "ultra_ssd_enabled",
        "vm_size",
        "vnet_subnet_id",
        "zones",
        // The names of two of the attributes above in providers before 4.0.
        "enable_host_encryption",
        "enable_node_public_ip",
    ],
    images_in_place: Some(&["Ubuntu", "AzureLinux"]),
    ..PoolSchema::named_by("name")
};

pub static PROVIDER: Provider = Provider {
    cluster: ClusterSchema {
        types: &["azurerm_kubernetes_cluster"],
        reference: |it| filled("{}", it, &["id"]),
        name: "name",
        version: "kubernetes_version",
        pinned_as: Pin::Exact,
        running_version: Some("current_kubernetes_version"),
        pools: &[("default_node_pool", POOL)],
        deletes_a_pool: None,
    },
    pool_types: &["azurerm_kubernetes_cluster_node_pool"],
    cluster_of_pool: |it| filled("{}", it, &["kubernetes_cluster_id"]),
    pool: POOL,
    stale_pin: "Terraform sends the old version to AKS, which allows no downgrade, so the apply fails. An old os_sku reimages the pool back to it.",
};
