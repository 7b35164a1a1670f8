//! When a rollout halts and needs attention, what it reports, and to which tokens.

use super::*;

#[tokio::test]
async fn a_canary_that_never_ran_holds_production_until_it_is_retried_or_skipped() {
    for (way, expected) in
        [("retry", "succeeded succeeded"), ("members/dev-a/skip", "skipped succeeded")]
    {
        let rig = fleet("dev-a prod-a").await;
        rig.sim.change("dev-a", json!({"status": "STOPPING"})).await;
        let rollout = rig.roll_out(two_stages(json!({}), json!({}))).await;
        rig.run().await;
        rig.wait(3600).await;
        rig.run().await;
        let held = rollout.needs_attention("stage_unproven").await;
        mentions(&held["error"]["message"], "dev-a is blocked (cluster_stopped)");
        assert_eq!(rollout.act("resume").await.is(200)["state"], "needs_attention");
        assert_eq!((&held["stages"][0]["passed_at"], rig.writes().await), (&json!(null), 0));

        rig.sim.change("dev-a", json!({"status": null})).await;
        rollout.act(way).await.ok();
        rig.run().await;
        rollout.ends("succeeded").await;
        assert_eq!(states(&rollout).await, expected);
    }
}

#[tokio::test]
async fn a_canary_that_is_blocked_later_or_fails_within_its_failure_budget_proves_nothing_either() {
    for is_blocked in [true, false] {
        let rig = fleet("dev-a prod-a").await;
        let rollout = rig.roll_out(two_stages(json!({"max_failures": 1}), json!({}))).await;
        if is_blocked {
            rig.sim.change("dev-a", json!({"status": "STOPPING"})).await;
        } else {
            rig.fail_once("dev-a").await;
        }
        rig.run().await;
        assert_eq!(state_and_code(&rollout).await, "needs_attention stage_unproven");
        assert!(rig.sim.writes("prod-a").await.is_empty());
    }
}

#[tokio::test]
async fn a_blocked_stage_holds_only_the_stages_after_it() {
    let rig = fleet("dev-a prod-a staging-a").await;
    rig.sim.change("staging-a", json!({"status": "STOPPING"})).await;
    let stage = |env| json!({"name": env, "selector": format!("env={env}")});
    let rollout = rig.roll_out(order(json!(["dev", "staging", "prod"].map(stage)))).await;
    rig.run().await;
    assert_eq!(state_and_code(&rollout).await, "needs_attention stage_unproven");
    assert_eq!(states(&rollout).await, "succeeded pending blocked");
}

#[tokio::test]
async fn a_stage_that_an_earlier_try_proved_holds_nothing_in_the_retry() {
    let rig = fleet("dev-a dev-b prod-a").await;
    rig.sim.change("dev-b", json!({"status": "STOPPING"})).await;
    rig.fail_once("prod-a").await;
    let rollout = rig.roll_out(two_stages(json!({}), json!({"max_failures": 1}))).await;
    rig.run().await;
    rollout.fails("members_left_over").await;
    let again = rollout.retry().await;
    rig.run().await;
    assert_eq!(states(&again).await, "blocked succeeded");
}

#[tokio::test]
async fn a_halt_names_the_cluster_and_the_cause_but_not_past_a_tokens_selector() {
    let rig = fleet("dev-a prod-a").await;
    rig.fail_once("dev-a").await;
    let order = two_stages(json!({}), json!({}));
    for (name, rollout) in
        [("all", order), ("dev", json!({"selector": "env=dev", "upgrade": {"version": "1.33"}}))]
    {
        let policy = json!({"schedule": "@daily", "time_zone": "UTC", "rollout": rollout});
        rig.put(&format!("policies/{name}"), policy).await;
    }
    rig.wait(24 * 3600).await;
    rig.run().await;
    let prod =
        rig.token(json!({"name": "prod", "roles": ["viewer"], "selector": "env=prod"})).await;
    let runs = |list: Value| [0, 1].map(|index| list["items"][index]["last_run"].is_object());
    assert_eq!(runs(rig.api.get("/v1/policies").await.is(200)), [true, true]);
    assert_eq!(runs(prod.get("/v1/policies").await.is(200)), [true, false]);
    assert_eq!(prod.get("/v1/policies/dev").await.is(200)["last_run"], json!(null));

    let id = prod.get("/v1/policies/all").await.is(200)["last_run"]["rollout"].take();
    let rollout = Rollout { api: rig.api.clone(), id: text(&id).to_owned() };
    let halt = rollout.needs_attention("failure_budget_exceeded").await["error"]["message"].take();
    mentions(&halt, "dev-a failed (operation_failed)");
    mentions(&halt, "Cannot evict pod");
    for path in [
        rollout.path(),
        format!("{}/report", rollout.path()),
        "/v1/rollouts".into(),
        "/v1/events".into(),
    ] {
        let seen = prod.get(&path).await.is(200).to_string();
        assert!(seen.contains("failure_budget_exceeded"), "{path}: {seen}");
        assert!(!seen.contains("dev-a") && !seen.contains("has 1"), "{path}: {seen}");
    }
}

