use kratchet::engine::Boundary;

use super::*;

/// A rollout that the failure of dev-a has halted.
async fn halted() -> (Stepper, Rollout) {
    let rig = fleet("dev-a dev-b prod-a").await;
    rig.fail_once("dev-a").await;
    let rollout = rig.roll_out(two_stages(json!({}), json!({}))).await;
    rig.run().await;
    assert_eq!(state_and_code(&rollout).await, "needs_attention failure_budget_exceeded");
    assert_eq!(states(&rollout).await, "failed pending pending");
    (rig, rollout)
}

#[tokio::test]
async fn each_way_of_retrying_a_failed_member_lets_the_rollout_go_on() {
    for way in ["retry", "members/dev-a/retry", "its upgrade"] {
        let (rig, rollout) = halted().await;
        let failed = upgrade_of(&rollout, "dev-a").await;
        match way {
            "its upgrade" => assert_eq!(failed.act("retry").await.is(202)["rollout"], rollout.id),
            _ => assert_eq!(rollout.act(way).await.is(202)["id"], rollout.id),
        }
        assert_eq!(state_and_code(&rollout).await, "running", "{way}");
        rig.run().await;
        rollout.ends("succeeded").await;
        assert_eq!(upgrade_of(&rollout, "dev-a").await.now().await["retry_of"], failed.id);
    }
}

#[tokio::test]
async fn a_skip_lets_it_succeed_and_a_higher_failure_budget_lets_it_end_as_failed() {
    let (rig, rollout) = halted().await;
    assert_eq!(
        rollout.post("members/dev-a/skip", json!({"reason": "Retired"})).await.is(200)["state"],
        "running"
    );
    rig.run().await;
    rollout.ends("succeeded").await;
    assert_eq!(member(&rollout, "dev-a").await["skipped"]["reason"], "Retired");

    let (rig, rollout) = halted().await;
    assert_eq!(rollout.act("resume").await.is(200)["state"], "needs_attention");
    let resumed = rollout.post("resume", json!({"max_failures": 1})).await.is(200);
    assert_eq!(
        (&resumed["state"], &resumed["stages"][0]["budget_changes"][0]["by"]["name"]),
        (&json!("running"), &json!("admin"))
    );
    rig.run().await;
    rollout.fails("members_left_over").await;
    assert_eq!(states(&rollout).await, "failed succeeded succeeded");

    rig.sim.change("dev-a", json!({"offered": ["1.34.2-gke.700", "1.34.9-gke.100"]})).await;
    let again = rollout.retry().await;
    rig.run().await;
    let ended = again.ends("succeeded").await;
    assert_eq!(
        (column(&ended["stages"], "name"), &ended["retry_of"]),
        (vec!["dev".into()], &json!(rollout.id))
    );
    assert_eq!(rig.sim.versions("dev-a").await, ["1.34.2-gke.700"; 2]);
    again.act("retry").await.problem(409, "invalid_state");
}

#[tokio::test]
async fn a_broken_canary_that_is_blocked_on_its_retry_still_halts_the_rollout() {
    let (rig, rollout) = halted().await;
    rig.sim.change("dev-a", json!({"status": "ERROR"})).await;
    rollout.act("retry").await.is(202);
    rig.run().await;
    assert_eq!(states(&rollout).await, "needs_attention pending pending");
    assert_eq!(state_and_code(&rollout).await, "needs_attention failure_budget_exceeded");

    rollout.act("members/dev-a/skip").await.is(200);
    assert_eq!(state_and_code(&upgrade_of(&rollout, "dev-a").await).await, "cancelled");
    rig.run().await;
    rollout.ends("succeeded").await;
}

