//! OVH's update call: which requests OVH accepts, and which are violations.

use std::collections::HashSet;

use axum::http::StatusCode;
use serde_json::Value;

use super::{
    errors,
    route::Resource,
    setup::UpdatePolicy,
    switches::{BUSY_CALL, DEFAULT_STRATEGY, NEEDLESS_CALL, POLICY_REFUSAL, UPDATE_REPLY},
    versions::Strategy,
    view::{READY, View},
};
use crate::sim::{
    client_rules::{self, Attempt, Code, Violation},
    input,
    model::Cluster,
    vendor::{Call, Reply},
    work::{Initiator, Work},
};

const STRATEGY: &str = "strategy";

/// The state of update calls. It is keyed by cluster id, so a recreated cluster starts afresh.
#[derive(Default)]
pub struct Updates {
    /// Calls that wait for a busy cluster, oldest first.
    queue: Vec<(String, Strategy)>,
    /// Clusters that nobody has read since a client's update of them ended.
    unread: HashSet<String>,
}

impl Updates {
    /// The answer to the call, and any work that starts now.
    pub fn accept(&mut self, call: &Call, view: View) -> Result<(Reply, Option<Work>), Reply> {
        let cluster = view.cluster;
        let strategy = strategy_of(call, cluster)?;
        check_policy(view, strategy)?;
        if let Some(status) = cluster.forced_status.as_deref().filter(|status| *status != READY) {
            let message = format!("A cluster in status {status} cannot be updated");
            return Err(errors::classed(StatusCode::CONFLICT, &message));
        }
        let accepted = match cluster.switches.get(&UPDATE_REPLY) {
            "empty" => Reply::empty(StatusCode::OK),
            _ => Reply::ok(Value::Null),
        };
        if view.fleet.is_busy(cluster) {
            return match cluster.switches.get(&BUSY_CALL) {
                "refused" => Err(errors::usual(StatusCode::CONFLICT)),
                "ignored" => Ok((accepted, None)),
                _ => {
                    self.queue.push((cluster.id.clone(), strategy));
                    Ok((accepted.applied(), None))
                }
            };
        }
        Ok(match self.start(view, strategy)? {
            Some(work) => (accepted.applied(), Some(work)),
            None => (accepted, None),
        })
    }

    /// Returns the operations for queued calls whose cluster has become idle. Each target is chosen
    /// from the cluster's current version, not its version when the call arrived.
    pub fn dequeue<'a>(&mut self, view_of: impl Fn(&str) -> Option<View<'a>>) -> Vec<Work> {
        let mut started: Vec<Work> = Vec::new();
        for (id, strategy) in std::mem::take(&mut self.queue) {
            let Some(view) = view_of(&id) else { continue };
            if view.fleet.is_busy(view.cluster) || started.iter().any(|w| w.cluster_id == id) {
                self.queue.push((id, strategy));
            } else {
                started.extend(self.start(view, strategy).ok().flatten());
            }
        }
        started
    }

    fn start(&mut self, view: View, strategy: Strategy) -> Result<Option<Work>, Reply> {
        let cluster = view.cluster;
        let is_needless = strategy == Strategy::LatestPatch && view.is_up_to_date();
        let target = match (strategy.target(cluster), cluster.switches.get(&NEEDLESS_CALL)) {
            (Some(target), needless) if !is_needless || needless == "reinstalls" => target,
            (_, "ignored") => return Ok(None),
            _ => return Err(errors::classed(StatusCode::BAD_REQUEST, "No update is available")),
        };
        self.unread.insert(cluster.id.clone());
        Ok(Some(Work::new(cluster, view.setup.change_to(target.clone()), Initiator::Client)))
    }

    pub fn note_read(&mut self, view: View, resource: Resource) {
        let is_updating =
            view.fleet.live_work_on(view.cluster).any(|w| w.initiator == Initiator::Client);
        if resource == Resource::Cluster && !is_updating {
            self.unread.remove(&view.cluster.id);
        }
    }

    pub fn violations(&self, call: &Call, view: Option<View>) -> Vec<Violation> {
        let body = call.json().unwrap_or_default();
        let mut found = client_rules::forbidden_fields(&body, &[STRATEGY]);
        match (input::parse(body[STRATEGY].clone()), view) {
            (Ok(strategy), Some(view)) => found.extend(self.strategy_violations(view, strategy)),
            (Ok(_), None) => {}
            (Err(_), _) => {
                let message =
                    format!("`strategy` is {}, not LATEST_PATCH or NEXT_MINOR", body[STRATEGY]);
                found.push(Code::InexactVersion.because(message));
            }
        }
        found
    }

    fn strategy_violations(&self, view: View, strategy: Strategy) -> Vec<Violation> {
        let View { fleet, cluster, setup, .. } = view;
        if strategy == Strategy::NextMinor
            && !fleet.is_busy(cluster)
            && let Some(evidence) = self.resend_evidence(cluster)
        {
            return vec![Code::RepeatedWrite.because(format!("sent NEXT_MINOR again {evidence}"))];
        }
        let target = strategy.target(cluster).unwrap_or(&cluster.version);
        let attempt = Attempt {
            cluster,
            change: &setup.change_to(target.clone()),
            effective_version: &cluster.version,
            max_hop: 1,
            max_skew: None,
            is_stale: false,
        };
        attempt.violations(fleet)
    }

    /// Why a `NEXT_MINOR` looks like a resend, if it does. A resend is byte for byte the same as a
    /// request for the following hop, so only the circumstances tell them apart.
    fn resend_evidence(&self, cluster: &Cluster) -> Option<&'static str> {
        // An update that failed has left nothing to finish, if someone has deleted the old nodes.
        let is_on_one_version = cluster.node_count() > 0
            && cluster.nodes().all(|node| node.template.version == cluster.version);
        if cluster.version.minors_ahead_of(&cluster.settled_version) > 0 && !is_on_one_version {
            Some("while the cluster is half upgraded")
        } else if self.unread.contains(&cluster.id) {
            Some("without reading the cluster after the last update")
        } else {
            None
        }
    }
}

fn strategy_of(call: &Call, cluster: &Cluster) -> Result<Strategy, Reply> {
    let invalid = |message: &str| errors::classed(StatusCode::BAD_REQUEST, message);
    let named = match call.json() {
        _ if call.body.is_empty() => None,
        Some(Value::Object(mut body)) if call.has_content_type("application/json") => {
            body.remove(STRATEGY)
        }
        _ => return Err(invalid("Invalid JSON received")),
    };
    let strategy = named.unwrap_or_else(|| cluster.switches.get(&DEFAULT_STRATEGY).into());
    input::parse(strategy).map_err(|_| invalid("[strategy] is not a valid UpdateStrategyEnum"))
}

fn check_policy(View { cluster, setup, .. }: View, strategy: Strategy) -> Result<(), Reply> {
    let is_covered = match cluster.switches.get(&POLICY_REFUSAL) {
        "all" => true,
        "minor" => strategy == Strategy::NextMinor,
        _ => false,
    };
    if is_covered && setup.update_policy == UpdatePolicy::NeverUpdate {
        return Err(errors::blocked_by_policy(&cluster.id));
    }
    Ok(())
}
