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
    let rollout = rig.api.get("/v1/rollouts").await.is(200)["items"][0].take();
    let (rollout, plan) = (text(&rollout["id"]), text(&rollout["plan"]));
    let paths = format!(
        "{LISTS} rollouts/{rollout}/members rollout-plans/{plan} rollout-plans/{plan}/members"
    );
    for path in paths.split(' ').map(|path| format!("/v1/{path}")) {
        record["answers"][&path] = without_todays_verdicts(rig.api.get(&path).await.is(200));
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
    // The scene's clock stays behind, so that the tables are as a real installation has them. The
    // heartbeat is cleared, or loading the dump would count as a restore.
    let dump = statements.collect::<Vec<_>>().join("\n").replace("DEFAULT public.", "DEFAULT ");
    let tidy = "DROP FUNCTION public.now, public.clock_timestamp; DROP TABLE public.clock;\n\
                UPDATE public.heartbeat SET at = NULL, written_by = NULL;";
    fs::write(release.join("database.sql"), format!("{dump}\n{tidy}\n")).unwrap();
    fs::write(release.join("record.json"), format!("{record}\n")).unwrap();
    fs::write(release.join("openapi.json"), include_str!("../../../openapi/kratchet.json"))
        .unwrap();
}

/// Drops the fields that are computed from today's date, since the record is compared for years.
fn without_todays_verdicts(mut answer: Value) -> Value {
    for item in answer.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten() {
        item.as_object_mut().unwrap().remove("rollback");
        let windows = item.pointer_mut("/maintenance/windows").and_then(Value::as_array_mut);
        for window in windows.into_iter().flatten() {
            window.as_object_mut().unwrap().remove("next_start");
        }
        if let Some(support) = item.get_mut("support").and_then(Value::as_object_mut) {
            support.retain(|name, _| !["days_left", "ended", "status"].contains(&name.as_str()));
        }
    }
    answer
}

/// The fields of `old` that are gone or have another value.
fn changes(at: &str, old: &Value, new: &Value) -> Vec<String> {
    match (old, new) {
        (Value::Object(fields), _) => {
            let of_field = |(name, it)| changes(&format!("{at}/{name}"), it, &new[name]);
            fields.iter().flat_map(of_field).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).flat_map(|n| changes(&format!("{at}/{n}"), &old[n], &new[n])).collect()
        }
        _ => Vec::from_iter((old != new).then(|| format!("{at} was {old}, and is {new}"))),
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
            assert_eq!(changes(path, old, &new), [""; 0], "{release:?}");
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
    let resumes = |it: &&Value| it["rollout"].is_null() && it["cluster"] != scene::TAKEN_BACK;
    for stored in upgrades.iter().filter(resumes) {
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
