//! The check `upgrade_insights`: EKS's own findings on whether a cluster can take a new minor.

use chrono::Utc;
use serde_json::json;

use super::{
    Eks,
    endpoints::{INSIGHT, INSIGHTS},
    refresh::{Refresh, is_recent},
    wire::{self, Insight},
};
use crate::{
    domain::{Check, CheckCode, CheckStatus, Fault, Minor, Outlook, VendorError, first_few},
    vendors::{session::all_pages, transport::Call},
};

const PASSING: &str = "PASSING";

struct Finding {
    insight: Insight,
    /// Whether it is only about add-ons that the plan moves in time.
    is_planned_for: bool,
}

impl Eks {
    /// Gives `Fault::Throttled` while the check has to wait for a refresh.
    pub(super) async fn upgrade_insights(
        &self,
        cluster: &str,
        outlook: &Outlook,
        minors: (Minor, Minor),
    ) -> Result<Check, VendorError> {
        // The hop will have its own refresh, so the steps before it do not each need one.
        if !outlook.starts_with_hop {
            let findings = self.findings(cluster, outlook, minors).await?;
            let check = judge(&findings, minors, &Refresh::Completed);
            if check.status == CheckStatus::Pass {
                return Ok(check);
            }
        }
        let refresh = self.refresh_insights(cluster).await?;
        let findings = self.findings(cluster, outlook, minors).await?;
        let check = judge(&findings, minors, &refresh);
        // An old failure may have been fixed since, so it is not held against the cluster yet.
        let must_wait = outlook.needs_verdict || check.status == CheckStatus::Fail;
        if must_wait && matches!(refresh, Refresh::Running) && gap(&findings, minors).is_some() {
            let message = "EKS is refreshing this cluster's upgrade insights";
            return Err(VendorError::new(Fault::Throttled, message));
        }
        Ok(check)
    }

    /// The insights for the minors on the way.
    async fn findings(
        &self,
        cluster: &str,
        outlook: &Outlook,
        (from, to): (Minor, Minor),
    ) -> Result<Vec<Finding>, VendorError> {
        let listed = all_pages(|token| async move {
            let mut body =
                json!({"filter": {"categories": ["UPGRADE_READINESS"]}, "maxResults": 100});
            token.inspect(|token| body["nextToken"] = json!(token));
            let page: wire::Page<Insight> =
                self.api.read(Call::new(&INSIGHTS, &[cluster]).json(body)).await?;
            Ok((page.items.unwrap_or_default(), page.next_token))
        });
        let mut findings = Vec::new();
        for insight in listed.await? {
            let minor = insight.minor().unwrap_or(from.next());
            if minor <= from || minor > to {
                continue;
            }
            let moves = |addon: &String| {
                outlook.moved_addons.iter().any(|(name, on)| name == addon && *on <= minor)
            };
            let is_planned_for =
                insight.status() != PASSING && !outlook.moved_addons.is_empty() && {
                    let addons = self.addons_behind(cluster, &insight).await?;
                    !addons.is_empty() && addons.iter().all(moves)
                };
            findings.push(Finding { insight, is_planned_for });
        }
        Ok(findings)
    }

    /// The add-ons that an insight finds fault with. None if it is about anything else too, or does
    /// not say, so that it stands. The only error is throttling.
    async fn addons_behind(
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

    fn status(&self) -> &str {
        self.insight_status["status"].as_str().unwrap_or_default()
    }

    fn describe(&self) -> String {
        let reason = self.insight_status["reason"].as_str().unwrap_or_default();
        format!("{} ({reason})", self.name.as_deref().unwrap_or("An insight"))
    }

    /// `None` if one of its resources is no add-on.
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

/// Why the findings do not tell of the cluster as it is now, if they do not.
fn gap(findings: &[Finding], (from, _): (Minor, Minor)) -> Option<String> {
    let insights = || findings.iter().map(|it| &it.insight);
    let next = from.next();
    if !insights().any(|it| it.minor().is_none_or(|minor| minor == next)) {
        return Some(format!("EKS has no upgrade insights for {next} yet."));
    }
    (!insights().all(|it| is_recent(it.last_refresh_time)))
        .then(|| "EKS's upgrade insights are out of date.".to_owned())
}

fn judge(findings: &[Finding], minors @ (from, to): (Minor, Minor), refresh: &Refresh) -> Check {
    let those = |holds: &dyn Fn(&Finding) -> bool, advice: &str| {
        let found: Vec<_> =
            findings.iter().filter(|it| holds(it)).map(|it| it.insight.describe()).collect();
        (!found.is_empty()).then(|| format!("{}. {advice}", first_few(&found)))
    };
    let standing = |it: &Finding, status: &str| !it.is_planned_for && it.insight.status() == status;
    let advice = "Follow the insight's recommendation in the EKS console. A finding about APIs stays for 30 days after its fix, so waive it then.";
    let planned = "The plan moves the add-ons that this is about.";
    let gap = gap(findings, minors).map(|gap| match refresh {
        Refresh::Completed => gap,
        Refresh::Running => format!("{gap} EKS is refreshing them, and the hop waits for that."),
        Refresh::Unavailable(why) => format!("{gap} {why}"),
    });
    let is_unevaluated = |it: &Finding| {
        !it.is_planned_for && !matches!(it.insight.status(), PASSING | "WARNING" | "ERROR")
    };
    // Worst first. What is not known ranks above a warning, which `require_checks` would let by.
    let graded = [
        (CheckStatus::Fail, those(&|it| standing(it, "ERROR"), advice)),
        (CheckStatus::Unknown, gap),
        (CheckStatus::Unknown, those(&is_unevaluated, "EKS could not evaluate this.")),
        (CheckStatus::Warn, those(&|it| standing(it, "WARNING"), advice)),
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
                if from.next() < to { " Each later hop is checked in its turn." } else { "" };
            let count = findings.len();
            (CheckStatus::Pass, format!("EKS's upgrade insights all pass: {count}.{later}"))
        }
    };
    let oldest = findings.iter().filter_map(|it| wire::time(it.insight.last_refresh_time)).min();
    let now = Utc::now();
    CheckCode::UpgradeInsights.is(status, message, oldest.map_or(now, |it| it.min(now)))
}
