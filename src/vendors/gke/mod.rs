//! The adapter for Google Kubernetes Engine. The control plane and each pool are upgraded
//! separately, each by a GKE operation.

mod address;
mod audit;
mod auth;
mod doctor;
mod endpoints;
mod errors;
mod lookups;
mod maintenance;
mod offers;
mod operations;
mod pace;
mod past_rolls;
mod reading;
mod rollback;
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
    lookups::ClusterState,
    writes::{Memo, request},
};
use super::{
    Aborted, Access, BadAccount, Cadence, Conventions, Features, Field, FieldKind, Focus, Followed,
    Kubeconfig, Listed, Membership, PastOperation, Permit, Profile, Progress, Recovery,
    SUPPORT_DATES_MAX_AGE, Vendor, Work,
    cache::{SharedCache, StateCache},
    changed_since_survey,
    connector::Setup,
    parse_memo,
    session::Session,
    tokens::AccessTokens,
    transport::{Call, Quota, shared_since},
    unsupported,
};
use crate::domain::{
    Fault, Intent, Maintenance, Minor, Observation, Receipt, Request, RollbackGoal, RollbackOffers,
    Step, Survey, VendorError, VendorSupport, VendorTags, text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "gke",
    title: "GKE",
    settings: &[Field::required("project", "The id of the project that has the clusters.")],
    credentials: &[
        Field::optional("service_account_key", "A service account's JSON key file.")
            .of_kind(FieldKind::File),
        Field::AMBIENT,
    ],
    vendor_ref: "location/name",
    rules: &offers::RULES,
    features: Features {
        image_types: true,
        addons: false,
        workload_identity: true,
        abort: true,
        tags: true,
    },
    conventions: Conventions {
        build_label: Some("gke."),
        runs_addon: |_, it, _| {
            it.image.path.iter().any(|part| part == "gke-release")
                || it.image.tag_contains("-gke.")
                || it.has_label("addonmanager.kubernetes.io/mode", "Reconcile")
                || it.annotation_keys.iter().any(|key| key.starts_with("components.gke.io/"))
        },
        containerd_2: Some((Minor::v1(33), Minor::v1(35))),
        ..Conventions::NONE
    },
    cadence: Cadence {
        poll_interval: Duration::from_secs(20),
        has_short_polls: true,
        survey_max_age: Duration::from_secs(5),
        confirms_twice: false,
        per_step: Duration::from_hours(2),
        // A blocked drain alone may delay a node for an hour.
        per_node: Duration::from_mins(70),
    },
    // Far below the 10,000 reads a second that a project may make.
    quota: Quota::per_second("calls", 500, 100),
    tenant: Some("project"),
    terraform: &terraform::TERRAFORM,
    doctor: &doctor::RULES,
    connect,
};

struct Gke {
    api: Session,
    tokens: Arc<AccessTokens>,
    project: String,
    states: StateCache<ClusterState>,
    /// This cache and `operations` are keyed by location.
    versions: SharedCache<wire::ServerConfig>,
    operations: SharedCache<wire::OperationList>,
    /// Keyed by location and minor.
    support: SharedCache<Option<VendorSupport>>,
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
        states: StateCache::default(),
        versions: SharedCache::default(),
        operations: SharedCache::default(),
        support: SharedCache::with_max_age(SUPPORT_DATES_MAX_AGE),
    }))
}

