//! Google Kubernetes Engine: the control plane and each pool move apart, each as an operation.

mod address;
mod auth;
mod endpoints;
mod errors;
mod offers;
mod operations;
mod reading;
mod terraform;
mod wire;
mod writes;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::{
    address::Address,
    endpoints::*,
    writes::{Memo, request},
};
use super::{
    Access, BadAccount, Capabilities, Kubeconfig, Listed, Membership, Pace, Permit, Profile,
    Progress, Recovery, Vendor, changed_since_survey,
    connector::Setup,
    memo_of,
    session::Session,
    tokens::AccessTokens,
    transport::{Call, Endpoint, Quota},
    unsupported,
};
use crate::domain::{
    Fault, Intent, Minor, Observation, Receipt, Request, Step, Survey, VendorError, VendorSupport,
    text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "gke",
    title: "GKE",
    settings: &["project"],
    credentials: &["service_account_key", "ambient"],
    vendor_ref: "location/name",
    capabilities: Capabilities {
        exact_patches: true,
        control_plane_alone: true,
        node_pools_alone: true,
        image_types: true,
        image_releases: false,
        addons: false,
        workload_identity: true,
    },
    pace: Pace {
        poll_interval: Duration::from_secs(10),
        confirms_twice: false,
        per_step: Duration::from_hours(2),
        // A blocked drain alone may hold a node for an hour.
        per_node: Duration::from_mins(70),
    },
    // Far below the 10,000 reads a second that a project may make.
    quota: Quota::per_second("calls", 500, 100),
    tenant: Some("project"),
    terraform: &terraform::PROVIDER,
    connect,
};

struct Gke {
    api: Session,
    tokens: Arc<AccessTokens>,
    project: String,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let project = setup.id_setting("project", "the project's id, such as shop-prod")?;
    let transport = setup.transport(setup.origin("https://container.googleapis.com"), ALLOWED);
    let tokens = auth::tokens(&setup)?;
    let api = Session { transport, keys: tokens.clone(), error: errors::of_api };
    Ok(Arc::new(Gke { api, tokens, project }))
}

impl Gke {
    /// `within` is the path's parameters after the project.
    async fn read<T: DeserializeOwned>(
        &self,
        endpoint: &'static Endpoint,
        within: &[&str],
    ) -> Result<T, VendorError> {
        self.api.read(Call::new(endpoint, &[&[self.project.as_str()], within].concat())).await
    }

    /// A cluster's own fields do not tell of work that is under way or has failed, so its operations
    /// are read too: second, so that any operation behind a version that it shows is in the list.
    async fn look(
        &self,
        address: Address<'_>,
    ) -> Result<(wire::Cluster, wire::OperationList, Observation), VendorError> {
        let cluster = self.read(&CLUSTER, &[address.location, address.name]).await?;
        let list = self.operations(address).await?;
        let observed = reading::observation(address, &cluster, &list.operations);
        Ok((cluster, list, observed))
    }

    async fn operations(&self, address: Address<'_>) -> Result<wire::OperationList, VendorError> {
        self.read(&OPERATIONS, &[address.location]).await.map_err(VendorError::beside_the_cluster)
    }
}

