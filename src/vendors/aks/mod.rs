//! Azure Kubernetes Service: the control plane and each pool move apart, or all in one step, each
//! through a PUT of the whole resource.

mod address;
mod auth;
mod endpoints;
mod offers;
mod operations;
mod reading;
mod terraform;
mod wire;
mod writes;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::{
    endpoints::{
        ALLOWED, CLUSTER, CLUSTER_UPGRADES, CLUSTERS, OPERATION, POOL_UPGRADES, USER_CREDENTIAL,
        VERSIONS,
    },
    offers::Catalogue,
    operations::Tags,
};
use super::{
    Access, BadAccount, Capabilities, Kubeconfig, Listed, Membership, Pace, Permit, Profile,
    Progress, Recovery, Vendor,
    connector::Setup,
    memo_of,
    session::{Session, all_pages, unless_gone},
    tokens::AccessTokens,
    transport::{Call, Endpoint, Quota},
};
use crate::domain::{
    Fault, Intent, Observation, Receipt, Request, Scope, Step, Survey, VendorError, text::Invalid,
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
    Ok(Arc::new(Aks { api, kubernetes, subscription }))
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

    async fn cluster(&self, cluster: &str) -> Result<wire::Cluster, VendorError> {
        self.api.read(self.about(&CLUSTER, cluster, None)).await
    }

    async fn read_beside<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, VendorError> {
        self.api.read(call).await.map_err(VendorError::beside_the_cluster)
    }

    /// These calls share a bucket of one a second, so a pool is asked only when its answer matters.
    async fn catalogue(
        &self,
        name: &str,
        cluster: &wire::Cluster,
        request: &Request,
    ) -> Result<Catalogue, VendorError> {
        let location = cluster.region();
        let regional =
            self.read_beside(Call::new(&VERSIONS, &[&self.subscription, &location])).await?;
        let own = self.read_beside(self.about(&CLUSTER_UPGRADES, name, None)).await?;
        let (mut pools, mut newest_images) = (BTreeMap::new(), BTreeMap::new());
        for pool in cluster.pools().iter().filter(|it| request.may_roll(&it.name)) {
            let moves_alone =
                request.scope == Scope::NodePools && pool.version() != cluster.version();
            let needs_own = moves_alone || cluster.minors_ahead_of(pool) > 1;
            let newest: &mut Option<String> =
                newest_images.entry(offers::image_family(pool)).or_default();
            if (needs_own || newest.is_none())
                && let Some(profile) = self.pool_upgrades(name, &pool.name).await?
            {
                newest.clone_from(&profile.properties.latest_node_image_version);
                pools.extend(needs_own.then(|| (pool.name.clone(), profile)));
            }
        }
        Ok(Catalogue { regional, own, pools, newest_images })
    }

    async fn pool_upgrades(
        &self,
        cluster: &str,
        pool: &str,
    ) -> Result<Option<wire::Wrapped<wire::Upgrades>>, VendorError> {
        unless_gone(self.api.read(self.about(&POOL_UPGRADES, cluster, Some(pool))).await)
    }

    /// `None` if the operation cannot be read, which says nothing about the work.
    async fn operation(&self, receipt: &Receipt) -> Result<Option<Progress>, VendorError> {
        let Some(link) = &receipt.address else {
            return Ok(None);
        };
        match self.api.call(Call::following(&OPERATION, link)).await {
            Ok(reply) => {
                Ok(reply.parse::<wire::Operation>().ok().map(|it| it.progress(reply.retry_after())))
            }
            Err(error) if error.fault == Fault::Throttled => Err(error),
            Err(error) => {
                tracing::debug!(%error, "following the resource instead of its operation");
                Ok(None)
            }
        }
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
            name: it.name,
        };
        Ok(clusters.await?.into_iter().map(listed).collect())
    }

    async fn observe(&self, cluster: &str) -> Result<Observation, VendorError> {
        Ok(self.cluster(cluster).await?.observation())
    }

    async fn survey(&self, name: &str, request: &Request) -> Result<Survey, VendorError> {
        let cluster = self.cluster(name).await?;
        let catalogue = match cluster.is_stopped() {
            true => Catalogue::default(),
            false => self.catalogue(name, &cluster, request).await?,
        };
        let (offers, rules) = catalogue.terms_for(&cluster);
        Ok(Survey {
            observed: cluster.observation(),
            memo: json!(Tags::of(&cluster, &offers)),
            offers,
            rules,
        })
    }

    /// With Entra, the kubeconfig names a command to run in place of a credential.
    async fn access(&self, cluster: &str) -> Result<Access, VendorError> {
        let answer =
            self.api.call(self.about(&USER_CREDENTIAL, cluster, None)).await?.verbatim()?;
        let mut config = Kubeconfig::issued_in_base64(
            answer["kubeconfigs"][0]["value"].as_str().unwrap_or_default(),
        )?;
        if !config.has_credentials() {
            config.token = Some(self.kubernetes.current().await?);
        }
        Ok(Access::Direct(config))
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("kubernetes.azure.com/agentpool"))
    }

    async fn prepare(&self, _: &str, step: &Step, _: &mut Value) -> Result<(), VendorError> {
        self.api.take_turn(writes::endpoint_for(step)).await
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

    async fn follow(
        &self,
        cluster: &str,
        intent: &Intent,
        receipt: &Receipt,
    ) -> Result<(Progress, Observation), VendorError> {
        let told = self.operation(receipt).await?;
        let cluster = self.cluster(cluster).await?;
        Ok((operations::progress(intent, &memo_of(intent)?, &cluster, told), cluster.observation()))
    }
}
