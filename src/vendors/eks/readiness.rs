//! What EKS itself has found. It may not enforce any of it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde_json::json;

use super::{Eks, endpoints::INSIGHTS, reading, wire};
use crate::{
    domain::{Check, CheckCode, CheckStatus, Minor, Outlook, VendorError, Version, first_few},
    vendors::{Deadline, session::all_pages, transport::Call},
};

const PATIENCE: Duration = Duration::from_secs(10);

impl Eks {
    pub(super) async fn readiness(
        &self,
        cluster: &str,
        outlook: &Outlook,
    ) -> Result<Vec<Check>, VendorError> {
        let Some(minors) = outlook.minors else { return Ok(Vec::new()) };
        let insights = async { Ok(judge(self.insights(cluster).await?, minors)) };
        let checks = tokio::try_join!(
            or_unknown(CheckCode::HealthIssues, self.health_issues(cluster)),
            or_unknown(CheckCode::UpgradeInsights, insights),
        )?;
        Ok(<[Check; 2]>::from(checks).into())
    }

    /// A cluster can have these while it reads `ACTIVE`.
    async fn health_issues(&self, name: &str) -> Result<Check, VendorError> {
        let cluster = self.as_surveyed(name).await?;
        let issues: Vec<_> = reading::issues(&cluster.health).map(str::to_owned).collect();
        let advice = "Resolve these at AWS first. EKS may take hours to clear one.";
        Ok(CheckCode::HealthIssues.finds(
            &issues,
            advice,
            "EKS reports no issue with the cluster.",
            Utc::now(),
        ))
    }

    async fn insights(&self, cluster: &str) -> Result<Vec<wire::Insight>, VendorError> {
        all_pages(|token| async move {
            let mut body =
                json!({"filter": {"categories": ["UPGRADE_READINESS"]}, "maxResults": 100});
            token.inspect(|token| body["nextToken"] = json!(token));
            let page: wire::Page<_> =
                self.api.read(Call::new(&INSIGHTS, &[cluster]).json(body)).await?;
            Ok((page.items.unwrap_or_default(), page.next_token))
        })
        .await
    }
}

/// The error is throttling, which is waited out.
async fn or_unknown(
    code: CheckCode,
    check: impl Future<Output = Result<Check, VendorError>>,
) -> Result<Check, VendorError> {
    let why = match Deadline::after(PATIENCE).bound(check).await {
        Some(Ok(check)) => return Ok(check),
        Some(Err(error)) => error.as_throttling().map_or(Ok(format!("{error}.")), Err)?,
        None => "EKS did not answer in time.".to_owned(),
    };
    Ok(code.is(CheckStatus::Unknown, why, Utc::now()))
}

fn judge(mut insights: Vec<wire::Insight>, (from, to): (Minor, Minor)) -> Check {
    insights.retain(|insight| {
        let version = insight.kubernetes_version.as_ref().and_then(|it| it.parse::<Version>().ok());
        version.is_none_or(|it| from < it.minor() && it.minor() <= to)
    });
    let oldest = insights
        .iter()
        .filter_map(|it| DateTime::from_timestamp(it.last_refresh_time? as i64, 0))
        .min();
    let with = |holds: fn(&str) -> bool| -> Vec<_> {
        let text = |it: &wire::Insight, field| {
            it.insight_status[field].as_str().unwrap_or_default().to_owned()
        };
        let found = insights.iter().filter(|it| holds(&text(it, "status")));
        found
            .map(|it| {
                format!("{} ({})", it.name.as_deref().unwrap_or("An insight"), text(it, "reason"))
            })
            .collect()
    };
    let advice = "Follow the insight's recommendation in the EKS console. A finding about APIs stays for 30 days after its fix, so waive it then.";
    let graded = [
        (CheckStatus::Fail, with(|it| it == "ERROR"), advice),
        (CheckStatus::Warn, with(|it| it == "WARNING"), advice),
        (CheckStatus::Unknown, with(|it| it != "PASSING"), "EKS could not evaluate this."),
    ];
    let (status, message) = match graded.into_iter().find(|(_, found, _)| !found.is_empty()) {
        Some((status, found, advice)) => (status, format!("{}. {advice}", first_few(&found))),
        None if insights.is_empty() => {
            (CheckStatus::Unknown, format!("EKS has no upgrade insights for {to} yet."))
        }
        None => {
            (CheckStatus::Pass, format!("EKS's upgrade insights all pass: {}.", insights.len()))
        }
    };
    CheckCode::UpgradeInsights.is(status, message, oldest.unwrap_or_else(Utc::now))
}
