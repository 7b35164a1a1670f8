//! Taking back a stage, and keeping what was taken back from returning unasked.

use super::*;

async fn steerable_fleet(names: &str) -> Stepper {
    let rig = fleet(names).await;
    for name in names.split_whitespace() {
        rig.sim.change(name, json!({"upgrades_only": false})).await;
    }
    rig.allow_rollback("gke", true).await;
    rig
}

async fn roll_back(rollout: &Rollout, stage: &str) -> Reply {
    rollout.post(&format!("stages/{stage}/rollback"), json!({"reason": "INC-7"})).await
}

async fn pools(rig: &Rig, names: &str) -> String {
    let mut minors = Vec::new();
    for name in names.split_whitespace() {
        minors.push(rig.sim.versions(name).await[1][..4].to_owned());
    }
    minors.join(" ")
}

#[tokio::test]
async fn one_call_stops_the_rollout_and_takes_back_what_its_stage_changed_within_its_limits() {
    let names = "dev-a dev-b dev-c dev-d prod-a";
    let rig = steerable_fleet(names).await;
    let rollout = rig.roll_out(two_stages(json!({"max_parallel": 1}), json!({}))).await;
    for _ in 0..5 {
        rig.one_step().await;
    }
    assert_eq!(states(&rollout).await, "succeeded succeeded running pending pending");
    rig.put("protections/all", json!({"selector": "*"})).await;

    let plan = rollout.post("stages/dev/rollback/plan", json!({})).await.is(200);
    assert_eq!(column(&plan["members"], "cluster"), ["dev-a", "dev-b", "dev-c"]);
    assert_eq!(rollout.now().await["cancel_requested"], false);
    let request = json!({"reason": "INC-7", "plan_hash": plan["hash"]});
    let rollback = Rollout::accepted(&rig.api, rollout.post("stages/dev/rollback", request).await);
    mentions(
        &roll_back(&rollout, "dev").await.problem(422, "rollback_unavailable")["detail"],
        &rollback.id,
    );
    rig.run().await;
    rollout.ends("cancelled").await;
    assert_eq!(state_and_code(&rollback).await, "waiting approval_required");
    assert_eq!(pools(&rig, names).await, "1.34 1.34 1.34 1.33 1.33");

    rollback.as_seen_by(&rig.approver().await).act("stages/dev/approve").await.is(200);
    rig.catch_up().await;
    assert_eq!(states(&rollback).await, "running pending pending");
    rig.run().await;
    let ended = rollback.ends("succeeded").await;
    assert_eq!(ended["rollback_of"], json!({"rollout": rollout.id, "stage": "dev"}));
    assert_eq!(
        (pools(&rig, names).await, rig.writes().await),
        ("1.33 1.33 1.33 1.33 1.33".into(), 9)
    );
    let report = rollback.read("report").await;
    let first = report["members"][0]["upgrades"].as_array().unwrap().last().unwrap().clone();
    assert_eq!(first["rollback_of"], member(&rollout, "dev-a").await["upgrade"]);
    roll_back(&rollout, "dev").await.problem(422, "rollback_unavailable");
}

#[tokio::test]
async fn a_member_that_cannot_go_back_is_blocked_with_no_write_and_the_others_go() {
    let rig = steerable_fleet("dev-a dev-b").await;
    rig.add(with(vultr(), json!({"name": "dev-c"}))).await;
    let rollout = rig.roll_out(order(json!([{"name": "all", "max_parallel": 3}]))).await;
    rig.run().await;
    rollout.ends("succeeded").await;
    rig.wait(600).await;
    rig.sim.set_pool("dev-b", "web", json!({"version": "1.33.6-gke.400"})).await;

    let rollback = Rollout::accepted(&rig.api, roll_back(&rollout, "all").await);
    rig.run().await;
    rollback.ends("failed").await;
    assert_eq!(
        (states(&rollback).await, rig.writes().await),
        ("succeeded blocked blocked".into(), 6)
    );
    for (name, why) in [("dev-b", "someone else"), ("dev-c", "no way")] {
        let blocker = &member(&rollback, name).await["blockers"][0];
        assert_eq!(blocker["code"], "rollback_unavailable");
        mentions(&blocker["message"], why);
    }
    let retry = rollback.retry().await;
    rig.run().await;
    retry.ends("failed").await;
    assert_eq!((states(&retry).await, rig.writes().await), ("blocked blocked".into(), 6));
}

