//! DigitalOcean resources in the Terraform provider `digitalocean/digitalocean`.

use crate::vendors::terraform::{ClusterSchema, Ids, Pin, PoolSchema, Provider, Terraform, filled};

const POOL: PoolSchema = PoolSchema::named_by("name");

pub static TERRAFORM: Terraform = Terraform {
    providers: &[DIGITALOCEAN],
    ids: Ids::Opaque,
    attachments: &[],
    stale_pin: "Terraform destroys the cluster and makes a new one. List version in ignore_changes before the upgrade.",
};

const DIGITALOCEAN: Provider = Provider {
    cluster: ClusterSchema {
        types: &["digitalocean_kubernetes_cluster"],
        reference: |it| filled("{}", it, &["id"]),
        name: "name",
        version: "version",
        pinned_as: Pin::Exact,
        running_version: None,
        pools: &[("node_pool", POOL)],
        deletes_a_pool: None,
    },
    pool_types: &["digitalocean_kubernetes_node_pool"],
    cluster_of_pool: |it| filled("{}", it, &["cluster_id"]),
    pool: POOL,
    addon: None,
    generic: None,
};
