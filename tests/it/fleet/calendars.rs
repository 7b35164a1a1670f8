use kratchet::engine::Boundary;

use super::*;

fn weeknights() -> Value {
    json!({
        "selector": "env=prod", "days": ["Mon", "tuesday", "WED", "thu", "fri"], "start": "21:00", "end": "5:00",
        "time_zone": " america/los_angeles",
    })
}

#[tokio::test]
async fn every_kind_of_rule_is_put_read_listed_and_deleted() {
    let rig = fleet("dev-a prod-a").await;
    let rollout = json!({"selector": "env=prod", "upgrade": {"version": "latest-patch"}});
    let rules = [
        ("windows", weeknights()),
        ("freezes", json!({"selector": "env=prod", "reason": "Year end"})),
        ("protections", json!({"selector": "env=prod"})),
        ("version-blocks", json!({"version": "V1.34", "selector": "env=prod", "reason": "CNI"})),
        (
            "policies",
            json!({"schedule": "0 3 * * tue", "time_zone": "Europe/Paris", "rollout": rollout}),
        ),
    ];
    for (kind, rule) in rules {
        let (path, conditional) = (format!("/v1/{kind}/One"), rig.api.with("if-match", "\"1\""));
        conditional.put(&path, rule.clone()).await.problem(412, "precondition_failed");
        let put = rig.api.put(&path, rule.clone()).await.is(200);
        assert_eq!((&put["name"], &put["matches"]), (&json!("one"), &json!(1)), "{kind}");
        assert_eq!(rig.api.get(&path).await.is(200), put);
        assert_eq!(rig.api.get(&format!("/v1/{kind}")).await.is(200)["items"], json!([put]));
        assert_eq!(conditional.put(&path, rule).await.header("etag"), "\"2\"");
        conditional.delete(&path).await.problem(412, "precondition_failed");
        rig.api.delete(&path).await.is(204);
        rig.api.get(&path).await.problem(404, "not_found");
    }
    assert!(
        rig.event_types("")
            .await
            .ends_with(&["policy.created", "policy.updated", "policy.deleted"].map(String::from))
    );
}

#[tokio::test]
async fn a_selector_matches_the_same_clusters_in_a_rule_as_in_a_list() {
    let rig = fleet("dev-a prod-a").await;
    rig.add(with(aks(), json!({"labels": {"env": "", "example.com/team": "Shop"}}))).await;
    let region = rig.shop().await["region"].take();
    let region = format!("region={}", text(&region).to_uppercase());
    let selectors = [
        "*",
        "env",
        "env=",
        "env!=dev",
        "!example.com/team",
        "example.com/team=shop",
        "example.com/team notin (Shop)",
        "env in (dev,prod),vendor=GKE",
        "account=sim-aks",
        &region,
    ];
    for selector in selectors {
        rig.freeze(selector).await;
        let listed = rig.api.get(&format!("/v1/clusters?selector={selector}")).await.is(200);
        let mut frozen = Vec::new();
        for name in ["dev-a", "prod-a", "shop"] {
            let schedule = rig.api.get(&format!("/v1/clusters/{name}/schedule")).await.is(200);
            frozen.extend((schedule["open"] == false).then_some(name));
        }
        assert_eq!(column(&listed["items"], "name"), frozen, "{selector}");
    }
}

#[tokio::test]
async fn a_schedule_shows_the_coming_slots() {
    let rig = dated_fleet("dev-a prod-a").await;
    let window = rig.put("windows/nights", weeknights()).await;
    assert_eq!(
        [&window["days"][1], &window["end"], &window["time_zone"]],
        ["tue", "05:00", "America/Los_Angeles"]
    );
    let schedule = async |cluster: &str, thursday: &str| {
        rig.api
            .get(&format!("/v1/clusters/{cluster}/schedule?from=2026-11-05T{thursday}:00-08:00"))
            .await
            .is(200)
    };
    for (thursday, is_open) in [("00:49", true), ("22:49", true), ("08:59", false)] {
        assert_eq!(schedule("prod-a", thursday).await["open"], is_open, "{thursday}");
    }
    let closed = schedule("prod-a", "08:59").await;
    assert_eq!(closed["closed_by"]["code"], "window_closed");
    assert_eq!(
        closed["slots"][0],
        json!({"start": "2026-11-06T05:00:00Z", "end": "2026-11-06T13:00:00Z"})
    );
    assert_eq!(closed["slots"][2]["start"], "2026-11-10T05:00:00Z");
    assert_eq!(
        schedule("dev-a", "08:59").await["slots"],
        json!([{"start": "2026-11-05T16:59:00Z", "end": null}])
    );
}

