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
    app::{self, Expectations, Steering, UpgradeFilter, UpgradeOrder},
    contract::{
        DecisionRequest, List, Plan, Remark, ResolveUpgrade, Upgrade, UpgradeRequest, WaiveChecks,
    },
    domain::{self, Caller, Name, RolloutId, Selector, UpgradeId, may},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(plan_upgrade))
        .routes(routes!(start_upgrade))
        .routes(routes!(list_upgrades))
        .routes(routes!(get_upgrade))
        .routes(routes!(pause_upgrade))
        .routes(routes!(resume_upgrade))
        .routes(routes!(cancel_upgrade))
        .routes(routes!(retry_upgrade))
        .routes(routes!(resolve_upgrade))
        .routes(routes!(waive_checks))
        .routes(routes!(approve_upgrade))
        .routes(routes!(reject_upgrade))
}

fn order(body: UpgradeRequest) -> Answer<UpgradeOrder> {
    Ok(UpgradeOrder {
        request: body.to_request()?,
        terms: body.to_terms()?,
        waive: body.waive,
        expectations: Expectations { version: body.expect_version, plan_hash: body.plan_hash },
    })
}

pub fn decision(
    approves: bool,
    DecisionRequest { plan_hash, reason }: DecisionRequest,
) -> app::Decision {
    app::Decision { approves, plan_hash, reason }
}

fn accepted(upgrade: domain::Upgrade) -> Located<Json<Upgrade>> {
    located(StatusCode::ACCEPTED, format!("/v1/upgrades/{}", upgrade.id), Json(upgrade.into()))
}

/// Plan an upgrade
///
/// A dry run: it reads the vendor and writes nothing anywhere.
#[utoipa::path(post, path = "/v1/clusters/{name}/plan", tag = "Upgrades", request_body = UpgradeRequest,
    params(("name" = String, Path, example = "shop")),
    responses((status = 200, description = "The plan, with any blockers.", body = Plan)))]
async fn plan_upgrade(
    State(app): AppState,
    caller: Caller<may::Plan>,
    Named(cluster): Named<Name>,
    Body(body): Body<UpgradeRequest>,
) -> Answer<Json<Plan>> {
    let proposal = app.plan(&caller, &cluster, order(body)?).await?;
    Ok(Json(Plan::new(proposal.hash, &proposal.goal, proposal.plan)))
}

/// Start an upgrade
///
/// An upgrade cannot be undone. With nothing to do, it is created as `succeeded`. `next-minor`
/// needs `expect_version`, `plan_hash` or an `Idempotency-Key`, so that a repeat cannot climb twice.
#[utoipa::path(post, path = "/v1/clusters/{name}/upgrades", tag = "Upgrades", request_body = UpgradeRequest,
    params(("name" = String, Path, example = "shop"), ("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 202, description = "Accepted. `Location` is where to follow it.", body = Upgrade),
        (status = 409, description = "`upgrade_in_progress`, `cluster_gone` or `cluster_replaced`"),
        (status = 422, description = "`invalid_request`, `guard_required`, `idempotency_mismatch`, or the code of the plan's first blocker."),
        (status = 502, description = "The vendor cannot be read. Nothing was stored."),
    ))]
async fn start_upgrade(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(cluster): Named<Name>,
    Creating(body, key): Creating<UpgradeRequest>,
) -> Answer<Located<Json<Upgrade>>> {
    Ok(accepted(app.start_upgrade(&caller, &cluster, order(body)?, key.as_ref()).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct UpgradeQuery {
    #[param(value_type = Option<String>)]
    cluster: Option<Name>,
    #[param(value_type = Option<String>)]
    rollout: Option<RolloutId>,
    state: Option<domain::State>,
    #[param(value_type = Option<String>)]
    selector: Option<Selector>,
    #[param(value_type = Option<u32>)]
    limit: Option<Limit>,
    #[param(value_type = Option<String>)]
    cursor: Option<UpgradeId>,
}

/// List upgrades
#[utoipa::path(get, path = "/v1/upgrades", tag = "Upgrades", params(UpgradeQuery),
    responses((status = 200, description = "Newest first.", body = List<Upgrade>)))]
async fn list_upgrades(
    State(app): AppState,
    caller: Caller<may::Read>,
    Query(query): Query<UpgradeQuery>,
) -> Answer<Json<List<Upgrade>>> {
    let UpgradeQuery { cluster, rollout, state, selector, limit, cursor } = query;
    let filter = UpgradeFilter { cluster, rollout, state, selector };
    Ok(list(app.list_upgrades(&caller, &filter, paging(limit, cursor)).await?))
}

/// Read an upgrade, or wait for it
#[utoipa::path(get, path = "/v1/upgrades/{id}", tag = "Upgrades", params(("id" = String, Path), Patience),
    responses((status = 200, description = "The upgrade as it is now.", body = Upgrade)))]
async fn get_upgrade(
    State(app): AppState,
    caller: Caller<may::Read>,
    Named(id): Named<UpgradeId>,
    Query(patience): Query<Patience>,
) -> Answer<Json<Upgrade>> {
    Ok(Json(app.await_upgrade(&caller, id, patience.duration()?).await?.into()))
}

/// Pause an upgrade
///
/// No new step starts. One that the vendor has begun goes on, and the cluster stays reserved.
#[utoipa::path(post, path = "/v1/upgrades/{id}/pause", tag = "Upgrades", request_body = Option<Remark>,
    params(("id" = String, Path)),
    responses((status = 200, description = "The upgrade as it is now.", body = Upgrade), (status = 409, description = "`invalid_state`")))]
