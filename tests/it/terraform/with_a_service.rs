//! Terraform states and plans, compared with the clusters that a service has registered.

use super::*;
use crate::{
    contract::{ALL, one_cluster_per_vendor},
    proof::stepper::Stepper,
};

/// The resource of a simulated cluster, as its provider would have it.
async fn resource(rig: &Rig, cluster: Value) -> (&'static str, Value) {
    let truth =
        rig.sim.act("/clusters", with(cluster.clone(), json!({"name": cluster["vendor"]}))).await;
    let account = rig.sim.account(text(&cluster["vendor"])).await;
    rig.api.post("/v1/accounts", account.clone()).await.is(201);
    let (settings, id) = (&account["settings"], text(&truth["vendor_ref"]));
    let (kind, values) = match text(&cluster["vendor"]) {
        "vultr" => ("vultr_kubernetes", json!({"id": id, "label": "My Shop"})),
        "digitalocean" => ("digitalocean_kubernetes_cluster", json!({"id": id, "name": "shop"})),
        "scaleway" => {
            ("scaleway_k8s_cluster", json!({"id": format!("fr-par/{id}"), "name": "shop"}))
        }
        "ovh" => ("ovh_cloud_project_kube", json!({"id": id, "name": "shop"})),
        "volcengine" => ("volcengine_vke_cluster", json!({"id": id, "name": "shop"})),
        "gke" => (
            GKE,
            json!({"project": settings["project"], "location": id.split('/').next(), "name": "gke"}),
        ),
        "eks" => (
            "aws_eks_cluster",
            json!({"arn": format!("arn:aws:eks:{}:111122223333:cluster/eks", text(&settings["region"])), "name": "eks"}),
        ),
        "aks" => {
            let subscription = text(&settings["subscription_id"]);
            (
                AKS,
                json!({"name": "aks", "id": format!("/subscriptions/{subscription}/resourceGroups/Sim-Group/providers/Microsoft.ContainerService/managedClusters/aks")}),
            )
        }
        other => panic!("add the Terraform resource of a cluster on {other} here"),
    };
    (kind, with(values, json!({"kube_config": SECRET})))
}

#[tokio::test]
async fn a_state_is_imported_once_from_either_form() {
    let rig = Rig::new().await;
    let (mut raw, mut shown) = (Vec::new(), Vec::new());
    for cluster in one_cluster_per_vendor() {
        let (kind, values) = resource(&rig, cluster).await;
        let instances = json!([{"index_key": "eu", "attributes": values}, {"deposed": "00000001", "attributes": {"id": "old"}}]);
        raw.push(json!({"module": "module.a.module.b[0]", "mode": "managed", "type": kind, "name": "main", "instances": instances}));
        shown.push(json!({"address": format!("module.a.module.b[0].{kind}.main[\"eu\"]"), "mode": "managed", "type": kind, "values": values}));
    }
    let on_eks = shown.iter().find(|it| it["type"] == "aws_eks_cluster").unwrap();
    let elsewhere = on_eks.to_string().replace("111122223333", "999999999999").parse().unwrap();
    let state = |resources| json!({"format_version": "1.0", "values": {"root_module": {"child_modules": [{"child_modules": [{"resources": resources}]}]}}});
    let import = async |flags: &str, state: Value| {
        run(rig.kratchet(&format!("terraform import - {flags}")), state.to_string()).await
    };
    let raw = json!({"version": 4, "resources": raw});

    import("", state(vec![elsewhere])).await.exits(1).says("another cluster of that name");
    assert_eq!(
        column(&import("--dry-run -o json", raw.clone()).await.exits(0).json()["items"], "result"),
        ["new"; ALL.len()]
    );
    let first = import("--label team=shop -o json", raw).await.exits(0).json()["items"].take();
    assert_eq!(
        column(&first, "cluster"),
        [
            "sim-aks.aks",
            "sim-digitalocean.shop",
            "sim-eks.eks",
            "sim-gke.gke",
            "sim-ovh.shop",
            "sim-scaleway.shop",
            "sim-volcengine.shop",
            "sim-vultr.my-shop"
        ]
    );
    let second = import("-o json", state(shown)).await.exits(0).json()["items"].take();
    assert_eq!(
        (column(&second, "result"), column(&second, "address")),
        (vec!["known".into(); ALL.len()], column(&first, "address"))
    );
    assert_eq!(rig.api.get("/v1/summary?selector=team=shop").await.is(200)["clusters"], ALL.len());
    assert!(!rig.dump().await.contains(SECRET));
}

