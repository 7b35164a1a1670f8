//! Production gets the images and add-ons that the canary ran.

use super::*;

const PLANNED_AMI: &str = "1.34.2-20260101";
const NEWER_AMI: &str = "1.34.3-20260401";
const PLANNED_IMAGE: &str = "AKSUbuntu-2204gen2containerd-202604.13.0";
const NEWER_IMAGE: &str = "AKSUbuntu-2204gen2containerd-202612.01.0";

/// Each cluster has one pool, and its `env` label is its name up to the dash.
async fn fleet_of(vendor: Value, names: &str) -> Stepper {
    let rig = Stepper::new().await;
    for name in names.split_whitespace() {
        let labels = json!({"env": name.split('-').next()});
        let own = json!({"name": name, "labels": labels, "node_pools": [{"name": "web"}]});
        rig.add(with(vendor.clone(), own)).await;
    }
    rig
}

async fn at_the_gate(rig: &Stepper, prod: Value) -> Rollout {
    let rollout = rig.roll_out(two_stages(json!({"gate": {"timeout": "1h"}}), prod)).await;
    rig.run().await;
    assert_eq!(state_and_code(&rollout).await, "waiting awaiting_verdict");
    rollout
}

async fn pass_the_gate(rig: &Stepper, rollout: &Rollout) {
    rollout.post("stages/dev/verdict", json!({"result": "pass"})).await.is(200);
    rig.run().await;
}

async fn publish(rig: &Stepper, clusters: &str, change: Value) {
    for cluster in clusters.split_whitespace() {
        rig.sim.change(cluster, change.clone()).await;
    }
}

async fn publish_ami(rig: &Stepper) {
    publish(rig, "dev-a", json!({"newest_releases": {"1.34": NEWER_AMI}})).await;
}

async fn publish_image(rig: &Stepper, clusters: &str) {
    publish(rig, clusters, json!({"latest_image_release": "202612.01.0"})).await;
}

async fn release_on(rig: &Stepper, cluster: &str) -> Value {
    rig.sim.truth(cluster).await["node_pools"][0]["image_release"].take()
}

async fn accept_images(rollout: &Rollout) -> Reply {
    rollout.post("resume", json!({"accept_images": true, "reason": "Only a CVE fix"})).await
}

#[tokio::test]
async fn an_ami_that_appears_during_a_gate_does_not_reach_production() {
    let rig = fleet_of(eks(), "dev-a prod-a").await;
    let rollout = at_the_gate(&rig, json!({})).await;
    publish_ami(&rig).await;
    pass_the_gate(&rig, &rollout).await;
    rollout.ends("succeeded").await;

    assert_eq!(rig.sim.sent("prod-a", "/releaseVersion").await, ["-", PLANNED_AMI]);
    assert_eq!(release_on(&rig, "prod-a").await, PLANNED_AMI);
    for member in rollout.read("report").await["members"].as_array().unwrap() {
        assert_eq!(member["steps"][1]["image"]["to"], PLANNED_AMI);
        assert_eq!(member["before"]["image_releases"], json!({"web": "1.33.6-20260101"}));
        assert_eq!(member["after"]["image_releases"], json!({"web": PLANNED_AMI}));
    }
}

#[tokio::test]
async fn an_add_on_default_that_changes_during_a_gate_does_not_reach_production() {
    let rig = fleet_of(with(eks(), eks_add_ons()), "dev-a prod-a").await;
    let rollout = at_the_gate(&rig, json!({})).await;
    let mut versions = eks_add_ons()["addon_versions"].take();
    versions["kube-proxy"][1]["default_for"] = json!([]);
    versions["kube-proxy"][2]["default_for"] = json!(["1.34"]);
    publish(&rig, "dev-a prod-a", json!({"addon_versions": versions})).await;
    pass_the_gate(&rig, &rollout).await;
    rollout.ends("succeeded").await;

    assert_eq!(rig.sim.truth("prod-a").await["addons"]["kube-proxy"], "v1.34.0-eksbuild.2");
    let member = &rollout.read("report").await["members"][1];
    assert_eq!(member["before"]["addons"]["kube-proxy"], "v1.33.0-eksbuild.2");
    assert_eq!(member["after"]["addons"]["kube-proxy"], "v1.34.0-eksbuild.2");
}

