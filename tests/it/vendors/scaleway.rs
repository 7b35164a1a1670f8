use crate::rig::*;

fn to_1_34() -> Value {
    json!({"version": "1.34"})
}

fn switched(switch: &str, value: &str) -> Value {
    with(scaleway(), json!({"switches": {switch: value}}))
}

#[tokio::test]
async fn the_control_plane_goes_alone_and_each_pool_follows_in_a_step_of_its_own() {
    let rig = Rig::with_cluster(scaleway()).await;
    mentions(&warning(&rig.plan(to_1_34()).await, "blocked_drain"), "15 minutes");
    rig.start_to(" V1.34.2\r\n").await.ends("succeeded").await;
    let bodies: Vec<_> = rig.sim.writes("shop").await.iter().map(|it| it["body"].clone()).collect();
    let pool = json!({"version": "1.34.2"});
    assert_eq!(bodies, [json!({"version": "1.34.2", "upgrade_pools": false}), pool.clone(), pool]);
}

#[tokio::test]
async fn a_patch_comes_first_only_if_the_offers_hold_the_next_minor_back() {
    let rig = Rig::with_cluster(switched("offers", "patch_before_minor")).await;
    let ended = rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(column(&ended["steps"], "to"), [["1.33.6"; 3], ["1.34.2"; 3]].concat());
    assert_eq!(rig.sim.writes("shop").await.len(), 6);
}

#[tokio::test]
async fn a_ready_cluster_whose_pools_still_roll_is_waited_for() {
    for order in Sim::start().await.switch_values("scaleway", "pool_order").await {
        let rig = Rig::with_cluster(switched("pool_order", &order)).await;
        let (account, shop) = (rig.sim.account("scaleway").await, rig.shop().await);
        rig.sim.hold_work().await;
        // As Terraform sends it.
        let path = format!("/k8s/v1/regions/fr-par/clusters/{}/upgrade", text(&shop["vendor_ref"]));
        let vendor = rig.sim.http.with("x-auth-token", text(&account["credentials"]["secret_key"]));
        vendor.post(&path, json!({"version": "1.34.2", "upgrade_pools": true})).await.is(200);
        rig.sim.advance("half").await;

        let upgrade = rig.start_to("1.34").await;
        mentions(&upgrade.waits_for("vendor_busy").await["wait"]["message"], "pool");
        rig.sim.let_run().await;
        upgrade.ends("succeeded").await;
        assert_eq!(rig.sim.versions("shop").await, ["1.34.2"; 3]);
        assert_eq!(rig.sim.writes("shop").await.len(), 1, "{order}");
    }
}

#[tokio::test]
async fn a_pool_in_warning_needs_attention_with_its_nodes_error_and_is_not_sent_again() {
    let rig = Rig::with_cluster(scaleway()).await;
    let effect = json!({"kind": "fail", "message": "Out of stock."});
    rig.sim.act("/faults", json!({"on": "operation", "node_pool": "web", "effect": effect})).await;
    let upgrade = rig.start_to("1.34").await;
    let stuck = upgrade.needs_attention("cluster_unhealthy").await;
    mentions(&stuck["error"]["message"], "creation_error (Out of stock.)");
    upgrade.resolve("fail").await.is(200);
    mentions(&upgrade.act("retry").await.problem(422, "cluster_unhealthy")["detail"], "pool web");
}

#[tokio::test]
async fn a_version_that_goes_back_needs_attention_and_a_retry_finishes_the_pool() {
    let rig = Rig::quick_to_settle(switched("pool_failure", "version_reverts")).await;
    let fault = json!({"on": "operation", "node_pool": "web", "effect": {"kind": "fail"}});
    rig.sim.act("/faults", fault).await;
    let upgrade = rig.start_to("1.34").await;
    upgrade.needs_attention("progress_unknown").await;
    upgrade.resolve("fail").await.is(200);
    upgrade.retry().await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.34.2"; 3]);
}

#[tokio::test]
async fn nodes_that_keep_their_ids_leave_the_roll_unconfirmed_until_an_operator_vouches() {
    let one_pool = json!({"node_pools": [{"name": "web"}]});
    let rig = Rig::with_cluster(with(switched("node_ids", "kept"), one_pool)).await;
    let upgrade = rig.start_to("1.34").await;
    eventually(async || rig.sim.versions("shop").await, |it| *it == ["1.34.2"; 2]).await;
    rig.sim.until_polled().await;
    rig.pass_the_deadline().await;
    upgrade.needs_attention("deadline_exceeded").await;
    upgrade.resolve("fail").await.is(200);
    rig.api.post("/v1/clusters/shop/vouch", json!({"reason": "Saw the kubelets"})).await.is(200);
    assert_eq!(rig.plan(to_1_34()).await["steps"], json!([]));
}

#[tokio::test]
async fn a_pool_goes_to_the_control_planes_version_or_nowhere() {
    let pools = json!({"version": "1.34.2", "node_pools": [{"name": "web", "version": "1.32.7"}]});
    let rig = Rig::with_cluster(with(scaleway(), pools)).await;
    let of_pools = |version| json!({"version": version, "scope": "node_pools"});
    rig.ask(of_pools("1.33")).await.problem(422, "version_not_offered");
    assert_eq!(
        rig.outline(json!({"version": "1.35"})).await,
        ["web 1.34.2", "control_plane 1.35.1", "web 1.35.1"]
    );
    rig.start(of_pools("latest")).await.ends("succeeded").await;
    assert_eq!(rig.sim.sent("shop", "/version").await, ["1.34.2"]);
}

