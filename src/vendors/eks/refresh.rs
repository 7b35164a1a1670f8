//! Asks EKS to refresh a cluster's insights. Otherwise it refreshes them only once a day.

use std::time::Duration;

use chrono::{TimeDelta, Utc};

use super::{
    Eks,
    endpoints::{INSIGHTS_REFRESH, START_INSIGHTS_REFRESH},
    wire::{self, InsightsRefresh},
};
use crate::{
    domain::{Fault, VendorError},
    vendors::{session::unless_not_found, transport::Call},
};

/// The max age of insights. It is longer than the longest pause between an upgrade's reconciles, so
/// that a refresh which one reconcile starts still counts in the next.
const INSIGHTS_MAX_AGE: TimeDelta = TimeDelta::minutes(10);
/// The pauses before each poll of a refresh, 3 s in all. A slower refresh is left to a later check.
const PAUSES: [Duration; 4] = [
    Duration::ZERO,
    Duration::from_millis(250),
    Duration::from_millis(750),
    Duration::from_secs(2),
];
const IN_PROGRESS: &str = "IN_PROGRESS";

pub enum Refresh {
    /// A refresh completed recently, though perhaps not the one that this check started.
    Completed,
    /// A refresh is running, and is worth waiting for.
    Running,
    /// Waiting would not help. Carries a sentence that says why.
    Unavailable(String),
}

/// A timestamp far in the future does not count as recent either.
pub fn is_recent(epoch: Option<f64>) -> bool {
    wire::time(epoch).is_some_and(|time| (Utc::now() - time).abs() < INSIGHTS_MAX_AGE)
}

impl Eks {
    /// The only error is throttling.
    pub(super) async fn refresh_insights(&self, cluster: &str) -> Result<Refresh, VendorError> {
        self.try_refresh(cluster).await.or_else(|error| {
            let why = format!("They could not be refreshed. {error}.");
            error.as_throttling().map_or(Ok(Refresh::Unavailable(why)), Err)
        })
    }

    async fn try_refresh(&self, cluster: &str) -> Result<Refresh, VendorError> {
        let earlier = self.last_refresh(cluster).await?;
        let mut refusal = None;
        if earlier.as_ref().is_none_or(|it| it.status != IN_PROGRESS) {
            match self.api.call(Call::new(&START_INSIGHTS_REFRESH, &[cluster])).await {
                // Someone else may have just started one.
                Err(error) if matches!(error.fault, Fault::Refused | Fault::Busy) => {
                    refusal = Some(error);
                }
                started => drop(started?),
            }
        }
        let mut latest = None;
        for pause in PAUSES {
            tokio::time::sleep(pause).await;
            latest = self.last_refresh(cluster).await?;
            // Just after a start, EKS may still show the refresh before it.
            if latest.as_ref().is_some_and(|it| it.status != IN_PROGRESS && is_recent(it.ended_at))
            {
                break;
            }
        }
        // Each check starts a refresh, so always waiting for the newest would never end. A refresh
        // that had recently ended before this check is good enough.
        let has_just_ended = earlier.as_ref().filter(|it| is_recent(it.ended_at));
        Ok(match (latest, has_just_ended) {
            (Some(it), _) if it.status != IN_PROGRESS && is_recent(it.ended_at) => outcome(&it),
            (_, Some(earlier)) => outcome(earlier),
            (Some(it), None) if it.status == IN_PROGRESS && is_recent(it.started_at) => {
                Refresh::Running
            }
            _ => match refusal {
                Some(error) => return Err(error),
                None => Refresh::Unavailable("EKS has not finished refreshing them.".to_owned()),
            },
        })
    }

    async fn last_refresh(&self, cluster: &str) -> Result<Option<InsightsRefresh>, VendorError> {
        unless_not_found(self.api.read(Call::new(&INSIGHTS_REFRESH, &[cluster])).await)
    }
}

fn outcome(InsightsRefresh { status, message, .. }: &InsightsRefresh) -> Refresh {
    if status == "COMPLETED" {
        return Refresh::Completed;
    }
    let message = message.as_deref().unwrap_or_default();
    Refresh::Unavailable(
        format!("Their refresh ended as {status}. {message}").trim_end().to_owned(),
    )
}
