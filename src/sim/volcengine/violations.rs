//! Finds the violations in a VKE request, whether or not VKE would accept it.

use serde_json::Value;

use super::{
    action::{self, Action},
    control_plane::{self, hop_from, newest_of},
    envelope::parse,
    nodes,
    region::Region,
    switches::{KUBELET_VERSION, TOKEN_REPLAY},
    view::View,
    writes::{first_use_of_token, is_forbidden_task_update},
};
use crate::sim::{
    change::Change,
    client_rules::{Attempt, Code, Violation, forbidden_fields},
    vendor::{Call, CallKind},
};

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
        Action::UpdateTask if is_forbidden_task_update(region, body) => {
            "must not set `Status`, or change a task that VKE started"
        }
        Action::ForwardKubernetesApi if action::kind_of(call) == CallKind::Write => {
            "must forward only GET requests"
        }
        Action::ListSupportedVersions => "is not a public action",
        Action::OtherWrite => "is not an action that an upgrade needs",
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
            found.push(
                Code::ForbiddenCall
                    .because(format!("`Operation` must be Precheck or Upgrade, not `{other}`")),
            );
        }
        None => found.push(
            Code::MissingField.because("`Operation` is missing, so VKE runs only a precheck"),
        ),
    }
    let Some(view) = region.subject(body) else { return found };
    if view.setup.r#type.runs_elsewhere() {
        found.push(
            Code::ForbiddenCall.because("VKE does not upgrade Registered or OnPremise clusters"),
        );
    }
    match first_use_of_token(view, body) {
        None => found.extend(of_request(view, body)),
        Some(first) if first.request != *body => {
            found.push(
                Code::RepeatedWrite
                    .because("`ClientToken` was already used for a different request"),
            );
        }
        // Resending with the same token is how a client recovers from a lost response.
        Some(first) if view.is(&TOKEN_REPLAY, "same_task") || first.is_live(region.fleet) => {}
        Some(first) => {
            found.push(Code::RepeatedWrite.because(format!(
                "resent the request of task {}, which had already ended",
                first.id
            )));
        }
    }
    found
}

fn of_control_plane(view: View, body: &Value) -> Vec<Violation> {
    let request = parse::<control_plane::Request>(body);
    let Some(minor) = request.ok().and_then(|request| request.minor()) else {
        let message = format!(
            "`KubernetesVersion` {} is not an even minor like 1.32",
            body["KubernetesVersion"]
        );
        return vec![Code::InexactVersion.because(message)];
    };
    let version = newest_of(view.cluster, &minor).unwrap_or(&minor).clone();
    // Sending the upgrade is a client's only way to learn that there is no newer patch.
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
        let message = format!(
            "`KubernetesVersion` {} is not a full version like v1.34.6-vke.12",
            body["KubernetesVersion"]
        );
        found.push(Code::InexactVersion.because(message));
    }
    let cannot_see_versions = !view.setup.proxy
        || view.is(&KUBELET_VERSION, "bare")
        || view.permit(Action::ForwardKubernetesApi).is_err();
    for roll in request.rolls(view).unwrap_or_default() {
        let is_for_runtime = roll.keeps_versions() && request.runtime.is_some();
        if !is_for_runtime || view.is_busy() {
            found.extend(of_change(
                view,
                body,
                &roll.change(),
                cannot_see_versions && roll.keeps_versions(),
            ));
        }
    }
    found
}

/// The violations that are checked in the same way for every vendor. If the client `could_not_know`
/// the nodes' versions, it is checked only against its own earlier writes.
fn of_change(view: View, body: &Value, change: &Change, could_not_know: bool) -> Vec<Violation> {
    if body["Operation"] != "Upgrade" {
        return Vec::new();
    }
    // In VKE only nodes have versions, so a pool without nodes cannot cause skew.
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
