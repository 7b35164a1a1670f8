//! An unconfirmed write whose upgrade an operator has failed, although the vendor may still apply
//! it.

use super::*;
use crate::contract::OVH;

/// The vendors that cannot show whether a write has arrived.
fn silent_vendors() -> Vec<Subject> {
    ALL.into_iter().filter(|it| !it.proves_absence).collect()
}

impl Stepper {
    /// Starts an upgrade whose write gets no response and causes no visible change at the vendor.
    async fn unconfirmed(&self, vendor: &Subject, applied: bool) -> Upgrade {
        self.hide_accepted_work(vendor).await;
        self.sim.fault("write", json!({"kind": "drop", "applied": applied})).await;
        let upgrade = self.start_to("1.34").await;
        self.catch_up().await;
        self.after(SETTLED).await;
        assert_eq!(state_and_code(&upgrade).await, "needs_attention write_unconfirmed");
        upgrade
    }

    pub(super) async fn hide_accepted_work(&self, vendor: &Subject) {
        let switches = match vendor.vendor().as_str() {
            "digitalocean" => {
                json!({"version_changes": "early", "status_while_upgrading": "appears_late"})
            }
            "ovh" => {
                json!({"ready_lingers": "yes", "status_while_upgrading": "READY", "busy_call": "queued"})
            }
            "vultr" => json!({"version_changes": "early", "status_while_upgrading": "active"}),
            // Its task would otherwise stay hidden for longer than the settle time.
            "volcengine" => json!({"task_appears": "at_once"}),
            _ => return,
        };
        self.sim.change("shop", json!({"switches": switches})).await;
    }
}

#[tokio::test]
async fn it_holds_the_cluster_against_every_request_until_its_work_shows() {
    on_each(&silent_vendors(), async |vendor, rig| {
        let upgrade = rig.unconfirmed(vendor, true).await;
        upgrade.resolve("fail").await.is(200);
        assert_eq!(rig.listed("condition=write-unconfirmed").await, ["shop"]);
        let pins = rig.api.get("/v1/clusters/shop/terraform").await.is(200);
        assert_eq!(pins["safe_to_apply"], false);

        rig.wait(7 * 24 * 3600).await;
        upgrade.act("retry").await.problem(422, "write_unconfirmed");
        rig.register_again().await;
        rig.ask(json!({"version": "1.35"})).await.problem(422, "write_unconfirmed");

        rig.sim.advance("end").await;
        vendor.arrives(rig, &rig.start_to("1.34").await, vendor.next_minor, 1).await;
        assert!(rig.conditions().await.is_empty());
    })
    .await;
}

#[tokio::test]
async fn a_rollout_that_was_waiting_sends_nothing_and_ends_once_the_work_has() {
    on_each(&silent_vendors(), async |vendor, rig| {
        let upgrade = rig.unconfirmed(vendor, true).await;
        let rollout = rig.roll_out(rollout()).await;
        rig.catch_up().await;
        upgrade.resolve("fail").await.is(200);
        rig.after(60).await;
        let member = &rollout.read("members").await["items"][0];
        assert_eq!(member["state"], "needs_attention", "{member:#}");

        // Half of the nodes are new, and nothing else says that the roll is still running.
        rig.sim.advance("half").await;
        rig.after(60).await;
        assert_eq!(rig.sent().await, 1);
        rig.sim.advance("end").await;
        rig.after(60).await;
        vendor.arrives(rig, &rollout_member(rig, &rollout).await, vendor.next_minor, 1).await;
        rollout.ends("succeeded").await;
    })
    .await;
}

async fn rollout_member(rig: &Stepper, rollout: &Rollout) -> Upgrade {
    let member = &rollout.read("members").await["items"][0];
    Upgrade { api: rig.api.clone(), id: text(&member["upgrade"]).to_owned() }
}

#[tokio::test]
async fn an_operator_who_has_seen_that_it_never_arrived_vouches_and_retries() {
    on_each(&silent_vendors(), async |vendor, rig| {
        let upgrade = rig.unconfirmed(vendor, false).await;
        upgrade.resolve("fail").await.is(200);
        upgrade.act("retry").await.problem(422, "write_unconfirmed");
        assert_eq!(rig.vouch().await["conditions"], json!([]));
        let retry = upgrade.retry().await;
        rig.run().await;
        vendor.arrives(rig, &retry, vendor.next_minor, 1).await;
    })
    .await;
}

#[tokio::test]
async fn a_write_that_was_accepted_and_shows_nothing_by_its_deadline_holds_too() {
    on_each(&silent_vendors(), async |vendor, rig| {
        rig.hide_accepted_work(vendor).await;
        let upgrade = rig.start_to("1.34").await;
        rig.catch_up().await;
        rig.after(24 * 3600).await;
        assert_eq!(state_and_code(&upgrade).await, "needs_attention deadline_exceeded");
        upgrade.resolve("fail").await.is(200);
        upgrade.act("retry").await.problem(422, "write_unconfirmed");
    })
    .await;
}

#[tokio::test]
async fn the_vendors_own_patch_is_not_taken_for_its_work() {
    let rig = rig_of(&OVH).await;
    let upgrade = rig.unconfirmed(&OVH, false).await;
    upgrade.resolve("fail").await.is(200);
    rig.sim
        .act("/clusters/shop/operations", json!({"kind": "upgrade", "version": OVH.patch}))
        .await;
    rig.sim.advance("end").await;
    mentions(&rig.refresh().await["observed"]["control_plane"]["version"], "1.33");
    upgrade.act("retry").await.problem(422, "write_unconfirmed");
}

#[tokio::test]
async fn a_cluster_that_comes_back_from_missing_is_still_held() {
    let rig = rig_of(&OVH).await;
    let upgrade = rig.unconfirmed(&OVH, true).await;
    rig.sim.lasting_fault("read", json!({"kind": "status", "status": 404})).await;
    rig.after(60).await;
    rig.after(60).await;
    assert_eq!(state_and_code(&upgrade).await, "failed cluster_gone");
    rig.sim.clear_faults().await;
    upgrade.act("retry").await.problem(422, "write_unconfirmed");
}
