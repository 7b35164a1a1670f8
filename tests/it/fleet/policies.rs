use super::*;

fn tuesdays(stage: Value) -> Value {
    let rollout = json!({"selector": "env=dev", "upgrade": {"version": "latest-patch"}, "stages": [with(json!({"name": "all"}), stage)]});
    json!({"schedule": "0 3 * * TUE", "time_zone": "Europe/Paris", "rollout": rollout})
}

/// On Monday 4 January 2027.
async fn with_policy(stage: Value) -> Stepper {
    let rig = dated_fleet("dev-a prod-a").await;
    rig.set_clock("2027-01-04T12:00:00Z").await;
    assert_eq!(
        rig.put("policies/weekly", tuesdays(stage)).await["next_run"],
        "2027-01-05T02:00:00Z"
    );
    rig
}

async fn policy(rig: &Rig) -> Value {
    rig.api.get("/v1/policies/weekly").await.is(200)
}

async fn last_rollout(rig: &Rig) -> Rollout {
    Rollout { api: rig.api.clone(), id: text(&policy(rig).await["last_run"]["rollout"]).to_owned() }
}

#[tokio::test]
async fn a_tick_starts_one_rollout_as_the_last_editor_under_the_same_rules() {
    let rig = with_policy(json!({})).await;
    rig.set_clock("2027-01-05T01:59:00Z").await;
    rig.run().await;
    assert_eq!(rig.count("rollouts").await, 0);

    rig.freeze("*").await;
    rig.set_clock("2027-01-05T02:00:30Z").await;
    let (editor, as_read) =
        (rig.token(json!({"name": "editor", "roles": ["admin"]})).await, policy(&rig).await);
    let edit = json!({"schedule": as_read["schedule"], "time_zone": as_read["time_zone"], "rollout": as_read["rollout"]});
    assert_eq!(
        editor.put("/v1/policies/weekly", edit).await.is(200)["rollout"],
        as_read["rollout"]
    );
    rig.run().await;
    let rollout = last_rollout(&rig).await;
    assert_eq!(state_and_code(&rollout).await, "waiting frozen", "an edit loses no tick");

    rig.thaw().await;
    rig.run().await;
    let ended = rollout.ends("succeeded").await;
    assert_eq!(
        [&ended["name"], &ended["policy"], &ended["requested_by"]["name"]],
        ["weekly", "weekly", "editor"]
    );
    assert_eq!(
        (rig.sim.versions("dev-a").await, rig.writes().await),
        (vec!["1.33.6-gke.400".into(); 2], 2)
    );
    assert_eq!(policy(&rig).await["next_run"], "2027-01-12T02:00:00Z");
}

#[tokio::test]
async fn two_workers_on_one_tick_start_one_rollout() {
    let rig = with_policy(json!({})).await;
    rig.set_clock("2027-01-05T02:00:00Z").await;
    let engine = &rig.server.engine;
    let slow = engine.claim(1).await.unwrap().pop().unwrap();
    rig.wait(60).await;
    let quick = engine.claim(1).await.unwrap().pop().unwrap();
    // Each worker chooses the members, and then waits for the lock on the policy's row.
    let mut lock = rig.db.begin().await.unwrap();
    sqlx::raw_sql("select from rules for update").execute(&mut *lock).await.unwrap();
    let let_go = async {
        let waiting =
            "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        eventually(async || rig.count(waiting).await, |count| *count == 2).await;
        lock.rollback().await.unwrap();
    };
    tokio::join!(engine.work(slow), engine.work(quick), let_go);
    rig.run().await;
    last_rollout(&rig).await.ends("succeeded").await;
    assert_eq!(rig.count("rollouts").await, 1);
}

#[tokio::test]
async fn weeks_of_downtime_give_one_run() {
    let rig = with_policy(json!({})).await;
    rig.set_clock("2027-02-04T12:00:00Z").await;
    rig.run().await;
    last_rollout(&rig).await.ends("succeeded").await;
    assert_eq!(
        (rig.count("rollouts").await, policy(&rig).await["next_run"].take()),
        (1, json!("2027-02-09T02:00:00Z"))
    );
}

#[tokio::test]
async fn a_tick_is_skipped_while_the_last_run_is_live_or_nothing_matches_and_says_so() {
    let rig = with_policy(json!({"approval": true})).await;
    let tick = async |day: &str| {
        rig.set_clock(&format!("2027-01-{day}T02:00:00Z")).await;
        rig.run().await;
        policy(&rig).await["last_run"].take()
    };
    tick("05").await;
    let first = last_rollout(&rig).await;
    mentions(&tick("12").await["skipped_because"], "still live");
    first.act("cancel").await.is(200);
    rig.run().await;
    assert_eq!(rig.count("rollouts").await, 1, "a skipped tick is not made up for");

    rig.api.delete("/v1/clusters/dev-a").await.is(204);
    mentions(&tick("19").await["skipped_because"], "matches no cluster");
    assert_eq!(rig.event_types("").await.iter().filter(|it| *it == "policy.skipped").count(), 2);
    rig.api.delete("/v1/policies/weekly").await.is(204);
    rig.set_clock("2027-01-26T02:00:00Z").await;
    rig.run().await;
    assert_eq!((rig.count("rollouts").await, rig.count("jobs").await), (1, 0));
}
