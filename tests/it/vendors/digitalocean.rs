use crate::{
    contract::DIGITALOCEAN,
    rig::{program::*, *},
};

fn to_1_34() -> Value {
    json!({"version": "1.34"})
}

#[tokio::test]
async fn the_newest_patch_comes_first_whether_or_not_the_next_minor_is_listed() {
    for offers in Sim::start().await.switch_values("digitalocean", "offers_before_patch").await {
        let switches = json!({"switches": {"offers_before_patch": offers}});
        let rig = Rig::with_cluster(with(DIGITALOCEAN.unpatched(), switches)).await;
        let plan = rig.plan(json!({"version": "latest"})).await;
        assert_eq!(
            outline(&plan),
            ["cluster 1.33.6-do.0", "cluster 1.34.2-do.0", "cluster 1.35.1-do.2"]
        );
        mentions(&warning(&plan, "patch_first"), "1.33.6-do.0");
        mentions(&warning(&plan, "blocked_drain"), "15 minutes");

        rig.start_to(" V1.34.2-DO.0\r\n").await.ends("succeeded").await;
        assert_eq!(rig.sim.sent("shop", "/version").await, ["1.33.6-do.0", "1.34.2-do.0"]);
    }
}

#[tokio::test]
async fn a_build_that_is_released_after_planning_adds_a_hop() {
    let rig = Rig::with_cluster(digitalocean()).await;
    let upgrade = rig.start_held().await;
    rig.sim.change("shop", json!({"offered": ["1.33.4-do.2", "1.34.2-do.0"]})).await;
    rig.release_held().await;
    let ended = upgrade.ends("succeeded").await;
    assert_eq!(outline(&ended), ["cluster 1.33.4-do.2", "cluster 1.34.2-do.0"]);
    assert_eq!(rig.sim.writes("shop").await.len(), 2);
}

#[tokio::test]
async fn a_minor_that_only_the_catalogue_has_is_never_sent() {
    let rig = Rig::with_cluster(with(digitalocean(), json!({"offered": []}))).await;
    rig.sim.act("/clusters", with(digitalocean(), json!({"name": "other"}))).await;
    rig.ask(to_1_34()).await.problem(422, "version_not_offered");
    rig.ask(json!({"version": "1.35"})).await.problem(422, "version_not_offered");
}

#[tokio::test]
async fn a_404_from_the_upgrade_call_is_a_refusal_and_not_a_deleted_cluster() {
    let rig = Rig::with_cluster(digitalocean()).await;
    let body = json!({"id": "not_found", "message": "cluster not found"});
    rig.sim.lasting_fault("write", json!({"kind": "status", "status": 404, "body": body})).await;
    rig.start_to("1.34").await.fails("vendor_refused").await;
    assert_eq!(rig.shop().await["observed"]["status"], "ready");
}

