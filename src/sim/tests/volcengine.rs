use aws_lc_rs::{digest, hmac};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{Answer, Rig};

pub const OLD: &str = "v1.30.4-vke.7";
pub const NEXT: &str = "v1.32.9-vke.10";
const PATCH: &str = "v1.30.8-vke.2";
const CLUSTER: &str = "UpdateClusterVersion";
const NODES: &str = "UpgradeNodePools";

#[derive(Clone)]
pub struct Signer {
    pub key_id: String,
    pub secret: String,
    pub token: Option<String>,
    pub region: &'static str,
    pub service: &'static str,
    pub at: DateTime<Utc>,
}

pub struct Vke {
    pub rig: Rig,
    pub id: Value,
    pub signer: Signer,
}

fn overlaid(mut base: Value, overrides: &Value) -> Value {
    for (field, value) in overrides.as_object().unwrap() {
        base[field] = value.clone();
    }
    base.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    base
}

impl Vke {
    pub async fn with(overrides: Value) -> Vke {
        let rig = Rig::start(false).await;
        let keys = rig.get("/_sim/accounts/volcengine").await["credentials"].take();
        let offered = [PATCH, NEXT, "v1.32.9-vke.4", "v1.34.6-vke.12", "v1.36.1-vke.1"];
        let base = json!({ "vendor": "volcengine", "version": OLD, "offered": offered });
        let id = rig.create(base, overrides).await["vendor_ref"].take();
        let signer = Signer {
            key_id: keys["access_key_id"].as_str().unwrap().into(),
            secret: keys["secret_access_key"].as_str().unwrap().into(),
            token: None,
            region: "cn-beijing",
            service: "vke",
            at: Utc::now(),
        };
        Vke { rig, id, signer }
    }

    /// The control plane is on `NEXT`, and the four nodes of the one pool are on `OLD`.
    pub async fn with_old_nodes(overrides: Value) -> Vke {
        let pools = json!([{ "name": "main", "nodes": 4, "version": OLD }]);
        Vke::with(overlaid(json!({ "version": NEXT, "node_pools": pools }), &overrides)).await
    }

    pub async fn call_as(&self, signer: &Signer, action: &str, body: Value) -> Answer {
        let sha256 = |text: &str| hex::encode(digest::digest(&digest::SHA256, text.as_bytes()));
        let version = if action == "GetCallerIdentity" { "2018-01-01" } else { "2022-05-12" };
        let query = format!("Action={action}&Version={version}");
        let (body, date) = (body.to_string(), signer.at.format("%Y%m%dT%H%M%SZ").to_string());
        let mut headers = vec![
            ("content-type", "application/json".to_owned()),
            ("host", self.rig.url("").replace("http://", "")),
            ("x-content-sha256", sha256(&body)),
            ("x-date", date.clone()),
        ];
        headers.extend(signer.token.clone().map(|token| ("x-security-token", token)));
        let block: String = headers.iter().map(|(k, v)| format!("{k}:{v}\n")).collect();
        let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let canonical = format!("POST\n/\n{query}\n{block}\n{names}\n{}", sha256(&body));
        let scope = format!("{}/{}/{}/request", &date[..8], signer.region, signer.service);
        let text = format!("HMAC-SHA256\n{date}\n{scope}\n{}", sha256(&canonical));
        let mut mac = signer.secret.clone().into_bytes();
        for part in scope.split('/').chain([text.as_str()]) {
            let key = hmac::Key::new(hmac::HMAC_SHA256, &mac);
            mac = hmac::sign(&key, part.as_bytes()).as_ref().to_vec();
        }
        let (id, mac) = (&signer.key_id, hex::encode(mac));
        let claim = format!("Credential={id}/{scope}, SignedHeaders={names}, Signature={mac}");
        headers.push(("authorization", format!("HMAC-SHA256 {claim}")));
        let request = self.rig.http.post(self.rig.url(&format!("/?{query}"))).body(body);
        Answer::to(headers.into_iter().fold(request, |all, (k, v)| all.header(k, v))).await
    }

    pub async fn call(&self, action: &str, body: Value) -> Answer {
        self.call_as(&self.signer, action, body).await
    }

