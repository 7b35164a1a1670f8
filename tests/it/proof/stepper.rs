//! A rig in which nothing happens by itself.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use kratchet::engine::{Boundary, Engine, Timing};
use tokio::{sync::Notify, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::rig::*;

pub const LEASE: u64 = 20;

/// Kratchet takes every time from the database, so shadowing these two functions moves its clock.
const CLOCK: &str = "
    create table clock as select interval '0' as ahead;
    create function now() returns timestamptz stable language plpgsql
        as 'begin return pg_catalog.now() + (select ahead from public.clock); end';
    create function clock_timestamp() returns timestamptz language plpgsql
        as 'begin return pg_catalog.clock_timestamp() + (select ahead from public.clock); end'";
const SEARCH_PATH: &str = "
    do $$ begin
        execute format('alter database %I set search_path = public, pg_catalog', current_database());
    end $$";

pub struct Stepper(pub Rig);

/// A worker that has stopped in the middle of its pass.
pub struct Stopped {
    pass: JoinHandle<()>,
    thaw: CancellationToken,
}

impl Stopped {
    pub async fn thaw(self) {
        self.thaw.cancel();
        self.pass.await.unwrap();
    }

    pub async fn kill(self) {
        self.pass.abort();
        let _ = self.pass.await;
    }
}

impl std::ops::Deref for Stepper {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.0
    }
}

impl Stepper {
    pub async fn new() -> Self {
        static WITH_CLOCK: Template = Template::new(CLOCK, SEARCH_PATH);
        let rig = Rig::on(WITH_CLOCK.copy().await, Sim::start().await, |config| {
            config.workers = 0;
            config.timing = Timing {
                poll_interval: Some(Duration::from_secs(10)),
                lease: Duration::from_secs(LEASE),
                settle: Duration::from_mins(3),
                refresh: None,
            };
        });
        let rig = rig.await;
        rig.sim.hold_work().await;
        Self(rig)
    }

    /// The simulator delays a new EKS update by its own clock, which does not jump with ours.
    pub async fn add(&self, mut cluster: Value) -> Value {
        if cluster["vendor"] == "eks" {
            cluster["switches"]["update_appears"] = json!("at_once");
        }
        self.0.add(cluster).await
    }

    pub async fn wait(&self, seconds: u64) {
        self.change_clock(&format!("ahead + interval '{seconds} seconds'")).await;
    }

    /// Sets the clock's offset to an SQL expression. The heartbeat moves with it, as if the service
    /// had been up throughout.
    pub async fn change_clock(&self, offset: &str) {
        self.sql(&format!(
            "update clock set ahead = {offset};
             update heartbeat set at = now(), written_by = pg_current_xact_id()::xid where xmin = written_by"
        ))
        .await;
    }

    /// Copies every table's rows aside. `tests/processes` does this with the real pg_dump.
    pub async fn back_up(&self) {
        // The schema and its tables are kept, because dropping them discards every cached query plan.
        self.sql("create schema if not exists backup").await;
        self.for_each_table(
            "if to_regclass(format('backup.%I', name)) is null then
                 execute format('create table backup.%I as select %s from %I', name, columns, name);
             else
                 execute format('with old as (delete from backup.%I) insert into backup.%I select %s from %I', name, name, columns, name);
             end if",
        )
        .await;
    }

    pub async fn restore(&self) {
        self.for_each_table(
            "execute format('delete from %I', name);
             execute format('insert into %I (%s) select * from backup.%I', name, columns, name)",
        )
        .await;
    }

    /// Restores the backup. The events are kept, because a failed run prints them.
    async fn for_each_table(&self, statements: &str) {
        self.sql(&format!(
            "do $$ declare name text; columns text; begin
                 set local session_replication_role = replica;
                 for name, columns in
                     select relname, string_agg(quote_ident(attname), ', ' order by attnum)
                     from pg_class c join pg_attribute on attrelid = c.oid
                     where relnamespace = 'public'::regnamespace and relkind = 'r' and attnum > 0
                       and not attisdropped and attgenerated = '' and attidentity = ''
                       and relname not in ('clock', 'events', 'deliveries', '_sqlx_migrations')
                     group by relname order by relname <> 'heartbeat'
                 loop {statements}; end loop;
             end $$"
        ))
        .await;
    }

    /// Makes a pass on a job that is due, if there is one. The worker stops at `boundary`, or when
    /// `is_stuck` resolves.
    pub async fn pass(
        &self,
        boundary: Option<Boundary>,
        is_stuck: impl Future<Output = ()>,
    ) -> Option<Stopped> {
        pass_on(&self.server.engine, boundary, is_stuck).await
    }

    pub async fn whole_pass(&self) {
        self.pass(None, std::future::pending()).await;
    }

    /// Makes every pass that is due, while no time passes and the vendor's work stands still.
    pub async fn catch_up(&self) {
        for _ in 0..500 {
            let Some(job) = self.server.engine.claim(1).await.unwrap().pop() else { return };
            self.server.engine.work(job).await;
        }
        panic!("the jobs never come to rest");
    }

    /// Compares the counts that the database keeps with the rows that they count.
    pub async fn assert_counts_are_right(&self) {
        let members = "(select from (
            select m.rollout_id, stage, member_state(phase, u) as state, 1 as members
            from members m left join upgrades u on u.id = upgrade_id
            union all select rollout_id, stage, usual_state(standing), -members from member_counts
            union all select rollout_id, stage, usual_state(standing), 1 from exceptional_members
            union all select rollout_id, stage, state, -1 from exceptional_members) it
            group by rollout_id, stage, state having sum(members) <> 0) wrong";
        assert_eq!(self.count(members).await, 0, "the counts of members are wrong");
        let (kept, counted) = ("/v1/summary", "/v1/summary?selector=vendor");
        assert_eq!(self.api.get(kept).await.is(200), self.api.get(counted).await.is(200));
    }

    /// Ends the vendor's work, and lets one poll go by.
    pub async fn one_step(&self) {
        self.catch_up().await;
        self.sim.advance("end").await;
        self.wait(15).await;
        self.catch_up().await;
    }

    /// Runs until no write is outstanding.
    pub async fn run(&self) {
        self.catch_up().await;
        for _ in 0..100 {
            if self.count("intents where settlement is null").await == 0 {
                return;
            }
            self.one_step().await;
        }
        panic!("the writes never end");
    }
}

/// [`Stepper::pass`], on any replica's engine.
pub async fn pass_on(
    engine: &Engine,
    boundary: Option<Boundary>,
    is_stuck: impl Future<Output = ()>,
) -> Option<Stopped> {
    let (reached, thaw) = (Arc::new(Notify::new()), CancellationToken::new());
    let (signal, gate) = (reached.clone(), thaw.clone());
    let engine = engine.halting(move |_, here| {
        if Some(here) == boundary {
            signal.notify_one();
            gate.clone().cancelled_owned().boxed()
        } else {
            async {}.boxed()
        }
    });
    let job = engine.claim(1).await.unwrap().pop()?;
    let mut pass = tokio::spawn(async move { engine.work(job).await });
    tokio::select! {
        ended = &mut pass => {
            ended.unwrap();
            return None;
        }
        () = reached.notified() => {}
        () = is_stuck => {}
    }
    Some(Stopped { pass, thaw })
}