#[async_trait]
impl Vendor for Gke {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        address::canonical(vendor_ref, &self.project)
    }

    async fn verify(&self) -> Result<(), VendorError> {
        self.read::<wire::ClusterList>(&CLUSTERS, &["-"]).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        let list: wire::ClusterList = self.read(&CLUSTERS, &["-"]).await?;
        if !list.missing_zones.is_empty() {
            return Err(incomplete("clusters"));
        }
        let listed = |it: wire::Cluster| Listed {
            vendor_ref: format!("{}/{}", it.location, it.name),
            name: it.name,
        };
        Ok(list.clusters.into_iter().map(listed).collect())
    }

    async fn observe(&self, cluster: &str) -> Result<Observation, VendorError> {
        Ok(self.look(Address::of(cluster)).await?.2)
    }

    /// The form of these timestamps is not documented, so only the day that they begin with is read.
    async fn support(
        &self,
        cluster: &str,
        minor: Minor,
    ) -> Result<Option<VendorSupport>, VendorError> {
        let address = Address::of(cluster);
        let info: Value = self.read(&UPGRADE_INFO, &[address.location, address.name]).await?;
        let day = |field: &str| info[field].as_str()?.get(..10)?.parse().ok();
        Ok(day("endOfStandardSupportTimestamp").map(|ends| VendorSupport {
            minor: minor.into(),
            ends,
            extended_until: day("endOfExtendedSupportTimestamp"),
        }))
    }

    async fn survey(&self, cluster: &str, _: &Request) -> Result<Survey, VendorError> {
        let address = Address::of(cluster);
        let config = self.read::<wire::ServerConfig>(&SERVER_CONFIG, &[address.location]).await;
        let config = config.map_err(VendorError::beside_the_cluster)?;
        let (cluster, list, observed) = self.look(address).await?;
        if !list.missing_zones.is_empty() {
            return Err(incomplete("operations"));
        }
        if config.is_empty() {
            return Err(incomplete("versions"));
        }

        let own_operations = list.operations.into_iter().filter(|it| it.is_on(address));
        let memo = Memo {
            etag: cluster.etag.clone(),
            pool_etags: cluster
                .node_pools
                .iter()
                .map(|it| (it.name.clone(), it.etag.clone()))
                .collect(),
            operations: own_operations.map(|operation| operation.name).collect(),
        };
        Ok(Survey {
            observed,
            offers: offers::offers(address, &cluster, &config),
            rules: offers::rules(&cluster),
            memo: json!(memo),
        })
    }

    /// The DNS endpoint comes first, since it is reachable from outside a private network.
    async fn access(&self, cluster: &str) -> Result<Access, VendorError> {
        let address = Address::of(cluster);
        let cluster: Value = self.read(&CLUSTER, &[address.location, address.name]).await?;
        let dns = &cluster["controlPlaneEndpointsConfig"]["dnsEndpointConfig"];
        let (host, authority) = match dns["allowExternalTraffic"] == true {
            true => (&dns["endpoint"], None),
            false => (&cluster["endpoint"], cluster["masterAuth"]["clusterCaCertificate"].as_str()),
        };
        let server = format!("https://{}", host.as_str().unwrap_or_default());
        Kubeconfig::with_token(&server, authority.map(str::to_owned), self.tokens.current().await?)
            .map(Access::Direct)
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("cloud.google.com/gke-nodepool"))
    }

    /// An operation that ended between the survey's two reads looks over, beside a cluster that
    /// does not show its result yet. A second read of the cluster tells.
    async fn prepare(
        &self,
        cluster: &str,
        step: &Step,
        memo: &mut Value,
    ) -> Result<(), VendorError> {
        let address = Address::of(cluster);
        let now: wire::Cluster = self.read(&CLUSTER, &[address.location, address.name]).await?;
        let (surveyed, etag) = match step.pool() {
            None => (&memo["etag"], now.etag),
            Some(name) => {
                let pool = now.node_pools.into_iter().find(|pool| pool.name == name);
                (&memo["pool_etags"][name], pool.and_then(|pool| pool.etag))
            }
        };
        if surveyed.as_str() != etag.as_deref() {
            return Err(changed_since_survey(&PROFILE));
        }
        self.api.take_turn(&UPDATE_CLUSTER).await
    }

    async fn send(
        &self,
        cluster: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        let address = Address::of(cluster);
        let (endpoint, body) = request(intent, &memo_of(intent)?)
            .ok_or_else(|| unsupported(&PROFILE, &intent.step))?;
        let mut parameters = vec![self.project.as_str(), address.location, address.name];
        parameters.extend(intent.step.pool());

        let call = Call::new(endpoint, &parameters).json(body).permitted(permit);
        Ok(Receipt::of(self.api.call(call).await?.parse::<wire::Operation>()?.name))
    }

    async fn recover(
        &self,
        cluster: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError> {
        let address = Address::of(cluster);
        let list = self.operations(address).await?;
        let known = memo_of::<Memo>(intent)?.operations;
        let recovery = operations::recovery(&intent.step, address, &list, &known);
        Ok((recovery, self.observe(cluster).await?))
    }

    async fn follow(
        &self,
        cluster: &str,
        _: &Intent,
        receipt: &Receipt,
    ) -> Result<(Progress, Observation), VendorError> {
        let name = receipt.operation.as_deref().unwrap_or_default();
        let progress = match self
            .read::<wire::Operation>(&OPERATION, &[Address::of(cluster).location, name])
            .await
        {
            Ok(operation) => operation.progress(),
            Err(error) if error.fault == Fault::NotFound => {
                Progress::Unknown(format!("GKE does not show the operation {name}"))
            }
            Err(error) => return Err(error),
        };
        Ok((progress, self.observe(cluster).await?))
    }
}

fn incomplete(what: &str) -> VendorError {
    VendorError::new(Fault::Unanswered, format!("GKE's list of {what} is incomplete"))
}