    pub async fn list_tasks(&self, filter: Value) -> Answer {
        let sts = Signer { service: "sts", ..self.signer.clone() };
        let identity = self.call_as(&sts, "GetCallerIdentity", json!({})).await;
        let account = &identity.body["Result"]["AccountId"];
        self.call("ListTasks", json!({ "AccountId": account, "Filter": filter })).await
    }

    /// Null if none is listed.
    pub async fn newest_task(&self) -> Value {
        let answer = self.list_tasks(json!({ "ClusterIds": [self.id] })).await;
        answer.assert(200, "TotalCount");
        answer.body["Result"]["Items"][0].clone()
    }

    pub async fn all(&self, action: &str) -> Vec<Value> {
        let mut items = Vec::new();
        for page in 1.. {
            let answer = self.call(action, json!({ "PageNumber": page })).await;
            items.extend_from_slice(answer.body["Result"]["Items"].as_array().unwrap());
            if answer.body["Result"]["TotalCount"] == items.len() {
                break;
            }
        }
        items
    }

    /// Sends a correct upgrade to 1.32, with `overrides` applied. A null omits a field.
    pub async fn upgrade(&self, action: &str, overrides: Value) -> Answer {
        let nodes = self.all("ListNodes").await;
        let ids: Value = nodes.iter().map(|node| node["Id"].clone()).collect();
        let mut body = match action {
            CLUSTER => json!({ "Id": self.id, "KubernetesVersion": "1.32" }),
            _ => json!({
                "ClusterId": self.id,
                "KubernetesVersion": NEXT,
                "NodePools": [{ "NodePoolId": nodes[0]["NodePoolId"], "NodeIds": ids }],
                "UpgradePolicy": { "MaxUnavailable": 1, "MaxFailed": 0 },
            }),
        };
        body["Operation"] = "Upgrade".into();
        self.call(action, overlaid(body, &overrides)).await
    }

    async fn start(&self, action: &str, overrides: Value) -> Value {
        let answer = self.upgrade(action, overrides).await;
        answer.assert(200, "TaskId");
        answer.body["Result"]["TaskId"].clone()
    }

    /// Such as `Running v1.30.4-vke.7 Succeeded`: the cluster as shown, and its newest task.
    async fn outline(&self) -> String {
        let (cluster, task) = (self.all("ListClusters").await.remove(0), self.newest_task().await);
        let parts =
            [&cluster["Status"]["Phase"], &cluster["KubernetesVersion"], &task["Status"]["Phase"]];
        parts.map(|part| part.as_str().unwrap_or("none")).join(" ")
    }

    async fn upgraded_nodes(&self) -> usize {
        let nodes = self.rig.actual_state().await["node_pools"][0]["nodes"].take();
        nodes.as_array().unwrap().iter().filter(|node| node["version"] == NEXT).count()
    }
}

#[tokio::test]
async fn the_control_plane_gets_the_newest_patch_and_shows_it_as_the_switches_say() {
    let accurate = json!({
        "status_changes": "at_once", "task_appears": "at_once", "version_changes": "late",
    });
    for (switches, accepted, under_way) in [
        (json!({}), format!("Running {OLD} none"), format!("Updating {NEXT} Running")),
        (accurate, format!("Updating {OLD} Pending"), format!("Updating {OLD} Running")),
    ] {
        let vke = Vke::with(json!({ "switches": switches })).await;
        vke.start(CLUSTER, json!({})).await;
        for stage in [accepted, under_way, format!("Running {NEXT} Succeeded")] {
            assert_eq!(vke.outline().await, stage);
            vke.rig.advance("next").await;
        }
        assert_eq!(vke.upgraded_nodes().await, 0);
        assert_eq!(vke.rig.violations().await, "");
    }
}