#[tokio::test]
async fn a_retried_upgrade_waits_for_its_turn() {
    let rig = fleet("dev-a dev-b").await;
    rig.fail_once("dev-a").await;
    let rollout = rig.roll_out(order(json!([{"name": "all", "max_failures": 1}]))).await;
    rig.one_step().await;
    assert_eq!(states(&rollout).await, "failed running");

    let retry = upgrade_of(&rollout, "dev-a").await.retry().await;
    rig.catch_up().await;
    assert_eq!(
        (state_and_code(&retry).await, states(&rollout).await),
        ("waiting awaiting_turn".into(), "pending running".into())
    );
    rollout.act("members/dev-b/skip").await.problem(409, "invalid_state");
    rig.run().await;
    rollout.ends("succeeded").await;
    retry.ends("succeeded").await;
}

#[tokio::test]
async fn a_pause_stops_a_members_next_write_even_if_it_has_been_decided_on() {
    let rig = fleet("dev-a dev-b").await;
    let rollout = rig.roll_out(order(json!(null))).await;
    rig.whole_pass().await;
    let about_to_write =
        rig.pass(Some(Boundary::BeforeIntent), std::future::pending()).await.unwrap();
    assert_eq!(rollout.act("pause").await.is(200)["state"], "paused");
    about_to_write.thaw().await;
    rig.run().await;
    assert_eq!((rig.writes().await, states(&rollout).await), (0, "paused pending".into()));

    assert_eq!(rollout.act("resume").await.is(200)["state"], "running");
    rig.catch_up().await;
    rollout.act("pause").await.is(200);
    rig.run().await;
    assert_eq!(rig.writes().await, 1, "the step under way ends, and no other begins");
    rollout.act("resume").await.is(200);
    rig.run().await;
    rollout.ends("succeeded").await;
}

#[tokio::test]
async fn a_cancel_follows_the_step_under_way_and_a_retry_keeps_the_soak_that_was_not_served() {
    let rig = fleet("dev-a prod-a").await;
    let rollout = rig.roll_out(two_stages(json!({"soak": "1h"}), json!({}))).await;
    rig.catch_up().await;
    let cancelling = rollout.act("cancel").await.is(200);
    assert_eq!(
        (&cancelling["done"], &cancelling["cancel_requested"]),
        (&json!(false), &json!(true))
    );
    rollout.act("resume").await.problem(409, "invalid_state");
    rig.run().await;
    rollout.ends("cancelled").await;
    assert_eq!((rig.writes().await, states(&rollout).await), (1, "cancelled cancelled".into()));

    let second = rollout.retry().await;
    rig.run().await;
    assert_eq!(second.act("cancel").await.is(200)["state"], "cancelled");
    let third = second.retry().await;
    rig.run().await;
    assert_eq!(
        (state_and_code(&third).await, states(&third).await),
        ("waiting soaking".into(), "pending".into())
    );
    rig.wait(3600).await;
    rig.run().await;
    third.ends("succeeded").await;
    assert_eq!(rig.writes().await, 4);
}

#[tokio::test]
async fn a_rollout_says_when_a_member_or_another_upgrade_is_what_it_waits_for() {
    let rig = fleet("dev-a").await;
    let other = rig
        .start_on("dev-a", json!({"version": "1.34", "not_before": "2999-01-01T00:00:00Z"}))
        .await;
    let rollout = rig.roll_out(order(json!([{"name": "all", "max_failures": 1}]))).await;
    rig.catch_up().await;
    assert_eq!(state_and_code(&rollout).await, "waiting upgrade_in_progress");
    other.act("cancel").await.is(200);
    rig.catch_up().await;

    let own = upgrade_of(&rollout, "dev-a").await;
    own.act("pause").await.is(200);
    rig.run().await;
    assert_eq!(state_and_code(&rollout).await, "waiting member_paused");
    rig.sim.change("dev-a", json!({"status": "ERROR"})).await;
    own.act("resume").await.is(200);
    rig.run().await;
    assert_eq!(state_and_code(&rollout).await, "needs_attention member_needs_attention");
}

