//! Playing one schedule, with every write judged as soon as it is made.

use std::{collections::BTreeSet, future::pending, time::Duration};

use kratchet::{engine::Boundary, server::Server};

use super::{
    limiter,
    referee::Referee,
    schedule::{Action, Schedule},
    trouble::{POOL, Throttle, Trouble},
};
use crate::{
    proof::{
        seeds::Ending,
        stepper::{Stepper, pass_on},
    },
    rig::*,
};

const ROUNDS_TO_END: usize = 80;
/// More vendor calls than any pass makes.
const MOST_CALLS: u32 = 60;
/// For a request that plans, and cannot finish while a member is throttled.
const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Run<'a> {
    rig: &'a Stepper,
    schedule: &'a Schedule,
    referee: Referee<'a>,
    /// The replica that makes the passes.
    worker: Server,
    rollout: Option<Rollout>,
}

impl<'a> Run<'a> {
    pub async fn play(rig: &'a Stepper, schedule: &'a Schedule) -> Ending {
        limiter::install(rig).await;
        register(rig, schedule).await;
        let mut run = Self {
            rig,
            schedule,
            referee: Referee::new(&rig.sim, &schedule.members),
            worker: rig.replica(|_| {}).await.unwrap(),
            rollout: None,
        };
        for action in &schedule.before_planning {
            run.take(action).await;
        }
        run.rollout = Some(start(rig, schedule).await);
        for action in &schedule.actions {
            run.take(action).await;
            rig.assert_counts_are_right().await;
        }
        run.run_to_the_end().await;
        run.finish().await
    }

    fn rollout(&self) -> &Rollout {
        self.rollout.as_ref().expect("nothing is steered before the rollout is accepted")
    }

    async fn take(&mut self, action: &Action) {
        let (sim, members) = (&self.rig.sim, &self.schedule.members);
        match *action {
            Action::Progress => self.progress(15).await,
            Action::Round => self.round(None).await,
            Action::FullQueue => self.refuse_each_call_in_turn().await,
            Action::Die(boundary) => self.round(Some(boundary)).await,
            Action::Restart => self.restart().await,
            Action::Wait(seconds) => {
                // A real vendor shows some progress on accepted work within minutes.
                sim.advance("half").await;
                self.rig.wait(seconds).await;
            }
            Action::Throttle(index, throttle) => {
                sim.act("/faults", members[index].throttled(throttle)).await;
            }
            Action::ClearFaults => sim.clear_faults().await,
            Action::Break(index, trouble) => {
                // A node that is unready after its roll fails the step, which these runs do not
                // test.
                let writes_before_the_roll = members[index].subject().pool_writes.min(1);
                let has_rolled = self.referee.records[index].writes > writes_before_the_roll;
                if !(trouble == Trouble::UnreadyNode && has_rolled) {
                    self.referee.set_trouble(index, Some(trouble)).await;
                }
            }
            Action::Repair(index) => self.repair(index).await,
            Action::Stop(index) => {
                sim.change(&members[index].name, members[index].stopped(true)).await;
            }
            Action::FailWork(index) => {
                let effect = json!({"kind": "fail"});
                let name = &members[index].name;
                sim.act("/faults", json!({"on": "operation", "cluster": name, "effect": effect}))
                    .await;
            }
            Action::Skip(index) => {
                let action = format!("members/{}/skip", members[index].name);
                let reply = self.rollout().post(&action, json!({"reason": "Not today"})).await;
                assert!(reply.status < 500, "{reply:?}");
                self.referee.records[index].is_skipped |= reply.status == 200;
            }
            Action::Retry => {
                // A retry may read the vendor within its request, which would wait by the real clock.
                sim.clear_faults().await;
                self.rig.wait(91).await;
                self.retry().await;
            }
        }
    }

    async fn repair(&mut self, index: usize) {
        let member = &self.schedule.members[index];
        self.rig.sim.change(&member.name, member.stopped(false)).await;
        self.referee.set_trouble(index, None).await;
    }

    /// A retry is refused if no member is left over, which is fine here.
    async fn retry(&mut self) {
        let reply = self.rollout().act("retry").await;
        assert!(reply.status < 500, "{reply:?}");
        if reply.status < 300 {
            let id = text(&reply.body["id"]).to_owned();
            self.rollout = Some(Rollout { api: self.rig.api.clone(), id });
        }
    }

    async fn restart(&mut self) {
        let fresh = self.rig.replica(|_| {}).await.unwrap();
        std::mem::replace(&mut self.worker, fresh).stop().await;
    }

    async fn progress(&mut self, seconds: u64) {
        self.rig.sim.advance("end").await;
        self.rig.wait(seconds).await;
        self.round(None).await;
    }

    /// Makes the jobs due in order of age, whatever their backoff, and returns how many there are.
    /// A rollout is left to be woken by its members.
    async fn make_jobs_due(&self) -> i64 {
        let in_order = "update jobs set due_at = now() - interval '1 hour' + place * interval '1 s'
                        from (select kind, subject, row_number() over (order by subject, lane) as place from jobs) line
                        where (jobs.kind, jobs.subject) = (line.kind, line.subject)
                          and (jobs.kind <> 'rollout' or jobs.due_at <= now())";
        self.rig.sql(in_order).await;
        self.rig.count("jobs where due_at <= now()").await
    }

