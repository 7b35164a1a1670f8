use super::{Subject, minor};
use crate::rig::*;

pub async fn a_minor_is_reached_in_place_with_evidence(vendor: &Subject) {
    let rig = vendor.rig().await;
    let edit = rig.api.patch("/v1/clusters/shop", json!({"desired_version": "1.34"}));
    assert_eq!(edit.await.is(200)["drift"], "behind");
    let before = rig.sim.truth("shop").await;

    let upgrade = rig.start_to("1.34").await;
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;

    let (ended, after, shop) = (upgrade.now().await, rig.sim.truth("shop").await, rig.shop().await);
    let resolved = if vendor.names_patches { vendor.next_minor } else { "1.34" };
    assert_eq!(ended["target"], json!({"requested": "1.34", "resolved": resolved}));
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
    let upgrade = rig.start_to(minor(vendor.latest)).await;
    vendor.arrives(&rig, &upgrade, vendor.latest, 2).await;
    let mut steps = upgrade.now().await["steps"].take();
    steps.as_array_mut().unwrap().retain(|step| step["node_pool"].is_null());
    assert_eq!(column(&steps, "to"), [vendor.next_minor, vendor.latest]);
}

pub async fn latest_patch_stays_in_the_minor(vendor: &Subject) {
    let rig = Rig::with_cluster(vendor.unpatched()).await;
    // Where the vendor patches the control plane itself, only the nodes have a patch to take.
    let is_vendors_job = vendor.patch == vendor.start;
    for pool in ["web", "jobs"].iter().filter(|_| is_vendors_job) {
        rig.sim.set_pool("shop", pool, json!({"image_release": "1.33.0-20250601"})).await;
    }
    let upgrade = rig.start_to(" Latest_Patch ").await;
    upgrade.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, [vendor.patch; 3]);
    assert_eq!(
        rig.sim.writes("shop").await.len(),
        usize::from(!is_vendors_job) + vendor.pool_writes
    );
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
    if !vendor.names_patches {
        return mentions(
            &rig.blocked(json!({"version": "1.34.1"}), "unsupported").await,
            "1.34 or latest-patch",
        );
    }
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
        rig.until_polled().await;
        assert_eq!(upgrade.now().await["steps"][step]["state"], "running");
        rig.sim.advance("end").await;
    }
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;
}

pub async fn every_cluster_is_discovered_through_all_pages(vendor: &Subject) {
    let rig = vendor.rig().await;
    let names = ["c1", "c2", "c3", "c4", "c5"];
    for name in names {
        rig.sim.act("/clusters", with((vendor.cluster)(), json!({"name": name}))).await;
    }
    let account = format!("sim-{}", vendor.vendor());
    let discover =
        async |body| rig.api.post(&format!("/v1/accounts/{account}/discover"), body).await.is(200);
    let sorted = |found: &Value| {
        let mut names = column(found, "name");
        names.sort();
        names
    };
    let expected = names.map(|name| format!("{account}.{name}"));
    assert_eq!(sorted(&discover(json!({"dry_run": true})).await["registered"]), expected);
    let found = discover(json!({"labels": {"found": "yes"}})).await;
    assert_eq!(sorted(&found["registered"]), expected, "{found:#}");
    assert_eq!(column(&found["known"], "name"), ["shop"]);
    assert_eq!(
        column(&rig.api.get("/v1/clusters?selector=found").await.ok()["items"], "name"),
        expected
    );

    rig.sim.http.delete("/_sim/clusters/shop").await.ok();
    let again = discover(json!({})).await;
    assert_eq!(
        (sorted(&again["known"]), sorted(&again["missing"])),
        (expected.to_vec(), vec!["shop".into()])
    );
    assert_eq!((&again["registered"], &again["failed"]), (&json!([]), &json!([])));
}
