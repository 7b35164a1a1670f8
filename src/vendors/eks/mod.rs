//! The adapter for Amazon EKS. The control plane, each managed node group and each add-on are
//! upgraded separately, each by an EKS update. AWS patches the control plane itself, so a
//! Kubernetes version here is always a minor.

mod audit;
mod auth;
mod doctor;
mod endpoints;
mod errors;
mod groups;
mod insights;
mod lookups;
mod notices;
mod offers;
mod pace;
mod readiness;
mod reading;
mod refresh;
mod releases;
mod review;
mod rollback;
mod rolls;
mod terraform;
mod updates;
mod wire;
mod writes;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::json;

use self::{endpoints::*, groups::PartialRead, reading::ClusterState};
use super::{
    Access, BadAccount, Cadence, Conventions, Features, Field, Focus, Followed, Kubeconfig, Listed,
    Membership, PastOperation, Permit, Profile, Progress, Recovery, SUPPORT_DATES_MAX_AGE, Vendor,
    Work,
    cache::{SharedCache, StateCache},
    connector::Setup,
    parse_memo,
    session::Session,
    transport::{Call, Quota, shared_since},
};
use crate::domain::{
    Check, Intent, Maintenance, Minor, NodeKind, Observation, Origin, PlanImpact, Receipt, Request,
    Review, RollbackGoal, RollbackOffers, Step, Survey, VendorError, VendorSupport, VendorTags,
    text::{Invalid, quoted},
};

const COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";

pub static PROFILE: Profile = Profile {
    name: "eks",
    title: "EKS",
    settings: &[
        Field::required("region", "Such as eu-west-1. An account covers one region."),
        Field::optional("role_arn", "A role to assume."),
        Field::optional("external_id", "The external id that the role's trust policy asks for."),
    ],
    credentials: &[
        Field::optional("access_key_id", "The id of an IAM user's access key."),
        Field::optional("secret_access_key", "That key's secret."),
        Field::optional("session_token", "Only for a temporary key."),
        Field::AMBIENT,
    ],
    vendor_ref: "the cluster's name",
    rules: &offers::RULES,
    features: Features {
        image_types: false,
        addons: true,
        workload_identity: true,
        abort: false,
        tags: true,
    },
    conventions: Conventions {
        node_kinds: &[
            (COMPUTE_TYPE, "auto", NodeKind::AutoMode),
            (COMPUTE_TYPE, "fargate", NodeKind::Fargate),
        ],
        // People install AWS's builds by hand too, so EKS has to list the add-on.
        runs_addon: |addon, it, observed| {
            it.image.tag_contains("-eksbuild.") && observed.addon(addon).is_some()
        },
        ..Conventions::NONE
    },
    cadence: Cadence {
        poll_interval: Duration::from_secs(30),
        has_short_polls: true,
        survey_max_age: Duration::from_secs(30),
        confirms_twice: false,
        per_step: Duration::from_mins(90),
        // EKS allows each batch 15 minutes to drain.
        per_node: Duration::from_mins(25),
    },
    // AWS publishes no limit for these calls.
    quota: Quota::per_second("calls", 9, 40),
    tenant: None,
    terraform: &terraform::TERRAFORM,
    doctor: &doctor::RULES,
    connect,
};

struct Eks {
    api: Session,
    ssm: Session,
    sts: Origin,
    identity: auth::Identity,
    states: StateCache<ClusterState>,
    /// The identities of the large clusters whose node groups were all read within
    /// `FULL_READ_INTERVAL`.
    read_in_full: moka::future::Cache<String, ()>,
    rolls: rolls::Rolls,
    versions: SharedCache<Vec<wire::ClusterVersion>>,
    /// This cache is keyed by add-on, `releases` by SSM parameter, and `support` by minor.
    addon_versions: SharedCache<Vec<wire::AddonVersions>>,
    releases: SharedCache<releases::Published>,
    support: SharedCache<Option<VendorSupport>>,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let identity = auth::Identity::new(&setup)?;
    Ok(Arc::new(Eks {
        api: identity.session(&setup, "eks", ALLOWED),
        ssm: identity.session(&setup, "ssm", &[&GET_PARAMETER]),
        sts: setup.origin(&auth::host("sts", &identity.region)),
        identity,
        states: StateCache::default(),
        read_in_full: moka::future::Cache::builder()
            .time_to_live(groups::FULL_READ_INTERVAL)
            .build(),
        rolls: rolls::Rolls::default(),
        versions: SharedCache::default(),
        addon_versions: SharedCache::default(),
        releases: SharedCache::default(),
        support: SharedCache::with_max_age(SUPPORT_DATES_MAX_AGE),
    }))
}

