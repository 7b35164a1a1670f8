//! Node groups, their images, and add-ons.

use serde_json::{Value, json};

use super::eks_client::{Eks, text};

const OF_GROUP: &str = "?nodegroupName=main";
const AL2023: &str = "amazon-linux-2023/x86_64/standard/recommended/release_version";
const AL2: &str = "amazon-linux-2/recommended/release_version";
const BOTTLEROCKET: &str = "bottlerocket/aws-k8s-1.33/arm64/latest/image_version";

/// A control plane on 1.33, and a group on 1.32 unless `pool` says otherwise.
fn scenario(mut pool: Value, switches: Value) -> Value {
    pool["name"] = "main".into();
    pool["version"] = pool["version"].as_str().unwrap_or("1.32").into();
    json!({ "version": "1.33", "node_pools": [pool], "switches": switches })
}

fn to(version: &str) -> Value {
    json!({ "version": version })
}

#[tokio::test]
async fn a_group_rolls_to_the_release_that_ssm_names() {
    for (ami_type, parameter, release) in [
        ("AL2023_x86_64_STANDARD", &*format!("eks/optimized-ami/1.33/{AL2023}"), "1.33.6-20260101"),
        ("BOTTLEROCKET_ARM_64", BOTTLEROCKET, "1.47.0-6154605b"),
    ] {
        let eks = Eks::with(scenario(json!({ "image_type": ami_type }), json!({}))).await;
        assert_eq!(eks.ssm(parameter).await.body["Parameter"]["Value"], release);
        let update = eks.finish(&eks.upgrade_group(to("1.33")).await, OF_GROUP).await;
        assert_eq!(update["params"][1], json!({ "type": "ReleaseVersion", "value": release }));
        let group = eks.group().await;
        assert_eq!([&group["version"], &group["releaseVersion"]], ["1.33", release]);
        assert_eq!(eks.rig.actual_state().await["node_pools"][0]["image_release"], release);
        let unscoped = format!("/clusters/demo/updates/{}", text(&update["id"]));
        eks.try_get(&unscoped).await.assert(404, "No update");
        assert_eq!(eks.rig.violations().await, "");
    }
}

#[tokio::test]
async fn ssm_follows_what_is_published_and_can_be_denied() {
    let newest = json!({ "1.32": "1.32.11-20260301", "bottlerocket": "1.48.0-0a1b2c3d" });
    let eks = Eks::with(json!({ "newest_releases": newest })).await;
    eks.ssm(BOTTLEROCKET).await.assert(200, "1.48.0-0a1b2c3d");
    eks.ssm(&format!("eks/optimized-ami/1.32/{AL2}")).await.assert(200, "1.32.11-20260301");
    eks.ssm(&format!("eks/optimized-ami/1.33/{AL2}")).await.assert(400, "ParameterNotFound");
    eks.rig.ok("PATCH /_sim/clusters/demo", json!({ "ssm": false })).await;
    eks.ssm(BOTTLEROCKET).await.assert(400, "AccessDeniedException");
    for _ in 0..2 {
        eks.finish(&eks.upgrade_group(to("1.32")).await, OF_GROUP).await;
    }
    assert_eq!(eks.group().await["releaseVersion"], "1.32.11-20260301");
    assert_eq!(eks.rig.violations().await, "");
}

