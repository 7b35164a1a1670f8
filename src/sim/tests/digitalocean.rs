use serde_json::{Value, json};

use super::{Answer, Rig};

const OLD: &str = "1.33.6-do.2";
const BUMP: &str = "1.33.6-do.10";
const NEXT: &str = "1.34.1-do.0";
const FAR: &str = "1.35.0-do.1";
const LIST: &str = "/v2/kubernetes/clusters";

struct DigitalOcean {
    rig: Rig,
    path: String,
}

impl DigitalOcean {
    async fn with(overrides: Value) -> DigitalOcean {
        let mut rig = Rig::start(false).await;
        let account = rig.get("/_sim/accounts/digitalocean").await;
        rig.bearer = account["credentials"]["token"].as_str().unwrap().into();
        let base = json!({ "vendor": "digitalocean", "version": OLD, "offered": [NEXT, FAR] });
        let actual_state = rig.create(base, overrides).await;
        let path = format!("{LIST}/{}", actual_state["vendor_ref"].as_str().unwrap());
        DigitalOcean { rig, path }
    }

    async fn switched(switches: Value) -> DigitalOcean {
        DigitalOcean::with(json!({ "switches": switches })).await
    }

    async fn post(&self, body: Value) -> Answer {
        self.rig.send(&format!("POST {}/upgrade", self.path), body).await
    }

    async fn upgrade(&self, slug: &str) -> Answer {
        self.post(json!({ "version": slug })).await
    }

    async fn get(&self, rest: &str) -> Value {
        self.rig.get(&format!("{}{rest}", self.path)).await
    }

    async fn shown(&self) -> Value {
        self.get("").await["kubernetes_cluster"].take()
    }

