//! A database that has lost the record of writes.

use super::*;
use crate::contract::{AKS, EKS, GKE, OVH, VOLCENGINE, VULTR};

/// More seconds than any step's deadline.
const A_DAY: u64 = 24 * 3600;

impl Stepper {
    /// Starts an upgrade, and backs up before its first write.
    async fn backed_up(&self, version: &str) -> Upgrade {
        let upgrade = self.start_to(version).await;
        self.back_up().await;
        upgrade
    }

    /// Restores, starts a replica, and lets the settle time pass.
    async fn restore_and_settle(&self, upgrade: &Upgrade) {
        self.restore().await;
        self.replica(|_| {}).await.unwrap().stop().await;
        self.catch_up().await;
        assert_eq!(state_and_code(upgrade).await, "waiting awaiting_review");
        self.after(SETTLED).await;
    }

    async fn breaks(&self) -> Vec<String> {
        let mut events = self.api.get("/v1/events?limit=1000").await.is(200);
        let all = events["items"].as_array_mut().unwrap().iter();
        let breaks = all.filter(|it| it["type"] == "database.interrupted");
        breaks.map(|it| text(&it["data"]["cause"]).to_owned()).collect()
    }
}

#[tokio::test]
async fn an_upgrade_that_ended_after_the_backup_succeeds_again_with_no_write_and_no_operator() {
    on_each(&ALL, async |vendor, rig| {
        let upgrade = rig.backed_up("1.34").await;
        rig.run().await;
        rig.restore_and_settle(&upgrade).await;
        assert_eq!(state_and_code(&upgrade).await, "succeeded");
        vendor.arrives(rig, &upgrade, vendor.next_minor, 1).await;
    })
    .await;
}

#[tokio::test]
async fn a_write_that_was_accepted_after_the_backup_and_shows_nothing_is_not_sent_again() {
    on_each(&ALL, async |vendor, rig| {
        rig.hide_accepted_work(vendor).await;
        let upgrade = rig.backed_up("1.34").await;
        rig.catch_up().await;
        rig.restore_and_settle(&upgrade).await;
        let held = if vendor.proves_absence {
            "waiting vendor_busy"
        } else {
            "needs_attention write_unconfirmed"
        };
        assert_eq!((state_and_code(&upgrade).await.as_str(), rig.sent().await), (held, 1));

        rig.sim.advance("end").await;
        rig.after(60).await;
        rig.run().await;
        vendor.arrives(rig, &upgrade, vendor.next_minor, 1).await;
    })
    .await;
}

#[tokio::test]
async fn a_read_before_the_restore_is_noticed_does_not_hide_a_lost_roll() {
    for is_a_refresh in [false, true] {
        let rig = rig_of(&VULTR).await;
        let switches = json!({"version_changes": "early", "status_while_upgrading": "upgrading", "status_after_failure": "active"});
        rig.sim.change("shop", json!({"switches": switches})).await;
        rig.fail_the_last_roll().await;
        let upgrade = rig.backed_up("1.34").await;
        rig.catch_up().await;
        rig.sim.advance("half").await;

        rig.restore().await;
        if is_a_refresh {
            rig.refresh().await;
        } else {
            rig.catch_up().await;
        }
        rig.replica(|_| {}).await.unwrap().stop().await;
        rig.sim.advance("end").await;
        rig.after(A_DAY).await;
        assert_eq!(state_and_code(&upgrade).await, "failed operation_failed");
        assert_eq!(rig.conditions().await, ["half_upgraded"]);
    }
}

#[tokio::test]
async fn a_roll_that_ends_before_the_restore_is_noticed_is_not_taken_for_half_done() {
    let rig = rig_of(&VULTR).await;
    rig.sim.change("shop", json!({"switches": {"version_changes": "late"}})).await;
    let upgrade = rig.start_to("1.34").await;
    rig.catch_up().await;
    rig.sim.advance("half").await;
    rig.after(15).await;
    rig.back_up().await;
    rig.sim.advance("end").await;
    rig.after(15).await;

    rig.restore().await;
    for seconds in [15, 15, SETTLED, 15, A_DAY] {
        rig.after(seconds).await;
    }
    VULTR.arrives(&rig, &upgrade, VULTR.next_minor, 1).await;
}

