//! What EKS does not show of its nodes: those outside its groups, and a roll that failed.

use crate::rig::*;

fn on_1_30(changes: Value) -> Value {
    let offered = ["1.31", "1.32", "1.33", "1.34", "1.35"];
    with(with(eks(), json!({"version": "1.30", "offered": offered, "node_pools": []})), changes)
}

#[tokio::test]
async fn several_hops_stop_at_the_skew_limit_of_unread_nodes() {
    for changes in [json!({"fargate_profiles": ["batch"]}), json!({})] {
        let rig = Rig::with_cluster(on_1_30(changes)).await;
        let blocker = rig.blocked(json!({"version": "1.34"}), "check_failed").await;
        mentions(&blocker, "may still be on 1.30");
        assert_eq!(rig.outline(json!({"version": "1.33"})).await.len(), 3);
    }
}

#[tokio::test]
async fn single_hops_add_up_until_an_operator_answers_for_the_unread_nodes() {
    let rig = Rig::with_cluster(on_1_30(json!({}))).await;
    for minor in ["1.31", "1.32", "1.33"] {
        rig.start_to(minor).await.ends("succeeded").await;
    }
    let refusal = rig.ask(json!({"version": "1.34"})).await.problem(422, "check_failed");
    mentions(&refusal["detail"], "may still be on 1.30");

    let waived = json!({"version": "1.34", "waive": ["kubelet_skew"], "reason": "All are on 1.33"});
    rig.start(waived).await.ends("succeeded").await;
    assert_eq!(rig.outline(json!({"version": "1.35"})).await, ["control_plane 1.35"]);
}

#[tokio::test]
async fn reading_the_nodes_lifts_the_skew_limit_and_a_failed_read_does_not() {
    let rig = Rig::new().await;
    let account = with(rig.sim.account("eks").await, json!({"in_cluster_checks": true}));
    rig.add_through(account, on_1_30(json!({"kubernetes": {}}))).await;
    assert_eq!(rig.outline(json!({"version": "1.34"})).await.len(), 4);

    rig.sim.change("shop", json!({"kubernetes": {"forbidden": ["nodes"]}})).await;
    mentions(&rig.blocked(json!({"version": "1.34"}), "check_failed").await, "kubelet_skew");
}

async fn has_failed_roll(rig: &Rig) -> bool {
    rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200);
    rig.count("clusters where observed @> '{\"pools\": [{\"roll_failed\": true}]}'").await == 1
}

async fn someone_rolls_web(rig: &Rig) {
    rig.sim.act("/clusters/shop/operations", json!({"kind": "upgrade", "node_pool": "web"})).await;
    rig.sim.advance("end").await;
}

fn with_a_lagging_group() -> Value {
    with(eks(), json!({"node_pools": [{"name": "web", "version": "1.32"}]}))
}

#[tokio::test]
async fn a_failed_roll_by_someone_else_shows_until_a_later_one_finishes() {
    let rig = Rig::with_cluster(with_a_lagging_group()).await;
    rig.sim.hold_work().await;
    assert!(!has_failed_roll(&rig).await);
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    someone_rolls_web(&rig).await;
    assert!(has_failed_roll(&rig).await);

    // Editing the account drops the node group's cached updates.
    rig.api.patch("/v1/accounts/sim-eks", json!({"rate_limit": 9000})).await.is(200);
    rig.sim.act("/clusters/shop/operations", json!({"kind": "repair", "node_pool": "web"})).await;
    rig.sim.advance("end").await;
    assert!(has_failed_roll(&rig).await);

    someone_rolls_web(&rig).await;
    assert!(!has_failed_roll(&rig).await);
}

#[tokio::test]
async fn the_updates_of_a_group_that_has_not_changed_are_not_read_again() {
    let rig = Rig::with_cluster(with_a_lagging_group()).await;
    rig.sim.hold_work().await;
    someone_rolls_web(&rig).await;
    let reads =
        async || rig.sim.http.get("/_sim/reads").await.ok().to_string().matches("/updates").count();
    assert!(!has_failed_roll(&rig).await);
    let before = reads().await;
    assert!(!has_failed_roll(&rig).await);
    assert_eq!((before, reads().await), (3, 3));
}

#[tokio::test]
async fn updates_that_cannot_be_read_are_a_warning() {
    let rig = Rig::new().await;
    let refusal = json!({"kind": "status", "status": 403});
    let fault =
        json!({"on": "read", "path_contains": "/updates", "times": null, "effect": refusal});
    rig.sim.act("/faults", fault).await;
    rig.add(eks()).await;
    let warns = async || {
        rig.warnings(json!({"version": "1.33"})).await.contains(&"pool_history_unknown".into())
    };
    assert!(warns().await);
    rig.sim.clear_faults().await;
    assert!(!warns().await);
}