#[tokio::test]
async fn a_refused_rollback_of_a_stage_leaves_the_rollout_running() {
    let rig = fleet("dev-a prod-a").await;
    let rollout = rig.roll_out(two_stages(json!({"soak": "1h"}), json!({}))).await;
    rig.run().await;
    let before = rig.dump().await;
    mentions(
        &roll_back(&rollout, "dev").await.problem(422, "rollback_unavailable")["detail"],
        "allow_rollback",
    );
    roll_back(&rollout, "prod").await.problem(422, "rollback_unavailable");
    roll_back(&rollout, "other").await.problem(404, "not_found");
    assert_eq!(rig.dump().await, before);
}

#[tokio::test]
async fn a_cancel_of_a_rollout_can_abort_its_rolls() {
    let rig = steerable_fleet("dev-a dev-b").await;
    let rollout = rig.roll_out(order(json!([{"name": "all", "max_parallel": 2}]))).await;
    rig.one_step().await;
    rig.sim.advance("half").await;
    rollout.act("cancel").await.is(200);
    rollout.abort().await;
    rig.run().await;
    rollout.ends("cancelled").await;
    assert_eq!(states(&rollout).await, "cancelled cancelled");
    assert_eq!(rig.sim.purposes("dev-b").await, "upgrade upgrade abort");
}

#[tokio::test]
async fn neither_a_policy_nor_an_older_plan_puts_the_bad_version_back_and_a_person_is_warned() {
    let rig = steerable_fleet("dev-a dev-b").await;
    let request = json!({"version": "latest-patch"});
    let older = rig
        .api
        .post("/v1/rollout-plans", json!({"name": "older", "selector": "*", "upgrade": request}))
        .await
        .is(202);
    let upgrade = rig.start_on("dev-a", request.clone()).await;
    rig.run().await;
    upgrade.roll_back().await;
    rig.run().await;
    let taken_back = rig.sim.versions("dev-a").await;
    assert_eq!(taken_back, ["1.33.6-gke.400", "1.33.4-gke.900"]);

    // Soon enough for the older plan not to expire.
    let schedule = (Utc::now() + chrono::TimeDelta::hours(2)).format("0 %-H * * *").to_string();
    let policy = json!({"schedule": schedule, "time_zone": "UTC", "rollout": {"selector": "*", "upgrade": request}});
    rig.put("policies/nightly", policy).await;
    rig.wait(3 * 3600).await;
    rig.run().await;
    let last = rig.api.get("/v1/policies/nightly").await.is(200)["last_run"]["rollout"].take();
    let by_policy = Rollout { api: rig.api.clone(), id: text(&last).to_owned() };
    let from_before = rig.roll_out(json!({"plan": older["id"]})).await;
    rig.run().await;
    for rollout in [by_policy, from_before] {
        assert_eq!(states(&rollout).await, "blocked succeeded");
        assert_eq!(member(&rollout, "dev-a").await["blockers"][0]["code"], "rolled_back");
    }
    assert_eq!(rig.sim.versions("dev-a").await, taken_back);

    let on_purpose = rig.start_on("dev-a", request).await;
    rig.run().await;
    mentions(&warning(&on_purpose.ends("succeeded").await, "rolled_back"), "1.33.6-gke.400");
}

