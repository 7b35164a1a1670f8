//! Gives a new rollout its members, its first events and its job.
//!
//! Copying a large plan's members takes longer than a request should, so the request that starts a
//! stored plan copies only one batch. Until the rest are there, the rollout starts nothing and
//! cannot be changed: its pass, and any request that needs its members, first call `await_members`.

use std::time::Duration;

use sqlx::PgConnection;

use super::start::record_if_blocked;
use crate::{
    app::App,
    domain::{MemberState, NewEvent, PlanId, Rollout, RolloutId},
    store::{self, jobs::Subject, member_copies::Batch},
    telemetry,
};

/// Rollout jobs share the workers as if they were one account. No real account can have this name.
const PSEUDO_ACCOUNT: &str = "/rollouts";
const BLOCKED_AT_ONCE: i64 = 200;
/// How long to stand back while someone else copies a batch, without holding a connection.
const PAUSE: Duration = Duration::from_millis(50);

#[derive(PartialEq)]
pub(super) enum Copying {
    AllMembers,
    FirstBatch,
}

/// The transaction must have inserted the rollout.
pub(super) async fn launch(
    tx: &mut PgConnection,
    id: RolloutId,
    plan: PlanId,
    copying: Copying,
) -> sqlx::Result<()> {
    store::member_copies::begin(tx, id, plan).await?;
    while copy_batch(tx, id).await? == Batch::MoreToCome && copying == Copying::AllMembers {}
    tracing::info!(rollout_id = %id, plan_id = %plan, "accepted a rollout");
    store::jobs::enqueue(tx, Subject::Rollout(id), PSEUDO_ACCOUNT, telemetry::traceparent()).await
}

/// Returns once the rollout has all of its members. It copies them itself, so that a cancel does not
/// depend on a free worker.
pub(in crate::app) async fn await_members(app: &App, id: RolloutId) -> sqlx::Result<()> {
    while store::member_copies::is_under_way(&app.db, id).await? {
        let mut tx = app.db.begin().await?;
        let batch = copy_batch(&mut tx, id).await?;
        tx.commit().await?;
        if batch == Batch::NotCopied {
            tokio::time::sleep(PAUSE).await;
        }
    }
    Ok(())
}

/// The events come with the last batch, because the members decide which tokens and webhooks see them.
async fn copy_batch(tx: &mut PgConnection, id: RolloutId) -> sqlx::Result<Batch> {
    let batch = store::member_copies::copy_batch(tx, id).await?;
    if batch != Batch::WasTheLast {
        return Ok(batch);
    }
    let rollout = store::rollouts::find(&mut *tx, id, None).await?;
    store::events::record(tx, created(&rollout.ok_or(sqlx::Error::RowNotFound)?)).await?;
    let blocked = store::members::Filter { stage: None, states: Some(vec![MemberState::Blocked]) };
    let mut after = None;
    loop {
        let limit = Some(BLOCKED_AT_ONCE);
        let page =
            store::members::page(&mut *tx, id, &blocked, None, after.as_ref(), limit).await?;
        if page.is_empty() {
            return Ok(batch);
        }
        for member in page {
            record_if_blocked(tx, id, &member).await?;
            after = Some(member.cluster);
        }
    }
}

fn created(rollout: &Rollout) -> NewEvent {
    let message = format!("The rollout {} was accepted", rollout.name);
    (NewEvent::new("rollout.created", &rollout.requested_by, message))
        .with("version", &rollout.upgrade.request.version)
        .with("image", &rollout.upgrade.request.image)
        .with("policy", &rollout.policy)
        .with("retry_of", rollout.retry_of)
        .with("rollback_of", &rollout.upgrade.rollback_of)
        .with("plan", rollout.plan)
        .with("change_reference", &rollout.upgrade.change_reference)
        .with("override", &rollout.upgrade.terms.overrides)
        .with("waive", &rollout.upgrade.waive)
        .with("require_checks", rollout.upgrade.terms.require_checks)
        .with("reason", &rollout.upgrade.terms.reason)
        .on_rollout(rollout.id)
}
