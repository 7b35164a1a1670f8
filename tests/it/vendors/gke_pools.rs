//! What GKE's records do and do not say about its pools, and how long its work may take.

use super::*;
use crate::proof::stepper::Stepper;

const HOUR: u64 = 3600;

fn web_behind() -> Value {
    with(gke(), json!({"node_pools": [{"name": "web", "version": "1.32.9-gke.100"}]}))
}

async fn after(rig: &Stepper, upgrade: &Upgrade, seconds: u64) -> Value {
    rig.wait(seconds).await;
    rig.whole_pass().await;
    upgrade.now().await
}

#[tokio::test]
async fn an_edit_that_touches_no_node_leaves_a_failed_roll_unfinished() {
    let rig = Rig::with_cluster(web_behind()).await;
    rig.others_fail_at("upgrade").await;
    rig.sim.change("shop", json!({"edit_pool": "web"})).await;
    assert_ne!(rig.drift_from("1.33").await, "in_sync");

    let ended = rig.start_to("1.33").await.ends("succeeded").await;
    assert_eq!(outline(&ended), ["web 1.33.4-gke.900"]);
    assert_eq!(rig.sim.versions("shop").await, ["1.33.4-gke.900"; 2]);
    assert_eq!(rig.drift_from("1.33").await, "in_sync");
}

#[tokio::test]
async fn a_plan_that_takes_a_pool_on_trust_says_what_twelve_days_of_history_cannot_show() {
    let rig = Rig::with_cluster(web_behind()).await;
    let doubts = async |version| {
        rig.warnings(json!({"version": version})).await.contains(&"pool_history_unknown".into())
    };
    let expire = async || rig.sim.change("shop", json!({"expire_history": true})).await;
    expire().await;
    assert!(!doubts("1.33").await, "the plan rolls it");
    rig.start_to("1.33").await.ends("succeeded").await;
    assert!(!doubts("1.33").await, "a good roll is on record");

    expire().await;
    let plan = rig.plan(json!({"version": "1.33"})).await;
    mentions(&with_code(&plan["warnings"], "pool_history_unknown")["message"], "12 days");
}

#[tokio::test]
async fn a_blue_green_upgrade_that_stopped_before_the_history_begins_is_unfinished() {
    let soaking = json!({"updateInfo": {"blueGreenInfo": {"phase": "NODE_POOL_SOAKING"}}});
    let rig = Rig::with_cluster(with(gke(), json!({"extra_pool_fields": soaking}))).await;
    let request = json!({"version": "1.33", "node_pools": ["web"]});
    assert_eq!(rig.outline(request).await, ["web 1.33.4-gke.900"]);
}

#[tokio::test]
async fn a_stock_out_blocks_the_plan_and_rolls_nothing() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.set_pool("shop", "web", json!({"status": "RUNNING_WITH_ERROR"})).await;
    for version in ["1.33", "1.34"] {
        let refusal = rig.blocked(json!({"version": version}), "cluster_unhealthy").await;
        mentions(&refusal, "pool web as RUNNING_WITH_ERROR");
    }
    rig.sim.set_pool("shop", "web", json!({"status": null})).await;
    rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 3);
}

#[tokio::test]
async fn a_stock_out_between_steps_needs_attention_until_it_passes() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.set_pool("shop", "jobs", json!({"status": "RUNNING_WITH_ERROR"})).await;
    rig.sim.let_run().await;
    upgrade.needs_attention("cluster_unhealthy").await;
    rig.sim.set_pool("shop", "jobs", json!({"status": null})).await;
    upgrade.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 3);
}

