//! The calls that make up a look at a cluster, and at its tasks.

use std::{sync::Arc, time::Duration};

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
    domain::{Fault, Health, Step, VendorError},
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

/// However long an upgrade takes, every pool and node is listed this often.
pub const UNLISTED_AT_MOST: Duration = Duration::from_mins(15);
/// The step's pool, and the one whose turn comes next.
const LISTED_AROUND_A_STEP: usize = 2;

/// An item that names no cluster is taken to match the filter that it was listed by.
fn is_about(named: Option<&str>, cluster: &str) -> bool {
    named.is_none_or(|named| named.is_empty() || named == cluster)
}

impl Volcengine {
    /// The ids that come back are checked, since a filter that is not understood selects everything.
    async fn cluster(&self, id: &str) -> Result<wire::Cluster, VendorError> {
        let clusters: Vec<wire::Cluster> =
            self.client.all(&CLUSTERS, json!({"Filter": {"Ids": [id]}})).await?;
        clusters.into_iter().find(|it| it.id == id).ok_or_else(|| {
            let region = &self.client.region;
            VendorError::new(
                Fault::NotFound,
                format!("Volcengine lists no cluster {id} in {region}"),
            )
        })
    }

    pub(super) async fn look(&self, id: &str, proxy: Proxy) -> Result<Look, VendorError> {
        self.look_at(id, proxy, None).await
    }

    /// At the whole cluster, or `only` at the pools with these ids.
    async fn look_at(
        &self,
        id: &str,
        proxy: Proxy,
        only: Option<&[&str]>,
    ) -> Result<Look, VendorError> {
        let cluster = self.cluster(id).await?;
        let filter = |field: &str| match only {
            Some(pools) => json!({"Filter": {"ClusterIds": [id], field: pools}}),
            None => json!({"Filter": {"ClusterIds": [id]}}),
        };
        let is_wanted = |pool: &str| only.is_none_or(|only| only.contains(&pool));
        let pools = self.client.all(&POOLS, filter("Ids")).await;
        let mut pools: Vec<wire::NodePool> = pools.map_err(VendorError::beside_the_cluster)?;
        pools.retain(|pool| pool.cluster_id == id && is_wanted(&pool.id));
        let nodes = self.client.all(&NODES, filter("NodePoolIds")).await;
        let mut nodes: Vec<wire::Node> = nodes.map_err(VendorError::beside_the_cluster)?;
        nodes.retain(|node| is_about(node.cluster_id.as_deref(), id));
        let virtual_nodes = nodes.extract_if(.., |node| node.is_virtual == Some(true)).collect();
        nodes.retain(|node| is_wanted(&node.node_pool_id));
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
        let mut look = Look {
            region: self.client.region.clone(),
            cluster,
            pools,
            nodes,
            virtual_nodes,
            recalled: Vec::new(),
            kubelets: kubelets.collect(),
            failed_rolls: Vec::new(),
        };
        // The tasks cost a call, which is spared where the kubelets show every pool to be whole.
        let in_doubt: Vec<_> = look.pools.iter().filter(|it| look.may_be_half_rolled(it)).collect();
        if !in_doubt.is_empty()
            && let Some(rolls) = self.tasks_of_type(id, tasks::NODE_UPGRADE).await?
        {
            let failed = in_doubt.iter().filter(|it| tasks::last_roll_failed(&rolls, &look, it));
            look.failed_rolls = failed.map(|pool| pool.id.clone()).collect();
        }
        Ok(look)
    }

    /// A look for a step on `pool`, or with `None` for anything else. Listing every node around each
    /// pool's step would cost the square of their number.
    pub(super) async fn look_for(
        &self,
        id: &str,
        pool: Option<&str>,
    ) -> Result<Arc<Look>, VendorError> {
        if let Some((pool, whole)) = pool.zip(self.listed_whole.get(id).await)
            && let Some(look) = self.look_around(pool, &whole).await?
        {
            return self.looks.take(id, async { Ok(look) }).await;
        }
        let look = self.looks.take(id, self.look(id, Proxy::Awaited)).await?;
        if look.pools.len() > LISTED_AROUND_A_STEP && *look.observation().health() == Health::Ready
        {
            self.listed_whole.insert(id.to_owned(), look.clone()).await;
        } else {
            self.listed_whole.invalidate(id).await;
        }
        Ok(look)
    }

    /// Every version is fresh, since one call gives all kubelets. `None` if those show that nodes
    /// have come or gone since the `whole` look, or if a pool has.
    async fn look_around(&self, pool: &str, whole: &Look) -> Result<Option<Look>, VendorError> {
        let near = whole.pools.iter().skip_while(|it| it.name != pool).take(LISTED_AROUND_A_STEP);
        let near: Vec<_> = near.map(|it| it.id.as_str()).collect();
        // An empty filter would select everything.
        if near.is_empty() {
            return Ok(None);
        }
        let mut look = self.look_at(&whole.cluster.id, Proxy::Awaited, Some(&near)).await?;
        let has_same_nodes = look.kubelets.len() == whole.kubelets.len()
            && look.kubelets.keys().all(|name| whole.kubelets.contains_key(name));
        if !has_same_nodes || look.pools.len() != near.len() {
            return Ok(None);
        }
        let newest = |old: &wire::NodePool| {
            look.pools.iter().find(|it| it.id == old.id).unwrap_or(old).clone()
        };
        look.pools = whole.pools.iter().map(newest).collect();
        let far = whole.pools.iter().filter(|it| !near.contains(&it.id.as_str()));
        look.nodes.extend(far.clone().flat_map(|pool| whole.nodes_of(pool)).cloned());
        let far_failures = far.clone().filter(|pool| whole.failed_rolls.contains(&pool.id));
        look.failed_rolls.extend(far_failures.map(|pool| pool.id.clone()));
        look.recalled = far.map(|it| it.name.clone()).collect();
        look.virtual_nodes.clone_from(&whole.virtual_nodes);
        Ok(Some(look))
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
            200 => it.kubelets().ok_or_else(|| {
                let message = "Volcengine's proxy answers with something that is no list of nodes";
                VendorError::new(Fault::Unanswered, message)
            }),
            _ => Ok(Vec::new()),
        });
        Ok(unless_gone(unless_denied(answer))?.flatten().unwrap_or_default())
    }

    pub(super) async fn tasks_like(
        &self,
        id: &str,
        step: &Step,
    ) -> Result<Option<Vec<wire::Task>>, VendorError> {
        self.tasks_of_type(id, tasks::type_for(step)).await
    }

    async fn tasks_of_type(
        &self,
        id: &str,
        kind: &str,
    ) -> Result<Option<Vec<wire::Task>>, VendorError> {
        let tasks = self.client.tasks(json!({"ClusterIds": [id], "Types": [kind]})).await?;
        let is_like =
            |task: &wire::Task| task.kind == kind && is_about(task.cluster_id.as_deref(), id);
        Ok(tasks.map(|tasks| tasks.into_iter().filter(is_like).collect()))
    }
}
