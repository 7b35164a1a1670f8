//! The upgrades that the demo shows. For the first two, Terraform has destroyed clusters.

use serde_json::{Value, json};

pub const VENDORS: [&str; 2] = ["vultr", "gke"];

pub struct Case {
    pub title: &'static str,
    pub result: &'static str,
    /// For the simulator's `POST /_sim/clusters`.
    pub cluster: Value,
    pub request: Value,
    pub writes: usize,
    /// What must really run afterwards, as JSON pointers into the simulator's view of the cluster.
    pub truth: &'static [(&'static str, &'static str)],
}

pub fn all() -> Vec<Case> {
    vec![
        Case {
            title: "Vultr: a new minor, without replacing the cluster",
            result: "one upgrade call, and the same cluster and pools afterwards",
            cluster: json!({
                "vendor": "vultr", "name": "blog", "version": "v1.23.7+2", "offered": ["v1.24.3+2"],
                "node_pools": [{"name": "main", "nodes": 4}],
            }),
            request: json!({"version": "v1.24.3+2"}),
            writes: 1,
            truth: &[("/version", "v1.24.3+2"), ("/node_pools/0/version", "v1.24.3+2")],
        },
        Case {
            title: "GKE: another node image, without replacing the pool",
            result: "the pool's image changed in place, and its version did not",
            cluster: json!({
                "vendor": "gke", "name": "batch", "location": "us-central1", "version": "1.23.17-gke.300",
                "node_pools": [{"name": "jobs", "nodes": 4, "version": "1.22.17-gke.800", "image_type": "COS"}],
            }),
            request: json!({"image": "Ubuntu"}),
            writes: 1,
            truth: &[
                ("/version", "1.23.17-gke.300"),
                ("/node_pools/0/version", "1.22.17-gke.800"),
                ("/node_pools/0/image_type", "UBUNTU"),
            ],
        },
        Case {
            title: "GKE: two minors in one request",
            result: "one hop at a time, and the nodes were replaced only once",
            cluster: json!({
                "vendor": "gke", "name": "search", "location": "asia-east1", "version": "1.32.9-gke.100",
                "offered": ["1.33.6-gke.400", "1.34.2-gke.700"], "node_pools": [{"name": "index", "nodes": 4}],
            }),
            request: json!({"version": "1.34"}),
            writes: 3,
            truth: &[("/version", "1.34.2-gke.700"), ("/node_pools/0/version", "1.34.2-gke.700")],
        },
    ]
}

/// Left for the person at the keyboard.
pub fn to_try() -> [Value; 2] {
    [
        json!({
            "vendor": "gke", "name": "shop", "version": "1.33.4-gke.900",
            "offered": ["1.33.6-gke.400", "1.34.2-gke.700", "1.35.1-gke.200"],
            "node_pools": [{"name": "web", "nodes": 3}, {"name": "jobs", "nodes": 2}],
        }),
        json!({"vendor": "vultr", "name": "wiki", "version": "v1.33.0+1", "offered": ["v1.33.0+3", "v1.34.8+1"]}),
    ]
}
