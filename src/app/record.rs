//! Changes that both people and the engine make, with everything that must commit beside them.

use sqlx::PgConnection;

use crate::{
    domain::{Actor, Cluster, History, NewEvent, Observation, Time, Upgrade},
    store,
};

/// Stores a locked cluster with its drift worked out afresh, and with `seen` unless a later
/// observation is there already.
pub async fn record_observation(
    tx: &mut PgConnection,
    cluster: &mut Cluster,
    seen: Option<(Observation, Time)>,
) -> sqlx::Result<()> {
    if let Some((observed, at)) = seen.filter(|(_, at)| *at >= cluster.observed_at) {
        (cluster.observed, cluster.observed_at) = (observed, at);
    }
    let history = history_of(tx, cluster).await?;
    // Noted now, because a vendor forgets the operations that show it.
    for attempt in
        history.0.iter().filter(|it| !it.succeeded && it.is_superseded(&cluster.observed))
    {
        store::intents::supersede(tx, attempt).await?;
    }
    cluster.work_out_drift(&history);
    store::clusters::save(tx, cluster).await
}

pub(super) async fn history_of(db: &mut PgConnection, cluster: &Cluster) -> sqlx::Result<History> {
    store::intents::history(db, &cluster.vendor, &cluster.observed.identity).await
}

/// Stores a locked upgrade's change with its events. An upgrade that has ended loses its job.
pub async fn record_upgrade(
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
        store::jobs::remove(tx, after.id).await?;
    }
    if after.is_at_rest() {
        store::signals::upgrade_is_at_rest(tx, after.id).await?;
    }
    Ok(())
}
