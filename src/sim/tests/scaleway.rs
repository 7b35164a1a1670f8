use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Answer, Rig};

const OLD: &str = "1.33.4";
const PATCH: &str = "1.33.10";
const NEXT: &str = "1.34.6";
const FAR: &str = "1.35.3";

struct Scaleway {
    rig: Rig,
    key: String,
    /// The paths, under the region, of the cluster and of its first pool.
    cluster: String,
    pool: String,
}

impl Scaleway {
    async fn with(overrides: Value) -> Scaleway {
        let rig = Rig::start(false).await;
        let account = rig.get("/_sim/accounts/scaleway").await;
        let offered = ["1.33.7", PATCH, NEXT, FAR];
        let base = json!({ "vendor": "scaleway", "version": OLD, "offered": offered });
        let state = rig.create(base, overrides).await;
        Scaleway {
            rig,
            key: account["credentials"]["secret_key"].as_str().unwrap().into(),
            cluster: format!("/clusters/{}", state["vendor_ref"].as_str().unwrap()),
            pool: format!("/pools/{}", state["node_pools"][0]["id"].as_str().unwrap_or_default()),
        }
    }

    /// A cluster on `NEXT` whose pool is still on `OLD`.
    async fn with_lagging_pool(switches: Value) -> Scaleway {
        let pools = json!([{ "name": "web", "version": OLD }]);
        Scaleway::with(json!({ "version": NEXT, "node_pools": pools, "switches": switches })).await
    }

    fn request(&self, method: &str, path: &str, body: Value) -> RequestBuilder {
        let line = format!("{method} /k8s/v1/regions/fr-par{path}");
        self.rig.request(&line, body).header("x-auth-token", &self.key)
    }

