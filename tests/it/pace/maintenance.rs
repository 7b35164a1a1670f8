//! The vendors' own windows, exclusions and channels, on the cluster and in plans.

use super::*;
use crate::proof::stepper::Stepper;

/// A rig whose clock is on Monday 4 January 2027, at `time`.
async fn on_monday(time: &str, cluster: Value) -> Stepper {
    let rig = Stepper::new().await;
    rig.change_clock(&format!("'2027-01-04T{time}Z'::timestamptz - pg_catalog.now()")).await;
    rig.add(cluster).await;
    rig
}

fn on_aks(properties: Value) -> Value {
    with(
        aks(),
        json!({"maintenance": [{"name": "aksManagedAutoUpgradeSchedule", "properties": properties}]}),
    )
}

fn on_gke(window: Value) -> Value {
    with(gke(), json!({"maintenance": {"window": window}}))
}

#[tokio::test]
async fn every_form_of_window_warns_when_the_plan_would_run_into_it_and_not_otherwise() {
    let aks_at_noon = |schedule: Value| {
        on_aks(
            json!({"maintenanceWindow": {"schedule": schedule, "startTime": "17:30", "utcOffset": "+05:30", "durationHours": 4}}),
        )
    };
    let weekly = "FREQ=WEEKLY;BYDAY=MO,TH";
    for cluster in [
        aks_at_noon(json!({"daily": {"intervalDays": 1}})),
        aks_at_noon(json!({"weekly": {"intervalWeeks": 1, "dayOfWeek": "Monday"}})),
        aks_at_noon(json!({"absoluteMonthly": {"intervalMonths": 1, "dayOfMonth": 4}})),
        aks_at_noon(
            json!({"relativeMonthly": {"intervalMonths": 1, "dayOfWeek": "Monday", "weekIndex": "First"}}),
        ),
        on_aks(json!({"timeInWeek": [{"day": "Monday", "hourSlots": [13, 12]}]})),
        with(
            digitalocean(),
            json!({"maintenance": {"day": "any", "start_time": "12:00", "duration": "4h0m0s"}}),
        ),
        with(
            scaleway(),
            json!({"auto_upgrade": true, "maintenance": {"day": "monday", "start_hour": 12}}),
        ),
        on_gke(json!({"dailyMaintenanceWindow": {"startTime": "12:00", "duration": "PT4H0M0S"}})),
        on_gke(
            json!({"recurringWindow": {"window": {"startTime": "2024-03-01T12:00:00Z", "endTime": "2024-03-01T18:00:00Z"}, "recurrence": weekly}}),
        ),
        on_gke(
            json!({"recurringMaintenanceWindow": {"windowStartTime": {"hours": 12}, "windowDuration": "14400s", "recurrence": weekly}}),
        ),
    ] {
        let rig = on_monday("11:50:00", cluster.clone()).await;
        let plan = rig.plan(json!({"version": "1.34"})).await;
        assert!(
            warning(&plan, "vendor_window")
                .as_str()
                .is_some_and(|it| it.contains("2027-01-04 12:00 UTC")),
            "{cluster}"
        );
        let later =
            rig.plan(json!({"version": "1.34", "not_before": "2027-01-04T19:00:00Z"})).await;
        assert_eq!(warning(&later, "vendor_window"), Value::Null, "{cluster}");
        assert!(
            rig.shop().await["maintenance"]["windows"][0]["next_start"].is_string(),
            "{cluster}"
        );
    }
}

#[tokio::test]
async fn an_exclusion_shows_on_the_cluster_and_warns_that_it_does_not_stop_kratchet() {
    let excluded = json!({"startTime": "2027-01-01T00:00:00Z", "endTime": "2027-01-05T00:00:00Z"});
    let dates = json!({
        "schedule": {"daily": {"intervalDays": 1}}, "startTime": "20:00", "durationHours": 4,
        "notAllowedDates": [{"start": "2027-01-01", "end": "2027-01-04"}],
    });
    for (cluster, channels) in [
        (
            with(
                on_gke(json!({"maintenanceExclusions": {"sale": excluded}})),
                json!({"channel": "REGULAR"}),
            ),
            json!({"releaseChannel": "REGULAR"}),
        ),
        (on_aks(json!({"maintenanceWindow": dates})), json!({"nodeOSUpgradeChannel": "NodeImage"})),
    ] {
        let rig = on_monday("10:00:00", cluster).await;
        let shown = &rig.shop().await["maintenance"];
        assert_eq!(
            (&shown["channels"], &shown["exclusions"][0]["until"]),
            (&channels, &json!("2027-01-05T00:00:00Z"))
        );
        mentions(
            &warning(&rig.plan(json!({"version": "1.34"})).await, "vendor_exclusion"),
            "create a freeze",
        );
        let order = json!({"name": "q1", "selector": "*", "upgrade": {"version": "1.34"}});
        mentions(
            &warning(&rig.api.post("/v1/rollouts/plan", order).await.is(200), "vendor_exclusion"),
            ": 1.",
        );
        rig.wait(24 * 3600).await;
        assert_eq!(
            warning(&rig.plan(json!({"version": "1.34"})).await, "vendor_exclusion"),
            Value::Null
        );
    }
}

#[tokio::test]
async fn windows_that_cannot_be_read_or_understood_warn_and_block_nothing() {
    let rig =
        Rig::with_cluster(on_aks(json!({"maintenanceWindow": {"schedule": {"lunar": {}}}}))).await;
    let unknown =
        async || warning(&rig.plan(json!({"version": "1.34"})).await, "vendor_window_unknown");
    mentions(&unknown().await, "aksManagedAutoUpgradeSchedule");

    let denied = json!({"kind": "status", "status": 403});
    rig.sim.act("/faults", json!({"on": "read", "times": null, "path_contains": "maintenanceConfigurations", "effect": denied})).await;
    mentions(&unknown().await, "any that the cluster has");
    let shown = &rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200)["maintenance"];
    assert!(shown["windows"].is_null() && shown["error"].is_string(), "{shown}");
    rig.start_to("1.34").await.ends("succeeded").await;
}
