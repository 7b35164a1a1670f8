use serde_json::{Value, json};

use super::aks::{Aks, CLUSTER, FAR, MAIN, NEXT, PATCH, PROVIDER};

const ALL_OR_NONE: &str = "NotAllAgentPoolOrchestratorVersionSpecifiedAndUnchanged";

#[tokio::test]
async fn upgrades_are_refused_as_aks_refuses_them() {
    let pool_on = |version| json!({ "node_pools": [{ "name": "main", "version": version }] });
    let mut lagging = pool_on("1.30.9");
    lagging["offered"] = json!(["1.31.7"]);
    let legacy = json!({ "extra_properties": { "maxAgentPools": 1 } });
    for (setup, path, version, status, fragment, violations) in [
        (json!({}), CLUSTER, FAR, 400, "not an upgrade", "skipped_minor"),
        (json!({}), CLUSTER, "1.32.1", 400, "not an upgrade", "downgrade"),
        (json!({}), CLUSTER, "v1.33.2", 400, "not an upgrade", ""),
        (json!({}), MAIN, PATCH, 400, "NodePoolMcVersionIncompatible", "skew"),
        (pool_on("1.29.9"), CLUSTER, NEXT, 400, "NodePoolMcVersionIncompatible", "skew"),
        (lagging, MAIN, "1.32.4", 400, "not an upgrade", ""),
        (json!({ "lts_only": ["1.33"] }), CLUSTER, NEXT, 400, "not an upgrade", ""),
        (json!({ "machines_pools": ["main"] }), MAIN, "1.32.4", 400, "Machines", "repeated_write"),
        (json!({ "stopped": true }), CLUSTER, NEXT, 409, "Running state", ""),
        (json!({ "upgrade_channel": "patch" }), CLUSTER, NEXT, 400, ALL_OR_NONE, ""),
        (json!({ "upgrade_channel": "node-image" }), CLUSTER, NEXT, 400, ALL_OR_NONE, ""),
        (json!({ "unsupported": true }), CLUSTER, NEXT, 400, ALL_OR_NONE, ""),
        (json!({ "availability_set_pools": ["main"] }), CLUSTER, NEXT, 400, ALL_OR_NONE, ""),
        (legacy, CLUSTER, NEXT, 400, ALL_OR_NONE, ""),
        (json!({ "versionless_pools": ["main"] }), CLUSTER, NEXT, 400, ALL_OR_NONE, ""),
        (json!({ "deprecated_api": true }), CLUSTER, NEXT, 400, "DeprecatedAPIUsage", ""),
        (json!({ "missing_permissions": ["linked"] }), CLUSTER, NEXT, 403, "LinkedAuth", ""),
    ] {
        let aks = Aks::with(setup.clone()).await;
        aks.upgrade(path, version).await.answer.assert(status, fragment);
        assert_eq!(aks.rig.violations().await, violations, "{setup} to {version}");
        assert_eq!(aks.rig.actual_state().await["busy"], false);
    }
}

#[tokio::test]
async fn upgrading_all_pools_with_the_control_plane_has_its_own_rules() {
    let forced =
        json!({ "blocking_pdb": "shop/web", "force_upgrade_until": "2999-01-01T00:00:00Z" });
    for (setup, version, status, fragment) in [
        (json!({ "spot_pools": ["apps"] }), NEXT, 400, "Spot"),
        (json!({ "blocking_pdb": "shop/web" }), NEXT, 400, "UnsatisfiablePDB"),
        (forced, NEXT, 200, "Upgrading"),
        (json!({ "support_plan": "AKSLongTermSupport" }), FAR, 200, "Premium"),
        (json!({ "unsupported": true, "offered": [FAR] }), FAR, 200, "Upgrading"),
    ] {
        let aks = Aks::with(setup.clone()).await;
        let draft = aks.draft(CLUSTER).await.version(version);
        let draft = draft.pool_version(0, version).pool_version(1, version);
        aks.put(&draft).await.answer.assert(status, fragment);
        assert_eq!(aks.rig.violations().await, "", "{setup}");
    }
}

#[tokio::test]
async fn an_os_must_have_an_image_that_fits() {
    for (setup, sku, fragment) in [
        (json!({ "windows_pools": ["main"] }), "Ubuntu", "needs a new pool"),
        (json!({}), "Windows2022", "needs a new pool"),
        (json!({ "fips_pools": ["main"] }), "Ubuntu2404", "No image"),
        (json!({ "version": "1.31.7" }), "Ubuntu2404", "No image"),
        (json!({}), "Plan9", "not a known"),
    ] {
        let aks = Aks::with(setup).await;
        let draft = aks.draft(MAIN).await.set("/properties/osSKU", sku.into());
        aks.put(&draft).await.answer.assert(400, fragment);
    }
}

