use axum::{Extension, Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, ApiError, AppState, Located, Routes,
    admission::Admitted,
    body::{Body, Creating},
    extract::{Named, Patience, Query},
    located,
    paging::{Limit, list, paging},
};
use crate::{
    app::PlanMemberFilter,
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

/// Make a rollout's plan
///
/// It answers at once, and the members are read in the background, within each account's quota.
/// Nothing is written to any vendor. Start the plan by its id once it is `ready`.
#[utoipa::path(post, path = "/v1/rollout-plans", tag = "Rollouts", request_body = RolloutRequest,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 202, description = "Accepted. `Location` is where to follow it.", body = StoredRolloutPlan),
        (status = 409, description = "`too_many_plans`"),
    ))]
async fn create_rollout_plan(
    State(app): AppState,
    caller: Caller<may::Plan>,
    Creating(body, key): Creating<RolloutRequest>,
) -> Answer<Located<Json<StoredRolloutPlan>>> {
    if body.plan_hash.is_some() {
        return Err(ApiError::invalid("/plan_hash", "send this when you start the plan"));
    }
    let is_named = body.name.is_some();
    let order = body.into_order(Some(&Name::from_any("plan", "")))?;
    let progress = app.create_plan(&caller, order, is_named, key.as_ref()).await?;
    let path = format!("/v1/rollout-plans/{}", progress.plan.id);
    Ok(located(StatusCode::ACCEPTED, path, Json(progress.into())))
}

/// Read a rollout's plan, or wait for it
#[utoipa::path(get, path = "/v1/rollout-plans/{id}", tag = "Rollouts", params(("id" = String, Path), Patience),
    responses((status = 200, description = "The plan as it is now.", body = StoredRolloutPlan)))]
async fn get_rollout_plan(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(id): Named<PlanId>,
    Query(patience): Query<Patience>,
) -> Answer<Json<StoredRolloutPlan>> {
    Ok(Json(app.await_plan(&caller, id, patience.duration()?).await?.into()))
}

/// Delete a rollout's plan
///
/// This also stops one that is still being made. It is for whoever asked for the plan, or an admin.
#[utoipa::path(delete, path = "/v1/rollout-plans/{id}", tag = "Rollouts", params(("id" = String, Path)),
    responses((status = 204, description = "Deleted."), (status = 409, description = "`plan_started`")))]
async fn delete_rollout_plan(
    State(app): AppState,
    caller: Caller<may::Plan>,
    Named(id): Named<PlanId>,
) -> Answer<StatusCode> {
    app.delete_plan(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct MemberQuery {
    #[param(value_type = Option<String>)]
    stage: Option<Name>,
    /// A member that has yet to be planned is neither.
    #[param(value_type = Option<bool>)]
    blocked: Option<Flag>,
    /// Those with a check in this status.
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
    responses((status = 200, description = "By the cluster's name.", body = List<PlannedMember>)))]
async fn list_rollout_plan_members(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(id): Named<PlanId>,
    Query(query): Query<MemberQuery>,
) -> Answer<Json<List<PlannedMember>>> {
    let MemberQuery { stage, blocked, check_status, check, limit, cursor } = query;
    let filter = PlanMemberFilter { stage, blocked: blocked.map(|it| it.0), check, check_status };
    Ok(list(app.list_plan_members(&caller, id, filter, paging(limit, cursor)).await?))
}

/// Plan a small rollout within the request
///
/// A dry run, with each member's steps and blockers and a forecast. It reads every member at its
/// vendor, and writes nothing anywhere. For more members than the quotas allow in one request, use
/// `/v1/rollout-plans`.
#[utoipa::path(post, path = "/v1/rollouts/plan", tag = "Rollouts", request_body = RolloutRequest,
    responses((status = 200, description = "The plan.", body = RolloutPlan)))]
async fn plan_rollout(
    State(app): AppState,
    caller: Caller<may::Plan>,
    Extension(admitted): Extension<Admitted>,
    Body(body): Body<RolloutRequest>,
) -> Answer<Json<RolloutPlan>> {
    let order = body.into_order(Some(&Name::from_any("plan", "")))?;
    Ok(Json(app.plan_rollout(&caller, order, admitted.give_up_at()).await?.into()))
}
