//! `UpdateClusterVersion`: the client names a minor, and VKE picks the patch.

use serde::Deserialize;

use super::{
    envelope::Refusal,
    switches::{NEWEST_PATCH_CALL, NODE_MATCH},
    task::{Plane, Task},
    view::View,
};
use crate::sim::{change::Change, model::Cluster, version::Version};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Request {
    pub kubernetes_version: String,
}

impl Request {
    /// `None` unless it is spelt like `1.32`, and is even, as all of VKE's minors are.
    pub fn minor(&self) -> Option<Version> {
        let minor: Version = self.kubernetes_version.parse().ok()?;
        let is_even = minor.as_str().ends_with(['0', '2', '4', '6', '8']);
        (is_even && minor.minor() == minor.as_str()).then_some(minor)
    }
}

/// The number of minors from `running` to the next minor that VKE offers. VKE has only even minors,
/// and skips 1.22.
pub fn hop_from(running: &Version) -> i64 {
    if running.minor() == "1.20" { 4 } else { 2 }
}

pub fn newest_of<'a>(cluster: &'a Cluster, minor: &Version) -> Option<&'a Version> {
    let known = cluster.offered.iter().chain([&cluster.version]);
    known.filter(|version| version.minors_ahead_of(minor) == 0).max()
}

pub fn accept(view: View, request: &Request) -> Result<(Task, Vec<Change>), Refusal> {
    let (running, asked) = (&view.cluster.version, &request.kubernetes_version);
    let minor = request.minor().ok_or_else(|| {
        let message = format!("The Kubernetes version {asked} is not supported.");
        Refusal::bad_request("NotSupported.KubernetesVersion", message)
    })?;
    let target = newest_of(view.cluster, &minor)
        .filter(|target| [0, hop_from(running)].contains(&target.minors_ahead_of(running)))
        .ok_or_else(|| {
            Refusal::version_rule(format!("There is no upgrade from {running} to {asked}."))
        })?;
    if target == running && view.is(&NEWEST_PATCH_CALL, "refused") {
        return Err(Refusal::version_rule(format!("{running} is the newest version of {asked}.")));
    }
    require_matching_nodes(view)?;
    require_runtime(view, target)?;
    let change = Change::ControlPlane { version: target.clone() };
    Ok((Task::of_client(view.cluster, Plane::Control), vec![change]))
}

fn require_matching_nodes(view: View) -> Result<(), Refusal> {
    let (running, by_minor) = (&view.cluster.version, view.is(&NODE_MATCH, "minor"));
    let matches_control_plane =
        |node: &Version| node == running || (by_minor && node.minor() == running.minor());
    if view.cluster.nodes().all(|node| matches_control_plane(&node.template.version)) {
        return Ok(());
    }
    Err(Refusal::version_rule(format!("Upgrade every node to {running} first.")))
}

fn require_runtime(view: View, target: &Version) -> Result<(), Refusal> {
    let mut pools = view.cluster.pools.iter().filter(|pool| !pool.nodes.is_empty());
    if target.is_at_least(1, 36) && pools.any(|pool| !view.runtime(pool).is_at_least(2, 0)) {
        return Err(Refusal::runtime_rule("Kubernetes 1.36 needs containerd 2 on every node."));
    }
    Ok(())
}
