//! Google Kubernetes Engine: the control plane and each pool move apart, each as an operation.

mod address;
mod auth;
mod endpoints;
mod errors;
mod lookups;
mod offers;
mod operations;
mod past_rolls;
mod reading;
mod terraform;
mod wire;
mod writes;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use serde_json::{Value, json};

use self::{
    address::Address,
    endpoints::*,
    lookups::Look,
    writes::{Memo, request},
};
use super::{
    Access, BadAccount, Capabilities, Focus, Followed, Kubeconfig, Listed, Membership, Pace,
    Permit, Profile, Progress, Recovery, SUPPORT_DATES_LAST, Vendor, Work,
    cache::{Looks, Shared},
    changed_since_survey,
    connector::Setup,
    memo_of,
    session::Session,
    tokens::AccessTokens,
    transport::{Call, Quota, shared_since},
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
        poll_interval: Duration::from_secs(20),
        has_short_polls: true,
        survey_lasts: Duration::from_secs(5),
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
    looks: Looks<Look>,
    /// By location, as is the next.
    versions: Shared<wire::ServerConfig>,
    operations: Shared<wire::OperationList>,
    /// By location and minor.
    support: Shared<Option<VendorSupport>>,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let project = setup.id_setting("project", "the project's id, such as shop-prod")?;
    let transport = setup.transport(setup.origin("https://container.googleapis.com"), ALLOWED);
    let tokens = auth::tokens(&setup)?;
    let api = Session { transport, keys: tokens.clone(), error: errors::of_api };
    Ok(Arc::new(Gke {
        api,
        tokens,
        project,
        looks: Looks::default(),
        versions: Shared::default(),
        operations: Shared::default(),
        support: Shared::lasting(SUPPORT_DATES_LAST),
    }))
}

impl Gke {
    async fn survey_of(
        &self,
        cluster: &str,
        look: Option<Arc<Look>>,
        versions_since: Instant,
    ) -> Result<Survey, VendorError> {
        let address = Address::of(cluster);
        // Its failure is told second, since a cluster that is gone is the greater news.
        let config = self.versions(address, versions_since).await;
        let look = match look {
            Some(look) => look,
            None => self.looks.take(cluster, self.look(address, None)).await?,
        };
        let config = config?;
        let pools = look.cluster.node_pools.iter();
        let memo = Memo {
            etag: look.cluster.etag.clone(),
            pool_etags: pools.map(|it| (it.name.clone(), it.etag.clone())).collect(),
            operations: look.operations.clone(),
            is_settled: look.is_settled,
        };
        Ok(Survey {
            observed: look.observed.clone(),
            offers: offers::offers(address, &look, &config),
            rules: offers::rules(&look.cluster),
            memo: json!(memo),
        })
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
            name: Some(it.name),
        };
        Ok(list.clusters.into_iter().map(listed).collect())
    }

    async fn observe(&self, cluster: &str) -> Result<Observation, VendorError> {
        let look = self.looks.take(cluster, self.look(Address::of(cluster), None)).await?;
        Ok(look.observed.clone())
    }

    /// The form of these timestamps is not documented, so only the day that they begin with is read.
    async fn support(
        &self,
        cluster: &str,
        minor: Minor,
    ) -> Result<Option<VendorSupport>, VendorError> {
        let address = Address::of(cluster);
        let read = async {
            let info: Value = self.read(&UPGRADE_INFO, &[address.location, address.name]).await?;
            let day = |field: &str| info[field].as_str()?.get(..10)?.parse().ok();
            Ok(day("endOfStandardSupportTimestamp").map(|ends| VendorSupport {
                minor: minor.into(),
                ends,
                extended_until: day("endOfExtendedSupportTimestamp"),
            }))
        };
        let look = match self.looks.last(cluster).await {
            Some(look) => look,
            None => self.looks.take(cluster, self.look(address, None)).await?,
        };
        // GKE tells only the dates of the minor that the cluster is on.
        let key = format!("{} {minor}", address.location);
        let own = look.observed.control_plane.version.as_ref();
        let dates = if own.is_some_and(|it| it.minor() == minor) {
            Some(self.support.get(&key, None, read).await?)
        } else {
            self.support.kept(&key, None).await
        };
        let is_extended = look.cluster.release_channel.channel == "EXTENDED";
        Ok(dates.and_then(|it| Option::clone(&it)).map(|dates| match dates.extended_until {
            Some(ends) if is_extended => VendorSupport { ends, extended_until: None, ..dates },
            _ => dates,
        }))
    }

    async fn survey(&self, cluster: &str, _: &Request) -> Result<Survey, VendorError> {
        self.survey_of(cluster, None, shared_since()).await
    }

    async fn survey_for(&self, cluster: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        let look = focus.look_in(&self.looks, cluster).await;
        self.survey_of(cluster, look, focus.versions_since()).await
    }

    async fn access(&self, cluster: &str, _: &Observation) -> Result<Access, VendorError> {
        let (server, authority) = match self.looks.last(cluster).await {
            Some(look) => look.cluster.api_server(),
            None => self.cluster(Address::of(cluster)).await?.api_server(),
        };
        Kubeconfig::with_token(&server, authority, self.tokens.current().await?).map(Access::Direct)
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
        survey: &mut Survey,
    ) -> Result<(), VendorError> {
        let memo = &survey.memo;
        if memo["is_settled"] != true {
            let now = self.cluster(Address::of(cluster)).await?;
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
        let list = self.operations_now(address).await?;
        let known = memo_of::<Memo>(intent)?.operations;
        let recovery = operations::recovery(intent, address, &list, &known);
        // A list that stays incomplete has to reach a person as a write that is unconfirmed.
        let observed = match &list.missing_zones[..] {
            [] => self.observe(cluster).await?,
            _ => reading::observation(address, &self.cluster(address).await?, &list.operations),
        };
        Ok((recovery, observed))
    }

    async fn follow(&self, cluster: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        let address = Address::of(cluster);
        let name = work.receipt.operation.as_deref().unwrap_or_default();
        let progress = self.progress(address, name).await?;
        if let (Progress::Running(detail), false) = (&progress, work.needs_observation) {
            return Ok(Followed::StillRunning(detail.clone()));
        }
        let ended = matches!(progress, Progress::Finished).then_some(name);
        let look = self.looks.take(cluster, self.look(address, ended)).await?;
        Ok(Followed::seen(progress, look.observed.clone()))
    }
}

fn incomplete(what: &str) -> VendorError {
    VendorError::new(Fault::Unanswered, format!("GKE's list of {what} is incomplete"))
}
