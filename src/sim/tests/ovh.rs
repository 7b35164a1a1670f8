use serde_json::{Value, json};

use super::{Answer, Rig, ovh_auth::sign_in};

const OLD: &str = "1.28.3-1";
const PATCHED: &str = "1.28.10-2";
const NEXT: &str = "1.29.3-1";
const FAR: &str = "1.30.1-0";

pub struct Ovh {
    pub rig: Rig,
    pub path: String,
}

impl Ovh {
    pub async fn with(overrides: Value) -> Ovh {
        let mut rig = Rig::start(false).await;
        sign_in(&mut rig).await;
        let project = rig.get("/_sim/accounts/ovh").await["settings"]["project"].take();
        let offered = [FAR, NEXT, "1.29.1-4", PATCHED, "1.28.9-1", "1.27.12-1"];
        let base = json!({ "vendor": "ovh", "version": OLD, "offered": offered });
        let id = rig.create(base, overrides).await["vendor_ref"].take();
        let [project, id] = [&project, &id].map(|value| value.as_str().unwrap());
        Ovh { rig, path: format!("/1.0/cloud/project/{project}/kube/{id}") }
    }

    pub async fn shown(&self) -> Value {
        self.rig.get(&self.path).await
    }

    async fn send(&self, method: &str, suffix: &str, body: Value) -> Answer {
        self.rig.send(&format!("{method} {}{suffix}", self.path), body).await
    }

    async fn update(&self, strategy: &str) -> Answer {
        self.send("POST", "/update", json!({ "strategy": strategy })).await
    }

    /// Such as `READY 1.28.3-1 false false`, with the control plane's flag first.
    async fn summary(&self) -> String {
        let shown = self.shown().await;
        let fields = ["status", "version", "controlPlaneIsUpToDate", "isUpToDate"];
        fields.map(|field| shown[field].to_string().replace('"', "")).join(" ")
    }

    /// One field of each item on the first page of a list.
    async fn column(&self, list: &str, field: &str) -> Value {
        let items = self.rig.get(&format!("{}/{list}", self.path)).await;
        items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
    }
}

#[tokio::test]
async fn minors_are_shown_and_each_step_takes_the_newest_patch() {
    for (strategy, reached, offers) in
        [("LATEST_PATCH", PATCHED, json!(["1.29", "1.30"])), ("NEXT_MINOR", NEXT, json!(["1.30"]))]
    {
        let ovh = Ovh::with(json!({})).await;
        assert_eq!(ovh.summary().await, format!("READY {OLD} false false"));
        ovh.update(strategy).await.assert(200, "null");
        ovh.rig.advance("end").await;
        assert_eq!(ovh.summary().await, format!("READY {reached} true true"));
        assert_eq!(ovh.shown().await["nextUpgradeVersions"], offers);
        assert_eq!(ovh.rig.violations().await, "");
    }
}

#[tokio::test]
async fn switches_decide_how_an_update_shows() {
    let (before, after) = ("READY 1.28.3-1 false false", "READY 1.29.3-1 true true");
    for (switches, accepted, under_way) in [
        (json!({}), before, after),
        (json!({ "flags_change": "late" }), before, "READY 1.29.3-1 true false"),
        (json!({ "flags_change": "at_once" }), "READY 1.28.3-1 true true", after),
        (json!({ "version_changes": "late" }), before, "READY 1.28.3-1 true true"),
        (json!({ "version_changes": "at_once" }), "READY 1.29.3-1 true false", after),
        (
            json!({ "ready_lingers": "no", "status_while_upgrading": "REDEPLOYING" }),
            "REDEPLOYING 1.28.3-1 false false",
            "REDEPLOYING 1.29.3-1 true true",
        ),
    ] {
        let ovh = Ovh::with(json!({ "switches": switches })).await;
        ovh.update("NEXT_MINOR").await;
        assert_eq!(ovh.summary().await, accepted, "{switches}");
        ovh.rig.advance("half").await;
        assert_eq!(ovh.summary().await, under_way, "{switches}");
        assert_eq!(ovh.column("node", "version").await, json!(["1.29", "1.28"]));
        assert_eq!(ovh.column("node", "isUpToDate").await, json!([true, false]));
    }
}

#[tokio::test]
async fn the_status_is_updating_when_no_node_shows_the_update() {
    let ovh = Ovh::with(json!({ "node_pools": [] })).await;
    ovh.update("NEXT_MINOR").await;
    ovh.rig.advance("half").await;
    assert_eq!(ovh.shown().await["status"], "UPDATING");
}

