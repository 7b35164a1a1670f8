//! Planning as a job: stored, paged, resumed after a crash, and started by id.

use std::time::Duration;

use futures_util::future::join_all;

use super::*;

impl Rig {
    pub(super) async fn ask_for_plan(&self, order: Value) -> String {
        format!(
            "/v1/rollout-plans/{}",
            text(&self.api.post("/v1/rollout-plans", order).await.is(202)["id"])
        )
    }

    pub(super) async fn start_plan(&self, plan: &str) -> Reply {
        self.api.post("/v1/rollouts", json!({"plan": plan.rsplit('/').next()})).await
    }

    async fn throttle(&self, cluster: &str) {
        let effect = json!({"kind": "status", "status": 429});
        let fault = json!({"on": "read", "cluster": cluster, "times": null, "effect": effect});
        self.sim.act("/faults", fault).await;
    }

    /// A replica with a request timeout of 4 s, so that its requests soon hand planning to the
    /// workers.
    async fn short_timeout_replica(&self) -> kratchet::server::Server {
        self.replica(|config| config.limits.time = Duration::from_secs(4)).await.unwrap()
    }
}

#[tokio::test]
async fn a_plan_is_accepted_at_once_made_by_the_workers_and_started_without_another_read() {
    let rig = fleet("dev-a prod-a prod-b").await;
    rig.sim.change("prod-b", json!({"status": "STOPPING"})).await;
    let (order, reads) = (two_stages(json!({}), json!({"approval": true})), rig.sim.reads().await);
    let plan = rig.ask_for_plan(order.clone()).await;
    let new = rig.api.get(&plan).await.is(200);
    assert_eq!(
        json!([new["ready"], new["planned"], new["total"], new["hash"]]),
        json!([false, 0, 3, null])
    );
    assert_eq!(rig.sim.reads().await, reads);
    let members = rig.api.get(&format!("{plan}/members")).await.is(200);
    assert_eq!(members["items"][0]["unplanned"], true);
    rig.start_plan(&plan).await.problem(409, "plan_not_ready");

    rig.catch_up().await;
    let ready = rig.approver().await.get(&format!("{plan}?wait=1m")).await.is(200);
    let dry_run = rig.api.post("/v1/rollouts/plan", order).await.is(200);
    assert_eq!(json!([ready["ready"], ready["planned"]]), json!([true, 3]));
    assert_eq!(
        ready["counts"],
        json!({"members": 3, "up_to_date": 0, "blocked": 1, "unknown_checks": 3})
    );
    for field in ["hash", "counts", "warnings"] {
        assert_eq!(ready[field], dry_run[field], "{field}");
    }
    assert_eq!(rig.api.get(&format!("{plan}/members")).await.is(200)["items"], dry_run["members"]);
    assert_eq!(rig.count("jobs").await, 0);

    let reads = rig.sim.reads().await;
    let started = rig.start_plan(&plan).await.is(202);
    assert_eq!((&started["plan_hash"], &started["plan"]), (&ready["hash"], &ready["id"]));
    assert_eq!(rig.sim.reads().await, reads);
    let again = rig.start_plan(&plan).await.problem(409, "plan_started");
    mentions(&again["detail"], text(&started["id"]));
    rig.run().await;
    let rollout = Rollout { api: rig.api.clone(), id: text(&started["id"]).to_owned() };
    assert_eq!(states(&rollout).await, "succeeded pending blocked");
}

#[tokio::test]
async fn a_plans_members_come_in_pages_and_by_stage_blocker_or_check() {
    let rig = fleet("dev-a prod-a prod-b").await;
    rig.sim.change("prod-b", json!({"status": "STOPPING"})).await;
    let plan = rig.ask_for_plan(two_stages(json!({}), json!({}))).await;
    rig.catch_up().await;
    let page = async |query: &str| rig.api.get(&format!("{plan}/members?{query}")).await;
    for (query, expected) in [
        ("limit=2", "dev-a prod-a"),
        ("limit=2&cursor=prod-a", "prod-b"),
        ("stage=PROD", "prod-a prod-b"),
        ("blocked=true", "prod-b"),
        ("blocked=false&stage=prod", "prod-a"),
        ("check_status=fail", "prod-b"),
        ("check_status=unknown&check=nodes_ready", "dev-a prod-a prod-b"),
        ("check_status=unknown&check=vendor_health", ""),
    ] {
        assert_eq!(
            column(&page(query).await.is(200)["items"], "cluster").join(" "),
            expected,
            "{query}"
        );
    }
    assert_eq!(page("limit=1").await.is(200)["items"][0]["labels"]["env"], "dev");
    page("stage=qa").await.invalid("/stage", "no stage");
}

