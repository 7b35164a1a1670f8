use super::pools_with_a_failed_roll;
use crate::rig::*;

async fn rig(changes: Value) -> Rig {
    Rig::with_cluster(with(ovh(), changes)).await
}

#[tokio::test]
async fn the_latest_patch_can_be_asked_for_under_never_update() {
    let offered = ["1.28.9-2", "1.29.3-1", "1.30.1-1"];
    let rig =
        rig(json!({"version": "1.28.3-1", "offered": offered, "update_policy": "NEVER_UPDATE"}))
            .await;
    assert_eq!(rig.outline(json!({"version": "latest-patch"})).await, ["cluster newest"]);
    let ended = rig.start_to("latest-patch").await.ends("succeeded").await;

    assert_eq!(outline(&ended), ["cluster 1.28.9-2"]);
    assert_eq!(rig.sim.versions("shop").await, ["1.28.9-2"; 3]);
    assert_eq!(rig.start_to("latest-patch").await.ends("succeeded").await["steps"], json!([]));
    let writes = rig.sim.writes("shop").await;
    assert_eq!(writes.len(), 1, "the policy is left alone");
    assert_eq!(writes[0]["body"], json!({"strategy": "LATEST_PATCH"}));
}

#[tokio::test]
async fn the_policys_refusal_fails_once_and_names_the_policy() {
    let rig = rig(json!({"update_policy": "NEVER_UPDATE"})).await;
    assert!(rig.warnings(json!({"version": "1.34"})).await.contains(&"update_policy".into()));
    let failed = rig.start_to("1.34").await.fails("vendor_refused").await;
    mentions(&failed["error"]["message"], "update policy, NEVER_UPDATE");
    assert_eq!(failed["error"]["vendor_status"], 409);
    assert_eq!(rig.sim.sent("shop", "/strategy").await, ["NEXT_MINOR"]);
}

#[tokio::test]
async fn what_ovh_cannot_do_is_refused_before_any_write() {
    let rig = rig(json!({})).await;
    for request in [
        json!({"version": "1.34.2"}),
        json!({"version": "1.34", "scope": "control_plane"}),
        json!({"version": "1.33", "node_pools": ["web"]}),
        json!({"image": "latest"}),
    ] {
        rig.blocked(request, "unsupported").await;
    }
}

#[tokio::test]
async fn signatures_follow_ovhs_clock_when_it_is_off_and_when_it_moves() {
    let rig = Rig::new().await;
    let truth = rig.sim.act("/clusters", with(ovh(), json!({"clock_offset": 3600}))).await;
    rig.api.post("/v1/accounts", rig.sim.account("ovh").await).await.is(201);
    let cluster = json!({"name": "shop", "account": "sim-ovh", "vendor_ref": truth["vendor_ref"]});
    rig.api.post("/v1/clusters", cluster).await.is(201);

    rig.sim.change("shop", json!({"clock_offset": -3600})).await;
    rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(rig.sim.sent("shop", "/strategy").await, ["NEXT_MINOR"]);
}

#[tokio::test]
async fn an_account_takes_one_kind_of_credential() {
    let rig = Rig::new().await;
    let mut account = rig.sim.account("ovh").await;
    account["credentials"]["client_id"] = json!("another");
    rig.api.post("/v1/accounts", account).await.invalid("/credentials", "either");
}

/// OVH queues a second call, so a resend would cost a minor.
#[tokio::test]
async fn an_unanswered_hop_that_shows_no_sign_yet_is_never_resent() {
    let rig = Rig::quick_to_settle(ovh()).await;
    rig.sim.hold_work().await;
    rig.sim.fault("write", json!({"kind": "drop", "applied": true})).await;
    let upgrade = rig.start_to("1.34").await;
    upgrade.needs_attention("write_unconfirmed").await;

    rig.sim.let_run().await;
    upgrade.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.34.2-1"; 3]);
    assert_eq!(rig.sim.sent("shop", "/strategy").await, ["NEXT_MINOR"]);
}

