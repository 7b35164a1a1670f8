//! Creating, reading and deleting rules: the calendar (freezes, windows, protections and version
//! blocks) and policies. A change to the calendar also applies to upgrades and rollouts that have
//! already been accepted.

use sqlx::PgConnection;

use super::{App, Error, Result, ensure_revision, waiting};
use crate::{
    domain::{Actor, Caller, Name, NewEvent, Rule, Run, Saved, may},
    store,
};

/// A rule, and how many of the caller's clusters it matches now.
pub type Matched<R> = (Saved<R>, i64);

/// Creates or replaces a calendar rule. Once this returns, no step that it forbids is started.
///
/// A worker may have read the old rules and be about to commit an intent. Before that commit it
/// takes the calendar lock in shared mode and reads the rules again. This function takes the
/// same lock exclusively, so either the worker sees the new rule, or its intent commits first.
/// In that case its write still goes out, and the response waits up to a second for it.
pub async fn put<R: Rule>(
    app: &App,
    caller: &Caller<may::Administer>,
    name: &Name,
    rule: R,
    revision: Option<i64>,
) -> Result<Matched<R>> {
    put_as(app, caller, name, rule, revision).await
}

/// Like `put`, for a rule that can only forbid steps, and that a responder may therefore create.
pub async fn restrain<R: Rule>(
    app: &App,
    caller: &Caller<may::Restrain>,
    name: &Name,
    rule: R,
    revision: Option<i64>,
) -> Result<Matched<R>> {
    if let Some(within) = caller.selector.as_ref().filter(|it| !rule.selector().is_within(it)) {
        return Err(Error::RuleBeyondSelector(within.clone()));
    }
    put_as(app, caller, name, rule, revision).await
}

async fn put_as<R: Rule, P>(
    app: &App,
    caller: &Caller<P>,
    name: &Name,
    rule: R,
    revision: Option<i64>,
) -> Result<Matched<R>> {
    // Every worker that is about to write waits for the lock, so the fleet is counted first.
    let selectors = [rule.selector()];
    let matches = store::inventory::matching(&app.db, &selectors, caller.selector.as_ref()).await?;
    let mut tx = app.db.begin().await?;
    store::locks::calendar(&mut tx).await?;
    let old = lock::<R>(&mut tx, name, revision).await?;
    if !caller.is_admin && old.as_ref().is_some_and(|old| !are_alike(old, &rule)) {
        return Err(Error::WouldReplace(R::KIND));
    }
    let saved = save(&mut tx, name, &rule, old.is_some(), &caller.actor).await?;
    store::jobs::wake_held(&mut tx, None).await?;
    let now = store::now(&mut *tx).await?;
    tx.commit().await?;
    waiting::wait_for_writes_in_flight(app, now).await;
    Ok((saved, matches.into_iter().sum()))
}

pub async fn find<R: Rule>(
    app: &App,
    caller: &Caller<may::Read>,
    name: &Name,
) -> Result<Matched<R>> {
    let saved = store::rules::find(&app.db, name).await?.ok_or(Error::NotFound(R::KIND))?;
    with_matches(&mut *app.db.acquire().await?, caller, saved).await
}

pub async fn delete<R: Rule>(
    app: &App,
    caller: &Caller<may::Administer>,
    name: &Name,
    revision: Option<i64>,
) -> Result<()> {
    let mut tx = app.db.begin().await?;
    // Deleting a rule can forbid a step too: without this window, the cluster's other windows
    // may all be closed. So it takes the same lock as creating one.
    store::locks::calendar(&mut tx).await?;
    let old = store::rules::lock::<R>(&mut tx, name).await?.ok_or(Error::NotFound(R::KIND))?;
    ensure_revision(revision, old.revision)?;
    remove(&mut tx, &old, &caller.actor).await?;
    store::jobs::wake_held(&mut tx, None).await?;
    let now = store::now(&mut *tx).await?;
    tx.commit().await?;
    waiting::wait_for_writes_in_flight(app, now).await;
    Ok(())
}

pub(super) async fn with_matches<R: Rule, P>(
    db: &mut PgConnection,
    caller: &Caller<P>,
    mut saved: Saved<R>,
) -> Result<Matched<R>> {
    hide_foreign_run(db, caller, &mut saved.rule).await?;
    let selectors = [saved.rule.selector()];
    let counts = store::inventory::matching(db, &selectors, caller.selector.as_ref()).await?;
    Ok((saved, counts.into_iter().sum()))
}

/// A caller with a selector sees a policy's last run only if it can see that run's rollout.
pub(super) async fn hide_foreign_run<P>(
    db: &mut PgConnection,
    caller: &Caller<P>,
    rule: &mut impl Rule,
) -> sqlx::Result<()> {
    let (Some(within), Some(last_run)) = (&caller.selector, rule.last_run()) else {
        return Ok(());
    };
    if let Some(Run { rollout: Ok(id), .. }) = last_run
        && store::rollouts::find(db, *id, Some(within)).await?.is_some()
    {
        return Ok(());
    }
    *last_run = None;
    Ok(())
}

/// Locks and returns the rule that a `PUT` replaces. If `If-Match` names a revision, the rule has
/// to exist at that revision.
pub(super) async fn lock<R: Rule>(
    tx: &mut PgConnection,
    name: &Name,
    revision: Option<i64>,
) -> Result<Option<R>> {
    let old = store::rules::lock::<R>(tx, name).await?;
    ensure_revision(revision, old.as_ref().map_or(super::ABSENT, |it| it.revision))?;
    Ok(old.map(|it| it.rule))
}

pub(super) async fn save<R: Rule>(
    tx: &mut PgConnection,
    name: &Name,
    rule: &R,
    replaces: bool,
    actor: &Actor,
) -> Result<Saved<R>> {
    let verb = if replaces { "updated" } else { "created" };
    store::events::record(tx, event(verb, name, rule, actor)).await?;
    Ok(store::rules::put(tx, name, rule, actor).await?)
}

pub(super) async fn remove<R: Rule>(
    tx: &mut PgConnection,
    old: &Saved<R>,
    actor: &Actor,
) -> Result<()> {
    store::rules::delete(tx, old.id).await?;
    Ok(store::events::record(tx, event("deleted", &old.name, &old.rule, actor)).await?)
}

pub(super) fn are_alike<R: Rule>(one: &R, other: &R) -> bool {
    serde_json::json!(one) == serde_json::json!(other)
}

fn event<R: Rule>(verb: &str, name: &Name, rule: &R, actor: &Actor) -> NewEvent {
    let message = format!("The {} {name} was {verb}", R::KIND.replace('_', " "));
    NewEvent::new(format!("{}.{verb}", R::KIND), actor, message)
        .with("name", name)
        .with("rule", rule)
}
