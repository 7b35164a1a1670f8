//! What the demo shows of each vendor. Each of the first five cases has gone wrong under Terraform.

use serde_json::{Value, json};

/// For the playground and the fleet: each vendor's version, and what it offers.
pub const VERSIONS: [(&str, &str, &[&str]); 8] = [
    ("aks", "1.33.4", &["1.33.6", "1.34.2"]),
    ("digitalocean", "1.33.6-do.0", &["1.34.2-do.0"]),
    ("eks", "1.33", &["1.34"]),
    ("gke", "1.33.4-gke.900", &["1.33.6-gke.400", "1.34.2-gke.700", "1.35.1-gke.200"]),
    ("ovh", "1.33.4-1", &["1.33.6-2", "1.34.2-1"]),
    ("scaleway", "1.33.4", &["1.33.6", "1.34.2"]),
    ("volcengine", "v1.32.4-vke.1", &["v1.32.9-vke.4", "v1.34.6-vke.12"]),
    ("vultr", "v1.33.0+1", &["v1.33.0+3", "v1.34.8+1"]),
];

pub struct Case {
    pub title: &'static str,
    pub result: &'static str,
    /// For the simulator's `POST /_sim/clusters`.
    pub cluster: Value,
    pub request: Value,
    pub play: Play,
    /// How many writes the vendor must receive.
    pub writes: usize,
    /// What the simulated cluster must show afterwards, as JSON pointers and their values.
    pub expected_state: &'static [(&'static str, &'static str)],
}

