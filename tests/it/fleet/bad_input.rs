use super::*;

#[tokio::test]
async fn a_bad_rollout_is_refused_at_its_field_in_a_plan_a_start_and_a_policy() {
    let rig = fleet("dev-a prod-a").await;
    let stage = |fields| json!({"stages": [with(json!({"name": "one"}), fields)]});
    let upgrade = |fields| json!({"upgrade": with(json!({"version": "1.34"}), fields)});
    let cases = [
        (json!({"selector": "env in (dev"}), "/selector", "cannot read"),
        (json!({"selector": " "}), "/selector", "write *"),
        (json!({"selector": "env=Prod"}), "/selector", "matches no cluster"),
        (json!({"name": "q 1"}), "/name", "is not a name"),
        (json!({"stages": []}), "/stages", "1 to 50"),
        (json!({"stages": vec![json!({"name": "a"}); 51]}), "/stages", "1 to 50"),
        (json!({"stages": [{"name": "one"}, {"name": " ONE"}]}), "/stages/1/name", "named one too"),
        (
            json!({"stages": [{"name": "all"}, {"name": "dev", "selector": "env=dev"}]}),
            "/stages/1/selector",
            "earlier stage",
        ),
        (stage(json!({"selector": ""})), "/stages/0/selector", "write *"),
        (stage(json!({"selector": "env=qa"})), "/stages/0/selector", "matches none"),
        (stage(json!({"max_parallel": 0})), "/stages/0/max_parallel", "from 1"),
        (stage(json!({"max_parallel": 0.5})), "/stages/0/max_parallel", "whole number"),
        (stage(json!({"max_parallel": "101%"})), "/stages/0/max_parallel", "100%"),
        (stage(json!({"max_failures": -1})), "/stages/0/max_failures", "-1"),
        (stage(json!({"soak": 48})), "/stages/0/soak", "48h"),
        (stage(json!({"soak": "48"})), "/stages/0/soak", "not a duration"),
        (stage(json!({"soak": "9999y"})), "/stages/0/soak", "365d"),
        (stage(json!({"aproval": true})), "/stages/0/aproval", "unknown field"),
        (
            stage(json!({"one_at_a_time_by": "regoin"})),
            "/stages/0/one_at_a_time_by",
            "has the label regoin",
        ),
        (stage(json!({"gate": {}})), "/stages/0/gate/timeout", "missing"),
        (stage(json!({"gate": {"timeout": "0s"}})), "/stages/0/gate/timeout", "at least 1ms"),
        (json!({"upgrade": {}}), "/upgrade/version", "give a version"),
        (upgrade(json!({"version": 1.3})), "/upgrade/version", "quote"),
        (upgrade(json!({"plan_hash": "abc"})), "/upgrade/plan_hash", "at the top level"),
    ];
    let before = rig.dump().await;
    for (change, pointer, cause) in cases {
        let body = with(order(json!(null)), change);
        rig.api.post("/v1/rollouts/plan", body.clone()).await.invalid(pointer, cause);
        rig.api.post("/v1/rollouts", body.clone()).await.invalid(pointer, cause);
        let policy = json!({"schedule": "@daily", "time_zone": "UTC", "rollout": body});
        rig.api.put("/v1/policies/p", policy).await.invalid(&format!("/rollout{pointer}"), cause);
    }
    rig.api
        .post("/v1/rollouts", with(order(json!(null)), json!({"name": null})))
        .await
        .invalid("/name", "a name");
    assert!(rig.dump().await == before);
}

#[tokio::test]
async fn a_bad_rule_override_or_filter_is_refused_at_its_field() {
    let rig = fleet("dev-a").await;
    let window = json!({"selector": "*", "start": "21:00", "end": "05:00", "time_zone": "UTC"});
    let freeze = json!({"selector": "*", "from": "2030-01-02T00:00:00Z", "reason": "Audit"});
    let policy =
        json!({"schedule": "0 3 * * 2", "time_zone": "UTC", "rollout": order(json!(null))});
    let urgent = json!({"selector": "*", "upgrade": {"version": "1.34", "override": {"windows": true}}, "reason": "CVE"});
    let cases = [
        ("windows", &window, json!({"time_zone": "Europe/Pariss"}), "/time_zone", "IANA"),
        ("windows", &window, json!({"time_zone": "+01:00"}), "/time_zone", "IANA"),
        ("windows", &window, json!({"end": "21:00"}), "/end", "no length"),
        ("windows", &window, json!({"start": "9pm"}), "/start", "21:30"),
        ("windows", &window, json!({"start": "24:00"}), "/start", "00:00"),
        ("windows", &window, json!({"days": []}), "/days", "at least one"),
        ("windows", &window, json!({"days": ["mon", "mon-fri"]}), "/days/1", "not a day"),
        ("windows", &window, json!({"selector": ""}), "/selector", "write *"),
        ("freezes", &freeze, json!({"until": "2030-01-02T01:00:00+01:00"}), "/until", "no length"),
        ("freezes", &freeze, json!({"until": "2030-01-03"}), "/until", "RFC 3339"),
        ("freezes", &freeze, json!({"reason": " "}), "/reason", "1 to"),
        ("protections", &json!({}), json!({}), "/selector", "missing"),
        (
            "version-blocks",
            &json!({"reason": "CNI"}),
            json!({"version": "latest"}),
            "/version",
            "not a version",
        ),
        ("policies", &policy, json!({"schedule": "every Tuesday"}), "/schedule", "cron line"),
        ("policies", &policy, json!({"schedule": "0 3 ? * TUE *"}), "/schedule", "cron line"),
        ("policies", &policy, json!({"schedule": "0 25 * * *"}), "/schedule", "cron line"),
        (
            "policies",
            &policy,
            json!({"schedule": "0 3 30 2 *"}),
            "/schedule",
            "no run in the future",
        ),
        ("policies", &policy, json!({"time_zone": "Paris"}), "/time_zone", "IANA"),
        (
            "policies",
            &policy,
            json!({"rollout": urgent}),
            "/rollout/upgrade/override",
            "a policy cannot set it",
        ),
    ];
    let before = rig.dump().await;
    for (kind, rule, change, pointer, cause) in cases {
        rig.api
            .put(&format!("/v1/{kind}/x"), with(rule.clone(), change))
            .await
            .invalid(pointer, cause);
    }
    let overrides = [
        (json!({"override": {"windows": true}}), "/reason", "needs a reason"),
        (json!({"override": {}, "reason": "CVE"}), "/override", "name a freeze"),
        (
            json!({"override": {"freezes": ["incidnet"]}, "reason": "CVE"}),
            "/override/freezes/0",
            "no freeze named",
        ),
    ];
    for (fields, pointer, cause) in overrides {
        let upgrade = with(json!({"version": "1.34"}), fields);
        rig.api.post("/v1/clusters/dev-a/upgrades", upgrade.clone()).await.invalid(pointer, cause);
        let rollout = with(order(json!(null)), json!({"upgrade": upgrade}));
        rig.api.post("/v1/rollouts", rollout).await.invalid(&format!("/upgrade{pointer}"), cause);
    }
    rig.api
        .get("/v1/clusters?support_ends_before=June")
        .await
        .invalid("/support_ends_before", "not a date");
    rig.api.get("/v1/clusters?auto_upgrades=yes").await.invalid("/auto_upgrades", "true or false");
    rig.api.get("/v1/clusters/dev-a/schedule?from=soon").await.invalid("/from", "RFC 3339");
    assert!(rig.dump().await == before);
}
