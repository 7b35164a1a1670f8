//! Rollouts with more members than a pass reads, or than a request copies. Most members are copies of
//! one cluster's rows, so only the rollouts' own jobs are run.

use super::*;

impl Stepper {
    /// Adds `copy-00001` and so on, which are like `dev-a` and come before it by name.
    async fn copy_clusters(&self, count: u32) {
        self.sql(&format!(
            "insert into clusters (id, name, account, vendor, vendor_ref, labels, observed, observed_at)
             select gen_random_uuid(), 'copy-' || lpad(n::text, 5, '0'), account, vendor, vendor_ref, labels,
                    observed || jsonb_build_object('identity', n::text), observed_at
             from clusters, generate_series(1, {count}) n where name = 'dev-a'"
        ))
        .await;
    }

    /// Adds copies of `dev-a` to the fleet, and to the plans that it is in.
    async fn copy_members(&self, count: u32) {
        self.copy_clusters(count).await;
        self.sql(
            "insert into plan_members (plan_id, cluster_id, name, account, place, stage, phase, plan, checks, before)
             select plan_id, c.id, c.name, c.account, place, stage, phase, plan, checks, observed
             from plan_members m, clusters c where m.name = 'dev-a' and c.name like 'copy-%'",
        )
        .await;
    }

    /// Starts a rollout of the fleet and of `copies` copies of `dev-a`.
    async fn roll_out_with_copies(&self, order: Value, copies: u32) -> Rollout {
        let plan = self.ask_for_plan(order).await;
        self.catch_up().await;
        self.copy_members(copies).await;
        Rollout::accepted(&self.api, self.start_plan(&plan).await)
    }

    async fn catch_up_rollouts(&self) {
        for _ in 0..100 {
            self.sql("update jobs set due_at = null where kind = 'upgrade'").await;
            let Some(job) = self.server.engine.claim(1).await.unwrap().pop() else { return };
            self.server.engine.work(job).await;
        }
        panic!("the rollouts never come to rest");
    }

    /// Sets columns of the live upgrades of the clusters that `names` matches, as their passes would.
    async fn change_upgrades(&self, names: &str, change: &str) {
        self.sql(&format!(
            "update upgrades set started_at = now(), {change}
             where outcome is null and cluster_id in (select id from clusters where name ~ '{names}');
             update jobs set due_at = now() where kind = 'rollout'"
        ))
        .await;
    }
}

const SUCCEED: &str = "outcome = 'succeeded', finished_at = now(), steps = '[]'";
const FAIL: &str = r#"outcome = 'failed', finished_at = now(), steps = '[]',
                      error = '{"code": "operation_failed", "message": "It broke"}'"#;

/// The first stage's counts, without those that are zero.
async fn counts(rollout: &Rollout) -> Value {
    let mut counts = rollout.now().await["stages"][0]["counts"].take();
    counts.as_object_mut().unwrap().retain(|_, count| *count != 0);
    counts
}

#[tokio::test]
async fn a_stored_plan_lists_a_thousand_members_that_are_past_support_and_counts_the_rest() {
    let rig = fleet("").await;
    let past = json!({"support_ends": ["2020-01-10", "2020-11-10"]});
    rig.add(with(cluster("dev-a", json!({"env": "dev"})), past)).await;
    let plan = rig.ask_for_plan(order(json!(null))).await;
    rig.catch_up().await;
    rig.copy_members(1100).await;
    rig.sql("update clusters set vendor_support = (select vendor_support from clusters where name = 'dev-a')").await;

    // A token that sees only some of the members has the summary made again for those.
    rig.sql("update clusters set labels = '{}' where name = 'copy-00001'").await;
    let dev = rig.token(json!({"name": "dev", "roles": ["viewer"], "selector": "env=dev"})).await;
    let forecast = dev.get(&plan).await.is(200)["forecast"].take();
    assert_eq!(forecast["past_support"].as_array().unwrap().len(), 1000);
    assert_eq!(forecast["more_past_support"], 100);
}

