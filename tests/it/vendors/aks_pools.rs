//! AKS's kinds of pool, their operating systems, and their failures.

use super::*;

async fn rig(changes: Value) -> Rig {
    Rig::with_cluster(with(aks(), changes)).await
}

#[tokio::test]
async fn a_windows_pool_blocks_the_first_minor_that_lacks_its_os() {
    let versions = json!({"version": "1.35.1", "offered": ["1.36.2", "1.37.0"]});
    let rig = rig(with(versions, json!({"windows_pools": ["jobs"]}))).await;
    for scope in ["cluster", "control_plane"] {
        let request = json!({"version": "1.37", "scope": scope});
        mentions(&rig.blocked(request.clone(), "unsupported").await, "Windows2022");
        assert_eq!(
            with_code(&rig.plan(request).await["checks"], "image_support")["status"],
            "fail"
        );
    }
    let ended = rig.start_to("1.36").await.ends("succeeded").await;
    assert_eq!(with_code(&ended["checks"], "image_support")["status"], "pass");
}

#[tokio::test]
async fn a_pool_that_failed_at_other_work_is_not_rolled_and_one_that_failed_a_roll_is() {
    let rig = rig(json!({"node_pools": [{"name": "web", "version": "1.32.7"}]})).await;
    rig.others_fail_at("repair").await;
    for version in ["1.33", "1.34"] {
        mentions(&rig.blocked(json!({"version": version}), "cluster_unhealthy").await, "pool web");
    }

    rig.others_fail_at("upgrade").await;
    assert_eq!(outline(&rig.start_to("1.33").await.ends("succeeded").await), ["web 1.33.4"]);
    assert_eq!(rig.sim.versions("shop").await, ["1.33.4"; 2]);
}

#[tokio::test]
async fn a_cluster_that_only_mirrors_someone_elses_failed_roll_is_repaired_by_rolling_the_pool() {
    for version_shown in ["old", "target"] {
        let switches =
            json!({"cluster_state": "mirrors_pools", "current_after_failure": version_shown});
        let pools = json!([{"name": "web", "version": "1.32.7"}]);
        let rig = rig(json!({"node_pools": pools, "switches": switches})).await;
        rig.others_fail_at("upgrade").await;
        let ended = rig.start_to("1.33").await.ends("succeeded").await;
        assert_eq!(outline(&ended)[0], "web 1.33.4");
        assert_eq!(rig.sim.writes("shop").await.len(), 1);
        assert_eq!(rig.sim.versions("shop").await, ["1.33.4"; 2]);
    }
}

#[tokio::test]
async fn someone_elses_failed_roll_is_finished_before_the_pool_goes_on_to_another_minor() {
    for version_shown in ["old", "target"] {
        let switches =
            json!({"pool_minor_skip": "refused", "current_after_failure": version_shown});
        let pools = json!([{"name": "web", "version": "1.33.4"}]);
        let rig =
            rig(json!({"version": "1.35.1", "node_pools": pools, "switches": switches})).await;
        rig.sim.fault("operation", json!({"kind": "fail"})).await;
        let roll = json!({"kind": "upgrade", "node_pool": "web", "version": "1.34.2"});
        rig.sim.act("/clusters/shop/operations", roll).await;
        rig.sim.advance("end").await;

        let ended = rig.start_to("1.35").await.ends("succeeded").await;
        assert_eq!(outline(&ended), ["web 1.34.2", "web 1.35.1"]);
        assert_eq!(rig.sim.versions("shop").await, ["1.35.1"; 2]);
    }
}

#[tokio::test]
async fn pools_may_trail_by_three_minors_from_1_28_on() {
    let cases = [("1.26.6", "1.24.9", "1.27.3", true), ("1.27.3", "1.25.6", "1.28.0", false)];
    for (control_plane, pool, next, is_blocked) in cases {
        let pools = json!([{"name": "web", "version": pool}]);
        let rig =
            rig(json!({"version": control_plane, "offered": [next], "node_pools": pools})).await;
        let request = json!({"version": next, "scope": "control_plane"});
        if is_blocked {
            rig.blocked(request, "skew").await;
        } else {
            rig.start(request).await.ends("succeeded").await;
            assert_eq!(rig.sim.writes("shop").await.len(), 1);
        }
    }
}

#[tokio::test]
async fn pools_three_minors_behind_catch_up() {
    let offers = json!({"version": "1.31.7", "offered": ["1.32.7", "1.33.6", "1.34.2", "1.35.1"]});
    let rig = rig(with(offers, json!({"node_pools": [{"name": "web"}]}))).await;
    rig.start_to("1.35").await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.35.1"; 2]);
    assert_eq!(rig.sim.writes("shop").await.len(), 8);
}

