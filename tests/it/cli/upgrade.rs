//! One cluster's upgrade, and the exit code for each way that it can go.

use super::*;

#[tokio::test]
async fn an_upgrade_shows_its_plan_and_a_plain_line_for_each_step() {
    let rig = Rig::with_cluster(gke()).await;
    let ran = rig.cli("upgrade shop --to 1.34 --yes").await.exits(0);
    assert_eq!(row(&ran, "1"), ["1", "control", "plane", "1.33.4-gke.900", "1.34.2-gke.700"]);
    let ran = ran.says("Warnings:").says("irreversible: ").says("The upgrade of shop succeeded.");
    for number in 1..=3 {
        let is_end =
            |it: &&str| it.starts_with(&format!("[{number}/3]")) && it.ends_with("succeeded");
        assert_eq!(ran.out.lines().filter(is_end).count(), 1, "{ran:#?}");
    }
    assert!(!ran.out.contains(['\x1b', '\r']), "{ran:#?}");
    assert_eq!(rig.sim.versions("shop").await, ["1.34.2-gke.700"; 3]);

    rig.cli("upgrade shop --to 1.34").await.exits(0).says("There is nothing to do.");
    assert_eq!(rig.sim.writes("shop").await.len(), 3);
}

#[tokio::test]
async fn a_script_gets_one_document_with_the_plan_that_it_reviewed() {
    let rig = Rig::with_cluster(gke()).await;
    let wanted = "shop --to next-minor --scope control-plane";
    let plan = rig.cli_json(&format!("plan {wanted}")).await;
    let hash = text(&plan["hash"]);
    let again = format!("upgrade {wanted} --plan-hash {hash} --yes");
    let upgrade = rig.cli_json(&again).await;
    assert_eq!((text(&upgrade["state"]), text(&upgrade["plan_hash"])), ("succeeded", hash));
    assert_eq!(outline(&upgrade), ["control_plane 1.34.2-gke.700"]);

    rig.cli(&again).await.exits(3).says("stale_plan");
    assert_eq!(rig.count("upgrades").await, 1);
}

#[tokio::test]
async fn wrong_usage_exits_with_2_and_starts_nothing() {
    let rig = Rig::with_cluster(gke()).await;
    for (arguments, message) in [
        ("upgrade shop --to 1.34", "Add --yes"),
        ("upgrade shop --yes", "--to"),
        ("upgrade shop --to 1,34 --yes", "is not a version"),
        ("upgrade shop --to next-minor --yes", "one more minor version on every run"),
        (
            "upgrade shop --to next-minor --pool web --expect-version 1.33 --yes",
            "one more minor version on every run",
        ),
        ("upgrade shop --to 1.34 --override-windows --yes", "--reason"),
    ] {
        run(rig.kratchet(arguments), "y\n").await.exits(2).says(message);
    }
    assert_eq!(rig.count("upgrades").await, 0);
}

#[tokio::test]
async fn errors_exit_with_1() {
    let rig = Rig::with_cluster(gke()).await;
    rig.cli("upgrade wiki --to 1.34 --yes").await.exits(1).says("not_found");
    rig.cli("upgrades watch shop").await.exits(1).says("shop is neither");
    run(kratchet("clusters list"), "").await.exits(1).says("KRATCHET_TOKEN");
}

#[tokio::test]
async fn a_blocker_or_a_live_upgrade_exits_with_3() {
    let rig = Rig::with_cluster(gke()).await;
    rig.cli("plan shop --to 1.30").await.exits(3).says("downgrade: ");
    let plan = rig.cli("upgrade shop --to 1.30 --yes -o json").await.exits(3).json();
    assert_eq!(plan["target"]["requested"], "1.30");
    assert_eq!(rig.count("upgrades").await, 0);

    let live = rig.start_held().await;
    let hint = format!("kratchet upgrades watch {}", live.id);
    rig.cli("upgrade shop --to 1.34 --yes").await.exits(3).says(&hint);
}

#[tokio::test]
async fn a_failure_exits_with_4_and_a_retry_finishes_the_work() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.fault("operation", json!({"kind": "fail", "message": "Out of addresses"})).await;
    let ran = rig.cli("upgrade shop --to 1.34 --yes").await.exits(4);
    ran.says("operation_failed").says("Out of addresses").says("kratchet upgrades retry upg_");

    rig.cli("upgrades retry shop").await.exits(0).says("Retry of:");
    rig.cli("upgrades watch shop").await.exits(0);
    assert_eq!(
        column(&rig.cli_json("upgrades list").await["items"], "state"),
        ["succeeded", "failed"]
    );
}

#[tokio::test]
async fn needing_attention_exits_with_5_until_it_is_resolved() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.hold_work().await;
    let running = running::Running::start(rig.kratchet("upgrade shop --to 1.34 --yes"));
    rig.pass_the_deadline().await;
    running.ended().await.exits(5).says("deadline_exceeded").says("kratchet upgrades resolve upg_");

    rig.cli("upgrades resolve shop fail --reason checked").await.exits(0).says("given_up");
    rig.cli("upgrades watch shop").await.exits(4);
}

#[tokio::test]
async fn an_operator_action_takes_an_upgrade_id_or_a_cluster_name() {
    let rig = Rig::with_cluster(gke()).await;
    let later = "upgrade shop --to 1.34 --not-before 2999-01-01T00:00:00Z --yes --detach";
    let started = rig.cli_json(later).await;
    let id = text(&started["id"]);
    assert_eq!(
        rig.cli_json(&format!("upgrades pause {id} --reason INC-7")).await["state"],
        "paused"
    );
    assert_eq!(row(&rig.cli("upgrades list --state paused").await, id)[1], "shop");
    assert_eq!(rig.cli_json("upgrades resume shop").await["pause_requested"], false);
    rig.cli("upgrades cancel shop").await.exits(0);
    rig.cli(&format!("upgrades watch {id}")).await.exits(4).says("was cancelled");
    rig.cli(&format!("events --upgrade {id}")).await.exits(0).says("upgrade.pause_requested");
}

#[tokio::test]
async fn a_protected_upgrade_says_what_it_waits_for_until_a_second_user_approves() {
    let rig = Rig::with_cluster(vultr()).await;
    rig.cli_with("apply", "{kind: protection, name: all, selector: '*'}").await.exits(0);
    let running = running::Running::start(rig.kratchet("upgrade shop --to 1.34 --yes"));
    running.until_it_says("(approval_required)").await;
    rig.cli("upgrades approve shop").await.exits(1).says("forbidden");

    let secret = rig.cli("tokens create board --role approver").await.exits(0).out;
    let mut approve = rig.kratchet("upgrades approve shop --reason CHG-1");
    approve.env("KRATCHET_TOKEN", secret);
    run(approve, "").await.exits(0).says("approved by board");
    running.ended().await.exits(0);
}

#[tokio::test]
async fn a_jump_needs_its_flag() {
    let rig = Rig::with_cluster(with(vultr(), json!({"offered": ["v1.35.5+1"]}))).await;
    rig.cli("plan shop --to 1.35").await.exits(3).says("allow_jump");
    rig.cli("plan shop --to 1.35 --allow-jump").await.exits(0).says("minors_skipped");
}
