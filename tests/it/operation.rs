//! Production behaviour: rate limits across replicas, fairness between accounts, request limits,
//! pruning, panics and shutdown.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::{FutureExt, future::join_all};
use kratchet::engine::Boundary;

use crate::{proof::stepper::Stepper, rig::*};

async fn read_times(rig: &Rig) -> Vec<DateTime<Utc>> {
    let reads = rig.sim.http.get("/_sim/reads").await.ok();
    column(&reads, "at").iter().map(|it| it.parse().unwrap()).collect()
}

#[tokio::test]
async fn replicas_share_one_quota() {
    let rig = Rig::new().await;
    rig.add_through(with(rig.sim.account("vultr").await, json!({"rate_limit": 5})), vultr()).await;
    let replicas = [rig.replica(|_| {}).await.unwrap(), rig.replica(|_| {}).await.unwrap()];
    let apis = [rig.api.clone(), admin_of(&replicas[0]), admin_of(&replicas[1])];
    let (began, before) = (Utc::now(), read_times(&rig).await.len());
    let refreshes =
        apis.iter().cycle().take(12).map(|api| api.post("/v1/clusters/shop/refresh", json!({})));
    for reply in join_all(refreshes).await {
        reply.is(200);
    }
    // A slow machine can only make a call later.
    for (turn, at) in read_times(&rig).await[before..].iter().enumerate() {
        assert!(
            (*at - began).num_milliseconds() + 5 >= 200 * turn as i64,
            "call {turn} came at {at}"
        );
    }
}

#[tokio::test]
async fn accounts_of_one_project_share_its_quota_and_a_full_queue_is_refused() {
    let rig = Rig::new().await;
    let account = with(rig.sim.account("ovh").await, json!({"rate_limit": null}));
    rig.api.post("/v1/accounts", account.clone()).await.is(201);
    rig.sql("update quotas set free_at = now() + interval '1 hour'").await;
    let twin = rig.api.post("/v1/accounts", with(account, json!({"name": "twin"}))).await;
    mentions(&twin.problem(503, "vendor_throttled")["detail"], "rate limit");
}

#[tokio::test]
async fn a_retry_after_holds_the_account_on_every_replica_and_no_other_account() {
    let rig = Rig::new().await;
    let account = with(rig.sim.account("vultr").await, json!({"rate_limit": null}));
    rig.add_through(account.clone(), vultr()).await;
    rig.add_through(
        with(account, json!({"name": "other"})),
        with(vultr(), json!({"name": "blog"})),
    )
    .await;
    rig.sim.fault("read", json!({"kind": "status", "status": 429, "retry_after": 3000})).await;
    rig.api.post("/v1/clusters/shop/refresh", json!({})).await.problem(503, "vendor_throttled");

    let (replica, reads) = (rig.replica(|_| {}).await.unwrap(), rig.sim.reads().await);
    let refused = admin_of(&replica).post("/v1/clusters/shop/refresh", json!({})).await;
    assert!(refused.header("retry-after").parse::<u32>().unwrap() > 2000);
    refused.problem(503, "vendor_throttled");
    assert_eq!(rig.sim.reads().await, reads);
    rig.start_on("blog", json!({"version": "1.34"})).await.ends("succeeded").await;
}

#[tokio::test]
async fn an_account_whose_calls_hang_leaves_workers_for_the_others() {
    let rig = Rig::configured(|config| config.workers = 0).await;
    for name in ["a", "b", "c", "d", "e", "f"] {
        rig.add(with(vultr(), json!({"name": name}))).await;
        rig.start_on(name, json!({"version": "1.34"})).await;
    }
    rig.add(gke()).await;
    let upgrade = rig.start_to("1.34").await;
    let hang =
        json!({"on": "read", "times": null, "path_contains": "/v2/", "effect": {"kind": "hold"}});
    rig.sim.act("/faults", hang).await;

    let _replica = rig.replica(|config| config.workers = 4).await.unwrap();
    upgrade.ends("succeeded").await;
    let hanging = rig.count("jobs where leased_until is not null").await;
    assert!(hanging <= 2, "{hanging} of 4 workers");
}

