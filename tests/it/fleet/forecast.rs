use super::*;

/// Minutes from Monday noon. Each member takes 25: 15 for the control plane, and 5 for each of two nodes.
async fn finish(rig: &Stepper, order: Value) -> Option<i64> {
    rig.set_clock("2027-01-04T12:00:00Z").await;
    let plan = rig.api.post("/v1/rollouts/plan", order).await.is(200);
    assert_eq!(
        plan["forecast"]["assumptions"],
        json!({"control_plane": "15m", "node": "5m", "addon": "2m", "nodes_if_unknown": 3})
    );
    let finish = Some(&plan["forecast"]["earliest_finish"]).filter(|it| !it.is_null())?;
    Some((time(finish) - time(&json!("2027-01-04T12:00:00Z"))).num_minutes())
}

#[tokio::test]
async fn the_earliest_finish_follows_limits_soaks_windows_and_freezes() {
    let rig = dated_fleet("dev-a prod-a prod-b prod-c prod-d").await;
    for (name, pair) in [("a", "eu"), ("b", "eu"), ("c", "us"), ("d", "us")] {
        rig.api
            .patch(&format!("/v1/clusters/prod-{name}"), json!({"labels": {"pair": pair}}))
            .await
            .is(200);
    }
    let with_prod = |prod| two_stages(json!({"soak": "1h"}), prod);
    assert_eq!(finish(&rig, with_prod(json!({}))).await, Some(25 + 60 + 100));
    assert_eq!(finish(&rig, with_prod(json!({"max_parallel": 4}))).await, Some(25 + 60 + 25));
    for limit in [2, 4] {
        let paired = json!({"max_parallel": limit, "one_at_a_time_by": "pair"});
        assert_eq!(finish(&rig, with_prod(paired)).await, Some(25 + 60 + 50));
    }

    // The window is too short for a second step, so each pool is rolled a day later.
    rig.put(
        "windows/brief",
        json!({"selector": "env=prod", "start": "22:00", "end": "22:10", "time_zone": "UTC"}),
    )
    .await;
    assert_eq!(finish(&rig, with_prod(json!({"max_parallel": 4}))).await, Some(34 * 60 + 10));
    rig.put("freezes/audit", json!({"selector": "*", "from": "2027-01-05T00:00:00Z", "until": "2027-01-07T00:00:00Z", "reason": "Audit"})).await;
    assert_eq!(finish(&rig, with_prod(json!({"max_parallel": 4}))).await, Some(82 * 60 + 10));
    rig.freeze("env=prod").await;
    assert_eq!(finish(&rig, with_prod(json!({}))).await, None);
}

#[tokio::test]
async fn it_names_the_members_whose_support_would_end_first() {
    let rig = dated_fleet("").await;
    rig.set_clock("2027-01-04T12:00:00Z").await;
    for env in ["dev", "prod"] {
        rig.add(with(
            cluster(env, json!({"env": env})),
            json!({"support_ends": ["2027-01-10", "2027-11-10"]}),
        ))
        .await;
    }
    let late = async |soak: &str| {
        let plan = rig
            .api
            .post("/v1/rollouts/plan", two_stages(json!({"soak": soak}), json!({})))
            .await
            .is(200);
        plan["forecast"]["past_support"].clone()
    };
    assert_eq!(late("6d").await, json!([]));
    rig.sim.change("dev", json!({"status": "STOPPING"})).await;
    assert_eq!(column(&late("7d").await, "cluster"), ["prod", "dev"], "dev is blocked");
    rig.sim.change("dev", json!({"status": null})).await;
    let late = late("7d").await;
    assert_eq!(
        (column(&late, "cluster"), column(&late, "support_ends")),
        (vec!["prod".into()], vec!["2027-01-10".into()])
    );
}
