use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Check, Finding, Override, Step, Verdict, VersionTarget, Waiver, as_text};
use crate::domain::{self, Actor, Reason, Resolution, Scope, State, StepState};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "id": "upg_0199c82cc0007c3ab1f04c5d6e7f8a90", "cluster": "shop", "state": "running", "done": false,
    "target": {"requested": "1.34", "resolved": "1.34.2-gke.700"}, "image": null, "scope": "cluster",
    "node_pools": null, "wait": null, "error": null,
    "steps": [{
        "kind": "control_plane", "node_pool": null, "addon": null, "from": "1.33.4-gke.900",
        "to": "1.34.2-gke.700", "image": null, "state": "running", "operation": "operation-1793606400000-1f0c",
        "progress": null, "evidence": null, "started_at": "2026-11-02T08:00:01Z", "finished_at": null
    }],
    "warnings": [], "checks": [], "waivers": [], "plan_hash": "5d1c0f0e8a7b4c39b2a6e1d4f7c80a13", "pause_requested": false,
    "cancel_requested": false, "requested_by": {"kind": "token", "name": "shop-portal"}, "reason": null,
    "not_before": null, "override": null, "decision": null, "rollout": null, "retry_of": null,
    "created_at": "2026-11-02T08:00:00Z",
    "started_at": "2026-11-02T08:00:01Z", "finished_at": null
}))]
pub struct Upgrade {
    pub id: String,
    pub cluster: String,
    pub state: State,
    /// True once the state is `succeeded`, `failed` or `cancelled`, which frees the cluster.
    pub done: bool,
    /// Pinned on acceptance. Null when no version was asked for.
    pub target: Option<VersionTarget>,
    pub image: Option<String>,
    pub scope: Scope,
    pub node_pools: Option<Vec<String>>,
    /// Left out unless it was asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_jump: bool,
    /// Why nothing is moving, in the state `waiting`.
    pub wait: Option<Wait>,
    /// Why it failed, or why it needs attention.
    pub error: Option<UpgradeError>,
    /// Pending steps are planned again before each one starts, so they can change.
    pub steps: Vec<UpgradeStep>,
    /// From the plan that was accepted.
    pub warnings: Vec<Finding>,
    /// As they were last run: on acceptance, and again before each step.
    pub checks: Vec<Check>,
    pub waivers: Vec<Waiver>,
    /// As it was asked for. A protection can require them too.
    #[serde(default)]
    pub require_checks: bool,
    /// It changes with each new waiver.
    pub plan_hash: String,
    pub pause_requested: bool,
    /// While `done` is false, a step that the vendor has begun is being followed to its end.
    pub cancel_requested: bool,
    pub requested_by: Actor,
    pub reason: Option<String>,
    pub not_before: Option<DateTime<Utc>>,
    pub r#override: Option<Override>,
    /// Its own. A member of a rollout may go on its stage's instead.
    pub decision: Option<Verdict>,
    /// Approvals that a later waiver has set aside, oldest first.
    #[serde(default)]
    pub earlier_decisions: Vec<Verdict>,
    pub rollout: Option<String>,
    pub retry_of: Option<String>,
    pub created_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UpgradeStep {
    #[serde(flatten)]
    pub step: Step,
    pub state: StepState,
    /// The vendor's id for the work, where it gives one.
    pub operation: Option<String>,
    /// How far the vendor is, for display.
    pub progress: Option<String>,
    /// What a success rests on. `vendor_reported`: the work ended without error, and a fresh read
    /// showed its result on a healthy resource. `nodes_verified`: the kubelets also said that they
    /// are ready and on the target. More may come.
    pub evidence: Option<String>,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Wait {
    /// Such as `vendor_busy`, `frozen` or `approval_required`. More may come.
    pub code: String,
    pub message: String,
    pub since: DateTime<Utc>,
    /// When the wait ends, if that is known.
    pub until: Option<DateTime<Utc>>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UpgradeError {
    /// Such as `operation_failed` or `write_unconfirmed`. More may come.
    pub code: String,
    pub message: String,
    /// The vendor's own words.
    pub vendor_message: Option<String>,
    pub vendor_code: Option<String>,
    /// The HTTP status of the vendor's answer.
    pub vendor_status: Option<u16>,
    pub vendor_request_id: Option<String>,
}

/// The body may be left out.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"reason": "CHG-1042"}))]
pub struct Remark {
    /// For the audit trail.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"action": "keep_watching", "reason": "The vendor's console shows it at work"}))]
pub struct ResolveUpgrade {
    pub action: Resolution,
    #[schema(value_type = String)]
    pub reason: Reason,
}

impl From<domain::Upgrade> for Upgrade {
    fn from(upgrade: domain::Upgrade) -> Self {
        let state = upgrade.state();
        Self {
            id: upgrade.id.to_string(),
            cluster: upgrade.cluster.to_string(),
            state,
            done: upgrade.is_done(),
            target: VersionTarget::of(&upgrade.goal),
            image: as_text(upgrade.goal.request.image.as_ref()),
            scope: upgrade.goal.request.scope,
            node_pools: upgrade.goal.request.node_pools,
            allow_jump: upgrade.goal.request.allow_jump,
            wait: upgrade.wait.filter(|_| state == State::Waiting).map(Wait::from),
            error: upgrade.error.map(UpgradeError::from),
            steps: upgrade.steps.into_iter().map(UpgradeStep::from).collect(),
            warnings: upgrade.warnings.into_iter().map(Finding::from).collect(),
            checks: upgrade.checks.into_iter().map(Check::from).collect(),
            waivers: upgrade.waivers.into_iter().map(Waiver::from).collect(),
            require_checks: upgrade.terms.require_checks,
            plan_hash: upgrade.plan_hash,
            pause_requested: upgrade.pause_requested,
            cancel_requested: upgrade.cancel_requested,
            requested_by: upgrade.requested_by,
            reason: as_text(upgrade.terms.reason.as_ref()),
            not_before: upgrade.terms.not_before,
            r#override: upgrade.terms.overrides.map(Override::from),
            decision: upgrade.approval.map(Verdict::of_approver),
            earlier_decisions: upgrade
                .earlier_approvals
                .into_iter()
                .map(Verdict::of_approver)
                .collect(),
            rollout: as_text(upgrade.rollout.as_ref()),
            retry_of: as_text(upgrade.retry_of.as_ref()),
            created_at: upgrade.created_at,
            started_at: upgrade.started_at,
            finished_at: upgrade.finished_at,
        }
    }
}

impl From<domain::StepRecord> for UpgradeStep {
    fn from(record: domain::StepRecord) -> Self {
        Self {
            step: Step::from(&record.step),
            state: record.state,
            operation: record.operation,
            progress: record.progress,
            evidence: record.evidence.map(|it| <&str>::from(it).to_owned()),
            started_at: record.started_at,
            finished_at: record.finished_at,
        }
    }
}

impl From<domain::Wait> for Wait {
    fn from(wait: domain::Wait) -> Self {
        Self {
            code: wait.code.to_string(),
            message: wait.message,
            since: wait.since,
            until: wait.until,
        }
    }
}

impl From<domain::Failure> for UpgradeError {
    fn from(failure: domain::Failure) -> Self {
        let vendor_message = failure.vendor.as_ref().map(|words| words.message.clone());
        let words = failure.vendor.unwrap_or_default();
        Self {
            code: failure.code,
            message: failure.message,
            vendor_message,
            vendor_code: words.code,
            vendor_status: words.http_status,
            vendor_request_id: words.request_id,
        }
    }
}
