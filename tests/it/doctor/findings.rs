//! What the doctor reports: unknown values, permissions, credentials and past operations.

use super::*;
use crate::contract::{
    AKS, DIGITALOCEAN, EKS, GKE, OVH, SCALEWAY, VOLCENGINE, VULTR, assert_covers_every_vendor,
};

#[tokio::test]
async fn an_unknown_status_is_reported_with_its_field_and_cluster() {
    let fields = [
        (AKS, "provisioningState"),
        (DIGITALOCEAN, "kubernetes_cluster.status.state"),
        (EKS, "cluster.status"),
        (GKE, "status"),
        (OVH, "status"),
        (SCALEWAY, "cluster.status"),
        (VOLCENGINE, "Cluster.Status.Phase"),
        (VULTR, "vke_cluster.status"),
    ];
    assert_covers_every_vendor(fields.iter().map(|it| it.0.vendor()));
    for (subject, field) in fields {
        let (sim, account) = simulate(&subject, json!({})).await;
        sim.change("shop", json!({"status": "HIBERNATING"})).await;
        let report = examine(&account, 3).await;

        assert_eq!(findings(&report), [format!("status {field}")]);
        assert_eq!(report["findings"][0]["value"], "HIBERNATING");
        assert_eq!(report["findings"][0]["clusters"][0], report["clusters"][0]["vendor_ref"]);
        doctor(&account, "").await.exits(3).says("HIBERNATING").says("--record");
    }
}

#[tokio::test]
async fn unknown_versions_and_values_and_missing_fields_are_reported() {
    let version = json!({"extra_fields": {"currentMasterVersion": "banana"}});
    let image = json!({"node_pools": [{"name": "web", "image_type": "NEW_OS"}]});
    for (subject, changes, finding) in [
        (GKE, version, "version currentMasterVersion"),
        (EKS, image, "value nodegroup.amiType"),
        (AKS, json!({"extra_properties": {"supportPlan": "Platinum"}}), "value supportPlan"),
        (VULTR, json!({"switches": {"version_field": "empty"}}), "missing vke_cluster.version"),
    ] {
        let (_sim, account) = simulate(&subject, changes).await;
        assert_eq!(findings(&examine(&account, 3).await), [finding]);
    }
}

#[tokio::test]
async fn a_field_that_kratchet_has_no_use_for_is_no_finding() {
    let novelty = json!({"quantumProfile": {"status": "ENTANGLED"}});
    for (subject, changes) in
        [(GKE, json!({"extra_fields": novelty})), (AKS, json!({"extra_properties": novelty}))]
    {
        let (_sim, account) = simulate(&subject, changes).await;
        examine(&account, 0).await;
    }
}

/// Every read of shop gets `effect`.
async fn break_shop(sim: &Sim, effect: Value) {
    let fault = json!({"on": "read", "cluster": "shop", "times": null, "effect": effect});
    sim.act("/faults", fault).await;
}

#[tokio::test]
async fn a_response_of_another_shape_is_a_finding_and_an_outage_is_no_verdict() {
    for subject in &ALL {
        let (sim, account) = simulate(subject, json!({})).await;
        break_shop(&sim, json!({"kind": "status", "status": 200, "body": {"x": 1}})).await;
        assert_eq!(column(&examine(&account, 3).await["findings"], "kind"), ["response"]);

        sim.clear_faults().await;
        break_shop(&sim, json!({"kind": "status", "status": 500})).await;
        assert_eq!(examine(&account, 1).await["verdict"], "incomplete");
    }
}

#[tokio::test]
async fn a_denied_read_is_named_as_the_vendor_names_it() {
    let permissions = [
        (AKS, "Microsoft.ContainerService/managedClusters/read"),
        (DIGITALOCEAN, "kubernetes:read"),
        (EKS, "eks:DescribeCluster"),
        (GKE, "container.clusters.get"),
        (OVH, "publicCloudProject:apiovh:kube/get"),
        (SCALEWAY, "KubernetesReadOnly"),
        (VOLCENGINE, "vke:ListClusters"),
        (VULTR, "GET /v2/kubernetes/clusters/{}/available-upgrades"),
    ];
    assert_covers_every_vendor(permissions.iter().map(|it| it.0.vendor()));
    for (subject, permission) in permissions {
        let (sim, account) = simulate(&subject, json!({})).await;
        break_shop(&sim, json!({"kind": "status", "status": 403})).await;
        assert_eq!(findings(&examine(&account, 3).await), [format!("permission {permission}")]);
    }
}

#[tokio::test]
async fn a_permission_that_an_adapter_can_do_without_is_still_reported() {
    let kubeconfig = "Microsoft.ContainerService/managedClusters/listClusterUserCredential/action";
    for (subject, changes, permission) in [
        (EKS, json!({"ssm": false}), "ssm:GetParameter"),
        (AKS, json!({"missing_permissions": ["user_credential"]}), kubeconfig),
        (VOLCENGINE, json!({"proxy": false}), "vke:ForwardKubernetesApi"),
        (VOLCENGINE, json!({"tasks": false}), "vke:ListTasks"),
    ] {
        let (_sim, account) = simulate(&subject, changes).await;
        let report = examine(&with(account, json!({"in_cluster_checks": true})), 3).await;
        assert_eq!(findings(&report), [format!("permission {permission}")]);
        assert!(!items(&report["clusters"][0]["requests"]).is_empty(), "{report:#}");
    }
}

#[tokio::test]
async fn wrong_credentials_are_told_apart_from_missing_permissions() {
    for subject in &ALL {
        let (sim, account) = simulate(subject, json!({})).await;
        sim.act(&format!("/accounts/{}/rotate", subject.vendor()), json!({})).await;
        assert_eq!(column(&examine(&account, 3).await["findings"], "kind"), ["credentials"]);
        doctor(&account, "").await.exits(3).says("does not accept the account's credentials");
    }
}

#[tokio::test]
async fn past_operations_are_judged_where_the_vendor_keeps_them() {
    for subject in &ALL {
        let (sim, account) = simulate(subject, json!({})).await;
        sim.hold_work().await;
        let upgrade = json!({"kind": "upgrade", "version": subject.next_minor});
        sim.act("/clusters/shop/operations", upgrade.clone()).await;
        sim.advance("end").await;
        if !["eks", "gke", "volcengine"].contains(&subject.vendor().as_str()) {
            assert_eq!(examine(&account, 0).await["clusters"][0]["past_operations"], Value::Null);
            continue;
        }
        sim.fault("operation", json!({"kind": "fail", "message": "No quota."})).await;
        sim.act("/clusters/shop/operations", with(upgrade, json!({"node_pool": "web"}))).await;
        sim.advance("end").await;

        let report = examine(&account, 0).await;
        let past = &report["clusters"][0]["past_operations"];
        let mut outcomes = column(past, "outcome");
        outcomes.sort();
        assert_eq!(outcomes, ["failed", "finished"], "{past:#}");
        assert!(past.to_string().contains("No quota"), "{past:#}");
    }
}
