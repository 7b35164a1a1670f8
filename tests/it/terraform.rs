//! The plans and states here have the shape that tests/programs takes from the real programs.

use crate::rig::{program::*, *};

const SECRET: &str = "hunter2-admin-key";
const GKE: &str = "google_container_cluster";
const AKS: &str = "azurerm_kubernetes_cluster";

/// `actions` are joined by commas, and so are the paths that force a replacement.
fn change(kind: &str, actions: &str, before: Value, changes: Value, forced_by: &str) -> Value {
    let before = with(before, json!({"kube_config": SECRET}));
    let paths: Vec<Vec<_>> =
        forced_by.split_terminator(',').map(|it| it.split('.').collect()).collect();
    let after = (actions != "delete").then(|| with(before.clone(), changes));
    json!({
        "address": format!("module.k8s[\"eu\"].{kind}.main"), "mode": "managed", "type": kind,
        "change": {"actions": actions.split(',').collect::<Vec<_>>(), "before": before, "after": after, "replace_paths": paths},
    })
}

fn update(kind: &str, before: Value, changes: Value) -> Value {
    change(kind, "update", before, changes, "")
}

fn plan(changes: &[Value]) -> String {
    json!({"format_version": "1.2", "planned_values": {}, "variables": {"key": {"value": SECRET}}, "resource_changes": changes}).to_string()
}

async fn check(changes: &[Value], flags: &str) -> Ran {
    let ran = run(kratchet(&format!("terraform check - {flags}")), plan(changes)).await;
    assert!(!format!("{ran:?}").contains(SECRET));
    ran
}

/// Each finding as its level, its code and its attributes.
fn findings(ran: &Ran) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {} {}", it["level"], it["code"], it["attributes"]).replace('"', "")
    };
    ran.json()["findings"].as_array().unwrap().iter().map(line).collect()
}

fn vultr_replacement() -> Value {
    change(
        "vultr_kubernetes",
        "delete,create",
        json!({"id": "c1", "version": "v1.23.7+2"}),
        json!({"version": "v1.24.3+2"}),
        "version",
    )
}

