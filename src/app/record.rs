//! Changes that both people and the engine make, with everything that must commit beside them.

use std::time::Duration;

use sqlx::{PgConnection, PgExecutor};

use crate::{
    domain::{
        Actor, Change, Cluster, NewEvent, Observation, RecentResult, State, Time, Upgrade,
        text::listed,
    },
    store::{self, jobs::Subject},
    telemetry,
};

pub struct Seen {
    pub observed: Observation,
    /// From before the vendor was asked.
    pub at: Time,
    /// Whether a write of ours was under way, which explains whatever has changed.
    pub is_our_work: bool,
}

/// The result, confirmed within the `settle` time before a read at `at`, that the read does not show.
pub async fn contradicted(
    db: impl PgExecutor<'_>,
    (vendor, observed, at): (&str, &Observation, Time),
    settle: Duration,
) -> sqlx::Result<Option<RecentResult>> {
    let recent = store::history::recent(db, vendor, &observed.identity, at - settle).await?;
    Ok(recent.into_iter().find(|it| it.is_missing_from(observed)))
}

/// Stores a locked cluster with its drift and conditions worked out afresh, and with `seen` unless
/// that is stale or a later observation is there already.
pub async fn record_observation(
    tx: &mut PgConnection,
    cluster: &mut Cluster,
    seen: Option<Seen>,
    settle: Duration,
) -> sqlx::Result<()> {
    let (old_drift, mut events) = (cluster.drift, Vec::new());
    let mut seen = seen.filter(|seen| seen.at >= cluster.observed_at);
    if let Some(Seen { observed, at, .. }) =
        seen.as_ref().filter(|it| it.observed != cluster.observed)
        && contradicted(&mut *tx, (&cluster.vendor, observed, *at), settle).await?.is_some()
    {
        seen = None;
    }
    let is_news = seen.is_some();
    if let Some(seen) = seen {
        events = news(cluster, &seen);
        (cluster.observed, cluster.observed_at, cluster.lost) = (seen.observed, seen.at, None);
    }
    let (history, observed) = (store::history::of(&mut *tx, cluster).await?, &cluster.observed);
    // Noted now, because a vendor forgets the operations that show it.
    for attempt in history.0.iter().filter(|it| !it.succeeded && it.is_superseded(observed)) {
        // A roll that did not bring an unsettled write's result was someone else's.
        let unsettled = attempt.aftermath.unsettled.as_ref();
        if unsettled.is_none_or(|it| attempt.step.is_shown(&it.before, observed)) {
            store::history::supersede(tx, attempt).await?;
            store::history::confirm(tx, attempt.intent, observed).await?;
        }
    }
    cluster.work_out_drift(&history);
    if let Some(drift) = cluster.drift.filter(|drift| is_news && Some(*drift) != old_drift) {
        let message = format!("The drift of {} is now {drift}", cluster.name);
        let event = NewEvent::new("cluster.drift_changed", &Actor::system(), message);
        events.push(event.with("from", old_drift).with("to", drift));
    }
    for event in events {
        store::events::record(tx, event.on_cluster(cluster.id)).await?;
    }
    store::clusters::save(tx, cluster).await
}

fn news(cluster: &Cluster, seen: &Seen) -> Vec<NewEvent> {
    let (name, system) = (&cluster.name, Actor::system());
    if seen.observed.identity != cluster.observed.identity {
        return Vec::new();
    }
    let found = cluster.lost.as_ref().map(|lost| {
        NewEvent::new("cluster.found", &system, format!("Cluster {name} can be read again"))
            .with("was", lost.how)
    });
    let changes = Change::between(&cluster.observed, &seen.observed);
    let changed = (!changes.is_empty() && !seen.is_our_work).then(|| {
        let message = format!("Cluster {name} changed at the vendor: {}", listed(&changes));
        NewEvent::new("cluster.changed", &system, message).with("changes", &changes)
    });
    found.into_iter().chain(changed).collect()
}

/// For a cluster that this transaction has locked, and found idle.
pub(super) async fn record_new_upgrade(
    tx: &mut PgConnection,
    upgrade: &Upgrade,
    cluster: &Cluster,
) -> sqlx::Result<()> {
    store::upgrades::insert(&mut *tx, upgrade).await?;
    for event in NewEvent::of_creation(upgrade) {
        store::events::record(tx, event).await?;
    }
    if upgrade.is_done() {
        return Ok(());
    }
    let (subject, lane) = (Subject::Upgrade(upgrade.id), cluster.account.as_str());
    store::jobs::enqueue(tx, subject, lane, telemetry::traceparent()).await
}

/// Stores a locked upgrade's change, and lets the rollouts that its cluster is in know of it.
pub(super) async fn record_upgrade(
    tx: &mut PgConnection,
    before: &Upgrade,
    after: &Upgrade,
    actor: &Actor,
) -> sqlx::Result<()> {
    record_upgrade_alone(tx, before, after, actor).await?;
    tell_rollouts(tx, before, after).await
}

pub async fn tell_rollouts(
    tx: &mut PgConnection,
    before: &Upgrade,
    after: &Upgrade,
) -> sqlx::Result<()> {
    // To a rollout, a member that is queued is moving already.
    let has_only_begun = (before.state(), after.state()) == (State::Queued, State::Running);
    if has_only_begun || (before.state(), before.code()) == (after.state(), after.code()) {
        return Ok(());
    }
    store::jobs::wake_rollouts_of(tx, &[after.cluster_id]).await
}

/// Stores a locked upgrade's change with its events. An upgrade that has ended loses its job.
pub async fn record_upgrade_alone(
    tx: &mut PgConnection,
    before: &Upgrade,
    after: &Upgrade,
    actor: &Actor,
) -> sqlx::Result<()> {
    if before == after {
        return Ok(());
    }
    store::upgrades::save(tx, after).await?;
    for event in NewEvent::between(before, after, actor) {
        store::events::record(tx, event).await?;
    }
    if after.is_done() {
        store::jobs::remove(&mut *tx, Subject::Upgrade(after.id)).await?;
    }
    if after.is_at_rest() {
        store::signals::is_at_rest(tx, after.id.0).await?;
    }
    Ok(())
}