    async fn round(&mut self, mut dies_at: Option<Boundary>) {
        for _ in 0..self.make_jobs_due().await {
            if let Some(stopped) = pass_on(&self.worker.engine, dies_at, pending()).await {
                stopped.kill().await;
                self.restart().await;
                dies_at = None;
            }
        }
        self.referee.judge().await;
    }

    async fn refuse_each_call_in_turn(&mut self) {
        for granted in 0..MOST_CALLS {
            let mut was_refused = false;
            for _ in 0..self.make_jobs_due().await {
                let pass = async { drop(pass_on(&self.worker.engine, None, pending()).await) };
                was_refused |= limiter::refusing_one(self.rig, granted, pass).await;
            }
            self.referee.judge().await;
            if !was_refused {
                return;
            }
        }
        panic!("a pass makes over {MOST_CALLS} calls");
    }

    /// Clears the faults and repairs the clusters. The rollout must then succeed, either by itself
    /// or with an operator who retries leftover members and resends writes that never arrived.
    async fn run_to_the_end(&mut self) {
        self.rig.sim.clear_faults().await;
        for index in 0..self.schedule.members.len() {
            self.repair(index).await;
        }
        for _ in 0..ROUNDS_TO_END {
            self.progress(91).await;
            let rollout = self.rollout().now().await;
            match text(&rollout["state"]) {
                "succeeded" if self.rig.count("upgrades where outcome is null").await == 0 => {
                    return;
                }
                "failed" | "needs_attention" => self.retry().await,
                _ => {}
            }
            let stuck = self.rig.api.get("/v1/upgrades?state=needs_attention").await.ok();
            for upgrade in stuck["items"].as_array().unwrap() {
                let code = text(&upgrade["error"]["code"]);
                assert!(!["unsafe_step", "internal_error"].contains(&code), "{upgrade:#}");
                if code == "write_unconfirmed" {
                    let id = text(&upgrade["id"]).to_owned();
                    let action =
                        if upgrade["cancel_requested"] == true { "fail" } else { "resend" };
                    Upgrade { api: self.rig.api.clone(), id }.resolve(action).await.is(200);
                }
            }
        }
        panic!("it never ended: {:#}", self.rollout().now().await);
    }

    async fn finish(mut self) -> Ending {
        self.round(None).await;
        assert_eq!(self.rig.count("intents where settlement is null").await, 0);
        for (member, record) in self.schedule.members.iter().zip(&self.referee.records) {
            let is_done = record.is_skipped || self.referee.has_arrived(member).await;
            assert!(is_done, "a false success on {}", member.name);
            self.rig.sim.http.delete(&format!("/_sim/clusters/{}", member.name)).await.ok();
        }
        self.worker.stop().await;
        match Vec::from_iter(self.referee.broken) {
            broken if broken.is_empty() => Ending::Passed("succeeded".into()),
            broken => Ending::Failed(broken.join(", and ")),
        }
    }
}

/// Each run has accounts of its own, so that it inherits no quota and nothing cached.
async fn register(rig: &Stepper, schedule: &Schedule) {
    let account_on = |vendor: &str| format!("{}-{vendor}", schedule.name);
    for vendor in BTreeSet::from_iter(schedule.members.iter().map(|it| &it.vendor)) {
        let own = json!({
            "name": account_on(vendor), "in_cluster_checks": true, "rate_limit": limiter::RATE_LIMIT,
        });
        rig.api.post("/v1/accounts", with(rig.sim.account(vendor).await, own)).await.is(201);
    }
    for member in &schedule.members {
        let own = json!({"name": member.name, "node_pools": [{"name": POOL}]});
        let mut cluster = with(with((member.subject().cluster)(), own), member.with_trouble(None));
        // The simulator delays a new EKS update by its own clock, which does not jump with ours.
        if member.vendor == "eks" {
            cluster["switches"]["update_appears"] = json!("at_once");
        }
        let truth = rig.sim.act("/clusters", cluster).await;
        let body = json!({
            "name": member.name, "account": account_on(&member.vendor), "vendor_ref": truth["vendor_ref"],
            "labels": {"run": schedule.name, "stage": member.stage.to_string()},
        });
        rig.api.post("/v1/clusters", body).await.is(201);
    }
}

async fn start(rig: &Stepper, schedule: &Schedule) -> Rollout {
    let post = async |api: &Http| {
        api.with("idempotency-key", &schedule.name).post("/v1/rollouts", schedule.order()).await
    };
    let is_throttle = |it: &Action| matches!(it, Action::Throttle(_, Throttle::EveryRead));
    if schedule.before_planning.iter().any(is_throttle) {
        let short_timeout_replica =
            rig.replica(|config| config.limits.time = SHORT_TIMEOUT).await.unwrap();
        let reply = post(&admin_of(&short_timeout_replica)).await;
        short_timeout_replica.stop().await;
        // A busy machine can miss so short a timeout.
        if reply.body["code"] != "request_timeout" {
            return Rollout::accepted(&rig.api, reply);
        }
    }
    Rollout::accepted(&rig.api, post(&rig.api).await)
}
