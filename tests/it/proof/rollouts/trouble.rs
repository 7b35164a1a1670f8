//! What can be wrong with a member, in the simulator's terms.

use fastrand::Rng;

use super::schedule::Member;
use crate::rig::*;

pub const POOL: &str = "web";

/// Something that fails a check.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
    DisruptionBudget,
    UnreadyNode,
    /// One of EKS's upgrade insights.
    Insight,
}

/// Which of a cluster's reads the vendor answers with 429.
#[derive(Debug, Clone, Copy)]
pub enum Throttle {
    /// Until the faults are cleared.
    EveryRead,
    /// The reads that fetch cluster access, or that are themselves a check.
    Checks { times: u8, retry_after: Option<u8> },
}

impl Trouble {
    pub fn any(rng: &mut Rng, vendor: &str) -> Self {
        match (vendor, rng.u8(..4)) {
            ("eks", 0 | 1) => Self::Insight,
            // On Volcengine an unready node also makes its pool unhealthy, which is found without a
            // check.
            ("volcengine", _) | (_, 0 | 2) => Self::DisruptionBudget,
            _ => Self::UnreadyNode,
        }
    }
}

impl Member {
    /// A change to the simulated cluster that leaves it with this trouble and no other.
    pub fn with_trouble(&self, trouble: Option<Trouble>) -> Value {
        let mut change = json!({"kubernetes": match trouble {
            Some(Trouble::DisruptionBudget) => json!({"pinned_workloads": {"postgres": POOL}}),
            Some(Trouble::UnreadyNode) => json!({"unready_pools": [POOL]}),
            Some(Trouble::Insight) | None => json!({}),
        }});
        if self.vendor == "eks" {
            let status = if trouble == Some(Trouble::Insight) { "ERROR" } else { "PASSING" };
            change["insights"] = json!([{"name": "Deprecated APIs", "status": status, "kubernetes_version": "1.34"}]);
        }
        change
    }

    /// A change that stops the simulated cluster, or starts it again.
    pub fn stopped(&self, is_stopped: bool) -> Value {
        let status = match self.vendor.as_str() {
            "aks" => return json!({"stopped": is_stopped}),
            "digitalocean" => "deleting",
            "eks" => "DELETING",
            "gke" => "STOPPING",
            "ovh" => "SUSPENDED",
            "scaleway" => "locked",
            "volcengine" => "Stopped",
            "vultr" => "suspended",
            other => panic!("add the status of a stopped cluster on {other} here"),
        };
        json!({"status": is_stopped.then_some(status)})
    }

    /// A fault for the simulator.
    pub fn throttled(&self, throttle: Throttle) -> Value {
        let mut fault = json!({
            "on": "read", "cluster": self.name, "times": null,
            "effect": {"kind": "status", "status": 429},
        });
        if let Throttle::Checks { times, retry_after } = throttle {
            fault["times"] = json!(times);
            fault["effect"]["retry_after"] = json!(retry_after);
            fault["path_contains"] = json!(match self.vendor.as_str() {
                "aks" => "/listClusterUserCredential",
                "digitalocean" => "/credentials",
                "eks" => "/insights",
                // Cluster access comes from the cluster resource itself, so no path selects only
                // that read. Only a full rate-limit queue can refuse it alone.
                "gke" => "/clusters/",
                "ovh" | "scaleway" => "/kubeconfig",
                "volcengine" => "ForwardKubernetesApi",
                "vultr" => "/config",
                other => panic!("add the path that a check reads on {other} here"),
            });
        }
        fault
    }
}
