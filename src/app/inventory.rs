//! Refreshes the records of clusters from their vendors, and counts them for the fleet summary.

use std::time::Duration;

use sqlx::PgConnection;

use super::{
    App, Error, Group, Result, Reviewed,
    clusters::{event, lock, read_error},
    record::{ClusterRead, record_observation},
};
use crate::{
    domain::{
        Actor, Caller, Cluster, Fault, Lost, Name, NewEvent, Observation, Selector, Status, Time,
        VendorError, VendorSupport, may,
    },
    store,
    vendors::{Vendor, as_background_work, with_call_group},
};

pub(super) struct Reading {
    pub observed: Observation,
    pub support: Option<VendorSupport>,
    /// False if the support dates could not be read, in which case the stored ones are kept.
    is_support_known: bool,
}

impl Reading {
    pub async fn take(vendor: &dyn Vendor, vendor_ref: &str) -> Result<Self, VendorError> {
        let observed = vendor.observe(vendor_ref).await?;
        // Upstream Kubernetes's support dates can stand in for the vendor's, so this call may fail.
        // Throttling is passed on, because a retry will get the dates.
        let support = match &observed.control_plane.version {
            Some(version) => match vendor.support(vendor_ref, version.minor()).await {
                Err(error) if error.fault == Fault::Throttled => return Err(error),
                dates => dates.ok(),
            },
            None => None,
        };
        Ok(Self { observed, is_support_known: support.is_some(), support: support.flatten() })
    }

    async fn record(
        self,
        tx: &mut PgConnection,
        cluster: &mut Cluster,
        at: Time,
        settle: Duration,
    ) -> sqlx::Result<()> {
        let is_our_work = match cluster.live_upgrade {
            Some(upgrade) => store::intents::open(&mut *tx, upgrade).await?.is_some(),
            None => false,
        };
        if self.is_support_known {
            cluster.vendor_support = self.support;
        }
        let seen = ClusterRead { observed: self.observed, at, is_our_work };
        record_observation(tx, cluster, Some(seen), settle).await
    }
}

impl App {
    /// Reads the cluster from its vendor. This is also how an operator accepts a recreated cluster.
    pub async fn refresh_cluster(
        &self,
        caller: &Caller<may::Operate>,
        name: &Name,
    ) -> Result<Cluster> {
        let known = self.cluster(caller, name).await?;
        let (vendor, _permit) = self.vendor_for_request(&known.account).await?;
        self.review_if_idle(&*vendor, &known).await?;
        let at = store::now(&self.db).await?;
        let reading = Reading::take(&*vendor, &known.vendor_ref).await;

        let mut tx = self.db.begin().await?;
        let mut cluster = lock(&mut tx, known.id).await?;
        let reading = match reading {
            Ok(reading) => reading,
            Err(error) => {
                record_failed_read(&mut tx, &mut cluster, &error, at).await?;
                tx.commit().await?;
                return Err(read_error(error));
            }
        };
        let (old_identity, observed) =
            (cluster.observed.identity.clone(), reading.observed.clone());
        if let Err(error) = reading.record(&mut tx, &mut cluster, at, self.settle).await {
            tx.rollback().await?;
            return Err(self.duplicate_or(error, &known.vendor, &observed).await);
        }
        if cluster.observed.identity != old_identity {
            store::events::record(&mut tx, event("replaced", &caller.actor, &cluster)).await?;
        }
        tx.commit().await?;
        Ok(cluster)
    }

    /// Refreshes a cluster for the background job. There is no caller to report a failed read to,
    /// so it is stored on the cluster's record.
    pub async fn refresh_in_background(&self, known: &Cluster) -> Result<()> {
        // Record the attempt first. Otherwise a cluster whose read always fails would stay the
        // stalest, and keep the others from being refreshed.
        let at = store::clusters::record_refresh_attempt(&self.db, known.id).await?;
        let reading = match self.vendor_of(&known.account).await {
            Ok(vendor) => {
                if as_background_work(self.review_if_idle(&*vendor, known)).await? {
                    return Ok(());
                }
                as_background_work(with_call_group(Reading::take(&*vendor, &known.vendor_ref)))
                    .await
            }
            Err(Error::Vendor(error)) => Err(error),
            Err(error) => return Err(error),
        };

        let mut tx = self.db.begin().await?;
        // A pass or a request may have stored a read while this one waited for the rate limit or
        // the vendor. Start times do not tell which of the two saw the later state, and storing
        // this one could put an old state back. So it is dropped if any other has been stored.
        let locked = store::clusters::lock(&mut tx, known.id).await?;
        let Some(mut cluster) = locked.filter(|it| it.observed_at == known.observed_at) else {
            return Ok(());
        };
        match reading {
            Ok(reading) if reading.observed.identity == cluster.observed.identity => {
                reading.record(&mut tx, &mut cluster, at, self.settle).await?;
            }
            Ok(_) => {
                let message = Error::ClusterReplaced.to_string();
                record_loss(
                    &mut tx,
                    &mut cluster,
                    Lost { how: Status::Replaced, message, since: at },
                )
                .await?;
            }
            Err(error) => record_failed_read(&mut tx, &mut cluster, &error, at).await?,
        }
        Ok(tx.commit().await?)
    }

    /// Runs a pending restore review, unless the cluster has a live upgrade, which runs its own.
    /// Returns whether the review finished, in which case it has also stored a fresh read.
    async fn review_if_idle(&self, vendor: &dyn Vendor, cluster: &Cluster) -> Result<bool> {
        let Some(pending) = cluster.unreviewed.as_ref().filter(|_| cluster.live_upgrade.is_none())
        else {
            return Ok(false);
        };
        let now = store::now(&self.db).await?;
        match with_call_group(self.review(vendor, cluster, pending, now)).await {
            // The cluster stays unreviewed, and the caller's own read reports the vendor's error.
            Err(Error::Vendor(_)) => Ok(false),
            reviewed => Ok(matches!(reviewed?, Reviewed::Finished { .. })),
        }
    }

    pub async fn summary(
        &self,
        caller: &Caller<may::Read>,
        selector: Option<&Selector>,
    ) -> Result<Vec<Group>> {
        Ok(store::inventory::groups(&self.lists, selector, caller.selector.as_ref()).await?)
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
