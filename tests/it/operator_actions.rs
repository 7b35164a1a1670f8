use crate::rig::*;

/// An upgrade whose control-plane step is under way, and stays so until the simulator moves.
async fn under_way(cluster: Value) -> (Rig, Upgrade) {
    let rig = Rig::with_cluster(cluster).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    (rig, upgrade)
}

#[tokio::test]
async fn a_pause_follows_the_running_step_and_starts_no_other_until_resumed() {
    let (rig, upgrade) = under_way(gke()).await;
    assert_eq!(upgrade.act("pause").await.is(200)["state"], "paused");
    upgrade.act("pause").await.is(200);
    rig.sim.let_run().await;
    let is_parked = async || {
        sqlx::query_scalar("select due_at is null from jobs").fetch_one(&rig.db).await.unwrap()
    };
    eventually(is_parked, |it: &bool| *it).await;

    assert_eq!(column(&upgrade.now().await["steps"], "state"), ["succeeded", "pending", "pending"]);
    rig.api.delete("/v1/clusters/shop").await.problem(409, "upgrade_in_progress");
    upgrade.act("resume").await.is(200);
    upgrade.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 3);
}

#[tokio::test]
async fn a_cancel_keeps_the_cluster_reserved_until_the_vendor_has_finished() {
    let (rig, upgrade) = under_way(gke()).await;
    let cancelling = upgrade.act("cancel").await.is(200);
    assert_eq!([&cancelling["done"], &cancelling["cancel_requested"]], [false, true]);
    upgrade.act("resume").await.problem(409, "invalid_state");
    rig.ask(json!({"version": "1.34"})).await.problem(409, "upgrade_in_progress");

    rig.sim.let_run().await;
    assert_eq!(
        column(&upgrade.ends("cancelled").await["steps"], "state"),
        ["succeeded", "cancelled", "cancelled"]
    );
    upgrade.act("cancel").await.is(200);
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
    assert_eq!(
        column(&upgrade.retry().await.ends("succeeded").await["steps"], "node_pool"),
        ["web", "jobs"]
    );
}

#[tokio::test]
async fn a_cancel_that_comes_too_late_to_stop_anything_ends_as_the_success_that_it_is() {
    let (rig, upgrade) = under_way(vultr()).await;
    upgrade.act("cancel").await.is(200);
    rig.sim.let_run().await;
    upgrade.ends("succeeded").await;
}

#[tokio::test]
async fn only_what_the_state_allows_can_be_done() {
    let (rig, upgrade) = under_way(vultr()).await;
    upgrade.act("retry").await.problem(409, "invalid_state");
    upgrade.resolve("fail").await.problem(409, "invalid_state");
    rig.sim.let_run().await;
    upgrade.ends("succeeded").await;
    for action in ["pause", "resume", "cancel", "retry"] {
        upgrade.act(action).await.problem(409, "invalid_state");
    }
}

#[tokio::test]
async fn keep_watching_quiets_an_overdue_step_for_a_while() {
    let (rig, upgrade) = under_way(gke()).await;
    rig.pass_the_deadline().await;
    upgrade.needs_attention("deadline_exceeded").await;
    upgrade.resolve("Keep-Watching").await.is(200);
    rig.sim.until_polled().await;
    assert_eq!(upgrade.now().await["wait"]["code"], "watching");

    rig.sql("update upgrades set watch_until = now(), revision = revision + 1").await;
    upgrade.needs_attention("deadline_exceeded").await;
    upgrade.resolve("keep_watching").await.is(200);
    assert_eq!(upgrade.resolve("fail").await.is(200)["error"]["code"], "given_up");
}

#[tokio::test]
async fn a_resend_waits_for_work_that_the_vendor_still_shows() {
    let (rig, upgrade) = under_way(gke()).await;
    rig.sim.advance("half").await;
    rig.pass_the_deadline().await;
    upgrade.needs_attention("deadline_exceeded").await;
    upgrade.resolve("resend").await.is(200);
    upgrade.waits_for("vendor_busy").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn giving_up_frees_the_cluster_and_records_who_and_why() {
    let (rig, upgrade) = under_way(vultr()).await;
    rig.pass_the_deadline().await;
    upgrade.needs_attention("deadline_exceeded").await;
    rig.api
        .post(&format!("{}/resolve", upgrade.path()), json!({"action": "fail"}))
        .await
        .invalid("/reason", "missing");
    assert_eq!(upgrade.resolve("fail").await.is(200)["state"], "failed");

    assert_eq!(rig.shop().await["live_upgrade"], Value::Null);
    let events = rig.api.get(&format!("/v1/events?upgrade={}", upgrade.id)).await.ok();
    let resolved = events["items"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["type"] == "upgrade.resolved")
        .unwrap();
    assert_eq!(resolved["actor"], json!({"kind": "token", "name": "admin"}));
    assert_eq!(resolved["data"], json!({"action": "fail", "reason": "Checked at the vendor"}));
}

#[tokio::test]
async fn nothing_starts_before_its_time_and_it_starts_then_by_itself() {
    let rig = Rig::with_cluster(vultr()).await;
    let start = chrono::Utc::now() + chrono::TimeDelta::seconds(1);
    rig.start(json!({"version": "1.34", "not_before": start})).await.ends("succeeded").await;
    assert!(
        text(&rig.sim.writes("shop").await[0]["at"])
            .parse::<chrono::DateTime<chrono::Utc>>()
            .unwrap()
            >= start
    );
}

#[tokio::test]
async fn a_waiting_read_answers_at_its_limit_or_as_soon_as_the_upgrade_is_idle() {
    let (rig, upgrade) = under_way(vultr()).await;
    let wait = async |time: &str| rig.api.get(&format!("{}?wait={time}", upgrade.path())).await;
    assert_eq!(wait("50ms").await.is(200)["done"], false);
    wait("6m").await.invalid("/wait", "5m");
    wait("soon").await.invalid("/wait", "not a duration");

    let (overdue, ()) = tokio::join!(wait("5m"), rig.pass_the_deadline());
    assert_eq!(overdue.is(200)["state"], "needs_attention");
    upgrade.resolve("keep_watching").await.is(200);
    let (ended, ()) = tokio::join!(wait("5M"), rig.sim.let_run());
    assert_eq!(ended.is(200)["state"], "succeeded");
}
