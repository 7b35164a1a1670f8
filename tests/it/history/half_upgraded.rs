//! Finding the clusters that a failed roll has left on a mix of versions.

use super::*;

#[tokio::test]
async fn a_roll_that_fails_half_way_shows_everywhere_until_a_retry_has_finished_it() {
    on_each(&ALL, async |vendor, rig| {
        let pool = rig.fail_the_last_roll().await;
        let upgrade = rig.start_to("1.34").await;
        for turn in 0..8 {
            // In the later turns, a vendor may show the failure before the upgrade has ended.
            let is_over = turn >= 4 || upgrade.now().await["done"] == true;
            assert!(is_over || rig.conditions().await.is_empty());
            rig.one_step().await;
        }
        if !vendor.reports_failure {
            rig.after(24 * 3600).await;
            upgrade.resolve("fail").await.is(200);
        }
        upgrade.ends("failed").await;

        let summary = async || rig.api.get("/v1/summary").await.is(200);
        for shop in [rig.shop().await, rig.refresh().await] {
            let status = text(&shop["observed"]["status"]);
            assert!(["half_upgraded", "failed"].contains(&status), "{shop:#}");
            assert_eq!(column(&shop["conditions"], "code")[0], "half_upgraded", "{shop:#}");
            assert_eq!(rig.listed(&format!("status={status}")).await, ["shop"]);
            assert_eq!(summary().await["by_status"], json!({status: 1}));
        }
        assert_eq!(rig.listed("condition=half_upgraded").await, ["shop"]);
        assert_eq!(summary().await["half_upgraded"], 1);
        assert_ne!(rig.drift_from("1.34").await, "in_sync");
        let pins = rig.api.get("/v1/clusters/shop/terraform").await.is(200);
        assert_eq!(pins["safe_to_apply"], false);
        assert_eq!(rig.register_again().await["conditions"][0]["code"], "half_upgraded");

        if !vendor.resumes {
            let refused =
                rig.ask(json!({"version": "1.34"})).await.problem(422, "cluster_unhealthy");
            mentions(&refused["detail"], "no API call that resumes");
        }
        vendor.repair_unless_resumable(rig, &pool).await;
        let again = rig.start_to("1.34").await;
        rig.run().await;
        again.ends("succeeded").await;
        assert_eq!(rig.shop().await["observed"]["status"], "ready");
        assert!(rig.listed("condition=half_upgraded").await.is_empty());
        assert_eq!(summary().await["half_upgraded"], 0);
    })
    .await;
}

#[tokio::test]
async fn a_failed_roll_that_someone_else_has_finished_is_not_rolled_again() {
    on_each(ALL.iter().filter(|it| it.pool_writes > 0), async |vendor, rig| {
        let pool = rig.fail_the_last_roll().await;
        let upgrade = rig.start_to("1.34").await;
        for _ in 0..8 {
            rig.one_step().await;
        }
        if !vendor.reports_failure {
            upgrade.resolve("fail").await.is(200);
        }
        upgrade.ends("failed").await;
        let sent = rig.sent().await;

        let by_hand = json!({"kind": "upgrade", "node_pool": pool});
        rig.sim.act("/clusters/shop/operations", by_hand).await;
        rig.sim.advance("end").await;
        rig.wait(SETTLED).await;
        assert_eq!(rig.refresh().await["conditions"], json!([]));
        assert_eq!(rig.drift_from("1.34").await, "in_sync");
        assert_eq!(rig.plan(json!({"version": "1.34"})).await["steps"], json!([]));
        assert_eq!(rig.sent().await, sent);
    })
    .await;
}
