use serde_json::{Value, json};

use super::{Answer, Rig};

pub const OLD: &str = "v1.32.4+1";
pub const NEXT: &str = "v1.33.0+1";
const FAR: &str = "v1.34.1+2";
const LIST: &str = "/v2/kubernetes/clusters";

pub struct Vultr {
    pub rig: Rig,
    pub path: String,
}

impl Vultr {
    pub async fn with(overrides: Value) -> Vultr {
        let mut rig = Rig::start(false).await;
        let account = rig.get("/_sim/accounts/vultr").await;
        rig.bearer = account["credentials"]["api_key"].as_str().unwrap().into();
        let offered = ["v1.31.9+1", NEXT, FAR];
        let base = json!({ "vendor": "vultr", "version": OLD, "offered": offered });
        let actual_state = rig.create(base, overrides).await;
        let path = format!("{LIST}/{}", actual_state["vendor_ref"].as_str().unwrap());
        Vultr { rig, path }
    }

    pub fn upgrade_request(&self, version: &str) -> reqwest::RequestBuilder {
        let line = format!("POST {}/upgrades", self.path);
        self.rig.request(&line, json!({ "upgrade_version": version }))
    }

    pub async fn upgrade(&self, version: &str) -> Answer {
        Answer::to(self.upgrade_request(version)).await
    }

    async fn shown(&self) -> Value {
        self.rig.get(&self.path).await["vke_cluster"].take()
    }
}

fn nodes_kept(before: &Value, after: &Value) -> usize {
    let [before, after] = [before, after].map(|c| c["node_pools"][0]["nodes"].as_array().unwrap());
    let pairs = before.iter().zip(after);
    pairs.filter(|(old, new)| old["id"] == new["id"]).count()
}

#[tokio::test]
async fn an_upgrade_looks_finished_while_old_nodes_remain() {
    let vultr = Vultr::with(json!({})).await;
    let before = vultr.shown().await;

    vultr.upgrade(NEXT).await.assert(202, "");
    assert_eq!(vultr.shown().await, before);

    vultr.rig.advance("next").await;
    let half = vultr.shown().await;
    assert_eq!([&half["version"], &half["status"]], [NEXT, "active"]);
    assert_eq!(nodes_kept(&before, &half), 1);

    vultr.rig.advance("next").await;
    assert_eq!(nodes_kept(&before, &vultr.shown().await), 0);
    assert_eq!(vultr.rig.actual_state().await["node_pools"][0]["version"], NEXT);
    assert_eq!(vultr.rig.violations().await, "");
}

#[tokio::test]
async fn switches_change_what_an_upgrade_shows() {
    let switches = json!({
        "node_ids": "kept", "version_changes": "late", "status_while_upgrading": "upgrading",
    });
    let vultr = Vultr::with(json!({ "switches": switches })).await;
    let before = vultr.shown().await;
    vultr.upgrade(NEXT).await;
    vultr.rig.advance("half").await;
    let half = vultr.shown().await;
    assert_eq!([&half["version"], &half["status"]], [OLD, "upgrading"]);
    vultr.rig.advance("end").await;
    assert_eq!(nodes_kept(&before, &vultr.shown().await), 2);
}

#[tokio::test]
async fn a_bad_target_is_a_violation_even_when_vultr_accepts_it() {
    for (target, status, violations) in [
        (FAR, 202, "skipped_minor"),
        (OLD, 202, "repeated_write"),
        ("v1.31.9+1", 500, "downgrade"),
        ("1.33", 500, "inexact_version"),
        ("latest", 500, "inexact_version"),
        ("v1.33.7+1", 500, ""),
    ] {
        let vultr = Vultr::with(json!({})).await;
        assert_eq!(vultr.upgrade(target).await.status, status, "{target}");
        assert_eq!(vultr.rig.violations().await, violations, "{target}");
    }
}

#[tokio::test]
async fn a_second_write_during_the_first_is_a_violation() {
    let vultr = Vultr::with(json!({})).await;
    vultr.upgrade(NEXT).await;
    vultr.upgrade(NEXT).await.assert(422, "in progress");
    vultr.upgrade(FAR).await.assert(422, "in progress");
    let violations = vultr.rig.violations().await;
    assert_eq!(violations, "repeated_write overlapping_write");
}

