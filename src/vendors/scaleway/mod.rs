//! The adapter for Scaleway Kubernetes (Kapsule). The control plane and each pool are upgraded by a
//! call of their own, which returns no operation to poll. A resource shows its target version from
//! the moment of the call.

mod audit;
mod auth;
mod doctor;
mod endpoints;
mod lookups;
mod offers;
mod progress;
mod reading;
mod terraform;
mod wire;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use secrecy::SecretString;
use serde_json::json;

use super::{
    Access, BadAccount, Cadence, Conventions, Features, Field, Focus, Followed, Listed, Membership,
    Permit, Profile, Recovery, SUPPORT_DATES_MAX_AGE, Vendor, Work,
    cache::{KubeconfigCache, SharedCache, StateCache},
    connector::Setup,
    parse_memo,
    session::{FixedKey, Session},
    transport::{Call, Quota, shared_since},
    unsupported,
};
use crate::domain::{
    Intent, Maintenance, Minor, Observation, Receipt, Request, Review, Step, Survey, VendorError,
    VendorSupport, VendorTags,
    text::{Invalid, quoted},
};

pub static PROFILE: Profile = Profile {
    name: "scaleway",
    title: "Scaleway",
    settings: &[
        Field::required("region", "The clusters' region, such as fr-par, nl-ams or pl-waw."),
        Field::optional("project_id", "Discover only the clusters of this project."),
    ],
    credentials: &[Field::required(
        "secret_key",
        "The secret key of an API key with KubernetesFullAccess. Its access key is not needed.",
    )],
    vendor_ref: "the cluster's id",
    rules: &offers::RULES,
    features: Features { tags: true, ..Features::NONE },
    conventions: Conventions::WITH_CALICO,
    cadence: Cadence {
        poll_interval: Duration::from_secs(15),
        has_short_polls: true,
        survey_max_age: Duration::from_secs(5),
        confirms_twice: true,
        per_step: Duration::from_mins(30),
        per_node: Duration::from_mins(25),
    },
    // Scaleway throttles, and publishes no limit.
    quota: Quota::per_second("calls", 10, 4),
    tenant: None,
    terraform: &terraform::TERRAFORM,
    doctor: &doctor::RULES,
    connect,
};

struct Scaleway {
    api: Session,
    region: String,
    project: Option<String>,
    /// A cluster's API server accepts it as a bearer token.
    secret_key: SecretString,
    states: StateCache<wire::ClusterState>,
    catalogue: SharedCache<Vec<wire::OfferedVersion>>,
    kubeconfigs: KubeconfigCache,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let region = setup.region("fr-par")?;
    let project = (setup.optional_setting("project_id")?)
        .map(|_| setup.id_setting("project_id", "the project's id, a UUID"))
        .transpose()?;
    let secret_key = auth::secret_key(&setup)?;
    let api = Session {
        transport: setup.transport(setup.origin("https://api.scaleway.com"), endpoints::ALL),
        keys: Arc::new(FixedKey(Arc::new(auth::AuthToken(secret_key.clone())))),
        error: wire::error,
    };
    Ok(Arc::new(Scaleway {
        api,
        region,
        project,
        secret_key,
        states: StateCache::default(),
        catalogue: SharedCache::with_max_age(SUPPORT_DATES_MAX_AGE),
        kubeconfigs: KubeconfigCache::default(),
    }))
}

