use crate::rig::*;

const NEW_KEY: &str = "ICEiIyQlJicoKSorLC0uLzAxMjM0NTY3ODk6Ozw9Pj8=";

async fn refresh(api: &Http) -> Reply {
    api.post("/v1/clusters/shop/refresh", json!({})).await
}

#[tokio::test]
async fn credentials_are_never_returned_or_stored_in_the_clear() {
    let rig = Rig::new().await;
    let account = rig.sim.account("vultr").await;
    let created = rig.api.post("/v1/accounts", account.clone()).await.is(201);
    assert_eq!(rig.api.get("/v1/accounts").await.is(200)["items"], json!([created]));

    let sealed =
        sqlx::query_scalar::<_, Vec<u8>>("select credentials from accounts").fetch_one(&rig.db);
    let kept =
        format!("{created}{}{}", rig.dump().await, String::from_utf8_lossy(&sealed.await.unwrap()));
    assert!(!kept.contains(text(&account["credentials"]["api_key"])));
    rig.api.post("/v1/accounts", account).await.problem(409, "name_taken");
}

#[tokio::test]
async fn credentials_that_the_vendor_rejects_are_not_stored_or_echoed() {
    let rig = Rig::with_cluster(vultr()).await;
    let wrong = json!({"credentials": {"api_key": "a-wrong-secret"}});
    let echo = json!({"error": "No such key: a-wrong-secret", "status": 401});
    rig.sim.fault("read", json!({"kind": "status", "status": 401, "body": echo})).await;
    let other = with(with(rig.sim.account("vultr").await, json!({"name": "other"})), wrong.clone());
    let problem = rig.api.post("/v1/accounts", other).await.problem(422, "credentials_rejected");
    mentions(&problem["detail"], "No such key: [redacted]");
    rig.api.get("/v1/accounts/other").await.problem(404, "not_found");

    rig.api.patch("/v1/accounts/sim-vultr", wrong).await.problem(422, "credentials_rejected");
    refresh(&rig.api).await.is(200);
}

#[tokio::test]
async fn a_key_file_works_as_text_and_with_googles_own_token_uri() {
    let rig = Rig::new().await;
    let mut account = rig.sim.account("gke").await;
    let key_file = &mut account["credentials"]["service_account_key"];
    // With a base_url, the simulator stands in for this host too.
    key_file["token_uri"] = json!("https://oauth2.googleapis.com/token");
    *key_file = json!(format!("\u{feff}{key_file:#}\n").replace('\n', "\r\n"));
    rig.api.post("/v1/accounts", account).await.is(201);
}

#[tokio::test]
async fn a_new_base_url_needs_the_credentials_again_and_must_see_the_live_upgrades() {
    let other = Sim::start().await;
    let rig =
        Rig::configured(|config| config.allowed_origins.push(other.http.origin.parse().unwrap()))
            .await;
    rig.add(vultr()).await;
    let path = "/v1/accounts/sim-vultr";
    rig.api
        .patch(path, json!({"base_url": other.http.origin}))
        .await
        .invalid("/credentials", "give them again");
    assert_eq!(other.reads().await, 0);

    let upgrade = rig.start_held().await;
    let moved = json!({"base_url": other.http.origin, "credentials": other.account("vultr").await["credentials"]});
    mentions(
        &rig.api.patch(path, moved.clone()).await.problem(422, "credentials_rejected")["detail"],
        "shop",
    );
    upgrade.act("cancel").await.is(200);
    assert_eq!(rig.api.patch(path, moved).await.is(200)["base_url"], *other.http.origin);
}

#[tokio::test]
async fn an_origin_that_is_no_longer_allowed_is_no_longer_called() {
    let rig = Rig::with_cluster(vultr()).await;
    let replica = rig.replica(|config| config.allowed_origins.clear()).await.unwrap();
    let reads = rig.sim.reads().await;
    mentions(&refresh(&admin_of(&replica)).await.is(502)["detail"], "KRATCHET_ALLOWED_ORIGINS");
    assert_eq!(rig.sim.reads().await, reads);
}

#[tokio::test]
async fn rotating_the_encryption_key_re_encrypts_so_that_the_old_one_can_go() {
    let rig = Rig::with_cluster(vultr()).await;
    let with_keys =
        async |keys: &str| rig.replica(|config| config.keyring = keys.parse().unwrap()).await;
    let refused = with_keys(NEW_KEY).await.err().unwrap().to_string();
    assert!(
        refused.contains("KRATCHET_ENCRYPTION_KEY") && refused.contains("sim-vultr"),
        "{refused}"
    );

    with_keys(&format!("{NEW_KEY},{KEY}")).await.unwrap().stop().await;
    refresh(&admin_of(&with_keys(NEW_KEY).await.unwrap())).await.is(200);
}

#[tokio::test]
async fn after_a_lost_key_the_credentials_can_be_entered_again() {
    let rig = Rig::with_cluster(vultr()).await;
    let new_key = NEW_KEY.parse().unwrap();
    let replica = rig
        .replica(|config| (config.keyring, config.allow_lost_keys) = (new_key, true))
        .await
        .unwrap();
    let api = admin_of(&replica);
    refresh(&api).await.problem(502, "credentials_rejected");
    let credentials = rig.sim.account("vultr").await["credentials"].take();
    api.patch("/v1/accounts/sim-vultr", json!({"credentials": credentials})).await.is(200);
    refresh(&api).await.is(200);
}

#[tokio::test]
async fn edits_honour_if_match_and_an_account_in_use_stays() {
    let rig = Rig::with_cluster(vultr()).await;
    let path = "/v1/accounts/sim-vultr";
    let as_read = rig.api.with("if-match", rig.api.get(path).await.header("etag"));
    assert_eq!(
        as_read.patch(path, json!({"rate_limit": null})).await.is(200)["rate_limit"],
        Value::Null
    );
    as_read.patch(path, json!({"rate_limit": 5})).await.problem(412, "precondition_failed");

    rig.api.delete(path).await.problem(409, "account_in_use");
    rig.api.delete("/v1/clusters/shop").await.is(204);
    rig.api.delete(path).await.is(204);
}

#[tokio::test]
async fn a_low_rate_limit_slows_an_upgrade_and_does_not_stop_it() {
    let rig = Rig::with_cluster(vultr()).await;
    rig.api.patch("/v1/accounts/sim-vultr", json!({"rate_limit": 2})).await.is(200);
    let (began, reads) = (std::time::Instant::now(), rig.sim.reads().await);
    rig.start_to("1.34").await.ends("succeeded").await;
    assert!((rig.sim.reads().await - reads) as f64 <= 1.0 + 2.0 * began.elapsed().as_secs_f64());
}
