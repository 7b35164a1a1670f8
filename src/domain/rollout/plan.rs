//! Rollout plans and their forecasts, and how a plan is stored until someone starts it.

use std::time::Duration;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::{Member, MemberPlan, Phase, RolloutOrder};
use crate::domain::{
    Actor, CheckStatus, Cluster, ClusterId, MeasuredTime, Name, PlanId, RolloutId, Time, WaitCode,
    Warning,
};

/// A complete plan with all of its members, as a dry run returns it.
pub struct RolloutPlan {
    pub order: RolloutOrder,
    pub hash: String,
    pub members: Vec<Candidate>,
    pub unmatched: Vec<Cluster>,
    /// One entry for each stage.
    pub stages: Vec<PlanCounts>,
    pub warnings: Vec<Warning>,
    pub forecast: Forecast,
}

/// A cluster with its stage and its plan.
#[derive(Clone)]
pub struct Candidate {
    pub cluster: Cluster,
    pub stage: usize,
    pub plan: MemberPlan,
}

/// A plan without its members, which are stored separately and read in pages.
#[derive(Debug, Clone)]
pub struct StoredPlan {
    pub id: PlanId,
    pub order: RolloutOrder,
    pub requested_by: Actor,
    pub unmatched: Vec<ClusterId>,
    /// The rollout that was started from it, or that waits for it.
    pub rollout: Option<RolloutId>,
    /// The `plan_hash` in the request of the rollout that is waiting for this plan.
    pub expected_hash: Option<String>,
    /// `None` until every member is planned.
    pub summary: Option<PlanSummary>,
    pub created_at: Time,
    /// The plan cannot be started after this time. `None` until it is ready.
    pub expires_at: Option<Time>,
}

/// A stored plan and its progress, limited to the clusters that one caller is allowed to see.
pub struct PlanProgress {
    pub plan: StoredPlan,
    pub planned: u32,
    pub total: u32,
    /// Why a member cannot be read from its vendor at the moment.
    pub wait: Option<String>,
    pub unmatched: Vec<Name>,
    pub has_hidden_members: bool,
}

/// The totals of a plan, which are known once every member is planned.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlanSummary {
    pub hash: String,
    /// One entry for each stage.
    pub stages: Vec<PlanCounts>,
    pub warnings: Vec<Warning>,
    pub forecast: Forecast,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct PlanCounts {
    pub members: usize,
    pub up_to_date: usize,
    pub blocked: usize,
    /// The members with at least one check that is `unknown`.
    pub unknown_checks: usize,
    /// The members whose upgrade a protection or an override makes wait for an approval.
    #[serde(default)]
    pub need_approval: usize,
}

/// When a rollout is expected to finish. A time is `None` if a freeze with no end comes first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Forecast {
    /// When each stage ends, including its soak time.
    pub stage_ends: Vec<Option<Time>>,
    pub past_support: Vec<PastSupport>,
    /// How many more such members there are than `past_support` lists.
    #[serde(default)]
    pub more_past_support: usize,
    pub assumed: Assumptions,
    /// The measured times that were used in place of the assumed ones.
    #[serde(default)]
    pub measured: Vec<MeasuredTime>,
}

/// The step durations that a forecast assumes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assumptions {
    pub control_plane: Duration,
    /// The time for one batch of nodes.
    pub node: Duration,
    pub addon: Duration,
    pub nodes_if_unknown: u32,
}

/// A cluster whose minor runs out of support before its upgrade would end.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PastSupport {
    pub cluster: Name,
    pub support_ends: Option<NaiveDate>,
    pub finish: Option<Time>,
}

impl Candidate {
    pub fn is_unplanned(&self) -> bool {
        self.plan.phase() == Phase::Unplanned
    }
}

impl StoredPlan {
    pub fn is_ready(&self) -> bool {
        self.summary.is_some()
    }

    /// Stores the summary, and makes the plan expire in 24 hours. Steps are planned again before
    /// each write, so the expiry only limits the age of the targets and of the findings that
    /// someone reviewed.
    pub fn mark_ready(&mut self, summary: PlanSummary, now: Time) {
        (self.summary, self.expires_at) = (Some(summary), Some(now + Duration::from_hours(24)));
    }
}

impl PlanCounts {
    pub fn add(&mut self, plan: &MemberPlan) {
        self.members += 1;
        self.up_to_date += usize::from(plan.phase() == Phase::Arrived);
        self.blocked += usize::from(plan.phase() == Phase::Blocked);
        self.unknown_checks +=
            usize::from(plan.checks.iter().any(|check| check.status == CheckStatus::Unknown));
        let approval = WaitCode::ApprovalRequired.to_string();
        self.need_approval += usize::from(plan.warnings.iter().any(|it| it.code == approval));
    }
}

impl From<Candidate> for Member {
    fn from(Candidate { cluster, stage, plan }: Candidate) -> Self {
        Self::new((cluster.id, cluster.name), stage, plan, cluster.observed)
    }
}
