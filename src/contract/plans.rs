use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Check, Pace, PoolPace, Rollback, Span, as_text};
use crate::domain;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "hash": "5d1c0f0e8a7b4c39b2a6e1d4f7c80a13",
    "target": {"requested": "1.34", "resolved": "1.34.2-gke.700"},
    "steps": [
        {"kind": "control_plane", "node_pool": null, "addon": null, "from": "1.33.4-gke.900", "to": "1.34.2-gke.700", "image": null},
        {"kind": "node_pool", "node_pool": "web", "addon": null, "from": "1.33.4-gke.900", "to": "1.34.2-gke.700", "image": null}
    ],
    "blockers": [],
    "warnings": [{"code": "blocked_drain", "message": "GKE honours PodDisruptionBudgets for one hour on each node, and then evicts by force."}],
    "checks": [{"code": "nodes_ready", "status": "pass", "message": "Every node is ready: 6."}]
}))]
pub struct Plan {
    /// A hash of the target, the steps, and any override, waiver, `require_checks`, `allow_jump`,
    /// `outside_nodes`, `pace` or `rollback_window`. Send it as `plan_hash` to start exactly this plan.
    pub hash: String,
    /// Null if the request has no `version`.
    pub target: Option<VersionTarget>,
    /// Empty when there are blockers.
    pub steps: Vec<Step>,
    pub blockers: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// The readiness checks that apply to what the plan would do.
    pub checks: Vec<Check>,
    /// How each pool that the steps roll will be rolled.
    #[serde(default)]
    pub pace: Vec<PoolPace>,
    /// What could be taken back afterwards. Null if there are no steps, and in a rollback's plan.
    pub rollback: Option<Rollback>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct VersionTarget {
    pub requested: String,
    /// The exact version that the request resolved to, or only a minor version if the vendor
    /// chooses the patch. Null if no offered version matches the request.
    pub resolved: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// A stable code for programs to match on. Later releases may add codes.
    pub code: String,
    pub message: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Step {
    /// `control_plane`, `node_pool`, `node_image`, `addon`, or `cluster` (the control plane and
    /// every pool in one call). `pace` and `restore_pace` only change a pool's settings, which
    /// `from` and `to` then describe. A rollback's steps have the same kinds as an upgrade's.
    pub kind: String,
    pub node_pool: Option<String>,
    pub addon: Option<String>,
    /// The version before the step. In a `node_image` step, the image before the step.
    pub from: Option<String>,
    /// The version or image after the step. If the vendor does not name it in advance, this is null
    /// until the step has finished.
    pub to: Option<String>,
    /// The image type or release that a `node_pool` step moves the pool to, if the request names
    /// one or the plan pins one.
    pub image: Option<ImageChange>,
    /// For a `cluster` step, the pinned image release of each pool. Left out if there are none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, ImageChange>,
    /// The settings that this step stores on its pool. Left out if it stores none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pace: Option<Pace>,
    /// For a two-step upgrade of the control plane, how long it can be taken back. Left out of any
    /// other step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_window: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ImageChange {
    pub from: Option<String>,
    pub to: Option<String>,
}

impl Plan {
    pub fn new(hash: String, goal: &domain::Goal, plan: domain::Plan) -> Self {
        Self {
            hash,
            target: VersionTarget::of(goal),
            steps: plan.steps.iter().map(Step::from).collect(),
            blockers: plan.blockers.into_iter().map(Finding::from).collect(),
            warnings: plan.warnings.into_iter().map(Finding::from).collect(),
            checks: plan.checks.into_iter().map(Check::in_plan).collect(),
            pace: plan.rolls.into_iter().map(PoolPace::from).collect(),
            rollback: plan.way_back.map(Rollback::from),
        }
    }
}

impl VersionTarget {
    pub(super) fn of(goal: &domain::Goal) -> Option<Self> {
        Some(Self {
            requested: goal.request.version.as_ref()?.to_string(),
            resolved: as_text(goal.resolved.as_ref()),
        })
    }
}

impl From<&domain::ReleaseChange> for ImageChange {
    fn from(change: &domain::ReleaseChange) -> Self {
        Self { from: change.from.clone(), to: Some(change.to.clone()) }
    }
}

impl From<&domain::Step> for Step {
    fn from(step: &domain::Step) -> Self {
        let pinned = step.release().map(ImageChange::from);
        let image = pinned.or(step.image().map(|change| ImageChange {
            from: change.from.clone(),
            to: change.to.name().map(str::to_owned),
        }));
        let kind = match step.undoes() {
            Some(_) if !step.changes_version() => "node_image",
            Some(upgraded) => upgraded.kind(),
            None => step.kind(),
        };
        let (from, to, image) = match (image, step.pace().filter(|_| step.is_pace())) {
            (Some(change), _) if kind == "node_image" => (change.from, change.to, None),
            (_, Some(change)) => (Some(change.from.to_string()), Some(change.to.to_string()), None),
            (image, _) => (as_text(step.old_version()), as_text(step.new_version()), image),
        };
        Self {
            kind: kind.to_owned(),
            pace: step.pace().map(|change| change.to.into()),
            rollback_window: as_text(step.control_plane_soak().map(Span).as_ref()),
            node_pool: step.pool().map(str::to_owned),
            addon: match step.resource() {
                domain::Resource::Addon(addon) => Some(addon.to_owned()),
                _ => None,
            },
            from,
            to,
            image,
            images: match step {
                domain::Step::Cluster { releases, .. } => {
                    releases.iter().map(|(pool, it)| (pool.clone(), it.into())).collect()
                }
                _ => BTreeMap::new(),
            },
        }
    }
}

impl From<domain::Blocker> for Finding {
    fn from(blocker: domain::Blocker) -> Self {
        Self { code: <&str>::from(blocker.code).to_owned(), message: blocker.message }
    }
}

impl From<domain::Warning> for Finding {
    fn from(domain::Warning { code, message }: domain::Warning) -> Self {
        Self { code, message }
    }
}