pub enum Play {
    Upgrade,
    /// These checks must fail, which keeps the upgrade from starting.
    BlockedBy(&'static [&'static str]),
    /// The upgrade is cancelled while its first pool rolls, and is then rolled back.
    StopAndTakeBack,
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
            play: Play::Upgrade,
            writes: 1,
            expected_state: &[("/version", "v1.24.3+2"), ("/node_pools/0/version", "v1.24.3+2")],
        },
        Case {
            title: "OVH: the latest patch, and not the next minor",
            result: "the cluster is up to date and still on 1.28, with its update policy untouched",
            cluster: json!({
                "vendor": "ovh", "name": "mail", "version": "1.28.3-1", "update_policy": "NEVER_UPDATE",
                "offered": ["1.28.9-2", "1.29.3-1", "1.30.1-1"], "node_pools": [{"name": "main", "nodes": 4}],
            }),
            request: json!({"version": "latest-patch"}),
            play: Play::Upgrade,
            writes: 1,
            expected_state: &[("/version", "1.28.9-2"), ("/node_pools/0/version", "1.28.9-2")],
        },
        Case {
            title: "GKE: another node image, without replacing the pool",
            result: "the pool's image changed in place, and its version did not",
            cluster: json!({
                "vendor": "gke", "name": "batch", "location": "us-central1", "version": "1.23.17-gke.300",
                "node_pools": [{"name": "jobs", "nodes": 4, "version": "1.22.17-gke.800", "image_type": "COS"}],
            }),
            request: json!({"image": "Ubuntu"}),
            play: Play::Upgrade,
            writes: 1,
            expected_state: &[
                ("/version", "1.23.17-gke.300"),
                ("/node_pools/0/version", "1.22.17-gke.800"),
                ("/node_pools/0/image_type", "UBUNTU"),
            ],
        },
        Case {
            title: "Volcengine: a request for 1.24 on a cluster that already runs v1.24.8-vke.4",
            result: "no drift, no steps and no write",
            cluster: json!({
                "vendor": "volcengine", "name": "video", "version": "v1.24.8-vke.4", "offered": ["v1.26.10-vke.18"],
            }),
            request: json!({"version": "1.24"}),
            play: Play::Upgrade,
            writes: 0,
            expected_state: &[
                ("/version", "v1.24.8-vke.4"),
                ("/node_pools/0/version", "v1.24.8-vke.4"),
            ],
        },
        Case {
            title: "AKS: a minor with no patch named",
            result: "the control plane and then each pool took 1.22.4, and there is no drift",
            cluster: json!({
                "vendor": "aks", "name": "billing", "version": "1.21.7", "offered": ["1.22.4"],
                "node_pools": [{"name": "system"}, {"name": "apps"}],
            }),
            request: json!({"version": "1.22"}),
            play: Play::Upgrade,
            writes: 3,
            expected_state: &[
                ("/version", "1.22.4"),
                ("/node_pools/0/version", "1.22.4"),
                ("/node_pools/1/version", "1.22.4"),
            ],
        },
        Case {
            title: "DigitalOcean: a new minor on a cluster that is behind on patches",
            result: "the newest patch came first, as DigitalOcean requires, and the cluster was not replaced",
            cluster: json!({
                "vendor": "digitalocean", "name": "forum", "version": "1.33.1-do.3",
                "offered": ["1.33.6-do.0", "1.34.2-do.0"], "node_pools": [{"name": "main", "nodes": 3}],
            }),
            request: json!({"version": "1.34"}),
            play: Play::Upgrade,
            writes: 2,
            expected_state: &[
                ("/version", "1.34.2-do.0"),
                ("/node_pools/0/version", "1.34.2-do.0"),
            ],
        },
        Case {
            title: "Scaleway: a vendor that shows the target as soon as it is asked",
            result: "each pool had its own step, which succeeded only once its last old node was gone",
            cluster: json!({
                "vendor": "scaleway", "name": "maps", "version": "1.34.6", "offered": ["1.35.3"],
                "node_pools": [{"name": "tiles", "nodes": 3}, {"name": "routes"}],
            }),
            request: json!({"version": "1.35"}),
            play: Play::Upgrade,
            writes: 3,
            expected_state: &[
                ("/version", "1.35.3"),
                ("/node_pools/0/version", "1.35.3"),
                ("/node_pools/1/version", "1.35.3"),
            ],
        },
        Case {
            title: "EKS: two minors in one request",
            result: "one minor at a time, with the nodes on the control plane's version before each",
            cluster: json!({
                "vendor": "eks", "name": "search", "version": "1.32", "offered": ["1.33", "1.34"],
                "node_pools": [{"name": "index", "nodes": 4}],
            }),
            request: json!({"version": "1.34"}),
            play: Play::Upgrade,
            writes: 4,
            expected_state: &[("/version", "1.34"), ("/node_pools/0/version", "1.34")],
        },
        Case {
            title: "EKS: Karpenter's nodes, and the add-ons in the cluster",
            result: "it warned of cert-manager, and succeeded only once Karpenter had replaced its nodes",
            cluster: json!({
                "vendor": "eks", "name": "feeds", "version": "1.33", "offered": ["1.34", "1.35"],
                "node_pools": [{"name": "system"}],
                "kubernetes": {
                    "outside_groups": [{"kind": "karpenter", "name": "default", "nodes": 6}],
                    "workloads": {
                        "kube-system/karpenter": "public.ecr.aws/karpenter/controller:1.8.2",
                        "cert-manager/cert-manager": "mirror.example/jetstack/cert-manager-controller:v1.17.2",
                        "istio-system/istiod": "docker.io/istio/pilot:1.29.1-distroless",
                    },
                },
            }),
            request: json!({"version": "1.34", "outside_nodes": {"wait": "6h"}}),
            play: Play::Upgrade,
            writes: 2,
            expected_state: &[("/version", "1.34"), ("/outside_groups/0/version", "1.34")],
        },
        Case {
            title: "EKS: a bad release, stopped and taken back",
            result: "the second group was never touched, and the first has its old AMI and its own pace again",
            cluster: json!({
                "vendor": "eks", "name": "checkout", "version": "1.33", "offered": ["1.34"],
                "node_pools": [{"name": "api", "nodes": 4, "image_release": "1.33.4-20251101"}, {"name": "workers"}],
            }),
            request: json!({"version": "1.34", "pace": {"max_unavailable": "50%"}}),
            play: Play::StopAndTakeBack,
            writes: 6,
            expected_state: &[
                ("/version", "1.33"),
                ("/node_pools/0/version", "1.33"),
                ("/node_pools/0/image_release", "1.33.4-20251101"),
                ("/node_pools/1/version", "1.33"),
            ],
        },
        Case {
            title: "GKE: a removed API and a PodDisruptionBudget that would block the drain",
            result: "the plan was blocked, and nothing was sent",
            cluster: json!({
                "vendor": "gke", "name": "ledger", "location": "us-east1", "version": "1.31.9-gke.100",
                "offered": ["1.32.4-gke.200"], "node_pools": [{"name": "db"}],
                "kubernetes": {
                    "pinned_workloads": {"postgres": "db"},
                    "deprecated_calls": [{
                        "group": "flowcontrol.apiserver.k8s.io", "version": "v1beta3", "resource": "flowschemas", "removed_release": "1.32",
                    }],
                },
            }),
            request: json!({"version": "1.32"}),
            play: Play::BlockedBy(&["removed_api_calls", "disruption_budgets"]),
            writes: 0,
            expected_state: &[("/version", "1.31.9-gke.100")],
        },
    ]
}