#[tokio::test]
async fn a_cluster_without_pools_is_upgraded_and_so_is_an_empty_pool() {
    for pools in [json!([]), json!([{"name": "web", "nodes": 0}])] {
        let rig = Rig::with_cluster(with(scaleway(), json!({"node_pools": pools}))).await;
        let ended = rig.start_to("1.34").await.ends("succeeded").await;
        assert_eq!(outline(&ended).len(), 1 + pools.as_array().unwrap().len());
    }
}

#[tokio::test]
async fn the_pools_of_a_kosmos_cluster_are_left_alone() {
    let rig = Rig::with_cluster(with(scaleway(), json!({"type": "multicloud"}))).await;
    mentions(&rig.blocked(to_1_34(), "unsupported").await, "outside Scaleway");
    rig.start(with(to_1_34(), json!({"scope": "control_plane"}))).await.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn a_plan_shows_each_pools_policy_and_grace_period_and_warns_of_an_outage() {
    let surging =
        json!({"name": "web", "nodes": 6, "pace": {"max_surge": 2, "max_unavailable": 1}});
    let changes = json!({
        "node_pools": [surging, {"name": "jobs", "nodes": 1}],
        "max_termination_grace_period": {"web": "3600s"},
    });
    let rig = Rig::with_cluster(with(scaleway(), changes)).await;
    let plan = rig.plan(to_1_34()).await;
    let shown = ["strategy", "drain_timeout", "blocked_drain"].map(|it| column(&plan["pace"], it));
    assert_eq!(shown, [["surge", "terminate_first"], ["1h", "15m"], ["evicts"; 2]], "{plan:#}");
    mentions(&warning(&plan, "no_surge"), "roll: jobs.");
    let paced = with(to_1_34(), json!({"pace": {"max_surge": 2}}));
    mentions(&rig.blocked(paced, "unsupported").await, "upgrade_policy");
}

#[tokio::test]
async fn the_checks_use_the_accounts_key_and_never_fetch_the_administrators_token() {
    let rig = Rig::with_cluster_access(scaleway(), json!({})).await;
    let ended = rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(column(&ended["steps"], "evidence")[1..], ["nodes_verified"; 2]);
    let reads = rig.sim.http.get("/_sim/reads").await.ok();
    let reads = reads.as_array().unwrap().iter();
    let fetched: Vec<_> = reads.filter(|it| text(&it["path"]).ends_with("/kubeconfig")).collect();
    assert!(matches!(fetched[..], [only] if only["query"] == "redacted=true"), "{fetched:?}");
}

#[tokio::test]
async fn an_account_sees_one_region_and_if_it_names_one_a_single_project() {
    let rig = Rig::with_cluster(scaleway()).await;
    let project = "0a0a0a0a-0b0b-4c0c-8d0d-0e0e0e0e0e0e";
    let inside = with(scaleway(), json!({"name": "inside", "project_id": project}));
    let id = rig.sim.act("/clusters", inside).await["vendor_ref"].take();
    let settings = json!({"region": " FR_PAR ", "project_id": project.to_uppercase()});
    let account =
        with(rig.sim.account("scaleway").await, json!({"name": "one", "settings": settings}));
    rig.api.post("/v1/accounts", account.clone()).await.is(201);
    let found = rig.api.post("/v1/accounts/one/discover", json!({"dry_run": true})).await.is(200);
    assert_eq!(
        (column(&found["registered"], "name"), &found["known"]),
        (vec!["one.inside".into()], &json!([]))
    );

    let register = async |region: &str| {
        let cluster = json!({"name": "inside", "account": "one", "vendor_ref": format!("{region}/{}", text(&id))});
        rig.api.post("/v1/clusters", cluster).await
    };
    register("nl-ams").await.invalid("/vendor_ref", "the account's region is fr-par");
    register("fr-par").await.is(201);

    let mistaken = json!({"name": "two", "credentials": {"secret_key": "SCWXXXXXXXXXXXXXXXXX"}});
    rig.api
        .post("/v1/accounts", with(account, mistaken))
        .await
        .invalid("/credentials/secret_key", "access key");
}

#[tokio::test]
async fn a_short_list_of_pools_or_nodes_confirms_nothing() {
    let rig = Rig::with_cluster(with(
        scaleway(),
        json!({"version": "1.34.2", "node_pools": [{"name": "web", "version": "1.33.4"}]}),
    ))
    .await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.change("shop", json!({"switches": {"pool_ready": "between_nodes"}})).await;
    rig.sim.advance("half").await;
    for (path, body) in [
        ("/nodes", json!({"total_count": 0, "nodes": []})),
        ("/nodes", json!({"total_count": 2, "nodes": []})),
        ("/pools?", json!({"total_count": 0, "pools": []})),
    ] {
        rig.sim.clear_faults().await;
        rig.answer_reads(path, body.clone()).await;
        rig.sim.until_polled().await;
        assert_eq!(upgrade.now().await["done"], false, "{body}");
    }
    rig.sim.clear_faults().await;
    rig.sim.until_polled().await;
    assert_eq!(upgrade.now().await["done"], false, "half of the nodes are old");
}
