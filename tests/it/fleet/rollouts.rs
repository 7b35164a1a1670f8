use super::*;

#[tokio::test]
async fn a_plan_shows_each_members_steps_and_blockers_and_writes_nothing() {
    let rig = fleet("dev-a lab-a prod-a").await;
    rig.add(with(aks(), json!({"name": "prod-off", "stopped": true, "labels": {"env": "prod"}})))
        .await;
    rig.add(with(
        cluster("prod-past", json!({"env": "prod"})),
        json!({"version": "1.35.1-gke.200"}),
    ))
    .await;
    let before = rig.dump().await;

    let plan = rig
        .api
        .post("/v1/rollouts/plan", two_stages(json!({}), json!({"max_parallel": "70%"})))
        .await
        .is(200);
    let members = &plan["members"];
    assert_eq!(column(members, "cluster"), ["dev-a", "prod-a", "prod-off", "prod-past"]);
    assert_eq!(outline(&members[0]), ["control_plane 1.34.2-gke.700", "web 1.34.2-gke.700"]);
    assert_eq!(column(&members[2]["blockers"], "code"), ["cluster_stopped"]);
    assert_eq!((&members[3]["steps"], &members[3]["blockers"]), (&json!([]), &json!([])));
    let prod = ["members", "up_to_date", "blocked", "max_parallel"]
        .map(|it| plan["stages"][1][it].clone());
    assert_eq!(prod, [3, 1, 1, 2]);
    assert_eq!(plan["unmatched"], json!(["lab-a"]));
    assert_eq!(column(&plan["warnings"], "code"), ["unmatched_clusters", "blocked_members"]);
    assert!(rig.dump().await == before && rig.writes().await == 0);
}

#[tokio::test]
async fn stages_follow_one_another_within_their_limits_and_after_their_soak() {
    let rig = fleet("dev-a dev-b dev-c lab-a prod-a prod-b").await;
    let rollout = rig
        .roll_out(two_stages(
            json!({"max_parallel": 2, "soak": "48h"}),
            json!({"max_parallel": "10%"}),
        ))
        .await;
    rig.catch_up().await;
    assert_eq!(states(&rollout).await, "running running pending pending pending");
    assert_eq!(rig.count("upgrades").await, 2);

    rig.run().await;
    assert_eq!(state_and_code(&rollout).await, "waiting soaking");
    rig.wait(47 * 3600).await;
    rig.catch_up().await;
    assert_eq!(states(&rollout).await, "succeeded succeeded succeeded pending pending");
    rig.wait(3600).await;
    rig.catch_up().await;
    assert_eq!(states(&rollout).await, "succeeded succeeded succeeded running pending");

    rig.run().await;
    let ended = rollout.ends("succeeded").await;
    assert_eq!(
        (&ended["stages"][0]["counts"]["succeeded"], &ended["unmatched"]),
        (&json!(3), &json!(["lab-a"]))
    );
    assert_eq!((rig.writes().await, rig.count("jobs").await), (10, 0));
    let mut own = rig.event_types(&format!("rollout={}", rollout.id)).await;
    own.retain(|it| it.starts_with("rollout.") || it.starts_with("stage."));
    assert_eq!(
        own.join(" "),
        "rollout.created stage.started rollout.running stage.finished rollout.waiting stage.passed stage.started \
         rollout.running stage.finished stage.passed rollout.succeeded"
    );
}

#[tokio::test]
async fn production_gets_what_the_canary_got_whatever_is_offered_or_labelled_later() {
    let rig = fleet("dev-a prod-a").await;
    let rollout = rig.roll_out(two_stages(json!({"soak": "1h"}), json!({}))).await;
    rig.run().await;
    rig.sim.change("prod-a", json!({"offered": ["1.34.2-gke.700", "1.34.9-gke.100"]})).await;
    rig.api.patch("/v1/clusters/prod-a", json!({"labels": {"env": "lab"}})).await.is(200);
    rig.add(cluster("prod-new", json!({"env": "prod"}))).await;

    rig.wait(3600).await;
    rig.run().await;
    assert_eq!(states(&rollout).await, "succeeded succeeded");
    assert_eq!(rig.sim.versions("prod-a").await, ["1.34.2-gke.700"; 2]);
}

#[tokio::test]
async fn members_that_share_a_label_never_move_together_even_with_an_upgrade_from_outside() {
    let rig = Stepper::new().await;
    for name in ["eu-1", "eu-2", "us-1", "us-2"] {
        rig.add(cluster(name, json!({"pair": &name[..2]}))).await;
    }
    rig.start_on("us-2", json!({"version": "latest-patch"})).await;
    let rollout = rig
        .roll_out(order(json!([{"name": "all", "max_parallel": 9, "one_at_a_time_by": "pair"}])))
        .await;
    rig.catch_up().await;
    assert_eq!(states(&rollout).await, "running pending pending pending");
    rig.one_step().await;
    rig.one_step().await;
    assert_eq!(states(&rollout).await, "succeeded running running pending");
    rig.run().await;
    rollout.ends("succeeded").await;
}