#[tokio::test]
async fn a_roll_that_failed_after_the_backup_is_never_a_success() {
    on_each(&ALL, async |vendor, rig| {
        rig.fail_the_last_roll().await;
        let upgrade = rig.backed_up("1.34").await;
        for _ in 0..8 {
            rig.one_step().await;
        }
        let sent = rig.sent().await;
        rig.restore_and_settle(&upgrade).await;
        let now = state_and_code(&upgrade).await;
        assert!(!now.starts_with("succeeded"), "{}", vendor.vendor());
        if now.starts_with("running") {
            // The kubelets show which nodes are still on the old version, so rolling those repeats
            // no work.
            assert_eq!(vendor.vendor(), "volcengine");
        } else {
            assert_eq!(rig.sent().await, sent, "{now}");
            assert_ne!(rig.drift_from("1.34").await, "in_sync");
        }
    })
    .await;
}

#[tokio::test]
async fn a_failure_that_the_review_finds_is_half_upgraded_and_a_retry_finishes_it() {
    on_each(&[EKS, GKE, VULTR], async |vendor, rig| {
        rig.fail_the_last_roll().await;
        let upgrade = rig.backed_up("1.34").await;
        for _ in 0..4 {
            rig.one_step().await;
        }
        rig.restore_and_settle(&upgrade).await;
        rig.after(A_DAY).await;
        assert_eq!(
            state_and_code(&upgrade).await,
            "failed operation_failed",
            "{}",
            vendor.vendor()
        );
        assert_eq!(rig.conditions().await, ["half_upgraded"], "{}", vendor.vendor());

        let retry = upgrade.retry().await;
        rig.run().await;
        retry.ends("succeeded").await;
        assert_eq!(rig.sim.versions("shop").await, [vendor.next_minor; 3]);
        rig.sent().await;
    })
    .await;
}

#[tokio::test]
async fn a_lost_roll_whose_failure_the_control_plane_mirrors_is_repaired_by_a_retry() {
    let rig = rig_of(&AKS).await;
    let switches = json!({"cluster_state": "mirrors_pools", "failed_pools": "left"});
    rig.sim.change("shop", json!({"switches": switches})).await;
    rig.fail_the_last_roll().await;
    let upgrade = rig.start_to("1.34").await;
    rig.catch_up().await;
    rig.back_up().await;
    rig.run().await;

    rig.restore().await;
    for seconds in [15, SETTLED, SETTLED] {
        rig.after(seconds).await;
    }
    assert_eq!(state_and_code(&upgrade).await, "failed result_not_confirmed");
    let retry = upgrade.retry().await;
    rig.after(SETTLED).await;
    rig.run().await;
    assert_eq!(state_and_code(&retry).await, "succeeded");
    assert_eq!(rig.sim.versions("shop").await, [AKS.next_minor; 3]);
    assert_eq!(rig.sent().await, 4);
}

#[tokio::test]
async fn where_nothing_was_sent_the_upgrade_goes_on_by_itself() {
    on_each(&ALL, async |vendor, rig| {
        let upgrade = rig.backed_up("1.34").await;
        rig.restore_and_settle(&upgrade).await;
        if !vendor.proves_absence {
            assert_eq!(rig.sent().await, 0);
            rig.after(A_DAY).await;
        }
        rig.run().await;
        vendor.arrives(rig, &upgrade, vendor.next_minor, 1).await;
        assert!(rig.conditions().await.is_empty());
    })
    .await;
}

#[tokio::test]
async fn an_operator_can_shorten_that_wait() {
    for by_vouching in [true, false] {
        let rig = rig_of(&OVH).await;
        let upgrade = rig.backed_up("1.34").await;
        rig.restore_and_settle(&upgrade).await;
        if by_vouching {
            rig.vouch().await;
        } else {
            upgrade.resolve("resend").await.is(200);
        }
        rig.run().await;
        OVH.arrives(&rig, &upgrade, OVH.next_minor, 1).await;
    }
}

#[tokio::test]
async fn two_lost_hops_on_vultr_and_unreadable_kubelets_on_volcengine_need_attention() {
    on_each(&[VULTR, VOLCENGINE], async |vendor, rig| {
        let upgrade = rig.backed_up(crate::contract::minor(vendor.latest)).await;
        rig.run().await;
        if vendor.pool_writes > 0 {
            rig.sim.change("shop", json!({"proxy": false})).await;
        }
        rig.restore_and_settle(&upgrade).await;
        rig.after(A_DAY).await;
        assert_eq!(state_and_code(&upgrade).await, "needs_attention write_unconfirmed");
        mentions(
            &upgrade.now().await["error"]["message"],
            "cannot show whether these steps finished",
        );
        rig.vouch().await;
        rig.catch_up().await;
        vendor.arrives(rig, &upgrade, vendor.latest, 2).await;
    })
    .await;
}

