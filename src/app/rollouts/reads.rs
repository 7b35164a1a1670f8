//! Reads stored rollouts, with their counts of members.

use std::{collections::BTreeMap, time::Duration};

use sqlx::PgConnection;

use super::launch::await_members;
use crate::{
    app::{App, Error, Result, waiting},
    domain::{
        Caller, ClusterId, Member, Name, Protection, Rollout, RolloutId, RolloutWithCounts,
        Selector, Upgrade, may,
    },
    store,
};

/// How many members a report holds in memory at once, however large the rollout.
const REPORTED_AT_ONCE: i64 = 100;

/// Finds a rollout, once it has all of its members. It is reported as not found unless the caller can
/// see one of them.
pub(in crate::app) async fn find<P>(
    app: &App,
    caller: &Caller<P>,
    id: RolloutId,
) -> Result<Rollout> {
    await_members(app, id).await?;
    find_at_once(app, caller, id).await
}

async fn find_at_once<P>(app: &App, caller: &Caller<P>, id: RolloutId) -> Result<Rollout> {
    let rollout = store::rollouts::find(&app.db, id, caller.selector.as_ref()).await?;
    rollout.ok_or(Error::NotFound("rollout"))
}

/// Returns as soon as the rollout has ended or needs an operator, or else after `timeout`.
pub async fn await_rollout(
    app: &App,
    caller: &Caller<may::Read>,
    id: RolloutId,
    timeout: Duration,
) -> Result<RolloutWithCounts> {
    // Without a selector, the counts do not depend on how many members have been copied.
    if caller.selector.is_some() {
        await_members(app, id).await?;
    }
    let rollout = waiting::long_poll(
        app,
        id.0,
        timeout,
        || find_at_once(app, caller, id),
        Rollout::is_done_or_needs_operator,
    )
    .await?;
    as_seen_by(app, rollout, caller).await
}

/// The next members of a report, each with its upgrades, oldest first. Empty after the last.
pub async fn report_page(
    app: &App,
    caller: &Caller<may::Read>,
    id: RolloutId,
    after: Option<&Name>,
) -> Result<Vec<(Member, Vec<Upgrade>)>> {
    let (all, within) = (Default::default(), caller.selector.as_ref());
    let db = &mut *app.lists.acquire().await?;
    let members =
        store::members::page(&mut *db, id, &all, within, after, Some(REPORTED_AT_ONCE)).await?;
    let clusters: Vec<_> = members.iter().map(|it| it.cluster_id).collect();
    let mut upgrades: BTreeMap<ClusterId, Vec<_>> = BTreeMap::new();
    for upgrade in store::upgrades::during(db, id, &clusters).await? {
        upgrades.entry(upgrade.cluster_id).or_default().push(upgrade);
    }
    let with_upgrades = |member: Member| {
        let own = upgrades.remove(&member.cluster_id).unwrap_or_default();
        (member, own)
    };
    Ok(members.into_iter().map(with_upgrades).collect())
}

pub(super) async fn as_seen_by<P>(
    app: &App,
    rollout: Rollout,
    caller: &Caller<P>,
) -> Result<RolloutWithCounts> {
    with_counts(&mut *app.lists.acquire().await?, rollout, caller.selector.as_ref()).await
}

/// The rollout with its counts of members. A request that changes a rollout reads this before it
/// commits, because a read that failed afterwards would report an error for a change that was made.
pub(super) async fn with_counts(
    db: &mut PgConnection,
    rollout: Rollout,
    within: Option<&Selector>,
) -> Result<RolloutWithCounts> {
    all_with_counts(db, vec![rollout], within).await?.pop().ok_or(Error::NotFound("rollout"))
}

pub(in crate::app) async fn all_with_counts(
    db: &mut PgConnection,
    rollouts: Vec<Rollout>,
    within: Option<&Selector>,
) -> Result<Vec<RolloutWithCounts>> {
    fn of<T>(rollout: &Rollout, rows: &mut Vec<(RolloutId, T)>) -> Vec<T> {
        rows.extract_if(.., |(id, _)| *id == rollout.id).map(|(_, row)| row).collect()
    }
    let ids: Vec<_> = rollouts.iter().map(|rollout| rollout.id.0).collect();
    let mut counts = store::member_counts::by_state(&mut *db, &ids, within).await?;
    let mut unmatched = store::rollouts::unmatched(&mut *db, &ids, within).await?;
    let mut protected = protected_stages(db, &rollouts).await?;

    let mut counted = Vec::new();
    for mut rollout in rollouts {
        let has_hidden_members = match within {
            Some(within) => !store::members::are_all_within(&mut *db, rollout.id, within).await?,
            None => false,
        };
        if let Some(error) = rollout.error.as_mut().filter(|_| has_hidden_members)
            && let Some(message) = Rollout::error_without_members(&error.code)
        {
            error.message = message;
        }
        let (counts, unmatched) = (of(&rollout, &mut counts), of(&rollout, &mut unmatched));
        let protected_stages = of(&rollout, &mut protected);
        counted.push(RolloutWithCounts {
            rollout,
            counts,
            unmatched,
            protected_stages,
            has_hidden_members,
        });
    }
    Ok(counted)
}

async fn protected_stages(
    db: &mut PgConnection,
    rollouts: &[Rollout],
) -> sqlx::Result<Vec<(RolloutId, usize)>> {
    let live: Vec<_> = rollouts.iter().filter(|it| !it.is_done()).map(|it| it.id.0).collect();
    if live.is_empty() {
        return Ok(Vec::new());
    }
    let protections = store::rules::page::<Protection>(&mut *db, None, i64::MAX).await?;
    match protections.into_iter().map(|it| it.rule.selector).reduce(Selector::or) {
        Some(protected) => store::members::stages_matching(db, &live, &protected).await,
        None => Ok(Vec::new()),
    }
}
