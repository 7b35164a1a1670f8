//! Volcengine and BytePlus VKE: the control plane takes the newest patch of a minor, and then named
//! nodes follow it where they stand, each time as a task.

mod actions;
mod client;
mod offers;
mod proxy;
mod reading;
mod signing;
mod tasks;
mod terraform;
mod wire;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::{
    actions::{CLUSTERS, NODES, POOLS, UPGRADE_CONTROL_PLANE, UPGRADE_NODES},
    client::{Client, unless_denied},
    reading::Look,
};
use super::{
    Access, BadAccount, Capabilities, Listed, Membership, Pace, Permit, Profile, Progress,
    Recovery, Vendor,
    connector::Setup,
    memo_of,
    session::unless_gone,
    transport::{Call, Endpoint, Quota},
    unsupported,
};
use crate::domain::{
    Check, CheckCode, CheckStatus, Ending, Fault, Intent, Minor, Observation, Outlook, Receipt,
    Request, Step, Survey, VendorError, VendorSupport, Version, text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "volcengine",
    title: "Volcengine",
    settings: &["region", "brand", "minors"],
    credentials: &["access_key_id", "secret_access_key", "session_token"],
    vendor_ref: "the cluster's id",
    capabilities: Capabilities {
        exact_patches: false,
        control_plane_alone: true,
        node_pools_alone: true,
        image_types: false,
        image_releases: false,
        addons: false,
        workload_identity: false,
    },
    pace: Pace {
        poll_interval: Duration::from_secs(15),
        confirms_twice: false,
        per_step: Duration::from_mins(45),
        per_node: Duration::from_mins(10),
    },
    // Volcengine publishes no limit.
    quota: Quota::per_second("calls", 8, 10),
    tenant: None,
    terraform: &terraform::PROVIDER,
    connect,
};

#[derive(Serialize, Deserialize)]
struct Memo {
    /// By name.
    pools: BTreeMap<String, PoolMemo>,
    /// The cluster's tasks of the step's type before the write, if they can be listed.
    tasks: Option<Vec<String>>,
    /// Whether a person has waived the vendor's precheck.
    #[serde(default)]
    ignores_warnings: bool,
}

#[derive(Serialize, Deserialize)]
struct PoolMemo {
    id: String,
    /// By id, each with its kubelet's version.
    nodes: BTreeMap<String, Option<Version>>,
}

/// What passing trouble with the Kubernetes proxy does to a look.
#[derive(PartialEq)]
enum Proxy {
    /// The pools' versions are unknown.
    Optional,
    /// The look fails, so that one bad moment changes no plan and no verdict.
    Awaited,
}

struct Volcengine {
    client: Arc<Client>,
    minors: Vec<Minor>,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    Ok(Arc::new(Volcengine {
        client: Arc::new(Client::new(&setup)?),
        minors: offers::minors(&setup)?,
    }))
}

impl Volcengine {
    /// The ids that come back are checked, since a filter that is not understood selects everything.
    async fn look(&self, id: &str, proxy: Proxy) -> Result<Look, VendorError> {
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
        let mut pools: Vec<wire::NodePool> = self
            .client
            .all(&POOLS, within.clone())
            .await
            .map_err(VendorError::beside_the_cluster)?;
        pools.retain(|pool| pool.cluster_id == id);
        let mut nodes: Vec<wire::Node> =
            self.client.all(&NODES, within).await.map_err(VendorError::beside_the_cluster)?;
        nodes.retain(|node| node.is_virtual != Some(true));
        // While the cluster is at work its API server may be away, and no plan is made then.
        let kubelets = match cluster.status.phase.as_str() {
            "Running" if proxy == Proxy::Awaited && cluster.is_ready() => self.kubelets(id).await?,
            "Running" | "Updating" => self.kubelets(id).await.unwrap_or_default(),
            _ => Vec::new(),
        };
        let kubelets =
            kubelets.into_iter().filter_map(|(name, version)| Some((name, version.parse().ok()?)));
        Ok(Look { region, cluster, pools, nodes, kubelets: kubelets.collect() })
    }