#[tokio::test]
async fn a_large_plan_is_accepted_before_it_is_copied_and_nobody_sees_a_part_of_it() {
    let rig = fleet("dev-a prod-a").await;
    let prod =
        rig.token(json!({"name": "prod", "roles": ["viewer"], "selector": "env=prod"})).await;
    let rollout = rig.roll_out_with_copies(order(json!(null)), 4500).await;
    assert_eq!(rig.count("members").await, 2000);
    assert_eq!(counts(&rollout).await, json!({"pending": 4502}));

    // Its one member is the last to be copied.
    assert_eq!(counts(&rollout.as_seen_by(&prod)).await, json!({"pending": 1}));
    assert_eq!(rig.count("members").await, 4502);
    let seen = prod.get("/v1/events?type=rollout.created").await.is(200);
    assert_eq!(column(&seen["items"], "rollout"), [rollout.id.as_str()]);
    rig.assert_counts_are_right().await;
}

#[tokio::test]
async fn a_cancel_reaches_every_member_of_a_rollout_that_is_still_being_copied() {
    let rig = fleet("dev-a").await;
    let rollout = rig.roll_out_with_copies(order(json!(null)), 4500).await;
    rollout.act("cancel").await.is(200);
    rig.catch_up().await;
    rollout.ends("cancelled").await;
    assert_eq!(counts(&rollout).await, json!({"cancelled": 4501}));
    assert_eq!(rig.count("upgrades").await, 0);
    let types = rig.event_types("type=rollout.*").await;
    assert_eq!(types, ["rollout.created", "rollout.cancel_requested", "rollout.cancelled"]);
}

#[tokio::test]
async fn limits_and_messages_count_the_members_that_a_pass_does_not_read() {
    let rig = fleet("dev-a").await;
    let stages = json!([{"name": "all", "max_parallel": "25%", "max_failures": 119}]);
    let rollout = rig.roll_out_with_copies(order(stages), 999).await;
    rig.catch_up_rollouts().await;
    assert_eq!(counts(&rollout).await, json!({"pending": 750, "queued": 250}));

    rig.change_upgrades(".", "wait = null").await;
    rig.change_upgrades("copy-0000", SUCCEED).await;
    assert_eq!(counts(&rollout).await, json!({"pending": 750, "running": 241, "succeeded": 9}));
    rig.catch_up_rollouts().await;
    assert_eq!(
        counts(&rollout).await,
        json!({"pending": 741, "queued": 9, "running": 241, "succeeded": 9})
    );

    rig.change_upgrades("copy-00(1..|2[01].)", FAIL).await;
    for _ in ["before the pass has stored those ends", "after"] {
        rig.change_upgrades("none", "wait = null").await;
        rig.catch_up_rollouts().await;
        let error = rollout.needs_attention("failure_budget_exceeded").await["error"].take();
        mentions(&error["message"], "the count of failures is 120. copy-00100 failed");
        mentions(
            &error["message"],
            "copy-00102 failed (operation_failed): It broke. See the rollout's members for 117 more.",
        );
    }
    rollout.post("resume", json!({"max_failures": 119})).await.is(409);
    assert_eq!(counts(&rollout).await["pending"], 741);
    let failed = rollout.read("members?state=failed&limit=1000").await;
    assert_eq!(column(&failed["items"], "cluster").len(), 120);
    rig.assert_counts_are_right().await;
}

#[tokio::test]
async fn a_rollout_with_more_to_start_goes_ahead_of_the_jobs_that_came_due_after_it() {
    let rig = fleet("dev-a").await;
    let stages = json!([{"name": "all", "max_parallel": 350}]);
    rig.roll_out_with_copies(order(stages), 999).await;

    // The upgrades that each pass creates are due at once, so they would run before the next pass.
    for started in [100, 200, 300, 350] {
        rig.whole_pass().await;
        assert_eq!(rig.count("upgrades").await, started);
    }
}

#[tokio::test]
async fn a_member_at_the_back_of_the_queue_starts_while_all_before_it_are_held() {
    let rig = fleet("dev-a prod-a").await;
    rig.freeze("env=dev").await;
    let stages = json!([{"name": "all", "max_parallel": 5}]);
    let rollout = rig.roll_out_with_copies(order(stages), 600).await;
    rig.run().await;
    assert_eq!(counts(&rollout).await, json!({"pending": 601, "succeeded": 1}));
    assert_eq!(state_and_code(&rollout).await, "waiting frozen");
}

