//! Nodes that are being removed. One whose drain is stuck goes on running its pods.

use super::*;

fn terminating_node(labels: Value, kubelet: &str) -> Value {
    let node = json!({
        "metadata": {"name": "stuck", "labels": labels, "deletionTimestamp": "2026-01-01T00:00:00Z"},
        "status": {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": kubelet}},
    });
    json!({"objects": {"nodes": [node]}})
}

#[tokio::test]
async fn a_terminating_node_counts_for_the_version_skew() {
    let rig = open(gke(), terminating_node(json!({}), "v1.30.9")).await;
    is(&rig.check("kubelet_skew").await, "fail", "node stuck");
    is(&rig.check("nodes_ready").await, "pass", "");
}

#[tokio::test]
async fn a_roll_is_not_verified_while_an_old_node_is_terminating() {
    let node = terminating_node(json!({"cloud.google.com/gke-nodepool": "web"}), "v1.33.4");
    let rig = open(gke(), node).await;
    let ended = rig.start(to_1_34()).await.ends("succeeded").await;
    assert_eq!(
        column(&ended["steps"], "evidence"),
        ["vendor_reported", "vendor_reported", "nodes_verified"]
    );
    mentions(&ended["steps"][1]["progress"], "node stuck of pool web is still being removed");
}

#[tokio::test]
async fn budgets_are_unknown_if_the_nodes_that_a_hop_may_drain_cannot_be_read() {
    let rig = open(gke(), with(pinned("web"), json!({"forbidden": ["nodes"]}))).await;
    let plan = rig.plan(json!({"version": "1.34", "scope": "control_plane"})).await;
    assert_eq!(check_in(&plan, "disruption_budgets")["status"], "unknown");
}