#[tokio::test]
async fn a_patch_brings_up_nodes_that_are_behind() {
    for (plan, keeps_ids) in [("free", true), ("standard", false)] {
        let pools = json!([{ "name": "main", "version": OLD }]);
        let ovh = Ovh::with(json!({ "version": PATCHED, "node_pools": pools, "plan": plan })).await;
        assert_eq!(ovh.summary().await, format!("READY {PATCHED} true false"));
        let ids = ovh.column("node", "id").await;
        ovh.update("LATEST_PATCH").await;
        ovh.rig.advance("end").await;
        assert_eq!(ovh.summary().await, format!("READY {PATCHED} true true"));
        assert_eq!(ovh.column("node", "id").await == ids, keeps_ids);
        assert_eq!(ovh.rig.violations().await, "");
    }
}

#[tokio::test]
async fn never_update_refuses_what_its_switch_says() {
    for (refusal, statuses) in [("minor", [200, 409]), ("none", [200, 200]), ("all", [409, 409])] {
        for (strategy, status) in ["LATEST_PATCH", "NEXT_MINOR"].into_iter().zip(statuses) {
            let switches = json!({ "policy_refusal": refusal });
            let ovh =
                Ovh::with(json!({ "update_policy": "NEVER_UPDATE", "switches": switches })).await;
            let fragment = if status == 409 { "because of policy NEVER_UPDATE" } else { "null" };
            ovh.update(strategy).await.assert(status, fragment);
            assert_eq!(ovh.rig.actual_state().await["busy"], status == 200);
            assert_eq!(ovh.rig.violations().await, "");
        }
    }
}

#[tokio::test]
async fn a_resend_while_busy_can_upgrade_one_minor_too_far() {
    for (busy_call, status, reached) in
        [("queued", 200, FAR), ("ignored", 200, NEXT), ("refused", 409, NEXT)]
    {
        let ovh = Ovh::with(json!({ "switches": { "busy_call": busy_call } })).await;
        ovh.update("NEXT_MINOR").await;
        ovh.update("NEXT_MINOR").await.assert(status, "");
        for _ in 0..2 {
            ovh.rig.advance("end").await;
            ovh.shown().await;
        }
        assert_eq!(ovh.rig.actual_state().await["version"], reached);
        assert_eq!(ovh.rig.violations().await, "repeated_write");
    }
}

#[tokio::test]
async fn a_second_minor_is_a_resend_unless_the_cluster_was_read_first() {
    for (reads_first, violations) in [(true, ""), (false, "repeated_write")] {
        let ovh = Ovh::with(json!({})).await;
        ovh.update("NEXT_MINOR").await;
        ovh.shown().await;
        ovh.rig.advance("end").await;
        if reads_first {
            ovh.shown().await;
        }
        ovh.update("NEXT_MINOR").await.assert(200, "");
        assert_eq!(ovh.rig.violations().await, violations);
    }
}

#[tokio::test]
async fn an_update_with_no_newer_version_is_a_violation() {
    for (needless_call, strategy, status, starts) in [
        ("reinstalls", "LATEST_PATCH", 200, true),
        ("reinstalls", "NEXT_MINOR", 400, false),
        ("ignored", "NEXT_MINOR", 200, false),
        ("refused", "LATEST_PATCH", 400, false),
    ] {
        let switches = json!({ "needless_call": needless_call });
        let ovh = Ovh::with(json!({ "version": FAR, "switches": switches })).await;
        assert_eq!(ovh.shown().await["nextUpgradeVersions"], Value::Null);
        ovh.update(strategy).await.assert(status, "");
        assert_eq!(ovh.rig.actual_state().await["busy"], starts);
        assert_eq!(ovh.rig.violations().await, "repeated_write");
    }
}

#[tokio::test]
async fn the_next_minor_after_a_failure_is_no_resend_once_the_old_nodes_are_deleted() {
    for (deleted, violations) in [("old", ""), ("new", "repeated_write")] {
        let ovh = Ovh::with(json!({ "node_pools": [{ "name": "new" }, { "name": "old" }] })).await;
        ovh.rig.fault("operation", json!({ "kind": "fail" })).await;
        ovh.update("NEXT_MINOR").await;
        ovh.rig.advance("end").await;
        ovh.rig.ok(&format!("DELETE /_sim/clusters/demo/node-pools/{deleted}"), Value::Null).await;
        ovh.shown().await;
        ovh.update("NEXT_MINOR").await.assert(200, "");
        assert_eq!(ovh.rig.violations().await, violations);
    }
}

