use std::time::Duration;

use super::*;
use crate::contract::assert_covers_every_vendor;

async fn refreshing() -> Rig {
    let rig =
        Rig::configured(|config| config.timing.refresh = Some(Duration::from_millis(100))).await;
    rig.add(gke()).await;
    rig
}

async fn until_status(rig: &Rig, status: &str) -> Value {
    eventually(async || rig.shop().await, |shop| shop["observed"]["status"] == status).await
}

#[tokio::test]
async fn a_cluster_with_a_step_under_way_is_left_to_its_upgrade() {
    let rig = fleet("dev-a dev-b").await;
    rig.start_on("dev-a", json!({"version": "1.34"})).await;
    rig.catch_up().await;
    rig.sql("update jobs set due_at = null; update clusters set observed_at = now() - interval '1 hour'").await;
    let refreshes = |config: &mut kratchet::config::Config| {
        (config.workers, config.timing.refresh) = (2, Some(Duration::from_mins(15)));
    };
    let _replica = rig.replica(refreshes).await.unwrap();
    let rests = "jobs where kind = 'refresh' and due_at > now() + interval '5 minutes'";
    eventually(async || rig.count(rests).await, |it| *it > 0).await;
    rig.wait(600).await;
    let has_looked_again = "jobs where kind = 'refresh' and epoch > 1 and leased_until is null";
    eventually(async || rig.count(has_looked_again).await, |it| *it > 0).await;
    assert_eq!(rig.count("clusters where tried_at is not null").await, 1);
    assert_eq!(rig.count("clusters where tried_at is not null and name = 'dev-a'").await, 0);
}

#[tokio::test]
async fn a_change_made_elsewhere_shows_up_as_drift_and_as_events_and_our_own_does_not() {
    let rig = refreshing().await;
    // Otherwise, depending on today's date, a notice of the end of support would come in between.
    rig.sql(
        "insert into support_notices select id, current_date + day, ahead
         from clusters, generate_series(-1, 91) as day, unnest(array[7, 30, 90]) as ahead on conflict do nothing",
    )
    .await;
    rig.start_to("1.34").await.ends("succeeded").await;
    rig.api.patch("/v1/clusters/shop", json!({"desired_version": "1.34"})).await.is(200);
    rig.until_polled().await;
    assert_eq!(rig.event_types("").await.last().unwrap(), "cluster.updated");
    assert!(!rig.event_types("").await.contains(&"cluster.changed".into()));

    rig.sim.change("shop", json!({"version": "1.35.1-gke.200"})).await;
    eventually(async || rig.shop().await, |shop| shop["drift"] == "ahead").await;
    rig.sim.http.delete("/_sim/clusters/shop/node-pools/jobs").await.ok();
    rig.until_polled().await;
    let events = rig.api.get("/v1/events?cluster=shop").await.is(200);
    let last = &events["items"].as_array().unwrap().last_chunk::<3>().unwrap();
    assert_eq!(
        column(&json!(last), "type"),
        ["cluster.changed", "cluster.drift_changed", "cluster.changed"]
    );
    assert_eq!(
        last[0]["data"]["changes"],
        json!([{"what": "control plane version", "from": "1.34.2-gke.700", "to": "1.35.1-gke.200"}])
    );
    mentions(&last[2]["message"], "pool jobs was removed");
    assert_eq!(rig.writes().await, 3, "drift starts nothing");
}

#[tokio::test]
async fn a_cluster_that_is_unreachable_replaced_or_gone_is_marked_and_kept() {
    let rig = refreshing().await;
    rig.sim.lasting_fault("read", json!({"kind": "status", "status": 500})).await;
    let lost = until_status(&rig, "unreachable").await;
    assert_eq!(lost["observed"]["control_plane"]["version"], "1.33.4-gke.900");
    rig.sim.until_polled().await;
    assert_eq!(rig.shop().await["observed"]["lost_since"], lost["observed"]["lost_since"]);
    rig.sim.clear_faults().await;
    assert_eq!(until_status(&rig, "ready").await["observed"]["lost_since"], json!(null));

    rig.sim.act("/clusters/shop/recreate", json!({})).await;
    until_status(&rig, "replaced").await;
    rig.ask(json!({"version": "1.34"})).await.problem(409, "cluster_replaced");
    assert_eq!(
        rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200)["observed"]["status"],
        "ready"
    );

    rig.sim.http.delete("/_sim/clusters/shop").await.ok();
    until_status(&rig, "gone").await;
    assert_eq!(
        column(&rig.api.get("/v1/clusters?status=gone").await.is(200)["items"], "name"),
        ["shop"]
    );
    let events = rig.event_types("cluster=shop").await.join(" ").replace("cluster.", "");
    assert_eq!(events, "registered lost found lost replaced lost");
}

#[tokio::test]
async fn after_downtime_an_accounts_clusters_are_read_one_by_one_over_the_interval() {
    let rig = fleet("dev-a dev-b dev-c").await;
    rig.wait(3600).await;
    let hour_old = "clusters where observed_at < now() - interval '59 minutes'";
    let replica =
        rig.replica(|config| config.timing.refresh = Some(Duration::from_mins(15))).await.unwrap();
    eventually(async || rig.count("jobs").await, |jobs| *jobs == 1).await;
    let work = async || {
        while let Some(job) = replica.engine.claim(1).await.unwrap().pop() {
            replica.engine.work(job).await;
        }
    };
    for left in [2, 1, 0] {
        work().await;
        rig.wait(200).await;
        work().await;
        assert_eq!(rig.count(hour_old).await, left);
        rig.wait(110).await;
    }
}