#[async_trait]
impl Vendor for Eks {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    /// EKS names are case-sensitive, so the letter case is preserved.
    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        let (region, name) = match vendor_ref.trim().split(':').collect::<Vec<_>>()[..] {
            ["arn", _, "eks", region, _, resource] => (region, resource.strip_prefix("cluster/")),
            [name] => (self.identity.region.as_str(), Some(name)),
            _ => ("", None),
        };
        let is_name = |name: &&str| {
            (1..=100).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
        };
        match name.filter(is_name) {
            Some(name) if region == self.identity.region => Ok(name.to_owned()),
            Some(_) => Err(Invalid(format!(
                "this cluster is in {}, and the account is for {}",
                quoted(region),
                self.identity.region
            ))),
            None => Err(Invalid(format!(
                "{} is not an EKS cluster; write its name or its ARN",
                quoted(vendor_ref)
            ))),
        }
    }

    /// An ARN names an AWS account too, and another account may have a cluster of the same name.
    fn may_refer_to(&self, vendor_ref: &str, identity: &str) -> bool {
        let arn = vendor_ref.trim();
        !arn.starts_with("arn:") || identity.starts_with(&format!("{arn}/"))
    }

    async fn verify(&self) -> Result<(), VendorError> {
        let call = Call::new(&CLUSTERS, &[]).query("maxResults", "1");
        self.api.read::<wire::Page<String>>(call).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        let names = self.all::<String>(|| Call::new(&CLUSTERS, &[])).await?;
        Ok(names
            .into_iter()
            .map(|name| Listed { vendor_ref: name.clone(), name: Some(name) })
            .collect())
    }

    async fn observe(&self, cluster: &str) -> Result<Observation, VendorError> {
        Ok(self.states.read_and_cache(cluster, self.read_state(cluster, None)).await?.observation())
    }

    async fn observe_with_tags(
        &self,
        cluster: &str,
    ) -> Result<(Observation, Option<VendorTags>), VendorError> {
        let state = self.states.read_and_cache(cluster, self.read_state(cluster, None)).await?;
        Ok((state.observation(), super::tags::from_object(&state.cluster.tags)))
    }

    async fn support(
        &self,
        cluster: &str,
        minor: Minor,
    ) -> Result<Option<VendorSupport>, VendorError> {
        let read = async {
            let versions = self.all(|| Call::new(&VERSIONS, &[]));
            let versions = self.versions.get("", Some(shared_since()), versions).await?;
            let day = |epoch: Option<f64>| Some(wire::time(epoch)?.date_naive());
            let listed = versions.iter().find(|it| it.cluster_version == minor.to_string());
            Ok(listed.and_then(|it| {
                let ends = day(it.end_of_standard_support_date)?;
                Some(VendorSupport::new(minor, ends, day(it.end_of_extended_support_date)))
            }))
        };
        let dates = Option::clone(&*self.support.get(&minor.to_string(), None, read).await?);
        let is_enrolled = !self.surveyed_cluster(cluster).await?.declines_extended_support();
        Ok(dates.map(|it| if is_enrolled { it.enrolled() } else { it }))
    }

    /// EKS has no windows or exclusions.
    async fn maintenance(
        &self,
        cluster: &str,
        _: Option<&Maintenance>,
    ) -> Result<Option<Maintenance>, VendorError> {
        let policy = self.surveyed_cluster(cluster).await?.upgrade_policy;
        let channel = policy["supportType"].as_str().map(|it| ("supportType".into(), it.into()));
        Ok(Some(Maintenance {
            channels: channel.into_iter().collect(),
            read_at: Some(chrono::Utc::now()),
            ..Maintenance::default()
        }))
    }

    async fn survey(&self, cluster: &str, request: &Request) -> Result<Survey, VendorError> {
        let state = self.states.read_and_cache(cluster, self.read_state(cluster, None)).await?;
        self.survey_of(cluster, &state, request, None).await
    }

    async fn survey_for(&self, cluster: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        let state = match focus
            .reusable_state(&self.states, cluster)
            .await
            .filter(|it| focus.can_plan_without(&it.not_reread))
        {
            Some(state) => state,
            None => {
                let partial = focus.pool().map(|pool| PartialRead { pool, known: focus.known });
                self.states.read_and_cache(cluster, self.read_state(cluster, partial)).await?
            }
        };
        self.survey_of(cluster, &state, focus.request, Some(focus)).await
    }

    async fn checks(&self, cluster: &str, impact: &PlanImpact) -> Result<Vec<Check>, VendorError> {
        self.readiness(cluster, impact).await
    }

    async fn access(&self, name: &str, _: &Observation) -> Result<Access, VendorError> {
        let cluster = self.surveyed_cluster(name).await?;
        let authority = cluster.certificate_authority["data"].as_str().map(str::to_owned);
        let token = self.identity.kubernetes_token(&self.sts, name).await?;
        Kubeconfig::with_token(cluster.endpoint.as_deref().unwrap_or_default(), authority, token)
            .map(Access::Direct)
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("eks.amazonaws.com/nodegroup"))
    }

    /// Stores the ids of the resource's existing updates in the memo, so that `recover` can
    /// recognise a new one.
    async fn prepare(
        &self,
        cluster: &str,
        step: &Step,
        survey: &mut Survey,
    ) -> Result<(), VendorError> {
        survey.memo = json!(self.update_ids(cluster, step).await?);
        self.api.wait_for_slot(&UPDATE_CLUSTER).await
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
        let (step, observed) = (&intent.step, self.observe(cluster).await?);
        if step.health_in(&observed).is_none() {
            return Ok((Recovery::NotApplied, observed));
        }
        let known: Vec<String> = parse_memo(intent)?;
        let mut new = Vec::new();
        for id in self.update_ids(cluster, step).await?.iter().filter(|id| !known.contains(id)) {
            new.push(self.update(cluster, step, id).await?);
        }
        let ours = new.iter().flatten().filter(|it| it.is_for(intent));
        let recovery = match ours
            .max_by(|a, b| a.created_at.unwrap_or(0.0).total_cmp(&b.created_at.unwrap_or(0.0)))
        {
            Some(update) => Recovery::Applied(Receipt::of(update.id.clone())),
            None if !new
                .iter()
                .all(|it| it.as_ref().is_some_and(wire::Update::names_its_target)) =>
            {
                Recovery::Unclear
            }
            None => Recovery::NotApplied,
        };
        Ok((recovery, observed))
    }

    async fn review(
        &self,
        cluster: &str,
        known: &Observation,
        on_record: &[String],
    ) -> Result<Review, VendorError> {
        self.review_updates(cluster, known, on_record).await
    }

    async fn follow(&self, cluster: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        let (step, id) = (&work.intent.step, work.receipt.operation.as_deref().unwrap_or_default());
        let update = self.update(cluster, step, id).await?;
        if !work.needs_observation && update.as_ref().is_some_and(wire::Update::is_running) {
            return Ok(Followed::StillRunning(None));
        }
        let group = step.pool().and_then(|name| work.intent.before.pool(name));
        if let Some((arn, update)) =
            group.and_then(|it| it.generation.0.first()).zip(update.as_ref())
        {
            self.rolls.record_update(arn, update).await;
        }
        let partial = step.pool().map(|pool| PartialRead { pool, known: work.known });
        let observed = self
            .states
            .read_and_cache(cluster, self.read_state(cluster, partial))
            .await?
            .observation();
        let progress = match update {
            Some(update) => update.progress(step, &observed),
            None => Progress::Unknown(format!("EKS does not show the update {id}")),
        };
        Ok(Followed::seen(progress, observed))
    }

    async fn past_operations(
        &self,
        cluster: &str,
        observed: &Observation,
    ) -> Result<Option<Vec<PastOperation>>, VendorError> {
        self.past_updates(cluster, observed).await.map(Some)
    }

    fn allows_rollback(&self) -> bool {
        self.api.transport.allows_rollback()
    }

    async fn rollback_offers(
        &self,
        cluster: &str,
        goal: &RollbackGoal,
        steps: &[Step],
    ) -> Result<RollbackOffers, VendorError> {
        self.offers_for_rollback(cluster, goal, steps).await
    }
}
