use crate::rig::*;

async fn rig(changes: Value) -> Rig {
    Rig::with_cluster(with(aks(), changes)).await
}

async fn pools(rig: &Rig, field: &str) -> Vec<String> {
    column(&rig.sim.truth("shop").await["node_pools"], field)
}

#[tokio::test]
async fn an_alias_takes_the_control_plane_and_then_each_pool_and_leaves_no_drift() {
    let rig = rig(json!({"version": "1.21.7", "offered": ["1.22.4"]})).await;
    let ended = rig.start_to("1.22").await.ends("succeeded").await;
    assert_eq!(outline(&ended), ["control_plane 1.22.4", "web 1.22.4", "jobs 1.22.4"]);
    assert_eq!(rig.sim.versions("shop").await, ["1.22.4"; 3]);
    assert_eq!(rig.drift_from("1.22").await, "in_sync");
    assert_eq!(rig.sim.writes("shop").await.len(), 3);
    assert!(
        column(&ended["steps"], "operation").iter().all(|id| id.len() == 36),
        "ids, and no signed URLs"
    );
}

#[tokio::test]
async fn a_pool_asked_for_a_minor_gets_the_control_planes_patch_and_no_higher() {
    let web = json!([{"name": "web", "version": "1.21.7"}]);
    let rig =
        rig(json!({"version": "1.22.4", "offered": ["1.22.4", "1.22.6"], "node_pools": web})).await;
    rig.start(json!({"version": "1.22", "node_pools": ["web"]})).await.ends("succeeded").await;
    assert_eq!(rig.sim.sent("shop", "/properties/orchestratorVersion").await, ["1.22.4"]);
}

#[tokio::test]
async fn a_cluster_that_was_set_by_alias_reads_as_what_it_runs() {
    let rig = rig(json!({"alias": true})).await;
    assert_eq!(rig.shop().await["observed"]["control_plane"]["version"], "1.33.4");
    assert!(rig.warnings(json!({"version": "1.34"})).await.contains(&"alias_replaced".into()));
    rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.34.2"; 3]);
}

#[tokio::test]
async fn previews_are_taken_only_when_allowed() {
    let rig = rig(json!({"version": "1.15.5", "offered": ["1.15.7", "1.16.4", "1.17.0"], "previews": ["1.16.4", "1.17.0"]})).await;
    assert_eq!(rig.plan(json!({"version": "latest"})).await["target"]["resolved"], "1.15.7");
    let next = json!({"version": "next-minor", "expect_version": "1.15"});
    mentions(&rig.blocked(next.clone(), "version_not_offered").await, "allow_preview");
    rig.start(with(next, json!({"allow_preview": true}))).await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.16.4"; 3]);
}

#[tokio::test]
async fn a_long_term_minor_is_open_only_to_a_cluster_on_that_plan() {
    let rig = rig(json!({"lts_only": ["1.34"]})).await;
    rig.blocked(json!({"version": "1.34"}), "version_not_offered").await;
    rig.sim.change("shop", json!({"support_plan": "AKSLongTermSupport"})).await;
    rig.start_to("1.35").await.ends("succeeded").await;
    let hops = rig.sim.sent("shop", "/properties/kubernetesVersion").await;
    assert_eq!(hops.iter().filter(|it| *it != "-").collect::<Vec<_>>(), ["1.34.2", "1.35.1"]);
}

#[tokio::test]
async fn a_stopped_cluster_is_never_started() {
    let rig = rig(json!({"stopped": true})).await;
    assert_eq!(rig.shop().await["observed"]["status"], "stopped");
    rig.blocked(json!({"version": "1.34"}), "cluster_stopped").await;
}

#[tokio::test]
async fn the_put_changes_the_version_and_nothing_else() {
    let unmodelled = json!({"futureProfile": {"enabled": true, "ratio": 0.25, "list": [1, null, "é"], "big": 9_007_199_254_740_993_u64}});
    let rig = rig(json!({"extra_properties": unmodelled, "snapshot_pools": ["jobs"]})).await;
    rig.start_to("1.34").await.ends("succeeded").await;
    // Any other difference from the stored resource would be a violation in the ledger.
    let sent = rig.sim.writes("shop").await;
    assert_eq!(sent[0]["body"]["properties"]["futureProfile"], unmodelled["futureProfile"]);
    assert_eq!(
        column(&sent[0]["body"]["properties"]["agentPoolProfiles"], "orchestratorVersion"),
        ["1.33.4"; 2]
    );
}

