//! Faults that need several actions in a set order, which a random schedule would seldom produce.

use super::{run::Run, schedule::Rival};
use crate::rig::*;

impl Run<'_> {
    /// On OVH and Vultr, time passes here while the vendor shows no sign of accepted work. No other
    /// wait in a run allows that.
    pub(super) async fn give_up(&mut self, applied: bool, rival: Rival) {
        let rig = self.rig;
        self.release(true).await;
        rig.sim.fault("write", json!({"kind": "drop", "applied": applied})).await;
        for seconds in [0, 200] {
            // Where Kratchet takes no sign of a write as proof that it never arrived, the vendor
            // has to show the write within the settle time.
            if self.schedule.vendor.proves_absence {
                rig.sim.advance("half").await;
            }
            rig.wait(seconds).await;
            self.pass(None, false).await;
        }
        self.release(true).await;
        if self.check().await["error"]["code"] != "write_unconfirmed" {
            return;
        }
        let order = json!({
            "name": "rival", "selector": format!("run={}", self.cluster),
            "upgrade": {"version": self.schedule.goal}, "stages": [{"name": "all"}],
        });
        let rollout = match rival {
            Rival::Rollout => Some(rig.roll_out(order).await),
            Rival::Retry => None,
        };
        self.upgrade.resolve("fail").await.is(200);
        if let Some(rollout) = rollout {
            rig.catch_up().await;
            rollout.act("cancel").await;
            rig.run().await;
        } else {
            self.operator_action("retry").await;
            self.pass(None, false).await;
        }
    }

    /// The old answers are at most two and a half minutes old, which is within the settle time.
    pub(super) async fn flip_back(&mut self) {
        let (rig, path) = (self.rig, format!("/v1/clusters/{}", self.cluster));
        let again = json!({"version": self.schedule.goal});
        self.release(true).await;
        rig.sim.lasting_fault("read", json!({"kind": "stale"})).await;
        rig.api.post(&format!("{path}/plan"), again.clone()).await;
        self.release(true).await;
        for _ in 0..14 {
            self.pass(None, false).await;
            rig.sim.advance("end").await;
            rig.wait(10).await;
            if self.check().await["done"] == true {
                break;
            }
        }

        rig.sim.lasting_fault("read", json!({"kind": "stale", "again": true})).await;
        if self.check().await["state"] == "succeeded" {
            let refreshed = rig.api.post(&format!("{path}/refresh"), json!({})).await;
            if refreshed.status == 200 {
                mentions(
                    &refreshed.body["observed"]["control_plane"]["version"],
                    self.schedule.goal,
                );
            }
            let reply = rig.api.post(&format!("{path}/upgrades"), again).await;
            if reply.status == 202 {
                self.follow(Upgrade::accepted(&rig.api, reply));
            }
        }
        self.pass(None, false).await;
        self.release(true).await;
    }
}
