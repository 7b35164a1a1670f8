//! Refreshes the record of a cluster from its vendor, on request or in the background.

use std::time::Duration;

use sqlx::PgConnection;

use super::{
    App, Error, Result, Reviewed,
    cluster_reads::{Reading, read_error},
    clusters::{self, lock},
    connections,
    labels::event,
    maintenance::{self, Windows},
    restore_review,
};
use crate::{
    domain::{Actor, Caller, Cluster, Fault, Lost, Name, NewEvent, Status, Time, VendorError, may},
    store,
    vendors::{Vendor, as_background_work, with_call_group},
};

/// What a refresh does if the cluster has been deleted and recreated.
#[derive(PartialEq)]
pub enum Recreated {
    Accept,
    Report,
}

/// Reads the cluster from its vendor.
pub async fn refresh_cluster(
    app: &App,
    caller: &Caller<may::Operate>,
    name: &Name,
    recreated: Recreated,
) -> Result<Cluster> {
    let known = clusters::find(app, caller, name).await?;
    let (vendor, _permit) = connections::vendor_for_request(app, &known.account).await?;
    review_if_idle(app, &*vendor, &known).await?;
    let at = store::now(&app.db).await?;
    let reading = read(app, &*vendor, &known, (Windows::Fresh, at), true).await?;

    let mut tx = app.db.begin().await?;
    let mut cluster = lock(&mut tx, known.id).await?;
    let reading = match reading {
        Ok(reading) => reading,
        Err(error) => {
            record_failed_read(&mut tx, &mut cluster, &error, at).await?;
            tx.commit().await?;
            return Err(read_error(error));
        }
    };
    if recreated == Recreated::Report && reading.observed.identity != cluster.observed.identity {
        record_replacement(&mut tx, &mut cluster, at).await?;
        tx.commit().await?;
        return Ok(cluster);
    }
    let (old_identity, observed) = (cluster.observed.identity.clone(), reading.observed.clone());
    if let Err(error) = reading.record(app, &mut tx, &mut cluster, at).await {
        tx.rollback().await?;
        return Err(clusters::duplicate_or(app, error, &known.vendor, &observed).await);
    }
    if cluster.observed.identity != old_identity {
        store::events::record(&mut tx, event("replaced", &caller.actor, &cluster)).await?;
    }
    tx.commit().await?;
    Ok(cluster)
}

/// Refreshes a cluster for the background job. There is no caller to report a failed read to,
/// so it is stored on the cluster's record.
pub async fn refresh_in_background(app: &App, known: &Cluster) -> Result<()> {
    // Record the attempt first. Otherwise a cluster whose read always fails would stay the
    // stalest, and keep the others from being refreshed.
    let (at, account) = store::refreshes::record_attempt(&app.db, known.id).await?;
    let Some(account) = account else { return Ok(()) };
    let reading = match connections::vendor_as_of(app, &known.account, account.updated_at).await {
        Ok(vendor) => {
            if as_background_work(review_if_idle(app, &*vendor, known)).await? {
                return Ok(());
            }
            let windows = Windows::NoOlderThan(Duration::from_hours(24));
            let reading = read(app, &*vendor, known, (windows, at), account.in_cluster_checks);
            as_background_work(with_call_group(reading)).await?
        }
        Err(Error::Vendor(error)) => Err(error),
        Err(error) => return Err(error),
    };

    // Nearly every refresh finds nothing new, and then needs no transaction.
    if let Ok(reading) = &reading {
        let db = &mut *app.db.acquire().await?;
        if reading.changes_nothing(db, known).await? {
            return Ok(store::clusters::record_unchanged_read(db, known, at).await?);
        }
    }
    let mut tx = app.db.begin().await?;
    // A pass or a request may have stored a read while this one waited for the rate limit or
    // the vendor. Start times do not tell which of the two saw the later state, and storing
    // this one could put an old state back. So it is dropped if any other has been stored.
    let locked = store::clusters::lock(&mut tx, known.id).await?;
    let Some(mut cluster) = locked.filter(|it| it.observed_at == known.observed_at) else {
        return Ok(());
    };
    match reading {
        Ok(reading) if reading.observed.identity == cluster.observed.identity => {
            reading.record(app, &mut tx, &mut cluster, at).await?;
        }
        Ok(_) => record_replacement(&mut tx, &mut cluster, at).await?,
        Err(error) => record_failed_read(&mut tx, &mut cluster, &error, at).await?,
    }
    Ok(tx.commit().await?)
}

