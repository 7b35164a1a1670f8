use axum::{Extension, Json, extract::State};
use utoipa_axum::routes;

use super::{
    Answer, AppState, Located, Routes,
    admission::Admitted,
    body::{Body, Creating},
    extract::{Named, Within},
    rollouts::accepted,
    upgrades::decision,
};
use crate::{
    app::{Retry, RolloutSteering},
    contract::{
        DecisionRequest, GateResult, Remark, ResumeRollout, RetryRollout, Rollout, VerdictRequest,
        WaiveChecks,
    },
    domain::{Caller, RolloutId, may},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(pause_rollout))
        .routes(routes!(resume_rollout))
        .routes(routes!(cancel_rollout))
        .routes(routes!(retry_rollout))
        .routes(routes!(retry_member))
        .routes(routes!(skip_member))
        .routes(routes!(waive_member))
        .routes(routes!(approve_stage))
        .routes(routes!(reject_stage))
        .routes(routes!(judge_stage))
}

/// Pause a rollout
///
/// No member starts, and none that has started takes another step.
#[utoipa::path(post, path = "/v1/rollouts/{id}/pause", tag = "Rollouts", request_body = Option<Remark>,
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The rollout as it is now.", body = Rollout),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn pause_rollout(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<RolloutId>,
    Body(body): Body<Remark>,
) -> Answer<Json<Rollout>> {
    Ok(Json(app.steer_rollout(&caller, id, RolloutSteering::Pause, body.reason).await?.into()))
}

/// Resume a rollout, raise its failure budget, or accept new images
#[utoipa::path(post, path = "/v1/rollouts/{id}/resume", tag = "Rollouts", request_body = Option<ResumeRollout>,
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The rollout as it is now.", body = Rollout),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn resume_rollout(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<RolloutId>,
    Body(body): Body<ResumeRollout>,
) -> Answer<Json<Rollout>> {
    body.ensure_valid()?;
    let steering = RolloutSteering::Resume {
        max_failures: body.max_failures,
        accept_images: body.accept_images,
    };
    Ok(Json(app.steer_rollout(&caller, id, steering, body.reason).await?.into()))
}

/// Cancel a rollout
///
/// Its members' upgrades are cancelled, and nothing is undone.
#[utoipa::path(post, path = "/v1/rollouts/{id}/cancel", tag = "Rollouts", request_body = Option<Remark>,
    params(("id" = String, Path)),
    responses(
        (status = 200, description = "The rollout as it is now.", body = Rollout),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn cancel_rollout(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<RolloutId>,
    Body(body): Body<Remark>,
) -> Answer<Json<Rollout>> {
    Ok(Json(app.steer_rollout(&caller, id, RolloutSteering::Cancel, body.reason).await?.into()))
}

/// Retry a rollout's leftovers
///
/// The members that failed, were cancelled or are blocked get another try, at the same targets. A
/// live rollout takes them back. One that has ended is followed by a new rollout, with `retry_of`.
#[utoipa::path(post, path = "/v1/rollouts/{id}/retry", tag = "Rollouts", request_body = Option<RetryRollout>,
    params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 202, description = "The rollout that has the work.", body = Rollout),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn retry_rollout(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Named(id): Named<RolloutId>,
    Extension(admitted): Extension<Admitted>,
    Creating(body, key): Creating<RetryRollout>,
) -> Answer<Located<Json<Rollout>>> {
    body.ensure_valid()?;
    let (waive, deadline) = (body.waive.into_iter().collect(), admitted.hand_over_at());
    let retry = Retry { only: None, waive, reason: body.reason, deadline };
    Ok(accepted(app.retry_rollout(&caller, id, retry, key.as_ref()).await?))
}