#[tokio::test]
async fn everything_moves_in_one_step_where_aks_demands_it() {
    for demand in [
        json!({"upgrade_channel": "patch"}),
        json!({"upgrade_channel": "node-image"}),
        json!({"versionless_pools": ["jobs"]}),
        json!({"availability_set_pools": ["web"]}),
        json!({"unsupported": true, "offered": ["1.34.2"]}),
    ] {
        let rig = rig(demand.clone()).await;
        rig.blocked(json!({"version": "1.34", "scope": "control_plane"}), "unsupported").await;
        assert!(
            rig.warnings(json!({"version": "1.34"})).await.contains(&"moves_together".into()),
            "{demand}"
        );
        assert_eq!(
            outline(&rig.start_to("1.34").await.ends("succeeded").await),
            ["cluster 1.34.2"]
        );
        assert_eq!(rig.sim.versions("shop").await, ["1.34.2"; 3]);
        assert_eq!(rig.sim.writes("shop").await.len(), 1);
    }
}

#[tokio::test]
async fn a_spot_pool_moves_apart_or_the_plan_says_why_it_cannot() {
    let rig = rig(json!({"spot_pools": ["jobs"], "upgrade_channel": "patch"})).await;
    mentions(&rig.blocked(json!({"version": "1.34"}), "unsupported").await, "Spot");
    rig.sim.change("shop", json!({"upgrade_channel": "none"})).await;
    assert!(rig.warnings(json!({"version": "1.34"})).await.contains(&"spot_not_drained".into()));
    rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.34.2"; 3]);
}

#[tokio::test]
async fn the_newest_image_leaves_versions_alone_and_is_taken_once() {
    for shows in ["at_once", "at_end"] {
        let rig = rig(
            json!({"latest_image_release": "202612.01.0", "switches": {"image_changes": shows}}),
        )
        .await;
        rig.sim.set_pool("shop", "web", json!({"image_release": "202604.13.0"})).await;
        rig.sim.set_pool("shop", "jobs", json!({"image_release": "202612.01.0"})).await;
        rig.sim.fault("write", json!({"kind": "drop", "applied": true})).await;
        let ended = rig.start(json!({"image": "latest"})).await.ends("succeeded").await;

        assert_eq!(column(&ended["steps"], "node_pool"), ["web"]);
        assert_eq!(pools(&rig, "image_release").await, ["202612.01.0"; 2]);
        assert_eq!(rig.sim.versions("shop").await, ["1.33.4"; 3]);
        assert_eq!(rig.outline(json!({"image": "latest"})).await, [""; 0]);
        assert_eq!(rig.sim.writes("shop").await.len(), 1);
    }
}

#[tokio::test]
async fn the_os_changes_in_place_and_apart_from_the_version() {
    let rig = rig(json!({})).await;
    let request = json!({"version": "1.34", "image": " azurelinux "});
    rig.start(request).await.ends("succeeded").await;
    assert_eq!(pools(&rig, "image_type").await, ["AzureLinux"; 2]);
    assert_eq!(rig.sim.versions("shop").await, ["1.34.2"; 3]);
    assert_eq!(rig.sim.writes("shop").await.len(), 5);
}

#[tokio::test]
async fn an_os_that_a_pool_cannot_take_is_refused_by_name() {
    for (cluster, image) in [
        (json!({"windows_pools": ["jobs"]}), "AzureLinux"),
        (json!({"fips_pools": ["jobs"]}), "Ubuntu2404"),
    ] {
        mentions(
            &rig(cluster).await.blocked(json!({"image": image}), "unsupported").await,
            "Pool jobs",
        );
    }
}

#[tokio::test]
async fn a_failed_drain_is_a_failure_although_the_pool_shows_the_target() {
    for (cluster_state, current) in
        [("own", "target"), ("mirrors_pools", "target"), ("mirrors_pools", "old")]
    {
        let switches = json!({"cluster_state": cluster_state, "current_after_failure": current, "failed_pools": "left"});
        let rig = rig(json!({"node_pools": [{"name": "web"}], "switches": switches})).await;
        let effect = json!({"kind": "fail", "message": "A disruption budget blocked the drain: too many requests."});
        rig.sim
            .act("/faults", json!({"on": "operation", "node_pool": "web", "effect": effect}))
            .await;
        let upgrade = rig.start_to("1.34").await;
        assert_eq!(
            upgrade.fails("operation_failed").await["error"]["vendor_message"],
            effect["message"]
        );
        assert_eq!(column(&rig.shop().await["observed"]["node_pools"], "version"), ["1.34.2"]);
        assert_eq!(rig.drift_from("1.34").await, "behind");

        upgrade.retry().await.ends("succeeded").await;
        assert_eq!(
            rig.sim.sent("shop", "/properties/orchestratorVersion").await,
            ["-", "1.34.2", "1.34.2"]
        );
        assert_eq!(rig.sim.versions("shop").await, ["1.34.2"; 2]);
    }
}

