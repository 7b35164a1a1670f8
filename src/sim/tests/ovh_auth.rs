use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use chrono::Utc;
use serde_json::{Value, json};

use super::{Answer, Rig, ovh::Ovh};

const PROJECTS: &str = "/1.0/cloud/project";

pub async fn sign_in(rig: &mut Rig) {
    let answer = exchange(rig, &keys(rig).await).await;
    rig.bearer = answer.body["access_token"].as_str().unwrap().into();
}

async fn keys(rig: &Rig) -> Value {
    rig.get("/_sim/accounts/ovh").await["credentials"].take()
}

async fn exchange(rig: &Rig, keys: &Value) -> Answer {
    let form = json!({
        "grant_type": "client_credentials",
        "client_id": keys["application_key"],
        "client_secret": keys["application_secret"],
        "scope": "all",
    });
    Answer::to(rig.http.post(rig.url("/auth/oauth2/token")).form(&form)).await
}

/// Signs a GET of `signed_path`, and sends it to `path`.
async fn signed(rig: &Rig, keys: &Value, [signed_path, path]: [&str; 2], time: i64) -> Answer {
    let [application, secret, consumer] = ["application_key", "application_secret", "consumer_key"]
        .map(|name| keys[name].as_str().unwrap());
    let text = format!("{secret}+{consumer}+GET+{}++{time}", rig.url(signed_path));
    let hash = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, text.as_bytes()));
    let request = rig
        .http
        .get(rig.url(path))
        .header("x-ovh-application", application)
        .header("x-ovh-consumer", consumer)
        .header("x-ovh-timestamp", time)
        .header("x-ovh-signature", format!("$1${hash}"));
    Answer::to(request).await
}

#[tokio::test]
async fn each_key_and_the_whole_url_are_checked() {
    let rig = Rig::start(false).await;
    let (keys, now) = (keys(&rig).await, Utc::now().timestamp());
    signed(&rig, &keys, [PROJECTS; 2], now).await.assert(200, "");
    signed(&rig, &keys, ["/v1/cloud/project"; 2], now).await.assert(200, "");
    let with_query = [PROJECTS, "/1.0/cloud/project?a=b"];
    signed(&rig, &keys, with_query, now).await.assert(400, "INVALID_SIGNATURE");
    Answer::to(rig.http.get(rig.url(PROJECTS))).await.assert(401, "login");
    for (key, status, code) in [
        ("application_key", 403, "INVALID_KEY"),
        ("consumer_key", 403, "NOT_CREDENTIAL"),
        ("application_secret", 400, "INVALID_SIGNATURE"),
    ] {
        let mut keys = keys.clone();
        keys[key] = "wrong".into();
        signed(&rig, &keys, [PROJECTS; 2], now).await.assert(status, code);
    }
}

#[tokio::test]
async fn timestamps_are_judged_by_the_vendors_clock() {
    let Ovh { rig, .. } = Ovh::with(json!({ "clock_offset": 3600 })).await;
    let (keys, now) = (keys(&rig).await, Utc::now().timestamp());
    signed(&rig, &keys, [PROJECTS; 2], now).await.assert(400, "QUERY_TIME_OUT");
    let time = Answer::to(rig.http.get(rig.url("/1.0/auth/time"))).await.body.as_i64().unwrap();
    assert!(time >= now + 3600);
    signed(&rig, &keys, [PROJECTS; 2], time).await.assert(200, "");
}

#[tokio::test]
async fn expiry_ends_tokens_and_rotation_ends_the_keys() {
    let mut rig = Rig::start(false).await;
    let old_keys = keys(&rig).await;
    for action in ["expire-tokens", "rotate"] {
        sign_in(&mut rig).await;
        rig.get(PROJECTS).await;
        rig.ok(&format!("POST /_sim/accounts/ovh/{action}"), Value::Null).await;
        rig.send(&format!("GET {PROJECTS}"), Value::Null).await.assert(401, "Invalid token");
    }
    exchange(&rig, &old_keys).await.assert(400, "invalid_client");
    let now = Utc::now().timestamp();
    signed(&rig, &old_keys, [PROJECTS; 2], now).await.assert(403, "INVALID_KEY");
}

#[tokio::test]
async fn the_error_for_a_denied_action_depends_on_the_kind_of_credentials() {
    let ovh = Ovh::with(json!({ "denied_actions": ["kube/node/get"] })).await;
    let (rig, nodes) = (&ovh.rig, format!("{}/node", ovh.path));
    let answer = rig.send(&format!("GET {nodes}"), Value::Null).await;
    answer.assert(403, "publicCloudProject:apiovh:kube/node/get");
    let answer = signed(rig, &keys(rig).await, [&nodes; 2], Utc::now().timestamp()).await;
    answer.assert(403, "NOT_GRANTED_CALL");
    assert_eq!(ovh.shown().await["status"], "READY");
}

#[tokio::test]
async fn the_rate_limit_lets_sixty_calls_through() {
    let mut rig = Rig::start(true).await;
    sign_in(&mut rig).await;
    let mut served = 0;
    while rig.send(&format!("GET {PROJECTS}"), Value::Null).await.status != 429 {
        served += 1;
        assert!(served < 1000, "never throttled");
    }
    assert!(served >= 60, "throttled after {served}");
}
