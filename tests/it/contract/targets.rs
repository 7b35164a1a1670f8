use super::Subject;
use crate::rig::*;

pub async fn a_minor_is_reached_in_place_with_evidence(vendor: &Subject) {
    let rig = vendor.rig().await;
    let edit = rig.api.patch("/v1/clusters/shop", json!({"desired_version": "1.34"}));
    assert_eq!(edit.await.is(200)["drift"], "behind");
    let before = rig.sim.truth("shop").await;

    let upgrade = rig.start_to("1.34").await;
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;

    let (ended, after, shop) = (upgrade.now().await, rig.sim.truth("shop").await, rig.shop().await);
    assert_eq!(ended["target"], json!({"requested": "1.34", "resolved": vendor.next_minor}));
    assert_eq!(
        column(&ended["steps"], "evidence"),
        vec!["vendor_reported"; 1 + vendor.pool_writes]
    );
    assert_eq!(after["id"], before["id"]);
    assert_eq!(column(&after["node_pools"], "id"), column(&before["node_pools"], "id"));
    assert_eq!(shop["observed"]["control_plane"]["version"], vendor.next_minor);
    assert_eq!((&shop["drift"], &shop["live_upgrade"]), (&json!("in_sync"), &Value::Null));
    let jobs = sqlx::query_scalar::<_, i64>("select count(*) from jobs").fetch_one(&rig.db);
    assert_eq!(jobs.await.unwrap(), 0);
}

pub async fn several_minors_are_single_hops(vendor: &Subject) {
    let rig = vendor.rig().await;
    let upgrade = rig.start_to("1.35").await;
    vendor.arrives(&rig, &upgrade, vendor.latest, 2).await;
    assert_eq!(
        column(&upgrade.now().await["steps"], "to")[..2],
        [vendor.next_minor, vendor.latest]
    );
}

pub async fn latest_patch_stays_in_the_minor(vendor: &Subject) {
    let rig = vendor.rig().await;
    vendor.arrives(&rig, &rig.start_to(" Latest_Patch ").await, vendor.patch, 1).await;
}

pub async fn latest_a_second_time_has_nothing_to_do(vendor: &Subject) {
    let rig = vendor.rig().await;
    let first = rig.start_to("latest").await;
    first.ends("succeeded").await;

    let second = rig.ask(json!({"version": "latest"})).await.is(202);
    assert_eq!((&second["state"], &second["steps"]), (&json!("succeeded"), &json!([])));
    vendor.arrives(&rig, &first, vendor.latest, 2).await;
    assert!(!json!(rig.sim.writes("shop").await).to_string().contains("latest"));
}

pub async fn a_stale_request_is_refused_without_a_call(vendor: &Subject) {
    let rig = vendor.rig().await;
    let problem = rig.ask(json!({"version": "1.29.2"})).await.problem(422, "downgrade");
    mentions(&problem["detail"], vendor.start);
    assert!(rig.sim.writes("shop").await.is_empty());
}

pub async fn a_patch_matches_on_whole_components_only(vendor: &Subject) {
    let rig = vendor.rig().await;
    let (minor, rest) = vendor.next_minor.split_once("34.").unwrap();
    let offered = format!("{minor}34.1{rest}");
    rig.sim.change("shop", json!({"offered": [offered]})).await;
    let problem = rig.ask(json!({"version": "1.34.1"})).await.problem(422, "version_not_offered");
    mentions(&problem["detail"], &offered);
}

pub async fn success_waits_for_the_last_node(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    let steps = 1 + vendor.pool_writes;
    for step in 0..steps {
        rig.sim.until_writes("shop", step + 1).await;
        rig.sim.advance("half").await;
        rig.sim.until_looked_at().await;
        assert_eq!(upgrade.now().await["steps"][step]["state"], "running");
        rig.sim.advance("end").await;
    }
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;
}
