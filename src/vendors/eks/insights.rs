//! The check `upgrade_insights`: EKS's own findings on whether a cluster is ready for a new minor.

use chrono::Utc;
use serde_json::json;

use super::{
    Eks,
    endpoints::{INSIGHT, INSIGHTS},
    refresh::{Refresh, is_recent},
    wire::{self, Insight},
};
use crate::{
    domain::{Check, CheckCode, CheckStatus, Fault, Minor, PlanImpact, VendorError, first_few},
    vendors::{session::all_pages, transport::Call},
};

const PASSING: &str = "PASSING";

struct Finding {
    insight: Insight,
    /// Whether the insight is only about add-ons that the plan upgrades in time.
    is_planned_for: bool,
}

impl Eks {
    /// Returns `Fault::Throttled` while the check has to wait for a refresh of the insights.
    pub(super) async fn upgrade_insights(
        &self,
        cluster: &str,
        impact: &PlanImpact,
        minors: (Minor, Minor),
    ) -> Result<Check, VendorError> {
        // The insights are refreshed just before the hop anyway, so earlier steps skip the refresh
        // if the check passes without it.
        if !impact.starts_with_hop {
            let findings = self.findings(cluster, impact, minors).await?;
            let check = grade(&findings, minors, &Refresh::Completed);
            if check.status == CheckStatus::Pass {
                return Ok(check);
            }
        }
        let refresh = self.refresh_insights(cluster).await?;
        let findings = self.findings(cluster, impact, minors).await?;
        let check = grade(&findings, minors, &refresh);
        // A stale failure may have been fixed since, so wait for the refresh before reporting it.
        let must_wait = impact.needs_verdict || check.status == CheckStatus::Fail;
        if must_wait
            && matches!(refresh, Refresh::Running)
            && why_stale(&findings, minors).is_some()
        {
            let message = "EKS is refreshing this cluster's upgrade insights";
            return Err(VendorError::new(Fault::Throttled, message));
        }
        Ok(check)
    }

    pub(super) async fn insights(
        &self,
        cluster: &str,
        category: &str,
    ) -> Result<Vec<Insight>, VendorError> {
        let listed = all_pages(|token| async move {
            let mut body = json!({"filter": {"categories": [category]}, "maxResults": 100});
            token.inspect(|token| body["nextToken"] = json!(token));
            let page: wire::Page<Insight> =
                self.api.read(Call::new(&INSIGHTS, &[cluster]).json(body)).await?;
            Ok((page.items.unwrap_or_default(), page.next_token))
        });
        listed.await.inspect(|it| super::audit::insights(it))
    }

    /// The insights for each minor after `from`, up to `to`.
    async fn findings(
        &self,
        cluster: &str,
        impact: &PlanImpact,
        (from, to): (Minor, Minor),
    ) -> Result<Vec<Finding>, VendorError> {
        let mut findings = Vec::new();
        for insight in self.insights(cluster, "UPGRADE_READINESS").await? {
            let minor = insight.minor().unwrap_or(from.next());
            if minor <= from || minor > to {
                continue;
            }
            let moves = |addon: &String| {
                impact.moved_addons.iter().any(|(name, on)| name == addon && *on <= minor)
            };
            let is_planned_for =
                insight.status() != PASSING && !impact.moved_addons.is_empty() && {
                    let addons = self.incompatible_addons(cluster, &insight).await?;
                    !addons.is_empty() && addons.iter().all(moves)
                };
            findings.push(Finding { insight, is_planned_for });
        }
        Ok(findings)
    }

    /// The add-ons that an insight reports as incompatible. The list is empty if the insight is
    /// also about something else, or does not say, so that the finding still counts. The only error
    /// is throttling.
    async fn incompatible_addons(
        &self,
        cluster: &str,
        insight: &Insight,
    ) -> Result<Vec<String>, VendorError> {
        if insight.name.as_deref() == Some("kube-proxy version skew") {
            return Ok(vec!["kube-proxy".to_owned()]);
        }
        let Some(id) = &insight.id else { return Ok(Vec::new()) };
        match self.describe::<Insight>(Call::new(&INSIGHT, &[cluster, id])).await {
            Ok(described) => Ok(described.addons().unwrap_or_default()),
            Err(error) => error.as_throttling().map_or(Ok(Vec::new()), Err),
        }
    }
}

