use crate::rig::*;

#[tokio::test]
async fn an_upgrades_events_are_in_order_across_pages() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.hold_work().await;
    let upgrade = rig.start(json!({"version": "1.34", "scope": "control_plane"})).await;
    upgrade.until(|it| it["steps"][0]["operation"].is_string()).await;
    rig.sim.let_run().await;
    upgrade.ends("succeeded").await;

    let (mut story, mut cursor) = (Vec::new(), json!(""));
    while let Some(after) = cursor.as_str() {
        let mut page = rig
            .api
            .get(&format!("/v1/events?upgrade={}&limit=4&cursor={after}", upgrade.id))
            .await
            .is(200);
        let events = page["items"].as_array().unwrap().iter();
        story.extend(
            events.map(|it| format!("{} by {}", text(&it["type"]), text(&it["actor"]["name"]))),
        );
        cursor = page["next_cursor"].take();
    }
    let expected = [
        "upgrade.created by admin",
        "upgrade.running by kratchet",
        "step.started by kratchet",
        "step.accepted by kratchet",
        "step.succeeded by kratchet",
        "upgrade.succeeded by kratchet",
    ];
    assert_eq!(story, expected);
}

#[tokio::test]
async fn a_cursor_does_not_skip_an_event_that_began_earlier_and_committed_later() {
    let rig = Rig::new().await;
    let mut slow = rig.db.begin().await.unwrap();
    let insert = r#"insert into events (type, actor, message, data) values ('slow', '{"kind": "system", "name": "test"}', '', '{}')"#;
    sqlx::query(insert).execute(&mut *slow).await.unwrap();
    rig.token(json!({"name": "ci", "roles": ["viewer"]})).await;

    let seen = rig.api.get("/v1/events").await.is(200);
    assert_eq!(column(&seen["items"], "type"), ["token.created"]);
    slow.commit().await.unwrap();
    let rest =
        rig.api.get(&format!("/v1/events?cursor={}", text(&seen["items"][0]["id"]))).await.is(200);
    assert_eq!(column(&rest["items"], "type"), ["slow"]);
}

#[tokio::test]
async fn only_admins_see_the_events_of_accounts_and_tokens() {
    let rig = Rig::with_cluster(vultr()).await;
    let viewer = rig.token(json!({"name": "ci", "roles": ["viewer"]})).await;
    let types = async |api: &Http| column(&api.get("/v1/events").await.is(200)["items"], "type");
    assert_eq!(types(&rig.api).await, ["account.created", "cluster.registered", "token.created"]);
    assert_eq!(types(&viewer).await, ["cluster.registered"]);
}
