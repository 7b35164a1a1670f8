//! Each bad request gets a problem response that names the cause. Nothing is stored, and no write
//! reaches a vendor.

use reqwest::Method;

use crate::rig::*;

async fn changes_nothing(requests: impl AsyncFnOnce(&Rig)) {
    let rig = Rig::with_cluster(gke()).await;
    let before = rig.dump().await;
    requests(&rig).await;
    assert_eq!(rig.dump().await, before);
    assert!(rig.sim.writes("shop").await.is_empty());
}

#[tokio::test]
async fn in_an_upgrade() {
    let cases = [
        (r#"{"version": 1.30}"#, "/version", "quote"),
        (r#"{"version": "1.34", "expect_version": 1.33}"#, "/expect_version", "quote"),
        (r#"{"version": "1.34", "dry_run": true}"#, "/dry_run", "unknown field `dry_run`"),
        (r#"{"verison": "1.34"}"#, "/verison", "`version`"),
        (r#"{"version": "v.135.5+1"}"#, "/version", "v.135.5+1"),
        (r#"{"version": "latest-pach"}"#, "/version", "latest-patch"),
        (r#"{"version": ""}"#, "/version", "not a version"),
        (r#"{"version": "1.33", "version": "1.35"}"#, "/version", "duplicate"),
        (r#"{"version": "1.34", "reason": "a\u0000b"}"#, "/reason", "NUL"),
        (r#"{"version": "1.34", "node_pools": ["a\u0000"]}"#, "/node_pools/0", "NUL"),
        (r#"{"version": "1.34", "node_pools": []}"#, "/node_pools", "at least one"),
        (
            r#"{"version": "1.34", "node_pools": ["web"], "scope": "cluster"}"#,
            "/scope",
            "node_pools",
        ),
        (r#"{"version": "1.34", "scope": "nodes"}"#, "/scope", "control_plane"),
        (r#"{"version": "1.34", "not_before": "tonight"}"#, "/not_before", "RFC 3339"),
        (r#"{"version": "1.34", "not_before": "2030-01-01T10:00:00"}"#, "/not_before", "RFC 3339"),
        (
            r#"{"version": "1.34", "not_before": "-9999-01-01T10:00:00Z"}"#,
            "/not_before",
            "RFC 3339",
        ),
        (r#"{"image": "cos", "scope": "control_plane"}"#, "/image", "pools"),
        (r#"{"image": "../cos"}"#, "/image", "not an image"),
        ("", "/version", "version, an image or both"),
        (r#"["1.34"]"#, "", "object"),
    ];
    changes_nothing(async |rig| {
        for (body, pointer, cause) in cases {
            rig.api
                .send(Method::POST, "/v1/clusters/shop/upgrades", body)
                .await
                .invalid(pointer, cause);
        }
    })
    .await;
}

#[tokio::test]
async fn a_body_that_is_broken_or_too_large() {
    changes_nothing(async |rig| {
        let send = async |body: Vec<u8>| {
            rig.api.send(Method::POST, "/v1/clusters/shop/upgrades", body).await
        };
        for broken in [
            &b"{\"version\": \"1.34\""[..],
            b"version=1.34",
            b"{} {}",
            b"{\"reason\": \"\xff\"}",
            &[b'['; 5000],
        ] {
            send(broken.to_vec()).await.problem(400, "invalid_json");
        }
        let padded = |size: usize| format!("{{}}{}", " ".repeat(size - 2)).into_bytes();
        send(padded(1_000_000)).await.invalid("/version", "give a version");
        for size in [1_000_001, 8_000_000] {
            send(padded(size)).await.problem(413, "body_too_large");
        }
    })
    .await;
}

#[tokio::test]
async fn in_a_cluster() {
    let cases = [
        (json!({"vendor_ref": "../operations"}), "/vendor_ref", "not a GKE cluster"),
        (json!({"vendor_ref": "europe-west1/shop/../../x"}), "/vendor_ref", "not a GKE cluster"),
        (json!({"vendor_ref": "europe-west1/shop?alt=json"}), "/vendor_ref", "not a GKE cluster"),
        (json!({"vendor_ref": "europe-west1/nowhere"}), "/vendor_ref", "cannot find"),
        (json!({"account": "nobody"}), "/account", "no account"),
        (json!({"name": "a/b"}), "/name", "not a name"),
        (json!({"desired_version": "latest"}), "/desired_version", "not a version"),
        (json!({"desired_version": 1.3}), "/desired_version", "quote"),
        (json!({"labels": {"Vendor": "x"}}), "/labels/vendor", "built-in"),
        (json!({"labels": {"a.io/env": "two words"}}), "/labels/a.io~1env", "not a label value"),
        (json!({"labels": {"a\0": "x"}}), "/labels", "NUL"),
    ];
    changes_nothing(async |rig| {
        for (change, pointer, cause) in cases {
            let good =
                json!({"name": "other", "account": "sim-gke", "vendor_ref": "europe-west1/shop"});
            rig.api.post("/v1/clusters", with(good, change)).await.invalid(pointer, cause);
        }
    })
    .await;
}

#[tokio::test]
async fn a_vultr_reference_that_would_leave_its_path_reaches_no_vendor() {
    let rig = Rig::with_cluster(vultr()).await;
    let reads = rig.sim.reads().await;
    for vendor_ref in ["../versions", "abc?per_page=1", "abc/config", ""] {
        let body = json!({"name": "other", "account": "sim-vultr", "vendor_ref": vendor_ref});
        rig.api
            .post("/v1/clusters", body)
            .await
            .invalid("/vendor_ref", "not a cluster id at Vultr");
    }
    assert_eq!(rig.sim.reads().await, reads);
}

#[tokio::test]
async fn in_an_account() {
    changes_nothing(async |rig| {
        // A second simulator, which would receive a call if the origin allowlist were broken.
        let stranger = Sim::start().await;
        let origin = &rig.sim.http.origin;
        let cases = [
            (json!({"base_url": stranger.http.origin}), "/base_url", "KRATCHET_ALLOWED_ORIGINS"),
            (json!({"base_url": format!("{origin}/v2")}), "/base_url", "no user, path or query"),
            (json!({"base_url": origin.replace("//", "//me:hunter2@")}), "/base_url", "no user"),
            (json!({"vendor": "vulture"}), "/vendor", "volcengine, vultr"),
            (json!({"credentials": {"apikey": "x"}}), "/credentials/apikey", "api_key"),
            (json!({"credentials": {}}), "/credentials/api_key", "required"),
            (
                json!({"credentials": {"api_key": "a\r\nX-Evil: 1"}}),
                "/credentials/api_key",
                "paste it again",
            ),
            (json!({"credentials": "hunter2"}), "/credentials", "object"),
            (json!({"settings": {"region": "ams"}}), "/settings/region", "unknown field"),
            (json!({"rate_limit": 0}), "/rate_limit", "whole number"),
        ];
        for (change, pointer, cause) in cases {
            let reply =
                rig.api.post("/v1/accounts", with(rig.sim.account("vultr").await, change)).await;
            assert!(!reply.body.to_string().contains("hunter2"));
            reply.invalid(pointer, cause);
        }

        let key_file = "/credentials/service_account_key";
        for (field, value, cause) in [
            ("token_uri", format!("{}/token", stranger.http.origin), "KRATCHET_ALLOWED_ORIGINS"),
            ("private_key", "hunter2".to_owned(), "not an RSA key"),
            ("type", "external_account".to_owned(), "service_account"),
        ] {
            let mut account = with(rig.sim.account("gke").await, json!({"name": "other"}));
            account.pointer_mut(key_file).unwrap()[field] = json!(value);
            rig.api
                .post("/v1/accounts", account)
                .await
                .invalid(&format!("{key_file}/{field}"), cause);
        }
        assert_eq!(stranger.reads().await, 0);
    })
    .await;
}

#[tokio::test]
async fn in_a_query_or_a_path() {
    changes_nothing(async |rig| {
        for (path, pointer, cause) in [
            ("/v1/clusters?selecter=env=dev", "/selecter", "unknown field"),
            ("/v1/clusters?selector=env%20prod", "/selector", "cannot read"),
            ("/v1/clusters?selector=a=%00", "/selector", "cannot read"),
            ("/v1/clusters?drift=late", "/drift", "behind"),
            ("/v1/clusters?limit=-1", "/limit", "whole number"),
            ("/v1/upgrades?state=done", "/state", "needs_attention"),
            ("/v1/upgrades?cluster=", "/cluster", "not a name"),
            ("/v1/events?cursor=7", "/cursor", "evt_"),
        ] {
            rig.api.get(path).await.invalid(pointer, cause);
        }
        for path in ["/v1/clusters/%00", "/v1/clusters/%ff", "/v1/upgrades/7", "/v2/clusters"] {
            rig.api.get(path).await.problem(404, "not_found");
        }
        rig.api.put("/v1/clusters/shop", json!({})).await.problem(405, "method_not_allowed");
        let dry_run =
            rig.api.post("/v1/clusters/shop/upgrades?dry_run=true", json!({"version": "1.34"}));
        dry_run.await.invalid("/dry_run", "no query");
    })
    .await;
}
