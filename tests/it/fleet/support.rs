//! Standard support, paid extended support and none.

use chrono::TimeDelta;

use super::*;

/// An EKS cluster whose two kinds of support end so many days from today.
fn ending(name: &str, standard: i64, extended: i64, changes: Value) -> Value {
    let day = |days: i64| Utc::now().date_naive() + TimeDelta::days(days);
    let dates = json!({"standard": day(standard), "extended": day(extended)});
    let version = text(&changes["version"]);
    let cluster = json!({"name": name, "offered": [], "support_ends": {version: dates}});
    with(with(eks(), cluster), changes.clone())
}

#[tokio::test]
async fn clusters_are_shown_filtered_counted_and_sorted_by_their_kind_of_support() {
    let rig = Rig::new().await;
    let fleet = [
        ending("a-standard", 200, 565, json!({"version": "1.34"})),
        ending("b-extended", -335, 30, json!({"version": "1.32"})),
        ending("c-expired", -400, -35, json!({"version": "1.31"})),
        ending("d-declined", -335, 30, json!({"version": "1.32", "support_type": "STANDARD"})),
        ending("e-extended", -335, 30, json!({"version": "1.32"})),
        with(vultr(), json!({"name": "f-future", "version": "v1.99.0+1", "offered": []})),
    ];
    for cluster in fleet {
        rig.add(cluster).await;
    }
    let list = async |query: &str| rig.api.get(&format!("/v1/clusters?{query}")).await.is(200);

    let (mut sorted, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = list(&format!("sort=days_left&limit=1{cursor}")).await;
        let Value::Object(it) = &page["items"][0] else { panic!("{page}") };
        // The date may change while the test runs.
        let tens = it["support"]["days_left"].as_i64().map(|days| (days + 1).div_euclid(10));
        sorted
            .push(format!("{} {} {tens:?}", it["name"], it["support"]["status"]).replace('"', ""));
        let Some(next) = page["next_cursor"].as_str() else { break };
        cursor = format!("&cursor={next}");
    }
    let want = [
        "d-declined none Some(-34)",
        "c-expired none Some(-4)",
        "b-extended extended Some(3)",
        "e-extended extended Some(3)",
        "a-standard standard Some(20)",
        "f-future null None",
    ];
    assert_eq!(sorted, want);
    rig.api.get(&format!("/v1/clusters?{cursor}")).await.invalid("/cursor", "another sort");

    let names = async |query| column(&list(query).await["items"], "name").join(" ");
    assert_eq!(names("support=standard").await, "a-standard");
    assert_eq!(names("support=Extended").await, "b-extended e-extended");
    assert_eq!(names("support=none").await, "c-expired d-declined");
    assert_eq!(names("support=unknown").await, "f-future");
    assert_eq!(
        rig.api.get("/v1/summary").await.is(200)["by_support"],
        json!({"standard": 1, "extended": 2, "none": 2, "unknown": 1})
    );
}

#[tokio::test]
async fn gkes_extended_channel_and_akss_long_term_plan_count_as_extended_support() {
    let rig = Rig::new().await;
    let dates = ["2020-01-31", "2990-11-30"];
    let is_long_term_over = Utc::now() >= time(&json!("2027-08-01T00:00:00Z"));
    let cases = [
        (gke(), json!({"name": "a", "support_ends": dates, "channel": "EXTENDED"}), "extended"),
        (gke(), json!({"name": "b", "support_ends": dates, "channel": "REGULAR"}), "none"),
        (
            aks(),
            json!({"name": "c", "support_plan": "AKSLongTermSupport"}),
            if is_long_term_over { "none" } else { "extended" },
        ),
        (aks(), json!({"name": "d"}), "none"),
    ];
    for (cluster, changes, status) in cases {
        let cluster = rig.add(with(cluster, changes)).await;
        assert_eq!(cluster["support"]["status"], status, "{cluster}");
    }
}
