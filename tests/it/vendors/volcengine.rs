use super::pools_with_a_failed_roll;
use crate::rig::*;

const TARGET: &str = "v1.34.6-vke.12";

async fn rig(changes: Value) -> Rig {
    Rig::with_cluster(with(volcengine(), changes)).await
}

#[tokio::test]
async fn a_minor_matches_the_full_version_and_is_sent_short() {
    let rig =
        rig(json!({"version": "v1.24.8-vke.4", "offered": ["v1.24.15-vke.3", "v1.26.10-vke.18"]}))
            .await;
    assert_eq!(rig.drift_from("1.24").await, "in_sync");
    assert_eq!(rig.start_to("1.24").await.ends("succeeded").await["steps"], json!([]));
    assert!(rig.sim.writes("shop").await.is_empty());

    rig.start_to("1.26").await.ends("succeeded").await;
    assert_eq!(
        rig.sim.sent("shop", "/KubernetesVersion").await,
        ["1.26", "v1.26.10-vke.18", "v1.26.10-vke.18"]
    );
}

#[tokio::test]
async fn odd_minors_do_not_exist() {
    let rig = rig(json!({})).await;
    mentions(&rig.blocked(json!({"version": "1.33"}), "version_not_offered").await, "1.34");
    assert_eq!(rig.plan(json!({"version": "next-minor"})).await["target"]["resolved"], "1.34");
}

#[tokio::test]
async fn an_account_may_know_of_a_newer_minor() {
    let rig = Rig::new().await;
    let mut account = rig.sim.account("volcengine").await;
    account["settings"]["minors"] = json!(["1.36", "1.38"]);
    let cluster =
        with(volcengine(), json!({"version": "v1.36.1-vke.2", "offered": ["v1.38.0-vke.1"]}));
    rig.add_through(account, cluster).await;
    rig.start_to("latest").await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["v1.38.0-vke.1"; 3]);
}

#[tokio::test]
async fn nodes_are_named_and_go_one_at_a_time_and_virtual_ones_are_left_out() {
    let rig = rig(json!({"virtual_nodes": 1})).await;
    rig.start_to("1.34").await.ends("succeeded").await;
    let sent = rig.sim.writes("shop").await;
    assert_eq!(sent.len(), 3);
    for roll in &sent[1..] {
        assert_eq!(roll["body"]["NodePools"][0]["NodeIds"].as_array().map(Vec::len), Some(2));
        assert_eq!(roll["body"]["UpgradePolicy"], json!({"MaxUnavailable": 1, "MaxFailed": 0}));
    }
}

#[tokio::test]
async fn without_the_proxy_pool_versions_are_unknown_and_pools_are_rolled_around_the_hop() {
    for refusal in Sim::start().await.switch_values("volcengine", "proxy_refusal").await {
        let rig = rig(json!({"proxy": false, "switches": {"proxy_refusal": refusal}})).await;
        assert_eq!(column(&rig.shop().await["observed"]["node_pools"], "version"), ["-", "-"]);
        assert_eq!(rig.drift_from("1.32").await, "unknown");
        assert!(
            rig.warnings(json!({"version": "1.34"})).await.contains(&"pool_version_unknown".into())
        );

        rig.start_to("1.34").await.ends("succeeded").await;
        assert_eq!(rig.sim.versions("shop").await, [TARGET; 3]);
        assert_eq!(rig.sim.writes("shop").await.len(), 5);
        // Kratchet's own record of the rolls shows the pools on the control plane's version.
        assert_eq!(rig.outline(json!({"version": "1.36"})).await[0], "control_plane 1.36");
    }
}

#[tokio::test]
async fn kubelets_that_leave_out_the_build_still_arrive() {
    let rig = rig(json!({"switches": {"kubelet_version": "bare"}})).await;
    rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, [TARGET; 3]);
    assert_eq!(rig.drift_from("1.34").await, "in_sync");
    for again in ["1.34", TARGET] {
        assert_eq!(rig.outline(json!({"version": again})).await, [""; 0]);
    }
}

#[tokio::test]
async fn a_patch_that_does_not_exist_is_a_success_that_changed_nothing() {
    for answer in ["refused", "succeeds"] {
        let switches = json!({"newest_patch_call": answer, "kubelet_version": "full"});
        let rig = rig(json!({"offered": [TARGET], "switches": switches})).await;
        let ended = rig.start_to("latest-patch").await.ends("succeeded").await;
        assert_eq!(outline(&ended)[0], "control_plane v1.32.4-vke.1");
        assert_eq!(rig.sim.sent("shop", "/KubernetesVersion").await, ["1.32"]);
    }
}

