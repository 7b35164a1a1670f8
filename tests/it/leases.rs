//! Workers that die, freeze and race. No worker runs by itself here: each test makes the passes.

use std::time::Duration;

use tokio::task::JoinHandle;

use crate::rig::*;

async fn without_workers(cluster: Value) -> (Rig, Upgrade) {
    let rig = Rig::configured(|config| config.workers = 0).await;
    rig.add(cluster).await;
    let upgrade = rig.start_to("1.34").await;
    (rig, upgrade)
}

impl Rig {
    /// Claims the job as if its due time had come and its lease had run out, and starts a pass.
    async fn begin_pass(&self) -> JoinHandle<()> {
        self.sql("update jobs set due_at = now(), leased_until = null").await;
        let engine = self.server.engine.clone();
        let leases = engine.claim(1).await.unwrap();
        tokio::spawn(async move {
            for lease in leases {
                engine.work(lease).await;
            }
        })
    }

    async fn pass(&self) {
        self.begin_pass().await.await.unwrap();
    }

    /// A pass that is stuck in its first read of the vendor, until faults are cleared.
    async fn frozen_pass(&self) -> JoinHandle<()> {
        let reads = self.sim.reads().await;
        self.sim.fault("read", json!({"kind": "hold", "applied": true})).await;
        let pass = self.begin_pass().await;
        eventually(async || self.sim.reads().await, |now| *now > reads).await;
        pass
    }

    async fn finish(&self, upgrade: &Upgrade) -> Value {
        let step = async || {
            self.pass().await;
            upgrade.now().await
        };
        eventually(step, |it| it["done"] == true).await
    }
}

#[tokio::test]
async fn a_job_has_one_holder_until_its_lease_runs_out() {
    let (rig, upgrade) = without_workers(gke()).await;
    let claim = async || rig.server.engine.claim(10).await.unwrap().len();
    let (first, second) = tokio::join!(claim(), claim());
    assert_eq!(first + second, 1);
    upgrade.act("pause").await.is(200);
    assert_eq!(claim().await, 0, "a wake-up moves the due time, not the lease");
    rig.sql("update jobs set leased_until = now()").await;
    assert_eq!(claim().await, 1);
}

#[tokio::test]
async fn a_poll_stores_the_cluster_only_if_it_has_changed_or_its_reading_is_old() {
    let (rig, _) = without_workers(vultr()).await;
    rig.sim.hold_work().await;
    let read_at = async || {
        rig.pass().await;
        rig.shop().await["observed"]["at"].take()
    };
    rig.pass().await;
    let first = read_at().await;
    assert_eq!(read_at().await, first);

    rig.sim.advance("half").await;
    let second = read_at().await;
    assert_ne!(second, first);

    rig.sql("update clusters set observed_at = observed_at - interval '2 min'").await;
    assert!(text(&read_at().await) > text(&second));
}

#[tokio::test]
async fn only_a_lease_release_after_an_unchanged_poll_commits_asynchronously() {
    let (rig, upgrade) = without_workers(vultr()).await;
    rig.sql("create table hasty (target text, written jsonb)").await;
    rig.sql(
        "create function note() returns trigger language plpgsql
         as 'begin insert into hasty values (tg_table_name, to_jsonb(new)); return null; end'",
    )
    .await;
    for table in ["jobs", "intents", "upgrades", "events"] {
        rig.sql(&format!(
            "create trigger note after insert or update on {table} for each row
             when (current_setting('synchronous_commit') = 'off') execute function note()"
        ))
        .await;
    }
    rig.sim.hold_work().await;
    for _ in 0..3 {
        rig.pass().await;
    }
    assert_ne!(rig.count("hasty").await, 0);

    rig.sim.let_run().await;
    assert_eq!(rig.finish(&upgrade).await["state"], "succeeded");
    let others = "hasty where target <> 'jobs' or written ->> 'leased_until' is not null";
    assert_eq!(rig.count(others).await, 0);
}

