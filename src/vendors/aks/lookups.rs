//! The reads that make up a survey, and the poll of an operation. A survey's reads, except that of
//! the cluster, share a quota of one call a second, so each is made only when it is needed.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    Aks,
    endpoints::{CLUSTER, CLUSTER_UPGRADES, OPERATION, POOL_UPGRADES, VERSIONS},
    images::image_family,
    offers::Catalogue,
    operations::Memo,
    wire,
};
use crate::{
    domain::{Receipt, Request, Scope, Survey, VendorError},
    vendors::{
        Focus, Progress,
        session::unless_not_found,
        transport::{Call, fresh_since, shared_since},
    },
};

type PoolProfile = Arc<wire::Wrapped<wire::Upgrades>>;

impl Aks {
    pub(super) async fn cluster(&self, name: &str) -> Result<wire::Cluster, VendorError> {
        self.api.read(self.call_to(&CLUSTER, name, None)).await
    }

    pub(super) async fn read_state(&self, name: &str) -> Result<Arc<wire::Cluster>, VendorError> {
        self.states.read_and_cache(name, self.cluster(name)).await
    }

    /// The cluster from the latest cached read, or else from a new one.
    pub(super) async fn last_state(&self, name: &str) -> Result<Arc<wire::Cluster>, VendorError> {
        match self.states.last(name).await {
            Some(cluster) => Ok(cluster),
            None => self.read_state(name).await,
        }
    }

    /// Reads something other than the cluster, so a 404 does not mean that the cluster is gone.
    async fn read_related<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, VendorError> {
        self.api.read(call).await.map_err(VendorError::for_other_resource)
    }

    pub(super) async fn survey_of(
        &self,
        name: &str,
        cluster: &wire::Cluster,
        request: &Request,
        focus: Option<Focus<'_>>,
    ) -> Result<Survey, VendorError> {
        let catalogue = if cluster.is_stopped() {
            Catalogue::default()
        } else {
            self.catalogue(name, cluster, request, focus).await.inspect(super::audit::catalogue)?
        };
        let (offers, rules) = catalogue.offers_and_rules(cluster);
        Ok(Survey {
            observed: cluster.observation(),
            memo: json!(Memo::of(cluster, &offers)),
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
        let own = if focus.is_none_or(|it| it.moves_control_plane()) {
            self.read_related(self.call_to(&CLUSTER_UPGRADES, name, None).in_region(&*region))
                .await?
        } else {
            wire::Wrapped::default()
        };
        let versions = Call::new(&VERSIONS, &[&self.subscription, &region]).in_region(&*region);
        let regional =
            self.versions.get(&region, shared_since(), self.read_related(versions)).await?;

        let next = focus.and_then(|it| it.pending.first());
        let rolled =
            cluster.pools().iter().filter(|it| next.is_some_and(|step| step.rolls(&it.name)));
        let families_rolled: Vec<_> = rolled.map(image_family).collect();
        let (mut pools, mut newest_images) = (BTreeMap::new(), BTreeMap::new());
        // One pool's upgrade profile gives the newest image for its whole family. Read that of the
        // pool which rolls next. Pools of other clusters that are about to roll run the same image
        // and version, so their reconciles can share the read.
        let mut may_roll: Vec<_> =
            cluster.pools().iter().filter(|it| request.may_roll(&it.name)).collect();
        may_roll.sort_by_key(|it| !next.is_some_and(|step| step.rolls(&it.name)));
        for pool in may_roll {
            let moves_alone =
                request.scope == Scope::NodePools && pool.version() != cluster.version();
            let needs_own_versions = moves_alone || cluster.minors_ahead_of(pool) > 1;
            let family = image_family(pool);
            // A roll installs whichever image is newest, so that is read afresh before each roll.
            let since =
                if families_rolled.contains(&family) { fresh_since() } else { shared_since() };
            let newest: &mut Option<String> = newest_images.entry(family).or_default();
            if (needs_own_versions || newest.is_none())
                && let Some(profile) =
                    self.pool_profile(name, cluster, pool, needs_own_versions, since).await?
            {
                *newest = newest.take().or(profile.properties.latest_node_image_version.clone());
                pools.extend(needs_own_versions.then(|| (pool.name.clone(), profile)));
            }
        }
        Ok(Catalogue { regional, own, pools, newest_images })
    }

    /// Reads a pool's upgrade profile, through the cache. Pools that run the same image and version
    /// in one region have the same newest image, so they share an entry. The versions on offer also
    /// depend on the cluster, so with `needs_own_versions` the entry is not shared between clusters.
    async fn pool_profile(
        &self,
        name: &str,
        cluster: &wire::Cluster,
        pool: &wire::Pool,
        needs_own_versions: bool,
        since: Instant,
    ) -> Result<Option<PoolProfile>, VendorError> {
        let (region, image) = (cluster.region(), &pool.node_image_version);
        let within = (needs_own_versions || image.is_none()).then(|| (name, cluster.version()));
        let key = json!([region, image, pool.os_sku, pool.version(), within]).to_string();
        let read = || {
            self.api.read(self.call_to(&POOL_UPGRADES, name, Some(&pool.name)).in_region(&*region))
        };
        match self.pool_profiles.get(&key, since, read()).await {
            // The shared read may have failed on another cluster's pool, which was deleted or
            // forbidden. Read this pool's own profile.
            Err(error) if error.as_throttling().is_none() => {
                Ok(unless_not_found(read().await)?.map(Arc::new))
            }
            profile => profile.map(Some),
        }
    }

    /// Polls the operation. Returns `None` if it cannot be read, which says nothing about the work.
    pub(super) async fn operation(
        &self,
        receipt: &Receipt,
        region: Option<&str>,
    ) -> Result<Option<Progress>, VendorError> {
        let Some(link) = &receipt.address else {
            return Ok(None);
        };
        let call = Call::following(&OPERATION, link).in_region(region);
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
