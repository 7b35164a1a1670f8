use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use super::{Answer, Rig};

const LIST: &str = "GET /v1/projects/sim-project/locations/-/clusters";

pub async fn sign_in(rig: &mut Rig) {
    let jwt = assertion(&key_file(rig).await, json!({}));
    let answer = exchange(rig, &jwt).await;
    rig.bearer = answer.body["access_token"].as_str().unwrap().into();
}

async fn key_file(rig: &Rig) -> Value {
    rig.get("/_sim/accounts/gke").await["credentials"]["service_account_key"].take()
}

fn assertion(key_file: &Value, overrides: Value) -> String {
    let now = chrono::Utc::now().timestamp();
    let mut claims = json!({
        "iss": key_file["client_email"],
        "aud": key_file["token_uri"],
        "scope": "https://www.googleapis.com/auth/cloud-platform",
        "iat": now,
        "exp": now + 3600,
    });
    for (claim, value) in overrides.as_object().unwrap() {
        claims[claim] = value.clone();
    }
    let pem = key_file["private_key"].as_str().unwrap();
    let key = EncodingKey::from_rsa_pem(pem.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key).unwrap()
}

async fn exchange(rig: &Rig, jwt: &str) -> Answer {
    let grant_type = "urn:ietf:params:oauth:grant-type:jwt-bearer";
    let form = [("grant_type", grant_type), ("assertion", jwt)];
    Answer::to(rig.http.post(rig.url("/token")).form(&form)).await
}

#[tokio::test]
async fn a_bad_signature_is_refused() {
    let rig = Rig::start(false).await;
    let key = key_file(&rig).await;
    let [one, other] = [1, 2].map(|nonce| assertion(&key, json!({ "jti": nonce.to_string() })));
    let (message, _) = one.rsplit_once('.').unwrap();
    let (_, signature) = other.rsplit_once('.').unwrap();
    let answer = exchange(&rig, &format!("{message}.{signature}")).await;
    answer.assert(400, "Invalid JWT Signature");
}

#[tokio::test]
async fn claims_are_checked() {
    let rig = Rig::start(false).await;
    let key = key_file(&rig).await;
    let now = chrono::Utc::now().timestamp();
    for (claims, status, fragment) in [
        (json!({ "aud": "https://oauth2.googleapis.com/token" }), 200, "access_token"),
        (json!({ "aud": "elsewhere" }), 400, "invalid_grant"),
        (json!({ "iss": "somebody" }), 400, "invalid_grant"),
        (json!({ "exp": now + 7200 }), 400, "short-lived"),
        (json!({ "iat": now - 90, "exp": now - 30 }), 400, "short-lived"),
        (json!({ "scope": "" }), 400, "invalid_scope"),
    ] {
        let answer = exchange(&rig, &assertion(&key, claims)).await;
        answer.assert(status, fragment);
    }
}

#[tokio::test]
async fn a_self_signed_jwt_is_a_bearer_within_its_scope() {
    let mut rig = Rig::start(false).await;
    let key = key_file(&rig).await;
    let scope = "https://www.googleapis.com/auth/container.read-only";
    rig.bearer = assertion(&key, json!({ "sub": key["client_email"], "scope": scope }));
    rig.send(LIST, Value::Null).await.assert(200, "");
    let put = "PUT /v1/projects/sim-project/locations/europe-west1/clusters/demo";
    rig.send(put, json!({})).await.assert(403, "scopes");
}

#[tokio::test]
async fn expiry_ends_tokens_and_rotation_ends_the_key() {
    let mut rig = Rig::start(false).await;
    let old_key = key_file(&rig).await;
    for action in ["expire-tokens", "rotate"] {
        sign_in(&mut rig).await;
        rig.send(LIST, Value::Null).await.assert(200, "");
        let line = format!("POST /_sim/accounts/gke/{action}");
        rig.ok(&line, Value::Null).await;
        let answer = rig.send(LIST, Value::Null).await;
        answer.assert(401, "UNAUTHENTICATED");
    }
    let answer = exchange(&rig, &assertion(&old_key, json!({}))).await;
    answer.assert(400, "invalid_grant");
    sign_in(&mut rig).await;
}