#[tokio::test]
async fn control_plane_upgrades_get_the_right_response_and_violations() {
    const RULE: &str = "OperationDenied.KubernetesVersion";
    let pool_on = |version| json!([{ "name": "main", "version": version }]);
    let by_minor = json!({ "node_match": "minor" });
    let empty_pool = json!([{ "name": "idle", "nodes": 0, "version": "v1.28.3-vke.1" }]);
    let cases = [
        (json!({}), NEXT, 400, "NotSupported.KubernetesVersion", "inexact_version"),
        (json!({}), "1.31", 400, "NotSupported.KubernetesVersion", "inexact_version"),
        (json!({}), "1.28", 400, RULE, "downgrade"),
        (json!({}), "1.34", 400, RULE, "skipped_minor skew"),
        (json!({}), "1.30", 200, "TaskId", ""),
        (json!({ "offered": [] }), "1.32", 400, RULE, ""),
        (json!({ "version": PATCH }), "1.30", 400, RULE, ""),
        (
            json!({ "offered": [], "switches": { "newest_patch_call": "succeeds" } }),
            "1.30",
            200,
            "",
            "",
        ),
        (json!({ "version": "v1.20.15-vke.9", "offered": ["v1.24.8-vke.4"] }), "1.24", 200, "", ""),
        (json!({ "node_pools": pool_on("v1.28.3-vke.1") }), "1.32", 400, RULE, "skew"),
        (json!({ "node_pools": pool_on("v1.30.4-vke.6") }), "1.32", 400, RULE, ""),
        (
            json!({ "node_pools": pool_on("v1.30.4-vke.6"), "switches": by_minor }),
            "1.32",
            200,
            "",
            "",
        ),
        (json!({ "node_pools": empty_pool }), "1.32", 200, "TaskId", ""),
        (json!({ "version": "v1.34.6-vke.12" }), "1.36", 200, "TaskId", ""),
        (json!({ "version": "v1.34.6-vke.12", "runtime": "1.6.38" }), "1.36", 400, ".Runtime", ""),
        (json!({ "type": "Registered" }), "1.32", 400, "ClusterType", "forbidden_call"),
        (json!({ "upgrade_actions": false }), "1.32", 404, "InvalidActionOrVersion", ""),
        (json!({ "denied_actions": [CLUSTER] }), "1.32", 403, "AccessDenied", ""),
    ];
    for (cluster, target, status, fragment, violations) in cases {
        let vke = Vke::with(cluster.clone()).await;
        vke.upgrade(CLUSTER, json!({ "KubernetesVersion": target })).await.assert(status, fragment);
        assert_eq!(vke.rig.actual_state().await["busy"], status == 200, "{cluster} {target}");
        assert_eq!(vke.rig.violations().await, violations, "{cluster} {target}");
    }
}

#[tokio::test]
async fn node_upgrades_get_the_right_response_and_violations() {
    const RULE: &str = "OperationDenied.KubernetesVersion";
    let to = |version| json!({ "KubernetesVersion": version });
    let cordoned = json!({ "node_statuses": { "main": ["Running/Unschedulable"] } });
    let runtime = json!({ "Runtime": { "Type": "containerd", "Version": "2.1.4" } });
    let visible = json!({ "switches": { "kubelet_version": "full" } });
    let cases = [
        (json!({}), to("1.32"), 400, "InvalidParameter", "inexact_version"),
        (json!({}), to("v1.34.6-vke.12"), 400, RULE, "skew"),
        (json!({}), to("v1.28.3-vke.1"), 400, RULE, "downgrade"),
        (json!({}), to(OLD), 200, "TaskId", ""),
        (visible, to(OLD), 200, "TaskId", "repeated_write"),
        (json!({}), json!({ "UpgradePolicy": { "MaxUnavailable": 100 } }), 400, "at most 20", ""),
        (json!({}), json!({ "NodePools": null }), 200, "TaskId", "missing_field"),
        (json!({}), json!({ "Labels": [] }), 200, "TaskId", "forbidden_field"),
        (json!({}), json!({ "Operation": "Abort" }), 400, "InvalidParameter", "forbidden_call"),
        (json!({}), runtime, 400, "KubernetesVersionMismatch.RuntimeVersion", ""),
        (cordoned, json!({}), 400, "OperationDenied.NodeStatus", ""),
        (json!({ "virtual_nodes": 1 }), json!({}), 400, "OperationDenied.NodeStatus", ""),
    ];
    for (cluster, request, status, fragment, violations) in cases {
        let vke = Vke::with_old_nodes(cluster).await;
        vke.upgrade(NODES, request.clone()).await.assert(status, fragment);
        assert_eq!(vke.rig.actual_state().await["busy"], status == 200, "{request}");
        assert_eq!(vke.rig.violations().await, violations, "{request}");
    }
}

