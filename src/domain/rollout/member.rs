//! A member: one cluster in a rollout.

use serde::{Deserialize, Serialize};

use crate::domain::{
    AllLabels, Blocker, Check, CheckCode, Cluster, ClusterId, Failure, Goal, Name, NodeCensus,
    Observation, Outcome, Pool, Signature, Status, Step, StepState, Upgrade, UpgradeId, Wait,
    Waiver, Warning, WayBack, text::as_keyword,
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

/// What the rollout has done with a member so far. The `MemberState` is derived from this and from
/// the state of the member's upgrade.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// The cluster has not been read from its vendor yet.
    Unplanned,
    Pending,
    /// An operator has retried the member's upgrade, and the retry waits until the rollout's limits
    /// let it start.
    Parked,
    Started,
    /// The cluster was already at its target when it was planned, or another upgrade took it there
    /// before its turn came.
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

    /// Whether this state counts against the stage's failure budget. An upgrade that is stuck or
    /// was cancelled counts, because it says no more for the new version than one that failed.
    pub fn counts_as_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Cancelled | Self::NeedsAttention)
    }

    /// Whether the member has ended without reaching its target, and was not skipped.
    pub fn is_left_over(self) -> bool {
        matches!(self, Self::Failed | Self::Cancelled | Self::Blocked)
    }
}

/// A member's pinned goal and planned steps. The default value means that it is not planned yet.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MemberPlan {
    /// `None` if a blocker prevented the request from being resolved.
    pub goal: Option<Goal>,
    pub hash: String,
    pub steps: Vec<Step>,
    pub blockers: Vec<Blocker>,
    pub warnings: Vec<Warning>,
    /// Only for display in a rollout plan, which stores them separately. The member's upgrade runs
    /// the checks again.
    #[serde(skip)]
    pub checks: Vec<Check>,
    pub has_arrived: bool,
    /// The earlier upgrade whose work this one resumes.
    pub resumes: Option<UpgradeId>,
    /// Waivers for this member alone, in addition to those in the rollout's request.
    #[serde(default)]
    pub waivers: Vec<Waiver>,
    /// The nodes outside the vendor's pools when the member was planned, for the report.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside_nodes: Option<NodeCensus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub way_back: Option<WayBack>,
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

    /// An empty plan that keeps only the waivers, for a member that must be planned again.
    pub fn unplanned(&self) -> Self {
        Self { waivers: self.waivers.clone(), ..Self::default() }
    }

    /// The plan for a retry: the same goal and waivers, with the steps that the member's `last`
    /// upgrade did not finish. `None` if the member has no goal yet.
    pub fn for_retry(&self, last: Option<&Upgrade>) -> Option<Self> {
        self.goal.as_ref()?;
        let mut plan = Self { blockers: Vec::new(), ..self.clone() };
        if let Some(last) = last {
            Waiver::merge(&mut plan.waivers, last.waivers.iter().cloned());
        }
        if let Some(last) = last.filter(|last| !last.fails_when_blocked()) {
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
    /// Whether the member got a waiver or a new target after its stage was approved.
    pub is_amended: bool,
    pub before: Observation,
    pub after: Option<Observation>,
    // The fields below are derived from the upgrade, and are not stored with the member.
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

    /// Whether the cluster's `latest` upgrade has done all of this pending member's work, and the
    /// cluster's record still shows that. In any doubt, the member gets an upgrade of its own, which
    /// reads the vendor.
    pub(crate) fn was_upgraded_by(&self, latest: &Upgrade, cluster: &Cluster) -> bool {
        let is_done = |step: &Step| {
            latest.steps_in(StepState::Succeeded).any(|done| step.repeats(done))
                && step.is_shown(&self.before, &cluster.observed)
        };
        // A pool that has appeared or changed since the member was planned may need a step too.
        let was_planned_on = |now: &Pool| {
            self.before.pool(&now.name).is_some_and(|then| {
                self.plan.steps.iter().any(|it| it.rolls(&now.name))
                    || (&then.version, &then.image_type, &then.image_release)
                        == (&now.version, &now.image_type, &now.image_release)
            })
        };
        let mut work = self.plan.steps.iter().filter(|it| !it.is_pace()).peekable();
        latest.outcome == Some(Outcome::Succeeded)
            && latest.cluster_identity == cluster.observed.identity
            && self.plan.goal.as_ref() == Some(&latest.goal)
            && self.plan.resumes.is_none()
            && cluster.status() == Status::Ready
            && cluster.conditions.is_empty()
            && cluster.observed.pools.iter().all(was_planned_on)
            && work.peek().is_some()
            && work.all(is_done)
    }
}

/// The facts about a member that are needed to decide which members start next.
#[derive(Debug, Clone)]
pub struct MemberSummary {
    pub cluster: ClusterId,
    pub name: Name,
    pub stage: usize,
    pub state: MemberState,
    /// Why it failed, is blocked or needs attention.
    pub cause: Option<Failure>,
    pub is_unplanned: bool,
    /// Whether the member changed after its stage was approved, and has no approval of its own.
    pub is_amended: bool,
    pub labels: AllLabels,
    /// Whether the cluster has an unfinished upgrade other than the one that `state` describes.
    pub is_taken: bool,
    /// How many members this one counts as: itself, and others of its stage and state that were not
    /// read.
    pub stands_for: usize,
}

impl MemberSummary {
    pub(crate) fn count<'a>(members: impl IntoIterator<Item = &'a Self>) -> usize {
        members.into_iter().map(|it| it.stands_for).sum()
    }
}