#[tokio::test]
async fn a_failure_is_reported_with_the_status_message_and_is_not_sent_again() {
    let failing = json!({"switches": {"status_after_failure": "error"}});
    let rig = Rig::with_cluster(with(digitalocean(), failing)).await;
    rig.sim.fault("operation", json!({"kind": "fail", "message": "A webhook times out."})).await;
    let upgrade = rig.start_to("1.34").await;
    let stuck = upgrade.needs_attention("cluster_unhealthy").await;
    mentions(&stuck["steps"][0]["progress"], "DigitalOcean says: A webhook times out.");
    upgrade.resolve("fail").await.is(200);
    upgrade.act("retry").await.problem(422, "cluster_unhealthy");
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn lint_errors_never_end_in_a_success_that_did_not_happen() {
    let linted = |call| json!({"lint_errors": ["A webhook times out."], "switches": {"lint_error_call": call}});
    let rig = Rig::with_cluster(with(digitalocean(), linted("refused"))).await;
    let failed = rig.start_to("1.34").await.fails("vendor_refused").await;
    mentions(&failed["error"]["vendor_message"], "webhook");

    let rig = Rig::with_cluster(with(digitalocean(), linted("stalls"))).await;
    let upgrade = rig.start_to("1.34").await;
    rig.pass_the_deadline().await;
    upgrade.needs_attention("deadline_exceeded").await;
}

#[tokio::test]
async fn one_short_lived_token_serves_an_upgrade_and_the_doctor_creates_none() {
    for (sign_in, tokens) in [("token", 1), ("single_sign_on", 1), ("certificate", 0)] {
        let cluster = with(DIGITALOCEAN.unpatched(), json!({"sign_in": sign_in}));
        let rig = Rig::with_cluster_access(cluster, json!({})).await;
        let ended = rig.start_to("1.34").await.ends("succeeded").await;
        assert_eq!(column(&ended["steps"], "evidence"), ["nodes_verified"; 2], "{sign_in}");

        let account =
            with(rig.sim.account("digitalocean").await, json!({"in_cluster_checks": true}));
        run(kratchet("doctor -f -"), account.to_string()).await.exits(0);
        let created = rig.sim.truth("shop").await["created_tokens"].take();
        assert_eq!(
            created,
            json!(vec![json!({"lifetime_seconds": 3600, "expired": false}); tokens])
        );
    }
}

#[tokio::test]
async fn an_account_without_in_cluster_checks_gets_no_token() {
    let rig = Rig::with_cluster(with(digitalocean(), json!({"kubernetes": {}}))).await;
    rig.start_to("1.34").await.ends("succeeded").await;
    assert_eq!(rig.sim.truth("shop").await["created_tokens"], json!([]));
}

#[tokio::test]
async fn a_token_that_cannot_read_tags_removes_no_label() {
    let rig = Rig::with_cluster(with(digitalocean(), json!({"tags": {"env": "prod"}}))).await;
    rig.api
        .patch("/v1/accounts/sim-digitalocean", json!({"labels_from_tags": ["env"]}))
        .await
        .is(200);
    rig.sim.change("shop", json!({"missing_scopes": ["tag:read"]})).await;
    let shop = rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200);
    assert_eq!(shop["labels"], json!({"env": "prod"}));
}

#[tokio::test]
async fn surge_is_reported_and_never_changed() {
    for (has_surge, strategy, extra) in [(true, "surge", 10), (false, "terminate_first", 0)] {
        let changes =
            json!({"surge_upgrade": has_surge, "node_pools": [{"name": "web", "nodes": 12}]});
        let rig = Rig::with_cluster(with(digitalocean(), changes)).await;
        let plan = rig.plan(to_1_34()).await;
        let roll = &plan["pace"][0];
        assert_eq!(
            json!([
                roll["strategy"],
                roll["extra_nodes"],
                roll["drain_timeout"],
                roll["blocked_drain"]
            ]),
            json!([strategy, extra, "15m", "evicts"]),
            "{roll}"
        );
        assert!(column(&plan["warnings"], "code").contains(&"terraform_replaces".into()));
        assert_eq!(column(&plan["warnings"], "code").contains(&"no_surge".into()), !has_surge);
        let paced = with(to_1_34(), json!({"pace": {"max_surge": 2}}));
        mentions(&rig.blocked(paced, "unsupported").await, "surge_upgrade");
    }
}

#[tokio::test]
async fn an_answer_without_the_old_machines_does_not_show_them_replaced() {
    let rig = Rig::with_cluster(digitalocean()).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    let id = rig.sim.truth("shop").await["id"].take();
    let pool = |count: Value, droplet| {
        let node = json!({"id": "n", "droplet_id": droplet, "status": {"state": "running"}});
        json!([{"id": "p", "name": "web", "count": count, "nodes": [node]}])
    };
    for pools in
        [json!(null), json!([]), pool(json!(2), "7"), pool(json!(null), "7"), pool(json!(1), "")]
    {
        let cluster = json!({"id": id, "version": "1.34.2-do.0", "status": {"state": "running"}, "node_pools": pools});
        rig.sim.clear_faults().await;
        rig.sim.keep_answering(text(&id), Some(json!({"kubernetes_cluster": cluster}))).await;
        rig.sim.until_polled().await;
        assert_eq!(upgrade.now().await["steps"][0]["state"], "running", "{pools}");
    }
}

#[tokio::test]
async fn a_cluster_can_be_named_by_its_urn() {
    let rig = Rig::with_cluster(digitalocean()).await;
    let urn = format!(" do:kubernetes:{} ", text(&rig.shop().await["vendor_ref"]).to_uppercase());
    let again = json!({"name": "again", "account": "sim-digitalocean", "vendor_ref": urn});
    rig.api.post("/v1/clusters", again).await.problem(409, "already_registered");
}
