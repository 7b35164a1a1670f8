//! EKS's upgrade insights, which are up to a day old unless they are refreshed.

use crate::rig::*;

fn insight(status: &str) -> Value {
    json!([{"name": "Deprecated APIs", "status": status}])
}

async fn rig(changes: Value) -> Rig {
    Rig::with_cluster(with(with(eks(), json!({"node_pools": []})), changes)).await
}

async fn check(rig: &Rig, request: Value) -> Value {
    let plan = rig.plan(request).await;
    let mut checks = plan["checks"].as_array().unwrap().iter();
    checks.find(|it| it["code"] == "upgrade_insights").unwrap().clone()
}

fn to_1_34() -> Value {
    json!({"version": "1.34"})
}

#[tokio::test]
async fn a_finding_that_was_fixed_no_longer_blocks_and_a_new_one_does() {
    let rig = rig(json!({"insights": insight("ERROR")})).await;
    rig.blocked(to_1_34(), "check_failed").await;
    for (status, want) in [("PASSING", "pass"), ("ERROR", "fail")] {
        rig.sim.change("shop", json!({"insights": insight(status)})).await;
        assert_eq!(check(&rig, to_1_34()).await["status"], want);
    }
}

#[tokio::test]
async fn a_second_hop_is_judged_by_insights_for_its_own_minor() {
    let rig = rig(json!({"insights": insight("PASSING")})).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.35").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.change("shop", json!({"insights": insight("ERROR")})).await;
    rig.sim.let_run().await;
    upgrade.waits_for("awaiting_checks").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);

    rig.sim.change("shop", json!({"insights": insight("PASSING")})).await;
    upgrade.ends("succeeded").await;
}

#[tokio::test]
async fn insights_that_cannot_be_refreshed_are_never_a_pass() {
    for (outcome, why) in [("denied", "eks:DescribeInsightsRefresh"), ("fails", "FAILED")] {
        for (status, want) in [("PASSING", "unknown"), ("WARNING", "unknown"), ("ERROR", "fail")] {
            let rig = rig(json!({"insights": insight(status), "insights_refresh": outcome})).await;
            let check = check(&rig, to_1_34()).await;
            assert_eq!(check["status"], want, "{check}");
            mentions(&check["message"], "out of date");
            mentions(&check["message"], why);
        }
    }
}

#[tokio::test]
async fn the_hop_waits_for_a_slow_refresh_and_heeds_what_it_finds() {
    let rig = rig(json!({"insights": insight("PASSING"), "insights_refresh": "held"})).await;
    let upgrade = rig.start_to("1.34").await;
    let waiting = upgrade.waits_for("vendor_throttled").await;
    mentions(&json!(waiting.to_string()), "refreshing this cluster's upgrade insights");

    rig.sim
        .change("shop", json!({"insights": insight("ERROR"), "insights_refresh": "completes"}))
        .await;
    upgrade.needs_attention("check_failed").await;
    assert!(rig.sim.writes("shop").await.is_empty());
}

#[tokio::test]
async fn an_old_failure_is_no_verdict_while_its_refresh_runs() {
    let rig = rig(json!({"insights": insight("ERROR"), "insights_refresh": "held"})).await;
    rig.api.post("/v1/clusters/shop/plan", to_1_34()).await.problem(503, "vendor_throttled");

    // The refresh ends, and the next one is just as slow.
    rig.sim
        .change("shop", json!({"insights": insight("PASSING"), "insights_refresh": "completes"}))
        .await;
    rig.sim.change("shop", json!({"insights_refresh": "held"})).await;
    assert_eq!(check(&rig, to_1_34()).await["status"], "pass");
}

#[tokio::test]
async fn an_insight_about_add_ons_blocks_only_for_those_that_the_plan_leaves() {
    let insights = json!([{"name": "EKS add-on version compatibility", "status": "ERROR"}]);
    let own = with(
        eks_add_ons(),
        json!({"insights": insights, "switches": {"insights_check": "skipped"}}),
    );
    let moved = rig(own.clone()).await;
    assert_eq!(check(&moved, json!({"version": "1.34", "addons": "none"})).await["status"], "fail");
    assert_eq!(check(&moved, to_1_34()).await["status"], "warn");
    moved.start_to("1.34").await.ends("succeeded").await;

    let mut with_another = own.clone();
    with_another["addons"]["agent"] = json!("v1.0.0-eksbuild.1");
    assert_eq!(check(&rig(with_another).await, to_1_34()).await["status"], "fail");
    let about_apis = with(own, json!({"insights": insight("ERROR")}));
    assert_eq!(check(&rig(about_apis).await, to_1_34()).await["status"], "fail");
}
