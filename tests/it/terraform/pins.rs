//! What Terraform should pin, for one cluster and for a fleet.

use super::*;
use crate::contract::assert_covers_every_vendor;

#[tokio::test]
async fn pins_are_in_each_providers_spelling() {
    let rig = Rig::new().await;
    let cases = [
        (aks(), "kubernetes_version=1.33.4 orchestrator_version=1.33.4 os_sku=Ubuntu"),
        (digitalocean(), "version=1.33.4-do.1"),
        (eks(), "version=1.33 version=1.33 release_version=1.33.6-20260101"),
        (
            gke(),
            "min_master_version=1.33.4-gke.900 version=1.33.4-gke.900 node_config.0.image_type=COS_CONTAINERD",
        ),
        (ovh(), "version=1.33"),
        (scaleway(), "version=1.33.4 version=1.33.4"),
        (volcengine(), "kubernetes_version=1.32"),
        (vultr(), "version=v1.33.0+1"),
    ];
    assert_covers_every_vendor(cases.iter().map(|it| text(&it.0["vendor"])));
    for (cluster, want) in cases {
        let name = rig
            .add(with(
                cluster.clone(),
                json!({"name": cluster["vendor"], "node_pools": [{"name": "web"}]}),
            ))
            .await["name"]
            .take();
        let answer = rig.api.get(&format!("/v1/clusters/{}/terraform", text(&name))).await.is(200);
        let pins =
            column(&answer["pins"], "attribute").into_iter().zip(column(&answer["pins"], "value"));
        assert_eq!(
            pins.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "),
            want
        );
        assert_eq!(answer["safe_to_apply"], true);
    }
}

#[tokio::test]
async fn a_fleets_pins_come_as_a_table_or_tfvars_without_a_cluster_that_is_being_upgraded() {
    let rig = Rig::new().await;
    let custom = json!({
        "labels": {"env": "prod"},
        "node_pools": [{"name": "web"}, {"name": "gpu", "image_type": "CUSTOM"}],
        "launch_templates": {"gpu": {"version": 3, "kubelets": {"3": "1.33"}}},
    });
    rig.add(with(with(eks(), eks_add_ons()), custom)).await;
    rig.add(with(ovh(), json!({"name": "wiki", "labels": {"env": "prod"}}))).await;
    rig.add(with(vultr(), json!({"name": "lab"}))).await;
    let pins = async |flags: &str| run(rig.kratchet(&format!("terraform pins {flags}")), "").await;

    let table = pins("-l env=prod").await.exits(0).out;
    insta::assert_snapshot!(table + &pins("-l env=prod -o tfvars").await.exits(0).out);
    assert_eq!(column(&pins("-o json").await.json()["items"], "cluster"), ["lab", "shop", "wiki"]);
    pins("-l env=prdo").await.exits(1).says("no cluster matches");

    rig.sim.hold_work().await;
    let upgrade = rig.start_on("wiki", json!({"version": "1.34"})).await;
    let ran = pins("-o tfvars").await.exits(3).says("# wiki is left out");
    assert!(ran.err.contains(&upgrade.id) && !ran.out.contains("\"wiki\""), "{ran:?}");
}
