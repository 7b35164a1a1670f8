use crate::rig::*;

#[tokio::test]
async fn a_new_minor_is_one_call_and_keeps_the_cluster_and_its_pools() {
    let rig =
        Rig::with_cluster(with(vultr(), json!({"version": "v1.23.7+2", "offered": ["v1.24.3+2"]})))
            .await;
    let before = rig.sim.truth("shop").await;
    let ended = rig.start_to("v1.24.3+2").await.ends("succeeded").await;

    let (after, writes) = (rig.sim.truth("shop").await, rig.sim.writes("shop").await);
    assert_eq!(column(&ended["steps"], "kind"), ["cluster"]);
    assert_eq!(
        column(&json!(writes), "path"),
        [format!("/v2/kubernetes/clusters/{}/upgrades", text(&before["id"]))]
    );
    assert_eq!(writes[0]["body"], json!({"upgrade_version": "v1.24.3+2"}));
    assert_eq!(rig.sim.versions("shop").await, ["v1.24.3+2"; 3]);
    assert_eq!(column(&after["node_pools"], "id"), column(&before["node_pools"], "id"));
}

#[tokio::test]
async fn the_vendors_own_spelling_is_sent_however_the_version_was_typed() {
    let rig = Rig::with_cluster(vultr()).await;
    rig.start_to(" 1.33.0+3\r\n").await.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await[0]["body"], json!({"upgrade_version": "v1.33.0+3"}));
}

