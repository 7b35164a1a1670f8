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