#[tokio::test]
async fn a_worker_that_lost_its_lease_sends_nothing() {
    let (rig, upgrade) = without_workers(vultr()).await;
    let frozen = rig.frozen_pass().await;
    rig.sql("update jobs set leased_until = now()").await;
    assert_eq!(rig.server.engine.claim(1).await.unwrap().len(), 1);
    rig.sim.clear_faults().await;
    frozen.await.unwrap();

    assert!(rig.sim.writes("shop").await.is_empty());
    assert_eq!(upgrade.now().await["state"], "queued");
    assert!(rig.server.engine.claim(1).await.unwrap().is_empty(), "it let go of another's lease");
}

#[tokio::test]
async fn nothing_is_sent_after_a_pause_or_a_cancel_is_acknowledged() {
    for (action, state) in [("pause", "paused"), ("cancel", "cancelled")] {
        let (rig, upgrade) = without_workers(vultr()).await;
        let frozen = rig.frozen_pass().await;
        upgrade.act(action).await.is(200);
        rig.sim.clear_faults().await;
        frozen.await.unwrap();
        rig.pass().await;

        assert!(rig.sim.writes("shop").await.is_empty());
        assert_eq!(upgrade.now().await["state"], state);
    }
}

#[tokio::test]
async fn a_worker_that_dies_with_its_write_on_the_way_is_not_repeated() {
    for (cluster, writes) in [(vultr(), 1), (gke(), 3)] {
        let (rig, upgrade) = without_workers(cluster).await;
        rig.sim.fault("write", json!({"kind": "hold", "applied": true})).await;
        let dying = rig.begin_pass().await;
        rig.sim.until_writes("shop", 1).await;
        dying.abort();

        assert_eq!(rig.finish(&upgrade).await["state"], "succeeded");
        assert_eq!(rig.sim.writes("shop").await.len(), writes);
    }
}

