//! Labels from the vendors' tags, labels for many clusters at once, search and sorting.

use super::*;

async fn names(rig: &Rig, query: &str) -> String {
    let (mut names, mut cursor) = (Vec::new(), String::new());
    loop {
        let page =
            rig.api.get(&format!("/v1/clusters?{query}&limit=2&cursor={cursor}")).await.is(200);
        names.extend(column(&page["items"], "name"));
        let Some(next) = page["next_cursor"].as_str() else { return names.join(" ") };
        cursor = next.to_owned();
    }
}

#[tokio::test]
async fn labels_follow_the_tags_at_every_vendor_that_has_them() {
    for cluster in [aks(), digitalocean(), eks(), gke(), scaleway(), volcengine()] {
        let tags = json!({"env": "prod", "team": "shop & blog", "owner": "unasked"});
        let rig = Rig::with_cluster(with(
            cluster.clone(),
            json!({"tags": tags, "labels": {"tier": "1"}}),
        ))
        .await;
        assert_eq!(rig.shop().await["labels"], json!({"tier": "1"}));
        let account = format!("/v1/accounts/sim-{}", text(&cluster["vendor"]));
        rig.api.patch(&account, json!({"labels_from_tags": ["team", " env"]})).await.is(200);
        let shop = rig.shop().await;
        assert_eq!(
            (&shop["labels"], &shop["labels_from_tags"]),
            (&json!({"env": "prod", "tier": "1"}), &json!(["env"]))
        );
        mentions(&shop["skipped_tags"][0]["message"], "\"shop & blog\" is not a label value");
        rig.api
            .patch("/v1/clusters/shop", json!({"labels": {"env": null}}))
            .await
            .invalid("/labels/env", "follows a tag");

        rig.sim.change("shop", json!({"tags": {"team": "shop"}})).await;
        let shop = rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200);
        assert_eq!(
            (&shop["labels"], shop.get("skipped_tags")),
            (&json!({"team": "shop", "tier": "1"}), None)
        );
        assert_eq!(
            rig.count("events where type = 'cluster.updated' and actor ->> 'kind' = 'system'")
                .await,
            1
        );

        rig.sim
            .act("/clusters", with(cluster, json!({"name": "new", "tags": {"env": "dev"}})))
            .await;
        rig.api.post(&format!("{account}/discover"), json!({})).await.is(200);
        assert!(names(&rig, "selector=env=dev").await.ends_with(".new"));
    }
}

#[tokio::test]
async fn an_account_at_a_vendor_with_no_tags_cannot_ask_for_any() {
    let rig = Rig::new().await;
    let account = with(rig.sim.account("vultr").await, json!({"labels_from_tags": ["env"]}));
    rig.api.post("/v1/accounts", account).await.invalid("/labels_from_tags", "have no tags");
}

#[tokio::test]
async fn a_selector_labels_all_of_its_clusters_or_none() {
    let rig = fleet("dev-1 dev-2 prod-1").await;
    let label = async |body| rig.api.patch("/v1/clusters", body).await;
    let body = json!({"selector": "env=dev", "labels": {"env": null, "team": "shop"}});
    let done = json!({"matched": 2, "changed": ["dev-1", "dev-2"]});
    assert_eq!(label(with(body.clone(), json!({"dry_run": true}))).await.is(200), done);
    assert_eq!(names(&rig, "selector=team").await, "");

    rig.freeze("env=dev").await;
    let upgrade = rig.start_on("dev-1", json!({"version": "1.34"})).await;
    rig.run().await;
    assert_eq!(label(body.clone()).await.is(200), done);
    rig.run().await;
    assert_eq!(upgrade.now().await["state"], "succeeded");
    label(body).await.invalid("/selector", "matches no cluster");

    let many: serde_json::Map<_, _> = (0..63).map(|it| (format!("k{it}"), json!("v"))).collect();
    rig.api.patch("/v1/clusters/prod-1", json!({"labels": many})).await.is(200);
    label(json!({"selector": "*", "labels": {"one": "more"}}))
        .await
        .invalid("/labels", "at most 64");
    assert_eq!(names(&rig, "selector=one").await, "");
}

