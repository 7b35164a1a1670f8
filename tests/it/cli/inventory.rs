//! Accounts, clusters, tokens, and the commands themselves.

use super::*;

#[tokio::test]
async fn a_cluster_goes_from_a_new_account_to_being_forgotten() {
    let rig = Rig::new().await;
    let truth = rig.sim.act("/clusters", vultr()).await;
    let mut account = with(rig.sim.account("vultr").await, json!({"name": "main"}));
    let credentials = account["credentials"].take();
    let mut create = rig.kratchet("accounts create -f - --from-env api_key=KEY");
    create.env("KEY", text(&credentials["api_key"]));
    assert_eq!(row(&run(create, account.to_string()).await.exits(0), "main")[1], "vultr");
    rig.cli_with("accounts edit main", "in_cluster_checks: true").await.exits(0);
    assert_eq!(row(&rig.cli("accounts list").await, "main")[2], "true");
    rig.cli("accounts discover main --dry-run").await.exits(0).says("1 new, 0 known");

    let register =
        "clusters register shop --account main --label env=dev --label old=yes --vendor-ref";
    rig.cli(&format!("{register} {}", text(&truth["vendor_ref"]))).await.exits(0);
    rig.cli("clusters label shop env=prod old-").await.exits(0);
    assert_eq!(rig.shop().await["labels"], json!({"env": "prod"}));
    rig.cli("clusters desire shop 1.40").await.exits(0);
    assert_eq!(rig.shop().await["desired_version"], "1.40");
    let listed = rig.cli("clusters list -l env=prod --drift behind").await.exits(0);
    assert_eq!(row(&listed, "shop")[..5], ["shop", "vultr", "v1.33.0+1", "ready", "behind"]);
    assert_eq!(rig.cli_json("clusters get shop").await, rig.shop().await);
    rig.cli("clusters versions shop").await.exits(0).says("v1.35.5+1");
    assert_eq!(row(&rig.cli("clusters summary").await, "1.33"), ["1.33", "1"]);

    rig.cli("accounts delete main").await.exits(1).says("account_in_use");
    rig.cli("clusters delete shop").await.exits(0);
    rig.cli("accounts delete main").await.exits(0);
    assert_eq!(rig.cli("accounts list").await.exits(0).says("None found.").out, "");
}

#[tokio::test]
async fn a_token_is_printed_alone_and_works_from_a_file_until_it_is_rotated() {
    let rig = Rig::new().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let secret = rig.cli("tokens create ci --role viewer,approver").await.exits(0).out;
    std::fs::write(&file, &secret).unwrap();
    let as_ci = format!("accounts vendors --token-file {}", file.path().display());
    rig.cli(&as_ci).await.exits(0).says("api_key");
    assert_eq!(row(&rig.cli("tokens list").await, "ci")[1], "viewer,approver");

    assert_ne!(rig.cli("tokens rotate ci").await.exits(0).out, secret);
    let refused = rig.cli(&as_ci).await.exits(1).says("unauthorized");
    assert!(!refused.err.contains(secret.trim()));
}

#[tokio::test]
async fn a_list_has_every_page() {
    let rig = Rig::new().await;
    let rule = |n| json!({"kind": "protection", "name": format!("p{n}"), "selector": "*"});
    let rules = Value::from_iter((0..1001).map(rule));
    rig.cli_with("apply", rules.to_string()).await.exits(0);
    assert_eq!(rig.cli("protections list").await.exits(0).out.lines().count(), 1 + 1001);
}

#[tokio::test]
async fn completions_know_the_commands_and_need_no_service() {
    for shell in ["bash", "zsh", "fish"] {
        let ran = run(kratchet(&format!("completions {shell}")), "").await.exits(0);
        ran.says("version-blocks").says("override-freeze");
    }
}
