//! Azure Kubernetes Service: the control plane and each pool move apart, or all in one step, each
//! through a PUT of the whole resource.

mod address;
mod auth;
mod endpoints;
mod images;
mod lookups;
mod notices;
mod offers;
mod operations;
mod reading;
mod support;
mod terraform;
mod wire;
mod writes;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use self::endpoints::{ALLOWED, CLUSTERS, NEWEST_IMAGE, POOL, USER_CREDENTIAL};
use super::{
    Access, BadAccount, Capabilities, Focus, Followed, Kubeconfig, Listed, Membership, Pace,
    Permit, Profile, Progress, Recovery, Vendor, Work,
    cache::{Kubeconfigs, Looks, Shared},
    connector::Setup,
    memo_of,
    session::{Session, all_pages},
    tokens::AccessTokens,
    transport::{Call, Endpoint, Quota},
};
use crate::domain::{
    Health, Intent, Minor, Observation, Receipt, Request, Step, Survey, VendorError, VendorSupport,
    text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "aks",
    title: "AKS",
    settings: &["tenant_id", "subscription_id", "cloud"],
    credentials: &["client_id", "client_secret", "ambient"],
    vendor_ref: "resource-group/name",
    capabilities: Capabilities {
        exact_patches: true,
        control_plane_alone: true,
        node_pools_alone: true,
        image_types: true,
        image_releases: true,
        addons: false,
        workload_identity: true,
    },
    pace: Pace {
        poll_interval: Duration::from_secs(30),
        has_short_polls: true,
        survey_lasts: Duration::from_secs(30),
        confirms_twice: false,
        per_step: Duration::from_hours(1),
        // The default drain timeout is 30 minutes.
        per_node: Duration::from_mins(45),
    },
    // Resource Manager allows 25 reads a second, from a bucket of 250.
    quota: Quota::per_second("calls", 23, 200),
    tenant: Some("subscription_id"),
    terraform: &terraform::PROVIDER,
    connect,
};

struct Aks {
    api: Session,
    kubernetes: Arc<AccessTokens>,
    subscription: String,
    looks: Looks<wire::Cluster>,
    /// By region.
    versions: Shared<wire::RegionalVersions>,
    /// By all that a pool's profile depends on.
    pool_profiles: Shared<wire::Wrapped<wire::Upgrades>>,
    kubeconfigs: Kubeconfigs,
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
        looks: Looks::default(),
        versions: Shared::default(),
        pool_profiles: Shared::default(),
        kubeconfigs: Kubeconfigs::default(),
    }))
}

impl Aks {
    /// A call about `cluster`, or about one of its pools.
    fn about<'a>(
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
            .read::<wire::ClusterList>(Call::new(&CLUSTERS, &[&self.subscription]))
            .await
            .map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        let clusters = all_pages(|link| async move {
            let call = match &link {
                Some(link) => Call::following(&CLUSTERS, link),
                None => Call::new(&CLUSTERS, &[&self.subscription]),
            };
            let page: wire::ClusterList = self.api.read(call).await?;
            Ok((page.value, page.next_link))
        });
        let listed = |it: wire::Named| Listed {
            vendor_ref: self.locate(&it.id).unwrap_or(it.id),
            name: Some(it.name),
        };
        Ok(clusters.await?.into_iter().map(listed).collect())
    }

    async fn observe(&self, cluster: &str) -> Result<Observation, VendorError> {
        Ok(self.look(cluster).await?.observation())
    }

    async fn support(
        &self,
        name: &str,
        minor: Minor,
    ) -> Result<Option<VendorSupport>, VendorError> {
        let cluster = match self.looks.last(name).await {
            Some(cluster) => cluster,
            None => self.look(name).await?,
        };
        Ok(support::long_term(minor).filter(|_| cluster.has_long_term_support()))
    }

    async fn survey(&self, name: &str, request: &Request) -> Result<Survey, VendorError> {
        self.survey_of(name, &*self.look(name).await?, request, None).await
    }

    async fn survey_for(&self, name: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        // Any step needs a turn in the scarce quota, so nothing is read until there is one.
        if !focus.pending.is_empty() {
            let scarce = Call::new(&POOL, &[]).within(focus.known.region.as_deref());
            self.api.transport.reserve(&scarce, 1).await?;
        }
        let cluster = match focus.look_in(&self.looks, name).await {
            Some(cluster) => cluster,
            None => self.look(name).await?,
        };
        self.survey_of(name, &cluster, focus.request, Some(focus)).await
    }

    /// With Entra, the kubeconfig names a command to run in place of a credential.
    async fn access(&self, cluster: &str, known: &Observation) -> Result<Access, VendorError> {
        let ask = async {
            let call = self.about(&USER_CREDENTIAL, cluster, None).within(known.region.as_deref());
            let answer = self.api.call(call).await?.verbatim()?;
            Kubeconfig::issued_in_base64(
                answer["kubeconfigs"][0]["value"].as_str().unwrap_or_default(),
            )
        };
        let mut access = self.kubeconfigs.get(&known.identity, ask).await?;
        if let Access::Direct(config) | Access::Kept(config) = &mut access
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

    /// A pool is read once more before its write, in the scarce quota, so that turn is taken too.
    async fn prepare(&self, _: &str, step: &Step, survey: &mut Survey) -> Result<(), VendorError> {
        let (write, transport) = (writes::endpoint_for(step), &self.api.transport);
        let call = |endpoint| Call::new(endpoint, &[]).within(survey.observed.region.as_deref());
        if step.pool().is_some() {
            transport.reserve(&call(&POOL), 1 + u32::from(*write == NEWEST_IMAGE)).await?;
        }
        transport.take_turn(&call(write)).await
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
        Ok((operations::recovery(intent, &memo_of(intent)?, &cluster), cluster.observation()))
    }

    /// Each cluster has a quota of its own for being read, while operations share two a second. So
    /// the operation is left alone for as long as the resource is busy.
    async fn follow(&self, name: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        let (intent, tags) = (work.intent, memo_of(work.intent)?);
        let followed = |cluster: &wire::Cluster, told| {
            Followed::seen(
                operations::progress(intent, &tags, cluster, told),
                cluster.observation(),
            )
        };
        if work.needs_observation {
            let told = self.operation(work).await?;
            return Ok(followed(&*self.look(name).await?, told));
        }
        let cluster = self.look(name).await?;
        let observed = cluster.observation();
        let health = intent.step.health_in(&observed);
        let told = match health {
            Some(Health::Busy(_)) => work.receipt.address.as_ref().map(|_| Progress::Running(None)),
            _ => self.operation(work).await?,
        };
        let may_have_changed_since = match &told {
            None | Some(Progress::Running(_) | Progress::RunningFor(_)) => false,
            Some(Progress::Finished) => !operations::shows_success(intent, &tags, &cluster),
            Some(_) => true,
        };
        if may_have_changed_since {
            return Ok(followed(&*self.look(name).await?, told));
        }
        Ok(followed(&cluster, told))
    }
}