impl Gke {
    async fn survey_of(
        &self,
        cluster: &str,
        state: Option<Arc<ClusterState>>,
        versions_since: Instant,
    ) -> Result<Survey, VendorError> {
        let address = Address::of(cluster);
        // An error here is returned only after the cluster is read, because it matters more to
        // report that the cluster is gone.
        let config = self.versions(address, versions_since).await;
        let state = match state {
            Some(state) => state,
            None => self.states.read_and_cache(cluster, self.read_state(address, None)).await?,
        };
        let config = config?;
        let pools = state.cluster.node_pools.iter();
        let memo = Memo {
            etag: state.cluster.etag.clone(),
            pool_etags: pools.map(|it| (it.name.clone(), it.etag.clone())).collect(),
            operations: state.operations.clone(),
            is_settled: state.is_settled,
        };
        Ok(Survey {
            observed: state.observed.clone(),
            offers: offers::offers(address, &state, &config),
            rules: offers::rules(&state.cluster),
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
        let state = self
            .states
            .read_and_cache(cluster, self.read_state(Address::of(cluster), None))
            .await?;
        Ok(state.observed.clone())
    }

    /// GKE calls them labels. What Google Cloud calls tags is not part of a cluster's resource.
    async fn observe_with_tags(
        &self,
        cluster: &str,
    ) -> Result<(Observation, Option<VendorTags>), VendorError> {
        let state = self
            .states
            .read_and_cache(cluster, self.read_state(Address::of(cluster), None))
            .await?;
        Ok((state.observed.clone(), super::tags::from_object(&state.cluster.resource_labels)))
    }

    /// The format of GKE's support timestamps is not documented, so only the leading date is
    /// parsed.
    async fn support(
        &self,
        cluster: &str,
        minor: Minor,
    ) -> Result<Option<VendorSupport>, VendorError> {
        let address = Address::of(cluster);
        let read = async {
            let info: Value = self.read(&UPGRADE_INFO, &[address.location, address.name]).await?;
            let day = |field: &str| info[field].as_str()?.get(..10)?.parse().ok();
            Ok(day("endOfStandardSupportTimestamp")
                .map(|ends| VendorSupport::new(minor, ends, day("endOfExtendedSupportTimestamp"))))
        };
        let state = self.last_state(cluster).await?;
        // GKE gives only the dates of the minor that the cluster is on.
        let key = format!("{} {minor}", address.location);
        let own = state.observed.control_plane.version.as_ref();
        let dates = if own.is_some_and(|it| it.minor() == minor) {
            Some(self.support.get(&key, None, read).await?)
        } else {
            self.support.cached(&key, None).await
        };
        let is_extended = state.cluster.release_channel.channel == "EXTENDED";
        Ok(dates.and_then(|it| Option::clone(&it)).map(|dates| match dates.extended_until {
            Some(ends) if is_extended => {
                VendorSupport { ends, extended_until: None, ..dates.enrolled() }
            }
            _ => dates,
        }))
    }

    async fn maintenance(
        &self,
        cluster: &str,
        _: Option<&Maintenance>,
    ) -> Result<Option<Maintenance>, VendorError> {
        Ok(Some(maintenance::of(&self.last_state(cluster).await?.cluster)))
    }

    async fn survey(&self, cluster: &str, _: &Request) -> Result<Survey, VendorError> {
        self.survey_of(cluster, None, shared_since()).await
    }

    async fn survey_for(&self, cluster: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        let state = focus.reusable_state(&self.states, cluster).await;
        self.survey_of(cluster, state, focus.versions_since()).await
    }

    async fn access(&self, cluster: &str, _: &Observation) -> Result<Access, VendorError> {
        let (server, authority) = match self.states.last(cluster).await {
            Some(state) => state.cluster.api_server(),
            None => self.cluster(Address::of(cluster)).await?.api_server(),
        };
        Kubeconfig::with_token(&server, authority, self.tokens.current().await?).map(Access::Direct)
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("cloud.google.com/gke-nodepool"))
    }

    /// A survey reads the cluster and then its operations. If an operation ends between the two
    /// reads, the survey shows it as finished while the cluster lacks its result. If that may have
    /// happened, this reads the cluster again and compares etags.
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
        self.api.wait_for_slot(&UPDATE_CLUSTER).await
    }

    async fn send(
        &self,
        cluster: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        let address = Address::of(cluster);
        let (endpoint, body) = request(intent, &parse_memo(intent)?)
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
        let known = parse_memo::<Memo>(intent)?.operations;
        let recovery = operations::recovery(intent, address, &list, &known);
        // `observe` fails on an incomplete list of operations. Use the partial list instead, so
        // that the upgrade comes to need attention for an unconfirmed write rather than retrying
        // for ever.
        let observed = match &list.missing_zones[..] {
            [] => self.observe(cluster).await?,
            _ => reading::observation(address, &self.cluster(address).await?, &list.operations),
        };
        Ok((recovery, observed))
    }

    async fn follow(&self, cluster: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        let address = Address::of(cluster);
        let name = work.receipt.operation.as_deref().unwrap_or_default();
        let progress = self.progress(address, name, work.may_be_aborted).await?;
        if let (Progress::Running(detail), false) = (&progress, work.needs_observation) {
            return Ok(Followed::StillRunning(detail.clone()));
        }
        let ended = matches!(progress, Progress::Finished).then_some(name);
        let state = self.states.read_and_cache(cluster, self.read_state(address, ended)).await?;
        Ok(Followed::seen(progress, state.observed.clone()))
    }

    async fn past_operations(
        &self,
        cluster: &str,
        _: &Observation,
    ) -> Result<Option<Vec<PastOperation>>, VendorError> {
        self.past_upgrades(Address::of(cluster)).await.map(Some)
    }

    async fn abort(
        &self,
        cluster: &str,
        intent: &Intent,
        receipt: &Receipt,
        permit: Permit,
    ) -> Result<Aborted, VendorError> {
        self.cancel(cluster, intent, receipt, permit).await
    }

    fn allows_rollback(&self) -> bool {
        self.api.transport.allows_rollback()
    }

    async fn rollback_offers(
        &self,
        cluster: &str,
        _: &RollbackGoal,
        steps: &[Step],
    ) -> Result<RollbackOffers, VendorError> {
        self.offers_for_rollback(cluster, steps).await
    }
}

fn incomplete(what: &str) -> VendorError {
    VendorError::new(Fault::Unanswered, format!("GKE's list of {what} is incomplete"))
}
