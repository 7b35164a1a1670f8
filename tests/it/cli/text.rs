//! Text from users and vendors cannot inject terminal control codes, and secrets are never printed.

use super::*;

const HOSTILE: &str = "before\x1b[2J\x1b]0;title\x07\u{9b}31m\u{202e}\r\x7f\nforged after";
const SECRET: &str = "hunter2-api-key";

#[track_caller]
fn assert_no_control_codes(ran: Ran) -> Ran {
    let is_obeyed = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
    for said in [&ran.out, &ran.err] {
        assert!(!said.contains(is_obeyed), "{ran:#?}");
    }
    ran
}

#[tokio::test]
async fn text_from_users_and_vendors_cannot_control_the_terminal() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.fault("operation", json!({"kind": "fail", "message": HOSTILE})).await;
    let mut upgrade = rig.kratchet("upgrade shop --to 1.34 --yes --reason");
    upgrade.arg(HOSTILE);
    assert_no_control_codes(run(upgrade, "").await).exits(4).says("forged after");
    rig.api.put("/v1/freezes/ice", json!({"selector": "*", "reason": HOSTILE})).await.is(200);

    for command in
        ["upgrades get shop", "freezes list", "clusters schedule shop", "plan shop --to 1.34"]
    {
        let ran = assert_no_control_codes(rig.cli(command).await).exits(0).says("forged after");
        assert!(!ran.out.contains("\nforged"), "{ran:#?}");
    }
    let exact = assert_no_control_codes(rig.cli("freezes get ice -o json").await).json();
    assert_eq!(exact, rig.api.get("/v1/freezes/ice").await.is(200));
    let stray = json!({"kind": "protection", "name": "a", HOSTILE: 1});
    assert_no_control_codes(rig.cli_with("apply", stray.to_string()).await)
        .exits(1)
        .says("forged after");
    let mut misuse = rig.kratchet("clusters get");
    misuse.arg(HOSTILE);
    assert_no_control_codes(run(misuse, "").await).exits(2);
}

#[tokio::test]
async fn a_name_or_a_filter_cannot_change_the_request() {
    let rig = Rig::with_cluster(gke()).await;
    for name in ["../clusters/shop", "..", "shop?x=1", "shop#x", "%2e%2e"] {
        rig.cli(&format!("freezes delete {name}")).await.exits(2).says("is not a name");
    }
    rig.cli("clusters list -l vendor=gke&status=ready").await.exits(1).says("invalid_request");
    let mut spaced = rig.kratchet("clusters list -l");
    spaced.arg("vendor in (gke, eks),!team");
    assert_eq!(row(&run(spaced, "").await.exits(0), "shop")[1], "gke");
}

#[tokio::test]
async fn no_error_repeats_a_secret() {
    let rig = Rig::new().await;
    let account = rig.sim.account("vultr").await;
    let holding =
        |credentials| with(account.clone(), json!({"credentials": credentials})).to_string();
    for (flags, file) in [
        (String::new(), holding(json!({"api_key": SECRET}))),
        (String::new(), holding(json!({"api_key": [SECRET]}))),
        (String::new(), holding(json!(SECRET))),
        (String::new(), format!("credentials: {{api_key: \"{SECRET}")),
        (String::new(), format!("credentials: {{api_key: *{SECRET}}}")),
        (String::new(), SECRET.to_owned()),
        (format!("--from-env api_key={SECRET}"), account.to_string()),
        (format!("--url http://me:{SECRET}@127.0.0.1"), account.to_string()),
    ] {
        let ran = rig.cli_with(&format!("accounts create {flags}"), file).await.exits(1);
        assert!(!format!("{ran:?}").contains(SECRET), "{ran:#?}");
    }
    assert_eq!(rig.count("accounts").await, 0);
}
