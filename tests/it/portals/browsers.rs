use reqwest::Method;

use crate::rig::*;

const PORTAL: &str = "https://portal.example";
const ALLOWED: &str = "access-control-allow-origin";

async fn preflight(rig: &Rig, origin: &str) -> Reply {
    (Http::new(rig.api.origin.clone()).with("origin", origin))
        .with("access-control-request-method", "POST")
        .with("access-control-request-headers", "authorization")
        .send(Method::OPTIONS, "/v1/tokens", "")
        .await
}

#[tokio::test]
async fn no_page_on_another_origin_is_let_in_by_default() {
    assert!(!preflight(&Rig::new().await, PORTAL).await.headers.contains_key(ALLOWED));
}

#[tokio::test]
async fn a_listed_origin_may_call_and_can_read_errors() {
    let listed = "HTTPS://Portal.example/".parse().unwrap();
    let rig = Rig::configured(|config| config.cors_origins = vec![listed]).await;
    let allowed = preflight(&rig, PORTAL).await;
    assert_eq!(allowed.header(ALLOWED), PORTAL);
    assert_eq!(allowed.header("access-control-allow-headers"), "authorization");
    assert!(!allowed.headers.contains_key("access-control-allow-credentials"));
    assert!(!preflight(&rig, "https://other.example").await.headers.contains_key(ALLOWED));

    let refused = rig.api.with_token("wrong").with("origin", PORTAL).get("/v1/tokens").await;
    assert_eq!((refused.status, refused.header(ALLOWED)), (401, PORTAL));
}

#[tokio::test]
async fn the_console_is_open_and_only_its_own_files_are_served() {
    let rig = Rig::new().await;
    let stranger = Http::new(rig.api.origin.clone());
    let page = stranger.get("/").await;
    assert_eq!((page.status, page.header("content-type")), (200, "text/html"));
    assert!(page.header("content-security-policy").starts_with("default-src 'none'"));
    stranger.get("/console/..%2Fmod.rs").await.problem(404, "not_found");
}
