//! A property test of a rollout's limits, over generated stages, fleets and sequences of events.
//! The assertions track their own state, and rely on nothing that `next_wave` wrote.

use std::{cell::Cell, time::Duration};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestCaseResult, TestRunner},
};
use uuid::Uuid;

use crate::{
    domain::{MemberState::*, *},
    planner::{WaveContext, next_wave},
};

#[derive(Debug, Clone)]
enum Input {
    Ends(Index, MemberState),
    Retried(Index),
    Skipped(Index),
    TakenByAnother(Index, bool),
    Paused(bool),
    Frozen(bool),
    Approved(Index),
    Judged(bool),
    HoursPass(u64),
}

fn stage() -> impl Strategy<Value = Stage> {
    let limits = (select(&["1", "2", "3", "10%", "50%"][..]), 0..2_u32, select(&[0, 0, 5][..]));
    (limits, any::<[bool; 2]>(), prop::bool::weighted(0.3)).prop_map(
        |((limit, max_failures, soak), [approval, is_paired], has_gate)| Stage {
            name: "stage".parse().unwrap(),
            selector: Selector::all(),
            max_parallel: limit.parse().unwrap(),
            max_failures,
            soak: Duration::from_hours(soak),
            approval,
            one_at_a_time_by: is_paired.then(|| "pair".parse().unwrap()),
            gate: has_gate.then_some(Duration::from_hours(8)),
            judges: Vec::new(),
        },
    )
}

fn input() -> impl Strategy<Value = Input> {
    let ends = select(
        &[Succeeded, Succeeded, Succeeded, Succeeded, Failed, Blocked, Cancelled, NeedsAttention][..],
    );
    prop_oneof![
        12 => (any::<Index>(), ends).prop_map(|(which, state)| Input::Ends(which, state)),
        2 => any::<Index>().prop_map(Input::Retried),
        1 => any::<Index>().prop_map(Input::Skipped),
        1 => (any::<Index>(), prop::bool::weighted(0.3)).prop_map(|(which, is)| Input::TakenByAnother(which, is)),
        1 => prop::bool::weighted(0.3).prop_map(Input::Paused),
        1 => prop::bool::weighted(0.3).prop_map(Input::Frozen),
        3 => any::<Index>().prop_map(Input::Approved),
        2 => prop::bool::weighted(0.8).prop_map(Input::Judged),
        3 => (1..7_u64).prop_map(Input::HoursPass),
    ]
}

struct World {
    rollout: Rollout,
    members: Vec<MemberSummary>,
    calendar: Calendar,
    now: Time,
    /// For each stage, when it first had no pending or live member and was within its failure
    /// budget.
    finished_at: Vec<Option<Time>>,
    has_passed_gate: Vec<bool>,
    /// The furthest stage that a member has started in.
    reached: usize,
    starts: usize,
}

impl World {
    fn new(stages: Vec<Stage>, members: &[(Index, Option<u8>, bool)]) -> Self {
        let standing =
            |(index, (stage, pair, is_prod)): (usize, &(Index, Option<u8>, bool))| MemberSummary {
                cluster: ClusterId(Uuid::from_u128(index as u128)),
                name: format!("cluster-{index}").parse().unwrap(),
                stage: stage.index(stages.len()),
                cause: None,
                is_unplanned: false,
                is_amended: false,
                state: Pending,
                labels: (pair.map(|it| ("pair".into(), it.to_string())).into_iter())
                    .chain(is_prod.then(|| ("env".into(), "prod".into())))
                    .collect(),
                is_taken: false,
                stands_for: 1,
            };
        let members = members.iter().enumerate().map(standing).collect();
        let (count, now) = (stages.len(), Time::UNIX_EPOCH);
        let upgrade = MemberOrder {
            is_unattended: false,
            taken_back: Vec::new(),
            rollback_of: None,
            change_reference: None,
            chosen: Vec::new(),
            request: Request::default(),
            expect_version: None,
            waive: Vec::new(),
            terms: Terms::default(),
        };
        let order = RolloutOrder {
            name: "q1".parse().unwrap(),
            selector: Selector::all(),
            upgrade,
            stages,
        };
        Self {
            rollout: Rollout::new(
                RolloutId(Uuid::nil()),
                order,
                String::new(),
                Actor::system(),
                now,
            ),
            members,
            calendar: Calendar::default(),
            now,
            finished_at: vec![None; count],
            has_passed_gate: vec![false; count],
            reached: 0,
            starts: 0,
        }
    }

