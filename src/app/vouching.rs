//! Vouching: an operator states something about a cluster that its vendor cannot show.

use sqlx::PgConnection;

use super::{
    App, Result,
    clusters::{self, ensure_idle, lock},
    record::record_observation,
};
use crate::{
    domain::{Caller, Cluster, Name, NewEvent, Reason, Ruling, Settlement, may},
    store::{self, jobs::Subject},
};

/// If a write may be pending, this records that none is. Otherwise it records that what was
/// half upgraded is fully upgraded. One call never does both, because an operator who has
/// checked the vendor's audit log has not necessarily checked the nodes.
pub async fn vouch(
    app: &App,
    caller: &Caller<may::Operate>,
    name: &Name,
    reason: &Reason,
) -> Result<Cluster> {
    let id = clusters::find(app, caller, name).await?.id;
    let mut tx = app.db.begin().await?;
    let mut cluster = lock(&mut tx, id).await?;
    let mut steps = Vec::new();
    let was_held = settle_pending_writes(&mut tx, &mut cluster, Ruling::Vouched).await?;
    if !was_held {
        ensure_idle(&cluster)?;
        let history = store::history::of(&mut *tx, &cluster).await?;
        for attempt in history.0.iter().filter(|it| !it.succeeded) {
            store::history::supersede(&mut tx, attempt).await?;
            steps.push(attempt.step.to_string());
        }
    }
    record_observation(app, &mut tx, &mut cluster, None).await?;
    let event =
        NewEvent::new("cluster.vouched", &caller.actor, format!("An operator vouched for {name}"))
            .on_cluster(id)
            .with("steps", steps)
            .with("nothing_pending", was_held)
            .with("reason", reason);
    store::events::record(&mut tx, event).await?;
    if let Some(upgrade) = cluster.live_upgrade {
        store::jobs::wake(&mut tx, Subject::Upgrade(upgrade)).await?;
    }
    tx.commit().await?;
    Ok(cluster)
}

/// Records an operator's statement that no write is pending on a locked cluster. The caller has to
/// store the cluster afterwards. Returns false if no write was in doubt.
pub(super) async fn settle_pending_writes(
    tx: &mut PgConnection,
    cluster: &mut Cluster,
    ruling: Ruling,
) -> sqlx::Result<bool> {
    let (history, observed) = (store::history::of(&mut *tx, cluster).await?, &cluster.observed);
    let mut was_held = false;
    for attempt in history.blocking_writes(observed) {
        let abandoned = attempt.write_status.abandoned.as_ref();
        let has_begun = abandoned.is_some_and(|it| it.has_visible_effect(&attempt.step, observed));
        let settlement = if has_begun { Settlement::Failed } else { Settlement::NotApplied };
        store::history::settle(tx, attempt, settlement).await?;
        was_held = true;
    }
    if let Some(review) = cluster.unreviewed.as_mut().filter(|it| it.ruling.is_none()) {
        (review.ruling, was_held) = (Some(ruling), true);
    }
    Ok(was_held)
}