#[tokio::test]
async fn what_volcengine_cannot_do_is_said_before_any_write() {
    let to_1_34 = || json!({"version": "1.34"});
    let cases = [
        (json!({}), json!({"image": "latest"}), "cannot re-image"),
        (json!({}), json!({"image": "image-ybqi99s7yq8rx7mnk44b"}), "cannot re-image"),
        (json!({}), json!({"version": "1.34.6"}), "patch"),
        (json!({"type": "Registered"}), to_1_34(), "Registered"),
        (json!({"runtime": "1.6.38"}), json!({"version": "1.36"}), "containerd 2"),
        (json!({"node_statuses": {"web": ["Running/Unschedulable"]}}), to_1_34(), "Uncordon"),
    ];
    for (cluster, request, cause) in cases {
        mentions(&rig(cluster).await.blocked(request, "unsupported").await, cause);
    }
}

#[tokio::test]
async fn a_precheck_warning_stops_a_step_unless_it_is_waived() {
    let rig = rig(json!({"precheck_warning": "A removed API is in use"})).await;
    let failed = rig.start_to("1.34").await.fails("check_failed").await;
    mentions(&failed["error"]["vendor_message"], "A removed API is in use");
    assert_eq!(rig.sim.versions("shop").await, ["v1.32.4-vke.1"; 3]);
    assert_eq!(rig.drift_from("1.32").await, "in_sync", "nothing is half done");

    let waiving = json!({"version": "1.34", "waive": ["vendor_precheck"], "reason": "Known"});
    rig.start(waiving).await.ends("succeeded").await;
}

#[tokio::test]
async fn a_task_that_succeeds_with_exceptions_has_failed() {
    let rig = rig(json!({"failed_phase": "Succeeded"})).await;
    let effect = json!({"kind": "fail", "message": "The node is unreachable"});
    rig.sim.act("/faults", json!({"on": "operation", "node_pool": "web", "effect": effect})).await;
    let failed = rig.start_to("1.34").await.fails("operation_failed").await;
    mentions(&failed["error"]["vendor_message"], "The node is unreachable");
}

#[tokio::test]
async fn a_paused_task_needs_attention_and_is_followed_when_it_goes_on() {
    let rig = rig(json!({"stalled_phase": "Paused"})).await;
    rig.sim.fault("operation", json!({"kind": "stall"})).await;
    let upgrade = rig.start_to("1.34").await;
    mentions(&upgrade.needs_attention("held_at_vendor").await["error"]["message"], "Paused");
    rig.sim.clear_faults().await;
    upgrade.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 3);
}

#[tokio::test]
async fn without_tasks_the_end_of_work_is_never_guessed() {
    let rig = Rig::quick_to_settle(with(volcengine(), json!({"tasks": false}))).await;
    let upgrade = rig.start_to("1.34").await;
    mentions(&upgrade.needs_attention("progress_unknown").await["error"]["message"], "list tasks");
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn byteplus_and_temporary_keys_work_too() {
    let rig = Rig::new().await;
    let mut account = rig.sim.account("volcengine").await;
    account["settings"] = json!({"region": "AP-Southeast-1", "brand": "BytePlus"});
    account["credentials"]["session_token"] =
        json!(format!("session-{}", text(&account["credentials"]["secret_access_key"])));
    rig.add_through(account, with(volcengine(), json!({"location": "ap-southeast-1"}))).await;
    rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, [TARGET; 3]);
}

#[tokio::test]
async fn a_refused_roll_of_a_pool_that_cannot_be_read_is_no_success() {
    let rig = rig(json!({"proxy": false})).await;
    let error = json!({"Code": "OperationDenied.KubernetesVersion", "Message": "No such upgrade"});
    let refusal =
        json!({"kind": "status", "status": 400, "body": {"ResponseMetadata": {"Error": error}}});
    rig.sim.fault("write", refusal).await;
    rig.start(json!({"version": "1.32", "node_pools": ["web"]}))
        .await
        .fails("operation_failed")
        .await;
}

#[tokio::test]
async fn a_failed_roll_is_remembered_where_the_pool_cannot_be_read() {
    let rig = rig(json!({"proxy": false})).await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    rig.start(json!({"version": "1.32", "node_pools": ["web"]}))
        .await
        .fails("operation_failed")
        .await;
    assert_eq!(rig.outline(json!({"version": "1.32"})).await, ["web v1.32.4-vke.1"]);
}

#[tokio::test]
async fn an_error_from_the_proxy_leaves_a_read_unknown_and_holds_up_a_plan() {
    let rig = rig(json!({})).await;
    let fault = json!({"on": "read", "times": null, "path_contains": "ForwardKubernetesApi", "effect": {"kind": "status", "status": 503}});
    rig.sim.act("/faults", fault).await;
    assert_eq!(rig.drift_from("1.32").await, "unknown");
    rig.api
        .post("/v1/clusters/shop/plan", json!({"version": "1.34"}))
        .await
        .problem(502, "vendor_unreachable");
}

