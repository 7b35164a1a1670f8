//! The calls that make up a look at a cluster, and at its tasks.

use serde_json::json;

use super::{
    Volcengine,
    actions::{CLUSTERS, NODES, POOLS},
    client::unless_denied,
    proxy,
    reading::Look,
    tasks, wire,
};
use crate::{
    domain::{Fault, Step, VendorError},
    vendors::session::unless_gone,
};

/// What passing trouble with the Kubernetes proxy does to a look.
#[derive(PartialEq)]
pub enum Proxy {
    /// The pools' versions are unknown, unless the trouble is throttling.
    Optional,
    /// The look fails, so that one bad moment changes no plan and no verdict.
    Awaited,
}

impl Volcengine {
    /// The ids that come back are checked, since a filter that is not understood selects everything.
    pub(super) async fn look(&self, id: &str, proxy: Proxy) -> Result<Look, VendorError> {
        let clusters: Vec<wire::Cluster> =
            self.client.all(&CLUSTERS, json!({"Filter": {"Ids": [id]}})).await?;
        let region = self.client.region.clone();
        let cluster = clusters.into_iter().find(|it| it.id == id).ok_or_else(|| {
            VendorError::new(
                Fault::NotFound,
                format!("Volcengine lists no cluster {id} in {region}"),
            )
        })?;
        let within = json!({"Filter": {"ClusterIds": [id]}});
        let pools = self.pools(id).await.map_err(VendorError::beside_the_cluster)?;
        let mut nodes: Vec<wire::Node> =
            self.client.all(&NODES, within).await.map_err(VendorError::beside_the_cluster)?;
        let virtual_nodes = nodes.extract_if(.., |node| node.is_virtual == Some(true));
        let virtual_nodes = virtual_nodes.filter_map(|node| node.metadata_name).collect();
        // While the cluster is at work its API server may be away, and no plan is made then.
        let kubelets = match cluster.status.phase.as_str() {
            "Running" if proxy == Proxy::Awaited && cluster.is_ready() => self.kubelets(id).await?,
            "Running" | "Updating" => match self.kubelets(id).await {
                Ok(kubelets) => kubelets,
                Err(error) => error.as_throttling().map_or(Ok(Vec::new()), Err)?,
            },
            _ => Vec::new(),
        };
        let kubelets =
            kubelets.into_iter().filter_map(|(name, version)| Some((name, version.parse().ok()?)));
        Ok(Look { region, cluster, pools, nodes, virtual_nodes, kubelets: kubelets.collect() })
    }

    /// A filter that the vendor ignored would select every cluster's.
    async fn pools(&self, id: &str) -> Result<Vec<wire::NodePool>, VendorError> {
        let all: Vec<wire::NodePool> =
            self.client.all(&POOLS, json!({"Filter": {"ClusterIds": [id]}})).await?;
        Ok(all.into_iter().filter(|pool| pool.cluster_id == id).collect())
    }

    /// Empty if the proxy is closed to us.
    async fn kubelets(&self, id: &str) -> Result<Vec<(String, String)>, VendorError> {
        let call = proxy::call(id, "/api/v1/nodes");
        let answer = self.client.ask::<wire::Forwarded>(call).await.and_then(|it| match it.code {
            429 => Err(VendorError::new(
                Fault::Throttled,
                "The cluster's API server is throttling Volcengine's proxy",
            )),
            500.. => Err(VendorError::new(
                Fault::Unanswered,
                "The cluster's API server does not answer Volcengine's proxy",
            )),
            _ => Ok(it.kubelets().unwrap_or_default()),
        });
        Ok(unless_gone(unless_denied(answer))?.flatten().unwrap_or_default())
    }

    pub(super) async fn tasks_like(
        &self,
        id: &str,
        step: &Step,
    ) -> Result<Option<Vec<wire::Task>>, VendorError> {
        let kind = tasks::type_for(step);
        let tasks = self.client.tasks(json!({"ClusterIds": [id], "Types": [kind]})).await?;
        let is_like = |task: &wire::Task| {
            task.kind == kind && task.cluster_id.as_deref().is_none_or(|it| it == id)
        };
        Ok(tasks.map(|tasks| tasks.into_iter().filter(is_like).collect()))
    }
}
