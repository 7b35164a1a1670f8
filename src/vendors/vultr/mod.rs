//! The adapter for Vultr Kubernetes Engine. One call upgrades the whole cluster, and returns no
//! operation to poll.

mod audit;
mod doctor;
mod reading;
mod review;
mod terraform;
mod wire;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{
    Access, BadAccount, Cadence, Conventions, Features, Field, Followed, Kubeconfig, Listed,
    Membership, Permit, Profile, Recovery, Vendor, Work,
    cache::KubeconfigCache,
    connector::Setup,
    gaps, replacement,
    session::{FixedKey, Session, all_pages},
    transport::{Bearer, Call, Endpoint, Quota, Verb},
    unsupported,
};
use crate::domain::{
    Fault, Intent, Notice, Observation, Occasion, Offer, Offers, Receipt, Request, Review, Step,
    Survey, VendorError, VendorRules, text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "vultr",
    title: "Vultr",
    settings: &[],
    credentials: &[Field::required(
        "api_key",
        "The user's API key. Its access list must allow Kratchet's address.",
    )],
    vendor_ref: "the cluster's id",
    rules: &RULES,
    features: Features::NONE,
    conventions: Conventions::WITH_CALICO,
    cadence: Cadence {
        poll_interval: Duration::from_secs(10),
        has_short_polls: false,
        survey_max_age: Duration::from_secs(1),
        confirms_twice: true,
        per_step: Duration::from_mins(30),
        per_node: Duration::from_mins(10),
    },
    // Vultr allows 30 calls a second from each source IP address.
    quota: Quota::per_second("calls", 24, 5).by_address(),
    tenant: None,
    terraform: &terraform::TERRAFORM,
    doctor: &doctor::RULES,
    connect,
};

/// Vultr would skip minors if asked, but does not say whether it passes through them, so Kratchet
/// upgrades one minor at a time.
const RULES: VendorRules = VendorRules::WHOLE_CLUSTER;

const LIST: Endpoint = Endpoint::get("/v2/kubernetes/clusters");
const CLUSTER: Endpoint = Endpoint::get("/v2/kubernetes/clusters/{}");
const AVAILABLE: Endpoint = Endpoint::get("/v2/kubernetes/clusters/{}/available-upgrades");
const KUBECONFIG: Endpoint = Endpoint::get("/v2/kubernetes/clusters/{}/config").returning_secret();
const UPGRADE: Endpoint =
    Endpoint::write(Verb::Post, "/v2/kubernetes/clusters/{}/upgrades", &["upgrade_version"]);

struct Vultr {
    api: Session,
    kubeconfigs: KubeconfigCache,
}

impl Vultr {
    async fn cluster(&self, id: &str) -> Result<wire::Cluster, VendorError> {
        let envelope: wire::ClusterEnvelope = self.api.read(Call::new(&CLUSTER, &[id])).await?;
        Ok(envelope.vke_cluster)
    }
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let origin = setup.origin("https://api.vultr.com");
    let api = Session {
        transport: setup.transport(origin, &[&LIST, &CLUSTER, &AVAILABLE, &KUBECONFIG, &UPGRADE]),
        keys: Arc::new(FixedKey(Arc::new(Bearer(setup.secret("api_key")?)))),
        error: wire::error,
    };
    Ok(Arc::new(Vultr { api, kubeconfigs: KubeconfigCache::default() }))
}

#[async_trait]
impl Vendor for Vultr {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        super::parse_cluster_id(&PROFILE, vendor_ref)
    }

    async fn verify(&self) -> Result<(), VendorError> {
        let call = Call::new(&LIST, &[]).query("per_page", "1");
        self.api.read::<wire::ClusterList>(call).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        all_pages(|cursor| async move {
            let call = Call::new(&LIST, &[]).query("cursor", cursor.as_deref());
            Ok(self.api.read::<wire::ClusterList>(call).await?.into_page())
        })
        .await
    }

    async fn observe(&self, id: &str) -> Result<Observation, VendorError> {
        Ok(reading::observation(&self.cluster(id).await?))
    }

    async fn survey(&self, id: &str, _: &Request) -> Result<Survey, VendorError> {
        // The cluster is read last, so that the state which a write depends on is as fresh as
        // possible.
        let available =
            match self.api.read::<wire::AvailableUpgrades>(Call::new(&AVAILABLE, &[id])).await {
                Err(error) if error.fault != Fault::NotFound => return Err(error),
                available => available,
            };
        let observed = self.observe(id).await?;
        let available =
            available.map_err(VendorError::for_other_resource).inspect(audit::offers)?;
        let (versions, not_understood) =
            gaps::parse_offers(available.available_upgrades.as_deref());
        // An offer that cannot be parsed may be a smaller hop, so in that case no jump is allowed.
        let direct = if not_understood.is_none() { versions.clone() } else { Vec::new() };
        let offers = Offers {
            direct,
            control_plane: versions.into_iter().map(Offer::stable).collect(),
            notices: notices().into_iter().chain(not_understood).collect(),
            ..Offers::default()
        };
        Ok(Survey { observed, offers, rules: RULES, memo: Value::Null })
    }

    async fn access(&self, id: &str, known: &Observation) -> Result<Access, VendorError> {
        let fetch = async {
            let answer = self.api.call(Call::new(&KUBECONFIG, &[id])).await?.verbatim()?;
            Kubeconfig::issued_in_base64(answer["kube_config"].as_str().unwrap_or_default())
        };
        self.kubeconfigs.get(&known.identity, fetch).await
    }

    async fn forget_access(&self, known: &Observation) {
        self.kubeconfigs.forget(&known.identity).await;
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("vke.vultr.com/node-pool"))
    }

    async fn prepare(&self, _: &str, _: &Step, _: &mut Survey) -> Result<(), VendorError> {
        self.api.wait_for_slot(&UPGRADE).await
    }

    async fn send(
        &self,
        id: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        let Step::Cluster { to: Some(to), .. } = &intent.step else {
            return Err(unsupported(&PROFILE, &intent.step));
        };
        let call = Call::new(&UPGRADE, &[id]).json(json!({"upgrade_version": to}));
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
        Ok(review::review(known, &self.cluster(id).await?))
    }

    async fn follow(&self, id: &str, work: Work<'_>) -> Result<Followed, VendorError> {
        let observed = self.observe(id).await?;
        Ok(Followed::seen(replacement::progress(work.intent, &observed), observed))
    }
}

fn notices() -> Vec<Notice> {
    vec![
        Notice::new(
            Occasion::NodesRoll,
            "blocked_drain",
            "Vultr refuses to start while a PodDisruptionBudget allows no eviction, or if the cluster has a single node.",
        ),
        Notice::new(
            Occasion::NodesRoll,
            "node_addresses_change",
            "Vultr replaces every node with a new machine, so the nodes' IP addresses change.",
        ),
    ]
}
