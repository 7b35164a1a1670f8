//! The adapter for Volcengine and BytePlus VKE. The control plane is upgraded to the newest patch
//! of a minor. Then each pool's nodes, named one by one, are upgraded in place to the same version.
//! Each write starts a VKE task.

mod actions;
mod audit;
mod client;
mod doctor;
mod lookups;
mod offers;
mod proxy;
mod reading;
mod signing;
mod tasks;
mod terraform;
mod wire;
mod writes;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::{Value, json};

use self::{
    actions::{CLUSTERS, UPGRADE_CONTROL_PLANE},
    client::Client,
    lookups::Proxy,
    reading::ClusterState,
    writes::{Memo, PoolMemo, may_be_on_target, request},
};
use super::{
    Access, BadAccount, Cadence, Conventions, Features, Field, FieldKind, Focus, Followed, Listed,
    Membership, PastOperation, Permit, Profile, Progress, Recovery, Vendor, Work,
    cache::StateCache,
    connector::Setup,
    parse_memo,
    transport::{Call, Quota},
    unsupported,
};
use crate::domain::{
    Check, CheckCode, CheckStatus, Ending, Intent, Minor, Observation, PlanImpact, Receipt,
    Request, Review, Step, Survey, VendorError, VendorSupport, VendorTags, text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "volcengine",
    title: "Volcengine",
    settings: &[
        Field::required("region", "Such as cn-beijing. An account covers one region."),
        Field::optional("brand", "volcengine or byteplus. The default is volcengine."),
        Field::optional("minors", "The minor versions that the region offers, if they differ from those that Kratchet knows.").of_kind(FieldKind::List),
    ],
    credentials: &[
        Field::required("access_key_id", "The id of an access key."),
        Field::required("secret_access_key", "That key's secret."),
        Field::optional("session_token", "Only for a temporary key."),
    ],
    vendor_ref: "the cluster's id",
    rules: &offers::RULES,
    features: Features { tags: true, ..Features::NONE },
    conventions: Conventions { build_label: Some("vke."), ..Conventions::NONE },
    cadence: Cadence {
        poll_interval: Duration::from_secs(15),
        has_short_polls: true,
        survey_max_age: Duration::from_secs(1),
        confirms_twice: false,
        per_step: Duration::from_mins(45),
        per_node: Duration::from_mins(10),
    },
    // Volcengine publishes no limit.
    quota: Quota::per_second("calls", 8, 10),
    tenant: None,
    terraform: &terraform::TERRAFORM,
    doctor: &doctor::RULES,
    connect,
};

struct Volcengine {
    client: Arc<Client>,
    minors: Vec<Minor>,
    states: StateCache<ClusterState>,
    /// The last full read of each cluster that has more than two pools, if it was healthy and idle.
    last_full_read: moka::future::Cache<String, Arc<ClusterState>>,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    Ok(Arc::new(Volcengine {
        client: Arc::new(Client::new(&setup)?),
        minors: offers::minors(&setup)?,
        states: StateCache::default(),
        last_full_read: moka::future::Cache::builder()
            .time_to_live(lookups::FULL_READ_INTERVAL)
            .build(),
    }))
}

impl Volcengine {
    fn survey_of(&self, state: &ClusterState) -> Survey {
        let pool = |pool: &wire::NodePool| {
            let nodes =
                state.nodes_of(pool).map(|it| (it.id.clone(), state.version_of(it).cloned()));
            (pool.name.clone(), PoolMemo { id: pool.id.clone(), nodes: nodes.collect() })
        };
        Survey {
            observed: state.observation(),
            offers: offers::offers(state, &self.minors),
            rules: offers::rules(&self.minors),
            memo: json!(Memo {
                pools: state.pools.iter().map(pool).collect(),
                tasks: None,
                ignores_warnings: false
            }),
        }
    }
}