#[tokio::test]
async fn a_panic_in_one_pass_is_reported_and_harms_no_other_job() {
    let rig = Rig::configured(|config| config.workers = 0).await;
    rig.add(vultr()).await;
    rig.add(with(vultr(), json!({"name": "blog"}))).await;
    let (cursed, other) =
        (rig.start_to("1.34").await, rig.start_on("blog", json!({"version": "1.34"})).await);
    let id = cursed.id.clone();
    let engine = rig.server.engine.halting(move |upgrade, _| {
        assert_ne!(upgrade.to_string(), id, "a panic on purpose");
        async {}.boxed()
    });
    let faulty = tokio::spawn(engine.run(1));
    cursed.needs_attention("internal_error").await;
    other.ends("succeeded").await;

    faulty.abort();
    let _fixed = rig.replica(|config| config.workers = 2).await.unwrap();
    rig.sql("update jobs set leased_until = null").await;
    cursed.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn a_write_that_has_not_left_when_the_process_stops_is_taken_back() {
    let rig = Rig::configured(|config| config.workers = 0).await;
    rig.add(ovh()).await;
    let upgrade = rig.start_to("1.34").await;
    let (stopping, sim) = (rig.replica(|_| {}).await.unwrap(), rig.sim.http.clone());
    // The last read before the write hangs.
    let engine = stopping.engine.halting(move |_, boundary| {
        let (sim, hang) = (sim.clone(), json!({"on": "read", "effect": {"kind": "hold"}}));
        async move {
            if boundary == Boundary::AfterIntent {
                sim.post("/_sim/faults", hang).await.ok();
            }
        }
        .boxed()
    });
    let workers = tokio::spawn(engine.run(1));
    eventually(async || rig.sim.held().await, |held| *held == 1).await;
    stopping.begin_to_stop();
    workers.await.unwrap();
    assert_eq!(rig.count("jobs where leased_until is null").await, 1);

    let _successor = rig.replica(|config| config.workers = 2).await.unwrap();
    upgrade.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn a_full_replica_refuses_at_once_and_waiters_do_not_fill_it() {
    let rig = Rig::configured(|config| config.limits.at_once = 1).await;
    rig.add(vultr()).await;
    let path = format!("{}?wait=5m", rig.start_held().await.path());
    let waiters = [rig.api.get(&path).boxed(), rig.api.get(&path).boxed()];
    let (refused, _, _still_waiting) = futures_util::future::select_all(waiters).await;
    refused.problem(503, "overloaded");

    rig.sim.fault("read", json!({"kind": "hold", "applied": true})).await;
    let meanwhile = async {
        eventually(async || rig.sim.held().await, |held| *held == 1).await;
        let refused = rig.api.get("/v1/clusters").await;
        assert_eq!(refused.header("retry-after"), "1");
        refused.problem(503, "overloaded");
        rig.api.get("/readyz").await.is(200);
        rig.sim.clear_faults().await;
    };
    tokio::join!(rig.api.post("/v1/clusters/shop/refresh", json!({})), meanwhile).0.is(200);
}

#[tokio::test]
async fn a_request_that_takes_too_long_is_given_up_and_stores_nothing() {
    let rig = Rig::with_cluster(vultr()).await;
    let replica =
        rig.replica(|config| config.limits.time = Duration::from_millis(300)).await.unwrap();
    rig.sim.lasting_fault("read", json!({"kind": "hold"})).await;
    let reply =
        admin_of(&replica).post("/v1/clusters/shop/upgrades", json!({"version": "1.34"})).await;
    reply.problem(503, "request_timeout");
    assert_eq!(rig.count("upgrades").await, 0);
}

#[tokio::test]
async fn old_events_and_keys_are_pruned_and_a_live_upgrade_keeps_its_own() {
    let rig = Rig::with_cluster(vultr()).await;
    let live = rig.start_held().await;
    rig.sql("update events set at = now() - interval '91 days'; update idempotency_keys set created_at = now() - interval '31 days'").await;
    rig.api
        .with("idempotency-key", "new")
        .post("/v1/tokens", json!({"name": "new", "roles": ["viewer"]}))
        .await
        .is(201);
    // The first read of an event locks it to give it a position, and pruning leaves a locked row
    // for its next run, an hour later. So that read has to end before the pruning starts.
    rig.api.get("/v1/events").await.ok();

    let _replica = rig
        .replica(|config| config.event_retention = Some(Duration::from_hours(24 * 90)))
        .await
        .unwrap();
    let trail = async || rig.api.get("/v1/events").await.ok()["items"].take();
    let left = eventually(trail, |events| events[0]["upgrade"] == *live.id).await;
    assert_eq!(column(&left, "type"), ["upgrade.created", "upgrade.waiting", "token.created"]);
    assert_eq!(
        (
            rig.count("idempotency_keys").await,
            rig.count("idempotency_keys where key = 'new'").await
        ),
        (1, 1)
    );
}

#[tokio::test]
async fn other_work_that_never_ends_needs_attention_and_is_still_waited_for() {
    let rig = Stepper::new().await;
    rig.add(gke()).await;
    rig.sim.act("/clusters/shop/operations", json!({"kind": "repair"})).await;
    let upgrade = rig.start_to("1.34").await;
    let after = async |seconds| {
        rig.wait(seconds).await;
        rig.whole_pass().await;
        upgrade.now().await
    };
    assert_eq!(after(0).await["wait"]["code"], "vendor_busy");
    assert_eq!(after(3600).await["wait"]["code"], "vendor_busy");
    rig.sim.fault("read", json!({"kind": "status", "status": 503})).await;
    assert_eq!(after(48 * 3600).await["wait"]["code"], "vendor_unreachable");
    assert_eq!(after(600).await["wait"]["code"], "vendor_busy");
    assert_eq!(after(60).await["error"]["code"], "busy_too_long");
    assert_eq!(after(60).await["error"]["code"], "busy_too_long");
    rig.sim.advance("end").await;
    assert_eq!(after(60).await["state"], "running");
}

#[tokio::test]
async fn a_write_that_is_declined_as_busy_for_ever_fails_with_the_vendors_message() {
    let rig = Stepper::new().await;
    rig.add(aks()).await;
    let body = json!({"code": "EtagMismatch", "message": "Another operation won"});
    rig.sim.lasting_fault("write", json!({"kind": "status", "status": 409, "body": body})).await;
    let upgrade = rig.start_to("1.34").await;
    for seconds in [0, 0, 48 * 3600, 0] {
        assert_eq!(upgrade.now().await["done"], false);
        rig.wait(seconds).await;
        rig.whole_pass().await;
    }
    assert_eq!(upgrade.now().await["error"]["vendor_message"], body["message"]);
}

#[tokio::test]
async fn a_pass_that_cannot_be_stored_says_so() {
    let rig = Stepper::new().await;
    rig.add(gke()).await;
    let upgrade = rig.start_to("1.34").await;
    rig.sql("alter table intents add constraint on_purpose check (false)").await;
    rig.whole_pass().await;
    assert_eq!(upgrade.now().await["error"]["code"], "internal_error");
    assert!(rig.sim.writes("shop").await.is_empty());
}

#[tokio::test]
async fn requests_that_hang_on_one_account_leave_room_for_the_others() {
    let rig = Rig::with_cluster(vultr()).await;
    rig.add(with(gke(), json!({"name": "blog"}))).await;
    let hang = json!({"on": "read", "times": null, "cluster": "shop", "effect": {"kind": "hold"}});
    rig.sim.act("/faults", hang).await;
    let refreshes = (0..129).map(|_| rig.api.post("/v1/clusters/shop/refresh", json!({})).boxed());
    let (first, _, _hanging) = futures_util::future::select_all(refreshes).await;
    first.problem(503, "vendor_throttled");
    rig.api.post("/v1/clusters/blog/refresh", json!({})).await.is(200);
}
