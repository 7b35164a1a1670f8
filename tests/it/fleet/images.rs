//! Node images across a fleet: blocks on a release, one request for a CVE, and who still runs what.

use super::*;
use crate::contract::{ALL, DIGITALOCEAN, assert_covers_every_vendor};

const OLD_AMI: &str = "1.33.2-20250801";
const NEW_AMI: &str = "1.33.6-20260101";

fn eks_on(release: &str) -> Value {
    with(eks(), json!({"node_pools": [{"name": "web", "image_release": release}]}))
}

async fn block(rig: &Rig, what: Value) -> Reply {
    rig.api.put("/v1/version-blocks/bad", with(what, json!({"reason": "It panics"}))).await
}

async fn running(rig: &Rig, image: &str) -> Vec<String> {
    column(&rig.api.get(&format!("/v1/clusters?image={image}")).await.is(200)["items"], "name")
}

#[tokio::test]
async fn a_block_on_an_ami_stops_every_step_that_lands_on_it_and_no_other() {
    let newest = json!({"newest_releases": {"1.33": NEW_AMI, "1.34": "1.34.9-20261228"}});
    let rig = Rig::with_cluster(with(eks_on(OLD_AMI), newest)).await;
    let (refresh, upgrade) = (json!({"image": "latest"}), json!({"version": "1.34"}));
    for field in ["image", "version"] {
        let saved = block(&rig, json!({field: " V1.34.9-20261228"})).await.is(200);
        assert_eq!([&saved["image"], &saved["version"]], ["1.34.9-20261228"; 2]);
        mentions(&rig.blocked(upgrade.clone(), "version_blocked").await, "It panics");
        assert_eq!(rig.outline(refresh.clone()).await.len(), 1);
    }
    block(&rig, json!({"image": NEW_AMI})).await.is(200);
    mentions(&rig.blocked(refresh, "version_blocked").await, NEW_AMI);
    rig.start(upgrade).await.ends("succeeded").await;
}

#[tokio::test]
async fn a_stored_block_whose_version_is_an_ami_release_stops_that_ami() {
    let rig = Rig::with_cluster(eks_on(OLD_AMI)).await;
    block(&rig, json!({"version": "1.30"})).await.is(200);
    rig.sql(&format!("update rules set rule = jsonb_set(rule, '{{version}}', '\"{NEW_AMI}\"')"))
        .await;
    assert_eq!(rig.api.get("/v1/version-blocks/bad").await.is(200)["image"], NEW_AMI);
    mentions(&rig.blocked(json!({"version": "latest-patch"}), "version_blocked").await, NEW_AMI);
}

#[tokio::test]
async fn a_block_on_an_aks_release_stops_an_upgrade_that_is_under_way() {
    let cluster = json!({"node_pools": [{"name": "web"}], "latest_image_release": "202612.20.0"});
    let rig = Rig::with_cluster(with(aks(), cluster)).await;
    let upgrade = rig.start_held().await;
    block(&rig, json!({"image": "202612.20.0"})).await.is(200);
    rig.release_held().await;
    mentions(&upgrade.needs_attention("version_blocked").await["error"]["message"], "202612.20.0");
    assert_eq!(running(&rig, "202612.20.0").await, [""; 0]);

    block(&rig, json!({"image": "202601.01.0"})).await.is(200);
    upgrade.ends("succeeded").await;
    assert_eq!(running(&rig, "202612.20.0").await, ["shop"]);
}

#[tokio::test]
async fn a_block_that_could_never_apply_is_refused() {
    let rig = Rig::new().await;
    let cases = [
        (json!({}), "/version", "a version or an image"),
        (json!({"version": "1.34", "image": NEW_AMI}), "/image", "not both"),
        (json!({"image": "ami-0abc"}), "/image", "not an image release"),
        (json!({"image": "1.34.2"}), "/image", "not an image release"),
        (json!({"image": NEW_AMI, "selector": "vendor=gke"}), "/selector", "rules out"),
        (json!({"version": "2.1"}), "/version", "not a Kubernetes version"),
        (json!({"version": "1.34.2-final"}), "/version", "no vendor offers"),
        (json!({"version": "1.34.2-foo.7"}), "/version", "no vendor offers"),
        (json!({"version": "1.34.2-2026122"}), "/version", "no vendor offers"),
        (json!({"image": "1.34.2-20261328"}), "/image", "not an image release"),
    ];
    for (what, pointer, cause) in cases {
        block(&rig, what).await.invalid(pointer, cause);
    }
    for vendor in ALL {
        block(&rig, json!({"version": vendor.next_minor})).await.is(200);
    }
}

#[tokio::test]
async fn one_request_patches_every_vendor_and_the_report_shows_the_images() {
    let rig = Rig::new().await;
    let aks = with(aks(), json!({"latest_image_release": "202612.20.0"}));
    let clusters = [
        aks,
        DIGITALOCEAN.unpatched(),
        eks_on(OLD_AMI),
        gke(),
        ovh(),
        scaleway(),
        volcengine(),
        vultr(),
    ];
    assert_covers_every_vendor(clusters.iter().map(|it| text(&it["vendor"])));
    for cluster in clusters {
        rig.add(with(cluster.clone(), json!({"name": cluster["vendor"]}))).await;
    }
    assert_eq!(running(&rig, &format!("v{OLD_AMI}")).await, ["eks"]);
    assert_eq!(running(&rig, "202604.13.0").await, ["aks"]);
    assert_eq!(running(&rig, "cos_containerd").await, ["gke"]);

    let patch = json!({"version": "latest-patch", "image": "latest"});
    let rollout = rig.roll_out(json!({"name": "cve", "selector": "*", "upgrade": patch})).await;
    rollout.ends("succeeded").await;
    let want = [
        ("aks", "1.33.6"),
        ("digitalocean", "1.33.6-do.0"),
        ("eks", "1.33"),
        ("gke", "1.33.6-gke.400"),
        ("ovh", "1.33.6-2"),
        ("scaleway", "1.33.6"),
        ("volcengine", "v1.32.9-vke.4"),
        ("vultr", "v1.33.0+3"),
    ];
    for (name, version) in want {
        assert!(rig.sim.versions(name).await.iter().all(|it| it == version), "{name}");
    }
    assert_eq!(running(&rig, OLD_AMI).await, [""; 0]);
    assert_eq!(running(&rig, "202604.13.0").await, [""; 0]);
    let report = rollout.read("report").await;
    let image = |member: usize, when| &report["members"][member][when]["image_releases"]["web"];
    assert_eq!([image(2, "before"), image(2, "after")], [OLD_AMI, NEW_AMI]);
    mentions(image(0, "before"), "202604.13.0");
    mentions(image(0, "after"), "202612.20.0");

    let again = rig.api.post("/v1/clusters/vultr/plan", patch).await.is(200);
    assert!(column(&again["warnings"], "code").contains(&"image_not_refreshed".into()));
}

#[tokio::test]
async fn a_cluster_whose_roll_failed_is_still_listed_under_its_old_image() {
    let rig = Rig::with_cluster(eks_on(OLD_AMI)).await;
    rig.fail_once("shop").await;
    rig.start(json!({"image": "latest"})).await.fails("operation_failed").await;
    rig.sim.set_pool("shop", "web", json!({"image_release": NEW_AMI})).await;
    rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200);
    assert_eq!(running(&rig, OLD_AMI).await, ["shop"]);
}