#[tokio::test]
async fn a_plan_that_is_expired_changed_or_beyond_the_selector_starts_nothing() {
    let rig = fleet("dev-a prod-a").await;
    let plan = rig.ask_for_plan(two_stages(json!({}), json!({}))).await;
    rig.catch_up().await;
    let id = rig.api.get(&plan).await.is(200)["id"].take();
    let start =
        async |api: &Http, more| api.post("/v1/rollouts", with(json!({"plan": id}), more)).await;

    let dev = rig.token(json!({"name": "dev", "roles": ["operator"], "selector": "env=dev"})).await;
    let qa = rig.token(json!({"name": "qa", "roles": ["operator"], "selector": "env=qa"})).await;
    start(&dev, json!({})).await.problem(403, "forbidden");
    start(&qa, json!({})).await.problem(404, "not_found");
    start(&rig.approver().await, json!({})).await.problem(403, "forbidden");
    start(&rig.api, json!({"plan_hash": "0123"})).await.problem(422, "stale_plan");
    start(&rig.api, json!({"selector": "*"}))
        .await
        .invalid("/selector", "the stored plan already sets");
    dev.delete(&plan).await.problem(403, "forbidden");

    let part = dev.get(&plan).await.is(200);
    assert_eq!(
        json!([part["total"], part["counts"]["members"], part["stages"][1]["members"]]),
        json!([1, 1, 0])
    );
    assert!(!part.to_string().contains("prod-a"), "{part:#}");
    assert_eq!(
        column(&dev.get(&format!("{plan}/members")).await.is(200)["items"], "cluster"),
        ["dev-a"]
    );

    rig.wait(24 * 3600 + 1).await;
    start(&rig.api, json!({})).await.problem(409, "plan_expired");
    rig.run().await;
    assert_eq!((rig.count("rollouts").await, rig.writes().await), (0, 0));

    rig.wait(24 * 3600).await;
    let _pruning = rig.replica(|_| {}).await.unwrap();
    eventually(async || rig.count("plan_members").await, |left| *left == 0).await;
    rig.api.get(&plan).await.problem(404, "not_found");
}

#[tokio::test]
async fn of_two_requests_that_start_one_plan_only_one_does() {
    let rig = fleet("dev-a").await;
    let plan = rig.ask_for_plan(order(json!(null))).await;
    rig.catch_up().await;
    let id = rig.api.get(&plan).await.is(200)["id"].take();
    let start = |name| rig.api.post("/v1/rollouts", json!({"plan": id, "name": name}));
    let mut statuses: Vec<_> =
        join_all(["one", "two"].map(start)).await.iter().map(|it| it.status).collect();
    statuses.sort();
    assert_eq!((statuses, rig.count("rollouts").await), (vec![202, 409], 1));
}

#[tokio::test]
async fn a_throttled_member_is_waited_for_and_never_blocked() {
    let rig = fleet("dev-a dev-b").await;
    rig.throttle("dev-b").await;
    let plan = rig.ask_for_plan(order(json!(null))).await;
    for _ in 0..3 {
        rig.catch_up().await;
        rig.wait(600).await;
    }
    let waiting = rig.api.get(&plan).await.is(200);
    assert_eq!(
        json!([waiting["ready"], waiting["planned"], waiting["wait"]["code"]]),
        json!([false, 1, "vendor_throttled"])
    );

    rig.sim.clear_faults().await;
    rig.catch_up().await;
    let ready = rig.api.get(&plan).await.is(200);
    assert_eq!(
        json!([ready["ready"], ready["counts"]["blocked"], ready["wait"]]),
        json!([true, 0, null])
    );
}

