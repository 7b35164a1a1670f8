use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Check, FieldError, Override, as_text, ensure_waivable, values::Timestamp};
use crate::domain::{self, Addons, CheckCode, ImageRequest, Reason, Scope, Target, Version};

const MOST_NAMED_POOLS: usize = 1000;

/// The body of both a plan and an upgrade. It needs `version`, `image` or both.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"version": "1.34"}))]
pub struct UpgradeRequest {
    /// `1.34`, `1.34.2`, the vendor's exact spelling, `latest-patch`, `next-minor` or `latest`.
    #[schema(value_type = Option<String>)]
    pub version: Option<Target>,
    /// `latest`, or the vendor's name for an image. Alone, it leaves every version as it is.
    #[schema(value_type = Option<String>)]
    pub image: Option<ImageRequest>,
    /// By default `cluster`, or `node_pools` when pools are named.
    pub scope: Option<Scope>,
    /// The pools to touch; by default all.
    pub node_pools: Option<Vec<String>>,
    /// By default `required`: those that the new minor needs.
    pub addons: Option<Addons>,
    /// Whether a version that the vendor marks as a preview may be chosen.
    #[serde(default)]
    pub allow_preview: bool,
    /// Whether a hop may cover several minors, where the cluster's own offers hold no smaller one.
    // Left out unless set, like `require_checks`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_jump: bool,
    /// Refuse unless the control plane is on this version.
    #[schema(value_type = Option<String>)]
    pub expect_version: Option<Version>,
    /// Refuse unless the plan is still the one that had this hash.
    pub plan_hash: Option<String>,
    /// No step starts before this time.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub not_before: Option<Timestamp>,
    /// For the audit trail.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    /// The codes of checks whose failure to accept. It needs a `reason`.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub waive: Vec<CheckCode>,
    /// Whether a check that is `unknown` blocks like one that fails. It can then be waived.
    // Left out unless set, since the command line of 0.1.0 refuses a field that it does not know here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub require_checks: bool,
    pub r#override: Option<Override>,
}