#[tokio::test]
async fn a_put_may_change_the_version_and_nothing_else() {
    let force = json!({ "overrideSettings": { "forceUpgrade": true } });
    for (pointer, value, violations) in [
        ("/tags", Value::Null, "forbidden_field"),
        ("/properties/aadProfile", Value::Null, "forbidden_field"),
        ("/properties/novelProfile/size", json!(2), "forbidden_field"),
        ("/properties/novelProfile/size", json!(1.0), ""),
        ("/properties/upgradeSettings", force, "forbidden_field"),
        ("/identity/userAssignedIdentities", json!({}), "forbidden_field"),
        ("/properties/agentPoolProfiles/0/count", json!(1), "forbidden_field"),
        ("/properties/agentPoolProfiles/0/nodeImageVersion", json!("x"), "forbidden_field"),
        ("/properties/agentPoolProfiles/0/orchestratorVersion", json!(NEXT), "forbidden_field"),
        ("/properties/agentPoolProfiles/1/orchestratorVersion", json!(""), "inexact_version"),
        ("/properties/kubernetesVersion", json!("1.33"), "inexact_version"),
        ("/properties/kubernetesVersion", json!("1.32.4"), "repeated_write"),
    ] {
        let extra = json!({ "novelProfile": { "size": 1 } });
        let aks = Aks::with(json!({ "extra_properties": extra, "snapshot_pools": ["main"] })).await;
        aks.put(&aks.draft(CLUSTER).await.version(NEXT).set(pointer, value)).await;
        assert_eq!(aks.rig.violations().await, violations, "{pointer}");
    }
}

#[tokio::test]
async fn a_put_needs_the_etag_and_is_sent_once() {
    for (if_match, status, violations) in [
        (None, 200, "forbidden_call"),
        (Some(""), 200, "forbidden_call"),
        (Some("*"), 200, "forbidden_call"),
        (Some("older"), 412, ""),
    ] {
        let aks = Aks::with(json!({})).await;
        let mut draft = aks.draft(CLUSTER).await.version(NEXT);
        draft.if_match = if_match.map(str::to_owned);
        aks.put(&draft).await.answer.assert(status, "");
        assert_eq!(aks.rig.violations().await, violations, "{if_match:?}");
    }
    let aks = Aks::with(json!({})).await;
    let draft = aks.draft(CLUSTER).await.version(NEXT);
    aks.put(&draft).await;
    aks.put(&draft).await.answer.assert(409, "OperationNotAllowed");
    assert_eq!(aks.rig.violations().await, "repeated_write");
    aks.rig.advance("end").await;
    aks.put(&draft).await.answer.assert(412, "");
}

#[tokio::test]
async fn a_pool_that_changes_after_the_get_is_not_the_clients_fault() {
    let aks = Aks::with(json!({})).await;
    let (pool, cluster) = (aks.draft(MAIN).await, aks.draft(CLUSTER).await.version(NEXT));
    aks.rig.ok("DELETE /_sim/clusters/demo/node-pools/main", Value::Null).await;
    aks.put(&pool).await.answer.assert(412, "");
    aks.put(&cluster).await.answer.assert(400, "no agent pool 'main'");
    aks.rig.ok("PUT /_sim/clusters/demo/node-pools/main", json!({ "nodes": 5 })).await;
    aks.put(&cluster).await.answer.assert(200, "Upgrading");
    assert_eq!(aks.rig.violations().await, "");
}

#[tokio::test]
async fn calls_outside_an_upgrade_are_recorded_and_not_carried_out() {
    for (method, path) in [
        ("DELETE", CLUSTER),
        ("DELETE", MAIN),
        ("PATCH", CLUSTER),
        ("POST", "/start"),
        ("POST", "/listClusterAdminCredential"),
        ("PUT", "/agentPools/fresh"),
    ] {
        let aks = Aks::with(json!({})).await;
        let before = aks.rig.actual_state().await;
        aks.call(method, path).await.answer.assert(403, "upgrades only");
        assert_eq!(aks.rig.violations().await, "forbidden_call", "{method} {path}");
        assert_eq!(aks.rig.actual_state().await, before);
    }
}

#[tokio::test]
async fn version_lists_mark_previews_and_long_term_support() {
    let setup = json!({ "previews": ["1.33.9", "1.35.0"], "lts_only": ["1.32"] });
    let aks = Aks::with(setup).await;
    let profile = aks.properties("/upgradeProfiles/default").await;
    let upgrades = json!([
        { "kubernetesVersion": "1.33.9", "isPreview": true },
        { "kubernetesVersion": NEXT },
    ]);
    assert_eq!(profile["controlPlaneProfile"]["upgrades"], upgrades);

    let path = format!("{}/{PROVIDER}/locations/westeurope/kubernetesVersions", aks.subscription);
    let minors = aks.rig.get(&format!("{path}?api-version=2025-10-01")).await["values"].take();
    let minor = |name| minors.as_array().unwrap().iter().find(|m| m["version"] == name).unwrap();
    assert_eq!(minor("1.32")["capabilities"]["supportPlan"], json!(["AKSLongTermSupport"]));
    assert_eq!(minor("1.33")["patchVersions"][NEXT]["upgrades"], json!([FAR, "1.33.9"]));
    assert_eq!([&minor("1.34")["isDefault"], &minor("1.35")["isPreview"]], [true, true]);
}