#[tokio::test]
async fn a_member_that_is_first_planned_on_a_retry_gets_the_canarys_ami() {
    for ends_first in [false, true] {
        let rig = fleet_of(eks(), "dev-a prod-a").await;
        let effect = json!({"kind": "status", "status": 403});
        let fault = json!({"on": "read", "cluster": "prod-a", "times": null, "effect": effect});
        rig.sim.act("/faults", fault).await;
        let mut rollout = at_the_gate(&rig, json!({})).await;
        assert_eq!(member(&rollout, "prod-a").await["target"], Value::Null);
        rig.sim.clear_faults().await;
        publish_ami(&rig).await;

        if ends_first {
            pass_the_gate(&rig, &rollout).await;
            rollout = rollout.retry().await;
            rig.run().await;
        } else {
            rollout.act("retry").await.is(202);
            pass_the_gate(&rig, &rollout).await;
        }
        rollout.ends("succeeded").await;
        assert_eq!(release_on(&rig, "prod-a").await, PLANNED_AMI);
    }
}

#[tokio::test]
async fn an_ami_that_appears_while_a_plan_is_being_made_reaches_no_member() {
    let rig = fleet_of(eks(), "dev-a prod-a").await;
    let effect = json!({"kind": "status", "status": 429});
    rig.sim
        .act("/faults", json!({"on": "read", "cluster": "prod-a", "times": null, "effect": effect}))
        .await;
    let plan = rig.api.post("/v1/rollout-plans", two_stages(json!({}), json!({}))).await.is(202);
    let path = format!("/v1/rollout-plans/{}", text(&plan["id"]));
    rig.catch_up().await;
    assert_eq!(rig.api.get(&path).await.is(200)["planned"], 1);

    publish_ami(&rig).await;
    rig.sim.clear_faults().await;
    rig.wait(60).await;
    rig.catch_up().await;
    let members = rig.api.get(&format!("{path}/members")).await.is(200);
    for index in [0, 1] {
        assert_eq!(members["items"][index]["steps"][1]["image"]["to"], PLANNED_AMI);
    }
}

#[tokio::test]
async fn a_node_image_that_appears_during_a_gate_stops_the_rollout_until_it_is_accepted() {
    let rig = fleet_of(aks(), "dev-a prod-a prod-b").await;
    let prod = json!({"approval": true, "max_parallel": 1, "max_failures": 5});
    let (rollout, approver) = (at_the_gate(&rig, prod).await, rig.approver().await);
    let approve = async || rollout.as_seen_by(&approver).act("stages/prod/approve").await.is(200);
    let approved = approve().await;
    mentions(&accept_images(&rollout).await.problem(409, "invalid_state")["detail"], "no member");
    publish_image(&rig, "dev-a prod-a prod-b").await;
    pass_the_gate(&rig, &rollout).await;

    let stopped = rollout.act("resume").await.is(200);
    assert_eq!(state_and_code(&rollout).await, "needs_attention image_changed");
    for named in ["prod-a", PLANNED_IMAGE, NEWER_IMAGE] {
        mentions(&stopped["error"]["message"], named);
    }
    assert_eq!(states(&rollout).await, "succeeded needs_attention pending");
    for action in ["keep_watching", "accept_images"] {
        upgrade_of(&rollout, "prod-a").await.resolve(action).await.problem(409, "invalid_state");
    }
    rollout.post("resume", json!({"accept_images": true})).await.invalid("/reason", "reason");

    let accepted = accept_images(&rollout).await.is(200);
    assert_ne!(accepted["plan_hash"], approved["plan_hash"]);
    accept_images(&rollout).await.is(200);
    rig.run().await;
    assert_eq!(
        (state_and_code(&rollout).await, rig.writes().await),
        ("waiting approval_required".into(), 2)
    );

    approve().await;
    rig.run().await;
    rollout.ends("succeeded").await;
    let report = rollout.read("report").await;
    let acceptances = &report["rollout"]["stages"][1]["accepted_images"];
    assert_eq!(column(acceptances, "reason"), ["Only a CVE fix"]);
    assert_eq!(acceptances[0]["releases"], json!([NEWER_IMAGE]));
    for (index, image) in [PLANNED_IMAGE, NEWER_IMAGE, NEWER_IMAGE].into_iter().enumerate() {
        assert_eq!(report["members"][index]["after"]["image_releases"]["web"], image);
    }
    let events = rig.event_types(&format!("rollout={}", rollout.id)).await;
    assert_eq!(events.iter().filter(|it| *it == "rollout.images_accepted").count(), 1);
}

