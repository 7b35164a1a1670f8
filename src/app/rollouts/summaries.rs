//! Computes a plan's summary, from members in memory or from stored ones.

use sqlx::PgConnection;

use crate::{
    app::App,
    domain::{Candidate, Forecast, PlanSummary, RolloutOrder, Selector, StoredPlan},
    planner::{Outset, Summarizer},
    store,
    vendors::PROFILES,
};

/// How many stored members are in memory at once.
const PAGE: i64 = 200;
/// How many members a stored plan's forecast lists as past support. The summary is part of every read
/// of the plan, so it must not grow with the fleet.
const MOST_PAST_SUPPORT: usize = 1000;

pub(super) async fn read_outset(db: &mut PgConnection) -> sqlx::Result<Outset> {
    Ok(Outset {
        calendar: store::rules::calendar(&mut *db).await?,
        measured: store::step_times::medians(&mut *db, &PROFILES.map(|it| it.name)).await?,
        now: store::now(db).await?,
    })
}

/// `None` while any member is unplanned.
pub(super) async fn of_members(
    app: &App,
    order: &RolloutOrder,
    members: &[Candidate],
    unmatched: usize,
) -> sqlx::Result<Option<PlanSummary>> {
    if members.iter().any(Candidate::is_unplanned) {
        return Ok(None);
    }
    let outset = read_outset(&mut *app.db.acquire().await?).await?;
    Ok(Some(of_planned(order, members, unmatched, outset).await))
}

pub(super) async fn of_planned(
    order: &RolloutOrder,
    members: &[Candidate],
    unmatched: usize,
    outset: Outset,
) -> PlanSummary {
    let mut summarizer = Summarizer::new(order.clone(), outset);
    for member in members {
        summarizer.add(member);
        tokio::task::coop::consume_budget().await;
    }
    finish(summarizer, unmatched).await
}

/// The plan's members must all have been planned.
pub(super) async fn of_stored(
    app: &App,
    plan: &StoredPlan,
    within: Option<&Selector>,
    unmatched: usize,
) -> sqlx::Result<PlanSummary> {
    // The connection is kept to the end, so that the small `lists` pool also limits how many
    // summaries are being made at once.
    let db = &mut *app.lists.acquire().await?;
    let mut summarizer = Summarizer::new(plan.order.clone(), read_outset(db).await?);
    let (all, mut after) = (Default::default(), None);
    loop {
        let mut page =
            store::plan_members::page(&mut *db, plan.id, &all, within, after.as_ref(), PAGE)
                .await?;
        page.iter().for_each(|member| summarizer.add(member));
        match page.pop() {
            Some(last) => after = Some(last.cluster.name),
            None => break,
        }
    }
    let mut summary = finish(summarizer, unmatched).await;
    let Forecast { past_support, more_past_support, .. } = &mut summary.forecast;
    *more_past_support = past_support.len().saturating_sub(MOST_PAST_SUPPORT);
    past_support.truncate(MOST_PAST_SUPPORT);
    Ok(summary)
}

/// The forecast can compute for seconds, which would hold up every task on this thread.
async fn finish(summarizer: Summarizer, unmatched: usize) -> PlanSummary {
    let finished = tokio::task::spawn_blocking(move || summarizer.finish(unmatched)).await;
    finished.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