#[tokio::test]
async fn with_a_service_a_plan_is_held_against_what_runs_now() {
    let rig = Rig::new().await;
    let (kind, values) = resource(&rig, eks()).await;
    rig.api
        .post("/v1/clusters", json!({"name": "shop", "account": "sim-eks", "vendor_ref": "eks"}))
        .await
        .is(201);
    let check = async |change: &Value, flags: &str| {
        run(
            rig.kratchet(&format!("terraform check - -o json {flags}")),
            plan(std::slice::from_ref(change)),
        )
        .await
    };
    let before = with(values, json!({"version": "1.33"}));
    let (tags, raise) = (
        update(kind, before.clone(), json!({"tags": {}})),
        update(kind, before, json!({"version": "1.34"})),
    );
    assert_eq!(check(&raise, "").await.exits(0).json()["compared"], 1);

    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.35").await;
    assert_eq!(findings(&check(&tags, "").await.exits(3)), ["danger upgrade_in_progress []"]);
    assert_eq!(rig.api.get("/v1/clusters/shop/terraform").await.is(200)["safe_to_apply"], false);
    rig.sim.let_run().await;
    upgrade.ends("succeeded").await;
    assert_eq!(findings(&check(&raise, "").await.exits(3)), ["danger downgrade [version]"]);
    assert_eq!(findings(&check(&tags, "").await.exits(0)), ["note stale_pin [version]"]);
    check(&raise, "--offline").await.exits(0);
    let other_account = raise.to_string().replace("111122223333", "999999999999").parse().unwrap();
    assert_eq!(check(&other_account, "").await.exits(0).json()["compared"], 0);

    let mut stranger = rig.kratchet("terraform check -");
    stranger.env("KRATCHET_TOKEN", "wrong");
    run(stranger, plan(&[raise])).await.exits(1).says("--offline");
}

#[tokio::test]
async fn a_change_is_a_danger_while_a_write_to_the_cluster_may_be_pending() {
    let rig = Stepper::new().await;
    let cluster = rig.add(ovh()).await;
    rig.sim.fault("write", json!({"kind": "drop", "applied": false})).await;
    let upgrade = rig.start_to("1.34").await;
    rig.catch_up().await;
    rig.wait(200).await;
    rig.catch_up().await;
    upgrade.resolve("fail").await.is(200);

    let before = json!({"id": cluster["vendor_ref"], "name": "shop", "version": "1.33"});
    let rename = plan(&[update("ovh_cloud_project_kube", before, json!({"name": "store"}))]);
    let check = async || run(rig.kratchet("terraform check - -o json"), rename.clone()).await;
    assert_eq!(findings(&check().await.exits(3)), ["danger write_unconfirmed []"]);

    rig.api.post("/v1/clusters/shop/vouch", json!({"reason": "Checked"})).await.is(200);
    check().await.exits(0);
}

#[tokio::test]
async fn an_upgrade_by_terraform_does_not_get_past_a_freeze_or_a_protection() {
    let rig = Rig::new().await;
    let (kind, values) = resource(&rig, gke()).await;
    let state = json!({"version": 4, "resources": [{"mode": "managed", "type": kind, "name": "a", "instances": [{"attributes": values}]}]});
    run(rig.kratchet("terraform import -"), state.to_string()).await.exits(0);
    let before = with(values, json!({"min_master_version": "1.32"}));
    let found = async |changes: Value| {
        let plan = plan(&[update(kind, before.clone(), changes)]);
        findings(&run(rig.kratchet("terraform check - -o json"), plan).await).join(", ")
    };
    let raise = json!({"min_master_version": "1.34"});
    assert_eq!(found(raise.clone()).await, "");

    rig.api.put("/v1/freezes/sale", json!({"selector": "*", "reason": "Sale"})).await.is(200);
    rig.api.put("/v1/protections/all", json!({"selector": "*"})).await.is(200);
    assert_eq!(
        found(raise).await,
        "danger frozen [min_master_version], danger protected [min_master_version]"
    );
    assert_eq!(found(json!({"min_master_version": "1.33"})).await, "", "it runs 1.33 already");
    assert_eq!(found(json!({"resource_labels": {}})).await, "");
}