#[tokio::test]
async fn a_hop_that_stopped_half_way_is_finished_without_a_further_minor() {
    let rig = rig(json!({})).await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    let upgrade = rig.start_to("1.34").await;
    mentions(&upgrade.needs_attention("cluster_unhealthy").await["error"]["message"], "ERROR");
    upgrade.resolve("fail").await.is(200);
    upgrade.act("retry").await.problem(422, "cluster_unhealthy");

    rig.sim.change("shop", json!({"switches": {"status_after_failure": "READY"}})).await;
    upgrade.retry().await.ends("succeeded").await;
    assert_eq!(rig.sim.sent("shop", "/strategy").await, ["NEXT_MINOR", "LATEST_PATCH"]);
    assert_eq!(rig.sim.versions("shop").await, ["1.34.2-1"; 3]);
}

#[tokio::test]
async fn a_missing_permission_is_final_with_ovhs_message() {
    let rig = rig(json!({"denied_actions": ["kube/update"]})).await;
    let failed = rig.start_to("1.34").await.fails("vendor_refused").await;
    assert_eq!(failed["error"]["vendor_status"], 403);
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn nodes_that_are_ahead_of_the_cluster_stop_a_further_hop() {
    let switches = json!({"version_changes": "late", "status_after_failure": "READY"});
    let rig = rig(json!({"switches": switches})).await;
    rig.sim.set_pool("shop", "web", json!({"version": "1.34.2-1"})).await;
    mentions(&rig.blocked(json!({"version": "1.34"}), "cluster_unhealthy").await, "newer minor");
}

#[tokio::test]
async fn a_conflict_on_an_idle_cluster_is_not_sent_again() {
    let rig = rig(json!({})).await;
    let body = json!({"class": "Client::Conflict", "message": "Updates are closed"});
    rig.sim.lasting_fault("write", json!({"kind": "status", "status": 409, "body": body})).await;
    rig.start_to("1.34").await.fails("vendor_refused").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn a_node_in_error_is_reported_while_the_cluster_is_still_updating() {
    let rig = rig(json!({"switches": {"status_while_upgrading": "UPDATING"}})).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.advance("half").await;
    rig.sim.set_pool("shop", "jobs", json!({"status": "USER_QUOTA_ERROR"})).await;
    mentions(
        &upgrade.needs_attention("held_at_vendor").await["error"]["message"],
        "USER_QUOTA_ERROR",
    );
}

#[tokio::test]
async fn someone_elses_hop_that_stopped_shows_on_the_pools_that_it_left_behind() {
    let rig = rig(json!({"switches": {"status_after_failure": "READY"}})).await;
    rig.sim.hold_work().await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    for failed in [vec!["jobs"], vec![]] {
        let hop = json!({"kind": "upgrade", "version": "1.34.2-1"});
        rig.sim.act("/clusters/shop/operations", hop).await;
        rig.sim.advance("half").await;
        assert!(pools_with_a_failed_roll(&rig).await.is_empty(), "while it is under way");
        rig.sim.advance("end").await;
        assert_eq!(pools_with_a_failed_roll(&rig).await, failed);
    }
}

#[tokio::test]
async fn nodes_that_are_missing_unplaced_or_unreadable_stop_a_hop() {
    let rig = rig(json!({})).await;
    let list = async |counted: i64, nodes: Value| {
        let pool = json!({"id": "p", "name": "web", "status": "READY", "currentNodes": counted});
        rig.sim.clear_faults().await;
        rig.sim.keep_answering("/nodepool", Some(json!([pool]))).await;
        rig.sim.keep_answering("/node", Some(nodes)).await;
    };
    let node = |pool, version| json!([{"name": "a", "nodePoolId": pool, "status": "READY", "version": version}]);
    let is_busy =
        async || rig.warnings(json!({"version": "1.34"})).await.contains(&"vendor_busy".into());

    list(1, node("p", "1.33")).await;
    assert!(!is_busy().await);
    list(i64::MAX, json!([])).await;
    assert!(is_busy().await);
    assert_eq!(rig.drift_from("1.33").await, "unknown");
    list(-1, node("elsewhere", "1.32")).await;
    assert!(is_busy().await);
    list(1, node("p", "")).await;
    mentions(&rig.blocked(json!({"version": "1.34"}), "unsupported").await, "version for node a");
}
