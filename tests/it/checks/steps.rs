use std::time::Duration;

use super::*;

async fn quick_to_settle(cluster: Value, contents: Value) -> Rig {
    let rig = Rig::configured(|config| config.timing.settle = Duration::from_secs(3)).await;
    rig.add_with_cluster_access(cluster, contents).await;
    rig
}

#[tokio::test]
async fn a_check_that_fails_between_steps_blocks_until_it_passes_or_is_waived() {
    for is_waived in [false, true] {
        let rig = quick_to_settle(gke(), json!({})).await;
        rig.sim.hold_work().await;
        let upgrade = rig.start(to_1_34()).await;
        rig.sim.until_writes("shop", 1).await;
        rig.fill(pinned("jobs")).await;
        rig.sim.let_run().await;
        upgrade.needs_attention("check_failed").await;

        rig.fill(with(pinned("jobs"), json!({"forbidden": ["poddisruptionbudgets", "nodes"]})))
            .await;
        let blind = upgrade.until(|it| check_in(it, "nodes_ready")["status"] == "unknown").await;
        assert_eq!(
            (&blind["error"]["code"], rig.sim.writes("shop").await.len()),
            (&json!("check_failed"), 1)
        );

        if is_waived {
            upgrade
                .post("waive", json!({"checks": ["disruption_budgets"], "reason": "Agreed"}))
                .await
                .is(200);
        } else {
            rig.fill(json!({})).await
        }
        assert_eq!(
            column(&upgrade.ends("succeeded").await["waivers"], "reason").len(),
            usize::from(is_waived)
        );
        upgrade
            .post("waive", json!({"checks": ["nodes_ready"], "reason": "Late"}))
            .await
            .problem(409, "invalid_state");
    }
}

#[tokio::test]
async fn a_cluster_gets_time_to_recover_from_a_step_before_the_upgrade_needs_attention() {
    let rig = open(gke(), json!({})).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start(to_1_34()).await;
    rig.sim.until_writes("shop", 1).await;
    rig.fill(json!({"unready_pools": ["web"]})).await;
    rig.sim.let_run().await;
    upgrade.waits_for("awaiting_checks").await;
    rig.fill(json!({})).await;
    upgrade.ends("succeeded").await;
}

#[tokio::test]
async fn a_kubelet_that_contradicts_the_vendor_makes_the_step_a_failure() {
    let rig = quick_to_settle(gke(), json!({"kubelets": {"web": "v1.33.4-gke.900"}})).await;
    let upgrade = rig.start(to_1_34()).await;
    let failed = upgrade.fails("result_not_confirmed").await;
    mentions(&failed["error"]["message"], "of pool web runs v1.33.4-gke.900, and not 1.34.2");
    assert_eq!(column(&failed["steps"], "state"), ["succeeded", "failed", "cancelled"]);
    assert_eq!(rig.drift_from("1.34").await, "behind");
}

#[tokio::test]
async fn a_roll_that_the_kubelets_contradicted_stays_unfinished() {
    let contents = json!({"kubelets": {"web": "v1.33.4"}});
    let only_web = json!({"node_pools": [{"name": "web"}]});
    let rig = quick_to_settle(with(gke(), only_web), contents.clone()).await;
    let upgrade = rig.start(to_1_34()).await;
    upgrade.fails("result_not_confirmed").await;
    assert_eq!(rig.drift_from("1.34").await, "behind");
    let again = upgrade.retry().await.fails("result_not_confirmed").await;
    assert_eq!(outline(&again), ["web 1.34.2-gke.700"]);

    let rig = quick_to_settle(vultr(), contents).await;
    let upgrade = rig.start(to_1_34()).await;
    upgrade.fails("result_not_confirmed").await;
    assert_eq!(rig.drift_from("1.34").await, "behind");
    assert_eq!(column(&rig.plan(to_1_34()).await["steps"], "to"), ["v1.34.8+1"]);
}

#[tokio::test]
async fn a_failed_node_verification_stands_when_the_nodes_become_unreadable() {
    let rig = open(vultr(), json!({"kubelets": {"web": "v1.33.0"}})).await;
    let upgrade = rig.start(to_1_34()).await;
    upgrade.waits_for("awaiting_nodes").await;
    rig.sim.lasting_fault("read", json!({"kind": "status", "status": 503})).await;
    upgrade.until(|it| it["wait"]["code"] != "awaiting_nodes").await;
    rig.fill(json!({"forbidden": ["nodes"]})).await;
    rig.sim.clear_faults().await;
    upgrade
        .until(|it| {
            it["wait"]["message"].as_str().is_some_and(|it| it.contains("when they were last read"))
        })
        .await;
    rig.fill(json!({})).await;
    assert_eq!(upgrade.ends("succeeded").await["steps"][0]["evidence"], "nodes_verified");
}

#[tokio::test]
async fn a_stuck_drain_is_named_by_node_pod_and_pdb() {
    let request =
        with(to_1_34(), json!({"waive": ["disruption_budgets"], "reason": "We shall see"}));
    let names_all = |message: &Value| {
        mentions(message, "The node web-");
        mentions(
            message,
            "the PodDisruptionBudget default/postgres allows no eviction of the pod default/postgres-6d4cf56db6-x7k2p",
        );
    };
    let fault = |kind| json!({"on": "operation", "node_pool": "web", "effect": {"kind": kind}});
    let rig = quick_to_settle(gke(), pinned("web")).await;
    rig.sim.act("/faults", fault("stall")).await;
    let is_named = |it: &Value| {
        it["steps"][1]["progress"].as_str().is_some_and(|it| it.contains("PodDisruptionBudget"))
    };
    names_all(&rig.start(request.clone()).await.until(is_named).await["steps"][1]["progress"]);

    let rig = open(eks(), pinned("web")).await;
    rig.sim.act("/faults", fault("fail")).await;
    names_all(&rig.start(request).await.fails("operation_failed").await["error"]["message"]);
}

#[tokio::test]
async fn a_pool_that_its_kubelets_contradicted_and_that_was_then_emptied_is_not_rolled_again() {
    let behind = json!({"version": "v1.34.6-vke.12", "node_pools": [{"name": "web", "version": "v1.32.4-vke.1"}]});
    let rig = quick_to_settle(with(volcengine(), behind), json!({})).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start(to_1_34()).await;
    rig.sim.until_writes("shop", 1).await;
    rig.fill(json!({"unready_pools": ["web"]})).await;
    rig.sim.let_run().await;
    upgrade.fails("result_not_confirmed").await;

    rig.sim.set_pool("shop", "web", json!({"nodes": 0})).await;
    assert_eq!(upgrade.retry().await.ends("succeeded").await["steps"], json!([]));
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}
