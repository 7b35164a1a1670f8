//! Data that a vendor omits, or gives in an unknown form, is never treated as healthy or as a pass.

use super::*;

fn to_1_34() -> Value {
    json!({"version": "1.34"})
}

#[tokio::test]
async fn an_image_outside_the_table_gets_a_warning() {
    for (cluster, image) in
        [(aks(), "Flatcar"), (gke(), "CUSTOM_CONTAINERD"), (eks(), "AL2027_x86_64")]
    {
        let rig = Rig::with_cluster(cluster).await;
        assert_eq!(
            with_code(&rig.plan(to_1_34()).await["checks"], "image_support")["status"],
            "pass"
        );
        rig.sim.set_pool("shop", "jobs", json!({"image_type": image})).await;
        let plan = rig.plan(to_1_34()).await;
        let check = with_code(&plan["checks"], "image_support");
        assert_eq!((&check["status"], &plan["blockers"]), (&json!("warn"), &json!([])), "{image}");
        mentions(&check["message"], &format!("pools: jobs ({image})."));
    }
}

#[tokio::test]
async fn an_unknown_image_gets_its_warning_when_only_its_pool_changes_minor() {
    let pools = json!([{"name": "web", "version": "1.32.7", "image_type": "Flatcar"}]);
    let rig = Rig::with_cluster(with(aks(), json!({"node_pools": pools}))).await;
    let plan = rig.plan(json!({"version": "1.33"})).await;
    assert_eq!(with_code(&plan["checks"], "image_support")["status"], "warn");
}

#[tokio::test]
async fn an_offer_that_cannot_be_read_is_named_and_rules_out_a_jump() {
    let upgrades = ["1.34-lts", "1.35.1"].map(|it| json!({"kubernetesVersion": it}));
    let profile = json!({"properties": {"controlPlaneProfile": {"upgrades": upgrades}}});
    let config = json!({"validMasterVersions": ["1.34-lts", "1.35.1-gke.200"]});
    for (cluster, path, answer) in
        [(aks(), "/shop/upgradeProfiles", profile), (gke(), "/serverConfig", config)]
    {
        let rig = Rig::with_cluster(cluster).await;
        rig.answer_reads(path, answer).await;
        let plan = rig.plan(json!({"version": "latest", "allow_jump": true})).await;
        assert_eq!(column(&plan["blockers"], "code"), ["version_not_offered"]);
        mentions(&with_code(&plan["warnings"], "offer_not_understood")["message"], "1.34-lts");
    }
}

#[tokio::test]
async fn what_aks_leaves_out_of_its_answers_gets_a_warning() {
    let force = json!({"overrideSettings": {"forceUpgrade": true, "until": "next Friday"}});
    let fields = json!({"extra_properties": {"resourceUID": null, "upgradeSettings": force}});
    let rig = Rig::with_cluster(with(aks(), fields)).await;
    rig.answer_reads("/kubernetesVersions", json!({"values": []})).await;
    let plan = rig.plan(to_1_34()).await;
    for code in ["identity_unknown", "forced_upgrade", "versions_not_listed"] {
        with_code(&plan["warnings"], code);
    }
}

#[tokio::test]
async fn what_gke_leaves_out_of_a_cluster_gets_a_warning() {
    let fields = json!({"extra_fields": {"id": null, "nodePools": null}});
    let plan = Rig::with_cluster(with(gke(), fields)).await.plan(to_1_34()).await;
    for code in ["identity_unknown", "pools_not_listed"] {
        with_code(&plan["warnings"], code);
    }
}

#[tokio::test]
async fn an_emulated_version_that_cannot_be_read_blocks() {
    let fields = json!({"extra_fields": {"currentEmulatedVersion": "one-32"}});
    let rig = Rig::with_cluster(with(gke(), fields)).await;
    rig.blocked(json!({"version": "1.33"}), "version_unknown").await;
}

#[tokio::test]
async fn a_partial_list_of_operations_does_not_make_a_failed_pool_healthy() {
    let pools = json!([{"name": "web", "version": "1.32.9-gke.100"}]);
    let rig = Rig::with_cluster(with(gke(), json!({"node_pools": pools}))).await;
    rig.others_fail_at("upgrade").await;
    let refresh = async || rig.api.post("/v1/clusters/shop/refresh", json!({})).await;
    refresh().await.is(200);
    rig.sim.change("shop", json!({"zone_missing": true})).await;
    refresh().await.problem(502, "vendor_unreachable");
    assert_ne!(rig.shop().await["observed"]["node_pools"][0]["status"], "ready");
}

#[tokio::test]
async fn a_list_that_may_not_show_a_write_is_no_evidence_that_it_was_lost() {
    let unreadable = json!({"name": "op", "operationType": "UPGRADE_MASTER", "status": "RUNNING"});
    let stays_unconfirmed = async |listed: Option<Value>| {
        let rig = Rig::quick_to_settle(gke()).await;
        rig.sim.fault("write", json!({"kind": "hold"})).await;
        let upgrade = rig.start_to("1.34").await;
        rig.sim.until_writes("shop", 1).await;
        match listed {
            Some(listed) => rig.answer_reads("/operations", json!({"operations": [listed]})).await,
            None => rig.sql("update intents set created_at = now() - interval '12 days'").await,
        }
        rig.sql("update jobs set leased_until = null, epoch = epoch + 1").await;
        upgrade.needs_attention("write_unconfirmed").await;
        assert_eq!(rig.sim.writes("shop").await.len(), 1);
    };
    tokio::join!(stays_unconfirmed(Some(unreadable)), stays_unconfirmed(None));
}

#[tokio::test]
async fn an_answer_without_pools_skips_no_roll() {
    // The first write upgrades the control plane, and the second rolls a pool.
    for writes in [1, 2] {
        let rig = Rig::with_cluster(gke()).await;
        rig.sim.hold_work().await;
        let upgrade = rig.start_to("1.34").await;
        for write in 1..=writes {
            rig.sim.until_writes("shop", write).await;
            if write == writes {
                rig.sim.change("shop", json!({"extra_fields": {"nodePools": null}})).await;
            }
            rig.sim.advance("end").await;
        }
        let waiting = upgrade.waits_for("vendor_unreachable").await;
        mentions(&waiting["wait"]["message"], "lists none of the cluster's pools");
        assert_eq!(column(&rig.shop().await["observed"]["node_pools"], "name").len(), 2);

        rig.sim.change("shop", json!({"extra_fields": {}})).await;
        rig.sim.let_run().await;
        assert_eq!(column(&upgrade.ends("succeeded").await["steps"], "state"), ["succeeded"; 3]);
    }
}

#[tokio::test]
async fn an_operator_ends_an_upgrade_whose_last_pool_was_deleted_during_its_roll() {
    let rig = Rig::quick_to_settle(with(gke(), json!({"node_pools": [{"name": "web"}]}))).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.advance("end").await;
    rig.sim.until_writes("shop", 2).await;
    rig.sim.http.delete("/_sim/clusters/shop/node-pools/web").await.ok();
    rig.sim.let_run().await;
    upgrade.needs_attention("progress_unknown").await;
    upgrade.resolve("fail").await.is(200);
    upgrade.fails("given_up").await;
}

#[tokio::test]
async fn nothing_is_planned_on_an_answer_without_pools_until_a_refresh_confirms_it() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.change("shop", json!({"extra_fields": {"nodePools": null}})).await;
    rig.api.post("/v1/clusters/shop/upgrades", to_1_34()).await.problem(503, "stale_read");
    rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200);
    with_code(&rig.plan(to_1_34()).await["warnings"], "pools_not_listed");
}
