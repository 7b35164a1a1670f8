//! The calls that make up a survey, and a look at an operation. All but the read of the cluster
//! count in a quota of one a second, so each is made only when its answer matters.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    Aks,
    endpoints::{CLUSTER, CLUSTER_UPGRADES, OPERATION, POOL_UPGRADES, VERSIONS},
    images::image_family,
    offers::Catalogue,
    operations::Tags,
    wire,
};
use crate::{
    domain::{Request, Scope, Survey, VendorError},
    vendors::{
        Focus, Progress, Work,
        session::unless_gone,
        transport::{Call, fresh_since, shared_since},
    },
};

type PoolProfile = Arc<wire::Wrapped<wire::Upgrades>>;

impl Aks {
    pub(super) async fn cluster(&self, name: &str) -> Result<wire::Cluster, VendorError> {
        self.api.read(self.about(&CLUSTER, name, None)).await
    }

    pub(super) async fn look(&self, name: &str) -> Result<Arc<wire::Cluster>, VendorError> {
        self.looks.take(name, self.cluster(name)).await
    }

    async fn read_beside<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, VendorError> {
        self.api.read(call).await.map_err(VendorError::beside_the_cluster)
    }

    pub(super) async fn survey_of(
        &self,
        name: &str,
        cluster: &wire::Cluster,
        request: &Request,
        focus: Option<Focus<'_>>,
    ) -> Result<Survey, VendorError> {
        let catalogue = match cluster.is_stopped() {
            true => Catalogue::default(),
            false => self.catalogue(name, cluster, request, focus).await?,
        };
        let (offers, rules) = catalogue.terms_for(cluster);
        Ok(Survey {
            observed: cluster.observation(),
            memo: json!(Tags::of(cluster, &offers)),
            offers,
            rules,
        })
    }

    async fn catalogue(
        &self,
        name: &str,
        cluster: &wire::Cluster,
        request: &Request,
        focus: Option<Focus<'_>>,
    ) -> Result<Catalogue, VendorError> {
        let region = cluster.region();
        let own = match focus.is_none_or(|it| it.moves_control_plane()) {
            true => {
                self.read_beside(self.about(&CLUSTER_UPGRADES, name, None).within(&*region)).await?
            }
            false => wire::Wrapped::default(),
        };
        let versions = Call::new(&VERSIONS, &[&self.subscription, &region]).within(&*region);
        let regional =
            self.versions.get(&region, shared_since(), self.read_beside(versions)).await?;

        let next = focus.and_then(|it| it.pending.first());
        let rolled =
            cluster.pools().iter().filter(|it| next.is_some_and(|step| step.rolls(&it.name)));
        let families_rolled: Vec<_> = rolled.map(image_family).collect();
        let (mut pools, mut newest_images) = (BTreeMap::new(), BTreeMap::new());
        // The pool that rolls next speaks for its family. Other clusters' pools that are about to
        // roll run what it runs, so their passes can share one read.
        let mut may_roll: Vec<_> =
            cluster.pools().iter().filter(|it| request.may_roll(&it.name)).collect();
        may_roll.sort_by_key(|it| !next.is_some_and(|step| step.rolls(&it.name)));
        for pool in may_roll {
            let moves_alone =
                request.scope == Scope::NodePools && pool.version() != cluster.version();
            let needs_own = moves_alone || cluster.minors_ahead_of(pool) > 1;
            let family = image_family(pool);
            // A roll takes whatever image is the newest, so that is known afresh before each.
            let since =
                if families_rolled.contains(&family) { fresh_since() } else { shared_since() };
            let newest: &mut Option<String> = newest_images.entry(family).or_default();
            if (needs_own || newest.is_none())
                && let Some(profile) =
                    self.pool_profile(name, cluster, pool, needs_own, since).await?
            {
                *newest = newest.take().or(profile.properties.latest_node_image_version.clone());
                pools.extend(needs_own.then(|| (pool.name.clone(), profile)));
            }
        }
        Ok(Catalogue { regional, own, pools, newest_images })
    }

    /// Pools that run the same image and version in one region have the same newest image. Which
    /// versions they may take also depends on their cluster, which matters if it `needs_own`.
    async fn pool_profile(
        &self,
        name: &str,
        cluster: &wire::Cluster,
        pool: &wire::Pool,
        needs_own: bool,
        since: Instant,
    ) -> Result<Option<PoolProfile>, VendorError> {
        let (region, image) = (cluster.region(), &pool.node_image_version);
        let within = (needs_own || image.is_none()).then(|| (name, cluster.version()));
        let key = json!([region, image, pool.os_sku, pool.version(), within]).to_string();
        let read =
            || self.api.read(self.about(&POOL_UPGRADES, name, Some(&pool.name)).within(&*region));
        match self.pool_profiles.get(&key, since, read()).await {
            // It may have been another cluster's pool that is gone, or that may not be read.
            Err(error) if error.as_throttling().is_none() => {
                Ok(unless_gone(read().await)?.map(Arc::new))
            }
            profile => profile.map(Some),
        }
    }

    /// `None` if the operation cannot be read, which says nothing about the work.
    pub(super) async fn operation(&self, work: Work<'_>) -> Result<Option<Progress>, VendorError> {
        let Some(link) = &work.receipt.address else {
            return Ok(None);
        };
        let call = Call::following(&OPERATION, link).within(work.known.region.as_deref());
        match self.api.call(call).await {
            Ok(reply) => {
                Ok(reply.parse::<wire::Operation>().ok().map(|it| it.progress(reply.retry_after())))
            }
            Err(error) => {
                tracing::debug!(%error, "cannot read the operation");
                error.as_throttling().map_or(Ok(None), Err)
            }
        }
    }
}