#[tokio::test]
async fn what_a_stage_gave_back_reaches_no_later_stage_by_a_retry_or_by_the_policys_next_run() {
    let rig = steerable_fleet("dev-a prod-a").await;
    let mut order = two_stages(json!({"soak": "1h"}), json!({}));
    order.as_object_mut().unwrap().remove("name");
    let policy = json!({"schedule": "0 2 * * *", "time_zone": "UTC", "rollout": order});
    rig.put("policies/nightly", policy).await;
    let next_run = async |hours: u64| {
        rig.wait(hours * 3600).await;
        rig.run().await;
        let policy = rig.api.get("/v1/policies/nightly").await.is(200);
        Rollout { api: rig.api.clone(), id: text(&policy["last_run"]["rollout"]).to_owned() }
    };
    let first = next_run(24).await;
    // The rollback waits for an approval, so the canary stays on the bad version.
    rig.put("protections/dev", json!({"selector": "env=dev"})).await;
    let rollback = Rollout::accepted(&rig.api, roll_back(&first, "dev").await);
    rig.run().await;
    first.ends("cancelled").await;
    mentions(&first.act("retry").await.is(409)["detail"], &rollback.id);

    let second = next_run(24).await;
    assert_ne!(second.id, first.id);
    let blocker = &member(&second, "prod-a").await["blockers"][0];
    assert_eq!(blocker["code"], "rolled_back");
    mentions(&blocker["message"], "earlier run of this policy");
    assert_eq!(pools(&rig, "dev-a prod-a").await, "1.34 1.33");
}

#[tokio::test]
async fn a_stage_is_not_taken_back_while_a_retry_carries_its_rollout_on() {
    let rig = steerable_fleet("dev-a prod-a").await;
    let rollout = rig.roll_out(two_stages(json!({}), json!({"approval": true}))).await;
    rig.run().await;
    rollout.act("cancel").await.is(200);
    rig.run().await;
    let retry = rollout.retry().await;
    let refused = roll_back(&rollout, "dev").await.problem(422, "rollback_unavailable");
    mentions(&refused["detail"], &retry.id);
    retry.act("cancel").await.is(200);
    rig.run().await;
    roll_back(&rollout, "dev").await.is(202);
    retry.act("retry").await.is(409);
}

#[tokio::test]
async fn a_member_that_waited_does_not_take_back_a_later_upgrade_to_the_same_version() {
    let rig = steerable_fleet("dev-a").await;
    let rollout = rig.roll_out(order(json!([{"name": "all"}]))).await;
    rig.run().await;
    let waiting = Rollout::accepted(&rig.api, roll_back(&rollout, "all").await);
    waiting.act("pause").await.is(200);
    let id = text(&member(&rollout, "dev-a").await["upgrade"]).to_owned();
    Upgrade { api: rig.api.clone(), id }.roll_back().await;
    rig.run().await;
    rig.wait(600).await;
    rig.start_on("dev-a", json!({"version": "1.34"})).await;
    rig.run().await;

    waiting.act("resume").await.is(200);
    rig.run().await;
    mentions(&member(&waiting, "dev-a").await["blockers"][0]["message"], "already been taken back");
    assert_eq!(pools(&rig, "dev-a").await, "1.34");
}

#[tokio::test]
async fn a_members_rollback_gets_the_vendors_warnings_and_its_retry_stays_in_the_rollout() {
    let rig = fleet("").await;
    for name in ["dev-a", "dev-b"] {
        rig.add(with(steerable(eks()), json!({"name": name}))).await;
    }
    rig.allow_rollback("eks", true).await;
    let rollout = rig.roll_out(order(json!([{"name": "all", "max_parallel": 1}]))).await;
    rig.run().await;
    let plan = rollout.post("stages/all/rollback/plan", json!({})).await.is(200);
    mentions(&warning(&plan["members"][0], "nodes_not_covered"), "cannot see");

    rig.sim.fault("operation", json!({"kind": "fail", "message": "Cannot evict pod"})).await;
    let rollback = Rollout::accepted(&rig.api, roll_back(&rollout, "all").await);
    rig.run().await;
    assert_eq!(states(&rollback).await, "failed pending");
    let id = text(&member(&rollback, "dev-a").await["upgrade"]).to_owned();
    let failed = Upgrade { api: rig.api.clone(), id };
    mentions(&warning(&failed.now().await, "terraform_upgrades"), "next apply");

    rig.wait(600).await;
    let retry = failed.retry().await;
    rig.run().await;
    assert_eq!(retry.ends("succeeded").await["rollout"], json!(rollback.id));
    rollback.ends("succeeded").await;
}