/// Retry one member of a live rollout
#[utoipa::path(post, path = "/v1/rollouts/{id}/members/{cluster}/retry", tag = "Rollouts", request_body = Option<Remark>,
    params(("id" = String, Path), ("cluster" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 202, description = "The rollout that has the work.", body = Rollout),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn retry_member(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Within(id, cluster): Within<RolloutId>,
    Extension(admitted): Extension<Admitted>,
    Creating(body, key): Creating<Remark>,
) -> Answer<Located<Json<Rollout>>> {
    let deadline = admitted.hand_over_at();
    let retry = Retry { only: Some(cluster), waive: Vec::new(), reason: body.reason, deadline };
    Ok(accepted(app.retry_rollout(&caller, id, retry, key.as_ref()).await?))
}

/// Waive checks for one member
///
/// This works before or during its upgrade, and holds for every try. A member that is blocked is
/// tried again. Where the member needs approval, it needs it again.
#[utoipa::path(post, path = "/v1/rollouts/{id}/members/{cluster}/waive", tag = "Rollouts", request_body = WaiveChecks,
    params(("id" = String, Path), ("cluster" = String, Path)),
    responses(
        (status = 200, description = "The rollout as it is now.", body = Rollout),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn waive_member(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Within(id, cluster): Within<RolloutId>,
    Extension(admitted): Extension<Admitted>,
    Body(body): Body<WaiveChecks>,
) -> Answer<Json<Rollout>> {
    body.ensure_valid()?;
    let deadline = admitted.hand_over_at();
    Ok(Json(
        app.waive_member(&caller, (id, cluster), body.checks, body.reason, deadline).await?.into(),
    ))
}

/// Skip a member
///
/// The rollout goes on without it, and can still succeed. An upgrade that it has is cancelled.
#[utoipa::path(post, path = "/v1/rollouts/{id}/members/{cluster}/skip", tag = "Rollouts", request_body = Option<Remark>,
    params(("id" = String, Path), ("cluster" = String, Path)),
    responses(
        (status = 200, description = "The rollout as it is now.", body = Rollout),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn skip_member(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Within(id, cluster): Within<RolloutId>,
    Body(body): Body<Remark>,
) -> Answer<Json<Rollout>> {
    Ok(Json(
        app.steer_rollout(&caller, id, RolloutSteering::Skip { cluster }, body.reason)
            .await?
            .into(),
    ))
}

/// Approve a stage
///
/// This may come ahead of the stage's turn. It also covers protections and an override. It does not
/// cover a waiver or a new target that a member gets afterwards; approve again for those.
#[utoipa::path(post, path = "/v1/rollouts/{id}/stages/{stage}/approve", tag = "Rollouts", request_body = Option<DecisionRequest>,
    params(("id" = String, Path), ("stage" = String, Path)),
    responses(
        (status = 200, description = "The rollout as it is now.", body = Rollout),
        (status = 403, description = "`forbidden`, also for the requester"),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn approve_stage(
    State(app): AppState,
    caller: Caller<may::Approve>,
    Within(id, stage): Within<RolloutId>,
    Body(body): Body<DecisionRequest>,
) -> Answer<Json<Rollout>> {
    Ok(Json(app.decide_stage(&caller, id, &stage, decision(true, body)).await?.into()))
}

/// Reject a stage
///
/// This cancels the rollout.
#[utoipa::path(post, path = "/v1/rollouts/{id}/stages/{stage}/reject", tag = "Rollouts", request_body = Option<DecisionRequest>,
    params(("id" = String, Path), ("stage" = String, Path)),
    responses(
        (status = 200, description = "The rollout as it is now.", body = Rollout),
        (status = 403, description = "`forbidden`, also for the requester"),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn reject_stage(
    State(app): AppState,
    caller: Caller<may::Approve>,
    Within(id, stage): Within<RolloutId>,
    Body(body): Body<DecisionRequest>,
) -> Answer<Json<Rollout>> {
    Ok(Json(app.decide_stage(&caller, id, &stage, decision(false, body)).await?.into()))
}

/// Post a verdict to a stage's gate
///
/// It is taken once the stage has finished. A later one replaces it, until the rollout has moved on.
#[utoipa::path(post, path = "/v1/rollouts/{id}/stages/{stage}/verdict", tag = "Rollouts", request_body = VerdictRequest,
    params(("id" = String, Path), ("stage" = String, Path)),
    responses(
        (status = 200, description = "The rollout as it is now.", body = Rollout),
        (status = 409, description = "`invalid_state`"),
    ))]
async fn judge_stage(
    State(app): AppState,
    caller: Caller<may::Operate>,
    Within(id, stage): Within<RolloutId>,
    Body(body): Body<VerdictRequest>,
) -> Answer<Json<Rollout>> {
    let steering = RolloutSteering::Judge { stage, passes: body.result == GateResult::Pass };
    Ok(Json(app.steer_rollout(&caller, id, steering, body.reason).await?.into()))
}
