//! A cluster that is offered no next minor, and `allow_jump`.

use super::*;

/// Two minors below its nearest offer.
fn out_of_support() -> Value {
    let versions =
        json!({"version": "1.31.7", "offered": ["1.33.6", "1.34.2"], "unsupported": true});
    with(aks(), versions)
}

fn jumping(version: &str) -> Value {
    json!({"version": version, "allow_jump": true})
}

#[tokio::test]
async fn the_blocker_names_allow_jump_which_takes_the_smallest_hop_and_then_single_ones() {
    let rig = Rig::with_cluster(out_of_support()).await;
    mentions(&rig.blocked(json!({"version": "1.34"}), "version_not_offered").await, "allow_jump");
    rig.blocked(jumping("1.32"), "version_not_offered").await;

    let ended = rig.start(jumping("1.34")).await.ends("succeeded").await;
    assert_eq!(ended["allow_jump"], true);
    mentions(&with_code(&ended["warnings"], "minors_skipped")["message"], "from 1.31 to 1.33");
    let hops = rig.sim.sent("shop", "/properties/kubernetesVersion").await;
    assert_eq!(hops, ["1.33.6", "1.34.2", "-", "-"]);
    assert_eq!(rig.sim.versions("shop").await, ["1.34.2"; 3]);
}

#[tokio::test]
async fn a_jump_takes_every_pool_along_although_the_region_still_lists_the_old_minor() {
    let rig = Rig::with_cluster(out_of_support()).await;
    rig.sim.act("/clusters", with(aks(), json!({"name": "other", "version": "1.31.7"}))).await;
    let ended = rig.start(jumping("1.33")).await.ends("succeeded").await;
    assert_eq!(outline(&ended), ["cluster 1.33.6"]);
}

#[tokio::test]
async fn a_jump_that_fails_is_finished_by_a_retry() {
    let rig = Rig::with_cluster(out_of_support()).await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    let upgrade = rig.start(jumping("1.33")).await;
    upgrade.fails("operation_failed").await;
    upgrade.retry().await.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.33.6"; 3]);
    assert!(rig.sim.writes("shop").await.len() > 1);
}

#[tokio::test]
async fn allow_jump_skips_nothing_that_is_offered_and_is_part_of_the_hash() {
    let rig = Rig::with_cluster(with(aks(), json!({"support_plan": "AKSLongTermSupport"}))).await;
    let (plain, allowed) =
        (rig.plan(json!({"version": "1.35"})).await, rig.plan(jumping("1.35")).await);
    assert_eq!(allowed["steps"], plain["steps"]);
    let refused = rig.plan(json!({"version": "1.35", "allow_jump": false})).await;
    assert_eq!(refused["hash"], plain["hash"]);
    rig.blocked(with(jumping("1.35"), json!({"plan_hash": plain["hash"]})), "stale_plan").await;
}

#[tokio::test]
async fn only_a_clusters_own_offers_allow_a_jump() {
    let rig = Rig::with_cluster(with(gke(), json!({"offered": ["1.35.1-gke.200"]}))).await;
    let refusal = rig.blocked(jumping("1.35"), "version_not_offered").await;
    assert!(!text(&refusal).contains("allow_jump"), "{refusal}");

    let rig = Rig::with_cluster(with(vultr(), json!({"offered": ["v1.35.5+1"]}))).await;
    mentions(&rig.blocked(json!({"version": "1.35"}), "version_not_offered").await, "allow_jump");
    rig.start(jumping("1.35")).await.ends("succeeded").await;
    assert_eq!(rig.sim.sent("shop", "/upgrade_version").await, ["v1.35.5+1"]);
}

#[tokio::test]
async fn a_jump_has_to_pass_the_checks_of_every_minor_on_its_way() {
    let rig = Rig::new().await;
    let call = json!({"group": "g", "version": "v1beta3", "resource": "flowschemas", "removed_release": "1.32"});
    let account = with(rig.sim.account("aks").await, json!({"in_cluster_checks": true}));
    let inside = json!({"kubernetes": {"deprecated_calls": [call]}});
    rig.add_through(account, with(out_of_support(), inside)).await;
    mentions(&rig.blocked(jumping("1.33"), "check_failed").await, "which 1.32 removes");
    rig.sim.change("shop", json!({"kubernetes": {}})).await;

    let block = async |version| {
        let block = json!({"version": version, "selector": "*", "reason": "Breaks the mesh"});
        rig.api.put("/v1/version-blocks/mesh", block).await.is(200);
    };
    block("1.32").await;
    mentions(&rig.blocked(jumping("1.33"), "version_blocked").await, "Breaks the mesh");
    block("1.32.4").await;
    assert_eq!(rig.outline(jumping("1.33")).await, ["cluster 1.33.6"]);

    rig.sim.set_pool("shop", "jobs", json!({"image_type": "Windows2019"})).await;
    mentions(&rig.blocked(jumping("1.33"), "unsupported").await, "Windows2019");
}

#[tokio::test]
async fn a_rollout_and_a_policy_carry_allow_jump() {
    let rig = Rig::with_cluster(out_of_support()).await;
    let order = json!({"selector": "*", "upgrade": jumping("1.33")});
    let policy = json!({"schedule": "0 3 29 2 *", "time_zone": "UTC", "rollout": order});
    rig.api.put("/v1/policies/rare", policy).await.is(200);
    let stored = rig.api.get("/v1/policies/rare").await.is(200);
    assert_eq!(stored["rollout"]["upgrade"]["allow_jump"], true);

    let started = rig.api.post("/v1/rollouts", with(order, json!({"name": "rescue"}))).await;
    let ended = Rollout::accepted(&rig.api, started).ends("succeeded").await;
    assert_eq!(ended["upgrade"]["allow_jump"], true);
    assert_eq!(rig.sim.versions("shop").await, ["1.33.6"; 3]);
}
