//! An upgrade, and the state changes that the engine makes to it. The changes that operators make
//! are in `operator_actions`.

mod abort;
mod checks;
mod images;
mod operator_actions;
mod pace;
mod steps;

pub use abort::{Abort, AbortState};
pub use operator_actions::{NotAllowed, Resolution};
pub use steps::{EarlierAttempt, Evidence, StepRecord, StepState};

use super::{
    Actor, ApplicableRules, Check, Cluster, ClusterId, Failure, FailureCode, Goal, Hold, Lineage,
    Name, NodeCensus, RolloutId, Step, Terms, Time, UpgradeId, Verdict, Wait, WaitCause, WaitCode,
    Waiver, Warning, text::as_keyword,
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
    pub terms: Terms,
    pub approval: Option<Verdict>,
    /// Approvals that were superseded by a later waiver or accepted image, oldest first.
    pub earlier_approvals: Vec<Verdict>,
    /// The latest results of the readiness checks.
    pub checks: Vec<Check>,
    pub waivers: Vec<Waiver>,
    /// The nodes outside the vendor's pools, as this upgrade last saw them.
    pub outside_nodes: Option<NodeCensus>,
    pub rollout: Option<RolloutId>,
    pub retry_of: Option<UpgradeId>,
    pub lineage: Lineage,
    pub pause_requested: bool,
    pub cancel_requested: bool,
    pub abort: Option<Abort>,
    /// The failure that the upgrade will end with, once it has given back the pace that it borrowed.
    pub failing: Option<Failure>,
    pub wait: Option<Wait>,
    /// Why the upgrade failed or, if it has not ended, why it needs attention.
    pub error: Option<Failure>,
    /// Set by `keep_watching`. Until this time, an error makes the upgrade wait and does not put it
    /// in `needs_attention`.
    pub watch_until: Option<Time>,
    pub outcome: Option<Outcome>,
    /// Incremented on every change, so that a decision that was based on an older copy is not
    /// stored.
    pub revision: i64,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
}

/// Whether a rollout lets one of its members' upgrades proceed.
#[derive(Debug, Clone, Copy)]
pub struct RolloutAdmission {
    /// False for a retry that the rollout's limits do not let start yet.
    pub has_come: bool,
    pub is_paused: bool,
    /// Whether the member's stage asks for approval. Protections and overrides are checked
    /// separately.
    pub needs_approval: bool,
    /// Whether the stage's approval covers this member, including all of its waivers.
    pub is_approved: bool,
}

impl RolloutAdmission {
    pub fn lacks_approval(self) -> bool {
        self.needs_approval && !self.is_approved
    }
}

impl State {
    /// Derives the state in the same way for upgrades and rollouts.
    pub(super) fn of(
        outcome: Option<Outcome>,
        error: &Option<Failure>,
        is_paused: bool,
        wait: &Option<Wait>,
        started_at: Option<Time>,
    ) -> Self {
        match outcome {
            Some(Outcome::Succeeded) => Self::Succeeded,
            Some(Outcome::Failed) => Self::Failed,
            Some(Outcome::Cancelled) => Self::Cancelled,
            None if error.is_some() => Self::NeedsAttention,
            None if is_paused => Self::Paused,
            None if wait.is_some() => Self::Waiting,
            None if started_at.is_some() => Self::Running,
            None => Self::Queued,
        }
    }

    /// The code that explains the state, for the states that have one.
    pub(super) fn code(self, wait: &Option<Wait>, error: &Option<Failure>) -> Option<String> {
        match self {
            Self::Waiting => wait.as_ref().map(|wait| wait.code.to_string()),
            _ => error.as_ref().map(|error| error.code.clone()),
        }
    }

    /// Whether the work has ended, needs attention or waits for an approval. A request that waits
    /// for an upgrade or a rollout returns at that point.
    pub(super) fn is_done_or_needs_operator(self, wait: &Option<Wait>) -> bool {
        match self {
            Self::Queued | Self::Running | Self::Paused => false,
            Self::Waiting => wait.as_ref().is_some_and(|it| it.code == WaitCode::ApprovalRequired),
            Self::NeedsAttention | Self::Succeeded | Self::Failed | Self::Cancelled => true,
        }
    }
}

impl Upgrade {
    /// A queued upgrade with default terms, no warnings and no rollout.
    pub fn new(
        id: UpgradeId,
        cluster: &Cluster,
        goal: Goal,
        (steps, plan_hash): (Vec<Step>, String),
        requested_by: Actor,
        now: Time,
    ) -> Self {
        Self {
            id,
            cluster_id: cluster.id,
            cluster: cluster.name.clone(),
            cluster_identity: cluster.observed.identity.clone(),
            goal,
            plan_hash,
            warnings: Vec::new(),
            steps: steps.into_iter().map(StepRecord::pending).collect(),
            requested_by,
            terms: Terms::default(),
            approval: None,
            earlier_approvals: Vec::new(),
            checks: Vec::new(),
            waivers: Vec::new(),
            outside_nodes: None,
            rollout: None,
            retry_of: None,
            lineage: Lineage::default(),
            pause_requested: false,
            cancel_requested: false,
            abort: None,
            failing: None,
            wait: None,
            error: None,
            watch_until: None,
            outcome: None,
            revision: 1,
            created_at: now,
            started_at: None,
            finished_at: None,
        }
    }

