use sqlx::AssertSqlSafe;

use crate::rig::*;

#[tokio::test]
async fn the_schema_rejects_impossible_rows() {
    let rig = Rig::with_cluster(gke()).await;
    rig.token(json!({"name": "ci", "roles": ["viewer"], "selector": "env=dev"})).await;
    rig.start_to("1.33").await;
    rig.sim.hold_work().await;
    rig.start_to("1.34").await.until_step_runs(0).await;
    rig.server.stop().await;

    let (live, ended) = ("where outcome is null", "where outcome is not null");
    let step =
        |index, state| format!("steps = jsonb_set(steps, '{{{index},state}}', '\"{state}\"')");
    let cases = [
        (format!("update upgrades set outcome = null, finished_at = null {ended}"), "one_live_upgrade_per_cluster"),
        (format!("update upgrades set finished_at = now() {live}"), "outcomes_have_a_time"),
        (format!("update upgrades set outcome = 'succeeded', finished_at = now() {live}"), "nothing_goes_on_after_the_end"),
        (format!("update upgrades set outcome = 'failed' {ended}"), "only_failures_end_with_an_error"),
        (format!("update upgrades set outcome = 'cancelled' {ended}"), "cancellations_were_asked_for"),
        (format!("update upgrades set {} {live}", step(1, "running")), "one_step_runs_at_a_time"),
        (format!("update upgrades set {} {live}", step(0, "succeeded")), "succeeded_steps_have_evidence"),
        (format!(r#"update upgrades set steps = '[{{"state": "failed"}}]' {ended}"#), "successes_have_no_failed_step"),
        ("insert into intents select gen_random_uuid(), upgrade_id, token, step, before, memo from intents".into(), "one_open_intent_per_upgrade"),
        ("update intents set answer = null, answered_at = null, settlement = 'succeeded'".into(), "successes_were_seen_to_start"),
        ("update clusters set drift = 'behind'".into(), "drift_needs_a_desired_version"),
        (r#"update clusters set labels = '{"vendor": "x"}'"#.into(), "labels_leave_built_ins_alone"),
        ("update clusters set vendor = 'vultr'".into(), "clusters_need_their_account"),
        ("update tokens set roles = '{admin}'".into(), "admins_take_no_selector"),
    ];
    for (statement, constraint) in cases {
        let error =
            sqlx::raw_sql(AssertSqlSafe(&*statement)).execute(&rig.db).await.expect_err(&statement);
        assert_eq!(
            error.as_database_error().unwrap().constraint(),
            Some(constraint),
            "{statement}: {error}"
        );
    }
}

/// The workers' connections keep each plan, so one that was made on empty tables is still in use when
/// a rollout has filled them.
#[tokio::test]
async fn a_query_for_one_id_reads_no_whole_index_even_if_it_is_planned_on_empty_tables() {
    let rig = Rig::new().await;
    let mut db = rig.db.acquire().await.unwrap().detach();
    let settings = "set enable_seqscan = off; set plan_cache_mode = force_generic_plan";
    sqlx::raw_sql(settings).execute(&mut db).await.unwrap();
    let mut checked = 0;
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.sqlx")).unwrap() {
        let recorded: Value =
            serde_json::from_slice(&std::fs::read(file.unwrap().path()).unwrap()).unwrap();
        let query = text(&recorded["query"]);
        if ![" id = $1", ".id = $1"].iter().any(|it| query.contains(it)) {
            continue;
        }
        let parameters = recorded["describe"]["parameters"]["Left"].as_array().unwrap();
        let nulls = vec!["null"; parameters.len()].join(", ");
        let explain = format!(
            "prepare checked_{checked} as {query}; explain (format json) execute checked_{checked} ({nulls})"
        );
        let plan = sqlx::raw_sql(AssertSqlSafe(explain)).fetch_one(&mut db).await.unwrap();
        let plan: Value = sqlx::Row::get(&plan, 0);
        assert_eq!(whole_scans(&plan[0]["Plan"]), [""; 0], "{query}");
        checked += 1;
    }
    assert!(checked > 20, "{checked}");
}

#[tokio::test]
async fn publishing_one_event_does_not_scan_the_log_whatever_the_statistics_say() {
    let rig = Rig::new().await;
    let mut db = rig.db.acquire().await.unwrap().detach();
    rig.server.stop().await;
    let add = |count| {
        format!(
            "insert into events (type, actor, message, data) select 'a.b', '{{}}', '', '{{}}' from generate_series(1, {count})"
        )
    };
    let burst = format!("{}; analyze events; select publish_events(); {}", add(5000), add(1));
    let prepare = format!("alter table events set (autovacuum_enabled = off); {burst}");
    sqlx::raw_sql(AssertSqlSafe(prepare)).execute(&mut db).await.unwrap();

    let read = "select pg_stat_get_xact_tuples_returned('events'::regclass)
                       + pg_stat_get_xact_tuples_fetched('events_pkey'::regclass)";
    let measured = format!(
        "begin; create temp table before as {read} as n; select publish_events(); {read} - (select n from before)"
    );
    let rows = sqlx::raw_sql(AssertSqlSafe(measured)).fetch_all(&mut db).await.unwrap();
    let read: i64 = sqlx::Row::get(rows.last().unwrap(), 0);
    assert!((1..10).contains(&read), "{read}");
}

/// The tables that grow with the fleet, and that a node of this plan reads from end to end.
fn whole_scans(node: &Value) -> Vec<&str> {
    let table = node["Relation Name"].as_str().unwrap_or_default();
    let is_whole = ["Seq Scan", "Index Scan", "Index Only Scan"]
        .contains(&text(&node["Node Type"]))
        && node["Index Cond"].is_null()
        && ["clusters", "upgrades", "intents", "members", "events", "jobs"].contains(&table);
    let below = node["Plans"].as_array().into_iter().flatten().flat_map(whole_scans);
    below.chain(is_whole.then_some(table)).collect()
}