#[tokio::test]
async fn the_founding_replacements_are_caught_with_the_way_to_avoid_them() {
    check(&[vultr_replacement()], "")
        .await
        .exits(3)
        .says(r#"REPLACE: module.k8s["eu"].vultr_kubernetes.main"#)
        .says("forced by version")
        .says(r#"POST /v1/clusters/{name}/upgrades {"version":"v1.24.3+2"}"#);

    let image = |name| json!([{"image_type": name}]);
    let before = json!({"node_config": image("COS"), "node_pool": [{"name": "default-pool", "node_config": image("COS")}]});
    let after = json!({"node_config": image("Ubuntu"), "node_pool": null});
    let ran = check(
        &[change(GKE, "create,delete", before, after, "node_config.0.image_type")],
        "-o json",
    )
    .await
    .exits(3);
    assert_eq!(findings(&ran), ["danger replace [node_config.0.image_type]"]);
    assert_eq!(
        ran.json()["findings"][0]["instead"],
        json!([{"image": "Ubuntu", "node_pools": ["default-pool"]}])
    );

    let vke = async |pin: &str, forced_by| {
        let before = json!({"id": "c1", "kubernetes_version": "v1.24.8-vke.4"});
        check(
            &[change(
                "volcengine_vke_cluster",
                "delete,create",
                before,
                json!({"kubernetes_version": pin}),
                forced_by,
            )],
            "",
        )
        .await
        .exits(3)
    };
    let unechoed = "kubernetes_version,pods_config.0.vpc_cni_config.0.vpc_id";
    assert!(
        !vke("1.24", unechoed)
            .await
            .says("vpc_cni_config.0.vpc_id")
            .says("No upgrade is needed")
            .out
            .contains("POST")
    );
    vke("1.20", "kubernetes_version").await.says(r#"Set it to "1.24""#);
    vke("1.26", "kubernetes_version").await.says(r#"{"version":"1.26"}"#);
}

#[tokio::test]
async fn every_providers_dangers_are_found_and_nothing_else() {
    let pool =
        |name, size| json!({"name": name, "vm_size": size, "os_sku": "Ubuntu", "zones": null});
    let aks_pool = "azurerm_kubernetes_cluster_node_pool";
    let group = json!({"version": "1.33", "release_version": "1.33.10-20260301"});
    let cases = [
        (
            update(
                "vultr_kubernetes",
                json!({"version": "v1.33.0+3"}),
                json!({"version": "v1.33.0+1"}),
            ),
            "danger downgrade [version]",
        ),
        (
            update(
                "vultr_kubernetes",
                json!({"node_pools": [{"label": "a"}]}),
                json!({"node_pools": []}),
            ),
            "danger destroy [node_pools]",
        ),
        (
            update(
                "vultr_kubernetes",
                json!({"node_pools": [{"label": "a"}]}),
                json!({"node_pools": [{"label": "b"}]}),
            ),
            "",
        ),
        (
            change("vultr_kubernetes_node_pools", "delete", json!({}), json!({}), ""),
            "danger destroy []",
        ),
        (
            update("ovh_cloud_project_kube", json!({"version": "1.28"}), json!({"version": "1.9"})),
            "danger downgrade [version]",
        ),
        (
            update("ovh_cloud_project_kube", json!({"version": "1.9"}), json!({"version": "1.28"})),
            "",
        ),
        (
            change(
                "ovh_cloud_project_kube_nodepool",
                "delete,create",
                json!({}),
                json!({}),
                "flavor_name",
            ),
            "danger replace [flavor_name]",
        ),
        (
            update(
                GKE,
                json!({"min_master_version": "1.34"}),
                json!({"min_master_version": "1.33"}),
            ),
            "note stale_pin [min_master_version]",
        ),
        (
            update(
                GKE,
                json!({"min_master_version": "1.30", "master_version": "1.34.2-gke.1"}),
                json!({}),
            ),
            "",
        ),
        (
            update(GKE, json!({}), json!({"remove_default_node_pool": true})),
            "danger destroy [remove_default_node_pool]",
        ),
        (update(GKE, json!({"node_pool": [{"name": "a"}]}), json!({"node_pool": null})), ""),
        (
            update(
                "google_container_node_pool",
                json!({"version": "1.33.4-gke.1000"}),
                json!({"version": "1.33.4-gke.200"}),
            ),
            "danger downgrade [version]",
        ),
        (
            update(
                "google_container_node_pool",
                json!({"version": "1.33.4-gke.1000"}),
                json!({"version": "1.33"}),
            ),
            "",
        ),
        (
            update(
                AKS,
                json!({"kubernetes_version": "1.33", "current_kubernetes_version": "1.33.6"}),
                json!({"kubernetes_version": "1.33.4"}),
            ),
            "danger downgrade [kubernetes_version]",
        ),
        (
            update(
                AKS,
                json!({"default_node_pool": [pool("a", "D2")]}),
                json!({"default_node_pool": [pool("a", "D4")]}),
            ),
            "danger replace [default_node_pool.0.vm_size]",
        ),
        (
            update(
                aks_pool,
                pool("a", "D2"),
                json!({"os_sku": "AzureLinux3", "zones": [], "node_count": 9}),
            ),
            "",
        ),
        (
            update(aks_pool, pool("a", "D2"), json!({"os_sku": "CBLMariner"})),
            "danger replace [os_sku]",
        ),
        (
            update("aws_eks_cluster", json!({"version": "1.34"}), json!({"version": "1.33"})),
            "danger downgrade [version]",
        ),
        (
            update(
                "aws_eks_node_group",
                group.clone(),
                json!({"release_version": "1.33.9-20260401"}),
            ),
            "danger downgrade [release_version]",
        ),
        (
            update(
                "aws_eks_node_group",
                group,
                json!({"version": "1.34", "release_version": null}),
            ),
            "",
        ),
        (change("byteplus_vke_node_pool", "delete", json!({}), json!({}), ""), "danger destroy []"),
        (change("aws_eks_cluster", "forget", json!({}), json!({}), ""), ""),
        (change("aws_eks_cluster", "create", json!({}), json!({}), ""), ""),
        (change("aws_s3_bucket", "delete", json!({}), json!({}), ""), ""),
        (with(change(GKE, "delete", json!({}), json!({}), ""), json!({"mode": "data"})), ""),
    ];
    for (change, want) in cases {
        let ran = check(std::slice::from_ref(&change), "-o JSON")
            .await
            .exits(if want.starts_with("danger") { 3 } else { 0 });
        assert_eq!(findings(&ran).join(", "), want, "{change}");
    }
}

#[tokio::test]
async fn what_is_not_known_until_the_apply_is_not_called_safe() {
    let cases = [
        ("aws_eks_cluster", "version", "danger unknown_version [version]"),
        ("aws_eks_node_group", "release_version", ""),
        (GKE, "min_master_version", ""),
        (
            "azurerm_kubernetes_cluster_node_pool",
            "vnet_subnet_id",
            "danger replace [vnet_subnet_id]",
        ),
    ];
    for (kind, field, want) in cases {
        let mut change = update(kind, json!({"name": "web", field: "1.34"}), json!({field: null}));
        change["change"]["after_unknown"] = json!({field: true});
        assert_eq!(findings(&check(&[change], "-o json").await).join(", "), want);
    }
    check(&[with(vultr_replacement(), json!({"mode": "Managed "}))], "").await.exits(3);
}

#[tokio::test]
async fn a_destruction_can_be_allowed_by_its_address_and_a_downgrade_cannot() {
    for (address, code) in [
        ("module.k8s", 0),
        ("module.k8s[\"eu\"].vultr_kubernetes.main", 0),
        ("module.k8", 3),
        ("vultr_kubernetes.main", 3),
    ] {
        check(&[vultr_replacement()], &format!("--allow-destroy {address}")).await.exits(code);
    }
    let lower = update("aws_eks_cluster", json!({"version": "1.34"}), json!({"version": "1.33"}));
    check(&[lower], "--allow-destroy module.k8s").await.exits(3);
    let (new, old) = (json!({"kubernetes_version": "1.34"}), json!({"kubernetes_version": "1.32"}));
    let remade = change("volcengine_vke_cluster", "delete,create", new, old, "kubernetes_version");
    check(&[remade], "--allow-destroy module.k8s").await.exits(3).says("DOWNGRADE");
    let hostile = with(vultr_replacement(), json!({"address": "a\u{1b}[2J\nSafe to apply"}));
    assert!(!check(&[hostile], "").await.exits(3).out.contains(['\u{1b}']));
}

#[tokio::test]
async fn a_file_is_read_however_it_was_saved_and_a_wrong_one_gets_the_right_command() {
    let good = plan(&[vultr_replacement()]);
    let utf16: Vec<u8> =
        format!("\u{feff}{good}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [utf16, format!("\u{feff}\n{good}").into_bytes()] {
        run(kratchet("terraform check -"), saved).await.exits(3).says("REPLACE");
    }
    let wrong = [
        (format!("PK\x03\x04{SECRET}"), "binary plan"),
        (json!({"version": 4, "resources": []}).to_string(), "a state"),
        (json!({"format_version": "1.0", "values": {}}).to_string(), "a state"),
        ("{\"@level\":\"info\"}\n{\"@level\":\"info\"}".into(), "log of plan -json"),
        (good[..good.len() - 9].into(), "cut short"),
        (format!("{SECRET}\n{good}"), "not JSON, at line 1"),
        (format!("{}{good}", plan(&[])), "follows the JSON"),
        (
            json!({"format_version": "1.2", "planned_values": {}, "errored": true}).to_string(),
            "ended in an error",
        ),
        ("{}".into(), "neither"),
        (String::new(), "empty"),
    ];
    for (file, cause) in wrong {
        let ran = run(kratchet("terraform check -"), file)
            .await
            .exits(1)
            .says(cause)
            .says("terraform show -json tfplan");
        assert!(!ran.err.contains(SECRET));
    }
    run(kratchet("terraform import -"), good).await.exits(1).says("terraform state pull");
}

/// The resource of a simulated cluster, as its provider would have it.
async fn resource(rig: &Rig, cluster: Value) -> (&'static str, Value) {
    let truth =
        rig.sim.act("/clusters", with(cluster.clone(), json!({"name": cluster["vendor"]}))).await;
    let account = rig.sim.account(text(&cluster["vendor"])).await;
    rig.api.post("/v1/accounts", account.clone()).await.is(201);
    let (settings, id) = (&account["settings"], text(&truth["vendor_ref"]));
    let (kind, values) = match text(&cluster["vendor"]) {
        "vultr" => ("vultr_kubernetes", json!({"id": id, "label": "My Shop"})),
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
        _ => {
            let subscription = text(&settings["subscription_id"]);
            (
                AKS,
                json!({"name": "aks", "id": format!("/subscriptions/{subscription}/resourceGroups/Sim-Group/providers/Microsoft.ContainerService/managedClusters/aks")}),
            )
        }
    };
    (kind, with(values, json!({"kube_config": SECRET})))
}

#[tokio::test]
async fn a_state_is_imported_once_from_either_form() {
    let rig = Rig::new().await;
    let (mut raw, mut shown) = (Vec::new(), Vec::new());
    for cluster in [aks(), eks(), gke(), ovh(), volcengine(), vultr()] {
        let (kind, values) = resource(&rig, cluster).await;
        let instances = json!([{"index_key": "eu", "attributes": values}, {"deposed": "00000001", "attributes": {"id": "old"}}]);
        raw.push(json!({"module": "module.a.module.b[0]", "mode": "managed", "type": kind, "name": "main", "instances": instances}));
        shown.push(json!({"address": format!("module.a.module.b[0].{kind}.main[\"eu\"]"), "mode": "managed", "type": kind, "values": values}));
    }
    let elsewhere = shown[1].to_string().replace("111122223333", "999999999999").parse().unwrap();
    let state = |resources| json!({"format_version": "1.0", "values": {"root_module": {"child_modules": [{"child_modules": [{"resources": resources}]}]}}});
    let import = async |flags: &str, state: Value| {
        run(rig.kratchet(&format!("terraform import - {flags}")), state.to_string()).await
    };
    let raw = json!({"version": 4, "resources": raw});

    import("", state(vec![elsewhere])).await.exits(1).says("another cluster of that name");
    assert_eq!(
        column(&import("--dry-run -o json", raw.clone()).await.exits(0).json()["items"], "result"),
        ["new"; 6]
    );
    let first = import("--label team=shop -o json", raw).await.exits(0).json()["items"].take();
    assert_eq!(
        column(&first, "cluster"),
        [
            "sim-aks.aks",
            "sim-eks.eks",
            "sim-gke.gke",
            "sim-ovh.shop",
            "sim-volcengine.shop",
            "sim-vultr.my-shop"
        ]
    );
    let second = import("-o json", state(shown)).await.exits(0).json()["items"].take();
    assert_eq!(
        (column(&second, "result"), column(&second, "address")),
        (vec!["known".into(); 6], column(&first, "address"))
    );
    assert_eq!(rig.api.get("/v1/summary?selector=team=shop").await.is(200)["clusters"], 6);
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
async fn pins_are_in_each_providers_spelling() {
    let rig = Rig::new().await;
    let cases = [
        (aks(), "kubernetes_version=1.33.4 orchestrator_version=1.33.4 os_sku=Ubuntu"),
        (eks(), "version=1.33 version=1.33 release_version=1.33.6-20260101"),
        (
            gke(),
            "min_master_version=1.33.4-gke.900 version=1.33.4-gke.900 node_config.0.image_type=COS_CONTAINERD",
        ),
        (ovh(), "version=1.33"),
        (volcengine(), "kubernetes_version=1.32"),
        (vultr(), "version=v1.33.0+1"),
    ];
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