#[tokio::test]
async fn a_window_gates_the_start_of_each_step() {
    let rig = dated_fleet("prod-a").await;
    rig.put("windows/nights", weeknights()).await;
    rig.set_clock("2027-01-07T12:00:00-08:00").await;
    let upgrade = rig.start_on("prod-a", json!({"version": "1.34"})).await;
    rig.run().await;
    let waiting = upgrade.now().await;
    assert_eq!(
        [&waiting["wait"]["code"], &waiting["wait"]["until"]],
        ["window_closed", "2027-01-08T05:00:00Z"]
    );
    assert!(column(&waiting["warnings"], "code").contains(&"window_closed".into()));

    rig.set_clock("2027-01-07T21:00:00-08:00").await;
    rig.catch_up().await;
    assert_eq!(rig.writes().await, 1, "as the window opens");
    rig.set_clock("2027-01-08T05:00:00-08:00").await;
    rig.run().await;
    let waiting = upgrade.now().await;
    assert_eq!(column(&waiting["steps"], "state"), ["succeeded", "pending"]);
    assert_eq!(waiting["wait"]["until"], "2027-01-09T05:00:00Z");

    rig.api.patch("/v1/clusters/prod-a", json!({"labels": {"env": "dev"}})).await.is(200);
    rig.run().await;
    upgrade.ends("succeeded").await;
}

#[tokio::test]
async fn any_acknowledged_hold_stops_a_write_that_has_been_decided_on() {
    let closed = json!({"selector": "*", "days": ["sun"], "start": "1:00", "end": "2:00", "time_zone": "UTC"});
    let rules = [
        ("freezes/x", json!({"selector": "*", "reason": "INC-7"}), "waiting frozen"),
        ("windows/x", closed, "waiting window_closed"),
        ("protections/x", json!({"selector": "*"}), "waiting approval_required"),
        (
            "version-blocks/x",
            json!({"version": "1.34.2", "reason": "CNI"}),
            "needs_attention version_blocked",
        ),
    ];
    for (path, rule, want) in rules {
        let rig = dated_fleet("prod-a").await;
        rig.set_clock("2027-01-04T12:00:00Z").await;
        let upgrade = rig.start_on("prod-a", json!({"version": "1.34"})).await;
        let about_to_write =
            rig.pass(Some(Boundary::BeforeIntent), std::future::pending()).await.unwrap();
        rig.put(path, rule).await;
        about_to_write.thaw().await;
        rig.run().await;
        assert_eq!((state_and_code(&upgrade).await, rig.writes().await), (want.into(), 0));

        rig.api.delete(&format!("/v1/{path}")).await.is(204);
        rig.catch_up().await;
        assert_eq!(rig.writes().await, 1, "{path}, with no time passed");
    }
}

#[tokio::test]
async fn a_frozen_rollout_reserves_nothing_and_starts_as_the_freeze_runs_out() {
    let rig = dated_fleet("dev-a prod-a prod-b").await;
    rig.set_clock("2027-01-04T12:00:00Z").await;
    rig.put(
        "freezes/audit",
        json!({"selector": "env=dev", "until": "2027-01-05T00:00:00Z", "reason": "Audit"}),
    )
    .await;
    let rollout = rig.roll_out(order(json!(null))).await;
    rig.run().await;
    assert_eq!(
        states(&rollout).await,
        "pending succeeded succeeded",
        "it keeps no other from its turn"
    );
    let wait = rollout.now().await["wait"].take();
    assert_eq!([&wait["code"], &wait["until"]], ["frozen", "2027-01-05T00:00:00Z"]);
    assert_eq!(rig.api.get("/v1/clusters/dev-a").await.is(200)["live_upgrade"], json!(null));

    rig.set_clock("2027-01-05T00:00:00Z").await;
    rig.catch_up().await;
    assert_eq!(rig.sim.writes("dev-a").await.len(), 1);
}

