//! The adapter for Azure Kubernetes Service. The control plane and each pool are upgraded
//! separately, or all in one step where AKS requires that. A version changes through a PUT of the
//! whole resource.

mod address;
mod audit;
mod auth;
mod doctor;
mod endpoints;
mod images;
mod lookups;
mod maintenance;
mod notices;
mod offers;
mod operations;
mod pace;
mod reading;
mod rollback;
mod support;
mod terraform;
mod wire;
mod writes;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use self::endpoints::{ALLOWED, CLUSTERS, NEWEST_IMAGE, POOL, USER_CREDENTIAL};
use super::{
    Aborted, Access, BadAccount, Cadence, Conventions, Features, Field, Focus, Followed,
    Kubeconfig, Listed, Membership, Permit, Profile, Progress, Recovery, Vendor, Work,
    cache::{KubeconfigCache, SharedCache, StateCache},
    connector::Setup,
    parse_memo,
    session::{Session, all_pages},
    tokens::AccessTokens,
    transport::{Call, Endpoint, Quota},
};
use crate::domain::{
    Health, Intent, Maintenance, Minor, Observation, Receipt, Request, RollbackGoal,
    RollbackOffers, Step, Survey, VendorError, VendorSupport, VendorTags, text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "aks",
    title: "AKS",
    settings: &[
        Field::required("tenant_id", "The id of the Entra tenant."),
        Field::required("subscription_id", "The id of the subscription that has the clusters."),
        Field::optional("cloud", "public, usgovernment or china. The default is public."),
    ],
    credentials: &[
        Field::optional("client_id", "The service principal's application id."),
        Field::optional("client_secret", "The value of its secret, and not the secret's id."),
        Field::AMBIENT,
    ],
    vendor_ref: "resource-group/name",
    rules: &offers::RULES,
    features: Features {
        image_types: true,
        addons: false,
        workload_identity: true,
        abort: true,
        tags: true,
    },
    conventions: Conventions {
        runs_addon: |_, it, _| {
            it.has_label("kubernetes.azure.com/managedby", "aks")
                || it.namespace == "aks-istio-system"
        },
        ..Conventions::NONE
    },
    cadence: Cadence {
        poll_interval: Duration::from_secs(30),
        has_short_polls: true,
        survey_max_age: Duration::from_secs(30),
        confirms_twice: false,
        per_step: Duration::from_hours(1),
        // The default drain timeout is 30 minutes.
        per_node: Duration::from_mins(45),
    },
    // Resource Manager allows 25 reads a second, with a burst of 250.
    quota: Quota::per_second("calls", 23, 200),
    tenant: Some("subscription_id"),
    terraform: &terraform::TERRAFORM,
    doctor: &doctor::RULES,
    connect,
};

struct Aks {
    api: Session,
    kubernetes: Arc<AccessTokens>,
    subscription: String,
    states: StateCache<wire::Cluster>,
    /// Keyed by region.
    versions: SharedCache<wire::RegionalVersions>,
    /// Keyed by everything that a pool's upgrade profile depends on.
    pool_profiles: SharedCache<wire::Wrapped<wire::Upgrades>>,
    kubeconfigs: KubeconfigCache,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let cloud = auth::Cloud::of(&setup)?;
    let subscription = setup.id_setting("subscription_id", "the subscription's id, a GUID")?;
    let api = Session {
        transport: setup.transport(cloud.management.clone(), ALLOWED),
        keys: auth::tokens(&setup, &cloud, &cloud.scope)?,
        error: wire::error,
    };
    let kubernetes = auth::tokens(&setup, &cloud, auth::KUBERNETES_SCOPE)?;
    Ok(Arc::new(Aks {
        api,
        kubernetes,
        subscription,
        states: StateCache::default(),
        versions: SharedCache::default(),
        pool_profiles: SharedCache::default(),
        kubeconfigs: KubeconfigCache::default(),
    }))
}

impl Aks {
    /// Builds a call to `cluster`, or to one of its pools.
    fn call_to<'a>(
        &'a self,
        endpoint: &'static Endpoint,
        cluster: &'a str,
        pool: Option<&'a str>,
    ) -> Call<'a> {
        let segments: Vec<_> = [self.subscription.as_str()]
            .into_iter()
            .chain(cluster.split('/'))
            .chain(pool)
            .collect();
        Call::new(endpoint, &segments)
    }
}