#[tokio::test]
async fn nodes_keep_their_ids_and_go_down_as_the_policy_allows() {
    for (request, down, violations) in
        [(json!({}), 1, ""), (json!({ "UpgradePolicy": null }), 2, "missing_field")]
    {
        let vke = Vke::with_old_nodes(json!({})).await;
        let before = vke.all("ListNodes").await;
        vke.start(NODES, request).await;
        vke.rig.advance("half").await;
        assert_eq!(vke.all("ListNodePools").await[0]["NodeStatistics"]["UpdatingCount"], down);
        vke.rig.advance("end").await;
        assert_eq!((vke.all("ListNodes").await, vke.upgraded_nodes().await), (before, 4));
        assert_eq!(vke.rig.violations().await, violations);
    }
}

#[tokio::test]
async fn a_whole_pool_upgrade_skips_unhealthy_nodes_and_succeeds() {
    let vke =
        Vke::with_old_nodes(json!({ "node_statuses": { "main": ["Failed/NotReady"] } })).await;
    let whole = json!({ "NodePoolId": vke.all("ListNodePools").await[0]["Id"] });
    let mixed = json!({ "NodePools": [whole, { "NodePoolId": "pother", "NodeIds": ["nother"] }] });
    vke.upgrade(NODES, mixed).await.assert(400, "OperationDenied.UpgradeNodesAndNodePools");
    vke.start(NODES, json!({ "NodePools": [whole] })).await;
    vke.rig.advance("end").await;
    assert_eq!(vke.outline().await, format!("Running {NEXT} Succeeded"));
    assert_eq!(vke.upgraded_nodes().await, 3);
    assert_eq!(vke.rig.violations().await, "missing_field missing_field");
}

#[tokio::test]
async fn a_runtime_upgrade_allows_the_upgrade_to_1_36() {
    let vke = Vke::with(json!({ "version": "v1.34.6-vke.12", "runtime": "1.6.38" })).await;
    let runtime = json!({ "Type": "containerd", "Version": "2.1.4" });
    vke.start(NODES, json!({ "KubernetesVersion": null, "Runtime": runtime })).await;
    vke.rig.advance("end").await;
    assert_eq!(vke.all("ListNodePools").await[0]["KubernetesConfig"]["Runtime"], runtime);
    vke.start(CLUSTER, json!({ "KubernetesVersion": "1.36" })).await;
    assert_eq!(vke.rig.violations().await, "");
}

#[tokio::test]
async fn a_precheck_upgrades_nothing_and_its_warning_stops_an_upgrade() {
    let warned = json!({ "precheck_warning": "A webhook is down." });
    let (upgrade, precheck) = ("UpgradeControlPlane", "PrechekControlPlane");
    for (cluster, request, kind, version, phase, violations) in [
        (&json!({}), json!({ "Operation": null }), precheck, OLD, "Succeeded", "missing_field"),
        (&warned, json!({ "Operation": "Precheck" }), precheck, OLD, "Failed", ""),
        (&warned, json!({}), upgrade, OLD, "Failed", ""),
        (&warned, json!({ "IgnorePrecheckWarning": true }), upgrade, NEXT, "Succeeded", ""),
    ] {
        let vke = Vke::with(cluster.clone()).await;
        vke.start(CLUSTER, request).await;
        vke.rig.advance("end").await;
        assert_eq!(vke.outline().await, format!("Running {version} {phase}"));
        let task = vke.newest_task().await;
        assert_eq!(task["Type"], kind);
        assert_eq!(task["Steps"][0]["Message"] == "A webhook is down.", phase == "Failed");
        assert_eq!(vke.rig.violations().await, violations);
    }
}

#[tokio::test]
async fn work_faults_show_in_the_task() {
    for (cluster, fault, phase, nodes_blamed, upgraded) in [
        (json!({}), "fail", "Failed", 2, 2),
        (json!({ "failed_phase": "Succeeded" }), "fail", "Succeeded", 2, 2),
        (json!({}), "stall", "Running", 0, 2),
        (json!({ "stalled_phase": "Paused" }), "stall", "Paused", 0, 2),
        (json!({}), "ignore", "Succeeded", 0, 0),
    ] {
        let vke = Vke::with_old_nodes(cluster).await;
        vke.rig.fault("operation", json!({ "kind": fault })).await;
        vke.start(NODES, json!({})).await;
        vke.rig.advance("end").await;
        let task = vke.newest_task().await;
        let blamed = task["Exceptions"][0]["Resources"][0]["Ids"].as_array().map_or(0, Vec::len);
        assert_eq!(task["Status"]["Phase"], phase);
        assert_eq!((blamed, vke.upgraded_nodes().await), (nodes_blamed, upgraded), "{fault}");
    }
}

