//! What the planner answers for a rollout.

use std::time::Duration;

use chrono::NaiveDate;

use super::{Member, MemberPlan, RolloutOrder};
use crate::domain::{Cluster, Name, Time, Warning};

pub struct RolloutPlan {
    pub order: RolloutOrder,
    pub hash: String,
    pub members: Vec<Candidate>,
    pub unmatched: Vec<Cluster>,
    pub warnings: Vec<Warning>,
    pub forecast: Forecast,
}

/// A cluster with its stage and its plan.
pub struct Candidate {
    pub cluster: Cluster,
    pub stage: usize,
    pub plan: MemberPlan,
}

/// A time is `None` if a freeze with no end comes before it.
pub struct Forecast {
    /// For each stage, with its soak.
    pub stage_ends: Vec<Option<Time>>,
    pub past_support: Vec<PastSupport>,
    pub assumed: Assumptions,
}

pub struct Assumptions {
    pub control_plane: Duration,
    /// One after another.
    pub node: Duration,
    pub addon: Duration,
    pub nodes_if_unknown: u32,
}

/// A cluster whose minor runs out of support before its upgrade would end.
pub struct PastSupport {
    pub cluster: Name,
    pub support_ends: Option<NaiveDate>,
    pub finish: Option<Time>,
}

impl From<Candidate> for Member {
    fn from(Candidate { cluster, stage, plan }: Candidate) -> Self {
        Self::new((cluster.id, cluster.name), stage, plan, cluster.observed)
    }
}
