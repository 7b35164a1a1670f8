//! Routes that start and read rollouts.

use axum::{Extension, Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    ApiResult, AppState, Routes, WithLocation,
    admission::Admitted,
    body::BodyWithKey,
    extract::{PathId, Query, WaitQuery},
    paging::{Limit, list, paging},
    with_location,
};
use crate::{
    app::{self, PlanStart, RolloutFilter},
    contract::{List, Member, Rollout, StartRollout},
    domain::{self, Caller, MemberState, Name, RolloutId, RolloutWithCounts, may},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_rollout, list_rollouts))
        .routes(routes!(get_rollout))
        .routes(routes!(list_rollout_members))
}

pub fn accepted(counted: RolloutWithCounts) -> WithLocation<Json<Rollout>> {
    with_location(
        StatusCode::ACCEPTED,
        format!("/v1/rollouts/{}", counted.rollout.id),
        Json(counted.into()),
    )
}

/// Start a rollout
///
/// With `plan`, this starts that stored plan at once. Otherwise it plans the members first. If
/// planning takes more than three quarters of the request timeout, the rollout is still accepted.
/// It then waits with the code `planning` until every member is planned and `plan_hash`, if you
/// sent one, matches. A blocked member is reported, and does not delay the others. `next-minor`
/// needs `expect_version`, `plan_hash` or an `Idempotency-Key`, so that a repeated request cannot
/// upgrade by two minor versions.
#[utoipa::path(post, path = "/v1/rollouts", tag = "Rollouts", request_body = StartRollout,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 202, description = "The rollout was accepted. Poll the URL in `Location` to follow it.", body = Rollout),
        (status = 403, description = "`forbidden`: the token lacks the role, or the plan has members outside the token's selector."),
        (status = 409, description = "`name_taken` (a live rollout has that name), `plan_not_ready`, `plan_expired` or `plan_started`"),
        (status = 422, description = "`invalid_request`, `guard_required`, `stale_plan` or `idempotency_mismatch`"),
    ))]
async fn start_rollout(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Extension(admitted): Extension<Admitted>,
    BodyWithKey(body, key): BodyWithKey<StartRollout>,
) -> ApiResult<WithLocation<Json<Rollout>>> {
    let (plan_hash, key) = (body.plan_hash.clone(), key.as_ref());
    Ok(accepted(match body.plan {
        Some(plan) => {
            body.ensure_only_plan()?;
            let StartRollout { name, reason, change_reference, .. } = body;
            let start = PlanStart { plan, name, reason, change_reference, plan_hash };
            app::rollouts::start_plan(&app, &caller, start, key).await?
        }
        None => {
            let order = body.into_request()?.into_order(None)?;
            app::rollouts::start_rollout(
                &app,
                &caller,
                order,
                plan_hash,
                admitted.handover_deadline(),
                key,
            )
            .await?
        }
    }))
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
    /// Only the rollout that retries this one.
    #[param(value_type = Option<String>)]
    retry_of: Option<RolloutId>,
    #[param(value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(value_type = Option<String>)]
    cursor: Option<RolloutId>,
}

/// List rollouts
#[utoipa::path(get, path = "/v1/rollouts", tag = "Rollouts", params(RolloutQuery),
    responses((status = 200, description = "The rollouts, newest first.", body = List<Rollout>)))]
async fn list_rollouts(
    State(app): AppState,
    caller: Caller<may::Read>,
    Query(query): Query<RolloutQuery>,
) -> ApiResult<Json<List<Rollout>>> {
    let RolloutQuery { name, state, policy, retry_of, limit, cursor } = query;
    let filter = RolloutFilter { name, state, policy, retry_of };
    Ok(list(app::lists::rollouts(&app, &caller, &filter, paging(limit, cursor)).await?))
}

/// Read a rollout, or wait for it
#[utoipa::path(get, path = "/v1/rollouts/{id}", tag = "Rollouts", params(("id" = String, Path), WaitQuery),
    responses((status = 200, description = "The rollout as it is now.", body = Rollout)))]
async fn get_rollout(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(id): PathId<RolloutId>,
    Query(wait): Query<WaitQuery>,
) -> ApiResult<Json<Rollout>> {
    Ok(Json(app::rollouts::await_rollout(&app, &caller, id, wait.duration()?).await?.into()))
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
    responses((status = 200, description = "The members, sorted by cluster name.", body = List<Member>)))]
async fn list_rollout_members(
    State(app): AppState,
    caller: Caller<may::Read>,
    PathId(id): PathId<RolloutId>,
    Query(query): Query<MemberQuery>,
) -> ApiResult<Json<List<Member>>> {
    let MemberQuery { stage, state, limit, cursor } = query;
    Ok(list(app::lists::members(&app, &caller, id, stage, state, paging(limit, cursor)).await?))
}
