//! `terraform check` on a plan, without a Kratchet service.

use super::*;
use crate::contract::assert_covers_every_vendor;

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
async fn known_replacements_are_caught_with_the_way_to_avoid_them() {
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
    let release = |from: &str, to: &str| {
        update(
            "aws_eks_node_group",
            json!({"release_version": from}),
            json!({"release_version": to}),
        )
    };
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
            "note image_change [os_sku]",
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
        (release("1.32-2026.03.12", "1.32-2025.09.13"), "danger downgrade [release_version]"),
        (release("1.32-2025.09.13", "1.32-2026.03.12"), ""),
        (release("1.47.0-6154605b", "1.9.0-ffffffff"), "danger downgrade [release_version]"),
        (release("1.47.0-6154605b", "1.47.0-ffffffff"), "danger version_unknown [release_version]"),
        (release("ami-0a", "ami-0a"), ""),
        (
            update(
                "vultr_kubernetes",
                json!({"version": "v1.35.2+1"}),
                json!({"version": "v.135.5+1"}),
            ),
            "danger version_unknown [version]",
        ),
        (
            update(aks_pool, json!({"name": "a"}), json!({"orchestrator_version": "1.33"})),
            "note version_unknown [orchestrator_version]",
        ),
        (
            change(
                "digitalocean_kubernetes_node_pool",
                "delete,create",
                json!({}),
                json!({}),
                "size",
            ),
            "danger replace [size]",
        ),
        (
            update(
                "scaleway_k8s_cluster",
                json!({"version": "1.34.6"}),
                json!({"version": "1.33.10"}),
            ),
            "danger downgrade [version]",
        ),
        (
            update(
                "scaleway_k8s_cluster",
                json!({"version": "1.34.6"}),
                json!({"version": "1.34"}),
            ),
            "",
        ),
        (
            change("scaleway_k8s_pool", "delete,create", json!({}), json!({}), "node_type"),
            "danger replace [node_type]",
        ),
        (change("byteplus_vke_node_pool", "delete", json!({}), json!({}), ""), "danger destroy []"),
        (change("aws_eks_cluster", "forget", json!({}), json!({}), ""), ""),
        (change("aws_eks_cluster", "create", json!({}), json!({}), ""), ""),
        (change("aws_s3_bucket", "delete", json!({}), json!({}), ""), ""),
        (with(change(GKE, "delete", json!({}), json!({}), ""), json!({"mode": "data"})), ""),
    ];
    let providers = [
        ("aks", "azurerm_"),
        ("digitalocean", "digitalocean_"),
        ("eks", "aws_"),
        ("gke", "google_"),
        ("ovh", "ovh_"),
        ("scaleway", "scaleway_"),
        ("volcengine", "byteplus_"),
        ("vultr", "vultr_"),
    ];
    let has_case = |prefix: &str| cases.iter().any(|it| text(&it.0["type"]).starts_with(prefix));
    assert_covers_every_vendor(providers.iter().filter(|it| has_case(it.1)).map(|it| it.0));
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
        ("aws_eks_cluster", "version", "danger known_after_apply [version]"),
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
        (good[..good.len() - 9].into(), "truncated"),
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

#[tokio::test]
async fn a_malformed_or_oversized_resource_is_named_and_its_values_are_not() {
    let mut malformed = vultr_replacement();
    malformed["change"]["actions"] = json!(SECRET);
    check(&[malformed], "").await.exits(1).says("resource_changes[0], at change.actions");

    let large = json!({"id": "c1", "filler": "x".repeat(5 << 20)});
    let deleted = |kind| [change(kind, "delete", large.clone(), json!({}), "")];
    check(&deleted("vultr_kubernetes"), "").await.exits(1).says("larger than");
    check(&deleted("aws_s3_object"), "").await.exits(0);
}

#[tokio::test]
async fn markdown_leads_with_the_verdict_and_keeps_the_plans_text_as_text() {
    let name = "@team #1 <img src=x> [a](http://b)\n# c";
    let pools = |pools: Value| json!({"node_pools": pools});
    let removal = update("vultr_kubernetes", pools(json!([{"label": name}])), pools(json!([])));
    let hostile = with(removal, json!({"address": "a` **b"}));
    let ran = check(&[vultr_replacement(), hostile], "-o Markdown").await.exits(3);
    insta::assert_snapshot!(ran.out);

    let ran = check(&vec![vultr_replacement(); 1000], "-o markdown").await.exits(3);
    assert!(ran.says("Dangers: 1000").says("Findings left out").out.len() < 65_536);
    check(&[], "-o tfvars").await.exits(1).says("no tfvars output");
    run(kratchet("clusters list -o markdown"), "").await.exits(1).says("no markdown output");
}

#[tokio::test]
async fn a_stale_version_is_answered_with_the_running_one_in_the_form_that_the_provider_takes() {
    let (digitalocean, scaleway) = ("digitalocean_kubernetes_cluster", "scaleway_k8s_cluster");
    let versions = |version| json!({"version": version});
    let replaced = change(
        digitalocean,
        "delete,create",
        versions("1.34.2-do.1"),
        versions("1.34.2-do.0"),
        "version",
    );
    for (change, finding, advice) in [
        (replaced, "danger replace [version]", r#"Set it to "1.34.2-do.1""#),
        (
            update(scaleway, versions("1.34.6"), versions("1.33.4")),
            "danger downgrade [version]",
            r#"Set it to "1.34.6""#,
        ),
        (
            update(scaleway, versions("1.34.6"), versions("1.33")),
            "danger downgrade [version]",
            r#"Set it to "1.34""#,
        ),
    ] {
        let ran = check(&[change], "-o json").await.exits(3);
        assert_eq!(findings(&ran), [finding]);
        mentions(&ran.json()["findings"][0]["message"], advice);
    }
}