#[tokio::test]
async fn a_write_that_never_arrived_is_watched_for_the_whole_settle_time() {
    let (rig, upgrade) = without_workers(gke()).await;
    rig.sim.fault("write", json!({"kind": "hold"})).await;
    let dying = rig.begin_pass().await;
    rig.sim.until_writes("shop", 1).await;
    dying.abort();
    for _ in 0..3 {
        rig.pass().await;
    }
    assert_eq!(upgrade.now().await["wait"]["code"], "write_unanswered");
    assert_eq!(upgrade.act("cancel").await.is(200)["done"], false, "the cluster stays reserved");

    rig.sql("update intents set created_at = now() - interval '3 minutes'").await;
    assert_eq!(rig.finish(&upgrade).await["state"], "cancelled");
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn an_answer_is_recorded_although_its_worker_has_lost_the_lease() {
    let (rig, upgrade) = without_workers(vultr()).await;
    rig.sim.hold_work().await;
    rig.sim.fault("write", json!({"kind": "hold", "applied": true})).await;
    let slow = rig.begin_pass().await;
    rig.sim.until_writes("shop", 1).await;
    rig.pass().await;
    rig.sim.clear_faults().await;
    slow.await.unwrap();

    let answer = sqlx::query_scalar::<_, Value>("select answer from intents").fetch_one(&rig.db);
    assert_eq!(answer.await.unwrap(), json!({"accepted": {"operation": null}}));
    rig.sim.let_run().await;
    assert_eq!(rig.finish(&upgrade).await["state"], "succeeded");
    assert_eq!(rig.sim.writes("shop").await.len(), 1);
}

#[tokio::test]
async fn an_end_that_is_only_inferred_takes_two_reads_a_poll_apart() {
    let rig = Rig::configured(|config| {
        (config.workers, config.timing.poll_interval) = (0, Some(Duration::from_hours(1)))
    })
    .await;
    rig.add(vultr()).await;
    let upgrade = rig.start_to("1.34").await;
    rig.pass().await;
    rig.sim.advance("end").await;
    rig.pass().await;
    rig.pass().await;
    assert_eq!(upgrade.now().await["steps"][0]["state"], "running");
    rig.sql("update intents set finished_since = finished_since - interval '1 hour'").await;
    rig.pass().await;
    assert_eq!(upgrade.now().await["steps"][0]["state"], "succeeded");
}

#[tokio::test]
async fn a_worker_that_thaws_after_its_lease_sends_nothing_although_nobody_took_over() {
    let (rig, _upgrade) = without_workers(vultr()).await;
    let frozen = rig.frozen_pass().await;
    rig.sql("update jobs set leased_until = now()").await;
    rig.sim.clear_faults().await;
    frozen.await.unwrap();
    assert!(rig.sim.writes("shop").await.is_empty());
}

#[tokio::test]
async fn one_stray_not_found_does_not_free_the_cluster() {
    let (rig, upgrade) = without_workers(vultr()).await;
    rig.pass().await;
    rig.sim.fault("read", json!({"kind": "status", "status": 404})).await;
    rig.pass().await;
    assert_eq!(upgrade.now().await["wait"]["code"], "cluster_missing");
    assert_eq!(rig.finish(&upgrade).await["state"], "succeeded");
}

#[tokio::test]
async fn a_write_that_keeps_being_rejected_backs_off() {
    let (rig, _upgrade) = without_workers(vultr()).await;
    rig.sim.fault("write", json!({"kind": "status", "status": 429})).await;
    rig.pass().await;
    rig.sql("update intents set created_at = now() - interval '1 hour'").await;
    let before = sqlx::query_scalar::<_, chrono::DateTime<chrono::Utc>>("select now()")
        .fetch_one(&rig.db)
        .await
        .unwrap();
    rig.pass().await;
    let due = sqlx::query_scalar::<_, chrono::DateTime<chrono::Utc>>("select due_at from jobs")
        .fetch_one(&rig.db)
        .await
        .unwrap();
    assert!(due >= before + rig.config.timing.poll_interval.unwrap() * 12);
}

#[tokio::test]
async fn a_slow_pass_renews_its_lease() {
    let rig = Rig::configured(|config| {
        (config.workers, config.timing.lease) = (0, Duration::from_secs(6))
    })
    .await;
    rig.add(vultr()).await;
    rig.start_to("1.34").await;
    let _slow = rig.frozen_pass().await;
    let expiry = async || {
        sqlx::query_scalar::<_, String>("select leased_until::text from jobs")
            .fetch_one(&rig.db)
            .await
            .unwrap()
    };
    let first = expiry().await;
    eventually(expiry, |later| *later > first).await;
}

#[tokio::test]
async fn replicas_accept_one_upgrade_for_a_cluster_and_make_each_write_once() {
    let rig = Rig::with_cluster(gke()).await;
    rig.sim.hold_work().await;
    let replica = rig.replica(|_| {}).await.unwrap();
    let apis = [rig.api.clone(), admin_of(&replica)];
    let asks = apis
        .iter()
        .cycle()
        .take(8)
        .map(|api| api.post("/v1/clusters/shop/upgrades", json!({"version": "1.35"})));
    let (mut accepted, refused): (Vec<_>, Vec<_>) = futures_util::future::join_all(asks)
        .await
        .into_iter()
        .partition(|reply| reply.status == 202);

    assert_eq!(accepted.len(), 1);
    let upgrade = Upgrade::accepted(&apis[1], accepted.remove(0));
    for reply in refused {
        assert_eq!(reply.problem(409, "upgrade_in_progress")["upgrade_id"], *upgrade.id);
    }
    rig.sim.let_run().await;
    upgrade.ends("succeeded").await;
    assert_eq!(rig.sim.writes("shop").await.len(), 4);
}

#[tokio::test]
async fn a_process_that_is_stopping_begins_no_write() {
    let (rig, _upgrade) = without_workers(vultr()).await;
    let slow = rig.frozen_pass().await;
    let Rig { server, sim, db, .. } = rig;
    server.begin_to_stop();
    sim.clear_faults().await;
    slow.await.unwrap();
    assert!(sim.writes("shop").await.is_empty());
    let is_free =
        sqlx::query_scalar::<_, bool>("select leased_until is null and due_at <= now() from jobs");
    assert!(is_free.fetch_one(&db).await.unwrap(), "another replica can take the job at once");
}