#[tokio::test]
async fn a_503_that_asks_for_a_pause_is_throttling_too() {
    let rig = fleet("dev-a").await;
    let effect = json!({"kind": "status", "status": 503, "retry_after": 30});
    rig.sim.act("/faults", json!({"on": "read", "cluster": "dev-a", "effect": effect})).await;
    let plan = rig.ask_for_plan(order(json!(null))).await;
    rig.catch_up().await;
    assert_eq!(rig.api.get(&plan).await.is(200)["wait"]["code"], "vendor_throttled");
    rig.wait(31).await;
    rig.catch_up().await;
    assert_eq!(rig.api.get(&plan).await.is(200)["counts"]["blocked"], 0);
}

#[tokio::test]
async fn a_worker_that_dies_while_it_plans_loses_only_the_members_in_hand() {
    let rig = fleet("dev-a dev-b").await;
    let hold = json!({"on": "read", "cluster": "dev-b", "effect": {"kind": "hold"}});
    rig.sim.act("/faults", hold).await;
    let plan = rig.ask_for_plan(order(json!(null))).await;
    let planned = async || rig.api.get(&plan).await.is(200)["planned"].take();
    let is_half_done = async || drop(eventually(planned, |it| *it == 1).await);
    loop {
        if let Some(worker) = rig.pass(None, is_half_done()).await {
            break worker.kill().await;
        }
    }

    rig.sim.clear_faults().await;
    // This member would be blocked if it were read again.
    rig.sim.change("dev-a", json!({"status": "STOPPING"})).await;
    rig.wait(crate::proof::stepper::LEASE + 1).await;
    rig.catch_up().await;
    let ready = rig.api.get(&plan).await.is(200);
    assert_eq!(json!([ready["ready"], ready["counts"]["blocked"]]), json!([true, 0]));
}

#[tokio::test]
async fn a_rollout_that_outlasts_its_request_is_accepted_and_writes_only_once_its_hash_holds() {
    let rig = fleet("dev-a dev-b").await;
    let hash = rig.api.post("/v1/rollouts/plan", order(json!(null))).await.is(200)["hash"].take();
    rig.throttle("dev-b").await;
    let replica = rig.short_timeout_replica().await;
    let (api, approved) = (admin_of(&replica), json!([{"name": "all", "approval": true}]));
    let ask = |more| api.post("/v1/rollouts", with(order(json!(null)), more));
    let (dry_run, good, stale, cancelled) = tokio::join!(
        api.post("/v1/rollouts/plan", order(json!(null))),
        ask(json!({"plan_hash": hash})),
        ask(json!({"name": "stale", "plan_hash": "0123"})),
        ask(json!({"name": "cancelled", "stages": approved})),
    );
    mentions(&dry_run.problem(503, "request_timeout")["detail"], "/v1/rollout-plans");
    let [good, stale, cancelled] =
        [good, stale, cancelled].map(|it| Rollout::accepted(&rig.api, it));
    rig.run().await;
    assert_eq!(state_and_code(&good).await, "waiting planning");
    assert_eq!((states(&good).await.as_str(), rig.writes().await), ("pending pending", 0));
    let early = cancelled.as_seen_by(&rig.approver().await).act("stages/all/approve").await;
    mentions(&early.problem(409, "invalid_state")["detail"], "still being planned");
    let waiver = json!({"checks": ["nodes_ready"], "reason": "Agreed"});
    for (action, body) in [("members/dev-b/skip", json!({})), ("members/dev-a/waive", waiver)] {
        let refused = stale.post(action, body).await.problem(409, "invalid_state");
        mentions(&refused["detail"], "still being planned");
    }
    assert_eq!(cancelled.act("cancel").await.is(200)["state"], "cancelled");
    assert_eq!(rig.count("rollout_plans").await, 2);

    rig.sim.clear_faults().await;
    rig.wait(10).await;
    rig.run().await;
    assert_eq!(good.ends("succeeded").await["plan_hash"], hash);
    stale.fails("stale_plan").await;
    assert_eq!(states(&stale).await, "cancelled cancelled");
    stale.act("retry").await.problem(409, "invalid_state");
    assert_eq!(rig.writes().await, 4);
}

