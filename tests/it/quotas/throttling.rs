//! Throttling by the vendor, the API server or Kratchet's rate limit delays work. It never makes a
//! check pass or fail.

use std::time::Duration;

use super::*;

const FILL_EVERY_QUOTA: &str = "update quotas set free_at = now() + interval '30 min'";
const EMPTY_EVERY_QUOTA: &str = "update quotas set free_at = now()";

/// Editing the account also drops the kubeconfigs that were cached for it.
async fn use_built_in_quotas(rig: &Rig, vendor: &str) {
    rig.api.patch(&format!("/v1/accounts/sim-{vendor}"), json!({"rate_limit": null})).await.is(200);
}

async fn plan_is_throttled(rig: &Rig) {
    let plan = rig.api.post("/v1/clusters/shop/plan", json!({"version": "1.34"})).await;
    plan.problem(503, "vendor_throttled");
}

#[tokio::test]
async fn a_check_that_the_vendor_throttles_holds_the_plan_and_the_write() {
    let reads = [
        (aks(), "UserCredential"),
        (eks(), "/insights"),
        (ovh(), "/kubeconfig"),
        (vultr(), "/config"),
    ];
    for (cluster, path) in reads {
        let rig = Rig::new().await;
        let account = add_with_checks(&rig, cluster).await["account"].take();
        let upgrade = rig.start_held().await;
        let path_of_account = format!("/v1/accounts/{}", text(&account));
        rig.api.patch(&path_of_account, json!({"rate_limit": 9000})).await.is(200);
        let effect = json!({"kind": "status", "status": 429});
        let fault = json!({"on": "read", "path_contains": path, "times": null, "effect": effect});
        rig.sim.act("/faults", fault).await;
        plan_is_throttled(&rig).await;
        rig.release_held().await;
        upgrade.waits_for("vendor_throttled").await;

        rig.sim.change("shop", pinned()).await;
        rig.sim.clear_faults().await;
        upgrade.needs_attention("check_failed").await;
        assert!(rig.sim.writes("shop").await.is_empty(), "{path}");
    }
}

#[tokio::test]
async fn a_check_that_the_api_server_throttles_holds_the_plan_and_the_write() {
    let holds = async |cluster| {
        let rig = Rig::new().await;
        add_with_checks(&rig, cluster).await;
        let upgrade = rig.start_held().await;
        rig.sim
            .change("shop", json!({"kubernetes": {"throttled": ["poddisruptionbudgets"]}}))
            .await;
        rig.release_held().await;
        tokio::join!(plan_is_throttled(&rig), upgrade.waits_for("vendor_throttled"));
        assert!(rig.sim.writes("shop").await.is_empty());
        rig.sim.change("shop", json!({"kubernetes": {}})).await;
        upgrade.ends("succeeded").await;
    };
    tokio::join!(holds(gke()), holds(volcengine()));
}

#[tokio::test]
async fn a_roll_whose_kubelets_are_throttled_waits_for_them_past_the_settle_time() {
    let rig = Rig::configured(|config| config.timing.settle = Duration::from_secs(3)).await;
    add_with_checks(&rig, vultr()).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.change("shop", json!({"kubernetes": {"throttled": ["nodes"]}})).await;
    rig.sim.let_run().await;
    assert_eq!(upgrade.waits_for("vendor_throttled").await["steps"][0]["state"], "running");

    rig.sql("update intents set finished_since = now() - interval '1 hour'").await;
    rig.sim.change("shop", json!({"kubernetes": {}})).await;
    assert_eq!(upgrade.ends("succeeded").await["steps"][0]["evidence"], "nodes_verified");
}

#[tokio::test]
async fn a_step_that_waits_only_for_kratchets_rate_limit_is_not_overdue() {
    let rig = Rig::with_cluster(vultr()).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    eventually(async || rig.count("intents where answer is not null").await, |it| *it == 1).await;
    rig.sql(FILL_EVERY_QUOTA).await;
    upgrade.waits_for("vendor_throttled").await;
    rig.pass_the_deadline().await;
    rig.sql("update jobs set epoch = 1000, leased_until = null").await;
    eventually(async || rig.count("jobs where epoch > 1002").await, |it| *it == 1).await;
    assert_eq!(upgrade.now().await["state"], "waiting");

    rig.sim.advance("end").await;
    rig.sql(EMPTY_EVERY_QUOTA).await;
    upgrade.ends("succeeded").await;
}

#[tokio::test]
async fn a_full_quota_at_aks_costs_no_call_and_holds_only_its_own_region() {
    let rig = Rig::with_cluster(with(aks(), json!({"location": "westeurope"}))).await;
    rig.add(with(aks(), json!({"name": "far", "location": "eastus"}))).await;
    use_built_in_quotas(&rig, "aks").await;
    let upgrade = rig.start_held().await;
    rig.sql(&format!("{FILL_EVERY_QUOTA} where name like '% other in westeurope'")).await;
    let reads_so_far = reads_of(&rig, "/shop").await;
    rig.release_held().await;
    upgrade.waits_for("vendor_throttled").await;

    rig.start_on("far", json!({"version": "1.34"})).await.ends("succeeded").await;
    assert_eq!(reads_of(&rig, "/shop").await, reads_so_far);
    rig.sql(EMPTY_EVERY_QUOTA).await;
    upgrade.ends("succeeded").await;
}

/// The polls of the live upgrades ask for far more than OVH's 48 calls a minute.
#[tokio::test]
async fn a_pdb_that_appears_after_acceptance_blocks_the_write_on_a_saturated_quota() {
    let rig = Rig::configured(|config| config.workers = 32).await;
    rig.sim.hold_work().await;
    let mut late = Vec::new();
    for name in (0..8).map(|it| format!("late{it}")) {
        add_with_checks(&rig, with(ovh(), json!({"name": name}))).await;
        let request = json!({"version": "1.34", "not_before": "2999-01-01T00:00:00Z"});
        late.push((rig.start_on(&name, request).await, name));
    }
    for name in (0..30).map(|it| format!("live{it}")) {
        add_with_checks(&rig, with(ovh(), json!({"name": name}))).await;
        rig.start_on(&name, json!({"version": "1.34"})).await;
        rig.sim.until_writes(&name, 1).await;
    }
    use_built_in_quotas(&rig, "ovh").await;
    let are_turned_away = "upgrades where wait->>'code' = 'vendor_throttled'";
    eventually(async || rig.count(are_turned_away).await, |it| *it > 0).await;

    for (_, name) in &late {
        rig.sim.change(name, pinned()).await;
    }
    rig.release_held().await;
    // Their reads take over a minute of the quota in all, and each waits its turn among the polls.
    let blocked = async || rig.count("upgrades where error is not null").await;
    eventually_within(Duration::from_mins(10), blocked, |it| *it == 8).await;
    for (upgrade, name) in &late {
        mentions(
            &upgrade.needs_attention("check_failed").await["error"]["message"],
            "PodDisruptionBudget",
        );
        assert!(rig.sim.writes(name).await.is_empty());
    }
}
