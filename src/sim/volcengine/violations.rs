//! What a client should never have sent to VKE, whether or not VKE would take it.

use serde_json::Value;

use super::action::{self, Action};
use super::control_plane::{self, hop_from, newest_of};
use super::envelope::parse;
use super::nodes;
use super::region::Region;
use super::switches::{KUBELET_VERSION, TOKEN_REPLAY};
use super::view::View;
use super::writes::{first_use_of_token, is_forbidden_steering};
use crate::sim::change::Change;
use crate::sim::conduct::{Attempt, Code, Violation, forbidden_fields};
use crate::sim::vendor::{Call, CallKind};

const SHARED_FIELDS: &[&str] =
    &["KubernetesVersion", "Operation", "IgnorePrecheckWarning", "ClientToken"];
const CONTROL_PLANE_FIELDS: &[&str] = &["Id"];
const NODE_FIELDS: &[&str] = &["ClusterId", "NodePools", "UpgradePolicy", "Runtime"];

pub fn of(call: &Call, region: Region, body: &Value) -> Vec<Violation> {
    let reason = match Action::of(call) {
        Action::UpdateClusterVersion => {
            return upgrade(region, body, CONTROL_PLANE_FIELDS, of_control_plane);
        }
        Action::UpgradeNodePools => return upgrade(region, body, NODE_FIELDS, of_nodes),
        Action::UpdateTask if is_forbidden_steering(region, body) => {
            "must not set a `Status`, or touch the vendor's own task"
        }
        Action::ForwardKubernetesApi if action::kind_of(call) == CallKind::Write => {
            "must forward nothing but a GET"
        }
        Action::ListSupportedVersions => "is not a public action",
        Action::OtherWrite => "is no part of an upgrade",
        _ => return Vec::new(),
    };
    let name = call.query("Action").unwrap_or_default();
    vec![Code::ForbiddenCall.because(format!("{name} {reason}"))]
}

fn upgrade(
    region: Region,
    body: &Value,
    own_fields: &[&str],
    of_request: fn(View, &Value) -> Vec<Violation>,
) -> Vec<Violation> {
    let mut found = forbidden_fields(body, &[SHARED_FIELDS, own_fields].concat());
    match body["Operation"].as_str() {
        Some("Precheck" | "Upgrade") => {}
        Some(other) => {
            found.push(Code::ForbiddenCall.because(format!("`{other}` is not for this action")));
        }
        None => found.push(Code::MissingField.because("with no `Operation`, nothing is upgraded")),
    }
    let Some(view) = region.subject(body) else { return found };
    if view.setup.r#type.runs_elsewhere() {
        found.push(Code::ForbiddenCall.because("VKE does not run this cluster"));
    }
    match first_use_of_token(view, body) {
        None => found.extend(of_request(view, body)),
        Some(first) if first.request != *body => {
            found.push(Code::RepeatedWrite.because("`ClientToken` belongs to another request"));
        }
        // A replay is how a client recovers a lost answer.
        Some(first) if view.is(&TOKEN_REPLAY, "same_task") || first.is_live(region.fleet) => {}
        Some(first) => {
            found.push(Code::RepeatedWrite.because(format!("task {} had ended", first.id)));
        }
    }
    found
}

fn of_control_plane(view: View, body: &Value) -> Vec<Violation> {
    let request = parse::<control_plane::Request>(body);
    let Some(minor) = request.ok().and_then(|request| request.minor()) else {
        let message = format!("{} is not one of VKE's minors", body["KubernetesVersion"]);
        return vec![Code::InexactVersion.because(message)];
    };
    let version = newest_of(view.cluster, &minor).unwrap_or(&minor).clone();
    // Asking is the only way to learn that there is no newer patch.
    if version == view.cluster.version && !view.is_busy() {
        return Vec::new();
    }
    of_change(view, body, &Change::ControlPlane { version }, false)
}

fn of_nodes(view: View, body: &Value) -> Vec<Violation> {
    let Ok(request) = parse::<nodes::Request>(body) else { return Vec::new() };
    let mut found = Vec::new();
    if !request.names_its_nodes() {
        found.push(Code::MissingField.because("`NodePools` must name the nodes of each pool"));
    }
    if request.upgrade_policy.max_unavailable == 0 {
        let message = "with no `UpgradePolicy.MaxUnavailable`, 10 or 20 nodes go down at once";
        found.push(Code::MissingField.because(message));
    }
    if request.target(view).is_err() {
        let message = format!("{} is not a full version", body["KubernetesVersion"]);
        found.push(Code::InexactVersion.because(message));
    }
    let is_blind = !view.setup.proxy
        || view.is(&KUBELET_VERSION, "bare")
        || view.permit(Action::ForwardKubernetesApi).is_err();
    for roll in request.rolls(view).unwrap_or_default() {
        let is_for_runtime = roll.keeps_versions() && request.runtime.is_some();
        if !is_for_runtime || view.is_busy() {
            found.extend(of_change(view, body, &roll.change(), is_blind && roll.keeps_versions()));
        }
    }
    found
}

/// A client that `could_not_know` the state is judged only against its own earlier writes.
fn of_change(view: View, body: &Value, change: &Change, could_not_know: bool) -> Vec<Violation> {
    if body["Operation"] != "Upgrade" {
        return Vec::new();
    }
    // A pool has no version of its own here, so an empty one cannot lag.
    let mut cluster = view.cluster.clone();
    cluster.pools.retain(|pool| !pool.nodes.is_empty());
    let hop = hop_from(&cluster.version);
    let attempt = Attempt {
        cluster: &cluster,
        change,
        effective_version: &cluster.version,
        max_hop: hop,
        max_skew: change.pool().is_none().then_some(hop),
        is_stale: could_not_know,
    };
    attempt.violations(view.region.fleet)
}
