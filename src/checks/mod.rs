//! Read-only looks inside a cluster, through its Kubernetes API. Nothing is installed there.

mod budgets;
mod client;
mod findings;
mod nodes;
mod power;
mod removals;
mod removed_apis;
mod testimony;
mod webhooks;

pub use budgets::stuck_drains;
pub use client::{Inside, Unseen};
use futures_util::future::join_all;
pub use testimony::{Testimony, testimony};

use crate::domain::{Check, CheckCode, CheckStatus, Observation, Outlook, Time, VendorError};

/// Every check that `outlook` calls for. One that cannot run is `unknown`, and stops no other.
/// One that is throttled has not run yet, so that is the error.
pub async fn run(
    inside: Result<&Inside, &Unseen>,
    observed: &Observation,
    outlook: &Outlook,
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
        let inside = inside.map_err(Unseen::clone)?;
        match (code, outlook.minors) {
            (RemovedApiCalls, Some((_, to))) => removed_apis::calls(inside, to, now).await,
            (RemovedApiManifests, Some(minors)) => {
                removed_apis::manifests(inside, minors, now).await
            }
            (KubeletSkew, Some(minors)) => {
                nodes::skew(inside, observed, &outlook.rolled, minors, now).await
            }
            (DisruptionBudgets, _) => budgets::check(inside, observed, &outlook.rolled, now).await,
            (NodesReady, _) => nodes::ready(inside, observed, now).await,
            _ => webhooks::check(inside, now).await,
        }
    };
    let due: Vec<_> = due.into_iter().filter(|(_, is_due)| *is_due).map(|(code, _)| code).collect();
    let results = join_all(due.iter().copied().map(run).collect::<Vec<_>>()).await;
    let or_unknown = |(code, result): (CheckCode, Result<Check, Unseen>)| {
        result.or_else(|why| {
            Ok(code.is(CheckStatus::Unknown, format!("{}.", why.unless_throttled()?), now))
        })
    };
    due.into_iter().zip(results).map(or_unknown).collect()
}