#[async_trait]
impl Vendor for Volcengine {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        // A TRN (Volcengine's resource name) ends in `:cluster/<id>`.
        super::parse_cluster_id(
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
            .map(|it| Listed { name: Some(it.name.unwrap_or_default()), vendor_ref: it.id })
            .collect())
    }

    async fn observe(&self, id: &str) -> Result<Observation, VendorError> {
        Ok(self.read_state(id, Proxy::Optional).await?.observation())
    }

    async fn observe_with_tags(
        &self,
        id: &str,
    ) -> Result<(Observation, Option<VendorTags>), VendorError> {
        let state = self.read_state(id, Proxy::Optional).await?;
        Ok((state.observation(), state.cluster.tags()))
    }

    /// Only BytePlus's support calendar is known, and Volcengine's may differ from it.
    async fn support(&self, _: &str, minor: Minor) -> Result<Option<VendorSupport>, VendorError> {
        Ok(offers::support_at_byteplus(minor).filter(|_| self.client.is_byteplus))
    }

    async fn survey(&self, id: &str, _: &Request) -> Result<Survey, VendorError> {
        Ok(self.survey_of(&*self.read_for_step(id, None).await?))
    }

    async fn survey_for(&self, id: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        let state = match focus
            .reusable_state(&self.states, id)
            .await
            .filter(|it| focus.can_plan_without(&it.not_reread))
        {
            Some(state) => state,
            None => self.read_for_step(id, focus.pool()).await?,
        };
        Ok(self.survey_of(&state))
    }

    /// The precheck runs as a task, and starting one is a write. Planning makes no writes, so the
    /// result is always `unknown`.
    async fn checks(&self, _: &str, _: &PlanImpact) -> Result<Vec<Check>, VendorError> {
        let message = "Volcengine runs its precheck as each step starts, and a finding stops the step before anything changes.";
        Ok(vec![CheckCode::VendorPrecheck.is(CheckStatus::Unknown, message, chrono::Utc::now())])
    }

    /// Uses VKE's proxy, because requesting a kubeconfig would create a credential.
    async fn access(&self, id: &str, _: &Observation) -> Result<Access, VendorError> {
        Ok(Access::Proxy(Arc::new(proxy::ClusterProxy {
            client: self.client.clone(),
            id: id.to_owned(),
        })))
    }

    async fn membership(&self, id: &str) -> Result<Membership, VendorError> {
        let state = match self.states.last(id).await {
            Some(state) => state,
            None => Arc::new(self.read_state(id, Proxy::Optional).await?),
        };
        let member = |node: &wire::Node| {
            let pool = state.pools.iter().find(|pool| pool.id == node.node_pool_id)?;
            Some((node.metadata_name.clone()?, Some(pool.name.clone())))
        };
        let virtual_nodes = state.virtual_nodes.iter().map(|node| (node.name().to_owned(), None));
        Ok(Membership::Listed(state.nodes.iter().filter_map(member).chain(virtual_nodes).collect()))
    }

    fn note_waivers(&self, waived: &[CheckCode], memo: &mut Value) {
        memo["ignores_warnings"] = json!(waived.contains(&CheckCode::VendorPrecheck));
    }

    async fn prepare(&self, id: &str, step: &Step, survey: &mut Survey) -> Result<(), VendorError> {
        let known = self.tasks_for_step(id, step).await?;
        survey.memo["tasks"] =
            json!(known.map(|tasks| tasks.into_iter().map(|it| it.task_id).collect::<Vec<_>>()));
        self.client.vke.wait_for_slot(&UPGRADE_CONTROL_PLANE).await
    }

    async fn send(
        &self,
        id: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        let (action, body) = request(id, intent, &parse_memo(intent)?)
            .ok_or_else(|| unsupported(&PROFILE, &intent.step))?;
        match self
            .client
            .ask::<wire::Started>(Call::new(action, &[]).json(body).permitted(permit))
            .await
        {
            Err(error)
                if error.code() == Some("OperationDenied.KubernetesVersion")
                    && may_be_on_target(intent) =>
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
        let (tasks, state) = (
            self.tasks_for_step(id, &intent.step).await?,
            self.read_state(id, Proxy::Required).await?,
        );
        let new_tasks = tasks.zip(parse_memo::<Memo>(intent)?.tasks).map(|(tasks, known)| {
            tasks.into_iter().filter(|it| !known.contains(&it.task_id)).collect()
        });
        Ok((tasks::recovery(intent, &state, new_tasks), state.observation()))
    }

    async fn review(
        &self,
        id: &str,
        known: &Observation,
        on_record: &[String],
    ) -> Result<Review, VendorError> {
        let filter = json!({"ClusterIds": [id], "Types": tasks::UPGRADES});
        let tasks = self.client.tasks(filter).await?;
        let observed = self.read_state(id, Proxy::Required).await?.observation();
        Ok(tasks::review(known, observed, tasks, on_record))
    }

    async fn past_operations(
        &self,
        id: &str,
        _: &Observation,
    ) -> Result<Option<Vec<PastOperation>>, VendorError> {
        self.past_tasks(id).await.map(Some)
    }

    async fn follow(&self, id: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        let Work { intent, receipt, .. } = work;
        let tasks = match &receipt.operation {
            Some(task) => self.client.tasks(json!({"Ids": [task]})).await?,
            None => None,
        };
        let reported = tasks.map(|tasks| {
            let ours = tasks.iter().find(|it| Some(&it.task_id) == receipt.operation.as_ref());
            let unlisted = "Volcengine does not list the task that it started";
            ours.map_or(Progress::Unknown(unlisted.into()), |task| {
                task.progress(tasks::type_for(&intent.step))
            })
        });
        if let (Some(Progress::Running(detail)), false) = (&reported, work.needs_observation) {
            return Ok(Followed::StillRunning(detail.clone()));
        }
        let state = self.read_for_step(id, intent.step.pool()).await?;
        let progress = match reported {
            Some(reported) => tasks::unless_unconfirmed(reported, intent, &state),
            None => tasks::progress_without_tasks(&state),
        };
        Ok(Followed::seen(progress, state.observation()))
    }
}
