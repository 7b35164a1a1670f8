//! Rollouts that share clusters.

use super::*;

async fn two_rollouts(rig: &Stepper, second: Value) -> [Rollout; 2] {
    let first = rig.roll_out(order(json!(null))).await;
    rig.catch_up().await;
    let changes =
        json!({"name": "q2", "upgrade": second, "stages": [{"name": "all", "approval": true}]});
    [first, rig.roll_out(with(order(json!(null)), changes)).await]
}

async fn approve_and_run(rig: &Stepper, rollout: &Rollout) {
    rollout.as_seen_by(&rig.approver().await).act("stages/all/approve").await.is(200);
    rig.run().await;
}

#[tokio::test]
async fn a_member_that_another_rollout_has_upgraded_gets_no_empty_upgrade() {
    let rig = fleet("dev-a dev-b").await;
    let mut rollouts = Vec::new();
    for name in ["q1", "q2", "q3"] {
        rollouts.push(rig.roll_out(with(order(json!(null)), json!({"name": name}))).await);
    }
    rig.run().await;
    for rollout in &rollouts {
        rollout.ends("succeeded").await;
        assert_eq!(states(rollout).await, "succeeded succeeded");
    }
    assert_eq!((rig.count("upgrades").await, rig.writes().await), (2, 4));
    assert_eq!(rig.event_types("type=member.*").await, ["member.already_upgraded"; 4]);
    rig.assert_counts_are_right().await;
}

#[tokio::test]
async fn a_member_that_another_rollout_left_half_upgraded_is_finished() {
    let rig = fleet("dev-a").await;
    let fault = json!({"on": "operation", "node_pool": "web", "effect": {"kind": "fail"}});
    rig.sim.act("/faults", fault).await;
    let [_, second] = two_rollouts(&rig, json!({"version": "1.34"})).await;
    rig.run().await;
    approve_and_run(&rig, &second).await;
    upgrade_of(&second, "dev-a").await.ends("succeeded").await;
    assert_eq!(rig.writes().await, 3);
}

#[tokio::test]
async fn a_member_with_a_further_target_is_still_upgraded() {
    let rig = fleet("dev-a").await;
    let [first, second] = two_rollouts(&rig, json!({"version": "1.35"})).await;
    rig.run().await;
    first.ends("succeeded").await;
    approve_and_run(&rig, &second).await;
    second.ends("succeeded").await;
    assert_eq!(rig.sim.versions("dev-a").await, ["1.35.1-gke.200"; 2]);
}

#[tokio::test]
async fn a_member_whose_record_no_longer_shows_the_other_upgrades_result_gets_its_own() {
    let rig = fleet("dev-a").await;
    let [_, second] = two_rollouts(&rig, json!({"version": "1.34"})).await;
    rig.run().await;
    rig.sim.change("dev-a", json!({"status": "STOPPING"})).await;
    rig.wait(600).await;
    rig.api.post("/v1/clusters/dev-a/refresh", json!({})).await.is(200);
    approve_and_run(&rig, &second).await;
    assert!(member(&second, "dev-a").await["upgrade"].is_string());
}

#[tokio::test]
async fn a_pool_that_was_added_after_the_other_upgrade_is_still_rolled() {
    let rig = fleet("dev-a").await;
    let [_, second] = two_rollouts(&rig, json!({"version": "1.34"})).await;
    rig.run().await;
    rig.sim.set_pool("dev-a", "late", json!({"version": "1.33.4-gke.900"})).await;
    rig.wait(600).await;
    rig.api.post("/v1/clusters/dev-a/refresh", json!({})).await.is(200);
    approve_and_run(&rig, &second).await;
    second.ends("succeeded").await;
    assert_eq!(rig.sim.versions("dev-a").await, ["1.34.2-gke.700"; 3]);
}
