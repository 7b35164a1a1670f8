//! The two kinds of job that complete a stored plan. Each account's survey job plans that account's
//! members, one batch in each pass. The plan's own job then computes its hash and forecast, and
//! gives it to a rollout that is waiting for it.
//!
//! Neither checks its lease before it commits. A frozen worker may wake and repeat what its
//! successor has done, but reading a vendor twice does no harm, and only the first result is
//! stored.

use std::{
    collections::{HashMap, hash_map::Entry},
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use sqlx::PgConnection;

use super::{
    advance::advance_and_wake,
    pins::Pinning,
    start::record_if_blocked,
    summaries,
    surveying::{self, CLUSTERS_AT_ONCE, PlanningContext, is_unreachable},
};
use crate::{
    app::{App, Error, Result},
    domain::{
        Actor, Candidate, Failure, Name, NewEvent, Outcome, PlanId, Rollout, StoredPlan, Time,
    },
    planner,
    store::{self, jobs::Subject},
};

/// Every worker may hold a batch in memory at once.
const BATCH: i64 = 32;
/// A pass starts no further member after this time, so that a new plan soon gets its share of the
/// account's rate limit.
const LONGEST_BATCH: Duration = Duration::from_secs(10);
/// How long a throttled member waits, if the vendor sent no `Retry-After`.
const MEMBER_PAUSE: Duration = Duration::from_secs(5);
/// How long the account's job waits after throttling or an outage. Reads fail quickly in an outage,
/// so without this pause a short one would mark most of the account's members as blocked.
const ACCOUNT_PAUSE: Duration = Duration::from_secs(2);

enum Surveyed {
    Planned,
    Unreachable,
    Throttled,
}

/// Returns when the account's next batch is due, or `None` if it has no member left to plan.
pub async fn survey_batch(app: &App, account: &Name) -> Result<Option<Time>> {
    let db = &app.db;
    let batch = store::plan_members::due(db, account, BATCH).await?;
    if batch.is_empty() {
        return Ok(store::plan_members::next_due(db, account).await?);
    }
    let mut plans = HashMap::new();
    for (id, _) in &batch {
        if let Entry::Vacant(entry) = plans.entry(*id) {
            entry.insert(store::plans::find(db, *id, None).await?);
        }
    }
    let pinnings: HashMap<_, _> = plans.keys().map(|id| (*id, Pinning::of_stored(*id))).collect();
    let (calendar, now) = (store::rules::calendar(db).await?, store::now(db).await?);

    let mut waiting = batch.iter().filter_map(|(id, member)| Some((plans[id].as_ref()?, member)));
    let (began, mut running) = (Instant::now(), FuturesUnordered::new());
    let (mut is_throttled, mut unreachable) = (false, 0);
    let must_pause = loop {
        let must_pause = is_throttled || unreachable >= CLUSTERS_AT_ONCE;
        if !must_pause && began.elapsed() < LONGEST_BATCH {
            for (plan, member) in waiting.by_ref().take(CLUSTERS_AT_ONCE - running.len()) {
                let age = (now - plan.created_at).to_std().unwrap_or_default();
                let asked_at = began.checked_sub(age).unwrap_or(began).into();
                let context = PlanningContext {
                    order: &plan.order.upgrade,
                    calendar: &calendar,
                    pinning: &pinnings[&plan.id],
                    now,
                    asked_at,
                };
                running.push(survey_member(app, plan.id, member, context));
            }
        }
        match running.next().await.transpose()? {
            Some(Surveyed::Planned) => {}
            Some(Surveyed::Unreachable) => unreachable += 1,
            Some(Surveyed::Throttled) => is_throttled = true,
            None => break must_pause,
        }
    };

    for id in plans.keys() {
        store::jobs::wake(&mut *db.acquire().await?, Subject::Plan(*id)).await?;
    }
    let pause = if must_pause { ACCOUNT_PAUSE } else { Duration::ZERO };
    Ok(Some(store::now(db).await? + pause))
}

async fn survey_member(
    app: &App,
    plan: PlanId,
    member: &Candidate,
    context: PlanningContext<'_>,
) -> Result<Surveyed> {
    match surveying::plan_member(app, member, context).await {
        Ok(member) => {
            store::plan_members::save_planned(&app.db, plan, &member).await?;
            Ok(if is_unreachable(&member) { Surveyed::Unreachable } else { Surveyed::Planned })
        }
        Err(Error::Vendor(throttled)) => {
            let delay = throttled.retry_after.unwrap_or(MEMBER_PAUSE);
            let why = format!("Account {}: {throttled}", member.cluster.account);
            store::plan_members::postpone(&app.db, plan, member, delay, &why).await?;
            Ok(Surveyed::Throttled)
        }
        Err(error) => Err(error),
    }
}

/// Finishes the plan if all of its members are planned. Returns whether its job can be removed.
pub async fn conclude_plan(app: &App, id: PlanId) -> Result<bool> {
    let unfinished = |plan: &StoredPlan| !plan.is_ready();
    let Some(plan) = store::plans::find(&app.db, id, None).await?.filter(unfinished) else {
        return Ok(true);
    };
    if !store::plan_members::are_all_planned(&app.db, id).await? {
        return Ok(false);
    }
    let summary = summaries::of_stored(app, &plan, None, plan.unmatched.len()).await?;
    let hash = summary.hash.clone();

    let mut tx = app.db.begin().await?;
    let mut waiting = None;
    if let Some(rollout) = plan.rollout {
        store::locks::fleet_shared(&mut tx).await?;
        waiting = Some(store::rollouts::lock(&mut tx, rollout).await?);
    }
    // The summary was computed without a lock. Meanwhile another worker may have finished the
    // plan, or a request deleted it, so check again. The rollout was locked first because it
    // comes before the plan in the lock order.
    let Some(mut plan) = store::plans::lock(&mut tx, id).await?.filter(unfinished) else {
        return Ok(true);
    };
    let now = store::now(&mut *tx).await?;
    plan.mark_ready(summary, now);
    store::plans::save_summary(&mut tx, &plan).await?;
    store::signals::wait_is_over(&mut tx, id.0).await?;
    // The rollout is still live, since cancelling it would have deleted the plan.
    if let Some(rollout) = waiting {
        give_plan_to_rollout(&mut tx, &plan, hash, &rollout, now).await?;
    }
    tx.commit().await?;
    Ok(true)
}

async fn give_plan_to_rollout(
    tx: &mut PgConnection,
    plan: &StoredPlan,
    hash: String,
    before: &Rollout,
    now: Time,
) -> sqlx::Result<()> {
    let (mut rollout, system) = (before.clone(), Actor::system());
    let reviewed = plan.expected_hash.as_deref();
    if let Some(stale) = reviewed.and_then(|reviewed| planner::stale_plan(reviewed, &hash)) {
        while store::members::cancel_pending(tx, rollout.id).await? {}
        rollout.finish(Outcome::Failed, Some(Failure::of_blockers(&[stale])), now);
        return advance_and_wake(tx, before, &mut rollout).await;
    }

    let blocked = store::member_copies::copy_results(tx, rollout.id, plan.id).await?;
    rollout.plan_hash = if rollout.plan == Some(plan.id) {
        hash
    } else {
        planner::amended_hash(&rollout.plan_hash, hash)
    };
    let event = NewEvent::new("rollout.planned", &system, "Every member has been planned");
    store::events::record(tx, event.with("plan_hash", &rollout.plan_hash).on_rollout(rollout.id))
        .await?;
    for name in blocked {
        let member = store::members::named(&mut *tx, rollout.id, &name).await?;
        record_if_blocked(tx, rollout.id, &member.ok_or(sqlx::Error::RowNotFound)?).await?;
    }
    advance_and_wake(tx, before, &mut rollout).await
}
