//! Interactive use. util-linux's `script` provides the pseudo-terminal.

use std::process::Stdio;

use super::{running::Running, *};

async fn asked(url: &str) -> Running {
    let mut command = tokio::process::Command::new("script");
    let line = r#"stty rows 40 cols 120; exec "$BINARY" upgrade shop --to 1.34"#;
    command.args(["--quiet", "--flush", "--return", "--command", line, "/dev/null"]);
    command.env_clear().stdin(Stdio::piped()).kill_on_drop(true).envs([
        ("PATH", "/usr/bin:/bin"),
        ("TERM", "xterm"),
        ("BINARY", env!("CARGO_BIN_EXE_kratchet")),
        ("KRATCHET_URL", url),
        ("KRATCHET_TOKEN", ADMIN_TOKEN),
    ]);
    let running = Running::start(command);
    running.until_it_says("[y/N]").await;
    running
}

#[tokio::test]
async fn only_a_yes_starts_it_and_each_step_gets_a_bar() {
    let rig = Rig::with_cluster(gke()).await;
    let mut running = asked(&rig.api.origin).await;
    running.types("\n").await;
    running.ended().await.exits(1).says("nothing was started");
    assert_eq!(rig.count("upgrades").await, 0);

    let mut running = asked(&rig.api.origin).await;
    running.types("y\n").await;
    let ran = running.ended().await.exits(0);
    for step in ["control plane", "node pool web", "node pool jobs"] {
        let is_full = |it: &str| it.contains(step) && it.contains("[================] succeeded");
        assert!(ran.out.split(['\r', '\n']).any(is_full), "{ran:#?}");
    }
}

#[tokio::test]
async fn a_plan_that_changes_while_the_user_reads_it_is_not_started() {
    let rig = Rig::with_cluster(gke()).await;
    let mut running = asked(&rig.api.origin).await;
    rig.sim.set_pool("shop", "batch", json!({})).await;
    running.types("y\n").await;
    running.ended().await.exits(3).says("stale_plan");
    assert_eq!(rig.count("upgrades").await, 0);
}

#[tokio::test]
async fn a_yes_given_while_the_service_is_down_starts_one_upgrade_once_it_is_back() {
    let rig = Rig::with_cluster(vultr()).await;
    let first = rig.replica_apart().await;
    let address = first.address;
    let mut running = asked(&format!("http://{address}")).await;
    first.stop().await;
    running.types("y\n").await;
    running.until_it_says("Waiting for the service to come back").await;
    let _second = rig.replica(|it| it.listen = address).await.unwrap();
    running.ended().await.exits(0);
    assert_eq!(rig.count("upgrades").await, 1);
}
