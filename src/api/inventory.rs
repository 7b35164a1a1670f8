//! Routes for the summary of the fleet and for a cluster's schedule.

use std::{collections::BTreeMap, iter};

use axum::{Json, extract::State};
use chrono::{Datelike, TimeDelta, Utc};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    ApiResult, AppState, Routes,
    extract::{PathId, Query},
};
use crate::{
    app::{self, inventory::FleetCounts},
    contract::{
        AddonVersion, LabelGroup, List, Schedule, Slot, Summary, Timestamp, WindowOpenings,
    },
    domain::{Caller, LabelKey, Name, Selector, Window, may},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_summary))
        .routes(routes!(get_schedule))
        .routes(routes!(list_addon_versions))
        .routes(routes!(list_openings))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SummaryQuery {
    #[param(value_type = Option<String>)]
    selector: Option<Selector>,
    /// A label by whose values to count the clusters as well, such as `team`.
    #[param(value_type = Option<String>)]
    group_by: Option<LabelKey>,
}

/// Count clusters by version, vendor, drift, status and support
#[utoipa::path(get, path = "/v1/summary", tag = "Clusters", params(SummaryQuery),
    responses((status = 200, description = "The counts, from Kratchet's stored records. No vendor is called.", body = Summary)))]
async fn get_summary(
    State(app): AppState,
    caller: Caller<may::Read>,
    Query(SummaryQuery { selector, group_by }): Query<SummaryQuery>,
) -> ApiResult<Json<Summary>> {
    let (mut summary, mut by_label) = (Summary::default(), BTreeMap::<_, LabelGroup>::new());
    let FleetCounts { groups, upgrading } =
        app::inventory::summary(&app, &caller, selector.as_ref(), group_by.as_ref()).await?;
    for group in groups {
        let (count, minor) = (group.clusters, group.minor.unwrap_or("unknown".into()));
        if group_by.is_some() {
            let own = by_label.entry((group.label.is_none(), group.label.clone())).or_default();
            (own.value, own.clusters) = (group.label, own.clusters + count);
            *own.by_version.entry(minor.clone()).or_default() += count;
            *own.by_support.entry(group.support.clone()).or_default() += count;
        }
        *summary.by_version.entry(minor).or_default() += count;
        *summary.by_vendor.entry(group.vendor).or_default() += count;
        *summary.by_drift.entry(group.drift.unwrap_or("none".into())).or_default() += count;
        *summary.by_status.entry(group.status).or_default() += count;
        *summary.by_support.entry(group.support).or_default() += count;
        summary.clusters += count;
        summary.past_support += count * i64::from(group.is_past_support);
        summary.auto_upgrades += count * i64::from(group.auto_upgrades);
        summary.half_upgraded += count * i64::from(group.is_half_upgraded);
    }
    Ok(Json(Summary { groups: by_label.into_values().collect(), upgrading, ..summary }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct AddonQuery {
    #[param(value_type = Option<String>)]
    selector: Option<Selector>,
}

/// Count the clusters by the versions of their managed add-ons
#[utoipa::path(get, path = "/v1/addon-versions", tag = "Clusters", params(AddonQuery),
    responses((status = 200, description = "One page, by add-on and minor, with the newest version first.", body = List<AddonVersion>)))]
async fn list_addon_versions(
    State(app): AppState,
    caller: Caller<may::Read>,
    Query(AddonQuery { selector }): Query<AddonQuery>,
) -> ApiResult<Json<List<AddonVersion>>> {
    let groups = app::inventory::addons(&app, &caller, selector.as_ref()).await?;
    let items =
        groups.chunk_by(|a, b| (&a.name, &a.minor) == (&b.name, &b.minor)).flat_map(|alike| {
            alike.iter().map(|it| AddonVersion {
                name: it.name.clone(),
                minor: it.minor.clone(),
                version: it.version.clone(),
                newest_in_use: alike[0].version.clone(),
                clusters: it.clusters,
            })
        });
    Ok(Json(List { items: items.collect(), next_cursor: None }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ScheduleQuery {
    /// The time at which the list starts. The default is now. In a URL, write the `+` of an offset
    /// as `%2B`.
    #[param(value_type = Option<String>, format = DateTime)]
    from: Option<Timestamp>,
}

/// List the times at which a step may start on a cluster
#[utoipa::path(get, path = "/v1/clusters/{name}/schedule", tag = "Calendars",
    params(("name" = String, Path, example = "shop"), ScheduleQuery),
    responses((status = 200, description = "The times at which a maintenance window is open and no freeze applies.", body = Schedule)))]
async fn get_schedule(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(name): PathId<Name>,
    Query(ScheduleQuery { from }): Query<ScheduleQuery>,
) -> ApiResult<Json<Schedule>> {
    Ok(Json(app::calendar::schedule(&app, &caller, &name, from.map(|it| it.0)).await?.into()))
}

/// List when each maintenance window is open
#[utoipa::path(get, path = "/v1/window-openings", tag = "Calendars", params(ScheduleQuery),
    responses((status = 200, description = "Every window, on one page, with its openings in the 15 days after `from`.", body = List<WindowOpenings>)))]
async fn list_openings(
    State(app): AppState,
    caller: Caller<may::Read>,
    Query(ScheduleQuery { from }): Query<ScheduleQuery>,
) -> ApiResult<Json<List<WindowOpenings>>> {
    let from = from.map_or_else(Utc::now, |it| it.0);
    let until = from + TimeDelta::days(15);
    let item = |(name, window): (Name, Window)| {
        let openings =
            iter::successors(window.opening_from(from), |last| window.opening_from(last.end));
        let openings = openings.take_while(|it| it.start < until && it.end.year() <= 9999);
        let openings = openings.map(|it| Slot { start: it.start, end: Some(it.end) }).collect();
        WindowOpenings { name: name.to_string(), selector: window.selector.to_string(), openings }
    };
    let items = app::calendar::windows(&app, &caller).await?.into_iter().map(item).collect();
    Ok(Json(List { items, next_cursor: None }))
}
