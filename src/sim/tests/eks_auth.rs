use serde_json::{Value, json};

use super::{
    Answer, Rig,
    eks_client::{Eks, text},
};

const ASSUME: &str = "AssumeRole&RoleSessionName=test&RoleArn=arn:aws:iam::111122223333:role";

async fn assume_role(eks: &mut Eks) {
    let xml = text(&eks.sts(&format!("{ASSUME}/kratchet")).await.body);
    let element = |tag: &str| {
        let (_, rest) = xml.split_once(&format!("<{tag}>")).unwrap();
        rest.split('<').next().unwrap().to_owned()
    };
    (eks.key_id, eks.secret) = (element("AccessKeyId"), element("SecretAccessKey"));
    eks.session = Some(element("SessionToken"));
}

#[tokio::test]
async fn a_call_needs_a_current_key_and_its_secret() {
    let mut eks = Eks::with(json!({})).await;
    let unsigned = eks.rig.http.get(eks.rig.url("/clusters"));
    Answer::to(unsigned).await.assert(403, "Missing Authentication Token");
    eks.rig.send("GET /clusters", Value::Null).await.assert(403, "needs Credential");
    eks.secret.push('x');
    eks.try_get("/clusters").await.assert(403, "InvalidSignatureException");
    eks.sts("GetCallerIdentity").await.assert(403, "<Code>SignatureDoesNotMatch<");
    eks.secret.pop();
    eks.sts("GetCallerIdentity").await.assert(200, "user/upgrader");
    eks.rig.ok("POST /_sim/accounts/eks/rotate", Value::Null).await;
    eks.try_get("/clusters").await.assert(403, "UnrecognizedClientException");
}

#[tokio::test]
async fn assume_role_checks_the_role_the_external_id_and_the_duration() {
    let eks = Eks::with(json!({})).await;
    for (rest, status, fragment) in [
        ("kratchet", 200, "assumed-role/kratchet/test"),
        ("partner&ExternalId=sim-external-id", 200, "assumed-role/partner/test"),
        ("partner&ExternalId=other", 403, "AccessDenied"),
        ("partner", 403, "AccessDenied"),
        ("admin", 403, "AccessDenied"),
        ("kratchet&DurationSeconds=60", 400, "ValidationError"),
    ] {
        eks.sts(&format!("{ASSUME}/{rest}")).await.assert(status, fragment);
    }
    assert_eq!(eks.rig.get("/_sim/ledger").await["writes"], json!([]));
}

#[tokio::test]
async fn temporary_keys_need_their_token_and_expire() {
    for status in [400, 403] {
        let switches = json!({ "expired_status": status.to_string() });
        let mut eks = Eks::with(json!({ "switches": switches })).await;
        assume_role(&mut eks).await;
        eks.try_get("/clusters").await.assert(200, "demo");
        eks.rig.ok("POST /_sim/accounts/eks/expire-tokens", Value::Null).await;
        eks.try_get("/clusters").await.assert(status, "ExpiredTokenException");
        eks.ssm("anything").await.assert(400, "ExpiredTokenException");
        eks.session = None;
        eks.try_get("/clusters").await.assert(403, "UnrecognizedClientException");
    }
}

#[tokio::test]
async fn a_workload_needs_the_token_of_its_kind() {
    let rig = Rig::start(false).await;
    let kinds = rig.get("/_sim/accounts/eks/workload-identities").await;
    let web = text(&kinds[0]["files"]["AWS_WEB_IDENTITY_TOKEN_FILE"]);
    let pod = text(&kinds[1]["files"]["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"]);
    let agent = text(&kinds[1]["environment"]["AWS_CONTAINER_CREDENTIALS_FULL_URI"]);
    assert!(agent.starts_with(&rig.url("/")));
    for (token, status, fragment) in [(&pod, 200, "ASIA"), (&web, 400, "InvalidToken")] {
        let request = rig.http.get(&agent).header("authorization", token);
        Answer::to(request).await.assert(status, fragment);
    }
    for (token, role, status, fragment) in [
        (&web, "kratchet", 200, "ASIA"),
        (&web, "partner", 403, "AccessDenied"),
        (&pod, "kratchet", 400, "InvalidIdentityToken"),
    ] {
        let form = [
            ("Action", "AssumeRoleWithWebIdentity"),
            ("Version", "2011-06-15"),
            ("RoleArn", &format!("arn:aws:iam::111122223333:role/{role}")),
            ("RoleSessionName", "test"),
            ("WebIdentityToken", token),
        ];
        Answer::to(rig.http.post(rig.url("/")).form(&form)).await.assert(status, fragment);
    }
}

#[tokio::test]
async fn the_scope_of_a_signature_decides_what_is_seen() {
    let mut eks = Eks::with(json!({ "location": "eu-west-1" })).await;
    assert_eq!(eks.get("/clusters").await["clusters"], json!([]));
    eks.try_get("/clusters/demo").await.assert(404, "ResourceNotFoundException");
    eks.region = "eu-west-1";
    assert_eq!(eks.cluster().await["arn"], "arn:aws:eks:eu-west-1:111122223333:cluster/demo");
}

#[tokio::test]
async fn a_flood_of_calls_is_throttled() {
    let eks = Eks::on(Rig::start(true).await, json!({})).await;
    let flood = futures_util::future::join_all((0..200).map(|_| eks.try_get("/clusters"))).await;
    let throttled = flood.iter().find(|answer| answer.status != 200).unwrap();
    throttled.assert(429, "TooManyRequestsException");
    let lift = json!({ "switches": { "request_quota": "none" } });
    eks.rig.ok("PATCH /_sim/clusters/demo", lift).await;
    eks.try_get("/clusters").await.assert(200, "demo");
}
