use crate::rig::*;

#[tokio::test]
async fn a_plan_shows_the_steps_and_writes_nothing_anywhere() {
    let rig = Rig::with_cluster(gke()).await;
    let before = rig.dump().await;
    insta::assert_json_snapshot!(rig.plan(json!({"version": "1.35"})).await, {".checks" => "[checks]", ".hash" => "[hash]"});
    assert_eq!(rig.dump().await, before);
    assert!(rig.sim.writes("shop").await.is_empty());
}

#[tokio::test]
async fn starting_a_blocked_plan_gives_every_blocker_and_stores_nothing() {
    let rig = Rig::with_cluster(gke()).await;
    let before = rig.dump().await;
    let request = json!({"version": "1.37", "image": "windows_ltsc", "expect_version": "1.32", "node_pools": null});
    let problem = rig.ask(request.clone()).await.problem(422, "unexpected_version");
    assert_eq!(rig.plan(request).await["blockers"], problem["blockers"]);
    insta::assert_json_snapshot!(problem, {".request_id" => "[id]"});
    assert_eq!(rig.dump().await, before);
}

#[tokio::test]
async fn an_upgrade_is_accepted_with_its_location() {
    let rig = Rig::with_cluster(vultr()).await;
    let reply = rig.ask(json!({"version": "1.34", "reason": " CHG-1042\r\n"})).await;
    assert_eq!(reply.header("location"), format!("/v1/upgrades/{}", text(&reply.body["id"])));
    insta::assert_json_snapshot!(reply.is(202), {".checks" => "[checks]", ".id" => "[id]", ".plan_hash" => "[hash]", ".created_at" => "[time]"});
}

#[tokio::test]
async fn untidy_requests_give_the_same_plan_as_clean_ones() {
    let rig = Rig::with_cluster(gke()).await;
    let pairs = [
        (json!({"version": "1.34"}), json!({"version": " V1.34\t"})),
        (json!({"version": "next-minor"}), json!({"version": "NEXT_MINOR"})),
        (json!({"version": "1.34.2-gke.700"}), json!({"version": "1.34.2_GKE.700\r\n"})),
        (json!({"image": "UBUNTU_CONTAINERD"}), json!({"image": " ubuntu-containerd"})),
        (
            json!({"version": "1.34", "scope": "control_plane"}),
            json!({"version": "1.34", "scope": "Control-Plane"}),
        ),
    ];
    for (clean, untidy) in pairs {
        assert_eq!(rig.plan(untidy).await, rig.plan(clean).await);
    }
    let saved_on_windows = "\u{feff}{\r\n  \"version\": \"1.34\"\r\n}\r\n";
    let plan =
        rig.api.send(reqwest::Method::POST, "/v1/clusters/SHOP/plan", saved_on_windows).await;
    assert_eq!(plan.is(200), rig.plan(json!({"version": "1.34"})).await);
}

#[tokio::test]
async fn a_plan_hash_starts_only_the_plan_that_was_reviewed() {
    let rig = Rig::with_cluster(gke()).await;
    let reviewed = async || json!({"version": "next-minor", "plan_hash": rig.plan(json!({"version": "next-minor"})).await["hash"]});
    let old = reviewed().await;
    rig.sim.change("shop", json!({"offered": ["1.34.3-gke.100", "1.35.1-gke.200"]})).await;
    rig.ask(old).await.problem(422, "stale_plan");

    let fresh = reviewed().await;
    rig.sim.set_pool("shop", "web", json!({"nodes": 9})).await;
    rig.start(fresh.clone()).await.ends("succeeded").await;
    rig.ask(fresh).await.problem(422, "stale_plan");
}

#[tokio::test]
async fn next_minor_needs_a_precondition_so_that_a_rerun_cannot_climb_twice() {
    let rig = Rig::with_cluster(vultr()).await;
    rig.ask(json!({"version": "next-minor"})).await.problem(422, "guard_required");
    let guarded = json!({"version": "next-minor", "expect_version": "1.33"});
    rig.start(guarded.clone()).await.ends("succeeded").await;
    rig.ask(guarded).await.problem(422, "unexpected_version");
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn a_satisfied_alias_is_no_drift_and_no_write_although_a_newer_patch_exists() {
    let rig = Rig::with_cluster(gke()).await;
    let edited =
        rig.api.patch("/v1/clusters/shop", json!({"desired_version": "1.33"})).await.is(200);
    let upgrade = rig.ask(json!({"version": "1.33"})).await.is(202);
    assert_eq!([&edited["drift"], &upgrade["state"]], ["in_sync", "succeeded"]);
    assert_eq!(column(&upgrade["warnings"], "code"), ["newer_patch"]);
    assert!(rig.sim.writes("shop").await.is_empty());
}

#[tokio::test]
async fn nothing_is_stored_when_the_vendor_cannot_be_read() {
    let rig = Rig::with_cluster(vultr()).await;
    let before = rig.dump().await;
    rig.sim.fault("read", json!({"kind": "html", "status": 502})).await;
    rig.ask(json!({"version": "1.34"})).await.problem(502, "vendor_unreachable");
    rig.sim.fault("read", json!({"kind": "status", "status": 429, "retry_after": 7})).await;
    let throttled = rig.ask(json!({"version": "1.34"})).await;
    assert_eq!(throttled.header("retry-after"), "7");
    throttled.problem(503, "vendor_throttled");
    assert_eq!(rig.dump().await, before);
}

#[tokio::test]
async fn upgrades_list_newest_first_by_cluster_state_and_selector() {
    let rig = Rig::with_cluster(gke()).await;
    rig.add(with(vultr(), json!({"name": "blog"}))).await;
    let first = rig.start_to("1.33").await;
    let later = json!({"version": "1.34", "not_before": "2999-01-01T00:00:00Z"});
    let second =
        Upgrade::accepted(&rig.api, rig.api.post("/v1/clusters/blog/upgrades", later).await);
    second.waits_for("not_before").await;

    let (first, second) = (first.id.as_str(), second.id.as_str());
    for (query, ids) in [
        ("".to_owned(), vec![second, first]),
        ("cluster=shop".to_owned(), vec![first]),
        ("state=waiting".to_owned(), vec![second]),
        ("selector=vendor=gke".to_owned(), vec![first]),
        ("limit=1".to_owned(), vec![second]),
        (format!("cursor={second}"), vec![first]),
    ] {
        assert_eq!(
            column(&rig.api.get(&format!("/v1/upgrades?{query}")).await.is(200)["items"], "id"),
            ids,
            "{query}"
        );
    }
}

#[tokio::test]
async fn the_control_planes_version_is_no_precondition_for_next_minor_on_pools() {
    let rig = Rig::with_cluster(gke()).await;
    let request = json!({"version": "next-minor", "node_pools": ["web"], "expect_version": "1.33"});
    rig.ask(request).await.problem(422, "guard_required");
}

#[tokio::test]
async fn a_stray_answer_is_not_an_empty_offer_or_a_deleted_cluster() {
    for (cluster, offers) in [(vultr(), "available-upgrades"), (gke(), "serverConfig")] {
        let rig = Rig::with_cluster(cluster).await;
        for effect in [
            json!({"kind": "status", "status": 200, "body": {}}),
            json!({"kind": "status", "status": 404}),
        ] {
            rig.sim
                .act("/faults", json!({"on": "read", "path_contains": offers, "effect": effect}))
                .await;
            rig.ask(json!({"version": "latest"})).await.problem(502, "vendor_unreachable");
        }
    }
}