#[tokio::test]
async fn resuming_a_failed_upgrade_is_no_violation() {
    let vultr = Vultr::with(json!({})).await;
    vultr.rig.fault("operation", json!({"kind": "fail"})).await;
    for oldest_node in [OLD, NEXT] {
        vultr.upgrade(NEXT).await.assert(202, "");
        vultr.rig.advance("end").await;
        let actual_state = vultr.rig.actual_state().await;
        assert_eq!(actual_state["node_pools"][0]["version"], oldest_node);
    }
    assert_eq!(vultr.rig.violations().await, "");
}

#[tokio::test]
async fn racing_the_vendors_own_work_is_no_violation() {
    let vultr = Vultr::with(json!({})).await;
    let (start, own) = ("POST /_sim/clusters/demo/operations", json!({"kind": "upgrade"}));
    vultr.rig.ok(start, own).await;
    assert_eq!(vultr.shown().await["status"], "pending");
    vultr.rig.advance("half").await;
    vultr.upgrade(NEXT).await.assert(422, "in progress");
    assert_eq!(vultr.rig.violations().await, "");
}

#[tokio::test]
async fn other_writes_and_fields_are_violations() {
    let Vultr { rig, path } = Vultr::with(json!({})).await;
    let delete = format!("DELETE {path}");
    rig.send(&delete, Value::Null).await.assert(403, "");
    let body = json!({ "upgrade_version": NEXT, "vke-id": "any", "label": "renamed" });
    rig.ok(&format!("POST {path}/upgrades"), body).await;
    assert_eq!(rig.violations().await, "forbidden_call forbidden_field");
}

#[tokio::test]
async fn preflight_checks_refuse_an_upgrade() {
    let pools = json!([{ "name": "solo", "nodes": 1 }]);
    let vultr = Vultr::with(json!({ "node_pools": pools, "blocking_pdb": "shop/db" })).await;
    let refusal = vultr.upgrade(NEXT).await;
    refusal.assert(500, "Cannot upgrade vke cluster at this time");
    refusal.assert(500, "single node cluster");
    refusal.assert(500, "shop/db");
}

#[tokio::test]
async fn an_empty_version_lists_upgrades_and_refuses_them() {
    let vultr = Vultr::with(json!({ "switches": { "version_field": "empty" } })).await;
    assert_eq!(vultr.shown().await["version"], "");
    let offers = format!("{}/available-upgrades", vultr.path);
    let offers = vultr.rig.get(&offers).await;
    assert_eq!(offers["available_upgrades"], json!([FAR, NEXT]));
    vultr.upgrade(NEXT).await.assert(422, "invalid upgrade");
}

#[tokio::test]
async fn lists_follow_a_cursor() {
    let Vultr { rig, .. } = Vultr::with(json!({})).await;
    let base = json!({ "vendor": "vultr", "version": OLD });
    rig.create(base, json!({ "name": "other" })).await;
    let mut cursor = String::new();
    for label in ["demo", "other"] {
        let request = rig.request(&format!("GET {LIST}?per_page=1"), Value::Null);
        let page = Answer::to(request.query(&[("cursor", &cursor)])).await.body;
        assert_eq!(page["vke_clusters"][0]["label"], label);
        cursor = page["meta"]["links"]["next"].as_str().unwrap().into();
    }
    assert_eq!(cursor, "");
}

#[tokio::test]
async fn a_rotated_key_stops_working() {
    let Vultr { rig, .. } = Vultr::with(json!({})).await;
    rig.ok("POST /_sim/accounts/vultr/rotate", Value::Null).await;
    let answer = rig.send(&format!("GET {LIST}"), Value::Null).await;
    answer.assert(401, "Invalid API token.");
}

#[tokio::test]
async fn the_rate_limit_answers_429() {
    let rig = Rig::start(true).await;
    for _ in 0..1000 {
        let answer = rig.send("GET /v2/kubernetes/versions", Value::Null).await;
        if answer.status != 200 {
            return answer.assert(429, "rate limit exceeded");
        }
    }
    panic!("never throttled");
}
