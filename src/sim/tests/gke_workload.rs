use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, Rig};

const LIST: &str = "GET /v1/projects/sim-project/locations/-/clusters";
const PUT: &str = "PUT /v1/projects/sim-project/locations/europe-west1/clusters/demo";

async fn identity(rig: &Rig, kind: &str) -> Value {
    let identities = rig.get("/_sim/accounts/gke/workload-identities").await;
    identities.as_array().unwrap().iter().find(|each| each["kind"] == kind).unwrap().clone()
}

#[tokio::test]
async fn the_metadata_server_demands_its_header_and_honours_scopes() {
    let mut rig = Rig::start(false).await;
    let host = identity(&rig, "metadata").await["environment"]["GCE_METADATA_HOST"].take();
    assert_eq!(format!("http://{}", host.as_str().unwrap()), rig.url(""));

    let url = rig.url("/computeMetadata/v1/instance/service-accounts/default/token");
    Answer::to(rig.http.get(&url)).await.assert(403, "Metadata-Flavor");
    let scopes = [("scopes", "email,https://www.googleapis.com/auth/container.read-only")];
    let request = rig.http.get(&url).header("metadata-flavor", "Google").query(&scopes);
    rig.bearer = Answer::to(request).await.body["access_token"].as_str().unwrap().into();
    rig.send(LIST, Value::Null).await.assert(200, "");
    rig.send(PUT, json!({})).await.assert(403, "scopes");
}

#[tokio::test]
async fn federation_checks_every_field_and_wants_a_live_subject_token() {
    let rig = Rig::start(false).await;
    let file = identity(&rig, "external_account").await["files"].take();
    let file = file["GOOGLE_APPLICATION_CREDENTIALS"].as_str().unwrap();
    let file: Value = serde_json::from_str(file).unwrap();
    let text = |pointer| file.pointer(pointer).unwrap().as_str().unwrap();

    let source = || rig.http.get(text("/credential_source/url"));
    Answer::to(source()).await.assert(401, "request token");
    let authorization = text("/credential_source/headers/Authorization");
    let subject = Answer::to(source().header("authorization", authorization)).await.body;
    let exchange = |change: Option<(&'static str, &'static str)>| {
        let mut form = BTreeMap::from([
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("audience", text("/audience")),
            ("scope", "https://www.googleapis.com/auth/cloud-platform"),
            ("subject_token", subject["value"].as_str().unwrap()),
            ("subject_token_type", text("/subject_token_type")),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
        ]);
        form.extend(change);
        Answer::to(rig.http.post(text("/token_url")).form(&form))
    };
    exchange(None).await.assert(200, "sim-token-");
    for (field, error) in [
        ("grant_type", "unsupported_grant_type"),
        ("audience", "invalid_target"),
        ("scope", "invalid_request"),
        ("subject_token", "invalid_grant"),
        ("subject_token_type", "invalid_request"),
        ("requested_token_type", "invalid_request"),
    ] {
        exchange(Some((field, ""))).await.assert(400, error);
    }
    rig.ok("POST /_sim/accounts/gke/expire-tokens", Value::Null).await;
    exchange(None).await.assert(400, "invalid_grant");
    assert_eq!(rig.get("/_sim/ledger").await["writes"], json!([]));
}
