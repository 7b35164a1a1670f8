use super::{running::Running, *};

const STAGED: &str = "
name: q1
selector: '*'
upgrade: {version: '1.34'}
stages:
  - {name: canary, selector: vendor=vultr, gate: {timeout: 1h}}
  - {name: prod, max_parallel: 50%, approval: true}
";

async fn fleet() -> Rig {
    let rig = Rig::with_cluster(gke()).await;
    rig.add(with(vultr(), json!({"name": "wiki"}))).await;
    rig
}

#[tokio::test]
async fn a_rollout_goes_from_its_file_through_a_gate_and_an_approval() {
    let rig = fleet().await;
    let plan = rig.cli_with("rollouts plan", STAGED).await.exits(0);
    assert_eq!(row(&plan, "shop"), ["shop", "prod", "1.34.2-gke.700", "3", "-"]);
    rig.cli_with("rollouts create", STAGED).await.exits(2).says("Add --yes");
    rig.cli_with("rollouts create --yes --plan-hash 0123", STAGED)
        .await
        .exits(3)
        .says("stale_plan");
    assert_eq!(rig.count("rollouts").await, 0);

    let create = format!("rollouts create --yes --detach --plan-hash {}", row(&plan, "Plan")[2]);
    rig.cli_with(&create, STAGED).await.exits(0).says("kratchet rollouts watch rol_");
    let running = Running::start(rig.kratchet("rollouts watch q1"));
    running.until_it_says("(awaiting_verdict").await;
    rig.cli("rollouts verdict q1 canary pass").await.exits(0).says("pass by admin");
    running.until_it_says("(approval_required").await;
    let mut approve = rig.kratchet("rollouts approve q1 prod");
    approve.env("KRATCHET_TOKEN", rig.cli("tokens create board --role approver").await.out);
    run(approve, "").await.exits(0).says("approved by board");
    running.ended().await.exits(0).says("[2/2] stage prod: 1 succeeded");

    let report = rig.cli("rollouts report q1").await.exits(0);
    assert_eq!(
        row(&report, "wiki"),
        ["wiki", "canary", "succeeded", "v1.33.0+1", "v1.34.8+1", "1", "-"]
    );
    rig.cli("rollouts list").await.exits(0).says("2/2");
}

#[tokio::test]
async fn a_halted_rollout_exits_with_5_and_goes_on_without_a_skipped_member() {
    let rig = fleet().await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    let file = "{name: q1, selector: '*', upgrade: {version: '1.34'}}";
    let halted = rig.cli_with("rollouts create --yes -o json", file).await.exits(5).json();
    assert_eq!(halted["error"]["code"], "failure_budget_exceeded");
    let failed = rig.cli_json("rollouts members q1 --state failed").await;
    assert_eq!(column(&failed["items"], "cluster"), ["shop"]);

    rig.cli("rollouts skip q1 shop --reason retired").await.exits(0);
    let rollout = Rollout { api: rig.api.clone(), id: text(&halted["id"]).to_owned() };
    rollout.ends("succeeded").await;
    assert_eq!(row(&rig.cli("rollouts members q1").await, "shop")[2], "skipped");
}

#[tokio::test]
async fn a_rollout_is_paused_resumed_cancelled_and_retried() {
    let rig = fleet().await;
    let file =
        "{name: q1, selector: '*', upgrade: {version: '1.34', not_before: '2999-01-01T00:00:00Z'}}";
    let first = rig.cli_with("rollouts create -y -d -o json", file).await.exits(0).json();
    assert_eq!(rig.cli_json("rollouts pause q1").await["state"], "paused");
    let resumed = rig.cli_json("rollouts resume q1 --max-failures 2").await;
    assert_eq!(resumed["stages"][0]["max_failures"], 2);
    rig.cli(&format!("rollouts cancel {}", text(&first["id"]))).await.exits(0);
    rig.cli("rollouts watch q1").await.exits(4).says("Rollout q1 was cancelled.");
    assert_eq!(rig.cli_json("rollouts retry q1").await["retry_of"], first["id"]);
}

#[tokio::test]
async fn a_rollout_is_planned_once_and_its_unknown_checks_are_counted_at_the_top() {
    let rig = fleet().await;
    let plan = rig.cli_with("rollouts plan", STAGED).await.exits(0);
    let (id, top) = (row(&plan, "Id:")[1], plan.out.split("STAGE").next().unwrap());
    assert!(top.contains("unknown on 2 of 2 members"), "{top}");
    assert!(plan.out.contains("node_compatibility: shop, wiki"), "{}", plan.out);
    let members =
        rig.cli(&format!("rollout-plans members {id} --stage prod --check-status unknown")).await;
    assert!(row(&members.exits(0), "shop")[5].contains("nodes_ready"));
    let whole = rig.cli_json(&format!("rollout-plans get {id}")).await;
    assert_eq!(column(&whole["members"], "cluster"), ["shop", "wiki"]);

    rig.cli(&format!("rollouts create --yes --detach --plan {id}")).await.exits(0);
    rig.cli(&format!("rollouts create --yes --plan {id}")).await.exits(1).says("plan_started");
    rig.cli(&format!("rollout-plans delete {id}")).await.exits(1).says("plan_started");
    rig.cli("rollouts waive q1 shop nodes_ready --reason agreed").await.exits(0);
    rig.cli("rollouts report q1").await.exits(0).says("shop: nodes_ready, by admin (agreed)");
    rig.cli_with("rollouts create --yes --detach", STAGED.replace("q1", "q2")).await.exits(0);
    assert_eq!(rig.count("rollout_plans").await, 2);
}

#[tokio::test]
async fn planning_says_how_far_it_is_and_what_it_waits_for() {
    let rig = fleet().await;
    let effect = json!({"kind": "status", "status": 429, "retry_after": 1});
    let fault = json!({"on": "read", "cluster": "shop", "times": null, "effect": effect});
    rig.sim.act("/faults", fault).await;
    let order = json!({"selector": "*", "upgrade": {"version": "1.34"}});
    let plan = rig.api.post("/v1/rollout-plans", order).await.is(202);
    let running = Running::start(rig.kratchet(&format!("rollout-plans get {}", text(&plan["id"]))));
    running.until_it_says("Planned 1 of 2.").await;
    running.until_it_says("(vendor_throttled)").await;
    rig.sim.clear_faults().await;
    running.ended().await.exits(0).says("0 blocked");
}
