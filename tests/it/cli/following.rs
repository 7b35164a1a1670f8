//! Following an upgrade while the service restarts, the user presses Ctrl-C or the token is
//! revoked.

use super::{running::Running, *};

#[tokio::test]
async fn following_survives_a_restart_of_the_service() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.hold_work().await;
    let first = rig.replica_apart().await;
    let address = first.address;
    let running = Running::start(
        rig.kratchet(&format!("upgrade shop --to 1.34 --yes --url http://{address}")),
    );
    running.until_it_says("[1/3] control plane to 1.34.2-gke.700: running").await;

    first.stop().await;
    running.until_it_says("Waiting for the service to come back").await;
    let _second = rig.replica(|it| it.listen = address).await.unwrap();
    rig.sim.let_run().await;
    running.ended().await.exits(0).says("The upgrade of shop succeeded.");
    assert_eq!(rig.sim.writes("shop").await.len(), 3);
}

#[tokio::test]
async fn ctrl_c_detaches_and_names_the_command_that_follows_again() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.hold_work().await;
    let running = Running::start(rig.kratchet("upgrade shop --to 1.34 --yes"));
    running.until_it_says("[1/3]").await;
    running.interrupt();
    let ran = running.ended().await.exits(130).says("The upgrade continues in the background.");

    rig.sim.let_run().await;
    let (_, again) = ran.err.split_once("Follow it with: kratchet ").unwrap();
    rig.cli(again).await.exits(0).says("The upgrade of shop succeeded.");
}

#[tokio::test]
async fn a_revoked_token_ends_the_following_and_not_the_upgrade() {
    let rig = Rig::with_cluster(gke()).await;
    let upgrade = rig.start_held().await;
    let mut watch = rig.kratchet("upgrades watch shop");
    watch.env("KRATCHET_TOKEN", rig.cli("tokens create ci --role viewer").await.exits(0).out);
    let running = Running::start(watch);
    running.until_it_says("(not_before, until 2999-01-01T00:00:00Z)").await;
    rig.cli("tokens delete ci").await.exits(0);
    running
        .ended()
        .await
        .exits(1)
        .says("unauthorized")
        .says("The upgrade continues in the background.");
    assert_eq!(upgrade.now().await["done"], false);
}
