use crate::rig::*;

async fn rig(changes: Value) -> Rig {
    Rig::with_cluster(with(eks(), changes)).await
}

async fn releases(rig: &Rig) -> Vec<String> {
    column(&rig.sim.truth("shop").await["node_pools"], "image_release")
}

#[tokio::test]
async fn the_groups_catch_up_with_the_control_plane_before_each_of_three_hops() {
    let rig = rig(json!({"version": "1.22", "offered": ["1.23", "1.24", "1.25"], "node_pools": [{"name": "web"}]})).await;
    let ended = rig.start_to("1.25").await.ends("succeeded").await;
    let hop = |minor| [format!("control_plane {minor}"), format!("web {minor}")];
    assert_eq!(outline(&ended), ["1.23", "1.24", "1.25"].map(hop).concat());
    assert_eq!(rig.sim.writes("shop").await.len(), 6);
}

#[tokio::test]
async fn a_lagging_group_goes_first_and_its_old_release_is_never_sent() {
    let web = json!([{"name": "web", "version": "1.17", "image_release": "1.17.9-20200723"}]);
    let rig = rig(json!({"version": "1.18", "offered": ["1.19"], "node_pools": web})).await;
    let ended = rig.start_to("1.19").await.ends("succeeded").await;
    assert_eq!(outline(&ended), ["web 1.18", "control_plane 1.19", "web 1.19"]);
    assert_eq!(
        rig.sim.sent("shop", "/releaseVersion").await,
        ["1.18.18-20260101", "-", "1.19.18-20260101"]
    );
}

