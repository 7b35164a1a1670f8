use super::*;
use crate::contract::one_cluster_per_vendor;

#[tokio::test]
async fn every_vendor_gives_cluster_access_and_its_kubelets_confirm_each_roll() {
    let without_entra = with(aks(), json!({"extra_properties": {"aadProfile": null}}));
    for cluster in one_cluster_per_vendor().into_iter().chain([without_entra]) {
        let rig = open(cluster.clone(), pinned("jobs")).await;
        let plan = rig.plan(to_1_34()).await;
        let finding = "PodDisruptionBudget default/postgres allows no eviction of the Deployment postgres, on pool jobs";
        is(&check_in(&plan, "disruption_budgets"), "fail", finding);
        is(&check_in(&plan, "nodes_ready"), "pass", "Every node");
        is(&check_in(&plan, "removed_api_calls"), "pass", "no call");
        rig.blocked(to_1_34(), "check_failed").await;

        rig.fill(json!({})).await;
        let ended = rig.start(to_1_34()).await.ends("succeeded").await;
        for step in ended["steps"].as_array().unwrap() {
            let want =
                if step["kind"] == "control_plane" { "vendor_reported" } else { "nodes_verified" };
            assert_eq!(step["evidence"], want, "{cluster}: {step}");
        }
        assert!(!rig.dump().await.contains("sim-cluster-token"));
    }
}

#[tokio::test]
async fn with_in_cluster_checks_off_no_cluster_access_is_requested() {
    let rig = Rig::with_cluster(with(vultr(), json!({"kubernetes": pinned("web")}))).await;
    is(&rig.check("disruption_budgets").await, "unknown", "in_cluster_checks");
    let ended = rig.start(to_1_34()).await.ends("succeeded").await;
    assert_eq!(ended["steps"][0]["evidence"], "vendor_reported");
    assert!(!rig.sim.http.get("/_sim/reads").await.ok().to_string().contains("/config"));
}

#[tokio::test]
async fn a_plan_has_every_finding_at_once_and_only_for_what_it_would_do() {
    let old = json!({"version": "1.31.4-gke.900", "offered": ["1.31.9-gke.100", "1.32.4-gke.100", "1.33.6-gke.400"]});
    let applied = |name: &str, version: &str| {
        let manifest = json!({"apiVersion": format!("flowcontrol.apiserver.k8s.io/{version}"), "kind": "FlowSchema", "secret": "hunter2"});
        json!({"metadata": {"name": name, "annotations": {"kubectl.kubernetes.io/last-applied-configuration": manifest.to_string()}}})
    };
    let hook = |name: &str, policy: &str| {
        let service = json!({"service": {"namespace": "policy", "name": name}});
        json!({"metadata": {"name": name}, "webhooks": [{"name": name, "failurePolicy": policy, "rules": [{}], "clientConfig": service}]})
    };
    let slice = |service: &str, ready: bool| {
        let metadata =
            json!({"namespace": "policy", "labels": {"kubernetes.io/service-name": service}});
        json!({"metadata": metadata, "endpoints": [{"addresses": [], "conditions": {"ready": ready}}]})
    };
    let call = |resource: &str, removed: &str| json!({"group": "g", "version": "v1beta1", "resource": resource, "removed_release": removed});
    let contents = json!({
        "pinned_workloads": {"postgres": "jobs"},
        "unready_pools": ["web"],
        "outside_nodes": {"karpenter-old": "v1.29.3-eks-1", "karpenter-fine": "v1.30.3", "karpenter-new": "v1.32.0"},
        "deprecated_calls": [call("olds", "1.32"), call("laters", "1.34"), call("keepers", "")],
        "objects": {
            "flowschemas": [applied("a", "v1"), applied("b", "v1"), applied("stale", "v1beta3")],
            "validatingwebhookconfigurations": [hook("up", "Fail"), hook("lenient", "Ignore"), hook("down", "Fail")],
            "mutatingwebhookconfigurations": [hook("absent", "Fail"), hook("outside", "Fail")],
            "endpointslices": [slice("down", false), slice("up", true)],
            "services": [{"metadata": {"namespace": "policy", "name": "outside"}, "spec": {"externalName": "example.com"}}],
        },
    });
    let rig = open(with(gke(), old), contents).await;
    let plan = rig.plan(json!({"version": "1.33"})).await;
    let findings = [
        (
            "removed_api_calls",
            vec!["olds in g/v1beta1, which 1.32 removes"],
            vec!["laters", "keepers"],
        ),
        ("removed_api_manifests", vec!["FlowSchema stale"], vec!["FlowSchema a", "hunter2"]),
        (
            "kubelet_skew",
            vec!["karpenter-old (in no pool) runs v1.29.3-eks-1", "karpenter-new"],
            vec!["fine", "pool web"],
        ),
        ("disruption_budgets", vec!["postgres"], vec![]),
        ("nodes_ready", vec!["of pool web is not ready"], vec!["jobs"]),
        (
            "admission_webhooks",
            vec!["policy/absent", "policy/down"],
            vec!["policy/up", "lenient", "outside"],
        ),
    ];
    assert_eq!(with_status(&plan, "fail"), findings.each_ref().map(|it| it.0));
    for (code, named, unnamed) in findings {
        let check = check_in(&plan, code);
        named.iter().for_each(|it| mentions(&check["message"], it));
        assert!(unnamed.iter().all(|it| !text(&check["message"]).contains(it)), "{check}");
    }
    assert_eq!(
        (column(&plan["blockers"], "code"), &plan["steps"]),
        (vec!["check_failed".to_owned(); 6], &json!([]))
    );

    let failing = async |request| with_status(&rig.plan(request).await, "fail");
    let always = ["nodes_ready", "admission_webhooks"];
    assert_eq!(failing(json!({"version": "latest-patch", "scope": "control_plane"})).await, always);
    assert_eq!(failing(json!({"image": "Ubuntu", "node_pools": ["web"]})).await, always);
    assert!(failing(json!({"version": "1.31"})).await.is_empty());
}