    async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request("GET", path, Value::Null)).await
    }

    async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request("POST", &format!("{path}/upgrade"), body)).await
    }

    async fn upgrade(&self, path: &str, version: &str) -> Answer {
        self.post(path, json!({ "version": version })).await
    }

    async fn shown(&self, path: &str) -> [Value; 2] {
        let mut document = self.get(path).await.body;
        [document["version"].take(), document["status"].take()]
    }

    /// One field of each item of a list under the cluster, joined by spaces.
    async fn column(&self, list: &str, key: &str, field: &str) -> String {
        let page = self.get(&format!("{}/{list}", self.cluster)).await.body;
        let items = page[key].as_array().unwrap().iter();
        items.map(|item| item[field].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    async fn node_statuses(&self) -> String {
        self.column("nodes", "nodes", "status").await
    }
}

#[tokio::test]
async fn the_control_plane_shows_its_target_at_once_and_leaves_the_pools() {
    let scw = Scaleway::with(json!({})).await;
    let reply = scw.upgrade(&scw.cluster, NEXT).await.body;
    assert_eq!([&reply["version"], &reply["status"]], [NEXT, "updating"]);
    scw.rig.advance("end").await;
    assert_eq!(scw.shown(&scw.cluster).await, [NEXT, "ready"]);
    assert_eq!(scw.shown(&scw.pool).await, [OLD, "ready"]);
    assert_eq!(scw.rig.violations().await, "");
}

#[tokio::test]
async fn a_pool_passes_through_scaling_and_is_ready_before_its_old_node_is_gone() {
    let scw = Scaleway::with_lagging_pool(json!({})).await;
    scw.upgrade(&scw.pool, NEXT).await.assert(200, "upgrading");
    scw.rig.advance("half").await;
    assert_eq!(scw.shown(&scw.pool).await, [NEXT, "scaling"]);
    assert_eq!(scw.node_statuses().await, "deleting creating");

    scw.rig.advance("end").await;
    assert_eq!(scw.shown(&scw.pool).await, [NEXT, "ready"]);
    assert_eq!(scw.node_statuses().await, "deleting ready ready");
    assert_eq!(scw.node_statuses().await, "ready ready");
    assert_eq!(scw.rig.violations().await, "");
}

#[tokio::test]
async fn switches_change_what_a_half_upgraded_pool_shows() {
    for (switches, pool, nodes) in [
        (json!({ "node_ids": "kept" }), "upgrading", "ready upgrading"),
        (json!({ "pool_ready": "between_nodes" }), "ready", "ready ready"),
    ] {
        let scw = Scaleway::with_lagging_pool(switches).await;
        scw.upgrade(&scw.pool, NEXT).await;
        scw.rig.advance("half").await;
        assert_eq!(scw.shown(&scw.pool).await, [NEXT, pool]);
        assert_eq!(scw.node_statuses().await, nodes);
        scw.upgrade(&scw.cluster, FAR).await.assert(409, "transient_state");
        assert_eq!(scw.rig.violations().await, "overlapping_write");
    }
}

#[tokio::test]
async fn with_upgrade_pools_the_cluster_is_ready_while_its_pools_roll() {
    for (order, accepted, under_way) in [
        ("together", "upgrading upgrading", "scaling upgrading"),
        ("in_turn", "upgrading ready", "scaling ready"),
    ] {
        let pools = json!([{ "name": "web", "nodes": 3 }, { "name": "jobs", "nodes": 1 }]);
        let scw =
            Scaleway::with(json!({ "node_pools": pools, "switches": { "pool_order": order } }))
                .await;
        scw.post(&scw.cluster, json!({ "version": NEXT, "upgrade_pools": true })).await;
        assert_eq!(scw.column("pools", "pools", "status").await, accepted);
        scw.rig.advance("half").await;
        assert_eq!(scw.shown(&scw.cluster).await, [NEXT, "ready"]);
        assert_eq!(scw.column("pools", "pools", "status").await, under_way);
    }
}

#[tokio::test]
async fn a_cluster_without_pools_returns_to_pool_required() {
    let scw = Scaleway::with(json!({ "node_pools": [] })).await;
    scw.upgrade(&scw.cluster, NEXT).await.assert(200, "updating");
    scw.rig.advance("end").await;
    assert_eq!(scw.shown(&scw.cluster).await, [NEXT, "pool_required"]);
}

#[tokio::test]
async fn a_failed_pool_shows_as_its_switch_says() {
    for (failure, shown, nodes) in [
        ("warning", [NEXT, "warning"], "ready creation_error"),
        ("upgrading", [NEXT, "upgrading"], "ready ready"),
        ("version_reverts", [OLD, "ready"], "ready ready"),
    ] {
        let scw = Scaleway::with_lagging_pool(json!({ "pool_failure": failure })).await;
        scw.rig.fault("operation", json!({ "kind": "fail" })).await;
        scw.upgrade(&scw.pool, NEXT).await;
        scw.rig.advance("end").await;
        assert_eq!(scw.shown(&scw.pool).await, shown);
        assert_eq!(scw.node_statuses().await, nodes);
    }
}

#[tokio::test]
async fn a_failed_control_plane_stays_updating_or_goes_back() {
    let scw = Scaleway::with(json!({})).await;
    scw.rig.fault("operation", json!({ "kind": "fail" })).await;
    scw.upgrade(&scw.cluster, NEXT).await;
    scw.rig.advance("end").await;
    assert_eq!(scw.shown(&scw.cluster).await, [NEXT, "updating"]);
    scw.rig.patch(json!({ "switches": { "control_plane_failure": "version_reverts" } })).await;
    assert_eq!(scw.shown(&scw.cluster).await, [OLD, "ready"]);
    scw.upgrade(&scw.cluster, NEXT).await.assert(200, "updating");
    assert_eq!(scw.rig.violations().await, "");
}

#[tokio::test]
async fn bad_targets_are_refused_and_are_violations() {
    for (is_pool, target, violations) in [
        (false, FAR, "skipped_minor"),
        (false, OLD, "repeated_write"),
        (false, "1.32.9", "downgrade"),
        (false, "1.34", "inexact_version"),
        (false, "1.34.9", ""),
        (true, NEXT, "skew"),
        (true, OLD, "repeated_write"),
    ] {
        let scw = Scaleway::with(json!({})).await;
        let path = if is_pool { &scw.pool } else { &scw.cluster };
        scw.upgrade(path, target).await.assert(400, "invalid_arguments");
        assert_eq!(scw.rig.violations().await, violations, "{target}");
    }
}

#[tokio::test]
async fn a_lagging_pool_may_hold_back_the_next_minor() {
    for (rule, status) in [("accepted", 200), ("refused", 412), ("refused_beyond_two_minors", 200)]
    {
        let switches = json!({ "lagging_pools": rule, "invalid_version_status": "412" });
        let scw = Scaleway::with_lagging_pool(switches).await;
        assert_eq!(scw.upgrade(&scw.cluster, FAR).await.status, status, "{rule}");
    }
}

#[tokio::test]
async fn other_writes_and_the_pools_of_kosmos_are_forbidden() {
    let scw = Scaleway::with_lagging_pool(json!({})).await;
    let node = scw.rig.pool().await["nodes"][0]["id"].take();
    let replace = format!("/nodes/{}/replace", node.as_str().unwrap());
    for (method, path) in [("DELETE", &scw.cluster), ("PATCH", &scw.pool), ("POST", &replace)] {
        Answer::to(scw.request(method, path, json!({}))).await.assert(403, "");
    }
    scw.rig.patch(json!({ "type": "multicloud" })).await;
    scw.upgrade(&scw.pool, NEXT).await.assert(403, "");
    assert_eq!(scw.rig.violations().await, ["forbidden_call"; 4].join(" "));
}

#[tokio::test]
async fn the_catalogue_has_one_patch_of_each_supported_minor() {
    let ended = json!({ "1.34": { "deprecated": "2020-01-01", "end_of_life": "2020-03-01" } });
    let scw = Scaleway::with(json!({ "support_ends": ended })).await;
    let versions = scw.get("/versions").await.body["versions"].take();
    let names: Vec<_> = versions.as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, [FAR, PATCH]);

    scw.get("/versions/1.34.6").await.assert(404, "not_found");
    scw.rig.patch(json!({ "switches": { "withdrawn_version_status": "200" } })).await;
    scw.get("/versions/1.34.6").await.assert(200, "2020-03-01T00:00:00Z");
}

