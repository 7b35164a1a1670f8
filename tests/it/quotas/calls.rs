//! Calls as the simulator counts them, at each vendor's own poll interval.

use super::*;
use crate::contract::ALL;

/// Moves the stored times back by the time until the job is due, as if that time had passed.
/// Returns whether the open write is then at least a minute old.
const SKIP_AHEAD: &str = "
    with skip as (select greatest(min(due_at) - now(), interval '0') as by from jobs),
    j as (update jobs set due_at = due_at - by from skip),
    c as (update clusters set observed_at = observed_at - by from skip),
    i as (update intents set answered_at = answered_at - by, finished_since = finished_since - by
          from skip where settlement is null returning answered_at)
    select exists(select from i where answered_at <= now() - interval '1 min')";

async fn without_workers() -> Rig {
    let rig = Rig::configured(|config| (config.workers, config.timing.poll_interval) = (0, None));
    let rig = rig.await;
    rig.sim.hold_work().await;
    rig
}

/// The simulator delays a new EKS update by its own clock, which does not skip with ours.
fn without_update_delay(mut cluster: Value) -> Value {
    if cluster["vendor"] == "eks" {
        cluster["switches"]["update_appears"] = json!("at_once");
    }
    cluster
}

/// The reads and writes of an upgrade to 1.34, with its plan, where each operation takes a minute.
async fn calls_of_an_upgrade(rig: &Rig) -> usize {
    let before = rig.sim.reads().await;
    let upgrade = rig.start_to("1.34").await;
    while upgrade.now().await["done"] == false {
        assert!(rig.sim.reads().await < before + 3000, "{:#}", upgrade.now().await);
        if sqlx::query_scalar(SKIP_AHEAD).fetch_one(&rig.db).await.unwrap() {
            rig.sim.advance("end").await;
        }
        for job in rig.server.engine.claim(1).await.unwrap() {
            rig.server.engine.work(job).await;
        }
    }
    upgrade.ends("succeeded").await;
    (rig.sim.reads().await - before) as usize + rig.sim.writes("shop").await.len()
}

#[tokio::test]
async fn a_two_pool_upgrade_with_its_checks_stays_within_its_calls() {
    for (cluster, at_most) in
        [(aks(), 30), (gke(), 25), (eks(), 63), (ovh(), 20), (digitalocean(), 12), (scaleway(), 50)]
    {
        let rig = without_workers().await;
        add_with_checks(&rig, without_update_delay(cluster.clone())).await;
        let (before, calls) = (paths_read(&rig).await.len(), calls_of_an_upgrade(&rig).await);
        let reads = &paths_read(&rig).await[before..];
        println!("{}: {calls} calls, with these reads: {reads:#?}", cluster["vendor"]);
        assert!(calls <= at_most, "{} took {calls} calls", cluster["vendor"]);
    }
}

#[tokio::test]
async fn ten_times_the_pools_cost_at_most_ten_times_the_calls() {
    for vendor in ALL {
        let calls_with = async |pools: usize| {
            let pools = (0..pools).map(|it| json!({"name": format!("pool{it}"), "nodes": 2}));
            let rig = without_workers().await;
            let pools = json!({"node_pools": pools.collect::<Value>()});
            rig.add(without_update_delay(with((vendor.cluster)(), pools))).await;
            calls_of_an_upgrade(&rig).await
        };
        let (few, many) = (calls_with(2).await, calls_with(20).await);
        println!("{}: {few} calls with 2 pools, and {many} with 20", vendor.vendor());
        assert!(many <= few * 10, "{}: {few} calls, then {many}", vendor.vendor());
    }
}

#[tokio::test]
async fn a_pool_that_is_far_from_the_step_is_still_read_before_the_upgrade_succeeds() {
    tokio::join!(
        an_undone_pool_is_noticed(eks(), "1.33"),
        an_undone_pool_is_noticed(volcengine(), "v1.32.4-vke.1")
    );
}

