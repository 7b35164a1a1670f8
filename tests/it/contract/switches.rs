//! Where a vendor does not document its behaviour, the simulator has a switch, and the adapter must
//! be right under each of its values.

use std::time::Duration;

use super::Subject;
use crate::rig::*;

/// A round runs many upgrades at once. At the tests' usual poll interval they would use up the CPU.
const POLL: Duration = Duration::from_millis(400);

async fn slow_polling_rig() -> Rig {
    Rig::configured(|config| config.timing.poll_interval = Some(POLL)).await
}

/// Groups the switches' values into rounds. A round has at most one value of each switch, because
/// some switches apply to a whole account.
async fn rounds(vendor: &Subject) -> Vec<Vec<(String, String)>> {
    let all = Sim::start().await.http.get("/_sim/switches").await.ok();
    let mut rounds: Vec<Vec<_>> = Vec::new();
    for (switch, described) in all[vendor.vendor()].as_object().unwrap() {
        let values = described["values"].as_array().unwrap().iter().map(text);
        let values = values.filter(|value| !vendor.tested_separately.contains(&(switch, value)));
        for (round, value) in values.enumerate() {
            rounds.resize(rounds.len().max(round + 1), Vec::new());
            rounds[round].push((switch.clone(), value.to_owned()));
        }
    }
    assert!(rounds.len() > 1);
    rounds
}

/// A cluster for each setting, named after it, with `fault` waiting for its first upgrade.
async fn start_each(
    vendor: &Subject,
    rig: &Rig,
    round: &[(String, String)],
    fault: &Value,
) -> Vec<(String, Upgrade)> {
    let mut started = Vec::new();
    for (switch, value) in round {
        let name = format!("{switch}-{value}").to_lowercase().replace('_', "-");
        let mut cluster = with((vendor.cluster)(), json!({"name": name}));
        cluster["switches"][switch] = json!(value);
        rig.add(cluster).await;
        rig.sim.act("/faults", with(fault.clone(), json!({"cluster": name}))).await;
        let path = format!("/v1/clusters/{name}/upgrades");
        started.push((
            name,
            Upgrade::accepted(&rig.api, rig.api.post(&path, json!({"version": "1.34"})).await),
        ));
    }
    started
}

pub async fn an_upgrade_succeeds_under_every_simulator_switch(vendor: &Subject) {
    let lost_answer = json!({"on": "write", "effect": {"kind": "drop", "applied": true}});
    for round in rounds(vendor).await {
        let rig = slow_polling_rig().await;
        rig.sim.hold_work().await;
        let started = start_each(vendor, &rig, &round, &lost_answer).await;
        for (name, _) in &started {
            rig.sim.until_writes(name, 1).await;
        }
        rig.sim.advance("half").await;
        rig.until_polled().await;
        for (name, upgrade) in &started {
            assert_eq!(upgrade.now().await["steps"][0]["state"], "running", "{name}");
        }
        rig.sim.let_run().await;
        for (_, upgrade) in &started {
            vendor.arrives(&rig, upgrade, vendor.next_minor, 1).await;
        }
    }
}

pub async fn a_failure_is_no_success_under_any_simulator_switch(vendor: &Subject) {
    let failure = json!({"on": "operation", "effect": {"kind": "fail"}});
    let of_a_pool =
        (vendor.pool_writes > 0).then(|| with(failure.clone(), json!({"node_pool": "web"})));
    let rounds = rounds(vendor).await;
    for (failure, round) in of_a_pool
        .iter()
        .chain([&failure])
        .flat_map(|it| rounds.iter().map(move |round| (it, round)))
    {
        let rig = slow_polling_rig().await;
        let started = start_each(vendor, &rig, round, failure).await;
        // A deadline that passed before the pool's own write would stop the wrong step.
        let writes = if !vendor.reports_failure && failure["node_pool"] == "web" { 2 } else { 1 };
        for (name, _) in &started {
            rig.sim.until_writes(name, writes).await;
            eventually(async || rig.sim.truth(name).await, |it| it["busy"] == false).await;
        }
        if !vendor.reports_failure {
            rig.pass_the_deadline().await;
        }
        let mut retries = Vec::new();
        for (name, upgrade) in &started {
            let at_rest = upgrade.until(|it| !it["error"].is_null() || it["done"] == true).await;
            assert_ne!(at_rest["state"], "succeeded", "{name}");
            // Where the vendor reports failures, the upgrade may end by itself first.
            upgrade.resolve("fail").await;
            upgrade.ends("failed").await;
            match upgrade.act("retry").await {
                retry if retry.status == 202 => {
                    retries.push((name, Upgrade::accepted(&rig.api, retry)))
                }
                retry => {
                    let code = text(&retry.is(422)["code"]).to_owned();
                    assert!(["cluster_unhealthy", "write_unconfirmed"].contains(&&*code), "{code}");
                }
            }
        }
        // A retry must finish the work or say why it cannot. It must not report that there is
        // nothing to do.
        for (name, retry) in retries {
            let retried =
                retry.until(|it| it["done"] == true || it["wait"]["code"] == "vendor_busy").await;
            let has_arrived = rig.sim.versions(name).await == [vendor.next_minor; 3];
            assert!(has_arrived || retried["state"] != "succeeded", "{name}: {retried:#}");
            assert!(!rig.sim.writes(name).await.is_empty());
        }
    }
}