impl Insight {
    fn minor(&self) -> Option<Minor> {
        self.kubernetes_version.as_ref()?.parse().ok()
    }

    pub fn status(&self) -> &str {
        self.insight_status["status"].as_str().unwrap_or_default()
    }

    pub fn describe(&self) -> String {
        let reason = self.insight_status["reason"].as_str().unwrap_or_default();
        format!("{} ({reason})", self.name.as_deref().unwrap_or("An insight"))
    }

    /// The add-ons that this insight is about. `None` if one of its resources is not an add-on.
    fn addons(&self) -> Option<Vec<String>> {
        let resources = self.resources.iter().flatten();
        let at_fault: Vec<_> =
            resources.filter(|it| it.insight_status["status"] != PASSING).collect();
        if at_fault.is_empty() {
            let details = self.category_specific_summary["addonCompatibilityDetails"].as_array()?;
            return details.iter().map(|it| Some(it["name"].as_str()?.to_owned())).collect();
        }
        // An add-on's ARN ends with addon/<cluster>/<name>/<id>.
        let name = |arn: &str| Some(arn.split_once(":addon/")?.1.split('/').nth(1)?.to_owned());
        at_fault.into_iter().map(|it| name(it.arn.as_deref()?)).collect()
    }
}

/// The reason why the insights are missing or out of date, if they are.
fn why_stale(findings: &[Finding], (from, _): (Minor, Minor)) -> Option<String> {
    let insights = || findings.iter().map(|it| &it.insight);
    let next = from.next();
    if !insights().any(|it| it.kubernetes_version.is_none() || it.minor() == Some(next)) {
        return Some(format!("EKS has no upgrade insights for {next} yet."));
    }
    (!insights().all(|it| is_recent(it.last_refresh_time)))
        .then(|| "EKS's upgrade insights are out of date.".to_owned())
}

fn grade(findings: &[Finding], minors @ (from, to): (Minor, Minor), refresh: &Refresh) -> Check {
    let those = |holds: &dyn Fn(&Finding) -> bool, advice: &str| {
        let found: Vec<_> =
            findings.iter().filter(|it| holds(it)).map(|it| it.insight.describe()).collect();
        (!found.is_empty()).then(|| format!("{}. {advice}", first_few(&found)))
    };
    let counts_as =
        |it: &Finding, status: &str| !it.is_planned_for && it.insight.status() == status;
    let advice = "Follow the insight's recommendation in the EKS console. EKS reports a deprecated API for 30 days after its last use, so waive the check if that is already fixed.";
    let planned = "The plan upgrades the add-ons that this is about.";
    let why_stale = why_stale(findings, minors).map(|why_stale| match refresh {
        Refresh::Completed => why_stale,
        Refresh::Running => {
            format!("{why_stale} EKS is refreshing them, and the hop waits for that.")
        }
        Refresh::Unavailable(why) => format!("{why_stale} {why}"),
    });
    let is_unevaluated = |it: &Finding| {
        !it.is_planned_for && !matches!(it.insight.status(), PASSING | "WARNING" | "ERROR")
    };
    // Worst first. `Unknown` ranks above `Warn`, because `require_checks` lets a warning pass.
    let graded = [
        (CheckStatus::Fail, those(&|it| counts_as(it, "ERROR"), advice)),
        (CheckStatus::Unknown, why_stale),
        (CheckStatus::Unknown, those(&is_unevaluated, "EKS could not evaluate this.")),
        (CheckStatus::Warn, those(&|it| counts_as(it, "WARNING"), advice)),
        (CheckStatus::Warn, those(&|it| it.is_planned_for, planned)),
    ];
    let graded: Vec<_> =
        graded.into_iter().filter_map(|(status, text)| Some((status, text?))).collect();
    let (status, message) = match graded.first() {
        Some((status, _)) => {
            (*status, graded.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(" "))
        }
        None => {
            let later =
                if from.next() < to { " Each later hop is checked before it starts." } else { "" };
            let count = findings.len();
            (CheckStatus::Pass, format!("EKS's upgrade insights all pass: {count}.{later}"))
        }
    };
    let oldest = findings.iter().filter_map(|it| wire::time(it.insight.last_refresh_time)).min();
    let now = Utc::now();
    CheckCode::UpgradeInsights.is(status, message, oldest.map_or(now, |it| it.min(now)))
}
