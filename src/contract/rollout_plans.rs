use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Check, Finding, Step, VersionTarget, values::Span};
use crate::domain::{self, Phase};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RolloutPlan {
    /// Covers the stages, any override or waiver, and each member's target and steps. Send it as `plan_hash`
    /// to start exactly this plan.
    pub hash: String,
    pub stages: Vec<PlannedStage>,
    /// By name.
    pub members: Vec<PlannedMember>,
    /// The clusters that the selector chose and no stage did.
    pub unmatched: Vec<String>,
    pub warnings: Vec<Finding>,
    pub forecast: Forecast,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlannedStage {
    pub name: String,
    pub members: usize,
    /// Those that are at or past the target.
    pub up_to_date: usize,
    pub blocked: usize,
    /// As a count.
    pub max_parallel: usize,
    /// With its soak.
    pub earliest_finish: Option<DateTime<Utc>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlannedMember {
    pub cluster: String,
    pub stage: String,
    pub target: Option<VersionTarget>,
    pub steps: Vec<Step>,
    pub blockers: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub checks: Vec<Check>,
}

/// An estimate from stages, limits, soaks, windows and freezes. It takes it that nothing fails, and
/// that approvals and verdicts come at once.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Forecast {
    /// Null if a freeze with no end is in the way.
    pub earliest_finish: Option<DateTime<Utc>>,
    /// The members whose support ends before their upgrade would, or if they are blocked, the rollout.
    pub past_support: Vec<PastSupport>,
    pub assumptions: Assumptions,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PastSupport {
    pub cluster: String,
    /// Null for a minor that ended before any date on record.
    pub support_ends: Option<NaiveDate>,
    pub earliest_finish: Option<DateTime<Utc>>,
}

/// How long steps are taken to last. These are round figures, and the same for every vendor.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Assumptions {
    /// For each hop.
    pub control_plane: String,
    /// For each node, one after another.
    pub node: String,
    pub addon: String,
    /// The size of a pool whose size the vendor does not tell.
    pub nodes_if_unknown: u32,
}

impl From<domain::RolloutPlan> for RolloutPlan {
    fn from(plan: domain::RolloutPlan) -> Self {
        let domain::RolloutPlan { order, hash, members, unmatched, warnings, forecast } = plan;
        let stage = |(index, stage): (usize, &domain::Stage)| {
            let own = || members.iter().filter(move |it| it.stage == index);
            PlannedStage {
                name: stage.name.to_string(),
                members: own().count(),
                up_to_date: own().filter(|it| it.plan.phase() == Phase::Arrived).count(),
                blocked: own().filter(|it| it.plan.phase() == Phase::Blocked).count(),
                max_parallel: stage.max_parallel.of(own().count()),
                earliest_finish: forecast.stage_ends[index],
            }
        };
        let member = |domain::Candidate { cluster, stage, plan }| PlannedMember {
            cluster: cluster.name.to_string(),
            stage: order.stages[stage].name.to_string(),
            target: plan.goal.as_ref().and_then(VersionTarget::of),
            steps: plan.steps.iter().map(Step::from).collect(),
            blockers: plan.blockers.into_iter().map(Finding::from).collect(),
            warnings: plan.warnings.into_iter().map(Finding::from).collect(),
            checks: plan.checks.into_iter().map(Check::in_plan).collect(),
        };
        Self {
            hash,
            stages: order.stages.iter().enumerate().map(stage).collect(),
            members: members.into_iter().map(member).collect(),
            unmatched: unmatched.iter().map(|cluster| cluster.name.to_string()).collect(),
            warnings: warnings.into_iter().map(Finding::from).collect(),
            forecast: forecast.into(),
        }
    }
}

impl From<domain::Forecast> for Forecast {
    fn from(domain::Forecast { stage_ends, past_support, assumed }: domain::Forecast) -> Self {
        let late = |it: domain::PastSupport| PastSupport {
            cluster: it.cluster.to_string(),
            support_ends: it.support_ends,
            earliest_finish: it.finish,
        };
        Self {
            earliest_finish: stage_ends.last().copied().flatten(),
            past_support: past_support.into_iter().map(late).collect(),
            assumptions: Assumptions {
                control_plane: Span(assumed.control_plane).to_string(),
                node: Span(assumed.node).to_string(),
                addon: Span(assumed.addon).to_string(),
                nodes_if_unknown: assumed.nodes_if_unknown,
            },
        }
    }
}
