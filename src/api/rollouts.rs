use axum::{Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, AppState, Located, Routes,
    body::{Body, Creating},
    extract::{Named, Patience, Query},
    located,
    paging::{Limit, list, paging},
};
use crate::{
    app::RolloutFilter,
    contract::{List, Member, Rollout, RolloutPlan, RolloutReport, RolloutRequest},
    domain::{self, Caller, MemberState, Name, RolloutId, Tally, may},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(plan_rollout))
        .routes(routes!(start_rollout, list_rollouts))
        .routes(routes!(get_rollout))
        .routes(routes!(list_rollout_members))
        .routes(routes!(get_rollout_report))
}

pub fn accepted(tally: Tally) -> Located<Json<Rollout>> {
    located(StatusCode::ACCEPTED, format!("/v1/rollouts/{}", tally.rollout.id), Json(tally.into()))
}

/// Plan a rollout
///
/// A dry run, with each member's steps and blockers and a forecast. It reads every member at its
/// vendor, and writes nothing anywhere.
#[utoipa::path(post, path = "/v1/rollouts/plan", tag = "Rollouts", request_body = RolloutRequest,
    responses((status = 200, description = "The plan.", body = RolloutPlan)))]
async fn plan_rollout(
    State(app): AppState,
    caller: Caller<may::Plan>,
    Body(body): Body<RolloutRequest>,
) -> Answer<Json<RolloutPlan>> {
    let order = body.into_order(Some(&Name::from_any("plan", "")))?;
    Ok(Json(app.plan_rollout(&caller, order).await?.into()))
}

/// Start a rollout
///
/// Its members, its stages and each member's target are pinned now. A member that is blocked is
/// reported, and holds up no other. `next-minor` needs a guard, as it does for one cluster.
#[utoipa::path(post, path = "/v1/rollouts", tag = "Rollouts", request_body = RolloutRequest,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 202, description = "Accepted. `Location` is where to follow it.", body = Rollout),
        (status = 409, description = "`name_taken`, by a live rollout"),
        (status = 422, description = "`invalid_request`, `guard_required`, `stale_plan` or `idempotency_mismatch`"),
    ))]
async fn start_rollout(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Creating(body, key): Creating<RolloutRequest>,
) -> Answer<Located<Json<Rollout>>> {
    let plan_hash = body.plan_hash.clone();
    Ok(accepted(app.start_rollout(&caller, body.into_order(None)?, plan_hash, key.as_ref()).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct RolloutQuery {
    #[param(value_type = Option<String>)]
    name: Option<Name>,
    state: Option<domain::State>,
    #[param(value_type = Option<String>)]
    policy: Option<Name>,
    #[param(value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(value_type = Option<String>)]
    cursor: Option<RolloutId>,
}

/// List rollouts
#[utoipa::path(get, path = "/v1/rollouts", tag = "Rollouts", params(RolloutQuery),
    responses((status = 200, description = "Newest first.", body = List<Rollout>)))]
async fn list_rollouts(
    State(app): AppState,
    caller: Caller<may::Read>,
    Query(query): Query<RolloutQuery>,
) -> Answer<Json<List<Rollout>>> {
    let RolloutQuery { name, state, policy, limit, cursor } = query;
    let filter = RolloutFilter { name, state, policy };
    Ok(list(app.list_rollouts(&caller, &filter, paging(limit, cursor)).await?))
}

/// Read a rollout, or wait for it
#[utoipa::path(get, path = "/v1/rollouts/{id}", tag = "Rollouts", params(("id" = String, Path), Patience),
    responses((status = 200, description = "The rollout as it is now.", body = Rollout)))]
async fn get_rollout(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(id): Named<RolloutId>,
    Query(patience): Query<Patience>,
) -> Answer<Json<Rollout>> {
    Ok(Json(app.await_rollout(&caller, id, patience.duration()?).await?.into()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct MemberQuery {
    #[param(value_type = Option<String>)]
    stage: Option<Name>,
    state: Option<MemberState>,
    #[param(value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(value_type = Option<String>)]
    cursor: Option<Name>,
}

/// List a rollout's members
#[utoipa::path(get, path = "/v1/rollouts/{id}/members", tag = "Rollouts", params(("id" = String, Path), MemberQuery),
    responses((status = 200, description = "By the cluster's name.", body = List<Member>)))]
async fn list_rollout_members(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(id): Named<RolloutId>,
    Query(query): Query<MemberQuery>,
) -> Answer<Json<List<Member>>> {
    let MemberQuery { stage, state, limit, cursor } = query;
    Ok(list(app.list_members(&caller, id, (stage, state), paging(limit, cursor)).await?))
}

/// Report on a rollout
///
/// Who asked, approved, overrode, skipped and raised a budget; versions before and after; and the
/// vendors' operation ids.
#[utoipa::path(get, path = "/v1/rollouts/{id}/report", tag = "Rollouts", params(("id" = String, Path)),
    responses((status = 200, description = "The whole report, as of now.", body = RolloutReport)))]
async fn get_rollout_report(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(id): Named<RolloutId>,
) -> Answer<Json<RolloutReport>> {
    Ok(Json(app.rollout_report(&caller, id).await?.into()))
}
