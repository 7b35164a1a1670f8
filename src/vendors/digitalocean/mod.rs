//! The adapter for DigitalOcean Kubernetes. One call upgrades the whole cluster, and returns no
//! operation to poll. A new minor is accepted only from the newest patch.

mod audit;
mod doctor;
mod endpoints;
mod lookups;
mod offers;
mod polls;
mod reading;
mod terraform;
mod wire;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::json;

use super::{
    Access, BadAccount, Cadence, Conventions, Features, Field, Focus, Followed, Listed, Membership,
    Permit, Profile, Progress, Recovery, Vendor, Work,
    cache::{KubeconfigCache, SharedCache, StateCache},
    connector::Setup,
    replacement::{self, Unrecorded},
    session::{FixedKey, Session},
    transport::{Bearer, Call, Quota, shared_since},
    unsupported,
};
use crate::domain::{
    Intent, Maintenance, Observation, Receipt, Request, Review, Step, Survey, VendorError,
    VendorTags, text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "digitalocean",
    title: "DigitalOcean",
    settings: &[],
    credentials: &[Field::required(
        "token",
        "An API token with the scopes kubernetes:read and kubernetes:update. In-cluster checks also need kubernetes:access_cluster, and make DigitalOcean create a one-hour token for each cluster.",
    )],
    vendor_ref: "the cluster's id",
    rules: &offers::RULES,
    features: Features { tags: true, ..Features::NONE },
    conventions: Conventions {
        build_label: Some("do."),
        version_label: Some("doks.digitalocean.com/version"),
        ..Conventions::NONE
    },
    cadence: Cadence {
        poll_interval: Duration::from_secs(30),
        has_short_polls: true,
        survey_max_age: Duration::from_secs(15),
        confirms_twice: true,
        per_step: Duration::from_mins(30),
        // DigitalOcean deletes a node's pods by force after 15 minutes, and the node itself after this.
        per_node: Duration::from_mins(30),
    },
    // A token may make 5,000 calls in an hour, and 250 in a minute. This is at most 4,600 and 175.
    quota: Quota::per_minute("calls", 75, 100).resetting_at("ratelimit-reset"),
    tenant: None,
    terraform: &terraform::TERRAFORM,
    doctor: &doctor::RULES,
    connect,
};

struct DigitalOcean {
    api: Session,
    clusters: StateCache<wire::Cluster>,
    catalogue: SharedCache<Vec<String>>,
    polls: polls::SharedPolls,
    kubeconfigs: KubeconfigCache,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let api = Session {
        transport: setup.transport(setup.origin("https://api.digitalocean.com"), endpoints::ALL),
        keys: Arc::new(FixedKey(Arc::new(Bearer(setup.secret("token")?)))),
        error: wire::error,
    };
    Ok(Arc::new(DigitalOcean {
        api,
        clusters: StateCache::default(),
        catalogue: SharedCache::default(),
        polls: polls::SharedPolls::default(),
        kubeconfigs: KubeconfigCache::with_max_age(lookups::TOKEN_REUSE),
    }))
}