#[tokio::test]
async fn a_failed_control_plane_that_shows_its_old_version_is_sent_neither_that_nor_anything_unasked()
 {
    let rig =
        Rig::quick_to_settle(with(aks(), json!({"switches": {"current_after_failure": "old"}})))
            .await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    rig.sim.fault("write", json!({"kind": "hold", "applied": true})).await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    eventually(async || rig.sim.truth("shop").await, |it| it["busy"] == false).await;
    // The worker is treated as dead, so the next one finds the failure without the write's
    // response.
    rig.sql("update jobs set leased_until = null, epoch = epoch + 1").await;
    upgrade.fails("operation_failed").await;

    rig.sim.clear_faults().await;
    upgrade.retry().await.ends("succeeded").await;
    assert_eq!(
        rig.sim.sent("shop", "/properties/kubernetesVersion").await,
        ["1.34.2", "1.34.2", "-", "-"]
    );
}

#[tokio::test]
async fn a_combined_step_takes_no_pool_past_a_minor() {
    let web = json!([{"name": "web", "version": "1.32.7"}]);
    let rig = rig(json!({"upgrade_channel": "patch", "node_pools": web})).await;
    assert_eq!(
        outline(&rig.start_to("1.34").await.ends("succeeded").await),
        ["web 1.33.4", "cluster 1.34.2"]
    );
    assert_eq!(rig.sim.writes("shop").await.len(), 2);
}

#[tokio::test]
async fn a_lagging_pool_can_take_a_patch_of_its_own_minor() {
    let web = json!([{"name": "web", "version": "1.32.4"}]);
    let rig = rig(json!({"offered": ["1.32.11", "1.34.2"], "node_pools": web})).await;
    assert_eq!(
        rig.outline(json!({"version": "1.32.11", "node_pools": ["web"]})).await,
        ["web 1.32.11"]
    );
}

#[tokio::test]
async fn a_pool_that_is_added_is_covered_and_one_that_is_deleted_stays_so() {
    let rig = rig(json!({})).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.set_pool("shop", "extra", json!({"version": "1.33.4"})).await;
    rig.sim.http.delete("/_sim/clusters/shop/node-pools/jobs").await.ok();
    rig.sim.let_run().await;

    let ended = upgrade.ends("succeeded").await;
    let jobs = ended["steps"].as_array().unwrap().iter().find(|it| it["node_pool"] == "jobs");
    assert_eq!(jobs.unwrap()["state"], "skipped");
    assert_eq!(pools(&rig, "name").await, ["web", "extra"]);
    assert_eq!(rig.sim.versions("shop").await, ["1.34.2"; 3]);
}

#[tokio::test]
async fn a_link_to_another_origin_never_gets_the_token() {
    let rig = rig(json!({"foreign_links": true})).await;
    rig.start_to("1.34").await.ends("succeeded").await;
    let refused = rig.api.post("/v1/accounts/sim-aks/discover", json!({})).await;
    mentions(&refused.is(502)["detail"], "allowlist");
    assert_eq!(rig.sim.writes("shop").await.len(), 3, "and no violation");
}

#[tokio::test]
async fn each_cloud_is_asked_for_its_own_scope() {
    for (cloud, typed) in [("us_government", "AzureUSGovernment"), ("china", "china")] {
        let rig = Rig::new().await;
        rig.sim.act("/clusters", with(aks(), json!({"cloud": cloud}))).await;
        let mut account = rig.sim.account("aks").await;
        account["settings"]["cloud"] = json!("public");
        rig.api.post("/v1/accounts", account.clone()).await.problem(422, "credentials_rejected");
        account["settings"]["cloud"] = json!(typed);
        rig.api.post("/v1/accounts", account).await.is(201);
    }
}

#[tokio::test]
async fn a_retry_after_a_failed_hop_goes_on_to_the_later_ones() {
    let rig = rig(json!({})).await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    let upgrade = rig.start_to("1.35").await;
    upgrade.fails("operation_failed").await;
    upgrade.retry().await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.35.1"; 3]);
}