    /// The cluster's version and state, then the state of each node of the first pool.
    async fn summary(&self) -> String {
        let cluster = self.shown().await;
        let nodes = cluster["node_pools"][0]["nodes"].as_array().unwrap();
        let states = [&cluster].into_iter().chain(nodes).map(|it| &it["status"]["state"]);
        let words = [&cluster["version"]].into_iter().chain(states);
        words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    async fn offers(&self) -> Option<Vec<Value>> {
        let offers = self.get("/upgrades").await;
        let offers = offers["available_upgrade_versions"].as_array()?;
        Some(offers.iter().map(|offer| offer["slug"].clone()).collect())
    }
}

#[tokio::test]
async fn an_upgrade_shows_its_target_at_once_and_surges() {
    let cluster = DigitalOcean::with(json!({ "offered": [NEXT] })).await;
    cluster.upgrade(NEXT).await.assert(202, "");
    assert_eq!(cluster.summary().await, format!("{NEXT} upgrading running running"));

    cluster.rig.advance("half").await;
    assert_eq!(cluster.summary().await, format!("{NEXT} upgrading running draining provisioning"));
    assert_eq!(cluster.shown().await["node_pools"][0]["count"], 2);
    cluster.rig.patch(json!({ "switches": { "count_during_surge": "raised" } })).await;
    assert_eq!(cluster.shown().await["node_pools"][0]["count"], 3);

    cluster.rig.advance("end").await;
    assert_eq!(cluster.summary().await, format!("{NEXT} running running running"));
    assert_eq!(cluster.offers().await, None);
    assert_eq!(cluster.rig.violations().await, "");
}

#[tokio::test]
async fn switches_change_when_the_version_and_the_state_move() {
    for (version_changes, status, accepted, under_way) in [
        ("early", "appears_late", [OLD, "running"], [NEXT, "upgrading"]),
        ("late", "ends_early", [OLD, "upgrading"], [OLD, "running"]),
        ("at_once", "degraded", [NEXT, "upgrading"], [NEXT, "degraded"]),
    ] {
        let switches =
            json!({ "version_changes": version_changes, "status_while_upgrading": status });
        let cluster = DigitalOcean::switched(switches).await;
        cluster.upgrade(NEXT).await;
        for expected in [accepted, under_way] {
            assert!(cluster.summary().await.starts_with(&expected.join(" ")), "{status}");
            cluster.rig.advance("next").await;
        }
    }
}

#[tokio::test]
async fn a_node_that_keeps_its_id_gets_a_new_droplet() {
    let cluster = DigitalOcean::switched(json!({ "node_ids": "kept" })).await;
    let first_node = async || cluster.shown().await["node_pools"][0]["nodes"][0].take();
    let before = first_node().await;
    cluster.upgrade(NEXT).await;
    cluster.rig.advance("end").await;
    let after = first_node().await;
    assert_eq!(after["id"], before["id"]);
    assert_ne!(after["droplet_id"], before["droplet_id"]);
}

#[tokio::test]
async fn the_newest_patch_comes_before_a_new_minor() {
    let cluster = DigitalOcean::with(json!({ "offered": [FAR, NEXT, BUMP] })).await;
    assert_eq!(cluster.offers().await.unwrap(), [BUMP]);
    cluster.rig.patch(json!({ "switches": { "offers_before_patch": "with_next_minor" } })).await;
    assert_eq!(cluster.offers().await.unwrap(), [BUMP, NEXT]);
    cluster.upgrade(NEXT).await.assert(422, "invalid upgrade path");

    for slug in [BUMP, NEXT] {
        cluster.upgrade(slug).await.assert(202, "");
        cluster.rig.advance("end").await;
    }
    assert_eq!(cluster.rig.node_versions().await, format!("{NEXT} {NEXT}"));
}

#[tokio::test]
async fn bad_targets_are_violations() {
    for (body, status, violations) in [
        (json!({ "version": FAR }), 422, "skipped_minor"),
        (json!({ "version": OLD }), 422, "repeated_write"),
        (json!({ "version": "1.33.6-do.1" }), 422, "downgrade"),
        (json!({ "version": "1.34.1" }), 422, "inexact_version"),
        (json!({ "version": "latest" }), 404, "inexact_version"),
        (json!({ "version": "1.34.9-do.0" }), 422, ""),
        (json!({ "version": "" }), 202, "missing_field"),
        (json!({}), 202, "missing_field"),
        (json!({ "version": NEXT, "surge_upgrade": true }), 202, "forbidden_field"),
    ] {
        let cluster = DigitalOcean::with(json!({})).await;
        assert_eq!(cluster.post(body.clone()).await.status, status, "{body}");
        assert_eq!(cluster.rig.violations().await, violations, "{body}");
        assert_eq!(cluster.shown().await["version"], if status == 202 { NEXT } else { OLD });
    }
}

#[tokio::test]
async fn other_writes_and_a_second_upgrade_are_violations() {
    let cluster = DigitalOcean::with(json!({})).await;
    cluster.upgrade(NEXT).await;
    cluster.upgrade(NEXT).await.assert(422, "present state");
    cluster.upgrade(FAR).await.assert(422, "present state");
    for (method, rest) in [("DELETE", ""), ("POST", "/clusterlint")] {
        let line = format!("{method} {}{rest}", cluster.path);
        cluster.rig.send(&line, Value::Null).await.assert(403, "");
    }
    let violations = cluster.rig.violations().await;
    assert_eq!(violations, "repeated_write overlapping_write forbidden_call forbidden_call");
}

#[tokio::test]
async fn a_failed_upgrade_resumes_only_under_its_switch() {
    for state in ["upgrading", "error", "running"] {
        let cluster = DigitalOcean::switched(json!({ "status_after_failure": state })).await;
        cluster.rig.fault("operation", json!({ "kind": "fail", "message": "No room." })).await;
        cluster.upgrade(NEXT).await;
        cluster.rig.advance("end").await;
        assert_eq!(cluster.summary().await, format!("{NEXT} {state} running running"));
        assert_eq!(cluster.get("/status_messages").await["messages"][0]["message"], "No room.");
        cluster.upgrade(NEXT).await.assert(422, "");

        cluster.rig.patch(json!({ "switches": { "resend_after_failure": "resumes" } })).await;
        cluster.upgrade(NEXT).await.assert(202, "");
        cluster.rig.advance("end").await;
        assert_eq!(cluster.rig.pool().await["version"], NEXT);
        assert_eq!(cluster.rig.violations().await, "");
    }
}

#[tokio::test]
async fn a_lint_error_may_refuse_or_stall_an_upgrade() {
    let cluster = DigitalOcean::switched(json!({ "lint_error_call": "refused" })).await;
    cluster.rig.patch(json!({ "lint_errors": ["The timeout is too long."] })).await;
    cluster.upgrade(NEXT).await.assert(412, "timeout");

    cluster.rig.patch(json!({ "switches": { "lint_error_call": "stalls" } })).await;
    cluster.upgrade(NEXT).await.assert(202, "");
    cluster.rig.advance("end").await;
    assert_eq!(cluster.rig.actual_state().await["busy"], true);
}

#[tokio::test]
async fn each_fetch_of_credentials_creates_a_token() {
    let cluster = DigitalOcean::with(json!({})).await;
    cluster.get("/credentials?expiry_seconds=600").await;
    cluster.rig.ok("POST /_sim/accounts/digitalocean/expire-tokens", Value::Null).await;
    assert!(cluster.get("/kubeconfig").await.as_str().unwrap().contains("token: doo_v1_"));
    cluster.rig.patch(json!({ "sign_in": "certificate" })).await;
    assert!(cluster.get("/credentials").await["client_key_data"].is_string());

    let tokens = json!([
        { "lifetime_seconds": 600, "expired": true },
        { "lifetime_seconds": 604_800, "expired": false },
    ]);
    assert_eq!(cluster.rig.actual_state().await["created_tokens"], tokens);
}

#[tokio::test]
async fn a_call_needs_the_current_token_and_its_scope() {
    let missing = json!({ "missing_scopes": ["kubernetes:update", "tag:read"] });
    let cluster = DigitalOcean::with(missing).await;
    cluster.upgrade(NEXT).await.assert(403, "forbidden");
    assert_eq!(cluster.shown().await.get("tags"), None);

    cluster.rig.ok("POST /_sim/accounts/digitalocean/rotate", Value::Null).await;
    cluster.upgrade(NEXT).await.assert(401, "unauthorized");
}

#[tokio::test]
async fn the_limit_for_a_minute_sends_retry_after() {
    let DigitalOcean { rig, .. } = DigitalOcean::with(json!({})).await;
    rig.ok("PUT /_sim/quotas", json!({ "enforced": true })).await;
    for _ in 0..250 {
        rig.get(LIST).await;
    }
    let refusal = rig.request(&format!("GET {LIST}"), Value::Null).send().await.unwrap();
    assert_eq!(refusal.status(), 429);
    assert_eq!(refusal.headers()["ratelimit-remaining"], "4750");
    assert!(refusal.headers().contains_key("retry-after"));
}
