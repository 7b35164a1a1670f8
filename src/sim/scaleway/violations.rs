//! Which of Scaleway's upgrade calls a correct client never sends.

use super::{region::Region, route::Subject, upgrade::Request};
use crate::sim::{
    client_rules::{self, Attempt, Code, Violation},
    vendor::Call,
    version::Version,
};

/// Scaleway documents no limit of its own, so this is that of Kubernetes.
const MAX_SKEW: i64 = 3;

pub fn of_upgrade(call: &Call, region: Region, subject: Subject) -> Vec<Violation> {
    let body = call.json().unwrap_or_default();
    let found = region.find(subject).ok();
    // The nodes of a Kosmos cluster may run at other providers, so its pools are left alone.
    let is_multicloud = found.is_some_and(|(view, _)| view.setup.is_multicloud());
    let allowed: &[&str] = match subject {
        Subject::Pool(_) if is_multicloud => return vec![client_rules::forbidden_call(call)],
        Subject::Pool(_) => &["version"],
        Subject::Cluster(_) if is_multicloud && body["upgrade_pools"] == true => &["version"],
        Subject::Cluster(_) => &["version", "upgrade_pools"],
    };
    let mut violations = client_rules::forbidden_fields(&body, allowed);
    match (Request::of(call).ok().filter(|request| is_exact(&request.version)), found) {
        (Some(request), Some((view, pool))) => {
            let attempt = Attempt {
                cluster: view.cluster,
                change: &request.change(view.cluster, pool),
                effective_version: &view.cluster.version,
                max_hop: 1,
                max_skew: (!request.upgrade_pools).then_some(MAX_SKEW),
                is_stale: false,
            };
            violations.extend(attempt.violations(view.fleet));
        }
        (Some(_), None) => {}
        (None, _) => {
            let message = format!("{body} does not name a full version like 1.35.3");
            violations.push(Code::InexactVersion.because(message));
        }
    }
    violations
}

fn is_exact(version: &Version) -> bool {
    let parts: Vec<_> = version.as_str().split('.').collect();
    parts.len() == 3 && parts.iter().all(|part| part.parse::<u32>().is_ok())
}
