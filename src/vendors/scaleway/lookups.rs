//! The calls that read clusters, their offers and their kubeconfigs.

use std::{sync::Arc, time::Instant};

use serde::de::DeserializeOwned;

use super::{Scaleway, audit, endpoints::*, offers, progress::Memo, wire};
use crate::{
    domain::{Fault, Intent, Survey, VendorError},
    vendors::{
        Kubeconfig, parse_memo,
        session::{numbered_pages, unless_not_found},
        transport::{Call, Endpoint},
    },
};

/// Scaleway documents no limit, and its own clients ask for this many.
const PAGE_SIZE: &str = "100";

impl Scaleway {
    async fn all<T: DeserializeOwned>(
        &self,
        endpoint: &'static Endpoint,
        segments: &[&str],
        project: Option<&str>,
    ) -> Result<Vec<T>, VendorError> {
        let page = |page: String| async move {
            let call = Call::new(endpoint, segments).query("project_id", project);
            let call = call.query("page", &*page).query("page_size", PAGE_SIZE);
            let list: wire::List<T> = self.api.read(call).await?;
            Ok((list.items, list.total_count))
        };
        numbered_pages(page).await.map_err(VendorError::for_other_resource)
    }

    pub(super) async fn all_clusters(&self) -> Result<Vec<wire::Named>, VendorError> {
        self.all(&CLUSTERS, &[&self.region], self.project.as_deref()).await
    }

    pub(super) async fn cluster(&self, id: &str) -> Result<wire::Cluster, VendorError> {
        self.api.read(Call::new(&CLUSTER, &[&self.region, id])).await
    }

    /// The nodes are read after the pools, so a pool that reads `ready` is judged on nodes that are
    /// at least as new.
    pub(super) async fn state(&self, id: &str) -> Result<Arc<wire::ClusterState>, VendorError> {
        let read = async {
            Ok(wire::ClusterState {
                cluster: self.cluster(id).await?,
                pools: self.all(&POOLS, &[&self.region, id], None).await?,
                nodes: self.all(&NODES, &[&self.region, id], None).await?,
            })
        };
        self.states.read_and_cache(id, read).await
    }

    /// The region's versions for new clusters, with their support dates.
    pub(super) async fn catalogue(
        &self,
        since: Option<Instant>,
    ) -> Result<Arc<Vec<wire::OfferedVersion>>, VendorError> {
        let read = async {
            let list: wire::Catalogue =
                self.api.read(Call::new(&VERSIONS, &[&self.region])).await?;
            audit::versions(&list.versions);
            Ok(list.versions)
        };
        self.catalogue.get("", since, read).await.map_err(VendorError::for_other_resource)
    }

    pub(super) async fn read_survey(
        &self,
        id: &str,
        catalogue_since: Option<Instant>,
    ) -> Result<Survey, VendorError> {
        let catalogue = self.catalogue(catalogue_since).await?;
        // The cluster is read last, so that the state which a write depends on is as fresh as
        // possible. Only that read can show that the cluster is gone.
        let call = Call::new(&AVAILABLE_VERSIONS, &[&self.region, id]);
        let available = match self.api.read::<wire::AvailableVersions>(call).await {
            Err(error) if error.fault != Fault::NotFound => return Err(error),
            available => available,
        };
        let state = self.state(id).await?;
        let available = available.map_err(VendorError::for_other_resource)?;
        let offered = available.versions.unwrap_or_default();
        audit::versions(&offered);
        Ok(offers::survey(&state, &offered, &catalogue))
    }

    /// Whether one call shows that the step is still running.
    pub(super) async fn is_still_working(
        &self,
        id: &str,
        intent: &Intent,
    ) -> Result<bool, VendorError> {
        if intent.step.pool().is_none() {
            return Ok(self.cluster(id).await?.status == "updating");
        }
        let memo: Memo = parse_memo(intent)?;
        let Some(pool) = memo.of(&intent.step) else { return Ok(false) };
        let read = self.api.read::<wire::Pool>(Call::new(&POOL, &[&self.region, &pool.id])).await;
        Ok(unless_not_found(read)?.is_some_and(|it| matches!(&*it.status, "upgrading" | "scaling")))
    }

    /// The kubeconfig gives only the server and its CA. The account's own key is the token, so no
    /// credential is created or fetched.
    pub(super) async fn kubeconfig(&self, id: &str) -> Result<Kubeconfig, VendorError> {
        let answer =
            self.api.call(Call::new(&KUBECONFIG, &[&self.region, id])).await?.verbatim()?;
        let issued = Kubeconfig::issued_in_base64(answer["content"].as_str().unwrap_or_default())?;
        Kubeconfig::with_token(
            issued.server.as_str(),
            issued.ca_certificate,
            self.secret_key.clone(),
        )
    }
}