#[tokio::test]
async fn clusters_are_searched_by_name_and_sorted_across_pages() {
    let rig = Rig::new().await;
    for (name, cluster, version) in [
        ("a_shop", vultr(), "v1.33.10+1"),
        ("blog", gke(), "1.34.1-gke.1"),
        ("c-shop", vultr(), "v1.33.9+1"),
        ("wiki", eks(), "1.32"),
        ("www", vultr(), "v1.33.9+1"),
    ] {
        rig.add(with(cluster, json!({"name": name, "version": version}))).await;
    }
    for (query, expected) in [
        ("q=%20SHOP", "a_shop c-shop"),
        ("q=_", "a_shop"),
        ("q=%25", ""),
        ("sort=version", "wiki c-shop www a_shop blog"),
        ("sort=-Version", "blog a_shop www c-shop wiki"),
        ("sort=-name", "www wiki c-shop blog a_shop"),
        ("sort=vendor&q=w", "wiki www"),
        ("not_understood=true", ""),
    ] {
        assert_eq!(names(&rig, query).await, expected, "{query}");
    }
    let cursor =
        rig.api.get("/v1/clusters?sort=status&limit=1").await.is(200)["next_cursor"].take();
    rig.api
        .get(&format!("/v1/clusters?sort=vendor&cursor={}", text(&cursor)))
        .await
        .invalid("/cursor", "another sort");
    rig.sim.change("www", json!({"status": "hibernating"})).await;
    rig.api.post("/v1/clusters/www/refresh", json!({})).await.is(200);
    assert_eq!(names(&rig, "not_understood=true").await, "www");
}

#[tokio::test]
async fn clusters_that_are_chosen_by_name_narrow_a_selector() {
    let rig = fleet("dev-1 dev-2 prod-1").await;
    let label =
        json!({"selector": "*", "clusters": ["Dev-2", "prod-1"], "labels": {"team": "shop"}});
    assert_eq!(
        rig.api.patch("/v1/clusters", label).await.is(200)["changed"],
        json!(["dev-2", "prod-1"])
    );
    let summary = rig.api.get("/v1/summary?group_by=team").await.is(200);
    assert_eq!(column(&summary["groups"], "value"), ["shop", "-"]);
    assert_eq!(summary["groups"][0]["by_version"], json!({"1.33": 2}));

    let of =
        |clusters| with(order(json!(null)), json!({"selector": "env=dev", "clusters": clusters}));
    rig.api.post("/v1/rollouts", of(json!([]))).await.invalid("/clusters", "1 to 1000");
    rig.api
        .post("/v1/rollouts", of(json!(["prod-1"])))
        .await
        .invalid("/clusters", "no cluster named prod-1");
    let rollout = rig.roll_out(of(json!(["dev-2"]))).await;
    assert_eq!(column(&rollout.read("members").await["items"], "cluster"), ["dev-2"]);
}

#[tokio::test]
async fn a_narrow_token_sees_the_chosen_clusters_that_it_may_see_and_no_wider_request() {
    let rig = fleet("dev-1 dev-2 prod-1").await;
    let chosen =
        with(order(json!(null)), json!({"selector": "*", "clusters": ["dev-2", "prod-1"]}));
    let plan = rig.api.post("/v1/rollout-plans", chosen).await.is(202);
    let team =
        rig.token(json!({"name": "dev", "roles": ["operator"], "selector": "env=dev"})).await;
    let seen = team.get(&format!("/v1/rollout-plans/{}", text(&plan["id"]))).await.is(200);
    assert_eq!(seen["request"]["clusters"], json!(["dev-2"]));
}

#[tokio::test]
async fn nodes_and_add_ons_that_lag_are_found() {
    let rig = Rig::with_cluster(with(
        gke(),
        json!({"node_pools": [{"name": "web", "version": "1.32.9-gke.1"}]}),
    ))
    .await;
    for (name, version) in [("old", "v1.12.1-eksbuild.2"), ("new", "v1.12.1-eksbuild.10")] {
        rig.add(with(eks(), json!({"name": name, "addons": {"coredns": version}}))).await;
    }
    assert_eq!(names(&rig, "nodes_lag=true").await, "shop");
    assert_eq!(names(&rig, "addon=coredns@v1.12.1-eksbuild.2").await, "old");
    let versions = rig.api.get("/v1/addon-versions").await.is(200)["items"].take();
    assert_eq!(column(&versions, "newest_in_use"), ["v1.12.1-eksbuild.10"; 2]);
}
