use chrono::{DateTime, Utc};

use super::{Subject, minor};
use crate::rig::*;

fn time(value: &Value) -> DateTime<Utc> {
    text(value).parse().unwrap()
}

pub async fn a_lost_answer_is_adopted_and_not_resent(vendor: &Subject) {
    for effect in [
        json!({"kind": "drop", "applied": true}),
        json!({"kind": "status", "status": 500, "applied": true}),
        json!({"kind": "status", "status": 404, "body": "<h1>Not found</h1>", "applied": true}),
        json!({"kind": "truncate"}),
    ] {
        let rig = vendor.rig().await;
        rig.sim.lasting_fault("write", effect.clone()).await;
        vendor.arrives(&rig, &rig.start_to("1.34").await, vendor.next_minor, 1).await;
        assert_eq!(rig.sim.writes("shop").await.len(), 1 + vendor.pool_writes, "{effect}");
    }
}

pub async fn a_lost_write_is_resent_only_on_evidence_or_by_an_operator(vendor: &Subject) {
    let rig = Rig::quick_to_settle((vendor.cluster)()).await;
    rig.sim.fault("write", json!({"kind": "drop"})).await;
    let upgrade = rig.start_to("1.34").await;
    if !vendor.proves_absence {
        upgrade.needs_attention("write_unconfirmed").await;
        rig.until_polled().await;
        assert_eq!(rig.sim.writes("shop").await.len(), 1);
        rig.ask(json!({"version": "1.34"})).await.problem(409, "upgrade_in_progress");
        upgrade.resolve("resend").await.is(200);
    }
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;

    let writes = rig.sim.writes("shop").await;
    let gap = time(&writes[1]["at"]) - time(&writes[0]["at"]);
    assert!(gap.to_std().unwrap() >= rig.config.timing.settle, "resent after {gap}");
    let tokens = sqlx::query_scalar::<_, String>(
        "select token::text from intents where settlement <> 'declined' order by created_at",
    );
    let tokens = tokens.fetch_all(&rig.db).await.unwrap();
    assert_eq!(tokens[0], tokens[1]);
}

pub async fn throttling_is_a_wait(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.fault("write", json!({"kind": "status", "status": 429, "retry_after": 1})).await;
    let upgrade = rig.start_to("1.34").await;
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;

    let writes = rig.sim.writes("shop").await;
    assert!(
        (time(&writes[1]["at"]) - time(&writes[0]["at"])).num_seconds() >= 1,
        "Retry-After was ignored"
    );
    let events = rig.api.get(&format!("/v1/events?upgrade={}", upgrade.id)).await.ok();
    assert!(
        events["items"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["data"]["code"] == "vendor_throttled")
    );
}

pub async fn an_outage_is_a_wait(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.lasting_fault("read", json!({"kind": "status", "status": 503})).await;
    upgrade.waits_for("vendor_unreachable").await;
    rig.api
        .post("/v1/clusters/shop/plan", json!({"version": "1.34"}))
        .await
        .problem(502, "vendor_unreachable");

    rig.sim.clear_faults().await;
    rig.sim.let_run().await;
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;
}

pub async fn a_proxys_not_found_is_not_a_deleted_cluster(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    rig.sim.lasting_fault("read", json!({"kind": "html", "status": 404})).await;
    assert_eq!(upgrade.waits_for("vendor_unreachable").await["done"], false);
}

pub async fn rejected_credentials_wait_for_their_rotation(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    rig.sim.until_writes("shop", 1).await;
    let account = rig.sim.act(&format!("/accounts/{}/rotate", vendor.vendor()), json!({})).await;
    upgrade.waits_for("credentials_rejected").await;
    // From here on, only a wake-up makes the job due.
    rig.sql("update jobs set due_at = null, leased_until = null, epoch = epoch + 1").await;

    rig.sim.let_run().await;
    let path = format!("/v1/accounts/{}", text(&account["name"]));
    rig.api.patch(&path, json!({"credentials": account["credentials"]})).await.is(200);
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;
}

