//! For each vendor, a cluster named shop with two pools, one hop from 1.34 and offered one more.

use serde_json::{Value, json};

fn shop(vendor: &str, version: &str, offered: &[&str]) -> Value {
    json!({
        "vendor": vendor, "name": "shop", "version": version, "offered": offered,
        "node_pools": [{"name": "web"}, {"name": "jobs"}],
    })
}

pub fn aks() -> Value {
    shop("aks", "1.33.4", &["1.33.6", "1.34.2", "1.35.1"])
}

/// It is on the newest patch, or 1.34 would be two hops away.
pub fn digitalocean() -> Value {
    shop("digitalocean", "1.33.4-do.1", &["1.33.4-do.1", "1.34.2-do.0", "1.35.1-do.2"])
}

pub fn eks() -> Value {
    shop("eks", "1.33", &["1.34", "1.35"])
}

pub fn gke() -> Value {
    shop("gke", "1.33.4-gke.900", &["1.33.6-gke.400", "1.34.2-gke.700", "1.35.1-gke.200"])
}

pub fn ovh() -> Value {
    shop("ovh", "1.33.4-1", &["1.33.6-2", "1.34.2-1", "1.35.1-1"])
}

pub fn scaleway() -> Value {
    shop("scaleway", "1.33.4", &["1.33.6", "1.34.2", "1.35.1"])
}

pub fn volcengine() -> Value {
    let cluster =
        shop("volcengine", "v1.32.4-vke.1", &["v1.32.9-vke.4", "v1.34.6-vke.12", "v1.36.1-vke.2"]);
    super::with(cluster, json!({"runtime": "2.0.5", "switches": {"kubelet_version": "full"}}))
}

pub fn vultr() -> Value {
    shop("vultr", "v1.33.0+1", &["v1.33.0+3", "v1.34.8+1", "v1.35.5+1"])
}

/// Changes to `eks` that leave it one pool, an add-on that 1.34 outdates, and one that it does not.
pub fn eks_add_ons() -> Value {
    let fits = |version, minors, default_for| json!({"version": version, "minors": minors, "default_for": default_for});
    json!({
        "node_pools": [{"name": "web"}],
        "addons": {"kube-proxy": "v1.33.0-eksbuild.2", "coredns": "v1.12.1-eksbuild.2"},
        "addon_configuration": {"kube-proxy": "{\"mode\":\"ipvs\"}"},
        "addon_versions": {
            "kube-proxy": [
                fits("v1.33.0-eksbuild.2", json!(["1.33"]), json!(["1.33"])),
                fits("v1.34.0-eksbuild.2", json!(["1.34"]), json!(["1.34"])),
                fits("v1.34.1-eksbuild.10", json!(["1.34"]), json!([])),
            ],
            "coredns": [
                fits("v1.12.1-eksbuild.2", json!(["1.33", "1.34"]), json!(["1.33"])),
                fits("v1.12.4-eksbuild.1", json!(["1.34"]), json!(["1.34"])),
            ],
        },
    })
}

/// `cluster` with one pool of six nodes, and a ledger that accepts paces, aborts and rollbacks.
pub fn steerable(cluster: Value) -> Value {
    super::with(
        cluster,
        json!({"upgrades_only": false, "node_pools": [{"name": "web", "nodes": 6}]}),
    )
}
