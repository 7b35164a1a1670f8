use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Check, Finding, PoolPace, Rollback, RolloutRequest, Step, VersionTarget, as_text, values::Span,
};
use crate::domain::{self, Actor, Name};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RolloutPlan {
    /// A hash of the stages, any override or waiver, and each member's target and steps. Send it as
    /// `plan_hash` to start exactly this plan.
    pub hash: String,
    #[serde(default)]
    pub counts: PlanCounts,
    pub stages: Vec<PlannedStage>,
    /// The clusters in the rollout, sorted by name.
    pub members: Vec<PlannedMember>,
    /// The clusters that match the rollout's selector but no stage's selector.
    pub unmatched: Vec<String>,
    pub warnings: Vec<Finding>,
    pub forecast: Forecast,
}

/// A rollout plan that is computed in the background and stored. Its members are listed by a
/// separate request.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "id": "rpl_0199c82cc0007c3ab1f04c5d6e7f8a90", "ready": false, "planned": 48, "total": 120, "wait": null,
    "hash": null, "counts": null, "stages": [], "unmatched": [], "warnings": [], "forecast": null,
    "request": {"name": "q1", "selector": "team=shop", "upgrade": {"version": "1.34"}},
    "requested_by": {"kind": "token", "name": "platform"}, "rollout": null,
    "created_at": "2026-11-02T08:00:00Z", "expires_at": null
}))]
pub struct StoredRolloutPlan {
    pub id: String,
    /// True once every member is planned. Until then `hash`, `counts` and `forecast` are null, and
    /// `stages` is empty.
    pub ready: bool,
    pub planned: u32,
    pub total: u32,
    /// Whether the caller's selector hides some members. No count here includes those.
    #[serde(default)]
    pub has_hidden_members: bool,
    /// Why a member cannot be read from its vendor at the moment. Kratchet retries automatically.
    pub wait: Option<Finding>,
    /// A hash of the stages, any override, waiver, `require_checks` or `allow_jump`, and each
    /// member's target and steps.
    pub hash: Option<String>,
    pub counts: Option<PlanCounts>,
    pub stages: Vec<PlannedStage>,
    /// The clusters that match the rollout's selector but no stage's selector.
    pub unmatched: Vec<String>,
    pub warnings: Vec<Finding>,
    /// The forecast for a rollout that starts at the moment when the plan became ready.
    pub forecast: Option<Forecast>,
    pub request: RolloutRequest,
    pub requested_by: Actor,
    /// The id of the rollout that was started from this plan, or that is waiting for it to be
    /// ready.
    pub rollout: Option<String>,
    pub created_at: DateTime<Utc>,
    /// The plan cannot be started after this time, which is 24 hours after it became ready.
    pub expires_at: Option<DateTime<Utc>>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct PlanCounts {
    pub members: usize,
    /// The members that are already at or past the target version.
    pub up_to_date: usize,
    pub blocked: usize,
    /// The members with at least one check whose status is `unknown`.
    pub unknown_checks: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlannedStage {
    pub name: String,
    pub members: usize,
    /// The members that are already at or past the target version.
    pub up_to_date: usize,
    pub blocked: usize,
    /// The members with at least one check whose status is `unknown`.
    #[serde(default)]
    pub unknown_checks: usize,
    /// Whether the stage waits for an approval, because of the request, a protection or an override.
    #[serde(default)]
    pub needs_approval: bool,
    /// How many members may upgrade at once. A percentage has been converted to a count.
    pub max_parallel: usize,
    /// The earliest time at which the stage can finish, including its soak time.
    pub earliest_finish: Option<DateTime<Utc>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PlannedMember {
    pub cluster: String,
    pub stage: String,
    /// The cluster's current labels, including the built-in ones.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// True until the cluster has been read from its vendor. Until then `steps`, `blockers`,
    /// `warnings` and `checks` are empty, which does not mean that there are no problems.
    #[serde(default)]
    pub unplanned: bool,
    /// The control plane's version, as the cluster's record has it now.
    pub version: Option<String>,
    pub target: Option<VersionTarget>,
    pub steps: Vec<Step>,
    pub blockers: Vec<Finding>,
    pub warnings: Vec<Finding>,
    pub checks: Vec<Check>,
    /// How each pool that the steps roll will be rolled.
    #[serde(default)]
    pub pace: Vec<PoolPace>,
    /// What could be taken back afterwards.
    pub rollback: Option<Rollback>,
}

/// An estimate that is based on the stages, their limits and soak times, the pools' paces, the
/// maintenance windows and the freezes. It assumes that nothing fails, and that approvals and gate verdicts arrive
/// immediately.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Forecast {
    /// Null if a freeze with no end would stop the rollout.
    pub earliest_finish: Option<DateTime<Utc>>,
    /// The members whose current minor version loses support before their upgrade would finish. For
    /// a blocked member, the end of the whole rollout is used. A stored plan may list only the first 1,000.
    pub past_support: Vec<PastSupport>,
    /// How many such members `past_support` leaves out.
    #[serde(default)]
    pub more_past_support: usize,
    pub assumptions: Assumptions,
    /// The times that this fleet's earlier steps took. They are used in place of the assumptions.
    #[serde(default)]
    pub measured: Vec<MeasuredTime>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct MeasuredTime {
    pub vendor: String,
    /// `control_plane` or `addon` for one step. `node_pool` or `cluster` for one batch of nodes in a
    /// step of that kind.
    pub kind: String,
    pub median: String,
    /// How many of the latest steps that is the median of.
    pub samples: u32,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PastSupport {
    pub cluster: String,
    /// Null for a minor version that is older than all those that Kratchet has dates for.
    pub support_ends: Option<NaiveDate>,
    pub earliest_finish: Option<DateTime<Utc>>,
}

/// The step durations that the forecast assumes where none has been measured. They are rough
/// figures, and the same for every vendor.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Assumptions {
    /// The time to upgrade the control plane by one minor version.
    pub control_plane: String,
    /// The time to replace one batch of nodes. A pool's pace gives the size of its batches.
    pub node: String,
    pub addon: String,
    /// The number of nodes that is assumed for a pool if the vendor does not report its size.
    pub nodes_if_unknown: u32,
}

impl From<domain::RolloutPlan> for RolloutPlan {
    fn from(plan: domain::RolloutPlan) -> Self {
        let domain::RolloutPlan {
            order,
            hash,
            members,
            unmatched,
            stages: counts,
            warnings,
            forecast,
        } = plan;
        let summary = domain::PlanSummary { hash, stages: counts, warnings, forecast };
        let member = |member: domain::Candidate| {
            let stage = order.stages[member.stage].name.clone();
            PlannedMember::from((member, stage))
        };
        Self {
            counts: PlanCounts::of(&summary),
            stages: stages(&order, &summary),
            members: members.into_iter().map(member).collect(),
            unmatched: unmatched.iter().map(|cluster| cluster.name.to_string()).collect(),
            hash: summary.hash,
            warnings: summary.warnings.into_iter().map(Finding::from).collect(),
            forecast: summary.forecast.into(),
        }
    }
}

impl From<domain::PlanProgress> for StoredRolloutPlan {
    fn from(progress: domain::PlanProgress) -> Self {
        let domain::PlanProgress { plan, planned, total, wait, unmatched, has_hidden_members } =
            progress;
        let summary = plan.summary.as_ref();
        let warnings = summary.into_iter().flat_map(|it| it.warnings.clone());
        Self {
            id: plan.id.to_string(),
            ready: plan.is_ready(),
            planned,
            total,
            has_hidden_members,
            wait: wait.map(|message| Finding { code: "vendor_throttled".to_owned(), message }),
            hash: summary.map(|it| it.hash.clone()),
            counts: summary.map(PlanCounts::of),
            stages: summary.map(|it| stages(&plan.order, it)).unwrap_or_default(),
            unmatched: unmatched.iter().map(ToString::to_string).collect(),
            warnings: warnings.map(Finding::from).collect(),
            forecast: summary.map(|it| it.forecast.clone().into()),
            request: plan.order.into(),
            requested_by: plan.requested_by,
            rollout: as_text(plan.rollout.as_ref()),
            created_at: plan.created_at,
            expires_at: plan.expires_at,
        }
    }
}

impl PlanCounts {
    fn of(summary: &domain::PlanSummary) -> Self {
        let sum = |count: fn(&domain::PlanCounts) -> usize| summary.stages.iter().map(count).sum();
        Self {
            members: sum(|it| it.members),
            up_to_date: sum(|it| it.up_to_date),
            blocked: sum(|it| it.blocked),
            unknown_checks: sum(|it| it.unknown_checks),
        }
    }
}

fn stages(order: &domain::RolloutOrder, summary: &domain::PlanSummary) -> Vec<PlannedStage> {
    let stage = |(index, stage): (usize, &domain::Stage)| {
        let counts = summary.stages[index];
        PlannedStage {
            name: stage.name.to_string(),
            members: counts.members,
            up_to_date: counts.up_to_date,
            blocked: counts.blocked,
            unknown_checks: counts.unknown_checks,
            needs_approval: stage.approval || counts.need_approval > 0,
            max_parallel: stage.max_parallel.of(counts.members),
            earliest_finish: summary.forecast.stage_ends[index],
        }
    };
    order.stages.iter().enumerate().map(stage).collect()
}

impl From<(domain::Candidate, Name)> for PlannedMember {
    fn from((member, stage): (domain::Candidate, Name)) -> Self {
        let unplanned = member.is_unplanned();
        let domain::Candidate { cluster, plan, .. } = member;
        Self {
            cluster: cluster.name.to_string(),
            stage: stage.to_string(),
            labels: cluster.all_labels().into_iter().collect(),
            unplanned,
            version: as_text(cluster.observed.control_plane.version.as_ref()),
            target: plan.goal.as_ref().and_then(VersionTarget::of),
            steps: plan.steps.iter().map(Step::from).collect(),
            blockers: plan.blockers.into_iter().map(Finding::from).collect(),
            warnings: plan.warnings.into_iter().map(Finding::from).collect(),
            pace: domain::Roll::all(&plan.steps, &cluster.observed)
                .into_iter()
                .map(PoolPace::from)
                .collect(),
            rollback: plan.way_back.map(Rollback::from),
            checks: plan.checks.into_iter().map(Check::in_plan).collect(),
        }
    }
}

impl From<domain::Forecast> for Forecast {
    fn from(forecast: domain::Forecast) -> Self {
        let domain::Forecast { stage_ends, past_support, more_past_support, assumed, measured } =
            forecast;
        let late = |it: domain::PastSupport| PastSupport {
            cluster: it.cluster.to_string(),
            support_ends: it.support_ends,
            earliest_finish: it.finish,
        };
        Self {
            earliest_finish: stage_ends.last().copied().flatten(),
            past_support: past_support.into_iter().map(late).collect(),
            more_past_support,
            measured: (measured.into_iter())
                .map(|it| MeasuredTime {
                    vendor: it.vendor,
                    kind: <&str>::from(it.unit).to_owned(),
                    median: Span(it.median).to_string(),
                    samples: it.samples,
                })
                .collect(),
            assumptions: Assumptions {
                control_plane: Span(assumed.control_plane).to_string(),
                node: Span(assumed.node).to_string(),
                addon: Span(assumed.addon).to_string(),
                nodes_if_unknown: assumed.nodes_if_unknown,
            },
        }
    }
}