    fn verdict(&self, is_favourable: bool) -> Verdict {
        Verdict {
            is_favourable,
            signature: Signature { by: Actor::system(), at: self.now, reason: None },
        }
    }

    fn set(&mut self, which: &Index, among: fn(MemberState) -> bool, state: MemberState) {
        let mut among: Vec<_> = self.members.iter_mut().filter(|it| among(it.state)).collect();
        if !among.is_empty() {
            let index = which.index(among.len());
            among[index].state = state;
        }
    }

    fn apply(&mut self, input: &Input) {
        match input {
            Input::Ends(which, state) => self.set(which, MemberState::is_live, *state),
            Input::Retried(which) => self.set(which, MemberState::is_left_over, Pending),
            Input::Skipped(which) => {
                self.set(which, |it| it == Pending || it.is_left_over(), Skipped)
            }
            Input::TakenByAnother(which, is_taken) => {
                let index = which.index(self.members.len());
                self.members[index].is_taken = *is_taken && !self.members[index].state.is_live();
            }
            Input::Paused(is_paused) => self.rollout.pause_requested = *is_paused,
            Input::Frozen(is_frozen) => {
                let (selector, reason) = ("env=prod".parse().unwrap(), "Incident".parse().unwrap());
                let freeze = (
                    "incident".parse().unwrap(),
                    Freeze { selector, from: None, until: None, reason },
                );
                self.calendar.freezes = is_frozen.then_some(freeze).into_iter().collect();
            }
            Input::Approved(which) => {
                let stage = which.index(self.rollout.stages.len());
                self.rollout.stages[stage].approval = Some(self.verdict(true));
            }
            Input::Judged(passes) => {
                let stage = self.rollout.current_stage().min(self.rollout.stages.len() - 1);
                if self.rollout.judge(stage, self.verdict(*passes)).is_ok() {
                    self.has_passed_gate[stage] = *passes;
                }
            }
            Input::HoursPass(hours) => self.now += Duration::from_hours(*hours),
        }
    }

    fn count(&self, stage: usize, states: &[MemberState]) -> usize {
        self.members.iter().filter(|it| it.stage == stage && states.contains(&it.state)).count()
    }

    fn is_within_budget(&self, stage: usize) -> bool {
        self.count(stage, &[Failed, Cancelled, NeedsAttention])
            <= self.rollout.stages[stage].stage.max_failures as usize
    }

    /// Carries out one wave, and checks it.
    fn step(&mut self) -> TestCaseResult {
        for stage in 0..self.finished_at.len() {
            if self.count(stage, &[Pending, Running, NeedsAttention]) == 0
                && self.is_within_budget(stage)
            {
                self.finished_at[stage].get_or_insert(self.now);
            }
        }
        let taken = self.members.iter().filter(|it| it.is_taken);
        let moving_outside: &Vec<_> = &taken.map(|it| it.labels.clone()).collect();
        let context =
            WaveContext { calendar: &self.calendar.clone(), moving_outside, now: self.now };
        let wave = next_wave(&mut self.rollout, &self.members, context);
        prop_assert!(wave.recheck_at.is_none_or(|time| self.now < time));
        for cluster in &wave.start {
            let index = cluster.0.as_u128() as usize;
            self.check_start(&self.members[index])?;
            self.members[index].state = Running;
            self.reached = self.reached.max(self.members[index].stage);
            self.starts += 1;
        }
        if !self.rollout.is_done() {
            let again = next_wave(&mut self.rollout.clone(), &self.members, context);
            prop_assert_eq!(again.start, [], "asking twice started more");
        }
        Ok(())
    }