#[async_trait]
impl Vendor for Scaleway {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        // Terraform's id has the region in front.
        match vendor_ref.trim().split_once('/') {
            None => super::parse_cluster_id(&PROFILE, vendor_ref),
            Some((region, id)) if region.eq_ignore_ascii_case(&self.region) => {
                super::parse_cluster_id(&PROFILE, id)
            }
            Some((region, _)) => Err(Invalid(format!(
                "this cluster is in {}, and the account's region is {}",
                quoted(region),
                self.region
            ))),
        }
    }

    async fn verify(&self) -> Result<(), VendorError> {
        let call = Call::new(&endpoints::CLUSTERS, &[&self.region])
            .query("project_id", self.project.as_deref())
            .query("page_size", "1");
        self.api.read::<wire::List<wire::Named>>(call).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        let listed = |it: wire::Named| Listed {
            name: Some(it.name.unwrap_or_default()),
            vendor_ref: it.id.to_ascii_lowercase(),
        };
        Ok(self.all_clusters().await?.into_iter().map(listed).collect())
    }

    async fn observe(&self, id: &str) -> Result<Observation, VendorError> {
        Ok(self.state(id).await?.observation())
    }

    async fn observe_with_tags(
        &self,
        id: &str,
    ) -> Result<(Observation, Option<VendorTags>), VendorError> {
        let state = self.state(id).await?;
        Ok((state.observation(), state.cluster.tags()))
    }

    async fn support(&self, _: &str, minor: Minor) -> Result<Option<VendorSupport>, VendorError> {
        Ok(offers::support(&self.catalogue(None).await?, minor))
    }

    async fn maintenance(
        &self,
        id: &str,
        _: Option<&Maintenance>,
    ) -> Result<Option<Maintenance>, VendorError> {
        Ok(Some(match self.states.last(id).await {
            Some(state) => state.cluster.maintenance(),
            None => self.cluster(id).await?.maintenance(),
        }))
    }

    async fn survey(&self, id: &str, _: &Request) -> Result<Survey, VendorError> {
        self.read_survey(id, Some(shared_since())).await
    }

    async fn survey_for(&self, id: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        if focus.moves_control_plane() {
            // The catalogue supplies only later hops, so any cached one will do.
            return self.read_survey(id, None).await;
        }
        let state = match focus.reusable_state(&self.states, id).await {
            Some(state) => state,
            None => self.state(id).await?,
        };
        Ok(offers::survey(&state, &[], &[]))
    }

    async fn access(&self, id: &str, known: &Observation) -> Result<Access, VendorError> {
        self.kubeconfigs.get(&known.identity, self.kubeconfig(id)).await
    }

    async fn forget_access(&self, known: &Observation) {
        self.kubeconfigs.forget(&known.identity).await;
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("k8s.scaleway.com/pool-name"))
    }

    async fn prepare(&self, _: &str, _: &Step, _: &mut Survey) -> Result<(), VendorError> {
        self.api.wait_for_slot(&endpoints::UPGRADE_CLUSTER).await
    }

    async fn send(
        &self,
        id: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        let memo: progress::Memo = parse_memo(intent)?;
        let call = match (&intent.step, memo.of(&intent.step)) {
            (Step::ControlPlane { to: Some(to), .. }, _) => {
                Call::new(&endpoints::UPGRADE_CLUSTER, &[&self.region, id])
                    .json(json!({"version": to, "upgrade_pools": false}))
            }
            (Step::NodePool { to: Some(to), .. }, Some(pool)) => {
                Call::new(&endpoints::UPGRADE_POOL, &[&self.region, &pool.id])
                    .json(json!({"version": to}))
            }
            _ => return Err(unsupported(&PROFILE, &intent.step)),
        };
        self.api.call(call.permitted(permit)).await.map(|_| Receipt::default())
    }

    async fn recover(
        &self,
        id: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError> {
        let state = self.state(id).await?;
        let observed = state.observation();
        let (then, now) = (parse_memo(intent)?, progress::Memo::new(&state));
        Ok((progress::recovery(intent, &observed, &then, &now), observed))
    }

    async fn review(
        &self,
        id: &str,
        known: &Observation,
        _: &[String],
    ) -> Result<Review, VendorError> {
        Ok(progress::review(known, &*self.state(id).await?))
    }

    async fn follow(&self, id: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        if !work.needs_observation && self.is_still_working(id, work.intent).await? {
            return Ok(Followed::StillRunning(None));
        }
        let observed = self.observe(id).await?;
        Ok(Followed::seen(progress::progress(work.intent, &observed), observed))
    }
}