#[tokio::test]
async fn what_cannot_be_seen_is_unknown_says_why_and_blocks_nothing() {
    let rig = open(gke(), with(pinned("web"), json!({"forbidden": ["metrics", "pods"]}))).await;
    let plan = rig.plan(to_1_34()).await;
    assert_eq!(with_status(&plan, "unknown"), ["removed_api_calls", "disruption_budgets"]);
    is(&check_in(&plan, "removed_api_calls"), "unknown", "may not read /metrics");

    rig.fill(json!({"hangs": true})).await;
    let plan = rig.plan(to_1_34()).await;
    is(&check_in(&plan, "nodes_ready"), "unknown", "did not answer within 10 s");
    assert_eq!(plan["blockers"], json!([]));

    let rig = open(vultr(), json!(null)).await;
    is(&rig.check("nodes_ready").await, "unknown", "not a valid certificate");
    let step = rig.start(to_1_34()).await.ends("succeeded").await["steps"][0].take();
    assert_eq!(step["evidence"], "vendor_reported");
    mentions(&step["progress"], "The nodes were not verified");
}

#[tokio::test]
async fn a_waiver_needs_a_reason_covers_one_check_and_is_recorded() {
    let rig = open(gke(), with(pinned("web"), json!({"unready_pools": ["web"]}))).await;
    let waiving =
        |checks: Value| with(to_1_34(), json!({"waive": checks, "reason": "Agreed with the DBA"}));
    rig.ask(with(to_1_34(), json!({"waive": ["nodes_ready"]})))
        .await
        .invalid("/reason", "needs a reason");
    rig.ask(waiving(json!(["budgets"]))).await.invalid("/waive/0", "disruption_budgets");
    rig.ask(waiving(json!(["nodes_ready", "image_support"])))
        .await
        .invalid("/waive/1", "cannot be waived");
    mentions(
        &rig.blocked(waiving(json!(["nodes_ready"])), "check_failed").await,
        "disruption_budgets",
    );

    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    let first = rig.start(waiving(json!([" Disruption-Budgets", "nodes_ready"]))).await;
    first.fails("operation_failed").await;
    let other = rig.token(json!({"name": "other", "roles": ["operator"]})).await;
    let ended = first.as_seen_by(&other).retry().await.ends("succeeded").await;
    assert_eq!(column(&ended["waivers"], "check"), ["disruption_budgets", "nodes_ready"]);
    assert_eq!(
        [&ended["waivers"][0]["by"]["name"], &ended["waivers"][0]["reason"]],
        ["admin", "Agreed with the DBA"]
    );
    assert_eq!(
        column(&ended["steps"], "evidence"),
        ["vendor_reported", "vendor_reported", "nodes_verified"]
    );
}

#[tokio::test]
async fn a_failed_check_blocks_one_member_unless_the_rollout_waives_it() {
    let rig = open(gke(), pinned("web")).await;
    let order = json!({"name": "q1", "selector": "*", "upgrade": to_1_34()});
    let plan = rig.api.post("/v1/rollouts/plan", order.clone()).await.is(200);
    assert_eq!(column(&plan["members"][0]["blockers"], "code"), ["check_failed"]);
    is(&check_in(&plan["members"][0], "disruption_budgets"), "fail", "postgres");

    let waiving = json!({"upgrade": with(to_1_34(), json!({"waive": ["disruption_budgets"]})), "reason": "Agreed"});
    let rollout =
        Rollout::accepted(&rig.api, rig.api.post("/v1/rollouts", with(order, waiving)).await);
    rollout.ends("succeeded").await;
    assert_eq!(
        rollout.read("report").await["members"][0]["upgrades"][0]["waivers"][0]["reason"],
        "Agreed"
    );
}

