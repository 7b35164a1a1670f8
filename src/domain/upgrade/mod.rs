//! An upgrade, and the changes that the engine makes to it. `steering` has those that people make.

mod steering;
mod steps;

pub use steering::{NotAllowed, Resolution};
pub use steps::{Evidence, StepRecord, StepState};

use super::{
    Actor, ClusterId, Failure, Goal, Name, Reason, Time, UpgradeId, Wait, WaitCode, Warning,
    text::as_keyword,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    Waiting,
    Paused,
    NeedsAttention,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Succeeded,
    Failed,
    Cancelled,
}

as_keyword!(State);
as_keyword!(Outcome);

#[derive(Debug, Clone, PartialEq)]
pub struct Upgrade {
    pub id: UpgradeId,
    pub cluster_id: ClusterId,
    pub cluster: Name,
    /// The vendor's identity for the cluster that was planned on.
    pub cluster_identity: String,
    pub goal: Goal,
    pub plan_hash: String,
    pub warnings: Vec<Warning>,
    pub steps: Vec<StepRecord>,
    pub requested_by: Actor,
    pub reason: Option<Reason>,
    pub not_before: Option<Time>,
    pub retry_of: Option<UpgradeId>,
    pub pause_requested: bool,
    pub cancel_requested: bool,
    pub wait: Option<Wait>,
    /// While the upgrade is live, this is why it needs a person.
    pub error: Option<Failure>,
    /// Until then, trouble that a person has seen is not raised again.
    pub watch_until: Option<Time>,
    pub outcome: Option<Outcome>,
    /// Rises with every change, so that a decision made on an older reading is not stored.
    pub revision: i64,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
}

impl Upgrade {
    pub fn state(&self) -> State {
        match self.outcome {
            Some(Outcome::Succeeded) => State::Succeeded,
            Some(Outcome::Failed) => State::Failed,
            Some(Outcome::Cancelled) => State::Cancelled,
            None if self.error.is_some() => State::NeedsAttention,
            None if self.pause_requested => State::Paused,
            None if self.wait.is_some() => State::Waiting,
            None if self.started_at.is_some() => State::Running,
            None => State::Queued,
        }
    }

    pub fn is_done(&self) -> bool {
        self.outcome.is_some()
    }

    /// Whether nothing more will happen until a person acts.
    pub fn is_at_rest(&self) -> bool {
        self.is_done() || self.state() == State::NeedsAttention
    }

    /// The code that explains the state, for the states that have one.
    pub fn code(&self) -> Option<String> {
        match self.state() {
            State::Waiting => self.wait.as_ref().map(|wait| wait.code.to_string()),
            _ => self.error.as_ref().map(|error| error.code.clone()),
        }
    }

    /// Nothing is in the way any more.
    pub fn proceed(&mut self) {
        self.wait = None;
        self.error = None;
    }

    /// Waits, and drops any call for a person: the vendor was read, and this is all that is wrong.
    pub fn wait_for(&mut self, code: WaitCode, message: String, until: Option<Time>, now: Time) {
        self.error = None;
        self.hold_on(code, message, until, now);
    }

    /// Waits without having learned anything, so a call for a person stands.
    pub fn hold_on(&mut self, code: WaitCode, message: String, until: Option<Time>, now: Time) {
        // One failed read in a long wait for a busy vendor does not start that wait afresh.
        let is_on_vendor = |it| {
            matches!(
                it,
                WaitCode::VendorBusy | WaitCode::VendorThrottled | WaitCode::VendorUnreachable
            )
        };
        let ongoing = self
            .wait
            .as_ref()
            .filter(|wait| wait.code == code || is_on_vendor(wait.code) && is_on_vendor(code));
        let since = ongoing.map_or(now, |wait| wait.since);
        self.wait = Some(Wait { code, message, since, until });
    }

    pub fn is_being_watched(&self, now: Time) -> bool {
        self.watch_until.is_some_and(|until| now < until)
    }

    /// Calls for a person, unless one has just chosen to keep watching.
    pub fn raise(&mut self, failure: Failure, now: Time) {
        match self.watch_until.filter(|until| now < *until) {
            Some(until) => self.wait_for(WaitCode::Watching, failure.message, Some(until), now),
            None => (self.wait, self.error) = (None, Some(failure)),
        }
    }

    pub fn succeed(&mut self, now: Time) {
        self.finish(Outcome::Succeeded, None, now);
    }

    pub fn fail(&mut self, failure: Failure, now: Time) {
        self.close_step(StepState::Failed, now);
        self.finish(Outcome::Failed, Some(failure), now);
    }

    pub fn finish_cancelled(&mut self, now: Time) {
        self.finish(Outcome::Cancelled, None, now);
    }

    fn finish(&mut self, outcome: Outcome, error: Option<Failure>, now: Time) {
        let unstarted = match outcome {
            Outcome::Succeeded => StepState::Skipped,
            Outcome::Failed | Outcome::Cancelled => StepState::Cancelled,
        };
        for record in self.steps.iter_mut().filter(|it| it.state == StepState::Pending) {
            record.state = unstarted;
        }
        self.outcome = Some(outcome);
        self.error = error;
        self.wait = None;
        self.watch_until = None;
        self.pause_requested = false;
        self.finished_at = Some(now);
    }
}
