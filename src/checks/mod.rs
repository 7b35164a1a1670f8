//! The in-cluster checks, which read a cluster's Kubernetes API server. They write nothing and
//! install nothing.

mod addons;
mod census;
mod client;
mod discovery;
mod disruption_budgets;
mod findings;
mod graded;
mod karpenter;
mod node;
mod node_changes;
mod nodes;
mod power;
mod removals;
mod removed_apis;
mod route;
mod verification;
mod webhooks;

pub use census::take_census;
pub use client::{ClusterClient, ReadError};
pub use disruption_budgets::stuck_drains;
use futures_util::future::join_all;
pub use verification::{NodeVerification, verify_nodes};

use crate::domain::{
    AddonRanges, Check, CheckCode, CheckStatus, Observation, PlanImpact, Time, VendorError,
};

/// Runs every in-cluster check that applies to `impact`. A check that cannot run is `unknown`, and
/// the others still run. A throttled check has no result yet, so the whole call returns the
/// throttling error and the caller tries again later.
pub async fn run(
    client: Result<&ClusterClient, &ReadError>,
    observed: &Observation,
    impact: &PlanImpact,
    ranges: &AddonRanges,
    now: Time,
) -> Result<Vec<Check>, VendorError> {
    use CheckCode::*;
    let changes_minor = impact.minors.is_some();
    // Karpenter drains its nodes after a hop, although no step rolls them.
    let may_drain_karpenter_nodes = async {
        let Some(client) = client.ok().filter(|_| changes_minor) else { return false };
        let nodes = client.nodes().await.ok();
        nodes.is_none_or(|all| all.iter().any(|node| node.karpenter_pool.is_some()))
    };
    let drains = !impact.rolled.is_empty() || may_drain_karpenter_nodes.await;
    let due = [
        (RemovedApiCalls, changes_minor),
        (RemovedApiManifests, changes_minor),
        (KubeletSkew, changes_minor),
        (DisruptionBudgets, drains),
        (NodesReady, true),
        (AdmissionWebhooks, true),
        (AddonCompatibility, changes_minor),
        (NodeCompatibility, changes_minor),
    ];
    let run = async |code| {
        let client = client.map_err(ReadError::clone)?;
        match (code, impact.minors) {
            (RemovedApiCalls, Some((_, to))) => removed_apis::calls(client, to, now).await,
            (RemovedApiManifests, Some(minors)) => {
                removed_apis::manifests(client, minors, now).await
            }
            (KubeletSkew, Some(minors)) => nodes::skew(client, observed, impact, minors, now).await,
            (DisruptionBudgets, _) => {
                disruption_budgets::check(client, observed, impact, now).await
            }
            (AddonCompatibility, Some(minors)) => {
                addons::check(client, ranges, observed, minors, now).await
            }
            (NodeCompatibility, Some(minors)) => {
                node_changes::check(client, observed, impact, minors, now).await
            }
            (NodesReady, _) => nodes::ready(client, observed, now).await,
            _ => webhooks::check(client, now).await,
        }
    };
    let due: Vec<_> = due.into_iter().filter(|(_, is_due)| *is_due).map(|(code, _)| code).collect();
    let results = join_all(due.iter().copied().map(run).collect::<Vec<_>>()).await;
    let or_unknown = |(code, result): (CheckCode, Result<Check, ReadError>)| {
        result.or_else(|why| {
            Ok(code.is(CheckStatus::Unknown, format!("{}.", why.unless_throttled()?), now))
        })
    };
    due.into_iter().zip(results).map(or_unknown).collect()
}