    pub fn state(&self) -> State {
        State::of(self.outcome, &self.error, self.pause_requested, &self.wait, self.started_at)
    }

    pub fn is_done(&self) -> bool {
        self.outcome.is_some()
    }

    pub fn is_done_or_needs_operator(&self) -> bool {
        self.state().is_done_or_needs_operator(&self.wait)
    }

    pub fn code(&self) -> Option<String> {
        self.state().code(&self.wait, &self.error)
    }

    /// The rollout limit, approval, start time, freeze or window that prevents the next step from
    /// starting at `now`, if there is one.
    pub fn hold(
        &self,
        rules: &ApplicableRules,
        admission: Option<RolloutAdmission>,
        now: Time,
    ) -> Option<Hold> {
        // Giving a pace back completes a roll that was allowed, and replaces no node. So it does
        // not wait for the next window, and nothing keeps it from letting an upgrade end.
        let hold = self.hold_on_new_work(rules, admission, now)?;
        let is_exempt = self.is_ending() || hold.code == WaitCode::WindowClosed;
        (!is_exempt || !self.is_restoring_pace()).then_some(hold)
    }

    fn hold_on_new_work(
        &self,
        rules: &ApplicableRules,
        admission: Option<RolloutAdmission>,
        now: Time,
    ) -> Option<Hold> {
        match admission {
            Some(RolloutAdmission { is_paused: true, .. }) => Some(Hold::open_ended(
                WaitCode::RolloutPaused,
                "The rollout that this upgrade belongs to is paused",
            )),
            Some(RolloutAdmission { has_come: false, .. }) => Some(Hold::open_ended(
                WaitCode::AwaitingTurn,
                "This retry starts when its rollout's limits allow another upgrade",
            )),
            Some(admission) if admission.lacks_approval() && !Verdict::allows(&self.approval) => {
                Some(Hold::open_ended(
                    WaitCode::ApprovalRequired,
                    "A check was waived for this member after its stage was approved, so it needs approval again",
                ))
            }
            _ => rules.hold(
                Verdict::allows(&self.approval) || admission.is_some_and(|it| it.is_approved),
                now,
            ),
        }
    }

    /// Whether a blocker fails this upgrade, where others would need attention. That is so for a
    /// rollout member that has not written to its cluster, so that it does not hold up the rest. A
    /// retry is excluded, because it may have half-done work to finish. The SQL function
    /// `member_state` has the same rule.
    pub fn fails_when_blocked(&self) -> bool {
        self.rollout.is_some() && self.started_at.is_none() && self.retry_of.is_none()
    }

    /// Clears any wait or error.
    pub fn proceed(&mut self) {
        self.wait = None;
        self.error = None;
    }

    /// Starts or continues a wait, and clears any error. Use this when the vendor was read
    /// successfully and nothing else is wrong.
    pub fn wait_for(&mut self, code: WaitCode, message: String, until: Option<Time>, now: Time) {
        self.error = None;
        self.wait_keeping_error(code, message, until, now);
    }

    /// Starts or continues a wait, and keeps any error. Use this when nothing new was learned, for
    /// example after a failed read.
    pub fn wait_keeping_error(
        &mut self,
        code: WaitCode,
        message: String,
        until: Option<Time>,
        now: Time,
    ) {
        // The three vendor waits share one `since`, so that a single failed read does not restart a
        // long wait for a busy vendor.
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
        self.wait = Some(Wait { code, message, since, until, cause: None });
    }

    pub(crate) fn set_wait_cause(&mut self, cause: Option<WaitCause>) {
        if let Some(wait) = &mut self.wait {
            wait.cause = cause;
        }
    }

    pub fn is_being_watched(&self, now: Time) -> bool {
        self.watch_until.is_some_and(|until| now < until)
    }

    /// Puts the upgrade in `needs_attention`, or makes it wait if `keep_watching` is in effect.
    pub fn raise(&mut self, failure: Failure, now: Time) {
        match self.watch_until.filter(|until| now < *until) {
            Some(until) => {
                let cause = failure.is(FailureCode::BusyTooLong).then_some(WaitCause::BusyTooLong);
                self.wait_for(WaitCode::Watching, failure.message, Some(until), now);
                self.set_wait_cause(cause);
            }
            None => (self.wait, self.error) = (None, Some(failure)),
        }
    }

    pub fn succeed(&mut self, now: Time) {
        self.finish(Outcome::Succeeded, None, now);
    }

    pub fn fail(&mut self, failure: Failure, now: Time) {
        self.close_step(StepState::Failed, now);
        let first = self.failing.take().unwrap_or(failure);
        self.finish(Outcome::Failed, Some(first), now);
    }

    /// Ends the upgrade as cancelled, or as failed if one of its steps has failed.
    pub fn finish_cancelled(&mut self, now: Time) {
        match self.failing.take() {
            Some(failure) => self.fail(failure, now),
            None => self.finish(Outcome::Cancelled, None, now),
        }
    }

    fn finish(&mut self, outcome: Outcome, error: Option<Failure>, now: Time) {
        self.abandon_restores();
        if self.abort.as_ref().is_some_and(|it| it.state == AbortState::Requested) {
            self.abort = Some(Abort::too_late());
        }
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
