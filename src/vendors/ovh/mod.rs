//! The adapter for OVHcloud Managed Kubernetes. One call upgrades the whole cluster by a relative
//! step (`NEXT_MINOR` or `LATEST_PATCH`). The call names no version, so sending it twice can go one
//! minor too far.

mod audit;
mod auth;
mod doctor;
mod reading;
mod terraform;
mod wire;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Access, BadAccount, Cadence, Conventions, Features, Field, Focus, Followed, Kubeconfig, Listed,
    Membership, Permit, Profile, Recovery, Vendor, Work,
    cache::{KubeconfigCache, StateCache},
    changed_since_survey,
    connector::Setup,
    session::{Session, all_pages},
    transport::{Call, Endpoint, Quota, Verb},
    unsupported,
};
use crate::domain::{
    Health, Intent, Observation, Offers, Patches, Receipt, Request, Step, Survey, VendorError,
    VendorRules, text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "ovh",
    title: "OVH",
    settings: &[
        Field::optional("endpoint", "ovh-eu, ovh-ca or ovh-us. The default is ovh-eu."),
        Field::required("project", "The id of the Public Cloud project."),
    ],
    credentials: &[
        Field::optional(
            "application_key",
            "Give this with the application secret and the consumer key, or else give an OAuth2 client.",
        ),
        Field::optional("application_secret", "The secret of that application."),
        Field::optional("consumer_key", "The consumer key that grants the application its rights."),
        Field::optional("client_id", "The id of a service account's OAuth2 client."),
        Field::optional("client_secret", "That client's secret."),
    ],
    vendor_ref: "the cluster's id",
    rules: &RULES,
    features: Features::NONE,
    conventions: Conventions::WITH_CALICO,
    cadence: Cadence {
        poll_interval: Duration::from_secs(30),
        has_short_polls: true,
        survey_max_age: Duration::from_secs(30),
        confirms_twice: true,
        per_step: Duration::from_mins(90),
        // A node takes about five minutes, and ten more if its drain is blocked.
        per_node: Duration::from_mins(20),
    },
    // OVH publishes no limit, and has advised 60 a minute.
    quota: Quota::per_minute("calls", 48, 9),
    tenant: Some("project"),
    terraform: &terraform::TERRAFORM,
    doctor: &doctor::RULES,
    connect,
};

const RULES: VendorRules = VendorRules { patches: Patches::Unnamed, ..VendorRules::WHOLE_CLUSTER };

const CLUSTERS: Endpoint =
    Endpoint::get("/1.0/cloud/project/{}/kube").needs("publicCloudProject:apiovh:kube/get");
const CLUSTER: Endpoint =
    Endpoint::get("/1.0/cloud/project/{}/kube/{}").needs("publicCloudProject:apiovh:kube/get");
const POOLS: Endpoint = Endpoint::get("/1.0/cloud/project/{}/kube/{}/nodepool")
    .needs("publicCloudProject:apiovh:kube/nodepool/get");
const NODES: Endpoint = Endpoint::get("/1.0/cloud/project/{}/kube/{}/node")
    .needs("publicCloudProject:apiovh:kube/node/get");
const KUBECONFIG: Endpoint =
    Endpoint::read_only_post("/1.0/cloud/project/{}/kube/{}/kubeconfig", &[])
        .needs("publicCloudProject:apiovh:kube/kubeconfig/create")
        .returning_secret();
const UPDATE: Endpoint =
    Endpoint::write(Verb::Post, "/1.0/cloud/project/{}/kube/{}/update", &["strategy"])
        .needs("publicCloudProject:apiovh:kube/update");

/// One call each for the cluster, its pools and the first page of its nodes.
const CALLS_IN_A_READ: u32 = 3;
/// The last read of the cluster, and the write.
const CALLS_IN_A_WRITE: u32 = 2;
/// The last read before a write reuses a list of nodes that is younger than this.
const NODES_MAX_AGE: Duration = Duration::from_secs(10);