#[tokio::test]
async fn a_call_sees_only_a_region_that_the_account_can_use() {
    let scw = Scaleway::with(json!({ "location": "nl-ams" })).await;
    scw.get(&scw.cluster).await.assert(404, r#""resource":"cluster""#);
    scw.get(&scw.pool).await.assert(404, r#""resource":"pool""#);
    scw.rig.patch(json!({ "unusable_regions": ["fr-par"] })).await;
    scw.get("/clusters").await.assert(200, r#""total_count":0"#);
    scw.rig.patch(json!({ "switches": { "unusable_region": "refused" } })).await;
    scw.get("/clusters").await.assert(403, "permissions_denied");
}

#[tokio::test]
async fn a_call_needs_the_current_key_and_its_permissions() {
    let scw = Scaleway::with(json!({ "permissions": "read_only" })).await;
    scw.get(&scw.cluster).await.assert(200, "");
    scw.upgrade(&scw.cluster, NEXT).await.assert(403, "permissions_denied");
    scw.rig.ok("POST /_sim/accounts/scaleway/rotate", Value::Null).await;
    scw.get(&scw.cluster).await.assert(401, "denied_authentication");
}

#[tokio::test]
async fn the_rate_limit_has_no_body_and_no_retry_after() {
    let scw = Scaleway::with(json!({})).await;
    scw.rig.ok("PUT /_sim/quotas", json!({ "enforced": true })).await;
    for _ in 0..1000 {
        let response = scw.request("GET", &scw.cluster, Value::Null).send().await.unwrap();
        if response.status() == 429 {
            assert_eq!(response.headers()["x-envoy-ratelimited"], "true");
            assert!(!response.headers().contains_key("retry-after"));
            return assert_eq!(response.text().await.unwrap(), "");
        }
    }
    panic!("never throttled");
}