    fn check_start(&self, member: &MemberSummary) -> TestCaseResult {
        let (index, record) = (member.stage, &self.rollout.stages[member.stage]);
        prop_assert!(member.state == Pending && !member.is_taken && !self.rollout.pause_requested);
        prop_assert!(
            self.calendar.freezes.is_empty() || !member.labels.contains_key("env"),
            "frozen"
        );
        prop_assert!(!record.stage.approval || record.approval.is_some(), "not approved");
        prop_assert!(
            (0..self.finished_at.len()).all(|stage| self.is_within_budget(stage)),
            "over budget"
        );

        let size = self.members.iter().filter(|it| it.stage == index).count();
        let limit = match record.stage.max_parallel {
            Parallelism::Count(count) => count.get() as usize,
            Parallelism::Percent(share) => 1.max(size * share as usize / 100),
        };
        let live: Vec<_> =
            self.members.iter().filter(|it| matches!(it.state, Running | NeedsAttention)).collect();
        prop_assert!(live.len() < limit, "too many at once");
        prop_assert!(live.iter().all(|it| it.stage == index), "two stages at once");
        if let (Some(_), Some(pair)) = (&record.stage.one_at_a_time_by, member.labels.get("pair")) {
            let mut moving = live.into_iter().chain(self.members.iter().filter(|it| it.is_taken));
            prop_assert!(moving.all(|it| it.labels.get("pair") != Some(pair)), "a pair together");
        }
        for (earlier, record) in self.rollout.stages.iter().enumerate().take(index) {
            prop_assert_eq!(self.count(earlier, &[Pending]), 0, "an earlier stage has work left");
            prop_assert!(
                self.count(earlier, &[Succeeded]) > 0
                    || self.count(earlier, &[Failed, Cancelled, Blocked]) == 0,
                "an earlier stage proved nothing"
            );
            prop_assert!(
                self.finished_at[earlier].is_some_and(|at| at + record.stage.soak <= self.now),
                "no soak"
            );
            prop_assert!(
                record.stage.gate.is_none() || self.has_passed_gate[earlier],
                "no verdict"
            );
        }
        Ok(())
    }

    /// Removes every obstacle, and checks that the rollout ends in the state that its members
    /// imply.
    fn run_to_the_end(&mut self) -> TestCaseResult {
        (self.rollout.pause_requested, self.calendar) = (false, Calendar::default());
        for _ in 0..60 {
            if self.rollout.is_done() {
                break;
            }
            let is_unproven = self.rollout.code().is_some_and(|code| code == "stage_unproven");
            for member in &mut self.members {
                member.is_taken = false;
                member.state = match member.state {
                    Blocked if is_unproven => Pending,
                    Running | NeedsAttention => Succeeded,
                    Failed | Cancelled => Pending,
                    state => state,
                };
            }
            let approval = self.verdict(true);
            self.rollout.stages.iter_mut().for_each(|it| it.approval = Some(approval.clone()));
            self.apply(&Input::Judged(true));
            self.apply(&Input::HoursPass(3));
            self.step()?;
        }
        let has_no_failure = self.members.iter().all(|it| matches!(it.state, Succeeded | Skipped));
        prop_assert_eq!(
            self.rollout.state(),
            if has_no_failure { State::Succeeded } else { State::Failed }
        );
        prop_assert!(self.members.iter().all(|it| it.state.is_settled()));
        Ok(())
    }
}

#[test]
fn no_sequence_of_events_breaks_a_limit_and_every_rollout_can_end() {
    let member = (any::<Index>(), prop::option::of(0..3_u8), any::<bool>());
    let config = Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(134),
        failure_persistence: None,
        ..Config::default()
    };
    let (starts, later_stages) = (Cell::new(0), Cell::new(0));
    let scenario = (vec(stage(), 1..4), vec(member, 1..14), vec(input(), 0..80));
    let outcome = TestRunner::new(config).run(&scenario, |(stages, members, inputs)| {
        let mut world = World::new(stages, &members);
        for input in &inputs {
            world.step()?;
            if world.rollout.is_done() {
                break;
            }
            world.apply(input);
        }
        starts.set(starts.get() + world.starts);
        later_stages.set(later_stages.get() + usize::from(world.reached > 0));
        world.run_to_the_end()
    });
    outcome.unwrap();
    assert!(starts.get() > 5000 && later_stages.get() > 300, "{starts:?} {later_stages:?}");
}