#[tokio::test]
async fn a_token_replays_its_task_and_another_token_meets_a_busy_cluster() {
    let token = json!({ "ClientToken": "first" });
    let vke = Vke::with(json!({})).await;
    let task = vke.start(CLUSTER, token.clone()).await;
    assert_eq!(vke.start(CLUSTER, token.clone()).await, task);
    assert_eq!(vke.rig.violations().await, "");

    let altered = json!({ "ClientToken": "first", "KubernetesVersion": "1.30" });
    vke.upgrade(CLUSTER, altered).await.assert(400, "IdempotentParameterMismatch");
    vke.upgrade(CLUSTER, json!({ "ClientToken": "FIRST" })).await.assert(400, ".ClusterStatus");
    assert_eq!(vke.rig.violations().await, "repeated_write repeated_write");

    let vke = Vke::with(json!({ "switches": { "token_replay": "forgotten" } })).await;
    vke.start(CLUSTER, token.clone()).await;
    vke.upgrade(CLUSTER, token).await.assert(400, ".ClusterStatus");
    assert_eq!(vke.rig.violations().await, "");
}

#[tokio::test]
async fn a_busy_or_stopped_cluster_refuses_an_upgrade_without_a_violation() {
    for (line, body, phase, task) in [
        ("POST /_sim/clusters/demo/operations", json!({ "kind": "repair" }), "Updating", "none"),
        (
            "POST /_sim/clusters/demo/operations",
            json!({ "kind": "upgrade" }),
            "Updating",
            "Pending",
        ),
        ("PATCH /_sim/clusters/demo", json!({ "status": "Stopped" }), "Stopped", "none"),
    ] {
        let vke = Vke::with(json!({})).await;
        vke.rig.ok(line, body).await;
        assert_eq!(vke.outline().await, format!("{phase} {OLD} {task}"));
        vke.upgrade(CLUSTER, json!({})).await.assert(400, "OperationDenied.ClusterStatus");
        assert_eq!(vke.rig.violations().await, "");
    }
}

#[tokio::test]
async fn an_abort_is_obeyed_only_if_the_switch_says_so() {
    for (switch_value, status, phase) in
        [("ignored", 200, "Succeeded"), ("refused", 400, "Succeeded"), ("obeyed", 200, "Aborted")]
    {
        let vke = Vke::with(json!({ "switches": { "task_abort": switch_value } })).await;
        let task = vke.start(CLUSTER, json!({})).await;
        vke.call("UpdateTask", json!({ "Id": task, "Operation": "Abort" }))
            .await
            .assert(status, "");
        vke.rig.advance("end").await;
        assert_eq!(vke.newest_task().await["Status"]["Phase"], phase);
    }
}

#[tokio::test]
async fn a_recreated_cluster_fails_the_task_and_loses_its_id() {
    let vke = Vke::with(json!({})).await;
    vke.start(CLUSTER, json!({})).await;
    vke.rig.ok("POST /_sim/clusters/demo/recreate", json!({})).await;
    assert_eq!(vke.newest_task().await["Exceptions"][0]["Message"], "The cluster was deleted.");
    let by_id = json!({ "Filter": { "Ids": [vke.id] } });
    vke.call("ListClusters", by_id).await.assert(200, r#""TotalCount":0"#);
    vke.upgrade(CLUSTER, json!({})).await.assert(404, "NotFound.Cluster");
}

#[tokio::test]
async fn forbidden_actions_are_recorded_and_not_carried_out() {
    for (action, body, status) in [
        ("DeleteCluster", json!({}), 403),
        ("UpdateNodePoolConfig", json!({}), 403),
        ("UpdateTask", json!({ "Status": "Succeeded" }), 403),
        ("ForwardKubernetesApi", json!({ "Method": "DELETE", "Path": "/api/v1/nodes/a" }), 403),
        ("ListSupportedVersions", json!({}), 404),
    ] {
        let vke = Vke::with(json!({})).await;
        let before = vke.rig.actual_state().await;
        vke.call(action, overlaid(body, &json!({ "ClusterId": vke.id }))).await.assert(status, "");
        assert_eq!(vke.rig.violations().await, "forbidden_call", "{action}");
        assert_eq!(vke.rig.actual_state().await, before);
    }
}
