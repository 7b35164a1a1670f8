//! A cluster's part in a rollout.

use serde::{Deserialize, Serialize};

use crate::domain::{
    AllLabels, Blocker, Check, CheckCode, ClusterId, Failure, Goal, Name, Observation, Signature,
    Step, StepState, Upgrade, UpgradeId, Wait, Waiver, Warning, text::as_keyword,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum MemberState {
    Pending,
    Queued,
    Running,
    Waiting,
    Paused,
    NeedsAttention,
    Succeeded,
    Failed,
    Cancelled,
    Blocked,
    Skipped,
}

/// What the rollout has done with a member. With its upgrade's state, this gives the member's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// It has yet to be read at its vendor.
    Unplanned,
    Pending,
    /// A person has retried its upgrade, and the retry waits for its turn.
    Parked,
    Started,
    /// It was at its target when the rollout was accepted.
    Arrived,
    Blocked,
    Skipped,
    Cancelled,
}

as_keyword!(MemberState);
as_keyword!(Phase);

impl MemberState {
    pub fn is_live(self) -> bool {
        use MemberState::*;
        matches!(self, Queued | Running | Waiting | Paused | NeedsAttention)
    }

    pub fn is_settled(self) -> bool {
        self != Self::Pending && !self.is_live()
    }

    /// An upgrade that is stuck or was broken off proves no more than one that failed.
    pub fn spends_budget(self) -> bool {
        matches!(self, Self::Failed | Self::Cancelled | Self::NeedsAttention)
    }

    pub fn is_left_over(self) -> bool {
        matches!(self, Self::Failed | Self::Cancelled | Self::Blocked)
    }
}

/// What a member was pinned to. The default is that of a member which has yet to be planned.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MemberPlan {
    /// `None` if a blocker kept the request from being resolved.
    pub goal: Option<Goal>,
    pub hash: String,
    pub steps: Vec<Step>,
    pub blockers: Vec<Blocker>,
    pub warnings: Vec<Warning>,
    /// Only to be shown in a plan, which stores them apart. The member's upgrade runs them afresh.
    #[serde(skip)]
    pub checks: Vec<Check>,
    pub has_arrived: bool,
    /// The earlier upgrade whose work this one resumes.
    pub resumes: Option<UpgradeId>,
    /// The member's own, beside those that the rollout asks for.
    #[serde(default)]
    pub waivers: Vec<Waiver>,
}

impl MemberPlan {
    pub fn phase(&self) -> Phase {
        if !self.blockers.is_empty() {
            Phase::Blocked
        } else if self.has_arrived {
            Phase::Arrived
        } else if self.goal.is_some() {
            Phase::Pending
        } else {
            Phase::Unplanned
        }
    }

    pub fn waived(&self) -> impl Iterator<Item = CheckCode> {
        self.waivers.iter().map(|waiver| waiver.check)
    }

    /// For a member that has to be planned from the start. Only its waivers are kept.
    pub fn unplanned(&self) -> Self {
        Self { waivers: self.waivers.clone(), ..Self::default() }
    }

    /// The same goal and waivers, for what the member's `last` upgrade left; `None` if it has no
    /// goal yet.
    pub fn again(&self, last: Option<&Upgrade>) -> Option<Self> {
        self.goal.as_ref()?;
        let mut plan = Self { blockers: Vec::new(), ..self.clone() };
        if let Some(last) = last {
            Waiver::merge(&mut plan.waivers, last.waivers.iter().cloned());
        }
        if let Some(last) = last.filter(|last| !last.gives_way()) {
            let left = last.steps_in(StepState::Failed).chain(last.steps_in(StepState::Cancelled));
            (plan.steps, plan.resumes) = (left.cloned().collect(), Some(last.id));
        }
        Some(plan)
    }
}

#[derive(Debug, Clone)]
pub struct Member {
    pub cluster_id: ClusterId,
    pub cluster: Name,
    /// An index into the rollout's stages.
    pub stage: usize,
    pub phase: Phase,
    pub plan: MemberPlan,
    pub upgrade: Option<UpgradeId>,
    pub skipped: Option<Signature>,
    /// Whether it has had a waiver or a new target that its stage's approval was not given for.
    pub is_amended: bool,
    pub before: Observation,
    pub after: Option<Observation>,
    // These follow from the upgrade, and are not stored with the member.
    pub state: MemberState,
    pub wait: Option<Wait>,
    pub error: Option<Failure>,
}

impl Member {
    pub fn new(
        (cluster_id, cluster): (ClusterId, Name),
        stage: usize,
        plan: MemberPlan,
        before: Observation,
    ) -> Self {
        let (phase, state) = match plan.phase() {
            Phase::Blocked => (Phase::Blocked, MemberState::Blocked),
            Phase::Arrived => (Phase::Arrived, MemberState::Succeeded),
            phase => (phase, MemberState::Pending),
        };
        Self {
            cluster_id,
            cluster,
            stage,
            phase,
            after: plan.has_arrived.then(|| before.clone()),
            plan,
            upgrade: None,
            skipped: None,
            is_amended: false,
            before,
            state,
            wait: None,
            error: None,
        }
    }
}

/// As much of a member as decides what starts next.
#[derive(Debug, Clone)]
pub struct Standing {
    pub cluster: ClusterId,
    pub name: Name,
    pub stage: usize,
    pub state: MemberState,
    /// Why it failed, is blocked or needs attention.
    pub cause: Option<Failure>,
    pub is_unplanned: bool,
    /// Whether its stage's approval no longer covers it, and it has none of its own.
    pub is_amended: bool,
    pub labels: AllLabels,
    /// Whether the cluster is held by an upgrade that `state` does not speak of.
    pub is_taken: bool,
}