#[tokio::test]
async fn a_cluster_that_still_reads_active_gets_one_call_and_its_update_is_followed() {
    let rig = rig(json!({"node_pools": []})).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    upgrade.until(|it| it["steps"][0]["operation"].is_string()).await;
    rig.until_polled().await;
    let observed = &rig.shop().await["observed"];
    assert_eq!(
        (text(&observed["status"]), text(&observed["control_plane"]["version"])),
        ("ready", "1.33")
    );
    assert_eq!(upgrade.now().await["state"], "running");

    rig.sim.let_run().await;
    upgrade.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn a_failed_hop_leaves_the_record_on_the_old_version_and_a_retry_does_the_work() {
    let rig = rig(json!({"version": "1.25", "offered": ["1.26"]})).await;
    let message = "InsufficientFreeAddresses: The subnets have too few free addresses.";
    rig.sim.fault("operation", json!({"kind": "fail", "message": message})).await;
    let upgrade = rig.start_to("1.26").await;
    assert_eq!(
        upgrade.fails("operation_failed").await["error"]["vendor_code"],
        "InsufficientFreeAddresses"
    );
    assert_eq!(rig.shop().await["observed"]["control_plane"]["version"], "1.25");

    upgrade.retry().await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.26"; 3]);
    let tokens = rig.sim.sent("shop", "/clientRequestToken").await;
    assert_ne!(tokens[0], tokens[1], "the same token would bring back the failed update");
}

#[tokio::test]
async fn the_latest_patch_refreshes_only_the_groups_that_are_stale() {
    let rig = rig(json!({"newest_releases": {"1.33": "1.33.7-20260301"}})).await;
    rig.sim.set_pool("shop", "web", json!({"image_release": "1.33.5-20251101"})).await;
    rig.sim.set_pool("shop", "jobs", json!({"image_release": "1.33.7-20260301"})).await;
    assert!(
        rig.warnings(json!({"version": "latest-patch"}))
            .await
            .contains(&"vendor_managed_patch".into())
    );
    let ended = rig.start_to("latest-patch").await.ends("succeeded").await;
    assert_eq!(outline(&ended), ["web 1.33.7-20260301"]);
    assert_eq!(releases(&rig).await, ["1.33.7-20260301"; 2]);
    assert_eq!(rig.outline(json!({"image": "latest"})).await, [""; 0]);
}

#[tokio::test]
async fn without_ssm_the_plan_says_that_the_newest_release_is_unknown() {
    let stale = json!([{"name": "web", "image_release": "1.33.5-20251101"}]);
    let rig = rig(
        json!({"ssm": false, "node_pools": stale, "newest_releases": {"1.33": "1.33.7-20260301"}}),
    )
    .await;
    assert!(
        rig.warnings(json!({"image": "latest"})).await.contains(&"newest_release_unknown".into())
    );
    rig.start(json!({"image": "latest"})).await.ends("succeeded").await;
    assert_eq!(releases(&rig).await, ["1.33.7-20260301"]);
}

#[tokio::test]
async fn a_named_release_must_be_of_the_groups_minor_and_no_older() {
    let rig = rig(json!({"newest_releases": {"1.33": "1.33.7-20260301"}, "node_pools": [{"name": "web", "image_release": "1.33.5-20251101"}]})).await;
    rig.blocked(json!({"image": "1.33.1-20250601"}), "downgrade").await;
    rig.blocked(json!({"version": "1.34", "image": "1.33.7-20260301"}), "unsupported").await;
    rig.blocked(json!({"image": "BOTTLEROCKET_x86_64"}), "unsupported").await;
    rig.start(json!({"image": "1.33.7-20260301"})).await.ends("succeeded").await;
    assert_eq!(rig.sim.sent("shop", "/releaseVersion").await, ["1.33.7-20260301"]);
}

#[tokio::test]
async fn a_custom_ami_moves_through_a_version_of_its_launch_template() {
    for shown in ["control_plane", "kubelet"] {
        let rig = rig(json!({
            "node_pools": [{"name": "web", "image_type": "CUSTOM"}],
            "launch_templates": {"web": {"version": 3, "kubelets": {"3": "1.33", "4": "1.34"}}},
            "switches": {"custom_ami_version": shown},
        }))
        .await;
        mentions(&rig.blocked(json!({"version": "1.34"}), "unsupported").await, "launch template");
        let current = rig.shop().await["observed"]["node_pools"][0]["image_release"].take();
        let next = text(&current).replace(":3", ":4");

        rig.start(json!({"version": "1.34", "image": next})).await.ends("succeeded").await;
        assert_eq!(rig.sim.versions("shop").await, ["1.34"; 2]);
        assert_eq!(rig.sim.sent("shop", "/launchTemplate/version").await, ["-", "4"]);
    }
}

#[tokio::test]
async fn amazon_linux_2_blocks_the_hop_past_its_end_before_the_control_plane_moves() {
    let rig = rig(json!({"version": "1.31", "offered": ["1.32", "1.33"], "node_pools": [{"name": "web", "image_type": "AL2_x86_64"}]})).await;
    mentions(&rig.blocked(json!({"version": "1.33"}), "unsupported").await, "new pool");
    assert_eq!(rig.outline(json!({"version": "1.32"})).await, ["control_plane 1.32", "web 1.32"]);
}

#[tokio::test]
async fn only_add_ons_that_the_new_minor_needs_move_and_they_keep_their_settings() {
    let rig = rig(eks_add_ons()).await;
    assert_eq!(
        rig.outline(json!({"version": "1.34", "addons": "none"})).await,
        ["control_plane 1.34", "web 1.34"]
    );
    rig.sim.lasting_fault("write", json!({"kind": "drop", "applied": true})).await;
    let ended = rig.start_to("1.34").await.ends("succeeded").await;

    assert_eq!(
        outline(&ended),
        ["control_plane 1.34", "kube-proxy v1.34.0-eksbuild.2", "web 1.34"]
    );
    assert_eq!(
        rig.sim.truth("shop").await["addons"],
        json!({"kube-proxy": "v1.34.0-eksbuild.2", "coredns": "v1.12.1-eksbuild.2"})
    );
    assert_eq!(
        rig.sim.sent("shop", "/configurationValues").await,
        ["-", r#"{"mode":"ipvs"}"#, "-"]
    );
}

#[tokio::test]
async fn a_failed_add_on_fails_the_upgrade_and_a_retry_finishes_it() {
    let rig = rig(eks_add_ons()).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    rig.sim.let_run().await;
    assert_eq!(
        column(&upgrade.fails("operation_failed").await["steps"], "state")[..2],
        ["succeeded", "failed"]
    );

    upgrade.retry().await.ends("succeeded").await;
    assert_eq!(rig.sim.truth("shop").await["addons"]["kube-proxy"], "v1.34.0-eksbuild.2");
}

#[tokio::test]
async fn nodes_that_the_api_cannot_move_are_warnings() {
    let rig = rig(json!({"fargate_profiles": ["batch"], "auto_mode": true})).await;
    let warnings = rig.warnings(json!({"version": "1.34"})).await;
    for code in ["fargate_not_covered", "vendor_moves_nodes", "nodes_not_covered"] {
        assert!(warnings.contains(&code.into()), "{code}");
    }
}

#[tokio::test]
async fn what_eks_cannot_do_is_refused_before_any_write() {
    for (cluster, version) in [
        (json!({}), "1.34.2"),
        (json!({"connector": true}), "1.34"),
        (json!({"outpost": true}), "1.34"),
    ] {
        rig(cluster).await.blocked(json!({"version": version}), "unsupported").await;
    }
}

#[tokio::test]
async fn an_insight_that_stops_the_hop_is_never_forced() {
    let rig = rig(json!({"insights": [{"name": "Deprecated APIs", "status": "ERROR"}]})).await;
    let waived = json!({"version": "1.34", "waive": ["upgrade_insights"], "reason": "Known"});
    rig.start(waived).await.fails("vendor_refused").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn a_partners_role_needs_its_external_id() {
    let rig = Rig::new().await;
    let mut account = rig.sim.account("eks").await;
    account["settings"]["role_arn"] = json!("arn:aws:iam::111122223333:role/partner");
    mentions(
        &rig.api.post("/v1/accounts", account.clone()).await.problem(422, "credentials_rejected")["detail"],
        "assume its role",
    );
    account["settings"]["external_id"] = json!("sim-external-id");
    rig.add_through(account, eks()).await;
    rig.start_to("1.34").await.ends("succeeded").await;
}

#[tokio::test]
async fn a_failed_refresh_is_done_again_although_the_group_shows_the_newest_release() {
    let rig =
        rig(json!({"node_pools": [{"name": "web", "image_release": "1.33.5-20251101"}]})).await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    let upgrade = rig.start_to("latest-patch").await;
    upgrade.fails("operation_failed").await;
    upgrade.retry().await.ends("succeeded").await;
    assert_eq!(releases(&rig).await, ["1.33.6-20260101"]);
    assert_eq!(rig.outline(json!({"version": "latest-patch"})).await, [""; 0]);
}

#[tokio::test]
async fn an_older_bottlerocket_is_a_downgrade() {
    let web = json!([{"name": "web", "image_type": "BOTTLEROCKET_x86_64", "image_release": "1.47.0-6154605b"}]);
    rig(json!({"node_pools": web}))
        .await
        .blocked(json!({"image": "1.9.0-ffffffff"}), "downgrade")
        .await;
}

#[tokio::test]
async fn one_stray_not_found_does_not_drop_a_group() {
    let rig = rig(json!({})).await;
    rig.sim.act("/faults", json!({"on": "read", "path_contains": "node-groups/web", "effect": {"kind": "status", "status": 404}})).await;
    rig.api
        .post("/v1/clusters/shop/plan", json!({"version": "1.34"}))
        .await
        .problem(502, "vendor_unreachable");
}

#[tokio::test]
async fn a_region_cannot_name_the_host_of_another_service() {
    let rig = Rig::new().await;
    let account =
        with(rig.sim.account("eks").await, json!({"settings": {"region": "s3-us-west-2"}}));
    rig.api.post("/v1/accounts", account).await.invalid("/settings/region", "eu-west-1");
}

#[tokio::test]
async fn an_older_windows_release_is_a_downgrade() {
    let web = json!([{"name": "web", "image_type": "WINDOWS_CORE_2022_x86_64", "image_release": "1.32-2026.03.12"}]);
    let newest = json!({"windows-1.32": "1.32-2026.05.14"});
    let rig = rig(json!({"version": "1.32", "node_pools": web, "newest_releases": newest})).await;
    rig.blocked(json!({"image": "1.32-2025.09.13"}), "downgrade").await;
    let pins = rig.api.get("/v1/clusters/shop/terraform").await.is(200);
    assert_eq!(column(&pins["pins"], "value"), ["1.32", "1.32", "1.32-2026.03.12"]);

    rig.start(json!({"image": "1.32-2026.04.09"})).await.ends("succeeded").await;
    rig.start(json!({"image": "latest"})).await.ends("succeeded").await;
    assert_eq!(
        rig.sim.sent("shop", "/releaseVersion").await,
        ["1.32-2026.04.09", "1.32-2026.05.14"]
    );
    assert_eq!(rig.outline(json!({"image": "latest"})).await, [""; 0]);
}

#[tokio::test]
async fn every_stock_ami_type_is_pinned() {
    let types = "AL2_x86_64 AL2_x86_64_GPU AL2_ARM_64 AL2023_x86_64_STANDARD AL2023_ARM_64_STANDARD
        AL2023_x86_64_NEURON AL2023_x86_64_NVIDIA AL2023_ARM_64_NVIDIA BOTTLEROCKET_ARM_64
        BOTTLEROCKET_x86_64 BOTTLEROCKET_ARM_64_FIPS BOTTLEROCKET_x86_64_FIPS BOTTLEROCKET_ARM_64_NVIDIA
        BOTTLEROCKET_x86_64_NVIDIA BOTTLEROCKET_ARM_64_NVIDIA_FIPS BOTTLEROCKET_x86_64_NVIDIA_FIPS
        WINDOWS_CORE_2019_x86_64 WINDOWS_FULL_2019_x86_64 WINDOWS_CORE_2022_x86_64
        WINDOWS_FULL_2022_x86_64 WINDOWS_CORE_2025_x86_64 WINDOWS_FULL_2025_x86_64";
    let pool = |(it, index)| json!({"name": format!("p{index}"), "image_type": it});
    let pools: Vec<_> = types.split_whitespace().zip(0..).map(pool).collect();
    let rig = rig(json!({"version": "1.31", "offered": ["1.32"], "node_pools": pools})).await;
    let plan = rig.plan(json!({"version": "1.32"})).await;
    let steps = plan["steps"].as_array().unwrap().iter();
    assert_eq!(steps.filter(|it| it["image"]["to"].is_string()).count(), 22, "{plan:#}");
}

#[tokio::test]
async fn a_parameter_that_names_no_release_is_not_pinned() {
    let rig = rig(json!({"newest_releases": {"1.34": "ami-0123"}})).await;
    assert!(
        rig.warnings(json!({"version": "1.34"})).await.contains(&"newest_release_unknown".into())
    );
}

#[tokio::test]
async fn a_plan_and_an_upgraded_cluster_give_the_end_of_support_that_eks_gives() {
    let dates = json!({"standard": "2098-12-02", "extended": "2099-12-02"});
    let rig = rig(json!({"node_pools": [{"name": "web"}], "support_ends": {"1.34": dates}})).await;
    let checks = rig.plan(json!({"version": "1.34"})).await["checks"].to_string();
    mentions(&json!(checks), "The vendor's support for 1.34 ends on 2098-12-02");

    let checks = rig.start_to("1.34").await.ends("succeeded").await["checks"].to_string();
    mentions(&json!(checks), "The vendor's support for 1.34 ends on 2098-12-02");
    let want = json!({"ends": "2098-12-02", "ended": false, "extended_until": "2099-12-02", "source": "vendor"});
    let support = rig.shop().await["support"].take();
    assert_eq!(with(support.clone(), want), support);
}