#[tokio::test]
async fn clusters_are_shown_filtered_and_counted_by_support_and_auto_upgrade() {
    let rig = Rig::new().await;
    let dates = json!({"standard": "2991-02-03", "extended": "2992-02-03"});
    let fleet = [
        with(aks(), json!({"name": "aks-auto", "upgrade_channel": "stable"})),
        with(
            aks(),
            json!({"name": "aks-images", "upgrade_channel": "node-image", "stopped": true}),
        ),
        with(digitalocean(), json!({"name": "digitalocean", "auto_upgrade": true})),
        with(
            eks(),
            json!({"name": "eks", "support_ends": {"1.33": dates}, "support_type": "STANDARD"}),
        ),
        with(gke(), json!({"name": "gke", "support_ends": ["2990-01-31T00:00:00Z", "2990-11-30"]})),
        with(ovh(), json!({"name": "ovh", "update_policy": "NEVER_UPDATE"})),
        with(
            scaleway(),
            json!({"name": "scaleway", "support_ends": {"1.33": {"deprecated": "2993-01-04", "end_of_life": "2993-03-04"}}}),
        ),
        with(volcengine(), json!({"name": "volcengine"})),
        with(vultr(), json!({"name": "vultr", "version": "v1.24.3+2", "labels": {"env": "lab"}})),
    ];
    assert_covers_every_vendor(fleet.iter().map(|it| text(&it["vendor"])));
    let mut shown = Vec::new();
    for cluster in fleet {
        let Value::Object(it) = rig.add(cluster).await else { panic!() };
        let support = &it["support"];
        shown.push(
            format!(
                "{} {} {} {}",
                support["ends"], support["ended"], support["source"], it["auto_upgrades"]
            )
            .replace('"', ""),
        );
    }
    let want = [
        "2026-06-28 true upstream true",
        "2026-06-28 true upstream false",
        "2026-06-28 true upstream true",
        "2991-02-03 false vendor true",
        "2990-01-31 false vendor true",
        "2026-06-28 true upstream false",
        "2993-03-04 false vendor false",
        "2026-02-28 true upstream false",
        "null true upstream false",
    ];
    assert_eq!(shown, want);

    let names = async |query: &str| {
        column(&rig.api.get(&format!("/v1/clusters?{query}")).await.is(200)["items"], "name")
    };
    assert_eq!(names("support_ends_before=2026-06-28").await, ["volcengine", "vultr"]);
    assert_eq!(
        names("support_ends_before=2991-01-01&auto_upgrades=TRUE").await,
        ["aks-auto", "digitalocean", "gke"]
    );
    assert_eq!(names("status=stopped&auto_upgrades=false").await, ["aks-images"]);

    rig.api.patch("/v1/clusters/gke", json!({"desired_version": "1.34"})).await.is(200);
    rig.start_on("eks", json!({"version": "1.34", "not_before": "2999-01-01T00:00:00Z"})).await;
    let summary = json!({
        "clusters": 9, "half_upgraded": 0, "by_version": {"1.24": 1, "1.32": 1, "1.33": 7}, "by_drift": {"behind": 1, "none": 8},
        "by_vendor": {"aks": 2, "digitalocean": 1, "eks": 1, "gke": 1, "ovh": 1, "scaleway": 1, "volcengine": 1, "vultr": 1},
        "by_status": {"ready": 8, "stopped": 1}, "by_support": {"standard": 3, "none": 6},
        "past_support": 6, "auto_upgrades": 4, "upgrading": 1,
    });
    assert_eq!(rig.api.get("/v1/summary").await.is(200), summary);
    let lab = rig.token(json!({"name": "lab", "roles": ["viewer"], "selector": "env=lab"})).await;
    assert_eq!(lab.get("/v1/summary").await.is(200)["by_vendor"], json!({"vultr": 1}));

    rig.start_on("gke", json!({"version": "1.34"})).await.ends("succeeded").await;
    let support = rig.api.get("/v1/clusters/gke").await.is(200)["support"].take();
    assert_eq!(
        [&support["ends"], &support["source"]],
        ["2990-01-31", "vendor"],
        "the vendor's date is read again for 1.34"
    );
}

#[tokio::test]
async fn byteplus_has_a_calendar_of_its_own() {
    let rig = Rig::new().await;
    let mut account = rig.sim.account("volcengine").await;
    account["settings"]["brand"] = json!("BytePlus");
    let support = rig.add_through(account, volcengine()).await["support"].take();
    assert_eq!([&support["ends"], &support["source"]], ["2028-04-01", "vendor"]);
}

#[tokio::test]
async fn a_refresh_that_finds_no_change_still_corrects_what_was_derived_from_the_cluster() {
    let rig = refreshing().await;
    rig.api.patch("/v1/clusters/shop", json!({"desired_version": "1.34"})).await.is(200);
    for wrong in ["drift = 'in_sync'", "support_ends = '2001-01-01'"] {
        rig.sql(&format!("update clusters set {wrong}")).await;
        let still_wrong = format!("clusters where {wrong}");
        eventually(async || rig.count(&still_wrong).await, |it| *it == 0).await;
    }
    assert_eq!(rig.shop().await["drift"], "behind");
}