/// Reads the cluster from its vendor, and then from inside. A caller that knows that the account
/// forbids the latter saves a query. The vendor's error is the inner one, because a refresh records it.
async fn read(
    app: &App,
    vendor: &dyn Vendor,
    known: &Cluster,
    (windows, at): (Windows, Time),
    may_look_inside: bool,
) -> Result<Result<Reading, VendorError>> {
    let mut reading = Reading::take(vendor, &known.vendor_ref).await;
    if let Ok(reading) = &mut reading {
        let is_same_cluster = reading.observed.identity == known.observed.identity;
        let recorded = known.maintenance.as_ref().filter(|_| is_same_cluster);
        reading.maintenance =
            maintenance::read(vendor, &known.vendor_ref, recorded, (windows, at)).await;
        if may_look_inside {
            Box::pin(reading.look_inside(app, vendor, known, at)).await?;
        }
    }
    Ok(reading)
}

/// Runs a pending restore review, unless the cluster has a live upgrade, which runs its own.
/// Returns whether the review finished, in which case it has also stored a fresh read.
async fn review_if_idle(app: &App, vendor: &dyn Vendor, cluster: &Cluster) -> Result<bool> {
    let Some(pending) = cluster.unreviewed.as_ref().filter(|_| cluster.live_upgrade.is_none())
    else {
        return Ok(false);
    };
    let now = store::now(&app.db).await?;
    match with_call_group(restore_review::review(app, vendor, cluster, pending, now)).await {
        // The cluster stays unreviewed, and the caller's own read reports the vendor's error.
        Err(Error::Vendor(_)) => Ok(false),
        reviewed => Ok(matches!(reviewed?, Reviewed::Finished { .. })),
    }
}

async fn record_failed_read(
    tx: &mut PgConnection,
    cluster: &mut Cluster,
    error: &VendorError,
    at: Time,
) -> sqlx::Result<()> {
    let how = match error.fault {
        Fault::NotFound => Status::Gone,
        // Throttling or a busy vendor says nothing about the cluster's state.
        Fault::Throttled | Fault::Busy => return Ok(()),
        _ => Status::Unreachable,
    };
    record_loss(tx, cluster, Lost { how, message: error.to_string(), since: at }).await
}

async fn record_replacement(
    tx: &mut PgConnection,
    cluster: &mut Cluster,
    at: Time,
) -> sqlx::Result<()> {
    let message = Error::ClusterReplaced.to_string();
    record_loss(tx, cluster, Lost { how: Status::Replaced, message, since: at }).await
}

async fn record_loss(
    tx: &mut PgConnection,
    cluster: &mut Cluster,
    mut lost: Lost,
) -> sqlx::Result<()> {
    // A read that began later has succeeded meanwhile, so this failure is out of date.
    if lost.since < cluster.observed_at {
        return Ok(());
    }
    if cluster.status() != lost.how {
        let message =
            format!("Cluster {} is marked as {}. {}", cluster.name, lost.how, lost.message);
        let event =
            NewEvent::new("cluster.lost", &Actor::system(), message).with("status", lost.how);
        store::events::record(tx, event.on_cluster(cluster.id)).await?;
    }
    lost.since = cluster.lost.as_ref().map_or(lost.since, |earlier| earlier.since);
    cluster.lost = Some(lost);
    store::clusters::save(tx, cluster).await
}
