//! EKS's own readiness checks: health issues and upgrade insights. Kratchet reads them because EKS
//! may start an upgrade in spite of them.

use std::time::Duration;

use chrono::Utc;

use super::{Eks, reading};
use crate::{
    domain::{Check, CheckCode, CheckStatus, PlanImpact, VendorError},
    vendors::Deadline,
};

const TIMEOUT: Duration = Duration::from_secs(10);

impl Eks {
    pub(super) async fn readiness(
        &self,
        cluster: &str,
        impact: &PlanImpact,
    ) -> Result<Vec<Check>, VendorError> {
        let Some(minors) = impact.minors else { return Ok(Vec::new()) };
        let insights = self.upgrade_insights(cluster, impact, minors);
        let checks = tokio::try_join!(
            or_unknown(CheckCode::HealthIssues, self.health_issues(cluster)),
            or_unknown(CheckCode::UpgradeInsights, insights),
        )?;
        Ok(<[Check; 2]>::from(checks).into())
    }

    /// A cluster can have health issues while its status is `ACTIVE`.
    async fn health_issues(&self, name: &str) -> Result<Check, VendorError> {
        let cluster = self.surveyed_cluster(name).await?;
        let issues: Vec<_> = reading::issues(&cluster.health).map(str::to_owned).collect();
        let advice = "Resolve these at AWS first. EKS may take hours to clear one.";
        Ok(CheckCode::HealthIssues.finds(
            &issues,
            advice,
            "EKS reports no issue with the cluster.",
            Utc::now(),
        ))
    }
}

/// Turns a failure or a timeout into an `unknown` check. Only throttling stays an error, so that
/// the caller waits and retries.
async fn or_unknown(
    code: CheckCode,
    check: impl Future<Output = Result<Check, VendorError>>,
) -> Result<Check, VendorError> {
    let why = match Deadline::after(TIMEOUT).bound(check).await {
        Some(Ok(check)) => return Ok(check),
        Some(Err(error)) => error.as_throttling().map_or(Ok(format!("{error}.")), Err)?,
        None => "EKS did not answer in time.".to_owned(),
    };
    Ok(code.is(CheckStatus::Unknown, why, Utc::now()))
}