#[tokio::test]
async fn a_cancelled_rollout_whose_member_needs_attention_says_so() {
    let rig = fleet("").await;
    rig.add(vultr()).await;
    rig.sim.fault("write", json!({"kind": "drop"})).await;
    let rollout = rig.roll_out(order(json!(null))).await;
    rig.catch_up().await;
    rollout.act("cancel").await.is(200);
    rig.wait(600).await;
    rig.catch_up().await;
    let stuck = rollout.needs_attention("member_needs_attention").await;
    mentions(&stuck["error"]["message"], "shop needs attention (write_unconfirmed)");

    upgrade_of(&rollout, "shop").await.resolve("fail").await.is(200);
    rig.catch_up().await;
    rollout.ends("cancelled").await;
}

#[tokio::test]
async fn a_resume_with_a_failure_budget_that_is_already_spent_changes_nothing() {
    let rig = fleet("dev-a dev-b dev-c dev-d").await;
    for cluster in ["dev-a", "dev-b", "dev-c"] {
        rig.fail_once(cluster).await;
    }
    let rollout = rig.roll_out(order(json!([{"name": "all", "max_failures": 2}]))).await;
    rig.run().await;
    let paused = rollout.act("pause").await.is(200);
    for budget in [1, 2] {
        let refused = rollout.post("resume", json!({"max_failures": budget})).await;
        mentions(&refused.problem(409, "invalid_state")["detail"], "more failures (3)");
        assert_eq!(rollout.now().await, paused);
    }
    assert_eq!(
        rollout.post("resume", json!({"max_failures": 3})).await.is(200)["state"],
        "running"
    );
}

#[tokio::test]
async fn a_pair_never_moves_together_even_in_two_rollouts() {
    let rig = fleet("").await;
    let mut rollouts = Vec::new();
    for side in ["east", "west"] {
        rig.add(cluster(side, json!({"side": side, "pair": "shop"}))).await;
        let own = json!({"name": side, "selector": format!("side={side}")});
        let stages = json!([{"name": "all", "one_at_a_time_by": "pair"}]);
        rollouts.push(rig.roll_out(with(order(stages), own)).await);
    }
    rig.catch_up().await;
    assert_eq!(state_and_code(&rollouts[0]).await, "running");
    assert_eq!(state_and_code(&rollouts[1]).await, "waiting upgrade_in_progress");

    rig.run().await;
    let (east, west) =
        (upgrade_of(&rollouts[0], "east").await, upgrade_of(&rollouts[1], "west").await);
    let (east, west) = (east.ends("succeeded").await, west.ends("succeeded").await);
    assert!(time(&east["finished_at"]) <= time(&west["created_at"]));
}

#[tokio::test]
async fn an_operator_action_needs_no_list_connection_so_it_never_commits_and_then_fails() {
    let rig = fleet("dev-a").await;
    let rollout = rig.roll_out(order(json!([{"name": "all", "approval": true}]))).await;
    let board = rollout.as_seen_by(&rig.approver().await);
    // Each of these lists takes a connection, and keeps it while it waits for the table.
    let mut lock = rig.db.begin().await.unwrap();
    sqlx::raw_sql("lock table plan_members").execute(&mut *lock).await.unwrap();
    let members = format!("/v1/rollout-plans/{}/members", text(&rollout.now().await["plan"]));
    let lists = futures_util::future::join_all([(); 4].map(|()| rig.api.get(&members)));
    let operator_action = async {
        let waiting =
            "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        eventually(async || rig.count(waiting).await, |count| *count == 4).await;
        assert_eq!(rollout.act("pause").await.is(200)["state"], "paused");
        rollout.act("resume").await.is(200);
        assert_eq!(board.act("stages/all/approve").await.is(200)["state"], "running");
        lock.rollback().await.unwrap();
    };
    tokio::join!(lists, operator_action);
}

#[tokio::test]
async fn a_report_is_complete_across_its_pages_and_many_can_be_read_at_once() {
    let rig = fleet("dev-a").await;
    let rollout = rig.roll_out(order(json!(null))).await;
    rig.sql(
        "insert into clusters (id, name, account, vendor, vendor_ref, labels, observed, observed_at)
         select gen_random_uuid(), 'copy-' || n, account, vendor, vendor_ref, labels,
                observed || jsonb_build_object('identity', n::text), observed_at
         from clusters, generate_series(100, 349) n;
         insert into members (rollout_id, cluster_id, name, stage, phase, plan, before)
         select rollout_id, id, c.name, stage, phase, plan, before from members, clusters c where c.name like 'copy-%'",
    )
    .await;
    let mut expected: Vec<_> = (100..350).map(|n| format!("copy-{n}")).collect();
    expected.push("dev-a".to_owned());
    for report in futures_util::future::join_all([(); 20].map(|()| rollout.read("report"))).await {
        assert_eq!(column(&report["members"], "cluster"), expected);
    }
}
