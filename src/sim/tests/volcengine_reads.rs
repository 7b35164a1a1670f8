use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::TimeDelta;
use serde_json::{Value, json};

use super::volcengine::{NEXT, OLD, Signer, Vke};

#[tokio::test]
async fn the_gateway_checks_the_key_the_token_the_clock_and_the_scope() {
    let vke = Vke::with(json!({})).await;
    let good = || vke.signer.clone();
    let temporary = Signer { token: Some(format!("session-{}", good().secret)), ..good() };
    for (signer, status, fragment) in [
        (good(), 200, r#""TotalCount":1"#),
        (temporary.clone(), 200, r#""TotalCount":1"#),
        (Signer { region: "cn-shanghai", ..good() }, 200, r#""TotalCount":0"#),
        (Signer { key_id: "AKLTOTHER".into(), ..good() }, 401, "InvalidAccessKey"),
        (Signer { secret: "wrong".into(), ..good() }, 401, "SignatureDoesNotMatch"),
        (Signer { service: "sts", ..good() }, 401, "SignatureDoesNotMatch"),
        (Signer { token: Some("wrong".into()), ..good() }, 401, "InvalidSecretToken"),
        (Signer { at: good().at - TimeDelta::minutes(16), ..good() }, 403, "InvalidTimestamp"),
    ] {
        vke.call_as(&signer, "ListClusters", json!({})).await.assert(status, fragment);
    }

    vke.rig.ok("POST /_sim/accounts/volcengine/expire-tokens", json!({})).await;
    vke.call_as(&temporary, "ListClusters", json!({})).await.assert(401, "InvalidSecretToken");
    vke.call("ListClusters", json!({})).await.assert(200, "demo");
    vke.rig.ok("POST /_sim/accounts/volcengine/rotate", json!({})).await;
    vke.call("ListClusters", json!({})).await.assert(401, "InvalidAccessKey");
    assert_eq!(vke.rig.ledger().await["writes"], json!([]));
}

#[tokio::test]
async fn lists_are_filtered_and_paged() {
    let pools = json!([{ "name": "web", "nodes": 11 }, { "name": "web-2" }, { "name": "db" }]);
    let updating = json!({ "Statuses": [{ "Conditions.Type": "Progressing" }] });
    for (pages, action, body, shown, total) in [
        ("short", "ListNodes", json!({ "PageSize": 100 }), 2, 15),
        ("short", "ListNodes", json!({ "PageSize": 100, "PageNumber": 8 }), 1, 15),
        ("full", "ListNodes", json!({}), 10, 15),
        ("full", "ListNodes", json!({ "PageNumber": 3 }), 0, 15),
        ("full", "ListNodePools", json!({ "Filter": { "Ids": [] } }), 3, 3),
        ("full", "ListNodePools", json!({ "Filter": { "Name": "web" } }), 2, 2),
        ("full", "ListNodePools", json!({ "Filter": { "ClusterIds": ["cother"] } }), 0, 0),
        ("full", "ListClusters", json!({ "Filter": updating }), 0, 0),
    ] {
        let vke = Vke::with(json!({ "node_pools": pools, "switches": { "pages": pages } })).await;
        let page = vke.call(action, body.clone()).await.body["Result"].take();
        assert_eq!(page["Items"].as_array().unwrap().len(), shown, "{body}");
        assert_eq!(page["TotalCount"], total, "{body}");
    }
}

#[tokio::test]
async fn malformed_lists_are_refused() {
    let vke = Vke::with(json!({})).await;
    for (action, body) in [
        ("ListNodes", json!({ "PageSize": 101 })),
        ("ListNodes", json!({ "PageNumber": 0 })),
        ("ListClusters", json!({ "Filter": { "Ids": vke.id } })),
        ("ListTasks", json!({})),
        ("ListTasks", json!({ "AccountId": "2100000042" })),
    ] {
        vke.call(action, body).await.assert(400, "InvalidParameter");
    }
}

fn node_list(vke: &Vke) -> Value {
    json!({ "ClusterId": vke.id, "Method": "GET", "Path": "/api/v1/nodes?limit=500" })
}

#[tokio::test]
async fn only_the_proxy_shows_a_nodes_version() {
    let plain = json!({ "proxy_body": "json", "kubelet_version": "full" });
    for (switches, is_base64, version) in [(json!({}), true, "v1.30.4"), (plain, false, OLD)] {
        let vke = Vke::with_old_nodes(json!({ "switches": switches })).await;
        let nodes = vke.all("ListNodes").await;
        assert!(!json!([nodes, vke.all("ListNodePools").await]).to_string().contains("v1."));

        let answer = vke.call("ForwardKubernetesApi", node_list(&vke)).await;
        let text = answer.body["Result"]["Body"].as_str().unwrap();
        let bytes = if is_base64 { STANDARD.decode(text).unwrap() } else { text.into() };
        let last = serde_json::from_slice::<Value>(&bytes).unwrap()["items"][3].take();
        assert_eq!(last["metadata"]["name"], nodes[0]["MetadataName"]);
        assert_eq!(last["status"]["nodeInfo"]["kubeletVersion"], version);
    }
}

#[tokio::test]
async fn the_proxy_and_the_task_list_can_be_withheld() {
    for (switch_value, status, fragment) in [
        ("access_denied", 403, "AccessDenied"),
        ("unknown_action", 404, "InvalidActionOrVersion"),
        ("rbac", 200, r#""Code":403"#),
    ] {
        let vke =
            Vke::with(json!({ "proxy": false, "switches": { "proxy_refusal": switch_value } }))
                .await;
        vke.call("ForwardKubernetesApi", node_list(&vke)).await.assert(status, fragment);
    }
    let vke = Vke::with(json!({ "tasks": false })).await;
    let started = vke.upgrade("UpdateClusterVersion", json!({})).await;
    let by_id = json!({ "Ids": [started.body["Result"]["TaskId"]] });
    vke.list_tasks(by_id).await.assert(403, "AccessDenied");
}

#[tokio::test]
async fn a_pool_reports_old_nodes_as_the_switch_says() {
    const PARTLY: &str = "VersionPartlyUpgraded";
    for (switch_value, conditions) in [
        ("never", ["Ok"; 2]),
        ("mixed_nodes", ["Ok", PARTLY]),
        ("behind_control_plane", [PARTLY; 2]),
    ] {
        let vke =
            Vke::with_old_nodes(json!({ "switches": { "partly_upgraded": switch_value } })).await;
        let before = vke.all("ListNodePools").await.remove(0);
        vke.rig.fault("operation", json!({ "kind": "fail" })).await;
        vke.upgrade("UpgradeNodePools", json!({ "KubernetesVersion": NEXT })).await.assert(200, "");
        vke.rig.advance("end").await;
        let after = vke.all("ListNodePools").await.remove(0);
        assert_eq!(
            [&before, &after].map(|pool| &pool["Status"]["Conditions"][0]["Type"]),
            conditions
        );
    }
}

#[tokio::test]
async fn a_bad_control_field_is_refused_by_name() {
    let vke = Vke::with(json!({})).await;
    for (fields, fragment) in [
        (json!({ "type": "Serverless" }), "type"),
        (json!({ "channel": "RAPID" }), "channel"),
        (json!({ "stalled_phase": "Succeeded" }), "stalled_phase"),
        (json!({ "node_statuses": { "mian": ["Failed"] } }), "mian"),
    ] {
        vke.rig.send("PATCH /_sim/clusters/demo", fields).await.assert(422, fragment);
    }
}
