//! Webhook delivery. `tests/processes/test_webhooks.py` verifies the signatures with the Standard
//! Webhooks library.

use std::sync::{Arc, Mutex};

use axum::{
    Json,
    extract::Path,
    http::{HeaderMap, StatusCode},
    routing::post,
};

use crate::rig::*;

/// Answers `/{status}` with that status, and never answers `/0`.
struct Receiver {
    origin: String,
    received: Arc<Mutex<Vec<(u16, Value)>>>,
}

impl Receiver {
    async fn with_rig() -> (Self, Rig) {
        let received = Arc::new(Mutex::new(Vec::new()));
        let log = received.clone();
        let answer = move |Path(status): Path<u16>, headers: HeaderMap, Json(body): Json<Value>| async move {
            assert_eq!(headers["webhook-id"], text(&body["id"]));
            log.lock().unwrap().push((status, body));
            match StatusCode::from_u16(status) {
                Ok(status) => (status, [("location", "/200")], "the receiver's secret"),
                Err(_) => std::future::pending().await,
            }
        };
        let origin = super::serve(axum::Router::new().route("/{status}", post(answer))).await;
        let rig = Rig::configured(|it| it.allowed_origins.push(origin.parse().unwrap())).await;
        (Self { origin, received }, rig)
    }

    async fn put(&self, rig: &Rig, name: &str, status: u16, types: Value) -> Value {
        let body = json!({"url": format!("{}/{status}", self.origin), "types": types});
        rig.api.put(&format!("/v1/webhooks/{name}"), body).await.is(200)
    }

    fn at(&self, status: u16) -> Vec<Value> {
        let received = self.received.lock().unwrap();
        received.iter().filter(|it| it.0 == status).map(|it| it.1.clone()).collect()
    }
}

async fn latest(api: &Http, holds: impl Fn(&Value) -> bool) -> Value {
    let look = async || api.get("/v1/webhooks/portal/deliveries").await.is(200)["items"][0].take();
    eventually(look, holds).await
}

async fn an_event(rig: &Rig, name: &str) {
    rig.token(json!({"name": name, "roles": ["viewer"]})).await;
}

#[tokio::test]
async fn chosen_events_arrive_once_each_from_two_replicas() {
    let (receiver, rig) = Receiver::with_rig().await;
    let _other = rig.replica(|_| {}).await.unwrap();
    receiver.put(&rig, "portal", 204, json!([" Step.* ", "upgrade.succeeded"])).await;
    rig.add(gke()).await;
    rig.start_to("1.34").await.ends("succeeded").await;

    let mut wanted = rig.api.get("/v1/events").await.is(200)["items"].as_array().unwrap().clone();
    wanted.retain(|it| text(&it["type"]).starts_with("step.") || it["type"] == "upgrade.succeeded");
    wanted.iter_mut().for_each(|it| it["timestamp"] = it["at"].clone());
    let pending = async || rig.api.get("/v1/webhooks/portal/deliveries?state=pending").await.ok();
    eventually(pending, |it| it["items"] == json!([])).await;
    let mut received = receiver.at(204);
    received.sort_by_key(|it| text(&it["id"]).to_owned());
    assert!(wanted.len() > 3);
    assert_eq!(received, wanted);
}

#[tokio::test]
async fn a_call_that_hangs_holds_up_no_other() {
    let (receiver, rig) = Receiver::with_rig().await;
    receiver.put(&rig, "portal", 0, json!(["token.*"])).await;
    receiver.put(&rig, "other", 200, json!(["token.*"])).await;
    for (count, name) in (1..).zip(["a", "b"]) {
        an_event(&rig, name).await;
        let seen = async || (receiver.at(0).len(), receiver.at(200).len());
        eventually(seen, |it| it.0 >= count && it.1 >= count).await;
    }
    // The first call has not timed out yet.
    assert_eq!(rig.count("deliveries where attempts @> '[{\"status\": null}]'").await, 0);
}