struct Ovh {
    api: Session,
    project: String,
    states: StateCache<wire::ClusterState>,
    kubeconfigs: KubeconfigCache,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let hosts = auth::Hosts::of(&setup)?;
    let project = setup.id_setting("project", "the Public Cloud project's id, 32 hex digits")?;
    let api = Session {
        transport: setup.transport(
            setup.origin(hosts.api),
            &[&CLUSTERS, &CLUSTER, &POOLS, &NODES, &KUBECONFIG, &UPDATE],
        ),
        keys: auth::keys(&setup, &hosts)?,
        error: wire::error,
    };
    Ok(Arc::new(Ovh {
        api,
        project,
        states: StateCache::default(),
        kubeconfigs: KubeconfigCache::default(),
    }))
}

impl Ovh {
    async fn cluster(&self, id: &str) -> Result<wire::Cluster, VendorError> {
        self.api.read(Call::new(&CLUSTER, &[&self.project, id])).await
    }

    async fn all<T: DeserializeOwned>(
        &self,
        endpoint: &'static Endpoint,
        segments: &[&str],
    ) -> Result<Vec<T>, VendorError> {
        all_pages(|cursor| async move {
            let call =
                Call::new(endpoint, segments).header("x-pagination-cursor", cursor.as_deref());
            let reply = self.api.call(call).await?;
            Ok((reply.parse()?, reply.header("x-pagination-cursor-next")))
        })
        .await
    }

    /// Reserves slots for several calls at once. At OVH's low rate limit, calls that queued one by
    /// one would be many seconds apart.
    async fn reserve(&self, calls: u32) -> Result<(), VendorError> {
        self.api.transport.reserve(&Call::new(&CLUSTER, &[]), calls).await
    }

    async fn read_state(&self, id: &str) -> Result<wire::ClusterState, VendorError> {
        self.reserve(CALLS_IN_A_READ).await?;
        self.read_pools_and_nodes(id, self.cluster(id).await?).await
    }

    async fn read_pools_and_nodes(
        &self,
        id: &str,
        cluster: wire::Cluster,
    ) -> Result<wire::ClusterState, VendorError> {
        self.reserve(CALLS_IN_A_READ - 1).await?;
        let pools = self.all(&POOLS, &[&self.project, id]).await;
        let pools = pools.map_err(VendorError::for_other_resource)?;
        Ok(wire::ClusterState {
            cluster,
            pools,
            nodes: self.nodes(id).await?,
            ended: Instant::now(),
        })
    }

    async fn nodes(&self, id: &str) -> Result<Vec<wire::Node>, VendorError> {
        self.all(&NODES, &[&self.project, id]).await.map_err(VendorError::for_other_resource)
    }

    /// The last read before a write. It skips the pools, because the write does not depend on them.
    async fn read_before_write(&self, id: &str) -> Result<wire::ClusterState, VendorError> {
        let cluster = self.cluster(id).await?;
        let nodes =
            match self.states.fresh(id).await.filter(|it| it.ended.elapsed() < NODES_MAX_AGE) {
                Some(state) => state.nodes.clone(),
                None => self.nodes(id).await?,
            };
        Ok(wire::ClusterState { cluster, pools: Vec::new(), nodes, ended: Instant::now() })
    }
}

fn survey_of(state: &wire::ClusterState) -> Survey {
    Survey {
        observed: state.before_a_step(),
        offers: Offers { refusal: state.refusal(), ..state.cluster.offers() },
        rules: RULES,
        memo: Value::Null,
    }
}

