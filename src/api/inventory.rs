//! Routes for the summary of the fleet and for a cluster's schedule.

use axum::{Json, extract::State};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    ApiResult, AppState, Routes,
    extract::{PathId, Query},
};
use crate::{
    app,
    contract::{Schedule, Summary, Timestamp},
    domain::{Caller, Name, Selector, may},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get_summary)).routes(routes!(get_schedule))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SummaryQuery {
    #[param(value_type = Option<String>)]
    selector: Option<Selector>,
}

/// Count clusters by version, vendor, drift, status and support
#[utoipa::path(get, path = "/v1/summary", tag = "Clusters", params(SummaryQuery),
    responses((status = 200, description = "The counts, from Kratchet's stored records. No vendor is called.", body = Summary)))]
async fn get_summary(
    State(app): AppState,
    caller: Caller<may::Read>,
    Query(SummaryQuery { selector }): Query<SummaryQuery>,
) -> ApiResult<Json<Summary>> {
    let mut summary = Summary::default();
    for group in app::inventory::summary(&app, &caller, selector.as_ref()).await? {
        let count = group.clusters;
        *summary.by_version.entry(group.minor.unwrap_or("unknown".into())).or_default() += count;
        *summary.by_vendor.entry(group.vendor).or_default() += count;
        *summary.by_drift.entry(group.drift.unwrap_or("none".into())).or_default() += count;
        *summary.by_status.entry(group.status).or_default() += count;
        *summary.by_support.entry(group.support).or_default() += count;
        summary.clusters += count;
        summary.past_support += count * i64::from(group.is_past_support);
        summary.auto_upgrades += count * i64::from(group.auto_upgrades);
        summary.upgrading += count * i64::from(group.is_upgrading);
        summary.half_upgraded += count * i64::from(group.is_half_upgraded);
    }
    Ok(Json(summary))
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