#[tokio::test]
async fn a_protection_of_the_last_member_lets_its_stage_be_approved() {
    let rig = fleet("dev-a prod-a").await;
    rig.put("protections/prod", json!({"selector": "env=prod"})).await;
    let rollout = rig.roll_out_with_copies(order(json!([{"name": "all"}])), 600).await;
    rollout.as_seen_by(&rig.approver().await).act("stages/all/approve").await.is(200);
}

#[tokio::test]
async fn a_pair_is_kept_apart_however_many_members_are_running() {
    let rig = fleet("dev-a").await;
    let stages = json!([{"name": "all", "max_parallel": 1000, "one_at_a_time_by": "env"}]);
    let rollout = rig.roll_out_with_copies(order(stages), 600).await;
    rig.sql("update clusters set labels = jsonb_build_object('env', (right(name, 5)::int % 250)::text) where name like 'copy-%'")
        .await;
    rig.catch_up_rollouts().await;
    rig.change_upgrades(".", "wait = null").await;
    rig.catch_up_rollouts().await;
    assert_eq!(counts(&rollout).await, json!({"pending": 350, "running": 251}));
}

#[tokio::test]
async fn a_freeze_does_not_wait_for_a_rollouts_pass() {
    let rig = fleet("dev-a").await;
    let rollout = rig.roll_out(order(json!(null))).await;
    let mut lock = rig.db.begin().await.unwrap();
    sqlx::raw_sql("select from clusters for no key update").execute(&mut *lock).await.unwrap();
    let freeze = async {
        let waiting =
            "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        eventually(async || rig.count(waiting).await, |count| *count == 1).await;
        rig.freeze("*").await;
        lock.rollback().await.unwrap();
    };
    tokio::join!(rig.whole_pass(), freeze);
    rig.catch_up().await;
    assert_eq!(state_and_code(&rollout).await, "waiting frozen");
    assert_eq!(rig.writes().await, 0);
}

#[tokio::test]
async fn a_selector_shows_the_same_events_whether_it_matches_few_clusters_or_many() {
    let rig = fleet("dev-a dev-b prod-a").await;
    rig.roll_out(two_stages(json!({"max_parallel": 2}), json!({}))).await;
    rig.run().await;
    let dev = rig.token(json!({"name": "dev", "roles": ["viewer"], "selector": "env=dev"})).await;
    let read = async || {
        let mut lists = Vec::new();
        for query in ["", "&type=rollout.*", "&type=upgrade.succeeded"] {
            let (mut all, mut cursor) = (Vec::new(), String::new());
            loop {
                let page = dev.get(&format!("/v1/events?limit=3{query}{cursor}")).await.is(200);
                all.extend(page["items"].as_array().unwrap().clone());
                let Some(next) = page["next_cursor"].as_str() else { break };
                cursor = format!("&cursor={next}");
            }
            lists.push(Value::from(all));
        }
        lists
    };
    let among_few = read().await;
    assert_eq!(column(&among_few[2], "cluster").len(), 2);
    assert!(column(&among_few[1], "type").contains(&"rollout.succeeded".to_owned()));
    rig.copy_clusters(300).await;
    assert_eq!(read().await, among_few);
}

#[tokio::test]
async fn the_summary_follows_every_change_and_is_the_same_once_folded() {
    let rig = fleet("dev-a dev-b prod-a").await;
    rig.copy_clusters(50).await;
    rig.start_on("prod-a", json!({"version": "1.34"})).await;
    rig.run().await;
    rig.api.delete("/v1/clusters/dev-b").await.is(204);
    let summary = rig.api.get("/v1/summary").await.is(200);
    assert_eq!(summary["by_version"], json!({"1.33": 51, "1.34": 1}));
    rig.assert_counts_are_right().await;

    eventually(async || rig.count("cluster_counts where not is_folded").await, |it| *it == 0).await;
    assert!(rig.count("cluster_counts").await <= 3);
    assert_eq!(rig.api.get("/v1/summary").await.is(200), summary);
}