#[tokio::test]
async fn resend_finishes_a_lost_second_hop_although_the_first_replaced_every_known_node() {
    let rig = rig_of(&VULTR).await;
    let switches = json!({"version_changes": "early", "status_after_failure": "active", "same_version_call": "replaces_nodes"});
    rig.sim.change("shop", json!({"switches": switches})).await;
    let upgrade = rig.backed_up(crate::contract::minor(VULTR.latest)).await;
    rig.catch_up().await;
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    for _ in 0..4 {
        rig.one_step().await;
    }
    assert_eq!(rig.sent().await, 2);
    assert_ne!(rig.sim.versions("shop").await, [VULTR.latest; 3]);

    rig.restore_and_settle(&upgrade).await;
    assert_eq!(state_and_code(&upgrade).await, "needs_attention write_unconfirmed");
    upgrade.resolve("resend").await.is(200);
    rig.run().await;
    assert_eq!((state_and_code(&upgrade).await.as_str(), rig.sent().await), ("succeeded", 3));
    assert_eq!(rig.sim.versions("shop").await, [VULTR.latest; 3]);
}

#[tokio::test]
async fn an_upgrade_that_the_backup_never_had_is_not_sent_again_when_it_is_asked_for_again() {
    let rig = rig_of(&OVH).await;
    rig.hide_accepted_work(&OVH).await;
    rig.back_up().await;
    rig.start_to("1.34").await;
    rig.catch_up().await;
    rig.restore().await;

    // No heartbeat has come since the restore, so the write's own commit has to notice it.
    let again = rig.start_to("1.34").await;
    rig.catch_up().await;
    rig.after(SETTLED).await;
    assert_eq!(state_and_code(&again).await, "needs_attention write_unconfirmed");
    assert_eq!((rig.sent().await, rig.breaks().await), (1, vec!["restored".to_owned()]));
}

#[tokio::test]
async fn a_failover_that_loses_an_intent_is_noticed_by_the_replica_that_committed_it() {
    let rig = rig_of(&OVH).await;
    rig.hide_accepted_work(&OVH).await;
    let upgrade = rig.backed_up("1.34").await;
    rig.catch_up().await;
    // A standby replicates the primary's rows exactly. They are not inserted again, as in a
    // restore.
    rig.sql("update backup.heartbeat set written_by = null").await;
    rig.restore().await;

    rig.catch_up().await;
    assert_eq!(state_and_code(&upgrade).await, "waiting awaiting_review");
    assert_eq!((rig.sent().await, rig.breaks().await), (1, vec!["lost_commits".to_owned()]));
}

#[tokio::test]
async fn a_restart_holds_nothing_up_and_a_long_gap_holds_only_work_that_was_asked_for() {
    let rig = rig_of(&OVH).await;
    rig.add(with(ovh(), json!({"name": "idle"}))).await;
    let upgrade = rig.start_to("1.34").await;
    let restart_after = async |gap: &str| {
        rig.sql(&format!("update clock set ahead = ahead + interval '{gap}'")).await;
        rig.replica(|_| {}).await.unwrap().stop().await;
    };
    restart_after("9 min").await;
    assert!(rig.breaks().await.is_empty() && rig.conditions().await.is_empty());

    // The rig's own replica is still there, and one of its heartbeats may close the gap.
    let gap = async || {
        restart_after("11 min").await;
        rig.breaks().await
    };
    eventually(gap, |breaks| *breaks == ["long_gap"]).await;
    assert_eq!(rig.listed("condition=awaiting_review").await, ["idle", "shop"]);
    let plan = rig.api.post("/v1/clusters/idle/plan", json!({"version": "1.34"})).await.is(200);
    assert!(column(&plan["warnings"], "code").contains(&"awaiting_review".to_owned()));
    let later = rig.start_on("idle", json!({"version": "1.34"})).await;
    rig.after(SETTLED).await;
    assert_eq!(state_and_code(&upgrade).await, "needs_attention write_unconfirmed");
    assert_eq!(state_and_code(&later).await, "running");
}

#[tokio::test]
async fn an_idle_cluster_is_not_called_done_before_a_refresh_or_an_upgrade_has_reviewed_it() {
    let rig = rig_of(&EKS).await;
    rig.back_up().await;
    rig.fail_the_last_roll().await;
    rig.start_to("1.34").await;
    rig.run().await;
    rig.restore().await;
    rig.replica(|_| {}).await.unwrap().stop().await;
    assert_ne!(rig.drift_from("1.34").await, "in_sync");
    let conditions = column(&rig.register_again().await["conditions"], "code");
    assert_eq!(conditions, ["half_upgraded", "awaiting_review"]);

    rig.wait(SETTLED).await;
    let reviewed = rig.refresh().await;
    assert_eq!(column(&reviewed["conditions"], "code"), ["half_upgraded"]);
    assert_eq!(rig.outline(json!({"version": "1.34"})).await, ["web 1.34"]);
}