#[async_trait]
impl Vendor for DigitalOcean {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        // A project lists its clusters by their URNs.
        let reference = vendor_ref.trim().to_ascii_lowercase();
        let id = reference.strip_prefix("do:kubernetes:").unwrap_or(vendor_ref);
        super::parse_cluster_id(&PROFILE, id)
    }

    async fn verify(&self) -> Result<(), VendorError> {
        let call = Call::new(&endpoints::CLUSTERS, &[]).query("per_page", "1");
        self.api.read::<wire::ClusterList<wire::Named>>(call).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        let listed = |it: wire::Named| Listed {
            name: Some(it.name.unwrap_or_default()),
            vendor_ref: it.id.to_ascii_lowercase(),
        };
        self.all_clusters(listed).await
    }

    async fn observe(&self, id: &str) -> Result<Observation, VendorError> {
        Ok(self.cluster(id).await?.observation())
    }

    async fn observe_with_tags(
        &self,
        id: &str,
    ) -> Result<(Observation, Option<VendorTags>), VendorError> {
        let cluster = self.cluster(id).await?;
        Ok((cluster.observation(), cluster.tags()))
    }

    async fn maintenance(
        &self,
        id: &str,
        _: Option<&Maintenance>,
    ) -> Result<Option<Maintenance>, VendorError> {
        let cluster = match self.clusters.last(id).await {
            Some(cluster) => cluster,
            None => self.cluster(id).await?,
        };
        Ok(Some(cluster.maintenance()))
    }

    async fn survey(&self, id: &str, _: &Request) -> Result<Survey, VendorError> {
        self.read_survey(id, Some(shared_since())).await
    }

    async fn survey_for(&self, id: &str, focus: Focus<'_>) -> Result<Survey, VendorError> {
        if focus.moves_control_plane() {
            // The catalogue supplies only later hops, so any cached one will do.
            return self.read_survey(id, None).await;
        }
        let cluster = match focus.reusable_state(&self.clusters, id).await {
            Some(cluster) => cluster,
            None => self.cluster(id).await?,
        };
        Ok(offers::survey(&cluster, &[], &[]))
    }

    async fn access(&self, id: &str, known: &Observation) -> Result<Access, VendorError> {
        self.kubeconfigs.get(&known.identity, self.create_token(id)).await
    }

    async fn forget_access(&self, known: &Observation) {
        self.kubeconfigs.forget(&known.identity).await;
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("doks.digitalocean.com/node-pool"))
    }

    async fn prepare(&self, _: &str, _: &Step, _: &mut Survey) -> Result<(), VendorError> {
        self.api.wait_for_slot(&endpoints::UPGRADE).await
    }

    async fn send(
        &self,
        id: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        // Without a version, DigitalOcean would take the cluster to the next minor.
        let Step::Cluster { to: Some(to), .. } = &intent.step else {
            return Err(unsupported(&PROFILE, &intent.step));
        };
        let call = Call::new(&endpoints::UPGRADE, &[id]).json(json!({"version": to}));
        self.api.call(call.permitted(permit)).await.map(|_| Receipt::default())
    }

    async fn recover(
        &self,
        id: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError> {
        let observed = self.observe(id).await?;
        Ok((replacement::recovery(intent, &observed), observed))
    }

    async fn review(
        &self,
        id: &str,
        known: &Observation,
        _: &[String],
    ) -> Result<Review, VendorError> {
        let cluster = self.cluster(id).await?;
        let mut review = Review::of(cluster.observation(), false);
        if let Some(step) = Unrecorded::of_cluster(known, &review.observed) {
            let catalogue = self.catalogue(Some(shared_since())).await?;
            let change = Unrecorded {
                may_include_a_patch: !step
                    .old_version()
                    .is_some_and(|it| offers::is_newest_patch(it, &catalogue)),
                node_age_range: replacement::age_range(
                    cluster.nodes().map(|it| it.created_at.as_deref()),
                ),
                step,
            };
            change.add_to(&mut review, known, &PROFILE.cadence);
        }
        Ok(review)
    }

    async fn follow(&self, id: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        if !work.needs_observation
            && let Some(listed) = self.poll_list(id).await?
            && listed.health().busy_with().is_some()
            && let Progress::Running(detail) = replacement::progress(work.intent, &listed)
        {
            return Ok(Followed::StillRunning(detail));
        }
        let cluster = self.cluster(id).await?;
        let observed = cluster.observation();
        let progress = match replacement::progress(work.intent, &observed) {
            Progress::Running(Some(detail)) if cluster.may_be_stuck(work.intent) => {
                let said = self.last_status_message(id, work.intent).await;
                Progress::Running(Some(said.map_or(detail.clone(), |it| format!("{detail}. {it}"))))
            }
            progress => progress,
        };
        Ok(Followed::seen(progress, observed))
    }
}
