//! A rollout over ten clusters on each vendor, with real workers on several replicas.
//! docs/campaign.md goes through the same events.

use super::*;
use crate::contract::{ALL, one_cluster_per_vendor};

/// The most upgrades of one stage that were live at once, among clusters that have the same value
/// of `label`.
async fn most_at_once(rig: &Rig, env: &str, label: &str) -> i64 {
    let most = "with spans as (select u.created_at, finished_at, labels ->> $2 as alike from upgrades u join clusters c on c.id = cluster_id
                               where rollout_id is not null and labels ->> 'env' = $1)
                select max((select count(*) from spans b where b.alike = a.alike and b.created_at <= a.created_at and a.created_at < b.finished_at))
                from spans a";
    sqlx::query_scalar(most).bind(env).bind(label).fetch_one(&rig.db).await.unwrap()
}

async fn until_counted(rollout: &Rollout, stage: usize, state: &str, at_least: u64) {
    rollout.until(|it| it["stages"][stage]["counts"][state].as_u64() >= Some(at_least)).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_rollout_on_every_vendor_survives_a_stuck_drain_a_freeze_and_a_crash() {
    let rig = Rig::configured(|config| config.workers = 0).await;
    let doomed = rig.replica(|config| config.workers = 8).await.unwrap();
    let mut names = Vec::new();
    for base in one_cluster_per_vendor() {
        for (env, count) in [("dev", 2), ("staging", 3), ("prod", 5)] {
            for index in 1..=count {
                let name = format!("{env}-{}-{index}", text(&base["vendor"]));
                let labels = json!({"team": "shop", "env": env, "region_pair": base["vendor"]});
                rig.add(with(
                    base.clone(),
                    json!({"name": name, "labels": labels, "node_pools": [{"name": "web"}]}),
                ))
                .await;
                names.push(name);
            }
        }
    }
    rig.sim.change("staging-aks-3", json!({"stopped": true})).await;
    rig.put("protections/prod", json!({"selector": "env=prod"})).await;
    let (operator, board) =
        (rig.token(json!({"name": "platform", "roles": ["operator"]})).await, rig.approver().await);

    let order = json!({
        "name": "q1", "selector": "team=shop", "upgrade": {"version": "1.34"}, "reason": "CHG-1042",
        "stages": [
            {"name": "canary", "selector": "env=dev", "max_parallel": 6, "soak": "1s", "gate": {"timeout": "1h"}},
            {"name": "staging", "selector": "env=staging", "max_parallel": "50%"},
            {"name": "prod", "selector": "env=prod", "max_parallel": 5, "approval": true, "one_at_a_time_by": "region_pair"},
        ],
    });
    let plan = operator.post("/v1/rollouts/plan", order.clone()).await.is(200);
    assert_eq!(
        (plan["members"].as_array().unwrap().len(), &plan["stages"][1]["blocked"]),
        (names.len(), &json!(1))
    );
    let rollout = Rollout::accepted(
        &operator,
        operator.post("/v1/rollouts", with(order, json!({"plan_hash": plan["hash"]}))).await,
    );

    // The canary ends. Meanwhile someone else upgrades one cluster, and a drain on another is set to stick.
    until_counted(&rollout, 0, "succeeded", 6).await;
    rollout.waits_for("awaiting_verdict").await;
    rig.sim.change("staging-gke-2", json!({"version": "1.34.2-gke.700"})).await;
    rig.sim.set_pool("staging-gke-2", "web", json!({"version": "1.34.2-gke.700"})).await;
    let stuck =
        json!({"kind": "fail", "message": "Reached max retries while trying to evict pods"});
    rig.sim.act("/faults", json!({"on": "operation", "cluster": "staging-eks-1", "node_pool": "web", "effect": stuck})).await;
    rollout.post("stages/canary/verdict", json!({"result": "pass"})).await.is(200);

    rollout.needs_attention("failure_budget_exceeded").await;
    mentions(&member(&rollout, "staging-eks-1").await["error"]["vendor_message"], "evict pods");
    rollout.act("members/staging-eks-1/retry").await.is(202);
    until_counted(&rollout, 1, "succeeded", 12).await;
    rollout.waits_for("approval_required").await;

    // An incident freezes production, which is then approved. One urgent patch goes through.
    rig.freeze("env=prod").await;
    let approved = rollout
        .as_seen_by(&board)
        .post("stages/prod/approve", json!({"plan_hash": plan["hash"]}))
        .await
        .is(200);
    assert_eq!(approved["wait"]["code"], "frozen");
    let before_the_patch = rig.writes().await;
    let urgent =
        json!({"version": "latest-patch", "override": {"freezes": ["incident"]}, "reason": "CVE"});
    let patch = Upgrade::accepted(
        &operator,
        operator.post("/v1/clusters/prod-gke-1/upgrades", urgent).await,
    );
    patch.waits_for("approval_required").await;
    patch.as_seen_by(&board).act("approve").await.is(200);
    patch.ends("succeeded").await;
    assert_eq!(
        (rig.writes().await, state_and_code(&rollout).await),
        (before_the_patch + 2, "waiting frozen".into())
    );

    // Halfway through production, the only replica with workers dies in the middle of its passes.
    rig.thaw().await;
    until_counted(&rollout, 2, "succeeded", 7).await;
    until_counted(&rollout, 2, "succeeded", 15).await;
    // The vendors' operations are stalled first, so that the crash interrupts no write. On OVH and
    // Vultr, an interrupted write would correctly make the upgrade need attention.
    rig.sim.hold_work().await;
    let is_between_writes = async || {
        let watching =
            "intents where settlement is null and answer ? 'accepted' and finished_since is null";
        (rig.count("upgrades where outcome is null").await, rig.count(watching).await)
    };
    for _ in 0..3 {
        rig.sim.until_polled().await;
        eventually(is_between_writes, |(live, watching)| *live > 0 && live == watching).await;
    }
    rig.sim.lasting_fault("read", json!({"kind": "hold"})).await;
    eventually(async || rig.sim.held().await, |held| *held > 0).await;
    drop(doomed);
    let _heirs = [
        rig.replica(|it| it.workers = 4).await.unwrap(),
        rig.replica(|it| it.workers = 4).await.unwrap(),
    ];
    rig.sim.clear_faults().await;
    rig.sim.let_run().await;
    until_counted(&rollout, 2, "succeeded", 22).await;

    rollout.fails("members_left_over").await;
    rig.sim.change("staging-aks-3", json!({"stopped": false})).await;
    rollout.retry().await.ends("succeeded").await;

    for name in &names {
        let versions = rig.sim.versions(name).await;
        assert!(
            versions.iter().all(|it| it.trim_start_matches('v').starts_with("1.34")),
            "{name}: {versions:?}"
        );
        let applied = rig.sim.writes(name).await.iter().filter(|it| it["applied"] == true).count();
        let want = match (name.as_str(), name.split('-').nth(1).unwrap()) {
            ("staging-gke-2", _) => 0,
            ("staging-eks-1", _) => 3,
            ("prod-gke-1", _) => 4,
            (_, vendor) if ALL.iter().any(|it| it.vendor() == vendor && it.pool_writes == 0) => 1,
            _ => 2,
        };
        assert_eq!(applied, want, "{name}");
    }
    let half_of_staging = i64::try_from(ALL.len() * 3 / 2).unwrap();
    for (env, label, limit) in [
        ("dev", "team", 6),
        ("staging", "team", half_of_staging),
        ("prod", "team", 5),
        ("prod", "region_pair", 1),
    ] {
        assert_eq!(most_at_once(&rig, env, label).await, limit, "{env} by {label}");
    }

    let report = rollout.read("report").await;
    let stages = &report["rollout"]["stages"];
    assert!(
        (time(&stages[1]["started_at"]) - time(&stages[0]["finished_at"])).num_milliseconds()
            >= 1000
    );
    assert_eq!(
        [&report["rollout"]["requested_by"]["name"], &stages[2]["decision"]["by"]["name"]],
        ["platform", "change-board"]
    );
    let retried = report["members"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["cluster"] == "staging-eks-1")
        .unwrap();
    assert_eq!(
        [&retried["before"]["control_plane"], &retried["after"]["node_pools"]["web"]],
        ["1.33", "1.34"]
    );
    assert_eq!(column(&retried["upgrades"], "state"), ["failed", "succeeded"]);
    assert!(retried["upgrades"][1]["steps"][0]["operation"].is_string());
}
