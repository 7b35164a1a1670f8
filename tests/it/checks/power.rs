//! Nodes that are powered off.

use super::*;

const AKS_POOL: &str = "kubernetes.azure.com/agentpool";

/// One more node, whose kubelet has stopped reporting.
fn silent_node(labels: Value, kubelet: &str, is_tainted: bool) -> Value {
    let taint = json!({"key": "node.cloudprovider.kubernetes.io/shutdown", "effect": "NoSchedule"});
    let node = json!({
        "metadata": {"name": "spare", "labels": labels},
        "spec": {"taints": Vec::from_iter(is_tainted.then_some(taint))},
        "status": {"conditions": [{"type": "Ready", "status": "Unknown"}], "nodeInfo": {"kubeletVersion": kubelet}},
    });
    json!({"objects": {"nodes": [node]}})
}

fn deallocating() -> Value {
    with(aks(), json!({"deallocating_pools": ["web"]}))
}

#[tokio::test]
async fn deallocated_nodes_block_no_step_and_fail_no_roll() {
    let rig = open(deallocating(), silent_node(json!({AKS_POOL: "web"}), "v1.33.4", true)).await;
    is(&rig.check("nodes_ready").await, "pass", "Powered off on purpose: 1");
    let ended = rig.start(to_1_34()).await.ends("succeeded").await;
    assert_eq!(
        column(&ended["steps"], "evidence"),
        ["vendor_reported", "vendor_reported", "nodes_verified"]
    );
    mentions(&ended["steps"][1]["progress"], "node spare of pool web is powered off");
}

#[tokio::test]
async fn a_node_counts_as_powered_off_only_if_two_signals_agree() {
    let rig = open(aks(), json!({})).await;
    for signs in 0..8 {
        let [is_tainted, deallocates, is_spare] = [1, 2, 4].map(|bit| signs & bit != 0);
        let pools = |is_web: bool| Vec::from_iter(is_web.then_some("web"));
        let contents = with(
            silent_node(json!({AKS_POOL: "web"}), "v1.33.4", is_tainted),
            json!({"unready_pools": pools(!is_spare)}),
        );
        let change = json!({"deallocating_pools": pools(deallocates), "kubernetes": contents});
        rig.sim.change("shop", change).await;
        let check = rig.check("nodes_ready").await;
        let is_blamed = text(&check["message"]).contains("node spare of pool web is not ready");
        assert_eq!(is_blamed, u8::count_ones(signs) < 2, "{signs:03b}: {check}");
        // A node of the pool that has died, and was not powered off, still counts as not ready.
        assert_eq!(text(&check["message"]).contains("The node web-"), !is_spare, "{check}");
    }
}

#[tokio::test]
async fn a_stopped_pool_is_upgraded_although_none_of_its_nodes_is_ready() {
    let pools = json!({"node_pools": [{"name": "web"}, {"name": "jobs", "nodes": 1}], "stopped_pools": ["jobs"]});
    let rig = open(with(aks(), pools), json!({"unready_pools": ["jobs"]})).await;
    let ended = rig.start(to_1_34()).await.ends("succeeded").await;
    mentions(&ended["steps"][2]["progress"], "Every node of this pool is powered off");
}

#[tokio::test]
async fn the_old_kubelet_of_a_node_that_is_off_is_a_warning() {
    let rig = open(deallocating(), silent_node(json!({AKS_POOL: "web"}), "v1.29.4", true)).await;
    is(&rig.check("kubelet_skew").await, "warn", "runs v1.29.4, which is too old");
}

#[tokio::test]
async fn stopped_machines_are_no_fault_on_other_vendors_either() {
    let in_group = json!({"eks.amazonaws.com/nodegroup": "web"});
    let rig = open(eks(), silent_node(in_group, "v1.33.4", true)).await;
    is(&rig.check("nodes_ready").await, "pass", "Powered off on purpose: 1");
    rig.fill(silent_node(json!({}), "v1.33.4", true)).await;
    is(&rig.check("nodes_ready").await, "warn", "node spare (in no pool) is shut down");
    rig.fill(silent_node(json!({}), "v1.33.4", false)).await;
    is(&rig.check("nodes_ready").await, "fail", "node spare (in no pool) is not ready");
}