#[tokio::test]
async fn no_count_of_nodes_breaks_a_deadline_or_a_forecast() {
    for count in [i32::MAX as u32, u32::MAX] {
        let settings = json!({"strategy": "BLUE_GREEN", "blueGreenSettings": {"standardRolloutPolicy": {"batchSoakDuration": "315576000000s"}}});
        let fields = json!({"extra_fields": {"currentNodeCount": count}, "extra_pool_fields": {"upgradeSettings": settings}});
        let rig = Rig::with_cluster(with(web_behind(), fields)).await;
        assert_eq!(rig.shop().await["observed"]["node_pools"][0]["nodes"], count);
        let order = json!({"name": "all", "selector": "*", "upgrade": {"version": "1.35"}});
        let plan = rig.api.post("/v1/rollouts/plan", order).await.is(200);
        text(&plan["forecast"]["earliest_finish"])
            .parse::<chrono::DateTime<chrono::Utc>>()
            .unwrap();

        rig.sim.hold_work().await;
        let upgrade = rig.start_to("1.33").await;
        rig.sim.until_writes("shop", 1).await;
        rig.sim.until_polled().await;
        rig.sim.let_run().await;
        upgrade.ends("succeeded").await;
    }
}

#[tokio::test]
async fn autopilots_listed_pools_are_never_written_to_or_outrun() {
    let rig = Rig::with_cluster(with(web_behind(), json!({"autopilot": true}))).await;
    assert_eq!(column(&rig.shop().await["observed"]["node_pools"], "version"), ["1.32.9-gke.100"]);
    mentions(&rig.blocked(json!({"version": "1.35"}), "skew").await, "Pool web");
    let ended = rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(outline(&ended), ["control_plane 1.34.2-gke.700"]);
    assert_eq!(rig.drift_from("1.34").await, "behind");
}

#[tokio::test]
async fn googles_soak_is_waited_out_and_the_roll_after_it_has_time_of_its_own() {
    let rig = Stepper::new().await;
    rig.add(with(web_behind(), json!({"emulated_version": "1.32"}))).await;
    let upgrade = rig.start_to("1.33").await;
    for hours in [0, 12, 13] {
        assert_eq!(after(&rig, &upgrade, hours * HOUR).await["wait"]["code"], "vendor_busy");
    }
    rig.sim.change("shop", json!({"emulated_version": null})).await;
    rig.sim.act("/clusters/shop/operations", json!({"kind": "upgrade", "node_pool": "web"})).await;
    for _ in 0..2 {
        assert_eq!(after(&rig, &upgrade, HOUR).await["wait"]["code"], "vendor_busy");
    }
    assert_eq!(after(&rig, &upgrade, 12 * HOUR).await["error"]["code"], "busy_too_long");
}

#[tokio::test]
async fn a_soak_that_outlasts_a_week_needs_attention() {
    let rig = Stepper::new().await;
    rig.add(with(web_behind(), json!({"emulated_version": "1.32"}))).await;
    let upgrade = rig.start_to("1.33").await;
    after(&rig, &upgrade, 0).await;
    assert_eq!(after(&rig, &upgrade, 8 * 24 * HOUR).await["error"]["code"], "busy_too_long");
}

#[tokio::test]
async fn a_pools_own_soak_is_added_to_its_deadline() {
    let settings =
        json!({"strategy": "BLUE_GREEN", "blueGreenSettings": {"nodePoolSoakDuration": "86400s"}});
    let rig = Stepper::new().await;
    rig.add(with(web_behind(), json!({"extra_pool_fields": {"upgradeSettings": settings}}))).await;
    let upgrade = rig.start_to("1.33").await;
    after(&rig, &upgrade, 0).await;
    rig.sim.advance("half").await;
    assert_eq!(after(&rig, &upgrade, 25 * HOUR).await["state"], "running");
    assert_eq!(after(&rig, &upgrade, 12 * HOUR).await["error"]["code"], "deadline_exceeded");
}

#[tokio::test]
async fn the_extended_channel_is_supported_until_its_own_date() {
    let dates = json!({"channel": "EXTENDED", "support_ends": ["2026-08-03", "2027-06-03"]});
    let rig = Rig::with_cluster(with(gke(), dates)).await;
    assert_eq!(rig.shop().await["support"]["ends"], "2027-06-03");
}
