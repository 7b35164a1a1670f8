//! Reads a registered cluster from its vendor, for a request or a refresh.

use sqlx::PgConnection;

use super::{
    App, Error, Result, labels, readiness,
    record::{ClusterRead, find_missing_result, record_observation},
};
use crate::{
    checks::{ClusterClient, ReadError},
    domain::{
        Actor, Cluster, Fault, Maintenance, NodeCensus, Observation, Request, Survey, Time,
        VendorError, VendorSupport, VendorTags,
    },
    store, telemetry,
    vendors::Vendor,
};

/// A cluster's state, with its vendor's support dates.
pub(super) struct Reading {
    pub observed: Observation,
    /// `None` if the vendor has no tags, or they cannot be read.
    pub tags: Option<VendorTags>,
    pub support: Option<VendorSupport>,
    /// False if the support dates could not be read, in which case the stored ones are kept.
    is_support_known: bool,
    outside_nodes: Option<NodeCensus>,
    pub maintenance: Option<Maintenance>,
}

impl Reading {
    pub async fn take(vendor: &dyn Vendor, vendor_ref: &str) -> Result<Self, VendorError> {
        let (observed, tags) = vendor.observe_with_tags(vendor_ref).await?;
        for it in &observed.not_understood {
            telemetry::metrics::not_understood(vendor.profile().name, it.kind, 1);
        }
        // Upstream Kubernetes's support dates can stand in for the vendor's, so this call may fail.
        // Throttling is passed on, because a retry will get the dates.
        let support = match &observed.control_plane.version {
            Some(version) => match vendor.support(vendor_ref, version.minor()).await {
                Err(error) if error.fault == Fault::Throttled => return Err(error),
                dates => dates.ok(),
            },
            None => None,
        };
        Ok(Self {
            observed,
            tags,
            is_support_known: support.is_some(),
            support: support.flatten(),
            outside_nodes: None,
            maintenance: None,
        })
    }

    /// Adds the nodes outside the pools, if the account lets Kratchet look inside the cluster.
    pub async fn look_inside(
        &mut self,
        app: &App,
        vendor: &dyn Vendor,
        known: &Cluster,
        at: Time,
    ) -> Result<()> {
        let mut cluster = Cluster { observed: self.observed.clone(), ..known.clone() };
        // The nodes of a cluster that was deleted say nothing of the one that has its name now.
        cluster.outside_nodes.take_if(|_| self.observed.identity != known.observed.identity);
        let client = readiness::cluster_client(app, vendor, &cluster).await?;
        self.outside_nodes = census_for_record(client, &cluster, at).await?;
        Ok(())
    }

    /// Whether `record` would leave all of `known` as it is, except the time of its last read.
    pub async fn changes_nothing(
        &self,
        db: &mut PgConnection,
        known: &Cluster,
    ) -> sqlx::Result<bool> {
        let Self { observed, tags, support, is_support_known, outside_nodes, maintenance } = self;
        let is_same = *observed == known.observed
            && (tags.is_none() || *tags == known.tags.at_vendor)
            && (!is_support_known || *support == known.vendor_support)
            && (outside_nodes, maintenance) == (&known.outside_nodes, &known.maintenance);
        // A loan can lapse, and a skipped tag can become a label, although the cluster is the same.
        let has_loose_ends = !known.pace_loans.is_empty() || !known.tags.skipped.is_empty();
        if !is_same || has_loose_ends || known.lost.is_some() {
            return Ok(false);
        }
        // The drift and the conditions also depend on the cluster's history, and on this release.
        let (history, mut again) = (store::history::of(db, known).await?, known.clone());
        again.update_drift_and_conditions(&history);
        Ok(history.0.iter().all(|it| it.succeeded)
            && (again.drift, &again.conditions) == (known.drift, &known.conditions))
    }

    pub async fn record(
        self,
        app: &App,
        tx: &mut PgConnection,
        cluster: &mut Cluster,
        at: Time,
    ) -> sqlx::Result<()> {
        let is_our_work = match cluster.live_upgrade {
            Some(upgrade) => store::intents::open(&mut *tx, upgrade).await?.is_some(),
            None => false,
        };
        if self.is_support_known {
            cluster.vendor_support = self.support;
        }
        let mut is_relabelled = false;
        if at >= cluster.observed_at {
            (cluster.outside_nodes, cluster.maintenance) = (self.outside_nodes, self.maintenance);
            if let Some(tags) = self.tags {
                is_relabelled = labels::follow_tags(tx, cluster, tags).await?;
            }
        }
        let seen = ClusterRead { observed: self.observed, at, is_our_work };
        record_observation(app, tx, cluster, Some(seen)).await?;
        if is_relabelled {
            labels::announce(tx, cluster, &Actor::system()).await?;
        }
        Ok(())
    }
}

/// A census for the cluster's record. Throttling does not fail the registration or the refresh that
/// it is part of: the last census stands, or the nodes count as not seen.
pub(super) async fn census_for_record(
    client: Option<Result<ClusterClient, ReadError>>,
    cluster: &Cluster,
    at: Time,
) -> Result<Option<NodeCensus>> {
    match readiness::census_through(client.as_ref(), cluster, &cluster.observed, at).await {
        Err(Error::Vendor(_)) if cluster.outside_nodes.is_some() => {
            Ok(cluster.outside_nodes.clone())
        }
        Err(Error::Vendor(throttling)) => {
            let unread = Err(ReadError::Other(throttling.to_string()));
            readiness::census_through(Some(&unread), cluster, &cluster.observed, at).await
        }
        census => census,
    }
}

/// Surveys the cluster. Fails if it has been recreated, or if the read is stale.
pub(super) async fn survey(
    app: &App,
    vendor: &dyn Vendor,
    cluster: &Cluster,
    request: &Request,
) -> Result<Survey> {
    let at = store::now(&app.db).await?;
    let survey = vendor.survey(&cluster.vendor_ref, request).await.map_err(read_error)?;
    if survey.observed.identity != cluster.observed.identity {
        return Err(Error::ClusterReplaced);
    }
    // A plan from this read would roll no pool, and its upgrade would succeed with the nodes old.
    if survey.observed.pools.is_empty() && !cluster.observed.pools.is_empty() {
        let message = "The vendor lists none of the cluster's pools. If they have all been deleted, refresh the cluster";
        return Err(Error::StaleRead(message.to_owned()));
    }
    match find_missing_result(&app.db, &cluster.vendor, &survey.observed, at, app.settle).await? {
        Some(result) => Err(Error::StaleRead(result.describe_stale_read())),
        None => Ok(survey),
    }
}

pub(super) fn read_error(error: VendorError) -> Error {
    match error.fault {
        Fault::NotFound => Error::ClusterGone,
        _ => Error::Vendor(error),
    }
}
