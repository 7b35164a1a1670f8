//! All data that a release stored can still be read, and its upgrades resume.

use std::{cmp::Reverse, fs, process::Command};

use sqlx::ConnectOptions;

use super::{folder, json_in, releases, scene};
use crate::{contract::minor, rig::*};

const LISTS: &str = "accounts clusters tokens upgrades events?limit=1000 rollouts \
                     windows freezes protections version-blocks policies \
                     webhooks webhooks/recorded/deliveries";
const NEWER_KEY: &str = "Hx4dHBsaGRgXFhUUExIREA8ODQwLCgkIBwYFBAMCAQA=";

#[tokio::test]
#[ignore = "writes tests/releases; run it through scripts/record-release"]
async fn record_this_release() {
    let rig = scene::play().await;
    let token = rig
        .api
        .post(
            "/v1/tokens",
            json!({"name": "portal", "roles": ["operator"], "selector": "env=prod"}),
        )
        .await;
    let mut record =
        json!({"handles": scene::handles(&rig).await, "token": token.is(201)["token"]});
    for path in LISTS.split(' ').map(|list| format!("/v1/{list}")) {
        record["answers"][&path] = rig.api.get(&path).await.is(200);
    }
    let mut url = rig.db.connect_options().to_url_lossy();
    url.set_query(None);
    let dump = Command::new("pg_dump")
        .args(["--no-owner", "--column-inserts", "--rows-per-insert=500", url.as_str()])
        .output()
        .unwrap();
    assert!(dump.status.success(), "{dump:?}");
    let dump = String::from_utf8(dump.stdout).unwrap();
    let statements = dump.lines().filter(|line| !line.is_empty() && !line.starts_with(['\\', '-']));

    let release = folder().join(env!("CARGO_PKG_VERSION"));
    fs::create_dir_all(&release).unwrap();
    // The scene's clock stays behind, so that the tables are as a real installation has them.
    let dump = statements.collect::<Vec<_>>().join("\n").replace("DEFAULT public.", "DEFAULT ");
    let tidy = "DROP FUNCTION public.now, public.clock_timestamp; DROP TABLE public.clock;";
    fs::write(release.join("database.sql"), format!("{dump}\n{tidy}\n")).unwrap();
    fs::write(release.join("record.json"), format!("{record}\n")).unwrap();
    fs::write(release.join("openapi.json"), include_str!("../../../openapi/kratchet.json"))
        .unwrap();
}

/// Checks that every field of `old` is still there, with the same value.
fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(fields), _) => fields.iter().all(|(name, it)| is_within(it, &new[name])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        _ => old == new,
    }
}

#[tokio::test]
async fn each_releases_database_is_fully_readable_and_its_upgrades_resume() {
    for release in releases() {
        let scene = scene::play().await.0;
        let (record, handles) =
            (json_in(release.join("record.json")), scene::handles(&scene).await);
        let mut renamed: Vec<_> = record["handles"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(what, old)| (text(old), &handles[what]))
            .collect();
        renamed.sort_by_key(|(old, _)| Reverse(old.len()));
        let updated =
            |text: String| renamed.iter().fold(text, |text, (old, new)| text.replace(old, new));
        let database =
            database_with(updated(fs::read_to_string(release.join("database.sql")).unwrap())).await;
        let answers: Value = serde_json::from_str(&updated(record["answers"].to_string())).unwrap();

        // Rotating to a newer key makes the service decrypt every account's credentials.
        let rig = Rig::on(database, scene.sim, |config| {
            (config.workers, config.keyring) = (0, format!("{NEWER_KEY},{KEY}").parse().unwrap());
        })
        .await;
        for (path, old) in answers.as_object().unwrap() {
            let new = rig.api.get(path).await.is(200);
            assert!(is_within(old, &new), "{release:?} {path}: {new:#}");
        }
        let mut states = column(&answers["/v1/upgrades"]["items"], "state");
        states.sort();
        states.dedup();
        assert_eq!(
            states,
            [
                "cancelled",
                "failed",
                "needs_attention",
                "paused",
                "queued",
                "running",
                "succeeded",
                "waiting"
            ]
        );
        resume(&rig, rig.api.with_token(text(&record["token"])), &answers).await;
    }
}

async fn resume(rig: &Rig, operator: Http, answers: &Value) {
    // This simulator has credentials of its own.
    for account in answers["/v1/accounts"]["items"].as_array().unwrap() {
        let credentials = rig.sim.account(text(&account["vendor"])).await["credentials"].take();
        rig.api
            .patch(
                &format!("/v1/accounts/{}", text(&account["name"])),
                json!({"credentials": credentials}),
            )
            .await
            .is(200);
    }
    rig.sim.advance("end").await;
    rig.sim.let_run().await;
    rig.sql("update jobs set leased_until = null").await;
    let _workers = rig.replica(|config| config.workers = 8).await.unwrap();

    let board = rig.token(json!({"name": "board", "roles": ["approver"]})).await;
    let rollout =
        Rollout { api: board, id: text(&answers["/v1/rollouts"]["items"][0]["id"]).to_owned() };
    rollout.act("stages/late/approve").await.is(200);
    rollout.ends("succeeded").await;

    let upgrades = answers["/v1/upgrades"]["items"].as_array().unwrap();
    for stored in upgrades.iter().filter(|it| it["rollout"].is_null()) {
        let mut upgrade = Upgrade { api: operator.clone(), id: text(&stored["id"]).to_owned() };
        match text(&stored["state"]) {
            "paused" => drop(upgrade.act("resume").await.is(200)),
            "needs_attention" => drop(upgrade.resolve("resend").await.is(200)),
            "failed" | "cancelled" => upgrade = upgrade.retry().await,
            _ => {}
        }
        upgrade.ends("succeeded").await;
        let cluster = text(&stored["cluster"]);
        assert!(rig.sim.versions(cluster).await.iter().all(|it| minor(it) == "1.34"), "{cluster}");
        let writes = rig.sim.writes(cluster).await;
        let expected =
            stored["steps"].as_array().unwrap().len() + usize::from(stored["state"] == "failed");
        assert_eq!(writes.iter().filter(|it| it["applied"] == true).count(), expected, "{cluster}");
    }
}