pub async fn expired_tokens_are_renewed_and_the_same_work_is_followed(vendor: &Subject) {
    let rig = Rig::new().await;
    rig.add_through(rig.sim.account_with_tokens(&vendor.vendor()).await, (vendor.cluster)()).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start_to("1.34").await;
    upgrade.until_step_runs(0).await;
    rig.until_polled().await;
    rig.sim.act(&format!("/accounts/{}/expire-tokens", vendor.vendor()), json!({})).await;
    rig.until_polled().await;

    rig.sim.let_run().await;
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;
    assert!(!rig.api.get("/v1/events").await.ok().to_string().contains("credentials_rejected"));
}

pub async fn a_refusal_is_final_after_one_call(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.lasting_fault("write", json!({"kind": "status", "status": 400})).await;
    let failed = rig.start_to("1.34").await.fails("vendor_refused").await;
    assert_eq!(failed["error"]["vendor_status"], 400);
    assert_eq!(failed["steps"][0]["state"], "failed");
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

/// If the vendor does not report failures, the upgrade needs attention at its deadline, and an
/// operator fails it.
pub async fn until_failed(vendor: &Subject, rig: &Rig, upgrade: &Upgrade) -> Value {
    if !vendor.reports_failure {
        rig.until_polled().await;
        rig.pass_the_deadline().await;
        let stuck = upgrade.until(|it| it["state"] == "needs_attention").await;
        let code = text(&stuck["error"]["code"]);
        assert!(["deadline_exceeded", "progress_unknown"].contains(&code), "{stuck:#}");
        upgrade.resolve("fail").await.is(200);
    }
    upgrade.ends("failed").await
}

pub async fn failed_work_is_never_a_success_and_a_retry_finishes_it(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.api.patch("/v1/clusters/shop", json!({"desired_version": "1.34"})).await.is(200);
    rig.sim.fault("operation", json!({"kind": "fail"})).await;
    let upgrade =
        rig.start(json!({"version": "next-minor", "expect_version": minor(vendor.start)})).await;
    until_failed(vendor, &rig, &upgrade).await;
    assert_eq!(
        rig.api.post("/v1/clusters/shop/refresh", json!({})).await.is(200)["drift"],
        "behind"
    );

    vendor.repair_unless_resumable(&rig, &Value::Null).await;
    let retried = upgrade.retry().await.ends("succeeded").await;
    assert_eq!(retried["retry_of"], *upgrade.id);
    assert_eq!(rig.sim.versions("shop").await, [vendor.next_minor; 3], "and not a minor further");
    assert_eq!(
        rig.sim.writes("shop").await.len(),
        1 + usize::from(vendor.resumes) + vendor.pool_writes
    );
    assert_eq!(rig.shop().await["drift"], "in_sync");
}

pub async fn work_that_changes_nothing_is_never_a_success(vendor: &Subject) {
    let rig = Rig::quick_to_settle((vendor.cluster)()).await;
    rig.sim.fault("operation", json!({"kind": "ignore"})).await;
    until_failed(vendor, &rig, &rig.start_to("1.34").await).await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
    assert_eq!(rig.shop().await["observed"]["control_plane"]["version"], vendor.start);
}

pub async fn overdue_work_is_watched_to_its_end(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.fault("operation", json!({"kind": "stall"})).await;
    let upgrade = rig.start_to("1.34").await;
    rig.pass_the_deadline().await;
    upgrade.needs_attention("deadline_exceeded").await;
    assert_eq!(rig.shop().await["live_upgrade"], *upgrade.id);

    rig.sim.clear_faults().await;
    vendor.arrives(&rig, &upgrade, vendor.next_minor, 1).await;
}

pub async fn work_that_ends_well_after_an_operator_gave_up_is_not_done_again(vendor: &Subject) {
    let rig = vendor.rig().await;
    rig.sim.fault("operation", json!({"kind": "stall"})).await;
    let upgrade = rig.start_to("1.34").await;
    rig.pass_the_deadline().await;
    upgrade.needs_attention("deadline_exceeded").await;
    upgrade.resolve("fail").await.is(200);
    rig.sim.clear_faults().await;
    eventually(async || rig.sim.truth("shop").await, |it| it["busy"] == false).await;

    vendor.arrives(&rig, &upgrade.retry().await, vendor.next_minor, 1).await;
    let noted = sqlx::query_scalar::<_, bool>(
        "select superseded from intents where settlement = 'abandoned'",
    );
    assert!(noted.fetch_one(&rig.db).await.unwrap(), "the vendor may forget its evidence");
}