#[tokio::test]
async fn long_term_support_has_its_own_dates() {
    let rig = rig(json!({"support_plan": "AKSLongTermSupport"})).await;
    let support = rig.shop().await["support"].take();
    assert_eq!([&support["ends"], &support["source"]], ["2027-07-31", "vendor"]);
    let plan = rig.plan(json!({"version": "latest-patch"})).await;
    mentions(&with_code(&plan["checks"], "end_of_support")["message"], "2027-07-31");

    rig.sim.change("shop", json!({"support_plan": null})).await;
    let left = rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200);
    assert_eq!(left["support"]["source"], "upstream");
}

#[tokio::test]
async fn a_pool_of_machines_is_sent_nothing_and_holds_nothing_up() {
    for (channel, steps) in [("none", 2), ("stable", 1)] {
        let rig = rig(json!({"machines_pools": ["jobs"], "upgrade_channel": channel})).await;
        let ended = rig.start(json!({"version": "1.34", "image": "latest"})).await;
        let ended = ended.ends("succeeded").await;
        mentions(&with_code(&ended["warnings"], "nodes_not_covered")["message"], "jobs");
        assert_eq!(rig.sim.versions("shop").await, ["1.34.2", "1.34.2", "1.33.4"]);
        assert_eq!(rig.sim.writes("shop").await.len(), steps);
    }
}

#[tokio::test]
async fn a_plan_says_that_auto_provisioned_nodes_follow_the_control_plane() {
    let plan =
        rig(json!({"node_auto_provisioning": true})).await.plan(json!({"version": "1.34"})).await;
    mentions(&with_code(&plan["warnings"], "vendor_moves_nodes")["message"], "Auto-provisioned");
}

#[tokio::test]
async fn fips_pools_go_to_ubuntu_22_04_with_1_35() {
    let rig = rig(json!({"version": "1.34.2", "fips_pools": ["web", "jobs"]})).await;
    let ended = rig.start_to("1.35").await.ends("succeeded").await;
    mentions(&with_code(&ended["warnings"], "os_changes")["message"], "Ubuntu 22.04");
    assert!(!ended["warnings"].to_string().contains("24.04"));
    mentions(&rig.shop().await["observed"]["node_pools"][0]["image_release"], "2204gen2fips");
}

#[tokio::test]
async fn the_owner_is_told_to_clear_a_quarantine_before_and_after_a_failed_drain() {
    const LABEL: &str = "upgrade-status=Quarantined";
    let rig = rig(json!({"cordon_pools": ["web"]})).await;
    let fault = json!({"on": "operation", "node_pool": "web", "effect": {"kind": "fail"}});
    rig.sim.act("/faults", fault).await;
    let failed = rig.start_to("1.34").await.fails("operation_failed").await;
    mentions(&with_code(&failed["warnings"], "quarantined_nodes")["message"], LABEL);
    mentions(&failed["error"]["message"], LABEL);
    let again = rig.plan(json!({"version": "1.34"})).await;
    mentions(&with_code(&again["warnings"], "quarantined_nodes")["message"], "have failed");
}

async fn with_in_cluster_checks(changes: Value) -> Rig {
    let rig = Rig::new().await;
    let account = with(rig.sim.account("aks").await, json!({"in_cluster_checks": true}));
    rig.add_through(account, with(with(aks(), json!({"kubernetes": {}})), changes)).await;
    rig
}

#[tokio::test]
async fn a_quarantined_node_blocks_until_it_is_released() {
    let labels = json!({"kubernetes.azure.com/agentpool": "web", "kubernetes.azure.com/upgrade-status": "Quarantined"});
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": "v1.33.4"}});
    let node = json!({"metadata": {"name": "stuck", "labels": labels}, "status": status});
    let rig = with_in_cluster_checks(json!({"kubernetes": {"objects": {"nodes": [node]}}})).await;
    let refusal = rig.blocked(json!({"version": "1.34"}), "check_failed").await;
    mentions(&refusal, "node stuck of pool web is quarantined");
    rig.sim.change("shop", json!({"kubernetes": {}})).await;
    assert_eq!(rig.outline(json!({"version": "1.34"})).await.len(), 3);
}

#[tokio::test]
async fn the_nodes_of_a_pool_of_machines_do_not_contradict_a_step_of_the_whole_cluster() {
    let changes = json!({"machines_pools": ["jobs"], "upgrade_channel": "stable"});
    let rig = with_in_cluster_checks(changes).await;
    let ended = rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(column(&ended["steps"], "evidence"), ["nodes_verified"]);
}