#[tokio::test]
async fn node_group_updates_get_the_right_response_and_violations() {
    let behind = |switches| scenario(json!({}), switches);
    let level = |switches| scenario(to("1.33"), switches);
    let image =
        |version, ami| scenario(json!({ "version": version, "image_type": ami }), json!({}));
    let stale =
        scenario(json!({ "version": "1.33", "image_release": "1.33.1-20250601" }), json!({}));
    let release = |release| json!({ "version": "1.33", "releaseVersion": release });
    let none = || json!({});
    for (scenario, body, status, fragment, violations) in [
        (stale, to("1.33"), 200, "1.33.6-20260101", ""),
        (behind(none()), release("1.33.1-20250601"), 200, "1.33.1-20250601", ""),
        (behind(none()), release("1.33.9-20990101"), 400, "is invalid", ""),
        (behind(none()), release("1.32.10-20260101"), 400, "is invalid", "forbidden_field"),
        (behind(none()), json!({ "version": "1.33", "force": true }), 200, "", "forbidden_field"),
        (behind(none()), to("1.34"), 400, "is newer", "skew"),
        (behind(none()), to("1.32"), 400, "must match", "repeated_write"),
        (behind(json!({ "lagging_target": "accepted" })), to("1.32"), 200, "", "repeated_write"),
        (behind(none()), none(), 200, "1.33", "inexact_version"),
        (behind(json!({ "omitted_version": "kept" })), none(), 400, "1.32", "inexact_version"),
        (level(none()), to("1.32"), 200, "1.32", "downgrade"),
        (level(none()), release("1.33.1-20250601"), 200, "1.33.1", "downgrade"),
        (level(json!({ "group_downgrade": "refused" })), to("1.32"), 400, "back", "downgrade"),
        (level(json!({ "same_release": "refused" })), to("1.33"), 400, "already", "repeated_write"),
        (image("1.32", "AL2_x86_64"), to("1.33"), 400, "1.32 or earlier", ""),
        (image("1.33", "BOTTLEROCKET_x86_64"), to("1.33"), 200, "1.47.0", "repeated_write"),
        (image("1.32", "BOTTLEROCKET_x86_64"), release("1.33.6-20260101"), 400, "invalid", ""),
        (image("1.32", "CUSTOM"), to("1.33"), 400, "custom AMI", "forbidden_field inexact_version"),
    ] {
        let eks = Eks::with(scenario.clone()).await;
        eks.upgrade_group(body.clone()).await.assert(status, fragment);
        assert_eq!(eks.rig.violations().await, violations, "{scenario} {body}");
    }
}

#[tokio::test]
async fn the_running_release_may_or_may_not_replace_nodes() {
    for (switch_value, keeps_nodes) in [("rolls", false), ("does_nothing", true)] {
        let eks = Eks::with(json!({ "switches": { "same_release": switch_value } })).await;
        let before = eks.rig.actual_state().await;
        let update = eks.finish(&eks.upgrade_group(to("1.32")).await, OF_GROUP).await;
        assert_eq!([&update["status"], &update["type"]], ["Successful", "VersionUpdate"]);
        assert_eq!(eks.rig.actual_state().await == before, keeps_nodes);
    }
}

#[tokio::test]
async fn a_failed_roll_leaves_a_mix_that_may_look_finished() {
    let degraded = json!({ "status_after_failure": "DEGRADED", "group_after_failure": "old" });
    let mut lenient = degraded.clone();
    lenient["degraded_group"] = "accepted".into();
    for (switches, shown, retry) in [
        (json!({}), ["ACTIVE", "1.33"], 200),
        (degraded, ["DEGRADED", "1.32"], 409),
        (lenient, ["DEGRADED", "1.32"], 200),
    ] {
        let eks = Eks::with(scenario(json!({}), switches)).await;
        eks.rig.fault("operation", json!({ "kind": "fail" })).await;
        let update = eks.finish(&eks.upgrade_group(to("1.33")).await, OF_GROUP).await;
        assert_eq!(update["errors"][0]["errorCode"], "NodeCreationFailure");
        let group = eks.group().await;
        assert_eq!([&group["status"], &group["version"]], shown);
        let nodes = eks.rig.actual_state().await["node_pools"][0]["nodes"].take();
        assert_eq!([&nodes[0]["version"], &nodes[1]["version"]], ["1.33", "1.32"]);
        eks.upgrade_group(to("1.33")).await.assert(retry, "");
        assert_eq!(eks.rig.violations().await, "");
    }
}

#[tokio::test]
async fn groups_may_or_may_not_update_side_by_side() {
    for (switch_value, status) in [("refused", 409), ("accepted", 200)] {
        let eks = Eks::with(scenario(json!({}), json!({ "side_by_side": switch_value }))).await;
        eks.rig.ok("PUT /_sim/clusters/demo/node-pools/other", to("1.32")).await;
        eks.upgrade_group(to("1.33")).await;
        eks.upgrade_group(to("1.33")).await.assert(409, "not in Active State");
        let other = "POST /clusters/demo/node-groups/other/update-version";
        eks.send(other, to("1.33")).await.assert(status, "");
        assert_eq!(eks.rig.violations().await, "repeated_write overlapping_write");
    }
}