#[async_trait]
impl Vendor for Ovh {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        // Terraform's import id has the project in front.
        let reference = vendor_ref.trim().to_ascii_lowercase();
        let id = reference.strip_prefix(&self.project).and_then(|it| it.strip_prefix('/'));
        super::parse_cluster_id(&PROFILE, id.unwrap_or(vendor_ref))
    }

    async fn verify(&self) -> Result<(), VendorError> {
        self.api.read::<Vec<String>>(Call::new(&CLUSTERS, &[&self.project])).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        let ids = self.all::<String>(&CLUSTERS, &[&self.project]).await?;
        Ok(ids
            .iter()
            .map(|id| Listed { name: None, vendor_ref: id.to_ascii_lowercase() })
            .collect())
    }

    async fn name(&self, id: &str) -> Result<String, VendorError> {
        Ok(self.cluster(id).await?.name.unwrap_or_default())
    }

    async fn observe(&self, id: &str) -> Result<Observation, VendorError> {
        Ok(self.read_state(id).await?.observation())
    }

    async fn survey(&self, id: &str, _: &Request) -> Result<Survey, VendorError> {
        Ok(survey_of(&*self.states.read_and_cache(id, self.read_state(id)).await?))
    }

    async fn survey_for(&self, id: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        if let Some(state) = focus.reusable_state(&self.states, id).await {
            return Ok(survey_of(&state));
        }
        // Reserve the write's slots too, so that it can follow the read at once. The extra slot is
        // for a second page of nodes, which is usual.
        if !focus.pending.is_empty() && *focus.known.health() == Health::Ready {
            self.reserve(CALLS_IN_A_READ + 1 + CALLS_IN_A_WRITE).await?;
        }
        self.survey(id, focus.request).await
    }

    async fn access(&self, id: &str, known: &Observation) -> Result<Access, VendorError> {
        let fetch = async {
            let answer =
                self.api.call(Call::new(&KUBECONFIG, &[&self.project, id])).await?.verbatim()?;
            Kubeconfig::issued(answer["content"].as_str().unwrap_or_default())
        };
        self.kubeconfigs.get(&known.identity, fetch).await
    }

    async fn forget_access(&self, known: &Observation) {
        self.kubeconfigs.forget(&known.identity).await;
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("nodepool"))
    }

    async fn prepare(&self, _: &str, _: &Step, _: &mut Survey) -> Result<(), VendorError> {
        self.reserve(CALLS_IN_A_WRITE).await?;
        self.api.wait_for_slot(&UPDATE).await
    }

    async fn send(
        &self,
        id: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        let (Step::Cluster { to, .. }, Some(planned_on)) =
            (&intent.step, &intent.before.control_plane.version)
        else {
            return Err(unsupported(&PROFILE, &intent.step));
        };
        let state = self.read_before_write(id).await.map_err(VendorError::before_sending)?;
        let now = state.observation().control_plane;
        if !state.is_idle()
            || now.version.as_ref() != Some(planned_on)
            || now.patch_pending != intent.before.control_plane.patch_pending
        {
            return Err(changed_since_survey(&PROFILE));
        }
        // When a hop is resumed, the cluster already shows the new minor and only its nodes are
        // behind. `NEXT_MINOR` would then go too far.
        let strategy = if to.as_ref().is_some_and(|to| to.minor() > planned_on.minor()) {
            "NEXT_MINOR"
        } else {
            "LATEST_PATCH"
        };
        let call = Call::new(&UPDATE, &[&self.project, id]).json(json!({"strategy": strategy}));
        self.api.call(call.permitted(permit)).await.map(|_| Receipt::default())
    }

    async fn recover(
        &self,
        id: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError> {
        let state = self.read_state(id).await?;
        Ok((state.recovery(intent), state.observation()))
    }

    async fn follow(&self, id: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        if work.needs_observation {
            self.reserve(CALLS_IN_A_READ).await?;
        }
        let cluster = self.cluster(id).await?;
        if !work.needs_observation && cluster.is_still_working_on(&work.intent.step) {
            return Ok(Followed::StillRunning(None));
        }
        let state = self.states.read_and_cache(id, self.read_pools_and_nodes(id, cluster)).await?;
        Ok(Followed::seen(state.progress(&work.intent.step), state.observation()))
    }
}