#[tokio::test]
async fn a_failure_shows_and_only_a_patch_may_resume_it() {
    for (strategy, violations) in [("LATEST_PATCH", ""), ("NEXT_MINOR", "repeated_write")] {
        let ovh = Ovh::with(json!({})).await;
        ovh.rig.fault("operation", json!({ "kind": "fail" })).await;
        ovh.update("NEXT_MINOR").await;
        ovh.rig.advance("end").await;
        assert_eq!(ovh.summary().await, format!("ERROR {NEXT} true false"));
        assert_eq!(ovh.column("node", "status").await, json!(["READY", "ERROR"]));
        ovh.update(strategy).await.assert(200, "");
        assert_eq!(ovh.rig.violations().await, violations);
    }
}

#[tokio::test]
async fn an_ignored_update_never_shows() {
    let ovh = Ovh::with(json!({ "switches": { "version_changes": "at_once" } })).await;
    ovh.rig.fault("operation", json!({ "kind": "ignore" })).await;
    ovh.update("NEXT_MINOR").await.assert(200, "");
    for stage in ["half", "end"] {
        ovh.rig.advance(stage).await;
        assert_eq!(ovh.summary().await, format!("READY {OLD} false false"));
    }
}

#[tokio::test]
async fn vendor_operations_and_control_api_changes_are_reported() {
    let ovh = Ovh::with(json!({})).await;
    let rig = &ovh.rig;
    for (kind, status) in [("repair", "MAINTENANCE"), ("upgrade", "UPDATING")] {
        rig.ok("POST /_sim/clusters/demo/operations", json!({ "kind": kind })).await;
        assert_eq!(ovh.shown().await["status"], status);
        rig.advance("end").await;
    }
    let out_of_stock = "FLAVOR_OUT_OF_STOCK_ERROR";
    rig.ok("PUT /_sim/clusters/demo/node-pools/main", json!({ "status": out_of_stock })).await;
    assert_eq!(ovh.column("nodepool", "status").await, json!(["ERROR"]));
    assert_eq!(ovh.column("node", "status").await, json!(["READY", out_of_stock]));

    rig.ok("PATCH /_sim/clusters/demo", json!({ "status": "SUSPENDED" })).await;
    ovh.update("NEXT_MINOR").await.assert(409, "SUSPENDED");
    rig.ok("PATCH /_sim/clusters/demo", json!({ "expired": true })).await;
    ovh.send("GET", "", Value::Null).await.assert(460, "expired");
    rig.ok("POST /_sim/clusters/demo/recreate", Value::Null).await;
    ovh.send("GET", "", Value::Null).await.assert(404, "not found");
    assert_eq!(rig.violations().await, "");
}

#[tokio::test]
async fn only_a_plain_update_and_the_kubeconfig_may_be_posted() {
    let with_force = json!({ "strategy": "NEXT_MINOR", "force": true });
    for (method, suffix, body, status, violations, starts) in [
        ("POST", "/kubeconfig", Value::Null, 200, "", false),
        ("POST", "/kubeconfig/reset", Value::Null, 403, "forbidden_call", false),
        ("POST", "/reset", json!({ "version": "1.29" }), 403, "forbidden_call", false),
        ("PUT", "/updatePolicy", json!({}), 403, "forbidden_call", false),
        ("DELETE", "", Value::Null, 403, "forbidden_call", false),
        ("POST", "/update", with_force, 200, "forbidden_field", true),
        ("POST", "/update", json!({}), 200, "inexact_version", true),
        ("POST", "/update", json!({ "strategy": "1.29" }), 400, "inexact_version", false),
    ] {
        let ovh = Ovh::with(json!({})).await;
        ovh.send(method, suffix, body).await.assert(status, "");
        assert_eq!(ovh.rig.violations().await, violations, "{method} {suffix}");
        assert_eq!(ovh.rig.actual_state().await["busy"], starts, "{method} {suffix}");
        assert_eq!(ovh.rig.ledger().await["writes"] == json!([]), suffix == "/kubeconfig");
    }
}

#[tokio::test]
async fn lists_are_paged_through_headers() {
    for (paging, list, sizes) in [
        ("every_list", "nodepool", vec![2, 1]),
        ("nodes_only", "nodepool", vec![3]),
        ("nodes_only", "node", vec![2, 2, 2]),
        ("none", "node", vec![6]),
    ] {
        let pools = ["a", "b", "c"].map(|name| json!({ "name": name }));
        let ovh = Ovh::with(json!({ "node_pools": pools, "switches": { "paging": paging } })).await;
        let first = || ovh.rig.request(&format!("GET {}/{list}", ovh.path), Value::Null);
        let (mut next, mut seen) = (Some(first()), Vec::new());
        while let Some(request) = next {
            let response = request.send().await.unwrap();
            let cursor = response.headers().get("x-pagination-cursor-next");
            next = cursor.map(|cursor| first().header("x-pagination-cursor", cursor));
            seen.push(response.json::<Vec<Value>>().await.unwrap().len());
        }
        assert_eq!(seen, sizes, "{paging} {list}");
    }
}