#[tokio::test]
async fn a_custom_ami_follows_its_launch_template_whatever_that_holds() {
    let mut scenario = scenario(json!({ "image_type": "CUSTOM" }), json!({}));
    let kubelets = json!({ "3": "1.32", "4": "1.33", "5": "1.34" });
    scenario["launch_templates"] = json!({ "main": { "version": 3, "kubelets": kubelets } });
    let eks = Eks::with(scenario).await;
    let old = eks.group().await;
    let (id, name) = (&old["launchTemplate"]["id"], &old["launchTemplate"]["name"]);
    assert_eq!(old["launchTemplate"]["version"], "3");
    for (template, fragment) in [
        (json!({ "id": id, "name": name, "version": "4" }), "either"),
        (json!({ "id": "lt-other", "version": "4" }), "cannot be changed"),
        (json!({ "name": name, "version": "9" }), "does not exist"),
        (json!({ "id": id, "version": 4 }), "expected a string"),
    ] {
        eks.upgrade_group(json!({ "launchTemplate": template })).await.assert(400, fragment);
    }
    for (version, kubelet, violations) in [("4", "1.33", ""), ("5", "1.34", "skew")] {
        let body = json!({ "launchTemplate": { "id": id, "version": version } });
        eks.finish(&eks.upgrade_group(body).await, OF_GROUP).await;
        let group = eks.group().await;
        assert_eq!([&group["launchTemplate"]["version"], &group["version"]], [version, "1.33"]);
        assert_ne!(group["releaseVersion"], old["releaseVersion"]);
        assert_eq!(eks.rig.actual_state().await["node_pools"][0]["version"], kubelet);
        assert_eq!(eks.rig.violations().await, violations);
    }
}

const OLDER: &str = "v1.11.4-eksbuild.2";
const INSTALLED: &str = "v1.11.4-eksbuild.10";
const NEWER: &str = "v1.12.1-eksbuild.1";
const TOO_NEW: &str = "v1.13.0-eksbuild.1";
const ADDON: &str = "/clusters/demo/addons/coredns";

async fn with_addon(configuration: Value) -> Eks {
    Eks::with(json!({
        "addons": { "coredns": INSTALLED },
        "addon_configuration": configuration,
        "addon_versions": { "coredns": [
            { "version": OLDER, "minors": ["1.32"] },
            { "version": NEWER, "minors": ["1.32", "1.33"], "default_for": ["1.33"] },
            { "version": TOO_NEW, "minors": ["1.33"] },
        ] },
    }))
    .await
}

#[tokio::test]
async fn addon_updates_get_the_right_response_and_violations() {
    for (body, status, violations) in [
        (json!({ "addonVersion": NEWER, "resolveConflicts": "PRESERVE" }), 200, ""),
        (json!({ "addonVersion": TOO_NEW }), 400, ""),
        (json!({ "addonVersion": OLDER }), 200, "downgrade"),
        (json!({ "addonVersion": INSTALLED }), 200, "repeated_write"),
        (json!({}), 200, "inexact_version"),
        (json!({ "addonVersion": NEWER, "resolveConflicts": "OVERWRITE" }), 200, "forbidden_field"),
        (json!({ "addonVersion": NEWER, "podIdentityAssociations": [] }), 200, "forbidden_field"),
    ] {
        let eks = with_addon(json!({})).await;
        eks.send(&format!("POST {ADDON}/update"), body.clone()).await.assert(status, "");
        assert_eq!(eks.rig.violations().await, violations, "{body}");
    }
}

#[tokio::test]
async fn an_addon_loses_the_settings_that_are_not_sent_back() {
    let eks = with_addon(json!({ "coredns": "replicaCount: 3" })).await;
    let body = json!({ "addonVersion": NEWER, "configurationValues": "replicaCount: 3" });
    eks.try_get(ADDON).await.assert(200, "role/coredns");
    let started = eks.send(&format!("POST {ADDON}/update"), body).await;
    assert_eq!(eks.finish(&started, "?addonName=coredns").await["type"], "AddonUpdate");
    let addon = eks.get(ADDON).await["addon"].take();
    assert_eq!([&addon["addonVersion"], &addon["configurationValues"]], [NEWER, "replicaCount: 3"]);
    assert_eq!(addon["serviceAccountRoleArn"], Value::Null);
    assert_eq!(eks.rig.violations().await, "forbidden_field");
}

#[tokio::test]
async fn a_failed_addon_update_shows_on_the_addon() {
    let eks = with_addon(json!({})).await;
    eks.rig.fault("operation", json!({ "kind": "fail" })).await;
    let started = eks.send(&format!("POST {ADDON}/update"), json!({ "addonVersion": NEWER })).await;
    assert_eq!(eks.finish(&started, "?addonName=coredns").await["status"], "Failed");
    let addon = eks.get(ADDON).await["addon"].take();
    assert_eq!([&addon["status"], &addon["addonVersion"]], ["UPDATE_FAILED", INSTALLED]);
}