#[tokio::test]
async fn the_services_records_tell_an_opaque_id_and_what_the_plan_has_no_earlier_value_for() {
    let rig = Rig::new().await;
    let on_ovh = rig.add(with(ovh(), json!({"name": "wiki"}))).await;
    rig.add(with(eks(), eks_add_ons())).await;
    let (_, on_aks) = resource(&rig, aks()).await;
    let body = json!({"name": "aks", "account": "sim-aks", "vendor_ref": on_aks["id"]});
    rig.api.post("/v1/clusters", body).await.is(201);

    let deleted = |kind, id: &Value| change(kind, "delete", json!({"id": id}), json!({}), "");
    let region = rig.sim.account("eks").await["settings"]["region"].take();
    let addon = json!({
        "arn": format!("arn:aws:eks:{}:111122223333:addon/shop/coredns/0a", text(&region)),
        "addon_name": "coredns", "addon_version": "v1.10.1-eksbuild.1",
    });
    let edit =
        json!({"resource_id": on_aks["id"], "body": {"properties": {"kubernetesVersion": "1.32"}}});
    let mut new_editor = change("azapi_update_resource", "create", edit, json!({}), "");
    new_editor["change"]["before"].take();
    for (change, want) in [
        (deleted("acme_thing", &on_ovh["vendor_ref"]), "danger destroy []"),
        (deleted("ovh_cloud_project_kube_oidc", &on_ovh["vendor_ref"]), ""),
        (deleted("aws_iam_role", &json!("shop")), ""),
        (
            update("aws_eks_addon", addon, json!({"addon_version": "v1.11.4-eksbuild.1"})),
            "danger downgrade [addon_version]",
        ),
        (new_editor, "danger downgrade [body.properties.kubernetesVersion]"),
    ] {
        let ran =
            run(rig.kratchet("terraform check - -o json"), plan(std::slice::from_ref(&change)))
                .await;
        assert_eq!(findings(&ran).join(", "), want, "{change}");
    }
}

#[tokio::test]
async fn any_update_of_a_scaleway_pool_that_lags_counts_as_an_upgrade() {
    let rig = Rig::new().await;
    let pools = json!([{"name": "web", "version": "1.32.7"}, {"name": "jobs"}]);
    let cluster =
        rig.add(with(scaleway(), json!({"node_pools": pools, "auto_upgrade": true}))).await;
    let id = format!("fr-par/{}", text(&cluster["vendor_ref"]));
    let found = async |change: Value| {
        findings(&run(rig.kratchet("terraform check - -o json"), plan(&[change])).await).join(", ")
    };
    let resized = |pool| {
        update("scaleway_k8s_pool", json!({"cluster_id": id, "name": pool}), json!({"size": 5}))
    };
    assert_eq!(found(resized("web")).await, "note hidden_upgrade [version]");
    rig.api.put("/v1/freezes/sale", json!({"selector": "*", "reason": "Sale"})).await.is(200);
    assert_eq!(
        found(resized("web")).await,
        "note hidden_upgrade [version], danger frozen [version]"
    );
    assert_eq!(found(resized("jobs")).await, "");

    let deleted = |kind| change(kind, "delete", json!({"id": id}), json!({}), "");
    assert_eq!(found(deleted("acme_thing")).await, "danger destroy []");
    assert_eq!(found(deleted("scaleway_k8s_acl")).await, "");
    let pins = rig.api.get("/v1/clusters/shop/terraform").await.is(200);
    assert_eq!(pins["pins"][0]["value"], "1.33", "auto_upgrade is on");
}