#[async_trait]
impl Vendor for Aks {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        address::canonical(vendor_ref, &self.subscription)
    }

    async fn verify(&self) -> Result<(), VendorError> {
        self.api
            .read::<wire::Page<wire::Named>>(Call::new(&CLUSTERS, &[&self.subscription]))
            .await
            .map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        let clusters = all_pages(|link| async move {
            let call = match &link {
                Some(link) => Call::following(&CLUSTERS, link),
                None => Call::new(&CLUSTERS, &[&self.subscription]),
            };
            let page: wire::Page<wire::Named> = self.api.read(call).await?;
            Ok((page.value, page.next_link))
        });
        let listed = |it: wire::Named| Listed {
            vendor_ref: self.locate(&it.id).unwrap_or(it.id),
            name: Some(it.name),
        };
        Ok(clusters.await?.into_iter().map(listed).collect())
    }

    async fn observe(&self, cluster: &str) -> Result<Observation, VendorError> {
        Ok(self.read_state(cluster).await?.observation())
    }

    async fn observe_with_tags(
        &self,
        cluster: &str,
    ) -> Result<(Observation, Option<VendorTags>), VendorError> {
        let state = self.read_state(cluster).await?;
        Ok((state.observation(), super::tags::from_object(&state.tags)))
    }

    async fn support(
        &self,
        name: &str,
        minor: Minor,
    ) -> Result<Option<VendorSupport>, VendorError> {
        let cluster = self.last_state(name).await?;
        Ok(support::long_term(minor).filter(|_| cluster.has_long_term_support()))
    }

    async fn maintenance(
        &self,
        name: &str,
        known: Option<&Maintenance>,
    ) -> Result<Option<Maintenance>, VendorError> {
        self.read_maintenance(name, known).await.map(Some)
    }

    async fn survey(&self, name: &str, request: &Request) -> Result<Survey, VendorError> {
        self.survey_of(name, &*self.read_state(name).await?, request, None).await
    }

    async fn survey_for(&self, name: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        // Every step needs a slot in the tightest rate limit (`OTHER`). Reserve it first, so that
        // no read is wasted if there is none.
        if !focus.pending.is_empty() {
            let scarce = Call::new(&POOL, &[]).in_region(focus.known.region.as_deref());
            self.api.transport.reserve(&scarce, 1).await?;
        }
        let cluster = match focus.reusable_state(&self.states, name).await {
            Some(cluster) => cluster,
            None => self.read_state(name).await?,
        };
        self.survey_of(name, &cluster, focus.request, Some(focus)).await
    }

    /// With Entra integration, the kubeconfig has an `exec` command in place of a credential.
    /// Kratchet gets an Entra token itself.
    async fn access(&self, cluster: &str, known: &Observation) -> Result<Access, VendorError> {
        let fetch = async {
            let call =
                self.call_to(&USER_CREDENTIAL, cluster, None).in_region(known.region.as_deref());
            let answer = self.api.call(call).await?.verbatim()?;
            Kubeconfig::issued_in_base64(
                answer["kubeconfigs"][0]["value"].as_str().unwrap_or_default(),
            )
        };
        let mut access = self.kubeconfigs.get(&known.identity, fetch).await?;
        if let Access::Direct(config) | Access::Cached(config) = &mut access
            && !config.has_credentials()
        {
            config.token = Some(self.kubernetes.current().await?);
        }
        Ok(access)
    }

    async fn forget_access(&self, known: &Observation) {
        self.kubeconfigs.forget(&known.identity).await;
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("kubernetes.azure.com/agentpool"))
    }

    /// A pool is read once more just before its write. That read counts against the tightest rate
    /// limit, so its slot is reserved here too.
    async fn prepare(&self, _: &str, step: &Step, survey: &mut Survey) -> Result<(), VendorError> {
        let (write, transport) = (writes::endpoint_for(step), &self.api.transport);
        let call = |endpoint| Call::new(endpoint, &[]).in_region(survey.observed.region.as_deref());
        if step.pool().is_some() {
            transport.reserve(&call(&POOL), 1 + u32::from(*write == NEWEST_IMAGE)).await?;
        }
        transport.wait_for_slot(&call(write)).await
    }

    async fn send(
        &self,
        cluster: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        self.write(cluster, intent, permit).await
    }

    async fn recover(
        &self,
        cluster: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError> {
        let cluster = self.cluster(cluster).await?;
        Ok((operations::recovery(intent, &parse_memo(intent)?, &cluster), cluster.observation()))
    }

    /// Each cluster has its own quota for reads, while all polls of operations share two calls a
    /// second. So the operation is not polled while the cluster shows the resource as busy, unless
    /// the engine asks for a full observation.
    async fn follow(&self, name: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        let (intent, memo) = (work.intent, parse_memo(work.intent)?);
        let followed = |cluster: &wire::Cluster, reported| {
            Followed::seen(
                operations::progress(intent, &memo, cluster, reported),
                cluster.observation(),
            )
        };
        if work.needs_observation {
            let reported = self.operation(work.receipt, work.known.region.as_deref()).await?;
            return Ok(followed(&*self.read_state(name).await?, reported));
        }
        let cluster = self.read_state(name).await?;
        let observed = cluster.observation();
        let health = intent.step.health_in(&observed);
        let reported = match health {
            Some(Health::Busy(_)) => work.receipt.address.as_ref().map(|_| Progress::Running(None)),
            _ => self.operation(work.receipt, work.known.region.as_deref()).await?,
        };
        let may_have_changed_since = match &reported {
            None | Some(Progress::Running(_) | Progress::RunningFor(_)) => false,
            Some(Progress::Finished) => !operations::shows_success(intent, &memo, &cluster),
            Some(_) => true,
        };
        if may_have_changed_since {
            return Ok(followed(&*self.read_state(name).await?, reported));
        }
        Ok(followed(&cluster, reported))
    }

    async fn abort(
        &self,
        name: &str,
        intent: &Intent,
        receipt: &Receipt,
        permit: Permit,
    ) -> Result<Aborted, VendorError> {
        self.abort_roll(name, intent, receipt, permit).await
    }

    fn allows_rollback(&self) -> bool {
        self.api.transport.allows_rollback()
    }

    async fn rollback_offers(
        &self,
        name: &str,
        _: &RollbackGoal,
        steps: &[Step],
    ) -> Result<RollbackOffers, VendorError> {
        self.offers_for_rollback(name, steps).await
    }
}