async fn pause_upgrade(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<UpgradeId>,
    Body(body): Body<Remark>,
) -> Answer<Json<Upgrade>> {
    Ok(Json(app.steer(&caller, id, Steering::Pause(body.reason)).await?.into()))
}

/// Resume a paused upgrade
#[utoipa::path(post, path = "/v1/upgrades/{id}/resume", tag = "Upgrades", request_body = Option<Remark>,
    params(("id" = String, Path)),
    responses((status = 200, description = "The upgrade as it is now.", body = Upgrade), (status = 409, description = "`invalid_state`")))]
async fn resume_upgrade(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<UpgradeId>,
    Body(body): Body<Remark>,
) -> Answer<Json<Upgrade>> {
    Ok(Json(app.steer(&caller, id, Steering::Resume(body.reason)).await?.into()))
}

/// Cancel an upgrade
///
/// No new step starts, and nothing is undone. A step that the vendor has begun is followed to its
/// end, and the cluster stays reserved until then.
#[utoipa::path(post, path = "/v1/upgrades/{id}/cancel", tag = "Upgrades", request_body = Option<Remark>,
    params(("id" = String, Path)),
    responses((status = 200, description = "The upgrade as it is now.", body = Upgrade), (status = 409, description = "`invalid_state`")))]
async fn cancel_upgrade(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<UpgradeId>,
    Body(body): Body<Remark>,
) -> Answer<Json<Upgrade>> {
    Ok(Json(app.steer(&caller, id, Steering::Cancel(body.reason)).await?.into()))
}

/// Retry a failed or cancelled upgrade
///
/// Starts a new upgrade to the same resolved target, for what is left, half-done pools included.
/// For a member of a live rollout, it takes the old one's place there, and waits for its turn.
#[utoipa::path(post, path = "/v1/upgrades/{id}/retry", tag = "Upgrades", request_body = Option<Remark>,
    params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 202, description = "The new upgrade.", body = Upgrade),
        (status = 409, description = "`invalid_state`, `upgrade_in_progress`, `cluster_gone` or `cluster_replaced`"),
    ))]
async fn retry_upgrade(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<UpgradeId>,
    Creating(body, key): Creating<Remark>,
) -> Answer<Located<Json<Upgrade>>> {
    Ok(accepted(app.retry_upgrade(&caller, id, body.reason, key.as_ref()).await?))
}

/// Resolve an upgrade that needs attention
///
/// `keep_watching` stays quiet for an hour. `resend` gives up on the outstanding write and plans
/// again; it may repeat work that the vendor did take. `fail` ends the upgrade and frees the cluster.
/// After `image_changed`, `accept_images` goes on with the new release, and needs a new approval.
#[utoipa::path(post, path = "/v1/upgrades/{id}/resolve", tag = "Upgrades", request_body = ResolveUpgrade,
    params(("id" = String, Path)),
    responses((status = 200, description = "The upgrade as it is now.", body = Upgrade), (status = 409, description = "`invalid_state`")))]
async fn resolve_upgrade(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<UpgradeId>,
    Body(body): Body<ResolveUpgrade>,
) -> Answer<Json<Upgrade>> {
    Ok(Json(app.steer(&caller, id, Steering::Resolve(body.action, body.reason)).await?.into()))
}

/// Waive checks of a live upgrade
///
/// For a check that has begun to fail since the upgrade was accepted. The waiver holds to its end.
#[utoipa::path(post, path = "/v1/upgrades/{id}/waive", tag = "Upgrades", request_body = WaiveChecks,
    params(("id" = String, Path)),
    responses((status = 200, description = "The upgrade as it is now.", body = Upgrade), (status = 409, description = "`invalid_state`")))]
async fn waive_checks(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<UpgradeId>,
    Body(body): Body<WaiveChecks>,
) -> Answer<Json<Upgrade>> {
    body.ensure_valid()?;
    Ok(Json(app.waive_checks(&caller, id, &body.checks, body.reason).await?.into()))
}

/// Approve an upgrade
///
/// For one that has an override, or that a protection matches.
#[utoipa::path(post, path = "/v1/upgrades/{id}/approve", tag = "Upgrades", request_body = Option<DecisionRequest>,
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The upgrade as it is now.", body = Upgrade),
        (status = 403, description = "`forbidden`, also for the requester"),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn approve_upgrade(
    State(app): AppState,
    caller: Caller<may::Approve>,
    Named(id): Named<UpgradeId>,
    Body(body): Body<DecisionRequest>,
) -> Answer<Json<Upgrade>> {
    Ok(Json(app.decide_upgrade(&caller, id, decision(true, body)).await?.into()))
}

/// Reject an upgrade
///
/// This cancels it.
#[utoipa::path(post, path = "/v1/upgrades/{id}/reject", tag = "Upgrades", request_body = Option<DecisionRequest>,
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The upgrade as it is now.", body = Upgrade),
        (status = 403, description = "`forbidden`, also for the requester"),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn reject_upgrade(
    State(app): AppState,
    caller: Caller<may::Approve>,
    Named(id): Named<UpgradeId>,
    Body(body): Body<DecisionRequest>,
) -> Answer<Json<Upgrade>> {
    Ok(Json(app.decide_upgrade(&caller, id, decision(false, body)).await?.into()))
}
