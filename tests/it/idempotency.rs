use futures_util::future::join_all;

use crate::rig::*;

const UPGRADES: &str = "/v1/clusters/shop/upgrades";

#[tokio::test]
async fn a_repeat_gets_the_same_upgrade_as_it_is_now() {
    let rig = Rig::with_cluster(vultr()).await;
    let keyed = rig.api.with("idempotency-key", "run-7");
    let body = json!({"version": "next-minor", "reason": "Quarterly"});
    let upgrade = Upgrade::accepted(&rig.api, keyed.post(UPGRADES, body).await);
    let ended = upgrade.ends("succeeded").await;

    let reordered = r#"{ "reason": "Quarterly", "version": "next-minor" }"#;
    assert_eq!(keyed.send(reqwest::Method::POST, UPGRADES, reordered).await.is(202), ended);
    keyed.post(UPGRADES, json!({"version": "latest"})).await.problem(422, "idempotency_mismatch");
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn concurrent_identical_requests_make_one_upgrade() {
    let rig = Rig::with_cluster(gke()).await;
    let keyed = rig.api.with("idempotency-key", "run-7");
    let replies =
        join_all((0..8).map(|_| keyed.post(UPGRADES, json!({"version": "next-minor"})))).await;
    let mut ids: Vec<_> = replies.into_iter().map(|reply| reply.is(202)["id"].clone()).collect();
    ids.dedup();
    assert_eq!(ids.len(), 1);
}

#[tokio::test]
async fn only_a_success_uses_up_a_key_which_is_per_caller_and_path_for_30_days() {
    let rig = Rig::with_cluster(gke()).await;
    rig.add(with(vultr(), json!({"name": "blog"}))).await;
    let portal = rig.token(json!({"name": "portal", "roles": ["operator"]})).await;
    let id = async |api: &Http, path: &str| {
        api.with("idempotency-key", "k").post(path, json!({"version": "1.33"})).await.is(202)["id"]
            .clone()
    };

    rig.api
        .with("idempotency-key", "k")
        .post(UPGRADES, json!({"version": "1.20"}))
        .await
        .problem(422, "downgrade");
    let first = id(&rig.api, UPGRADES).await;
    assert_ne!(id(&portal, UPGRADES).await, first);
    assert_ne!(id(&rig.api, "/v1/clusters/blog/upgrades").await, first);
    rig.sql("update idempotency_keys set created_at = now() - interval '29 days'").await;
    assert_eq!(id(&rig.api, UPGRADES).await, first);
    rig.sql("update idempotency_keys set created_at = now() - interval '31 days'").await;
    assert_ne!(id(&rig.api, UPGRADES).await, first);
}

#[tokio::test]
async fn every_creating_post_honours_a_key_and_a_secret_is_not_replayed() {
    let rig = Rig::new().await;
    let keyed = rig.api.with("idempotency-key", "k");
    rig.sim.act("/clusters", gke()).await;
    let cluster = json!({"name": "shop", "account": "sim-gke", "vendor_ref": "europe-west1/shop"});
    for (path, body) in [("/v1/accounts", rig.sim.account("gke").await), ("/v1/clusters", cluster)]
    {
        assert_eq!(
            keyed.post(path, body.clone()).await.is(201),
            keyed.post(path, body).await.is(201)
        );
    }

    let upgrade = rig.start_held().await;
    upgrade.act("cancel").await.is(200);
    let retry = async || {
        keyed.post(&format!("{}/retry", upgrade.path()), json!({})).await.is(202)["id"].clone()
    };
    assert_eq!(retry().await, retry().await);

    let token = json!({"name": "ci", "roles": ["viewer"]});
    assert!(keyed.post("/v1/tokens", token.clone()).await.is(201)["token"].is_string());
    assert_eq!(keyed.post("/v1/tokens", token).await.is(201).get("token"), None);
}

#[tokio::test]
async fn an_empty_key_does_not_make_a_request_idempotent() {
    let rig = Rig::with_cluster(vultr()).await;
    let unset = rig.api.with("idempotency-key", "");
    unset
        .post(UPGRADES, json!({"version": "next-minor"}))
        .await
        .invalid("/Idempotency-Key", "1 to 255");
}

#[tokio::test]
async fn a_key_is_not_replayed_onto_another_cluster_of_the_same_name() {
    let rig = Rig::with_cluster(vultr()).await;
    let keyed = rig.api.with("idempotency-key", "k");
    keyed.post(UPGRADES, json!({"version": "1.33"})).await.is(202);
    rig.api.delete("/v1/clusters/shop").await.is(204);
    rig.sim.http.delete("/_sim/clusters/shop").await.ok();
    rig.add(gke()).await;
    keyed.post(UPGRADES, json!({"version": "1.33"})).await.problem(422, "idempotency_mismatch");
}
