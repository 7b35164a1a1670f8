//! Calendars and rollouts from files.

use super::*;

const CALENDAR: &str = "\
kind: Window
name: nights
selector: vendor=gke
days: [mon, tue]
start: 21:00
end: 05:00
time_zone: Europe/Paris
---
kind: freeze
name: no
selector: '*'
until: 2999-01-06T00:00:00Z
reason: |
  Fin d'année
  and after
---
{kind: protection, name: 007, selector: env=prod}
---
{kind: version-block, name: cni, version: '1.30', reason: It breaks our CNI}
---
kind: policy
name: yearly
schedule: 0 3 29 2 *
time_zone: UTC
rollout: {selector: vendor=gke, upgrade: {version: latest-patch}}
---
";

#[tokio::test]
async fn every_kind_of_rule_is_applied_listed_read_and_deleted() {
    let rig = Rig::with_cluster(gke()).await;
    rig.cli_with("apply --dry-run", CALENDAR).await.exits(0).says("Would apply windows/nights.");
    rig.api.get("/v1/windows/nights").await.is(404);

    rig.cli_with("apply", CALENDAR)
        .await
        .exits(0)
        .says("windows/nights. Clusters that it matches: 1.");
    rig.cli("clusters schedule shop").await.exits(0).says("(frozen)");
    for (kind, name, cell) in [
        ("windows", "nights", "21:00"),
        ("freezes", "no", "2999-01-06T00:00:00Z"),
        ("protections", "007", "env=prod"),
        ("version-blocks", "cni", "1.30"),
        ("policies", "yearly", "latest-patch"),
    ] {
        for verb in ["list".to_owned(), format!("get {name}")] {
            let ran = rig.cli(&format!("{kind} {verb}")).await.exits(0);
            assert!(row(&ran, name).contains(&cell), "{ran:#?}");
        }
        rig.cli(&format!("{kind} delete {name}")).await.exits(0);
        rig.api.get(&format!("/v1/{kind}/{name}")).await.is(404);
    }
}

#[tokio::test]
async fn a_file_means_the_same_however_it_was_saved() {
    let rig = Rig::with_cluster(gke()).await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my calendar.yaml");
    let windows = format!("\u{feff}{}", CALENDAR.replace('\n', "\r\n"));
    let freeze = r#"{"kind": "freeze", "name": "no", "selector": "*", "reason": "Fin d'ann\u00e9e\nand after"}"#;
    for bytes in [
        CALENDAR.into(),
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("[\n\t{freeze}\n]").into_bytes(),
        format!("{freeze}\n{}", freeze.replace("\"no\"", "\"other\"")).into_bytes(),
    ] {
        std::fs::write(&path, bytes).unwrap();
        let mut apply = rig.kratchet("apply -f");
        apply.arg(&path);
        run(apply, "").await.exits(0);
        assert_eq!(rig.api.get("/v1/freezes/no").await.is(200)["reason"], "Fin d'année\nand after");
        rig.api.delete("/v1/freezes/no").await.is(204);
    }
}

#[tokio::test]
async fn an_unquoted_version_is_never_read_as_a_number() {
    let rig = Rig::with_cluster(gke()).await;
    for (command, file, place) in [
        ("apply", "{kind: version-block, name: cni, version: 1.30, reason: CNI}", "/version"),
        ("rollouts plan", "selector: '*'\nupgrade:\n  version: 1.30\n", "/upgrade/version"),
        ("rollouts plan", r#"{"selector": "*", "upgrade": {"version": 1.30}}"#, "/upgrade/version"),
    ] {
        rig.cli_with(command, file).await.exits(1).says(place).says("Put it in quotes");
    }
    let quoted = "selector: '*'\nupgrade:\n  version: '1.40'\n";
    let plan = rig.cli_with("rollouts plan -o json", quoted).await.exits(3).json();
    mentions(&plan["members"][0]["blockers"][0]["message"], "1.40");
}

#[tokio::test]
async fn a_mistake_anywhere_in_a_file_applies_none_of_it() {
    let rig = Rig::new().await;
    let good = "kind: protection\nname: prod\nselector: env=prod\n---\n";
    for (slip, message) in [
        ("{kind: freeze, name: a, selector: '*', reason: b, untill: c}", "untill"),
        (
            "{kind: window, name: a, selector: '*', start: '01:00', end: '01:00', time_zone: UTC}",
            "no length",
        ),
        ("{kind: holiday, name: a}", "document 2: the kind \"holiday\""),
        ("kind: protection\nname: a\nselector: *\n", "line 7"),
        ("kind: version-block\nversion: v1.35\nselector: !prod\n", "begins with * or !"),
        ("kind: protection\nname: a\nname: b\n", "a field is given twice"),
        (good, "protections/prod is given twice"),
    ] {
        rig.cli_with("apply", format!("{good}{slip}")).await.exits(1).says(message);
    }
    rig.cli_with("apply", "# nothing\n").await.exits(1).says("empty");
    rig.cli_with("apply", b"reason: ann\xe9e").await.exits(1).says("neither UTF-8");
    rig.api.get("/v1/protections/prod").await.is(404);
}
