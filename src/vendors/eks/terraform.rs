//! EKS resources in the Terraform provider `hashicorp/aws`.

use crate::vendors::terraform::{ClusterSchema, Pin, PoolSchema, Provider, filled, text};

pub static PROVIDER: Provider = Provider {
    cluster: ClusterSchema {
        types: &["aws_eks_cluster"],
        reference: |it| filled("{}", it, &["arn"]),
        name: "name",
        version: "version",
        pinned_as: Pin::Minor,
        running_version: None,
        pools: &[],
        deletes_a_pool: None,
    },
    pool_types: &["aws_eks_node_group"],
    cluster_of_pool: |it| {
        let (account, _) = text(it, "arn")?.split_once(":nodegroup/")?;
        Some(format!("{account}:cluster/{}", text(it, "cluster_name")?))
    },
    pool: PoolSchema {
        version: Some("version"),
        image_release: Some("release_version"),
        ..PoolSchema::named_by("node_group_name")
    },
    stale_pin: "Terraform sends the old minor to EKS. Within 7 days of an upgrade that starts a rollback, and later it fails. A node group's old version or release may roll its nodes back.",
};
