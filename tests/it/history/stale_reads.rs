//! Stale reads: the vendor returns an old response after a step has been confirmed.

use super::*;
use crate::contract::{EKS, GKE, OVH};

impl Stepper {
    /// Records the vendor's current responses, for `flip_back`.
    async fn keep_answers(&self) {
        self.sim.lasting_fault("read", json!({"kind": "stale"})).await;
        self.plan(json!({"version": "1.34"})).await;
        self.refresh().await;
        self.sim.clear_faults().await;
    }

    async fn flip_back(&self) {
        self.sim.lasting_fault("read", json!({"kind": "stale", "again": true})).await;
    }

    async fn upgrade_and_flip_back(&self, request: Value) {
        self.keep_answers().await;
        let upgrade = self.start(request).await;
        self.run().await;
        upgrade.ends("succeeded").await;
        self.flip_back().await;
    }
}

#[tokio::test]
async fn pools_asked_for_latest_are_not_called_done_on_the_old_control_plane() {
    let rig = rig_of(&EKS).await;
    rig.upgrade_and_flip_back(json!({"version": "1.34", "scope": "control_plane"})).await;
    let pools = json!({"version": "latest", "scope": "node_pools"});
    mentions(
        &rig.ask(pools.clone()).await.problem(503, "stale_read")["detail"],
        "control plane to 1.34",
    );

    rig.sim.clear_faults().await;
    let upgrade = rig.start(pools).await;
    rig.run().await;
    upgrade.ends("succeeded").await;
    assert_eq!(rig.sim.versions("shop").await, ["1.34"; 3]);
}

#[tokio::test]
async fn nothing_believes_a_read_below_a_confirmed_step() {
    on_each(&ALL, async |_, rig| {
        rig.upgrade_and_flip_back(json!({"version": "1.34"})).await;
        let pins = async || rig.api.get("/v1/clusters/shop/terraform").await.is(200)["pins"].take();
        let (confirmed, pinned) =
            (rig.shop().await["observed"]["control_plane"].take(), pins().await);
        mentions(&confirmed["version"], "1.34");

        let request = json!({"version": "1.34"});
        rig.api.post("/v1/clusters/shop/plan", request.clone()).await.problem(503, "stale_read");
        rig.ask(request).await.problem(503, "stale_read");
        rig.api.get("/v1/clusters/shop/versions").await.problem(503, "stale_read");
        assert_eq!(rig.drift_from("1.34").await, "in_sync");
        assert_eq!(pins().await, pinned);
        assert_eq!(rig.register_again().await["observed"]["control_plane"], confirmed);
    })
    .await;
}

#[tokio::test]
async fn a_rollout_that_was_planned_earlier_does_not_repeat_the_step() {
    on_each(&ALL, async |vendor, rig| {
        rig.keep_answers().await;
        // With the very same request, the member would need no upgrade of its own.
        let order = with(rollout(), json!({"upgrade": {"version": "1.34", "addons": "none"}}));
        let plan = rig.api.post("/v1/rollout-plans", order).await.is(202);
        rig.catch_up().await;
        let upgrade = rig.start_to("1.34").await;
        rig.run().await;
        rig.flip_back().await;

        let rollout = rig.roll_out(json!({"plan": plan["id"]})).await;
        rig.after(10).await;
        let live = rig.api.get("/v1/upgrades?state=waiting").await.is(200);
        assert_eq!(live["items"][0]["wait"]["code"], "awaiting_result", "{live:#}");
        rig.sim.clear_faults().await;
        rig.after(10).await;
        rollout.ends("succeeded").await;
        vendor.arrives(rig, &upgrade, vendor.next_minor, 1).await;
    })
    .await;
}

#[tokio::test]
async fn an_unnamed_patch_and_an_image_are_not_sent_twice() {
    let cases = [(OVH, json!({"version": "latest-patch"})), (GKE, json!({"image": "ubuntu"}))];
    for (vendor, request) in cases {
        let rig = rig_of(&vendor).await;
        rig.upgrade_and_flip_back(request.clone()).await;
        rig.ask(request).await.problem(503, "stale_read");
    }
}

#[tokio::test]
async fn after_the_settle_time_a_lower_version_is_what_runs() {
    let rig = rig_of(&EKS).await;
    rig.upgrade_and_flip_back(json!({"version": "1.34"})).await;
    rig.wait(SETTLED).await;
    assert_eq!(rig.drift_from("1.34").await, "behind");
}
