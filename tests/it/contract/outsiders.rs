//! Changes that the vendor, Terraform or an operator makes during an upgrade.

use super::Subject;
use crate::rig::*;

pub async fn the_vendors_own_work_is_waited_out(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.hold_work().await;
    rig.sim.act("/clusters/shop/operations", json!({"kind": "repair", "node_pool": "web"})).await;
    rig.sim.advance("half").await;
    let upgrade = rig.start_to("1.34").await;
    upgrade.waits_for("vendor_busy").await;

    rig.sim.let_run().await;
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;
}

pub async fn a_cluster_that_others_upgraded_needs_no_write(vendor: &Subject) {
    let rig = vendor.rig().await;
    let upgrade = rig.start_held().await;
    rig.sim.change("shop", json!({"version": vendor.latest})).await;
    for pool in ["web", "jobs"] {
        rig.sim.set_pool("shop", pool, json!({"version": vendor.latest})).await;
    }
    rig.release_held().await;

    let steps = column(&upgrade.ends("succeeded").await["steps"], "state");
    assert_eq!(steps, vec!["skipped"; 1 + vendor.pool_writes]);
    assert!(rig.sim.writes("shop").await.is_empty());
}

pub async fn a_withdrawn_offer_needs_attention_until_it_returns(vendor: &Subject) {
    let rig = vendor.rig().await;
    let upgrade = rig.start_held().await;
    rig.sim.change("shop", json!({"offered": [vendor.latest]})).await;
    rig.release_held().await;
    // This vendor has no call that lists its offers, so Kratchet learns of the withdrawal only when
    // the write is refused.
    if vendor.vendor() == "volcengine" {
        upgrade.fails("vendor_refused").await;
        return assert_eq!(rig.sim.versions("shop").await, [vendor.start; 3]);
    }
    upgrade.needs_attention("version_not_offered").await;
    upgrade.resolve("resend").await.problem(409, "invalid_state");

    rig.sim.change("shop", json!({"offered": [vendor.next_minor]})).await;
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;
}

pub async fn a_deleted_cluster_fails_its_upgrade(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.http.delete("/_sim/clusters/shop").await.ok();

    upgrade.fails("cluster_gone").await;
    upgrade.act("retry").await.problem(409, "cluster_gone");
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

pub async fn a_recreated_cluster_fails_its_upgrade_and_is_not_written_to(vendor: &Subject) {
    let rig = vendor.rig().await;
    let upgrade = rig.start_held().await;
    rig.sim.act("/clusters/shop/recreate", json!({})).await;
    rig.release_held().await;

    let code = upgrade.ends("failed").await["error"]["code"].clone();
    mentions(&code, "cluster_");
    upgrade.act("retry").await.problem(409, text(&code));
    assert!(rig.sim.writes("shop").await.is_empty());
}