#[tokio::test]
async fn a_retry_leaves_a_throttled_member_to_the_workers() {
    let rig = fleet("dev-a prod-a").await;
    rig.sim.change("dev-a", json!({"status": "STOPPING"})).await;
    let rollout = rig.roll_out(two_stages(json!({}), json!({}))).await;
    rig.sim.change("dev-a", json!({"status": null})).await;
    rig.throttle("dev-a").await;
    let replica = rig.short_timeout_replica().await;
    rollout.as_seen_by(&admin_of(&replica)).act("retry").await.is(202);
    rig.run().await;
    assert_eq!(
        (state_and_code(&rollout).await.as_str(), rig.writes().await),
        ("waiting planning", 0)
    );

    rig.sim.clear_faults().await;
    rig.wait(10).await;
    rig.run().await;
    rollout.ends("succeeded").await;
}

#[tokio::test]
async fn a_policy_runs_however_long_its_plan_takes() {
    let rig = fleet("dev-a dev-b").await;
    rig.throttle("dev-b").await;
    let policy = json!({"schedule": "@daily", "time_zone": "UTC", "rollout": order(json!(null))});
    rig.put("policies/daily", policy).await;
    rig.wait(24 * 3600).await;
    rig.catch_up().await;
    let id = rig.api.get("/v1/policies/daily").await.is(200)["last_run"]["rollout"].take();
    let rollout = Rollout { api: rig.api.clone(), id: text(&id).to_owned() };
    rig.wait(3600).await;
    rig.catch_up().await;
    assert_eq!(state_and_code(&rollout).await, "waiting planning");

    rig.sim.clear_faults().await;
    rig.wait(10).await;
    rig.run().await;
    rollout.ends("succeeded").await;
    let events = rig.event_types(&format!("rollout={}", rollout.id)).await;
    assert_eq!(events[..2], ["rollout.created", "rollout.planned"]);
}

#[tokio::test]
async fn many_rollouts_posted_at_once_are_all_accepted() {
    let rig = fleet("dev-a dev-b dev-c dev-d").await;
    let ask = |n| {
        rig.api.post("/v1/rollouts", with(order(json!(null)), json!({"name": format!("r{n}")})))
    };
    for reply in join_all((0..50).map(ask)).await {
        assert_eq!(reply.is(202)["stages"][0]["counts"]["pending"], 4);
    }
}

#[tokio::test]
async fn a_discovery_leaves_what_is_throttled_to_the_workers() {
    // OVH's list has only ids, so even a cluster's name has to wait for the throttled read.
    let discovers = async |cluster: Value, is_named: bool| {
        let rig = Stepper::new().await;
        rig.add(cluster.clone()).await;
        for name in ["new-a", "new-b"] {
            rig.sim.act("/clusters", with(cluster.clone(), json!({"name": name}))).await;
        }
        rig.throttle("new-b").await;
        let account = rig.sim.account(text(&cluster["vendor"])).await["name"].take();
        let (account, replica) = (text(&account), rig.short_timeout_replica().await);
        let (discover, late) =
            (format!("/v1/accounts/{account}/discover"), format!("{account}.new-b"));
        let found =
            admin_of(&replica).post(&discover, json!({"labels": {"team": "shop"}})).await.is(200);
        assert_eq!(column(&found["registered"], "name"), [format!("{account}.new-a")]);
        assert_eq!(column(&found["pending"], "name"), [if is_named { &late } else { "" }]);
        assert_eq!(found["failed"], json!([]));
        rig.catch_up().await;
        assert_eq!(rig.api.get(&discover).await.is(200)["items"], found["pending"]);

        rig.sim.clear_faults().await;
        rig.wait(10).await;
        rig.catch_up().await;
        let late = rig.api.get(&format!("/v1/clusters/{late}")).await.is(200);
        assert_eq!((&late["labels"]["team"], rig.count("jobs").await), (&json!("shop"), 0));
        assert_eq!(rig.api.get(&discover).await.is(200)["items"], json!([]));
    };
    tokio::join!(discovers(gke(), true), discovers(ovh(), false));
}
