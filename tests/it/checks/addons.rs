//! The check `addon_compatibility`, and an operator's file of ranges.

use super::*;
use crate::rig::program::{kratchet, run};

async fn verdict_on(rig: &Rig, image: &str, version: &str) -> Value {
    rig.fill(json!({"workloads": {"system/it": image}})).await;
    check_in(&rig.plan(json!({"version": version})).await, "addon_compatibility")
}

#[tokio::test]
async fn only_real_breakage_fails_and_each_finding_names_the_release_to_move_to() {
    let rig = open(eks(), json!({})).await;
    let cases = [
        ("nginx:1.27", "1.34", "pass", "no add-on of its own"),
        ("istio/pilot:1.29.1-distroless", "1.35", "pass", "istio 1.29.1"),
        ("istio/pilot:1.28.0", "1.35", "warn", "1.29 is the first release that covers 1.35"),
        (
            "mirror.example:5000/quay/jetstack/cert-manager-controller:v1.17.2@sha256:0123abcd",
            "1.34",
            "warn",
            "cert-manager 1.17.2 (system/it) is tested only up to 1.33, and 1.19 is the first",
        ),
        ("public.ecr.aws/karpenter/controller:1.6.3", "1.34", "fail", "1.6.6 is the first release"),
        ("quay.io/strimzi/operator:0.45.0", "1.34", "fail", "crashes at start on 1.33"),
        ("kedacore/keda:9.0.0", "1.34", "unknown", "not yet listed in the data of 2026-08-22"),
        ("kedacore/keda:latest", "1.34", "unknown", "shows no version"),
        ("metrics-server/metrics-server:v0.7.2", "1.35", "pass", "metrics-server 0.7.2"),
    ];
    for (image, version, status, fragment) in cases {
        is(&verdict_on(&rig, image, version).await, status, fragment);
    }
}

#[tokio::test]
async fn a_failure_blocks_until_it_is_waived_and_a_patch_is_not_judged() {
    let karpenter = json!({"workloads": {"kube-system/karpenter": "karpenter/controller:1.5.0"}});
    let rig = open(gke(), karpenter).await;
    mentions(&rig.blocked(to_1_34(), "check_failed").await, "addon_compatibility");
    let patch = rig.plan(json!({"version": "latest-patch"})).await;
    assert!(!column(&patch["checks"], "code").contains(&"addon_compatibility".into()));
    let waiver = json!({"waive": ["addon_compatibility"], "reason": "It is scaled down first"});
    rig.start(with(to_1_34(), waiver)).await.ends("succeeded").await;
}

#[tokio::test]
async fn the_vendors_own_copy_is_left_out_and_the_same_build_installed_by_hand_is_not() {
    let image = "registry.example/eks/metrics-server/metrics-server:v0.9.0-eksbuild.1";
    let on_1_32 = with(eks(), json!({"version": "1.32", "offered": ["1.33"]}));
    let rig = open(on_1_32.clone(), json!({})).await;
    is(&verdict_on(&rig, image, "1.33").await, "warn", "needs 1.34 or later");

    let version = "v0.9.0-eksbuild.1";
    let fits = json!([{"version": version, "minors": ["1.32", "1.33"], "default_for": ["1.33"]}]);
    let managed =
        json!({"addons": {"metrics-server": version}, "addon_versions": {"metrics-server": fits}});
    let rig = open(with(on_1_32, managed), json!({})).await;
    is(&verdict_on(&rig, image, "1.33").await, "pass", "not judged: metrics-server");
}

#[tokio::test]
async fn the_other_vendors_own_copies_are_left_out_too() {
    for (cluster, workload, image, addon) in [
        (gke(), "kube-system/calico-node", "gke-release/calico/node:v3.27.0-gke.4", "calico"),
        (aks(), "aks-istio-system/istiod", "oss/istio/pilot:1.24.0-distroless", "istio"),
        (ovh(), "kube-system/canal", "calico/node:v3.27.0", "calico"),
        (vultr(), "kube-system/calico-node", "calico/node:v3.27.0", "calico"),
    ] {
        let rig = open(cluster, json!({"workloads": {workload: image}})).await;
        is(&rig.check("addon_compatibility").await, "pass", &format!("not judged: {addon}"));
    }
}

#[tokio::test]
async fn an_old_cluster_role_gives_unknown_and_names_the_missing_right() {
    let rig = open(gke(), json!({"forbidden": ["statefulsets"]})).await;
    is(&rig.check("addon_compatibility").await, "unknown", "list statefulsets");

    let broken = json!({"kube-system/karpenter": "karpenter/controller:1.5.0"});
    rig.fill(json!({"forbidden": ["statefulsets"], "workloads": broken})).await;
    is(&rig.check("addon_compatibility").await, "fail", "karpenter 1.5.0");
}

#[tokio::test]
async fn a_malformed_file_stops_start_up_and_names_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("addons.yml");
    let file =
        "date: 2026-12-01\naddons:\n  keda:\n    releases:\n      2.21: {min: 1.34, max: soon}\n";
    std::fs::write(&path, file).unwrap();
    let mut serve = kratchet("serve --listen 127.0.0.1:0");
    serve.env("KRATCHET_DATA_DIR", folder.path()).env("KRATCHET_ADDONS_FILE", &path);
    run(serve, "").await.exits(1).says("KRATCHET_ADDONS_FILE").says("line 5");
}
