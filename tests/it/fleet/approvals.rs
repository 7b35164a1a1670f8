use super::*;

#[tokio::test]
async fn a_stage_waits_for_a_second_user_who_has_seen_its_plan() {
    let rig = fleet("dev-a prod-a").await;
    let rollout = rig.roll_out(two_stages(json!({}), json!({"approval": true}))).await;
    rig.run().await;
    let waiting = rig.api.get(&format!("{}?wait=5m", rollout.path())).await.is(200);
    assert_eq!(waiting["wait"]["code"], "approval_required");

    let board = rollout.as_seen_by(&rig.approver().await);
    rollout.act("stages/prod/approve").await.problem(403, "forbidden");
    board.act("stages/dev/approve").await.problem(409, "invalid_state");
    board
        .post("stages/prod/approve", json!({"plan_hash": "0123"}))
        .await
        .problem(422, "stale_plan");
    assert_eq!(rig.count("upgrades").await, 1);

    let approval = json!({"plan_hash": waiting["plan_hash"], "reason": "CHG-1"});
    assert_eq!(
        board.post("stages/PROD/approve", approval.clone()).await.is(200)["state"],
        "running"
    );
    rig.catch_up().await;
    assert_eq!(rig.writes().await, 3, "with no time passed");
    board.post("stages/prod/approve", approval).await.is(200);
    board.act("stages/prod/reject").await.problem(409, "invalid_state");
    rig.run().await;
    let decision = &rollout.ends("succeeded").await["stages"][1]["decision"];
    assert_eq!(
        [&decision["result"], &decision["by"]["name"], &decision["reason"]],
        ["approved", "change-board", "CHG-1"]
    );
}

#[tokio::test]
async fn a_rejection_cancels() {
    let rig = fleet("prod-a prod-b").await;
    rig.put("protections/prod", json!({"selector": "env=prod"})).await;
    let (rollout, board) = (rig.roll_out(order(json!(null))).await, rig.approver().await);
    let upgrade = rig.start_on("prod-b", json!({"version": "1.34"})).await;
    rig.run().await;
    assert_eq!(
        rollout.as_seen_by(&board).act("stages/all/reject").await.is(200)["state"],
        "cancelled"
    );
    let rejected = upgrade.as_seen_by(&board).act("reject").await.is(200);
    assert_eq!([&rejected["state"], &rejected["decision"]["result"]], ["cancelled", "rejected"]);

    let (upgrade, rollout) = (upgrade.retry().await, rollout.retry().await);
    rig.run().await;
    assert_eq!(
        [state_and_code(&upgrade).await, state_and_code(&rollout).await],
        ["waiting approval_required"; 2]
    );
    assert_eq!(rig.writes().await, 0);
}

#[tokio::test]
async fn a_protection_catches_work_that_is_under_way_and_either_approval_frees_it() {
    let rig = fleet("prod-a prod-b prod-c").await;
    let rollout = rig.roll_out(order(json!([{"name": "all", "max_parallel": 2}]))).await;
    rig.catch_up().await;
    let board = rig.approver().await;
    let own = upgrade_of(&rollout, "prod-a").await;
    mentions(
        &own.as_seen_by(&board).act("approve").await.problem(409, "invalid_state")["detail"],
        "needs no approval",
    );
    rig.put("protections/prod", json!({"selector": "env=prod"})).await;
    rig.run().await;
    assert_eq!(
        (state_and_code(&rollout).await, rig.writes().await),
        ("waiting approval_required".into(), 2)
    );

    own.act("approve").await.problem(403, "forbidden");
    own.as_seen_by(&board).act("approve").await.is(200);
    rig.run().await;
    assert_eq!(states(&rollout).await, "succeeded waiting pending");
    rollout.as_seen_by(&board).act("stages/all/approve").await.is(200);
    rig.run().await;
    rollout.ends("succeeded").await;
}

#[tokio::test]
async fn an_approved_override_passes_the_freeze_that_it_names_and_no_other() {
    let rig = dated_fleet("prod-a").await;
    rig.set_clock("2027-01-04T12:00:00Z").await;
    rig.put("windows/sundays", json!({"selector": "*", "days": ["sun"], "start": "1:00", "end": "2:00", "time_zone": "UTC"})).await;
    rig.freeze("*").await;
    let urgent = json!({"version": "latest-patch", "override": {"freezes": ["incident"], "windows": true}, "reason": "CVE"});
    let upgrade = rig.start_on("prod-a", urgent).await;
    rig.run().await;
    assert_eq!(state_and_code(&upgrade).await, "waiting approval_required");

    rig.put("freezes/year-end", json!({"selector": "*", "reason": "Year end"})).await;
    let approved = upgrade.as_seen_by(&rig.approver().await).act("approve").await.is(200);
    assert_eq!(
        (&approved["wait"], &approved["override"]["freezes"]),
        (&json!(null), &json!(["incident"]))
    );
    rig.run().await;
    mentions(&upgrade.now().await["wait"]["message"], "year-end");
    rig.api.delete("/v1/freezes/year-end").await.is(204);
    rig.run().await;
    upgrade.ends("succeeded").await;
}

#[tokio::test]
async fn a_rollouts_override_needs_each_stage_approved() {
    let rig = fleet("dev-a prod-a").await;
    rig.freeze("*").await;
    let urgent = json!({"upgrade": {"version": "latest-patch", "override": {"freezes": ["incident"]}}, "reason": "CVE"});
    let rollout = rig.roll_out(with(two_stages(json!({}), json!({})), urgent)).await;
    let board = rollout.as_seen_by(&rig.approver().await);
    for (stage, writes) in [("dev", 0), ("prod", 2)] {
        rig.run().await;
        assert_eq!(
            (state_and_code(&rollout).await, rig.writes().await),
            ("waiting approval_required".into(), writes)
        );
        board.act(&format!("stages/{stage}/approve")).await.is(200);
    }
    rig.run().await;
    rollout.ends("succeeded").await;
}
