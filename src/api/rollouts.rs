use axum::{Extension, Json, extract::State, http::StatusCode};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{
    Answer, AppState, Located, Routes,
    admission::Admitted,
    body::Creating,
    extract::{Named, Patience, Query},
    located,
    paging::{Limit, list, paging},
};
use crate::{
    app::{PlanStart, RolloutFilter},
    contract::{List, Member, Rollout, StartRollout},
    domain::{self, Caller, MemberState, Name, RolloutId, Tally, may},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_rollout, list_rollouts))
        .routes(routes!(get_rollout))
        .routes(routes!(list_rollout_members))
}

pub fn accepted(tally: Tally) -> Located<Json<Rollout>> {
    located(StatusCode::ACCEPTED, format!("/v1/rollouts/{}", tally.rollout.id), Json(tally.into()))
}

/// Start a rollout
///
/// With `plan`, it starts that stored plan at once. Otherwise it plans first. If that takes over
/// three quarters of the request timeout, the rollout is accepted all the same, and waits with
/// `planning` until every member is planned and any `plan_hash` holds. A member that is blocked is
/// reported, and holds up no other. `next-minor` needs a guard, as it does for one cluster.
#[utoipa::path(post, path = "/v1/rollouts", tag = "Rollouts", request_body = StartRollout,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 202, description = "Accepted. `Location` is where to follow it.", body = Rollout),
        (status = 403, description = "`forbidden`, also for a plan with members beyond the token's selector"),
        (status = 409, description = "`name_taken` by a live rollout, `plan_not_ready`, `plan_expired` or `plan_started`"),
        (status = 422, description = "`invalid_request`, `guard_required`, `stale_plan` or `idempotency_mismatch`"),
    ))]
async fn start_rollout(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Extension(admitted): Extension<Admitted>,
    Creating(body, key): Creating<StartRollout>,
) -> Answer<Located<Json<Rollout>>> {
    let (plan_hash, key) = (body.plan_hash.clone(), key.as_ref());
    Ok(accepted(match body.plan {
        Some(plan) => {
            body.ensure_only_plan()?;
            let start = PlanStart { plan, name: body.name, reason: body.reason, plan_hash };
            app.start_plan(&caller, start, key).await?
        }
        None => {
            let order = body.into_request()?.into_order(None)?;
            app.start_rollout(&caller, order, plan_hash, admitted.hand_over_at(), key).await?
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