impl UpgradeRequest {
    pub fn to_terms(&self) -> Result<domain::Terms, FieldError> {
        ensure_waivable(&self.waive, "/waive")?;
        if !self.waive.is_empty() && self.reason.is_none() {
            return Err(FieldError::at("/reason", "a waiver needs a reason"));
        }
        let overrides = match self.r#override.clone() {
            Some(Override { freezes, windows: false }) if freezes.is_empty() => {
                return Err(FieldError::at("/override", "name a freeze, or set windows to true"));
            }
            Some(_) if self.reason.is_none() => {
                return Err(FieldError::at("/reason", "an override needs a reason"));
            }
            given => given.map(|Override { freezes, windows }| domain::Override {
                freezes,
                windows,
                bound_to: Vec::new(),
            }),
        };
        Ok(domain::Terms {
            not_before: self.not_before.map(|it| it.0),
            reason: self.reason.clone(),
            overrides,
            require_checks: self.require_checks,
        })
    }

    /// The rules that span several fields.
    pub fn to_request(&self) -> Result<domain::Request, FieldError> {
        let refuse = |pointer: &str, detail: &str| Err(FieldError::at(pointer, detail));
        let scope = match (self.scope, self.node_pools.as_deref()) {
            (_, Some([])) => {
                return refuse(
                    "/node_pools",
                    "name at least one pool, or leave node_pools out to mean all",
                );
            }
            (_, Some(names)) if names.len() > MOST_NAMED_POOLS => {
                return refuse("/node_pools", &format!("name at most {MOST_NAMED_POOLS} pools"));
            }
            (None | Some(Scope::NodePools), Some(_)) => Scope::NodePools,
            (Some(_), Some(_)) => {
                return refuse(
                    "/scope",
                    "naming node_pools means the scope node_pools; drop one of the two",
                );
            }
            (scope, None) => scope.unwrap_or_default(),
        };
        match (&self.version, &self.image) {
            (None, None) => return refuse("/version", "give a version, an image or both"),
            (_, Some(_)) if scope == Scope::ControlPlane => {
                return refuse(
                    "/image",
                    "an image belongs to pools, which the scope control_plane leaves alone",
                );
            }
            _ => {}
        }
        let tidy = |names: &Vec<String>| names.iter().map(|name| name.trim().to_owned()).collect();
        Ok(domain::Request {
            version: self.version.clone(),
            image: self.image.clone(),
            scope,
            node_pools: self.node_pools.as_ref().map(tidy),
            addons: self.addons.unwrap_or_default(),
            allow_preview: self.allow_preview,
            allow_jump: self.allow_jump,
        })
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "hash": "5d1c0f0e8a7b4c39b2a6e1d4f7c80a13",
    "target": {"requested": "1.34", "resolved": "1.34.2-gke.700"},
    "steps": [
        {"kind": "control_plane", "node_pool": null, "addon": null, "from": "1.33.4-gke.900", "to": "1.34.2-gke.700", "image": null},
        {"kind": "node_pool", "node_pool": "web", "addon": null, "from": "1.33.4-gke.900", "to": "1.34.2-gke.700", "image": null}
    ],
    "blockers": [],
    "warnings": [{"code": "blocked_drain", "message": "GKE honours disruption budgets for one hour on each node, and then evicts by force."}],
    "checks": [{"code": "nodes_ready", "status": "pass", "message": "Every node is ready: 6."}]
}))]
pub struct Plan {
    /// Covers the target, the steps, and any override, waiver, `require_checks` or `allow_jump`.
    /// Send it as `plan_hash` to start exactly this plan.
    pub hash: String,
    /// Null when no version was asked for.
    pub target: Option<VersionTarget>,
    /// Empty when there are blockers.
    pub steps: Vec<Step>,
    pub blockers: Vec<Finding>,
    pub warnings: Vec<Finding>,
    /// Those that apply to what the plan would do.
    pub checks: Vec<Check>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct VersionTarget {
    pub requested: String,
    /// An exact version, or a minor where the vendor picks the patch. Null if nothing fits.
    pub resolved: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// Stable, and meant for programs. More codes may come.
    pub code: String,
    pub message: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Step {
    /// `control_plane`, `node_pool`, `node_image`, `addon`, or `cluster` for everything at once.
    pub kind: String,
    pub node_pool: Option<String>,
    pub addon: Option<String>,
    /// A version, or an image in a `node_image` step.
    pub from: Option<String>,
    /// Null until it is read back, where the vendor does not name it beforehand.
    pub to: Option<String>,
    /// The image type or release that a `node_pool` step lands on, where that is named or pinned.
    pub image: Option<ImageChange>,
    /// By pool, the pinned image releases of a `cluster` step. Left out if there are none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub images: BTreeMap<String, ImageChange>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ImageChange {
    pub from: Option<String>,
    pub to: Option<String>,
}

impl From<domain::MemberOrder> for UpgradeRequest {
    fn from(
        domain::MemberOrder { request, expect_version, terms, waive }: domain::MemberOrder,
    ) -> Self {
        Self {
            version: request.version,
            image: request.image,
            scope: Some(request.scope),
            node_pools: request.node_pools,
            addons: Some(request.addons),
            allow_preview: request.allow_preview,
            allow_jump: request.allow_jump,
            expect_version,
            plan_hash: None,
            not_before: terms.not_before.map(Timestamp),
            reason: terms.reason,
            waive,
            require_checks: terms.require_checks,
            r#override: terms.overrides.map(Override::from),
        }
    }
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
        let (from, to, image) = match (step, image) {
            (domain::Step::NodeImage { .. }, Some(change)) => (change.from, change.to, None),
            (_, image) => (as_text(step.old_version()), as_text(step.new_version()), image),
        };
        Self {
            kind: step.kind().to_owned(),
            node_pool: step.pool().map(str::to_owned),
            addon: match step {
                domain::Step::Addon { addon, .. } => Some(addon.clone()),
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