#[tokio::test]
async fn the_vendors_own_findings_are_checks_too() {
    let insight = |name: &str, status: &str, minor: &str| json!({"name": name, "status": status, "reason": "Found", "kubernetes_version": minor});
    let rig = Rig::with_cluster(eks()).await;
    is(&rig.check("upgrade_insights").await, "unknown", "no upgrade insights for 1.34");
    for (status, want) in
        [("PASSING", "pass"), ("UNKNOWN", "unknown"), ("WARNING", "warn"), ("ERROR", "fail")]
    {
        let insights = [
            insight("Kubelets", "PASSING", "1.34"),
            insight("Later", "ERROR", "1.35"),
            insight("APIs", status, "1.34"),
        ];
        rig.sim.change("shop", json!({"insights": insights})).await;
        is(
            &rig.check("upgrade_insights").await,
            want,
            if want == "pass" { "all pass: 2" } else { "APIs (Found)." },
        );
    }
    rig.sim.change("shop", json!({"insights": [], "health_issues": [{"code": "Ec2SubnetNotFound", "message": "A subnet is gone"}]})).await;
    mentions(&rig.blocked(to_1_34(), "check_failed").await, "A subnet is gone");
    let refusal = json!({"kind": "status", "status": 403});
    rig.sim
        .act("/faults", json!({"on": "read", "path_contains": "insights", "effect": refusal}))
        .await;
    is(&rig.check("upgrade_insights").await, "unknown", "credentials");
    assert!(
        rig.warnings(with(to_1_34(), json!({"waive": ["health_issues"], "reason": "Fixed"})))
            .await
            .contains(&"terraform_rolls_back".into())
    );

    let docker = json!({"version": "1.23.17-gke.300", "offered": ["1.24.17-gke.200"], "node_pools": [{"name": "web", "image_type": "COS"}]});
    let rig = Rig::with_cluster(with(gke(), docker)).await;
    let plan = rig.plan(json!({"version": "1.24"})).await;
    is(&check_in(&plan, "image_support"), "fail", "web (COS)");
    is(&check_in(&plan, "end_of_support"), "warn", "1.24 ended before");
    is(&check_in(&plan, "auto_upgrade"), "warn", "by itself");
    is(
        &check_in(
            &rig.plan(json!({"version": "1.24", "image": "COS_CONTAINERD"})).await,
            "image_support",
        ),
        "pass",
        "No pool",
    );
    rig.sim.change("shop", json!({"status": "DEGRADED"})).await;
    is(&check_in(&rig.plan(json!({"version": "1.23"})).await, "vendor_health"), "fail", "DEGRADED");
}

#[tokio::test]
async fn a_list_of_webhooks_that_is_forbidden_hides_no_finding_in_the_other() {
    let hook = json!({"name": "a", "rules": [{}], "clientConfig": {"service": {"namespace": "policy", "name": "down"}}});
    let objects = json!({"validatingwebhookconfigurations": [{"metadata": {"name": "a"}, "webhooks": [hook]}]});
    let contents = json!({"objects": objects, "forbidden": ["mutatingwebhookconfigurations"]});
    is(&open(gke(), contents).await.check("admission_webhooks").await, "fail", "policy/down");
}

#[tokio::test]
async fn an_answer_without_items_or_without_nodes_is_not_a_clean_cluster() {
    let rig = open(volcengine(), json!({})).await;
    let forwarded = |body: Value| Some(json!({"Result": {"Code": 200, "Body": body.to_string()}}));
    rig.sim
        .keep_answering("ForwardKubernetesApi", forwarded(json!({"metadata": {}, "items": []})))
        .await;
    is(&rig.check("nodes_ready").await, "unknown", "no node at all");

    // The first read is not a check's. The adapter makes it, to get the kubelets' versions.
    rig.sim.clear_faults().await;
    let once =
        json!({"on": "read", "path_contains": "ForwardKubernetesApi", "effect": {"kind": "stale"}});
    rig.sim.act("/faults", once).await;
    rig.sim
        .keep_answering(
            "ForwardKubernetesApi",
            forwarded(json!({"kind": "Status", "metadata": {}})),
        )
        .await;
    is(&rig.check("disruption_budgets").await, "unknown", "not a valid Kubernetes API response");
}