#[tokio::test]
async fn a_blocked_member_spends_no_failure_budget_and_holds_up_no_other() {
    let rig = fleet("dev-gone dev-later dev-unread dev-withdrawn dev-working prod-a").await;
    rig.sim.http.delete("/_sim/clusters/dev-gone").await.ok();
    let refusal = json!({"kind": "status", "status": 403});
    rig.sim
        .act(
            "/faults",
            json!({"on": "read", "cluster": "dev-unread", "times": null, "effect": refusal}),
        )
        .await;
    let rollout = rig.roll_out(two_stages(json!({}), json!({}))).await;
    rig.sim.clear_faults().await;
    rig.sim.change("dev-later", json!({"status": "STOPPING"})).await;
    rig.api.delete("/v1/clusters/dev-withdrawn").await.is(204);

    rig.run().await;
    rollout.fails("members_left_over").await;
    assert_eq!(states(&rollout).await, "blocked blocked blocked blocked succeeded succeeded");
    let blocked = rollout.read("members?state=blocked").await;
    let codes: Vec<_> = blocked["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| text(&it["blockers"][0]["code"]))
        .collect();
    assert_eq!(
        codes,
        ["cluster_gone", "cluster_stopped", "credentials_rejected", "cluster_forgotten"]
    );

    let again = rollout.retry().await;
    rig.run().await;
    assert_eq!(states(&again).await, "blocked blocked succeeded blocked");
}

#[tokio::test]
async fn a_stopped_member_gets_its_target_once_it_runs() {
    let rig = fleet("").await;
    rig.add(with(aks(), json!({"stopped": true}))).await;
    let patch = json!({"upgrade": {"version": "latest-patch"}});
    let rollout = rig.roll_out(with(order(json!(null)), patch)).await;
    rig.run().await;
    rig.sim.change("shop", json!({"stopped": false})).await;
    let again = rollout.retry().await;
    assert_eq!(member(&again, "shop").await["target"]["resolved"], "1.33.6");
    again.act("cancel").await.is(200);
}

#[tokio::test]
async fn a_cluster_at_or_past_its_target_gets_no_write_but_its_lagging_pool_does() {
    let rig = fleet("dev-meanwhile").await;
    let past = json!({"version": "1.35.1-gke.200"});
    rig.add(with(cluster("dev-past", json!({})), past.clone())).await;
    let lagging = json!({"node_pools": [{"name": "web", "version": "1.33.4-gke.900"}]});
    rig.add(with(with(cluster("dev-pool", json!({})), past), lagging)).await;
    let rollout = rig.roll_out(order(json!(null))).await;
    rig.sim.change("dev-meanwhile", json!({"version": "1.35.1-gke.200"})).await;
    rig.sim.set_pool("dev-meanwhile", "web", json!({"version": "1.35.1-gke.200"})).await;

    rig.run().await;
    rollout.ends("succeeded").await;
    assert_eq!(rig.writes().await, 1);
    assert_eq!(rig.sim.versions("dev-pool").await, ["1.35.1-gke.200", "1.34.2-gke.700"]);
}

#[tokio::test]
async fn a_request_has_the_same_preconditions_as_a_single_upgrade() {
    let rig = fleet("dev-a").await;
    let climb = with(order(json!(null)), json!({"upgrade": {"version": "next-minor"}}));
    let start =
        async |api: &Http, changes| api.post("/v1/rollouts", with(climb.clone(), changes)).await;
    start(&rig.api, json!({})).await.problem(422, "guard_required");
    let hash = rig.api.post("/v1/rollouts/plan", climb.clone()).await.is(200)["hash"].take();
    start(&rig.api, json!({"plan_hash": hash, "stages": [{"name": "all", "max_parallel": 2}]}))
        .await
        .problem(422, "stale_plan");

    let keyed = rig.api.with("idempotency-key", "run-1");
    let first = start(&keyed, json!({"plan_hash": hash})).await.is(202);
    assert_eq!(first["plan_hash"], hash);
    start(&rig.api, json!({"plan_hash": hash})).await.problem(409, "name_taken");
    rig.run().await;
    assert_eq!(start(&keyed, json!({"plan_hash": hash})).await.is(202)["id"], first["id"]);
    start(&rig.api, json!({"plan_hash": hash})).await.problem(422, "stale_plan");
    assert_eq!(rig.count("rollouts").await, 1);
}

#[tokio::test]
async fn a_retry_does_not_spare_a_member_the_version_that_it_was_expected_on() {
    let rig = fleet("dev-a").await;
    let upgrade = json!({"upgrade": {"version": "1.34", "expect_version": "1.32"}});
    let rollout = rig.roll_out(with(order(json!(null)), upgrade)).await;
    rig.run().await;
    let again = rollout.retry().await;
    rig.run().await;
    assert_eq!(member(&again, "dev-a").await["blockers"][0]["code"], "unexpected_version");
    assert_eq!(rig.writes().await, 0);
}

#[tokio::test]
async fn a_tokens_selector_narrows_what_it_sees_and_an_operator_action_needs_every_member() {
    let rig = fleet("dev-a lab-a prod-a").await;
    let token = async |env: &str| {
        rig.token(json!({"name": env, "roles": ["operator", "approver"], "selector": format!("env={env}")})).await
    };
    let (dev, lab) = (token("dev").await, token("lab").await);
    let rollout = rig.roll_out(two_stages(json!({}), json!({"approval": true}))).await;
    rig.run().await;

    lab.get(&rollout.path()).await.problem(404, "not_found");
    assert_eq!(lab.get("/v1/rollouts").await.is(200)["items"], json!([]));
    let events = format!("/v1/events?rollout={}", rollout.id);
    assert_eq!(lab.get(&events).await.is(200)["items"], json!([]));
    assert_eq!(dev.get(&events).await.is(200)["items"][0]["type"], "rollout.created");
    let seen = rollout.as_seen_by(&dev);
    let report = seen.read("report").await.to_string();
    assert!(
        report.contains("dev-a") && !report.contains("prod-a") && !report.contains("lab-a"),
        "{report}"
    );
    for action in ["pause", "retry", "members/dev-a/skip", "stages/prod/approve"] {
        seen.act(action).await.problem(403, "forbidden");
    }
    let own = Rollout::accepted(
        &lab,
        lab.post("/v1/rollouts", with(order(json!(null)), json!({"name": "own"}))).await,
    );
    assert_eq!(states(&own.as_seen_by(&rig.api)).await, "pending");
    own.act("cancel").await.is(200);
}

#[tokio::test]
async fn a_worker_that_lost_its_lease_starts_no_member() {
    let rig = fleet("dev-a dev-b").await;
    let rollout = rig.roll_out(order(json!(null))).await;
    let frozen = rig.server.engine.claim(1).await.unwrap().pop().unwrap();
    rig.wait(crate::proof::stepper::LEASE + 1).await;
    let successor = rig.server.engine.claim(1).await.unwrap().pop().unwrap();

    rig.server.engine.work(frozen).await;
    assert_eq!((state_and_code(&rollout).await, rig.count("upgrades").await), ("queued".into(), 0));
    rig.server.engine.work(successor).await;
    assert_eq!(states(&rollout).await, "queued pending");
}

#[tokio::test]
async fn rollouts_that_share_clusters_take_turns_across_replicas() {
    let rig = Rig::new().await;
    let _second = rig.replica(|_| {}).await.unwrap();
    for index in 0..6 {
        rig.add(cluster(&format!("c{index}"), json!({}))).await;
    }
    let stages = json!([{"name": "all", "max_parallel": 3}]);
    let [a, b, c] = ["a", "b", "c"]
        .map(|name| rig.roll_out(with(order(stages.clone()), json!({"name": name}))));
    let rollouts = tokio::join!(a, b, c);
    for rollout in [rollouts.0, rollouts.1, rollouts.2] {
        rollout.ends("succeeded").await;
    }
    assert_eq!(rig.writes().await, 12);
}

#[tokio::test]
async fn two_rollouts_do_not_each_start_one_half_of_a_pair() {
    let rig = fleet("eu-1 eu-2").await;
    let stages = json!([{"name": "all", "max_parallel": 2, "one_at_a_time_by": "env"}]);
    // Each rollout can start only the cluster that the other one does not.
    rig.api.patch("/v1/clusters/eu-1", json!({"labels": {"first": ""}})).await.is(200);
    for (name, selector) in [("a", "first"), ("b", "!first")] {
        rig.put(
            "version-blocks/x",
            json!({"version": "1.33", "selector": selector, "reason": "x"}),
        )
        .await;
        let own = json!({"name": name, "upgrade": {"version": "latest-patch"}});
        rig.roll_out(with(order(stages.clone()), own)).await;
    }
    let engine = &rig.server.engine;
    let [a, b] = engine.claim(2).await.unwrap().try_into().unwrap();
    tokio::join!(engine.work(a), engine.work(b));
    assert_eq!(rig.count("upgrades").await, 1);
}