#[tokio::test]
async fn a_version_block_stops_plans_upgrades_and_members_that_are_already_pinned() {
    let rig = fleet("dev-a prod-a").await;
    let rollout = rig.roll_out(two_stages(json!({"soak": "1h"}), json!({}))).await;
    rig.run().await;
    rig.put("version-blocks/cni", json!({"version": "1.34.2", "reason": "It breaks our CNI"}))
        .await;
    let through = rig.api.post("/v1/clusters/prod-a/upgrades", json!({"version": "1.35"})).await;
    mentions(&through.problem(422, "version_blocked")["detail"], "It breaks our CNI");
    let patch =
        rig.api.post("/v1/clusters/prod-a/plan", json!({"version": "latest-patch"})).await.is(200);
    assert_eq!(patch["blockers"], json!([]));

    rig.wait(3600).await;
    rig.run().await;
    rollout.fails("members_left_over").await;
    assert_eq!(member(&rollout, "prod-a").await["blockers"][0]["code"], "version_blocked");
    assert!(rig.sim.writes("prod-a").await.is_empty());
}

#[tokio::test]
async fn a_version_block_stops_a_step_that_lands_on_it_or_might() {
    let rig = Rig::new().await;
    let stale = json!({"node_pools": [{"name": "web", "image_release": "1.33.4-20250101"}]});
    for cluster in [with(eks(), stale), gke(), ovh()] {
        rig.add(with(cluster.clone(), json!({"name": cluster["vendor"]}))).await;
    }
    let (version, image) = (|it| json!({"version": it}), |it| json!({"image": it}));
    let cases = [
        ("1.34", "gke", version("1.34"), true),
        ("1.34.2", "gke", version("1.34"), true),
        ("1.34.20", "gke", version("1.34"), false),
        ("1.3", "gke", version("1.34"), false),
        ("1.33", "gke", image("Ubuntu"), false),
        ("1.34.2", "eks", version("1.34"), true),
        ("1.34.2-gke.700", "eks", version("1.34"), false),
        ("1.33.9", "ovh", version("latest-patch"), true),
        ("1.34", "ovh", version("latest-patch"), false),
        ("1.33.9", "eks", version("latest-patch"), true),
        ("1.33.9", "eks", image("1.33.9-20270101"), true),
        ("1.33.9", "eks", image("1.33.10-20270101"), false),
    ];
    for (blocked, cluster, request, stops) in cases {
        rig.put("version-blocks/cni", json!({"version": blocked, "reason": "CNI"})).await;
        let plan = rig.api.post(&format!("/v1/clusters/{cluster}/plan"), request).await.is(200);
        let want = Vec::from_iter(stops.then_some("version_blocked"));
        assert_eq!(column(&plan["blockers"], "code"), want, "{blocked} on {cluster}: {plan}");
        assert_eq!(plan["steps"] == json!([]), stops, "{blocked} on {cluster}: {plan}");
    }
}

#[tokio::test]
async fn a_freeze_says_whether_it_is_in_force() {
    let rig = Rig::new().await;
    for (until, in_force) in [("2020-01-06T00:00:00Z", false), ("2999-01-06T00:00:00Z", true)] {
        let freeze = json!({"selector": "*", "until": until, "reason": "Year end"});
        assert_eq!(rig.put("freezes/year-end", freeze).await["in_force"], in_force);
    }
}

#[tokio::test]
async fn held_work_starts_even_if_nothing_wakes_it() {
    let rig = fleet("dev-a prod-a").await;
    rig.freeze("*").await;
    rig.start_on("prod-a", json!({"version": "1.34"})).await;
    rig.roll_out(order(json!(null))).await;
    rig.catch_up().await;
    rig.sql("delete from rules").await;
    rig.wait(60).await;
    rig.catch_up().await;
    assert_eq!(rig.writes().await, 2);
}