#[tokio::test]
async fn a_region_with_another_node_image_than_the_canarys_is_warned_of_and_stops() {
    let rig = fleet_of(aks(), "dev-a").await;
    let own = json!({
        "name": "prod-a", "labels": {"env": "prod"}, "location": "eastus",
        "node_pools": [{"name": "web", "image_release": "202604.13.0"}],
        "latest_image_release": "202612.01.0",
    });
    rig.add(with(aks(), own)).await;
    let plan = rig.api.post("/v1/rollouts/plan", two_stages(json!({}), json!({}))).await.is(200);
    assert_eq!(column(&plan["warnings"], "code"), ["releases_differ"]);

    let rollout = at_the_gate(&rig, json!({})).await;
    pass_the_gate(&rig, &rollout).await;
    assert_eq!(
        (state_and_code(&rollout).await, rig.writes().await),
        ("needs_attention image_changed".into(), 2)
    );
    accept_images(&rollout).await.is(200);
    rig.run().await;
    rollout.ends("succeeded").await;
}

#[tokio::test]
async fn a_single_upgrade_goes_on_with_a_newer_node_image_and_says_so() {
    let rig = fleet_of(aks(), "shop").await;
    let upgrade = rig.start_to("1.34").await;
    rig.catch_up().await;
    publish_image(&rig, "shop").await;
    rig.run().await;
    let ended = upgrade.ends("succeeded").await;
    assert_eq!(ended["steps"][1]["image"]["to"], NEWER_IMAGE);
    assert!(column(&ended["warnings"], "code").contains(&"image_changed".into()));
}

#[tokio::test]
async fn an_approved_upgrade_stops_for_a_newer_node_image_and_needs_approval_for_it() {
    let rig = fleet_of(aks(), "shop").await;
    rig.put("protections/all", json!({"selector": "*"})).await;
    let (upgrade, approver) = (rig.start_to("1.34").await, rig.approver().await);
    let approved = upgrade.as_seen_by(&approver).act("approve").await.is(200);
    rig.catch_up().await;
    publish_image(&rig, "shop").await;
    rig.run().await;
    assert_eq!(
        (state_and_code(&upgrade).await, rig.writes().await),
        ("needs_attention image_changed".into(), 1)
    );

    assert_ne!(upgrade.resolve("accept_images").await.is(200)["plan_hash"], approved["plan_hash"]);
    rig.run().await;
    assert_eq!(state_and_code(&upgrade).await, "waiting approval_required");
    upgrade.as_seen_by(&approver).act("approve").await.is(200);
    rig.run().await;
    upgrade.ends("succeeded").await;
    assert_eq!(release_on(&rig, "shop").await, "202612.01.0");
}

#[tokio::test]
async fn a_plan_warns_when_a_canary_that_is_done_does_not_run_the_image_that_production_gets() {
    let rig = fleet_of(aks(), "dev-a prod-a").await;
    at_the_gate(&rig, json!({})).await.act("cancel").await.is(200);
    let warnings = async |upgrade| {
        let order = with(two_stages(json!({}), json!({})), json!({"upgrade": upgrade}));
        column(&rig.api.post("/v1/rollouts/plan", order).await.is(200)["warnings"], "code")
    };
    assert_eq!(warnings(json!({"version": "1.34"})).await, [""; 0]);
    publish_image(&rig, "dev-a prod-a").await;
    assert_eq!(warnings(json!({"version": "1.34"})).await, ["image_unproven"]);
    assert_eq!(warnings(json!({"version": "1.34", "image": "latest"})).await, [""; 0]);
}