async fn an_undone_pool_is_noticed(cluster: Value, old_version: &str) {
    let pools: Value = (0..6).map(|it| json!({"name": format!("pool{it}")})).collect();
    let rig = Rig::quick_to_settle(with(cluster, json!({"node_pools": pools}))).await;
    let stall = json!({"on": "operation", "node_pool": "pool5", "effect": {"kind": "stall"}});
    rig.sim.act("/faults", stall).await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 7).await;
    rig.sim.set_pool("shop", "pool3", json!({"version": old_version})).await;
    rig.sim.clear_faults().await;
    upgrade.needs_attention("step_undone").await;
}

#[tokio::test]
async fn a_rollouts_plan_reads_a_regions_lists_once_and_never_one_from_before_it() {
    let lists = [(aks(), "/kubernetesVersions"), (aks(), "/agentPools/"), (gke(), "/serverConfig")];
    for (cluster, path) in lists {
        let rig = Rig::new().await;
        for name in (0..12).map(|it| format!("shop{it}")) {
            rig.add(with(cluster.clone(), json!({"name": name}))).await;
        }
        for plans in 1..=2 {
            let order = json!({"name": "all", "selector": "*", "upgrade": {"version": "1.34"}});
            let plan = rig.api.post("/v1/rollout-plans", order).await.is(202);
            let path_of_plan = format!("/v1/rollout-plans/{}", text(&plan["id"]));
            eventually(async || rig.api.get(&path_of_plan).await.ok(), |it| it["ready"] == true)
                .await;
            assert_eq!(reads_of(&rig, path).await, plans, "{path}");
        }
    }
}

#[tokio::test]
async fn support_dates_are_read_once_for_all_clusters_on_a_minor() {
    for (cluster, path) in [(eks(), "/cluster-versions"), (gke(), "fetchClusterUpgradeInfo")] {
        let rig = Rig::with_cluster(cluster.clone()).await;
        let for_the_first = reads_of(&rig, path).await;
        let second = rig.add(with(cluster, json!({"name": "second"}))).await;
        assert_eq!(second["support"], rig.shop().await["support"]);
        assert_eq!(reads_of(&rig, path).await, for_the_first.max(1));
    }
}

#[tokio::test]
async fn a_kubeconfig_is_cached_until_it_stops_working() {
    for (cluster, path) in [
        (aks(), "UserCredential"),
        (digitalocean(), "/credentials"),
        (ovh(), "/kubeconfig"),
        (scaleway(), "/kubeconfig"),
        (vultr(), "/config"),
    ] {
        let rig = Rig::new().await;
        add_with_checks(&rig, cluster).await;
        for _ in 0..2 {
            assert_eq!(rig.plan(json!({"version": "1.34"})).await["blockers"], json!([]));
        }
        assert_eq!(reads_of(&rig, path).await, 1);

        // Its API server comes back with other certificates.
        rig.sim.change("shop", json!({"kubernetes": null})).await;
        rig.sim.change("shop", pinned()).await;
        rig.blocked(json!({"version": "1.34"}), "check_failed").await;
        assert_eq!(reads_of(&rig, path).await, 2);
    }
}

#[tokio::test]
async fn digitalocean_polls_many_upgrades_with_one_list() {
    let rig = without_workers().await;
    let mut upgrades = Vec::new();
    for name in (0..10).map(|it| format!("shop{it}")) {
        rig.add(with(digitalocean(), json!({"name": name}))).await;
        upgrades.push(rig.start_on(&name, json!({"version": "1.34"})).await);
    }
    let calls_of_a_round = async || {
        let before = rig.sim.reads().await;
        rig.sql("update jobs set due_at = now()").await;
        rig.sql("update intents set answered_at = answered_at - interval '1 min', finished_since = finished_since - interval '1 min'").await;
        for _ in &upgrades {
            for job in rig.server.engine.claim(1).await.unwrap() {
                rig.server.engine.work(job).await;
            }
        }
        rig.sim.reads().await - before
    };
    // The writes, and then each cluster's first poll.
    calls_of_a_round().await;
    assert_eq!(calls_of_a_round().await, 10);
    assert_eq!([calls_of_a_round().await, calls_of_a_round().await], [1, 1]);

    rig.sim.advance("end").await;
    for _ in 0..3 {
        calls_of_a_round().await;
    }
    for upgrade in &upgrades {
        assert_eq!(upgrade.now().await["state"], "succeeded");
    }
}
