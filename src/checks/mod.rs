//! The in-cluster checks, which read a cluster's Kubernetes API server. They write nothing and
//! install nothing.

mod client;
mod disruption_budgets;
mod findings;
mod nodes;
mod power;
mod removals;
mod removed_apis;
mod verification;
mod webhooks;

pub use client::{ClusterClient, ReadError};
pub use disruption_budgets::stuck_drains;
use futures_util::future::join_all;
pub use verification::{NodeVerification, verify_nodes};

use crate::domain::{Check, CheckCode, CheckStatus, Observation, PlanImpact, Time, VendorError};

/// Runs every in-cluster check that applies to `outlook`. A check that cannot run is `unknown`, and
/// the others still run. A throttled check has no result yet, so the whole call returns the
/// throttling error and the caller tries again later.
pub async fn run(
    client: Result<&ClusterClient, &ReadError>,
    observed: &Observation,
    outlook: &PlanImpact,
    now: Time,
) -> Result<Vec<Check>, VendorError> {
    use CheckCode::*;
    let changes_minor = outlook.minors.is_some();
    let due = [
        (RemovedApiCalls, changes_minor),
        (RemovedApiManifests, changes_minor),
        (KubeletSkew, changes_minor),
        (DisruptionBudgets, !outlook.rolled.is_empty()),
        (NodesReady, true),
        (AdmissionWebhooks, true),
    ];
    let run = async |code| {
        let client = client.map_err(ReadError::clone)?;
        match (code, outlook.minors) {
            (RemovedApiCalls, Some((_, to))) => removed_apis::calls(client, to, now).await,
            (RemovedApiManifests, Some(minors)) => {
                removed_apis::manifests(client, minors, now).await
            }
            (KubeletSkew, Some(minors)) => {
                nodes::skew(client, observed, &outlook.rolled, minors, now).await
            }
            (DisruptionBudgets, _) => {
                disruption_budgets::check(client, observed, &outlook.rolled, now).await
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