    /// Empty if the proxy is closed to us.
    async fn kubelets(&self, id: &str) -> Result<Vec<(String, String)>, VendorError> {
        let call = proxy::call(id, "/api/v1/nodes");
        let answer = self.client.ask::<wire::Forwarded>(call).await.and_then(|it| {
            match it.is_passing_trouble() {
                true => Err(VendorError::new(
                    Fault::Unanswered,
                    "The cluster's API server does not answer Volcengine's proxy",
                )),
                false => Ok(it.kubelets().unwrap_or_default()),
            }
        });
        Ok(unless_gone(unless_denied(answer))?.flatten().unwrap_or_default())
    }

    async fn tasks_like(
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

#[async_trait]
impl Vendor for Volcengine {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        // A TRN ends in `:cluster/<id>`.
        super::plain_id(
            &PROFILE,
            vendor_ref.rsplit_once(":cluster/").map_or(vendor_ref, |(_, id)| id),
        )
    }

    async fn verify(&self) -> Result<(), VendorError> {
        let call = Call::new(&CLUSTERS, &[]).json(json!({"PageNumber": 1, "PageSize": 1}));
        self.client.ask::<wire::Page<wire::Cluster>>(call).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        let clusters: Vec<wire::Cluster> = self.client.all(&CLUSTERS, json!({})).await?;
        Ok(clusters
            .into_iter()
            .map(|it| Listed { name: it.name.unwrap_or_default(), vendor_ref: it.id })
            .collect())
    }

    async fn observe(&self, id: &str) -> Result<Observation, VendorError> {
        Ok(self.look(id, Proxy::Optional).await?.observation())
    }

    /// Volcengine's own calendar is not published, and need not be BytePlus's.
    async fn support(&self, _: &str, minor: Minor) -> Result<Option<VendorSupport>, VendorError> {
        Ok(offers::support_at_byteplus(minor).filter(|_| self.client.is_byteplus))
    }

    async fn survey(&self, id: &str, _: &Request) -> Result<Survey, VendorError> {
        let look = self.look(id, Proxy::Awaited).await?;
        let pool = |pool: &wire::NodePool| {
            let nodes = look.nodes_of(pool).map(|it| (it.id.clone(), look.version_of(it).cloned()));
            (pool.name.clone(), PoolMemo { id: pool.id.clone(), nodes: nodes.collect() })
        };
        Ok(Survey {
            observed: look.observation(),
            offers: offers::offers(&look, &self.minors),
            rules: offers::rules(&self.minors),
            memo: json!(Memo {
                pools: look.pools.iter().map(pool).collect(),
                tasks: None,
                ignores_warnings: false
            }),
        })
    }

    /// The precheck is a task, and so a write, which a plan does not make.
    async fn checks(&self, _: &str, _: &Outlook) -> Vec<Check> {
        let message = "Volcengine runs its precheck as each step starts, and a finding stops the step before anything changes.";
        vec![CheckCode::VendorPrecheck.is(CheckStatus::Unknown, message, chrono::Utc::now())]
    }

    /// Through the proxy, since asking for a kubeconfig would create a credential.
    async fn access(&self, id: &str) -> Result<Access, VendorError> {
        Ok(Access::Proxy(Arc::new(proxy::ToCluster {
            client: self.client.clone(),
            id: id.to_owned(),
        })))
    }

    async fn membership(&self, id: &str) -> Result<Membership, VendorError> {
        let within = json!({"Filter": {"ClusterIds": [id]}});
        let pools: Vec<wire::NodePool> = self.client.all(&POOLS, within.clone()).await?;
        let nodes: Vec<wire::Node> = self.client.all(&NODES, within).await?;
        let member = |node: wire::Node| {
            let pool = pools.iter().find(|pool| pool.id == node.node_pool_id);
            let pool = if node.is_virtual == Some(true) { None } else { Some(pool?.name.clone()) };
            Some((node.metadata_name?, pool))
        };
        Ok(Membership::Listed(nodes.into_iter().filter_map(member).collect()))
    }

    fn note_waivers(&self, waived: &[CheckCode], memo: &mut Value) {
        memo["ignores_warnings"] = json!(waived.contains(&CheckCode::VendorPrecheck));
    }

    async fn prepare(&self, id: &str, step: &Step, memo: &mut Value) -> Result<(), VendorError> {
        let known = self.tasks_like(id, step).await?;
        memo["tasks"] =
            json!(known.map(|tasks| tasks.into_iter().map(|it| it.task_id).collect::<Vec<_>>()));
        self.client.vke.take_turn(&UPGRADE_CONTROL_PLANE).await
    }

    async fn send(
        &self,
        id: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        let (action, body) = request(id, intent, &memo_of(intent)?)
            .ok_or_else(|| unsupported(&PROFILE, &intent.step))?;
        match self
            .client
            .ask::<wire::Started>(Call::new(action, &[]).json(body).permitted(permit))
            .await
        {
            Err(error)
                if error.code() == Some("OperationDenied.KubernetesVersion")
                    && may_be_there(intent) =>
            {
                Ok(Receipt::ended(Ending::NothingToDo(*error.words.unwrap_or_default())))
            }
            started => Ok(Receipt::of(started?.task_id)),
        }
    }

    async fn recover(
        &self,
        id: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError> {
        let (tasks, look) =
            (self.tasks_like(id, &intent.step).await?, self.look(id, Proxy::Awaited).await?);
        let new_tasks = tasks.zip(memo_of::<Memo>(intent)?.tasks).map(|(tasks, known)| {
            tasks.into_iter().filter(|it| !known.contains(&it.task_id)).collect()
        });
        Ok((tasks::recovery(intent, &look, new_tasks), look.observation()))
    }

    async fn follow(
        &self,
        id: &str,
        intent: &Intent,
        receipt: &Receipt,
    ) -> Result<(Progress, Observation), VendorError> {
        let tasks = match &receipt.operation {
            Some(task) => self.client.tasks(json!({"Ids": [task]})).await?,
            None => None,
        };
        let look = self.look(id, Proxy::Awaited).await?;
        let progress = match tasks
            .map(|it| it.into_iter().find(|it| Some(&it.task_id) == receipt.operation.as_ref()))
        {
            Some(Some(task)) => tasks::unless_in_doubt(task.progress(&intent.step), intent, &look),
            Some(None) => {
                Progress::Unknown("Volcengine does not list the task that it started".into())
            }
            None => tasks::progress_unseen(&look),
        };
        Ok((progress, look.observation()))
    }
}

/// Whether the step was sent without knowing if it is needed, so that "no such upgrade" is an answer.
fn may_be_there(intent: &Intent) -> bool {
    match (intent.step.old_version(), intent.step.new_version()) {
        (Some(from), Some(to)) => from.contains(to),
        _ => true,
    }
}

/// The control plane takes a bare minor, and nodes take the control plane's version in full.
fn request(id: &str, intent: &Intent, memo: &Memo) -> Option<(&'static Endpoint, Value)> {
    match &intent.step {
        Step::ControlPlane { from, to } => {
            let minor = to.as_ref().unwrap_or(from).minor().to_string();
            let body = json!({
                "Id": id, "KubernetesVersion": minor, "ClientToken": intent.token,
                "Operation": "Upgrade", "IgnorePrecheckWarning": memo.ignores_warnings,
            });
            Some((&UPGRADE_CONTROL_PLANE, body))
        }
        Step::NodePool { pool, to: Some(to), image: None, .. } => {
            let version =
                intent.before.control_plane.version.as_ref().filter(|it| to.contains(it))?;
            let pool = memo.pools.get(pool)?;
            let mut nodes: Vec<_> = pool
                .nodes
                .iter()
                .filter(|(_, on)| on.as_ref().is_none_or(|on| !on.reaches(version)))
                .map(|(id, _)| id)
                .collect();
            // A task can fail after its last node, and an empty list would mean "every node, at once".
            if nodes.is_empty() {
                nodes = pool.nodes.keys().collect();
            }
            let body = json!({
                "ClusterId": id, "KubernetesVersion": version, "ClientToken": intent.token, "Operation": "Upgrade",
                "NodePools": [{"NodePoolId": pool.id, "NodeIds": nodes}],
                "UpgradePolicy": {"MaxUnavailable": 1, "MaxFailed": 0},
                "IgnorePrecheckWarning": memo.ignores_warnings,
            });
            Some((&UPGRADE_NODES, body))
        }
        _ => None,
    }
}
