//! Credentials that expire, and workload identities.

use std::collections::HashMap;

use kratchet::config::Workload;
use tempfile::TempDir;

use crate::rig::*;

/// A replica that has the `kind` of identity, and the folder that holds its token files.
async fn replica_as(rig: &Rig, vendor: &str, kind: &str) -> (kratchet::server::Server, TempDir) {
    let folder = TempDir::new().unwrap();
    let environment = workload_environment(rig, vendor, kind, &folder).await;
    let workload = Workload { environment, origins: rig.config.allowed_origins.clone() };
    let replica = rig.replica(|it| (it.ambient, it.workers) = (Some(workload), 4)).await;
    (replica.unwrap(), folder)
}

async fn workload_environment(
    rig: &Rig,
    vendor: &str,
    kind: &str,
    folder: &TempDir,
) -> HashMap<String, String> {
    let all = rig.sim.http.get(&format!("/_sim/accounts/{vendor}/workload-identities")).await.ok();
    let identity = all.as_array().unwrap().iter().find(|it| it["kind"] == kind).unwrap();
    let mut environment: HashMap<_, _> =
        serde_json::from_value(identity["environment"].clone()).unwrap();
    for (variable, content) in identity["files"].as_object().unwrap() {
        let path = folder.path().join(variable);
        std::fs::write(&path, text(content)).unwrap();
        environment.insert(variable.clone(), path.display().to_string());
    }
    environment
}

async fn ambient_account(rig: &Rig, vendor: &str) -> Value {
    with(rig.sim.account(vendor).await, json!({"credentials": {"ambient": true}}))
}

#[tokio::test]
async fn every_workload_identity_upgrades_a_cluster_and_outlives_its_tokens() {
    let identities = [
        (gke(), "metadata"),
        (gke(), "external_account"),
        (aks(), "federated"),
        (eks(), "web_identity"),
        (eks(), "pod_identity"),
    ];
    for (cluster, kind) in identities {
        let vendor = text(&cluster["vendor"]).to_owned();
        let mut rig = Rig::configured(|config| config.workers = 0).await;
        let (replica, folder) = replica_as(&rig, &vendor, kind).await;
        rig.api = admin_of(&replica);
        rig.add_through(ambient_account(&rig, &vendor).await, cluster).await;
        rig.sim.hold_work().await;
        let upgrade = rig.start_to("1.34").await;
        rig.sim.until_writes("shop", 1).await;

        rig.sim.act(&format!("/accounts/{vendor}/rotate"), json!({})).await;
        workload_environment(&rig, &vendor, kind, &folder).await;
        rig.sim.act(&format!("/accounts/{vendor}/expire-tokens"), json!({})).await;
        rig.sim.let_run().await;
        upgrade.ends("succeeded").await;
        assert_eq!(rig.sim.writes("shop").await.len(), 3, "{kind}");
    }
}

#[tokio::test]
async fn workload_identity_is_off_until_the_operator_turns_it_on() {
    let rig = Rig::new().await;
    for vendor in ["gke", "aks", "eks"] {
        let refused = rig.api.post("/v1/accounts", ambient_account(&rig, vendor).await).await;
        refused.invalid("/credentials/ambient", "KRATCHET_AMBIENT_CREDENTIALS");
    }
    assert_eq!(rig.sim.token_requests().await, 0);
}

#[tokio::test]
async fn an_environment_that_names_no_identity_is_reported_and_not_searched() {
    let rig = Rig::configured(|it| {
        it.ambient = Some(Workload { origins: it.allowed_origins.clone(), ..Workload::default() })
    })
    .await;
    for (vendor, variable) in
        [("aks", "AZURE_FEDERATED_TOKEN_FILE"), ("eks", "AWS_WEB_IDENTITY_TOKEN_FILE")]
    {
        let refused = rig.api.post("/v1/accounts", ambient_account(&rig, vendor).await).await;
        refused.invalid("/credentials/ambient", variable);
    }
}

#[tokio::test]
async fn one_token_serves_a_whole_upgrade() {
    for cluster in [gke(), aks(), eks(), ovh()] {
        let rig = Rig::new().await;
        rig.add_through(
            rig.sim.account_with_tokens(text(&cluster["vendor"])).await,
            cluster.clone(),
        )
        .await;
        let before = rig.sim.token_requests().await;
        assert!(before > 0);
        rig.start_to("1.34").await.ends("succeeded").await;
        assert_eq!(rig.sim.token_requests().await, before, "{cluster}");
    }
}

#[tokio::test]
async fn an_allowed_origin_is_not_enough_to_be_sent_the_services_own_identity() {
    let mut rig = Rig::new().await;
    let folder = TempDir::new().unwrap();
    let mut environment = HashMap::new();
    for (vendor, kind) in [("gke", "metadata"), ("aks", "federated"), ("eks", "web_identity")] {
        environment.extend(workload_environment(&rig, vendor, kind, &folder).await);
    }
    let replica = rig
        .replica(|it| it.ambient = Some(Workload { environment, origins: Vec::new() }))
        .await
        .unwrap();
    rig.api = admin_of(&replica);
    for vendor in ["gke", "aks", "eks"] {
        let refused = rig.api.post("/v1/accounts", ambient_account(&rig, vendor).await).await;
        refused.invalid("/base_url", "KRATCHET_AMBIENT_ORIGINS");
    }
    let mut own_cloud = with(ambient_account(&rig, "aks").await, json!({"base_url": null}));
    let origin = &rig.sim.http.origin;
    own_cloud["settings"]["cloud"] = json!({"management": origin, "login": origin, "scope": "any"});
    rig.api
        .post("/v1/accounts", own_cloud)
        .await
        .invalid("/settings/cloud/management", "KRATCHET_AMBIENT_ORIGINS");
    assert_eq!(rig.sim.token_requests().await, 0);
}