fn with_web_behind() -> Value {
    json!({"version": TARGET, "node_pools": [{"name": "web", "version": "v1.32.4-vke.1"}, {"name": "jobs"}]})
}

#[tokio::test]
async fn a_pool_that_is_scaled_to_zero_after_a_failed_roll_gets_no_write_on_a_retry() {
    for proxy in [true, false] {
        let rig = rig(with(with_web_behind(), json!({"proxy": proxy}))).await;
        rig.sim.fault("operation", json!({"kind": "fail"})).await;
        let upgrade = rig.start(json!({"version": "1.34", "node_pools": ["web"]})).await;
        upgrade.fails("operation_failed").await;

        rig.sim.set_pool("shop", "web", json!({"nodes": 0})).await;
        assert_eq!(upgrade.retry().await.ends("succeeded").await["steps"], json!([]));
        assert_eq!(rig.sim.writes("shop").await.len(), 1);
        assert!(pools_with_a_failed_roll(&rig).await.is_empty());
    }
}

#[tokio::test]
async fn someone_elses_failed_roll_shows_until_a_later_one_finishes() {
    for proxy in [true, false] {
        let rig = rig(with(with_web_behind(), json!({"proxy": proxy}))).await;
        assert!(pools_with_a_failed_roll(&rig).await.is_empty());
        rig.sim.hold_work().await;
        rig.sim.fault("operation", json!({"kind": "fail"})).await;
        for failed in [vec!["web"], vec![]] {
            let roll = json!({"kind": "upgrade", "node_pool": "web", "version": TARGET});
            rig.sim.act("/clusters/shop/operations", roll).await;
            rig.sim.advance("end").await;
            assert_eq!(pools_with_a_failed_roll(&rig).await, failed, "proxy: {proxy}");
        }
    }
}

#[tokio::test]
async fn an_answer_that_is_incomplete_holds_up_a_plan() {
    let rig = rig(json!({})).await;
    let cases = [
        ("ListClusters", json!({}), "no Items"),
        ("ListNodePools", json!({"Items": [], "TotalCount": u64::MAX}), "ends after 0"),
        ("ListNodes", json!({"Items": [], "TotalCount": -1}), "unexpected shape"),
        ("ForwardKubernetesApi", json!({"Code": 200, "Body": "<html>"}), "not a list of nodes"),
    ];
    for (action, result, cause) in cases {
        rig.sim.keep_answering(action, Some(json!({"Result": result}))).await;
        let plan = rig.api.post("/v1/clusters/shop/plan", json!({"version": "1.34"})).await;
        mentions(&plan.problem(502, "vendor_unreachable")["detail"], cause);
        rig.sim.clear_faults().await;
    }
}

#[tokio::test]
async fn a_pool_whose_nodes_are_not_listed_is_not_taken_for_an_empty_one() {
    let rig = rig(with_web_behind()).await;
    let stray = json!({"Id": "stray", "Status": {"Phase": "Running"}});
    let page = json!({"Result": {"Items": [stray], "TotalCount": 1}});
    rig.sim.keep_answering("ListNodes", Some(page)).await;
    assert_eq!(rig.drift_from("1.34").await, "unknown");
    let warnings = rig.warnings(json!({"version": "1.34"})).await;
    assert!(["vendor_busy", "nodes_in_no_pool"].iter().all(|it| warnings.contains(&(*it).into())));
}

#[tokio::test]
async fn a_condition_that_is_not_known_to_be_harmless_is_waited_out() {
    let rig = rig(json!({})).await;
    for (status, want) in [("Running/StockOut", "ready"), ("Running/Unknown", "busy")] {
        rig.sim.set_pool("shop", "web", json!({"status": status})).await;
        let read = rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200);
        assert_eq!(read["observed"]["node_pools"][0]["status"], want, "{status}");
    }
}

#[tokio::test]
async fn a_runtime_or_a_type_of_cluster_that_is_not_recognised_is_a_warning() {
    let rig = rig(json!({"node_pools": [{"name": "web"}]})).await;
    let (id, running) = (rig.sim.truth("shop").await["id"].take(), json!({"Phase": "Running"}));
    let lists = [
        (
            "ListClusters",
            json!({"Id": id, "Type": "Edge", "KubernetesVersion": TARGET, "Status": running}),
        ),
        ("ListNodePools", json!({"Id": "p", "ClusterId": id, "Name": "web", "Status": running})),
        ("ListNodes", json!({"Id": "n", "NodePoolId": "p", "Status": running})),
    ];
    for (action, item) in lists {
        let page = json!({"Result": {"Items": [item], "TotalCount": 1}});
        rig.sim.keep_answering(action, Some(page)).await;
    }
    let warnings = rig.warnings(json!({"version": "1.36"})).await;
    for code in ["runtime_unknown", "cluster_type_unknown"] {
        assert!(warnings.contains(&code.into()), "{warnings:?}");
    }
}
