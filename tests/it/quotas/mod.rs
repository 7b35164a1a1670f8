//! What an upgrade costs in a vendor's quota, and what it does when there is none left.

mod calls;
mod throttling;

use crate::rig::*;

/// Registers the cluster through an account that has `in_cluster_checks` on.
async fn add_with_checks(rig: &Rig, cluster: Value) -> Value {
    let account = rig.sim.account(text(&cluster["vendor"])).await;
    let account = with(account, json!({"in_cluster_checks": true}));
    rig.api.with("idempotency-key", "account").post("/v1/accounts", account.clone()).await.is(201);
    let truth = rig.sim.act("/clusters", with(cluster, json!({"kubernetes": {}}))).await;
    let body = json!({"name": truth["name"], "account": account["name"], "vendor_ref": truth["vendor_ref"]});
    rig.api.post("/v1/clusters", body).await.is(201)
}

/// The paths of the vendor's recent reads, oldest first.
async fn paths_read(rig: &Rig) -> Vec<String> {
    column(&rig.sim.http.get("/_sim/reads").await.ok(), "path")
}

async fn reads_of(rig: &Rig, fragment: &str) -> usize {
    paths_read(rig).await.iter().filter(|path| path.contains(fragment)).count()
}

fn pinned() -> Value {
    json!({"kubernetes": {"pinned_workloads": {"postgres": "web"}}})
}
