//! A rollout: one upgrade request, applied to many clusters stage by stage.

mod member;
mod operator_actions;
mod order;
mod plan;

pub use member::{Member, MemberPlan, MemberState, MemberSummary, Phase};
pub use order::{ChangeReference, MemberOrder, Parallelism, RolloutOrder, Stage, StageRollback};
pub use plan::{
    Assumptions, Candidate, Forecast, PastSupport, PlanCounts, PlanProgress, PlanSummary,
    RolloutPlan, StoredPlan,
};
use serde::{Deserialize, Serialize};

use super::{
    Actor, ClusterId, Failure, FailureCode, Hold, ImageAcceptance, Name, Outcome, PlanId, Release,
    RolloutId, Selector, Signature, State, Time, Verdict, Wait,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Rollout {
    pub id: RolloutId,
    pub name: Name,
    pub selector: Selector,
    pub upgrade: MemberOrder,
    pub stages: Vec<StageRecord>,
    pub unmatched: Vec<ClusterId>,
    /// The stored plan that it was started from. `None` for a rollout that release 0.1.0 created.
    pub plan: Option<PlanId>,
    /// Empty until its members have been planned.
    pub plan_hash: String,
    pub requested_by: Actor,
    pub policy: Option<Name>,
    pub retry_of: Option<RolloutId>,
    pub pause_requested: bool,
    pub cancel_requested: bool,
    pub wait: Option<Wait>,
    pub error: Option<Failure>,
    pub outcome: Option<Outcome>,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StageRecord {
    pub stage: Stage,
    pub approval: Option<Verdict>,
    /// Approvals that were superseded because a member changed or an image was accepted. Oldest
    /// first.
    #[serde(default)]
    pub earlier_approvals: Vec<Verdict>,
    /// Everyone other than the rollout's requester who created its plan, retried one of this
    /// stage's members, waived a check for one or accepted an image. They cannot approve the stage.
    #[serde(default)]
    pub requesters: Vec<Actor>,
    /// Whether one of its members succeeded in a rollout that this one retries.
    #[serde(default)]
    pub was_proven: bool,
    /// The image releases that were accepted while this stage had work left, oldest first.
    #[serde(default)]
    pub accepted_images: Vec<ImageAcceptance>,
    /// The image releases that earlier stages have run, once one of this stage's members has needed them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proven_images: Option<ProvenImages>,
    /// The latest verdict for the stage's gate.
    pub verdict: Option<Verdict>,
    /// Each failure budget that an operator has set in place of `stage.max_failures`, oldest first.
    pub budgets: Vec<(u32, Signature)>,
    pub started_at: Option<Time>,
    /// When the stage's last member ended. The soak time and the gate's timeout count from then.
    pub finished_at: Option<Time>,
    /// When the next stage was allowed to start.
    pub passed_at: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProvenImages {
    /// How many members of the earlier stages had succeeded. A retry can add to them.
    pub successes: usize,
    pub releases: Vec<Release>,
}

/// A rollout with counts of the members that one caller is allowed to see.
pub struct RolloutWithCounts {
    pub rollout: Rollout,
    /// `(stage index, state, number of members)`.
    pub counts: Vec<(usize, MemberState, u32)>,
    pub unmatched: Vec<Name>,
    /// The stages of a live rollout that have a member under a protection.
    pub protected_stages: Vec<usize>,
    pub has_hidden_members: bool,
}

impl StageRecord {
    pub fn note_requester(&mut self, actor: &Actor) {
        if !self.requesters.contains(actor) {
            self.requesters.push(actor.clone());
        }
    }

    pub fn withdraw_approval(&mut self) {
        self.earlier_approvals.extend(self.approval.take_if(|it| it.is_favourable));
    }

    pub fn max_failures(&self) -> u32 {
        self.budgets.last().map_or(self.stage.max_failures, |(budget, _)| *budget)
    }

    pub fn soak_ends(&self) -> Option<Time> {
        Some(self.finished_at? + self.stage.soak)
    }

    pub fn verdict_due(&self) -> Option<Time> {
        Some(self.finished_at? + self.stage.gate?)
    }
}

impl Rollout {
    pub fn new(
        id: RolloutId,
        RolloutOrder { name, selector, upgrade, stages }: RolloutOrder,
        plan_hash: String,
        requested_by: Actor,
        now: Time,
    ) -> Self {
        let record = |stage| StageRecord {
            stage,
            approval: None,
            earlier_approvals: Vec::new(),
            requesters: Vec::new(),
            was_proven: false,
            accepted_images: Vec::new(),
            proven_images: None,
            verdict: None,
            budgets: Vec::new(),
            started_at: None,
            finished_at: None,
            passed_at: None,
        };
        Self {
            id,
            name,
            selector,
            upgrade,
            stages: stages.into_iter().map(record).collect(),
            unmatched: Vec::new(),
            plan: None,
            plan_hash,
            requested_by,
            policy: None,
            retry_of: None,
            pause_requested: false,
            cancel_requested: false,
            wait: None,
            error: None,
            outcome: None,
            created_at: now,
            started_at: None,
            finished_at: None,
        }
    }

    /// The request that this rollout was created from.
    pub fn order(&self) -> RolloutOrder {
        RolloutOrder {
            name: self.name.clone(),
            selector: self.selector.clone(),
            upgrade: self.upgrade.clone(),
            stages: self.stages.iter().map(|record| record.stage.clone()).collect(),
        }
    }

    pub fn state(&self) -> State {
        State::of(self.outcome, &self.error, self.pause_requested, &self.wait, self.started_at)
    }

    pub fn code(&self) -> Option<String> {
        self.state().code(&self.wait, &self.error)
    }

    pub fn is_done(&self) -> bool {
        self.outcome.is_some()
    }

    pub fn is_done_or_needs_operator(&self) -> bool {
        self.state().is_done_or_needs_operator(&self.wait)
    }

    /// The index of the first stage that has not been passed, or the number of stages if all have.
    pub fn current_stage(&self) -> usize {
        self.stages.iter().take_while(|record| record.passed_at.is_some()).count()
    }

    /// A replacement message for the error `code` that neither names nor counts members, for a
    /// caller who may see only some of them. `None` if the original message is safe to show.
    pub fn error_without_members(code: &str) -> Option<String> {
        let what = match code.parse() {
            Ok(FailureCode::GateFailed | FailureCode::GateTimedOut | FailureCode::StalePlan) => {
                return None;
            }
            Ok(FailureCode::FailureBudgetExceeded) => {
                "A stage has more failures than its max_failures allows"
            }
            Ok(FailureCode::StageUnproven) => {
                "No member of a stage succeeded, so the later stages are held"
            }
            Ok(FailureCode::ImageChanged) => {
                "The vendor has published a node image that was not planned"
            }
            Ok(FailureCode::MembersLeftOver) => {
                "Some members failed, were cancelled or are blocked"
            }
            _ => "Some members need attention",
        };
        Some(format!(
            "{what}. Your token's selector covers only a part of this rollout; list its members to see that part."
        ))
    }

    pub fn stage_named(&self, name: &Name) -> Option<usize> {
        self.stages.iter().position(|record| record.stage.name == *name)
    }

    pub fn proceed(&mut self) {
        (self.wait, self.error) = (None, None);
    }

    pub fn wait_for(&mut self, Hold { code, message, until }: Hold, now: Time) {
        let since = self.wait.take().filter(|wait| wait.code == code).map_or(now, |it| it.since);
        (self.wait, self.error) = (Some(Wait { code, message, since, until, cause: None }), None);
    }

    /// Puts the rollout in the state `needs_attention`.
    pub fn raise(&mut self, failure: Failure) {
        (self.wait, self.error) = (None, Some(failure));
    }

    pub fn finish(&mut self, outcome: Outcome, error: Option<Failure>, now: Time) {
        (self.outcome, self.finished_at) = (Some(outcome), Some(now));
        (self.wait, self.error, self.pause_requested) = (None, error, false);
    }
}
