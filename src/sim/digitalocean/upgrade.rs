//! DigitalOcean's upgrade call: which requests it accepts, and which are violations.

use axum::http::StatusCode;
use serde::Deserialize;

use super::{
    errors,
    switches::{LINT_ERROR_CALL, NODE_IDS, RESEND_AFTER_FAILURE, UNOFFERED_VERSION_CALL},
    view::{DEGRADED, RUNNING, View},
};
use crate::sim::{
    change::Change,
    client_rules::{self, Attempt, Code, Violation},
    fleet::Fleet,
    model::Cluster,
    vendor::{Call, Reply},
    version::Version,
    work::{Initiator, Work, WorkOutcome},
};

#[derive(Deserialize)]
struct Request {
    version: Option<String>,
}

pub fn change(cluster: &Cluster, version: Version) -> Change {
    let keeps_node_ids = cluster.switches.is(&NODE_IDS, "kept");
    Change::WholeCluster { version, keeps_node_ids, image_release: None, skipped_pools: Vec::new() }
}

/// The operation that the call starts. `Err` holds the response when it starts none.
pub fn accept(call: &Call, view: View) -> Result<Work, Reply> {
    let cluster = view.cluster;
    let version = target(view, requested_slug(call)?.as_deref())?;
    let mut work = Work::new(cluster, change(cluster, version.clone()), Initiator::Client);
    if let Some(error) = view.setup.lint_errors.first() {
        match cluster.switches.get(&LINT_ERROR_CALL) {
            "refused" => return Err(errors::error(StatusCode::PRECONDITION_FAILED, error)),
            "stalls" => work.outcome = WorkOutcome::Stall,
            _ => {}
        }
    }
    Ok(work)
}

/// `None` if the request leaves the version out, or empty.
fn requested_slug(call: &Call) -> Result<Option<String>, Reply> {
    if call.body.is_empty() {
        return Ok(None);
    }
    let request = serde_json::from_slice::<Request>(&call.body).ok();
    let request = request.filter(|_| call.has_content_type("application/json"));
    let request = request.ok_or_else(|| errors::usual(StatusCode::BAD_REQUEST))?;
    Ok(request.version.filter(|slug| !slug.is_empty()))
}

fn target<'a>(view: View<'a>, slug: Option<&str>) -> Result<&'a Version, Reply> {
    let cluster = view.cluster;
    if slug == Some("latest") {
        // Only DigitalOcean's CLI knows this word. The API answers as if the cluster were gone.
        return Err(errors::no_cluster());
    }
    if view.fleet.is_busy(cluster) {
        return Err(errors::busy(cluster));
    }
    let is_resend = cluster.half_upgraded && slug == Some(cluster.version.as_str());
    if is_resend && cluster.switches.is(&RESEND_AFTER_FAILURE, "resumes") {
        return Ok(&cluster.version);
    }
    if ![RUNNING, DEGRADED].contains(&view.state()) {
        return Err(errors::busy(cluster));
    }
    offered_target(view, slug)
}

fn offered_target<'a>(view: View<'a>, slug: Option<&str>) -> Result<&'a Version, Reply> {
    let patches = view.newer_patches();
    if let Some(patch) = patches.iter().find(|patch| Some(patch.as_str()) == slug) {
        return Ok(patch);
    }
    // Without a slug, the cluster goes to the newest version of the next minor.
    let mut minors = view.next_minors().into_iter();
    match minors.rfind(|minor| slug.is_none_or(|slug| slug == minor.as_str())) {
        Some(minor) if patches.is_empty() => Ok(minor),
        None if view.cluster.switches.is(&UNOFFERED_VERSION_CALL, "ignored") => {
            Err(Reply::empty(StatusCode::ACCEPTED))
        }
        _ => Err(errors::invalid_upgrade_path()),
    }
}

pub fn violations(call: &Call, fleet: &Fleet, cluster: Option<&Cluster>) -> Vec<Violation> {
    let body = call.json().unwrap_or_default();
    let mut found = client_rules::forbidden_fields(&body, &["version"]);
    match (exact_version(body["version"].as_str().unwrap_or_default()), cluster) {
        (Err(violation), _) => found.push(violation),
        (Ok(version), Some(cluster)) => {
            let attempt = Attempt {
                cluster,
                change: &change(cluster, version),
                effective_version: &cluster.version,
                max_hop: 1,
                max_skew: None,
                is_stale: false,
            };
            found.extend(attempt.violations(fleet));
        }
        (Ok(_), None) => {}
    }
    found
}

fn exact_version(slug: &str) -> Result<Version, Violation> {
    if slug.is_empty() {
        let message = "without a `version`, the cluster goes to the next minor";
        return Err(Code::MissingField.because(message));
    }
    slug.parse().ok().filter(|_| slug.contains("-do.")).ok_or_else(|| {
        Code::InexactVersion.because(format!("`{slug}` is not a full slug like 1.34.1-do.2"))
    })
}
