//! Cluster insights: EKS's own findings on whether an upgrade is safe.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::documents::{created_at, epoch};
use super::errors::Error;
use super::paging::page;
use super::setup::{Insight, InsightStatus};
use super::sigv4::sha256;
use super::view::View;
use crate::sim::vendor::Call;
use crate::sim::version::Version;

const READINESS: &str = "UPGRADE_READINESS";
const REFRESH_TIME: TimeDelta = TimeDelta::milliseconds(200);

pub fn list(view: View, call: &Call) -> Result<Value, Error> {
    let body = call.json().unwrap_or_default();
    let admits = |filter: &str, value: &Value| {
        let wanted = body["filter"][filter].as_array();
        wanted.is_none_or(|wanted| wanted.is_empty() || wanted.contains(value))
    };
    let all = view.setup.insights.iter().map(|insight| (id_of(insight), summary(view, insight)));
    let wanted = all.filter(|(_, summary)| {
        admits("categories", &summary["category"])
            && admits("kubernetesVersions", &summary["kubernetesVersion"])
            && admits("statuses", &summary["insightStatus"]["status"])
    });
    page(view.region, call, "insights", wanted)
}

pub fn describe(view: View, id: &str) -> Result<Value, Error> {
    let found = view.setup.insights.iter().find(|insight| id_of(insight) == id);
    let mut insight = summary(view, found.ok_or_else(|| Error::not_found("insight", id))?);
    insight["recommendation"] = "Resolve the finding before you upgrade.".into();
    insight["resources"] = json!([]);
    Ok(insight)
}

pub fn block(view: View, target: &Version) -> bool {
    view.setup.insights.iter().any(|insight| {
        insight.status == InsightStatus::Error
            && category_of(insight) == READINESS
            && minor_of(view, insight) == target.minor()
    })
}

pub fn refresh(view: View) -> Value {
    let Some(started) = view.setup.insights_refreshed_at else {
        let long_ago = created_at(view);
        return json!({ "status": "COMPLETED", "startedAt": long_ago, "endedAt": long_ago });
    };
    let ended = refreshed_at(view).map(epoch);
    let status = if ended.is_some() { "COMPLETED" } else { "IN_PROGRESS" };
    json!({ "status": status, "startedAt": epoch(started), "endedAt": ended })
}

fn refreshed_at(view: View) -> Option<DateTime<Utc>> {
    Some(view.setup.insights_refreshed_at? + REFRESH_TIME).filter(|end| *end <= Utc::now())
}

fn summary(view: View, insight: &Insight) -> Value {
    json!({
        "id": id_of(insight),
        "name": insight.name,
        "description": format!("Checks for: {}", insight.name),
        "category": category_of(insight),
        "kubernetesVersion": minor_of(view, insight),
        "insightStatus": { "status": insight.status, "reason": insight.reason },
        "lastRefreshTime": refreshed_at(view).map_or(created_at(view), epoch),
        "lastTransitionTime": created_at(view),
    })
}

fn id_of(Insight { name, kubernetes_version, category, .. }: &Insight) -> String {
    format!("{:.32}", sha256(json!([name, kubernetes_version, category]).to_string().as_bytes()))
}

fn category_of(insight: &Insight) -> &str {
    insight.category.as_deref().unwrap_or(READINESS)
}

/// The minor after the cluster's, unless the insight names one.
fn minor_of(view: View, insight: &Insight) -> String {
    if let Some(version) = &insight.kubernetes_version {
        return version.minor();
    }
    let running = view.cluster.version.minor();
    let (major, minor) = running.split_once('.').unwrap_or_default();
    format!("{major}.{}", minor.parse::<u64>().unwrap_or_default() + 1)
}