#[tokio::test]
async fn no_hold_hides_a_member_that_needs_attention() {
    let rig = fleet("dev-a dev-b dev-c").await;
    let rollout = rig.roll_out(order(json!([{"name": "all", "max_parallel": 2}]))).await;
    rig.catch_up().await;
    let block = json!({"version": "1.34.2", "selector": "env=bad", "reason": "CNI"});
    rig.put("version-blocks/cni", block).await;
    rig.api.patch("/v1/clusters/dev-a", json!({"labels": {"env": "bad"}})).await.is(200);
    rig.run().await;
    let own = upgrade_of(&rollout, "dev-a").await;

    rig.freeze("env=bad").await;
    for (what, action) in [(&rollout, "pause"), (&rollout, "resume"), (&own, "pause")] {
        what.act(action).await.is(200);
        rig.one_step().await;
        assert_eq!(states(&rollout).await, "needs_attention succeeded pending", "{action}");
    }
    rig.api.delete("/v1/version-blocks/cni").await.is(204);
    rig.catch_up().await;
    assert_eq!(states(&rollout).await, "paused succeeded running");
    assert_eq!(rig.sim.writes("dev-a").await.len(), 1);
}

#[tokio::test]
async fn a_repeated_resume_does_not_loosen_the_next_stage() {
    let rig = fleet("dev-a dev-b prod-a").await;
    rig.fail_once("dev-b").await;
    let rollout = rig.roll_out(two_stages(json!({}), json!({}))).await;
    rig.run().await;
    let resume = async |budget| rollout.post("resume", json!({"max_failures": budget})).await;
    let budgets = |it: Value| [0, 1].map(|stage| it["stages"][stage]["max_failures"].clone());
    for _ in 0..2 {
        assert_eq!(budgets(resume(3).await.is(200)), [3, 0]);
    }
    mentions(&resume(2).await.problem(409, "invalid_state")["detail"], "pause");
    rollout.act("pause").await.is(200);
    assert_eq!(budgets(resume(2).await.is(200)), [3, 2]);
}

#[tokio::test]
async fn a_token_for_one_member_retries_its_upgrade_without_setting_the_rollout_going() {
    let (rig, rollout) = halted().await;
    let dev = rig.token(json!({"name": "dev", "roles": ["operator"], "selector": "env=dev"})).await;
    let retry = upgrade_of(&rollout, "dev-a").await.as_seen_by(&dev).retry().await;
    rig.run().await;
    assert_eq!(retry.ends("succeeded").await["rollout"], json!(null));
    assert_eq!(states(&rollout).await, "failed pending pending");
}

#[tokio::test]
async fn a_member_with_no_target_gets_one_only_where_it_cannot_surprise() {
    let rig = fleet("dev-a prod-a prod-b").await;
    let set_status = async |status: Value| {
        for cluster in ["dev-a", "prod-a"] {
            rig.sim.change(cluster, json!({"status": status})).await;
        }
    };
    set_status(json!("STOPPING")).await;
    let climb = json!({"upgrade": {"version": "next-minor", "expect_version": "1.33"}});
    let stages = two_stages(json!({"soak": "1h"}), json!({"approval": true}));
    let rollout = rig.roll_out(with(stages, climb)).await;
    rig.run().await;
    let approved =
        rollout.as_seen_by(&rig.approver().await).act("stages/prod/approve").await.is(200);

    set_status(json!(null)).await;
    let refused = rollout.act("members/prod-a/retry").await.problem(409, "invalid_state");
    mentions(&refused["detail"], "had no target");
    assert_ne!(rollout.act("retry").await.is(202)["plan_hash"], approved["plan_hash"]);
    rig.run().await;
    rig.wait(3600).await;
    rig.run().await;
    assert_eq!(states(&rollout).await, "succeeded blocked succeeded");

    let again = rollout.retry().await;
    rig.run().await;
    assert_eq!(state_and_code(&again).await, "waiting approval_required");
    again.act("cancel").await.is(200);
    mentions(&rollout.act("retry").await.problem(409, "invalid_state")["detail"], "already");
}