#[tokio::test]
async fn a_refusal_that_comes_as_a_500_is_final_after_one_call() {
    let rig = Rig::with_cluster(vultr()).await;
    let body = json!({"error": "VKE server error: no: invalid upgrade version", "status": 500});
    rig.sim.lasting_fault("write", json!({"kind": "status", "status": 500, "body": body})).await;
    let failed = rig.start_to("1.34").await.fails("vendor_refused").await;
    assert_eq!(failed["error"]["vendor_message"], body["error"]);
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn a_failed_preflight_is_reported_with_vultrs_message() {
    for status in ["422", "500"] {
        let blocked =
            json!({"blocking_pdb": "default/db", "switches": {"preflight_status": status}});
        let rig = Rig::with_cluster(with(vultr(), blocked)).await;
        let failed = rig.start_to("1.34").await.fails("vendor_refused").await;
        mentions(&failed["error"]["vendor_message"], "default/db");
        assert_eq!(rig.sim.writes("shop").await.len(), 1);
    }
}

#[tokio::test]
async fn an_empty_version_is_listed_as_unknown_and_blocks_every_plan() {
    let rig =
        Rig::with_cluster(with(vultr(), json!({"switches": {"version_field": "empty"}}))).await;
    rig.api.patch("/v1/clusters/shop", json!({"desired_version": "1.33"})).await.is(200);
    let listed = rig.api.get("/v1/clusters?drift=unknown").await.is(200);
    assert_eq!(listed["items"][0]["observed"]["control_plane"], json!({"version": null}));
    for version in ["1.34", "latest"] {
        rig.ask(json!({"version": version})).await.problem(422, "version_unknown");
    }
    assert!(rig.sim.writes("shop").await.is_empty());
}

#[tokio::test]
async fn nodes_that_keep_their_ids_leave_the_upgrade_unconfirmed_until_an_operator_vouches() {
    let rig = Rig::with_cluster(with(vultr(), json!({"switches": {"node_ids": "kept"}}))).await;
    let upgrade = rig.start_to("1.34").await;
    eventually(async || rig.sim.versions("shop").await, |it| *it == ["v1.34.8+1"; 3]).await;
    rig.sim.until_polled().await;
    rig.pass_the_deadline().await;
    upgrade.needs_attention("deadline_exceeded").await;
    let vouch = async || {
        rig.api.post("/v1/clusters/shop/vouch", json!({"reason": "Saw the kubelets"})).await
    };
    vouch().await.problem(409, "upgrade_in_progress");
    upgrade.resolve("fail").await.is(200);
    assert!(
        column(&rig.plan(json!({"version": "1.35"})).await["warnings"], "code")
            .contains(&"unfinished_hop".into())
    );

    vouch().await.is(200);
    assert_eq!(column(&rig.plan(json!({"version": "1.35"})).await["steps"], "to"), ["v1.35.5+1"]);
    assert_eq!(upgrade.now().await["state"], "failed");
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn what_vultr_cannot_do_is_said_and_not_approximated() {
    let rig = Rig::with_cluster(vultr()).await;
    for request in [
        json!({"version": "1.34", "scope": "control_plane"}),
        json!({"version": "1.33", "node_pools": ["web"]}),
        json!({"image": "latest"}),
    ] {
        rig.ask(request).await.problem(422, "unsupported");
    }
    rig.sim.change("shop", json!({"offered": ["v1.35.5+1"]})).await;
    rig.ask(json!({"version": "1.35"})).await.problem(422, "version_not_offered");
    assert!(rig.sim.writes("shop").await.is_empty());
}

#[tokio::test]
async fn an_address_off_the_allow_list_is_not_called_a_bad_key() {
    let rig = Rig::new().await;
    let body = json!({"error": "Unauthorized IP address: 127.0.0.1", "status": 401});
    rig.sim.fault("read", json!({"kind": "status", "status": 401, "body": body})).await;
    let refused = rig.api.post("/v1/accounts", rig.sim.account("vultr").await).await;
    mentions(&refused.problem(422, "credentials_rejected")["detail"], "IP allow-list");
}

#[tokio::test]
async fn a_resend_finishes_a_half_done_hop_before_taking_the_next() {
    let rig = Rig::with_cluster(vultr()).await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    let upgrade = rig.start_to("1.35").await;
    rig.sim.until_writes("shop", 1).await;
    eventually(async || rig.sim.truth("shop").await, |it| it["busy"] == false).await;
    rig.pass_the_deadline().await;
    upgrade.needs_attention("deadline_exceeded").await;
    upgrade.resolve("resend").await.is(200);

    upgrade.ends("succeeded").await;
    let sent: Vec<_> = rig
        .sim
        .writes("shop")
        .await
        .iter()
        .map(|it| it["body"]["upgrade_version"].clone())
        .collect();
    assert_eq!(sent, ["v1.34.8+1", "v1.34.8+1", "v1.35.5+1"]);
}

#[tokio::test]
async fn a_status_that_plainly_says_error_needs_attention_before_the_deadline() {
    let rig =
        Rig::with_cluster(with(vultr(), json!({"switches": {"status_after_failure": "error"}})))
            .await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    rig.start_to("1.34").await.needs_attention("cluster_unhealthy").await;
}

#[tokio::test]
async fn a_write_that_races_vultrs_own_work_is_sent_again_only_if_it_was_plainly_refused() {
    for answer in Sim::start().await.switch_values("vultr", "busy_call").await {
        let rig =
            Rig::with_cluster(with(vultr(), json!({"switches": {"busy_call": answer}}))).await;
        let offers =
            json!({"kind": "status", "status": 200, "body": {"available_upgrades": ["v1.34.8+1"]}});
        let faults =
            [json!({"effect": offers}), json!({"effect": {"kind": "hold", "applied": true}})];
        let upgrade = rig.start_racing(&faults, 2).await;
        rig.sim.until_polled().await;
        rig.sim.advance("end").await;
        rig.sim.let_run().await;
        if answer == "422" {
            upgrade.ends("succeeded").await;
        } else {
            rig.sim.until_polled().await;
            assert_eq!(
                (upgrade.now().await["done"].clone(), rig.sim.writes("shop").await.len()),
                (json!(false), 1),
                "{answer}"
            );
        }
    }
}

#[tokio::test]
async fn a_suspended_cluster_or_pool_is_not_written_to() {
    let rig = Rig::with_cluster(vultr()).await;
    rig.sim.set_pool("shop", "jobs", json!({"status": "suspended"})).await;
    rig.ask(json!({"version": "1.33"})).await.problem(422, "cluster_unhealthy");
    rig.sim.change("shop", json!({"status": "suspended"})).await;
    rig.ask(json!({"version": "1.34"})).await.problem(422, "cluster_stopped");
}

#[tokio::test]
async fn an_answer_without_the_nodes_does_not_show_them_replaced() {
    let rig = Rig::with_cluster(vultr()).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    let id = rig.sim.truth("shop").await["id"].take();
    let pool = |more| with(json!({"id": "p", "status": "active"}), more);
    let new_node = json!({"nodes": [{"id": "new", "status": "active"}]});
    for pools in [
        json!(null),
        json!([]),
        json!([pool(new_node.clone()), pool(json!({}))]),
        json!([pool(with(new_node, json!({"node_quantity": u32::MAX})))]),
    ] {
        let cluster =
            json!({"id": id, "version": "v1.34.8+1", "status": "active", "node_pools": pools});
        rig.sim.clear_faults().await;
        rig.sim.keep_answering(text(&id), Some(json!({"vke_cluster": cluster}))).await;
        rig.sim.until_polled().await;
        assert_eq!(upgrade.now().await["steps"][0]["state"], "running", "{pools}");
    }
}

#[tokio::test]
async fn an_offer_that_is_no_version_is_a_warning() {
    let rig = Rig::with_cluster(vultr()).await;
    let offers = json!({"available_upgrades": ["v1.34.8+1", "v.135.5+1"]});
    rig.sim.keep_answering("available-upgrades", Some(offers)).await;
    let plan = rig.plan(json!({"version": "latest"})).await;
    assert_eq!(outline(&plan), ["cluster v1.34.8+1"]);
    mentions(&column(&plan["warnings"], "message").concat().into(), "v.135.5+1");
}

#[tokio::test]
async fn a_list_that_goes_round_in_a_circle_is_not_taken_for_the_whole() {
    let rig = Rig::with_cluster(vultr()).await;
    let page = json!({"vke_clusters": [{"id": "a"}], "meta": {"links": {"next": "again"}}});
    rig.sim.keep_answering("/clusters", Some(page)).await;
    let found = rig.api.post("/v1/accounts/sim-vultr/discover", json!({})).await;
    mentions(&found.problem(502, "vendor_unreachable")["detail"], "repeats a pagination cursor");
}
