//! What is particular to each vendor. What they share is in `contract`.

mod aks;
mod aks_pools;
mod digitalocean;
mod eks;
mod eks_addons;
mod eks_insights;
mod eks_nodes;
mod gke;
mod gke_pools;
mod jumps;
mod missing_data;
mod ovh;
mod scaleway;
mod tokens;
mod volcengine;
mod vultr;

use std::time::Duration;

use crate::rig::*;

/// The pools that a fresh read of shop shows with a roll that failed.
async fn pools_with_a_failed_roll(rig: &Rig) -> Vec<String> {
    rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200);
    let names = "select pool->>'name' from clusters, jsonb_array_elements(observed->'pools') pool
                 where pool->>'roll_failed' = 'true'";
    sqlx::query_scalar(names).fetch_all(&rig.db).await.unwrap()
}

/// The first of a plan's `warnings` or `checks` that has this code.
#[track_caller]
fn with_code<'a>(findings: &'a Value, code: &str) -> &'a Value {
    let found = findings.as_array().unwrap().iter().find(|it| it["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {findings:#}"))
}

impl Rig {
    /// Work on pool web that Kratchet did not begin, and that has failed.
    async fn others_fail_at(&self, kind: &str) {
        self.sim.fault("operation", json!({"kind": "fail"})).await;
        self.sim.act("/clusters/shop/operations", json!({"kind": kind, "node_pool": "web"})).await;
        self.sim.advance("end").await;
    }

    async fn with_cluster_access(cluster: Value, contents: Value) -> Self {
        let rig = Rig::configured(|config| config.timing.settle = Duration::from_secs(2)).await;
        let account = rig.sim.account(text(&cluster["vendor"])).await;
        let account = with(account, json!({"in_cluster_checks": true}));
        rig.add_through(account, with(cluster, json!({"kubernetes": contents}))).await;
        rig
    }

    /// Every read of `path` gets this answer from now on.
    async fn answer_reads(&self, path: &str, body: Value) {
        let effect = json!({"kind": "status", "status": 200, "body": body});
        let fault = json!({"on": "read", "path_contains": path, "times": null, "effect": effect});
        self.sim.act("/faults", fault).await;
    }
}
