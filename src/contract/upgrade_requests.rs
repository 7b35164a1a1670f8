use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    FieldError, OutsideNodesWait, Override, Pace, Span, ensure_waivable, values::Timestamp,
};
use crate::domain::{self, Addons, CheckCode, ImageRequest, Reason, Scope, Target, Version};

const MAX_NAMED_POOLS: usize = 1000;

/// The request body for planning an upgrade and for starting one. It needs `version`, `image` or
/// both.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"version": "1.34"}))]
pub struct UpgradeRequest {
    /// The target version: a minor (`1.34`), a patch (`1.34.2`), the vendor's exact version string,
    /// `latest-patch`, `next-minor` or `latest`.
    #[schema(value_type = Option<String>)]
    pub version: Option<Target>,
    /// The node image: `latest`, or the vendor's name for an image. Without `version`, only the
    /// image changes.
    #[schema(value_type = Option<String>)]
    pub image: Option<ImageRequest>,
    /// What to upgrade. The default is `cluster`, or `node_pools` if the request names pools.
    pub scope: Option<Scope>,
    /// The node pools to upgrade. The default is all of them.
    pub node_pools: Option<Vec<String>>,
    /// Which add-ons to upgrade. The default is `required`: those that the new minor version needs.
    pub addons: Option<Addons>,
    /// Whether a version that the vendor marks as a preview may be chosen.
    #[serde(default)]
    pub allow_preview: bool,
    /// Whether one step may skip minor versions, if the vendor offers this cluster no smaller
    /// upgrade.
    // Not serialised when false, for the same reason as `require_checks`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_jump: bool,
    // Not serialised when unset, for the same reason as `require_checks`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside_nodes: Option<OutsideNodesWait>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pace: Option<Pace>,
    /// Makes each hop a two-step upgrade, which can be taken back for this long, such as `24h`. The
    /// upgrade waits that long after each hop. Only GKE has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub rollback_window: Option<Span>,
    /// If set, the request is refused unless the control plane is on this version.
    #[schema(value_type = Option<String>)]
    pub expect_version: Option<Version>,
    /// The `hash` of a plan that you have reviewed. If set, the request is refused if the plan has
    /// changed.
    pub plan_hash: Option<String>,
    /// No step starts before this time.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub not_before: Option<Timestamp>,
    /// Why the upgrade is needed. It is recorded in the event log.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    /// The codes of checks that may fail without blocking the upgrade. This needs a `reason`.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub waive: Vec<CheckCode>,
    /// Whether a check with the status `unknown` blocks the upgrade, as a failed check does. Such a
    /// check can be waived too.
    // Not serialised when false, because the 0.1.0 command line rejects unknown fields in this
    // type.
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
        Ok(domain::Terms {
            not_before: self.not_before.map(|it| it.0),
            reason: self.reason.clone(),
            overrides: Override::checked(self.r#override.clone(), &self.reason)?,
            require_checks: self.require_checks,
        })
    }

    /// Validates the rules that involve several fields, and builds the domain request.
    pub fn to_request(&self) -> Result<domain::Request, FieldError> {
        let refuse = |pointer: &str, detail: &str| Err(FieldError::at(pointer, detail));
        let scope = match (self.scope, self.node_pools.as_deref()) {
            (_, Some([])) => {
                return refuse(
                    "/node_pools",
                    "name at least one pool, or leave node_pools out to mean all",
                );
            }
            (_, Some(names)) if names.len() > MAX_NAMED_POOLS => {
                return refuse("/node_pools", &format!("name at most {MAX_NAMED_POOLS} pools"));
            }
            (None | Some(Scope::NodePools), Some(_)) => Scope::NodePools,
            (Some(_), Some(_)) => {
                return refuse(
                    "/scope",
                    "a list of node_pools only works with the scope node_pools; remove either scope or node_pools",
                );
            }
            (scope, None) => scope.unwrap_or_default(),
        };
        match (&self.version, &self.image) {
            (None, None) => return refuse("/version", "give a version, an image or both"),
            (_, Some(_)) if scope == Scope::ControlPlane => {
                return refuse(
                    "/image",
                    "an image applies to node pools, which the scope control_plane does not upgrade; remove image or change scope",
                );
            }
            _ => {}
        }
        if self.outside_nodes.is_some() && (self.version.is_none() || scope == Scope::NodePools) {
            return refuse(
                "/outside_nodes",
                "those nodes follow the control plane, which this request does not upgrade; remove outside_nodes, or give a version for the whole cluster",
            );
        }
        let pace = domain::Pace::from(self.pace.unwrap_or_default());
        if !pace.is_empty() && scope == Scope::ControlPlane {
            return refuse(
                "/pace",
                "a pace applies to node pools, which the scope control_plane does not upgrade; remove pace or change scope",
            );
        }
        if self.rollback_window.is_some() && (self.version.is_none() || scope == Scope::NodePools) {
            return refuse(
                "/rollback_window",
                "this applies to the control plane, which this request does not upgrade; remove rollback_window, or give a version for the whole cluster",
            );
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
            outside_nodes_wait: self.outside_nodes.map(|it| it.wait.0),
            pace,
            rollback_window: self.rollback_window.map(|it| it.0),
        })
    }
}

impl From<domain::MemberOrder> for UpgradeRequest {
    fn from(
        domain::MemberOrder { request, expect_version, terms, waive, .. }: domain::MemberOrder,
    ) -> Self {
        Self {
            version: request.version,
            image: request.image,
            scope: Some(request.scope),
            node_pools: request.node_pools,
            addons: Some(request.addons),
            allow_preview: request.allow_preview,
            allow_jump: request.allow_jump,
            outside_nodes: request
                .outside_nodes_wait
                .map(|wait| OutsideNodesWait { wait: Span(wait) }),
            pace: Pace::unless_empty(request.pace),
            rollback_window: request.rollback_window.map(Span),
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
