//! The PodDisruptionBudget (PDB) check. tests/programs compares its result for each pod with a real
//! API server's.

use std::time::{Duration, Instant};

use super::*;

const CHECK: &str = "disruption_budgets";

fn budget(name: &str, selector: Value, allowed: i64) -> Value {
    json!({
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": selector},
        "status": {"disruptionsAllowed": allowed},
    })
}

fn by_app(app: &str) -> Value {
    json!({"matchLabels": {"app": app}})
}

/// A node with `labels`, that runs a ready pod of the app `api` for each of `pods`.
fn cluster_with(labels: Value, pods: usize, budgets: &[Value]) -> Value {
    let ready = json!([{"type": "Ready", "status": "True"}]);
    let pod = |index| {
        json!({
            "metadata": {"name": format!("api-{index}"), "namespace": "default", "labels": {"app": "api"}},
            "spec": {"nodeName": "extra"},
            "status": {"phase": "Running", "conditions": ready},
        })
    };
    let node = json!({
        "metadata": {"name": "extra", "labels": labels},
        "status": {"conditions": ready, "nodeInfo": {"kubeletVersion": "v1.33.4"}},
    });
    let pods: Value = (0..pods).map(pod).collect();
    json!({"objects": {"nodes": [node], "pods": pods, "poddisruptionbudgets": budgets}})
}

fn in_web() -> Value {
    json!({"cloud.google.com/gke-nodepool": "web"})
}

#[tokio::test]
async fn two_pdbs_on_one_pod_block_its_eviction_although_each_allows_one() {
    let budgets = [budget("api", by_app("api"), 1), budget("all", json!({}), 1)];
    let rig = open(gke(), cluster_with(in_web(), 1, &budgets[..1])).await;
    is(&rig.check(CHECK).await, "pass", "No PodDisruptionBudget");
    rig.fill(cluster_with(in_web(), 1, &budgets)).await;
    let finding = "PodDisruptionBudgets default/api and default/all overlap, which allows no eviction of the Pod api-0";
    is(&rig.check(CHECK).await, "fail", finding);
}

#[tokio::test]
async fn one_blocking_pdb_among_many_idle_ones_is_found_on_a_distant_api_server() {
    let idle = (0..150).map(|it| budget(&format!("idle-{it}"), by_app(&format!("gone-{it}")), 0));
    let budgets: Vec<_> = idle.chain([budget("zebra", by_app("api"), 0)]).collect();
    let contents = with(cluster_with(in_web(), 1, &budgets), json!({"latency_ms": 80}));
    let rig = open(gke(), contents).await;
    is(&rig.check(CHECK).await, "fail", "PodDisruptionBudget default/zebra allows no eviction");
}

#[tokio::test]
async fn a_429_from_the_api_server_is_retried_after_the_time_that_it_asks_for() {
    let throttling = json!({"throttled": ["pods"], "throttled_times": 1});
    let rig = open(gke(), with(pinned("web"), throttling)).await;
    let began = Instant::now();
    is(&rig.check(CHECK).await, "fail", "default/postgres");
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn the_number_of_findings_is_capped() {
    let rig = open(gke(), cluster_with(in_web(), 1200, &[budget("api", by_app("api"), 0)])).await;
    is(&rig.check(CHECK).await, "fail", "and 990 more. Counting stopped at 1000.");
}

#[tokio::test]
async fn a_selector_that_is_not_understood_gives_no_pass() {
    let selector = |operator, value| json!({"matchExpressions": [{"key": "app", "operator": operator, "values": [value]}]});
    let contents = |selector| cluster_with(in_web(), 1, &[budget("api", selector, 0)]);
    let rig = open(gke(), contents(selector("Like", "api"))).await;
    is(&rig.check(CHECK).await, "unknown", "selector of the PodDisruptionBudget default/api");
    rig.fill(with(contents(selector("Like", "api")), pinned("web"))).await;
    is(&rig.check(CHECK).await, "fail", "There may be more.");
    // The API server skips a PDB that has such a value.
    rig.fill(contents(selector("NotIn", "not a label value"))).await;
    is(&rig.check(CHECK).await, "pass", "No PodDisruptionBudget");
}

#[tokio::test]
async fn a_held_pod_on_a_node_that_may_be_in_a_rolled_pool_gives_no_pass() {
    let contents = cluster_with(json!({}), 1, &[budget("api", by_app("api"), 0)]);
    let rig = open(vultr(), contents).await;
    is(&rig.check(CHECK).await, "pass", "No PodDisruptionBudget");

    // The vendor still reports nodes in the pool, but no node in the cluster has the pool's label.
    let pool = |name| json!({"id": name, "label": name, "status": "active", "nodes": [{"id": name, "status": "active"}]});
    let id = rig.sim.truth("shop").await["id"].take();
    for (pools, status, finding) in [
        (json!([pool("web"), pool("renamed")]), "unknown", "may belong to pool renamed"),
        (json!([pool("renamed")]), "fail", "on node extra (in no pool)"),
    ] {
        let cluster =
            json!({"id": id, "version": "v1.33.0+1", "status": "active", "node_pools": pools});
        rig.sim.clear_faults().await;
        for part in ["/available-upgrades", "/config"] {
            rig.sim.keep_answering(part, None).await;
        }
        rig.sim.keep_answering(text(&id), Some(json!({"vke_cluster": cluster}))).await;
        is(&rig.check(CHECK).await, status, finding);
    }
}
