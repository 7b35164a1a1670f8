//! What the planner answers for a rollout, and how that is kept until someone starts it.

use std::time::Duration;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::{Member, MemberPlan, Phase, RolloutOrder};
use crate::domain::{
    Actor, CheckStatus, Cluster, ClusterId, Name, PlanId, RolloutId, Time, Warning,
};

/// A whole plan, as a dry run answers it.
pub struct RolloutPlan {
    pub order: RolloutOrder,
    pub hash: String,
    pub members: Vec<Candidate>,
    pub unmatched: Vec<Cluster>,
    /// For each stage.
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

/// A plan without its members, which are stored apart and read in pages.
#[derive(Debug, Clone)]
pub struct StoredPlan {
    pub id: PlanId,
    pub order: RolloutOrder,
    pub requested_by: Actor,
    pub unmatched: Vec<ClusterId>,
    /// The rollout that was started from it, or that waits for it.
    pub rollout: Option<RolloutId>,
    /// The `plan_hash` that a waiting rollout was asked for with.
    pub expected_hash: Option<String>,
    /// `None` until every member is planned.
    pub summary: Option<PlanSummary>,
    pub created_at: Time,
    /// After this it cannot be started. `None` until it is ready.
    pub expires_at: Option<Time>,
}

/// A stored plan, with as much of it as one caller can see.
pub struct PlanProgress {
    pub plan: StoredPlan,
    pub planned: u32,
    pub total: u32,
    /// Why a member cannot be read just now.
    pub wait: Option<String>,
    pub unmatched: Vec<Name>,
}

/// What can be said of a plan once every member is planned.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlanSummary {
    pub hash: String,
    /// For each stage.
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
}

/// A time is `None` if a freeze with no end comes before it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Forecast {
    /// For each stage, with its soak.
    pub stage_ends: Vec<Option<Time>>,
    pub past_support: Vec<PastSupport>,
    pub assumed: Assumptions,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assumptions {
    pub control_plane: Duration,
    /// One after another.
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

    /// Steps are planned again before each write, so this bounds only how old the targets, and the
    /// findings that someone has reviewed, can be.
    pub fn conclude(&mut self, summary: PlanSummary, now: Time) {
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
    }
}

impl From<Candidate> for Member {
    fn from(Candidate { cluster, stage, plan }: Candidate) -> Self {
        Self::new((cluster.id, cluster.name), stage, plan, cluster.observed)
    }
}