#[tokio::test]
async fn a_failure_is_retried_then_given_up_and_can_be_redelivered() {
    let (receiver, rig) = Receiver::with_rig().await;
    receiver.put(&rig, "portal", 307, json!(["token.*"])).await;
    an_event(&rig, "ci").await;
    let retried = latest(&rig.api, |it| it["attempts"][1].is_object()).await;
    assert_eq!(retried["attempts"][1]["status"], 307);
    mentions(&retried["attempts"][1]["error"], "redirects are not followed");

    rig.sql("update deliveries set tries = 10, due_at = now()").await;
    let failed = latest(&rig.api, |it| it["state"] == "failed").await;
    assert_eq!(failed["next_attempt_at"], json!(null));
    assert!(receiver.at(200).is_empty());

    receiver.put(&rig, "portal", 200, json!(["token.*"])).await;
    let again = |event: &str| format!("/v1/webhooks/portal/deliveries/{event}/redeliver");
    rig.api.post(&again("evt_1"), json!({})).await.problem(404, "not_found");
    rig.api.post(&again(text(&failed["event"])), json!({})).await.is(204);
    latest(&rig.api, |it| it["state"] == "delivered").await;
    assert_eq!(receiver.at(200), receiver.at(307)[..1]);
    assert!(!rig.dump().await.contains("receiver's secret"));
}

#[tokio::test]
async fn a_change_is_not_committed_without_its_delivery() {
    let (receiver, rig) = Receiver::with_rig().await;
    receiver.put(&rig, "portal", 200, json!(null)).await;
    rig.sql("alter table deliveries add constraint never check (false)").await;
    rig.api.post("/v1/tokens", json!({"name": "ci", "roles": ["viewer"]})).await.is(500);
    assert_eq!(rig.count("tokens").await + rig.count("deliveries").await, 0);
}

#[tokio::test]
async fn the_secret_is_shown_once_and_survives_a_new_encryption_key() {
    let (receiver, rig) = Receiver::with_rig().await;
    let secret = receiver.put(&rig, "portal", 200, json!(null)).await["secret"].take();
    let key = text(&secret).strip_prefix("whsec_").unwrap();
    assert!(!rig.dump().await.contains(key));
    let new = "AQECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
    for keys in [format!("{new},{KEY}"), new.to_owned()] {
        let replica = rig.replica(|it| it.keyring = keys.parse().unwrap()).await.unwrap();
        let body = json!({"url": receiver.origin});
        let put = admin_of(&replica).put("/v1/webhooks/portal", body).await.is(200);
        assert_eq!(put.get("secret"), None);
    }
    assert_eq!(rig.api.get("/v1/webhooks").await.is(200)["items"][0].get("secret"), None);
    // This replica has only the old key.
    assert_ne!(text(&receiver.put(&rig, "portal", 200, json!(null)).await["secret"]), secret);
}

#[tokio::test]
async fn only_an_admin_names_a_receiver_and_only_on_an_allowed_origin() {
    let (receiver, rig) = Receiver::with_rig().await;
    let (path, url) = ("/v1/webhooks/portal", &receiver.origin);
    let cases = [
        (json!({"url": "http://127.0.0.1:1/"}), "/url", "KRATCHET_ALLOWED_ORIGINS"),
        (json!({"url": url.replace("//", "//me:pw@")}), "/url", "no user"),
        (json!({"url": url, "types": []}), "/types", "leave types out"),
        (json!({"url": url, "types": ["upgrade"]}), "/types/0", "upgrade.*"),
    ];
    for (body, pointer, cause) in cases {
        rig.api.put(path, body).await.invalid(pointer, cause);
    }
    let operator = rig.token(json!({"name": "ci", "roles": ["operator"]})).await;
    operator.put(path, json!({"url": url})).await.problem(403, "forbidden");
    assert_eq!(rig.count("webhooks").await, 0);

    receiver.put(&rig, "portal", 200, json!(["token.*"])).await;
    let narrower = rig.replica(|it| it.allowed_origins.clear()).await.unwrap();
    rig.server.stop().await;
    let api = admin_of(&narrower);
    api.delete("/v1/tokens/ci").await.is(204);
    let refused = latest(&api, |it| it["attempts"][0].is_object()).await;
    mentions(&refused["attempts"][0]["error"], "is not allowed");
    assert!(receiver.at(200).is_empty());

    api.with("if-match", "\"7\"").delete(path).await.problem(412, "precondition_failed");
    api.delete(path).await.is(204);
    api.get(&format!("{path}/deliveries")).await.problem(404, "not_found");
}
