//! Routes that plan rollouts.

use axum::{Extension, Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    ApiError, ApiResult, AppState, Routes, WithLocation,
    admission::Admitted,
    body::{Body, BodyWithKey},
    extract::{PathId, Query, WaitQuery},
    paging::{Limit, list, paging},
    with_location,
};
use crate::{
    app::{self, PlanMemberFilter},
    contract::{Flag, List, PlannedMember, RolloutPlan, RolloutRequest, StoredRolloutPlan},
    domain::{Caller, CheckCode, CheckStatus, Name, PlanId, may},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_rollout_plan))
        .routes(routes!(get_rollout_plan, delete_rollout_plan))
        .routes(routes!(list_rollout_plan_members))
        .routes(routes!(plan_rollout))
}

/// Create a rollout plan
///
/// This returns at once. The members are read in the background, within each account's rate limit.
/// Nothing is written to any vendor. When the plan is `ready`, start it by sending its id as `plan`
/// to `POST /v1/rollouts`.
#[utoipa::path(post, path = "/v1/rollout-plans", tag = "Rollouts", request_body = RolloutRequest,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 202, description = "Planning has begun. Poll the URL in `Location` to follow it.", body = StoredRolloutPlan),
        (status = 409, description = "`too_many_plans`"),
    ))]
async fn create_rollout_plan(
    State(app): AppState,
    caller: Caller<may::Plan>,
    BodyWithKey(body, key): BodyWithKey<RolloutRequest>,
) -> ApiResult<WithLocation<Json<StoredRolloutPlan>>> {
    if body.plan_hash.is_some() {
        return Err(ApiError::invalid(
            "/plan_hash",
            "plan_hash does not apply when creating a plan; send it to POST /v1/rollouts when you start the plan",
        ));
    }
    let is_named = body.name.is_some();
    let order = body.into_order(Some(&Name::from_any("plan", "")))?;
    let progress = app::rollouts::create_plan(&app, &caller, order, is_named, key.as_ref()).await?;
    let path = format!("/v1/rollout-plans/{}", progress.plan.id);
    Ok(with_location(StatusCode::ACCEPTED, path, Json(progress.into())))
}

/// Read a rollout's plan, or wait for it
#[utoipa::path(get, path = "/v1/rollout-plans/{id}", tag = "Rollouts", params(("id" = String, Path), WaitQuery),
    responses((status = 200, description = "The plan as it is now.", body = StoredRolloutPlan)))]
async fn get_rollout_plan(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(id): PathId<PlanId>,
    Query(wait): Query<WaitQuery>,
) -> ApiResult<Json<StoredRolloutPlan>> {
    Ok(Json(app::rollouts::await_plan(&app, &caller, id, wait.duration()?).await?.into()))
}

/// Delete a rollout's plan
///
/// If planning is still in progress, this stops it. Only the plan's requester or an admin may
/// delete a plan.
#[utoipa::path(delete, path = "/v1/rollout-plans/{id}", tag = "Rollouts", params(("id" = String, Path)),
    responses((status = 204, description = "Deleted."), (status = 409, description = "`plan_started`")))]
async fn delete_rollout_plan(
    State(app): AppState,
    caller: Caller<may::Plan>,
    PathId(id): PathId<PlanId>,
) -> ApiResult<StatusCode> {
    app::rollouts::delete_plan(&app, &caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct MemberQuery {
    #[param(value_type = Option<String>)]
    stage: Option<Name>,
    /// Only members that are blocked (`true`) or not blocked (`false`). A member that has not been
    /// planned yet matches neither.
    #[param(value_type = Option<bool>)]
    blocked: Option<Flag>,
    /// Only members that have a check with this status.
    check_status: Option<CheckStatus>,
    /// Narrows `check_status` to the check with this code.
    #[param(value_type = Option<String>)]
    check: Option<CheckCode>,
    #[param(value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(value_type = Option<String>)]
    cursor: Option<Name>,
}

/// List the members of a rollout's plan
#[utoipa::path(get, path = "/v1/rollout-plans/{id}/members", tag = "Rollouts", params(("id" = String, Path), MemberQuery),
    responses((status = 200, description = "The members, sorted by cluster name.", body = List<PlannedMember>)))]
async fn list_rollout_plan_members(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(id): PathId<PlanId>,
    Query(query): Query<MemberQuery>,
) -> ApiResult<Json<List<PlannedMember>>> {
    let MemberQuery { stage, blocked, check_status, check, limit, cursor } = query;
    let filter = PlanMemberFilter { stage, blocked: blocked.map(|it| it.0), check, check_status };
    Ok(list(app::lists::plan_members(&app, &caller, id, filter, paging(limit, cursor)).await?))
}

/// Plan a small rollout in one request
///
/// A dry run that returns each member's steps and blockers, and a forecast. It reads every member
/// from its vendor, and changes nothing. If the rate limits do not allow reading all the members
/// within one request, use `POST /v1/rollout-plans`.
#[utoipa::path(post, path = "/v1/rollouts/plan", tag = "Rollouts", request_body = RolloutRequest,
    responses((status = 200, description = "The plan.", body = RolloutPlan)))]
async fn plan_rollout(
    State(app): AppState,
    caller: Caller<may::Plan>,
    Extension(admitted): Extension<Admitted>,
    Body(body): Body<RolloutRequest>,
) -> ApiResult<Json<RolloutPlan>> {
    let order = body.into_order(Some(&Name::from_any("plan", "")))?;
    Ok(Json(
        app::rollouts::plan_rollout(&app, &caller, order, admitted.final_deadline()).await?.into(),
    ))
}
