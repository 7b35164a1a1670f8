//! Creating, reading and deleting rollout plans.

use std::time::Duration;

use sqlx::PgConnection;
use tokio::time::Instant;

use super::{
    new_plan::NewPlan,
    selection::{self, MemberSelection},
    summaries, surveying,
};
use crate::{
    app::{
        App, Error, IdempotencyKey, Result,
        idempotency::{self, Creation, Once},
        waiting,
    },
    domain::{
        Caller, Name, PlanId, PlanProgress, PlanSummary, RolloutOrder, RolloutPlan, Selector,
        StoredPlan, may,
    },
    store::{self, plan_members::Progress},
};

/// How many unfinished plans one caller may have. Even a viewer may plan, and every plan uses the
/// vendors' quotas.
const MOST_UNFINISHED: i64 = 200;

/// A dry run that has to end by `deadline`. It stores nothing and sends no write to any vendor.
pub async fn plan_rollout(
    app: &App,
    caller: &Caller<may::Plan>,
    order: RolloutOrder,
    deadline: Instant,
) -> Result<RolloutPlan> {
    let MemberSelection { order, mut members, unmatched } =
        selection::choose_members(app, order, caller.selector.as_ref())
            .await?
            .with_records(app)
            .await?;
    surveying::plan_members_until(app, deadline, &order.upgrade, &Default::default(), &mut members)
        .await?;
    match summaries::of_members(app, &order, &members, unmatched.len()).await? {
        Some(PlanSummary { hash, stages, warnings, forecast }) => {
            Ok(RolloutPlan { order, hash, members, unmatched, stages, warnings, forecast })
        }
        None => Err(Error::PlanOutlastsRequest {
            planned: members.iter().filter(|it| !it.is_unplanned()).count(),
            total: members.len(),
        }),
    }
}

/// Stores a plan with its members, and leaves planning them to the workers. Unless `is_named`,
/// the rollout's name is the plan's id, which the request that starts it can replace.
pub async fn create_plan(
    app: &App,
    caller: &Caller<may::Plan>,
    order: RolloutOrder,
    is_named: bool,
    key: Option<&IdempotencyKey>,
) -> Result<PlanProgress> {
    let creation = Creation { actor: &caller.actor, key };
    let create = async {
        if store::plans::count_unfinished(&app.db, &caller.actor).await? >= MOST_UNFINISHED {
            return Err(Error::TooManyPlans(MOST_UNFINISHED));
        }
        let choice = selection::choose_members(app, order, caller.selector.as_ref()).await?;
        let unmatched = choice.unmatched.iter().map(|(_, name)| name.clone()).collect();
        let total = choice.members.len() as u32;
        let mut new = NewPlan::of_choice(choice, &caller.actor, store::now(&app.db).await?);
        let id = new.plan.id.to_string();
        if !is_named {
            new.plan.order.name = Name::from_any(&id, "");
        }

        let mut tx = idempotency::begin_creating(app, creation, &id).await?;
        new.store(&mut tx).await?;
        new.queue(&mut tx).await?;
        tx.commit().await?;
        Ok(PlanProgress {
            plan: new.plan,
            planned: 0,
            total,
            wait: None,
            unmatched,
            has_hidden_members: false,
        })
    };
    match idempotency::create_once(app, creation, create).await? {
        Once::Created(progress) => Ok(progress),
        Once::Replayed(id) => progress_of(app, stored_plan(app, caller, id).await?, caller).await,
    }
}

/// Returns as soon as the plan is ready, or else after `timeout`.
pub async fn await_plan(
    app: &App,
    caller: &Caller<may::Read>,
    id: PlanId,
    timeout: Duration,
) -> Result<PlanProgress> {
    let read = || stored_plan(app, caller, id);
    let plan = waiting::long_poll(app, id.0, timeout, read, StoredPlan::is_ready).await?;
    progress_of(app, plan, caller).await
}

/// Stops a plan that is being made, or withdraws one that is ready.
pub async fn delete_plan(app: &App, caller: &Caller<may::Plan>, id: PlanId) -> Result<()> {
    let plan = stored_plan(app, caller, id).await?;
    if plan.requested_by != caller.actor && !caller.is_admin {
        return Err(Error::PlanOfAnother);
    }
    let mut tx = app.db.begin().await?;
    lock_unstarted(&mut tx, id).await?;
    store::plans::delete(&mut tx, id).await?;
    Ok(tx.commit().await?)
}

pub(in crate::app) async fn stored_plan<P>(
    app: &App,
    caller: &Caller<P>,
    id: PlanId,
) -> Result<StoredPlan> {
    let plan = store::plans::find(&app.db, id, caller.selector.as_ref()).await?;
    plan.ok_or(Error::NotFound("rollout plan"))
}

async fn progress_of<P>(
    app: &App,
    mut plan: StoredPlan,
    caller: &Caller<P>,
) -> Result<PlanProgress> {
    let within = caller.selector.as_ref();
    let progress = match (&plan.summary, within) {
        (Some(summary), None) => {
            let total = summary.stages.iter().map(|it| it.members as i64).sum();
            Progress { planned: total, total, is_partial: false, wait: None }
        }
        _ => store::plan_members::progress(&app.lists, plan.id, within).await?,
    };
    let unmatched = store::clusters::names(&app.db, &plan.unmatched, within).await?;
    // The stored summary counts and names clusters outside this caller's selector, so compute
    // one from those that the caller may see.
    let is_partial = progress.is_partial || unmatched.len() < plan.unmatched.len();
    if let Some(whole) = plan.summary.take_if(|_| is_partial) {
        let part = summaries::of_stored(app, &plan, within, unmatched.len()).await?;
        plan.summary = Some(PlanSummary { hash: whole.hash, ..part });
    }
    if within.is_some() && !plan.order.upgrade.chosen.is_empty() {
        plan.order.upgrade.chosen = visible_among(app, &plan.order.upgrade.chosen, within).await?;
    }
    Ok(PlanProgress {
        plan,
        planned: progress.planned as u32,
        total: progress.total as u32,
        wait: progress.wait,
        has_hidden_members: progress.is_partial,
        unmatched,
    })
}

/// Never returns an empty list, with which a copy of the plan's request would cover its whole selector.
async fn visible_among(app: &App, names: &[Name], within: Option<&Selector>) -> Result<Vec<Name>> {
    let mut visible = Vec::new();
    store::cluster_list::for_each_labelled(&app.lists, [within, None], names, |it| {
        visible.push(it.name)
    })
    .await?;
    if visible.is_empty() { Err(Error::NotFound("rollout plan")) } else { Ok(visible) }
}

pub(super) async fn lock_unstarted(tx: &mut PgConnection, id: PlanId) -> Result<()> {
    let plan = store::plans::lock(tx, id).await?.ok_or(Error::NotFound("rollout plan"))?;
    match plan.rollout {
        Some(rollout) => Err(Error::PlanStarted(rollout)),
        None => Ok(()),
    }
}
