//! Vultr Kubernetes Engine: one call moves the whole cluster, and leaves nothing to poll.

mod reading;
mod wire;

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use async_trait::async_trait;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{
    BadAccount, Capabilities, Pace, Permit, Profile, Progress, Quota, Recovery, Vendor,
    connector::Setup,
    transport::{Call, Effect, Endpoint, Transport, Verb},
    unsupported,
};
use crate::domain::{
    Fault, Intent, Moves, Notice, Observation, Occasion, Offer, Offers, Patches, PoolMoves,
    Receipt, Releases, Resumes, Rules, Skew, Step, Succession, Survey, VendorError,
    text::{Invalid, quoted},
};

pub static PROFILE: Profile = Profile {
    name: "vultr",
    title: "Vultr",
    settings: &[],
    credentials: &["api_key"],
    vendor_ref: "the cluster's id",
    capabilities: Capabilities {
        exact_patches: true,
        control_plane_alone: false,
        node_pools_alone: false,
        image_types: false,
        image_releases: false,
        addons: false,
    },
    pace: Pace {
        poll_interval: Duration::from_secs(10),
        confirms_twice: true,
        per_step: Duration::from_mins(30),
        per_node: Duration::from_mins(10),
    },
    // Vultr allows 30 a second from each address.
    quota: Quota { per_second: NonZeroU32::new(24).unwrap(), is_shared: true },
    connect,
};

const RULES: Rules = Rules {
    moves: Moves::WholeCluster,
    pool_moves: PoolMoves::Never,
    patches: Patches::Named,
    // Vultr would skip minors if asked, and does not say whether it passes through them.
    succession: Succession::EveryMinor,
    skew: Skew::Level,
    releases: Releases::Never,
    image_with_version: false,
    resumes: Resumes::HalfDone,
    rolls_unread_pools: false,
};

const LIST: Endpoint = Endpoint::get("/v2/kubernetes/clusters");
const CLUSTER: Endpoint = Endpoint::get("/v2/kubernetes/clusters/{}");
const AVAILABLE: Endpoint = Endpoint::get("/v2/kubernetes/clusters/{}/available-upgrades");
const UPGRADE: Endpoint = Endpoint {
    verb: Verb::Post,
    path: "/v2/kubernetes/clusters/{}/upgrades",
    effect: Effect::Write,
    fields: &["upgrade_version"],
};

struct Vultr {
    transport: Transport,
    api_key: SecretString,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let origin = setup.origin("https://api.vultr.com");
    Ok(Arc::new(Vultr {
        api_key: setup.secret("api_key")?,
        transport: setup.transport(origin, &[&LIST, &CLUSTER, &AVAILABLE, &UPGRADE]),
    }))
}

impl Vultr {
    async fn read<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, VendorError> {
        let reply = self.transport.send(call.bearer(&self.api_key)).await?;
        match reply.status.is_success() {
            true => reply.parse(),
            false => Err(wire::error(&reply, Effect::Read)),
        }
    }
}

#[async_trait]
impl Vendor for Vultr {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        let id = vendor_ref.trim().to_ascii_lowercase();
        let is_id = (1..=64).contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_id.then_some(id).ok_or_else(|| {
            Invalid(format!(
                "{} is not a Vultr cluster id, which has only letters, digits and '-'",
                quoted(vendor_ref)
            ))
        })
    }

    async fn verify(&self) -> Result<(), VendorError> {
        let call = Call::new(&LIST, &[]).query("per_page", "1");
        self.read::<wire::ClusterList>(call).await.map(drop)
    }

    async fn observe(&self, id: &str) -> Result<Observation, VendorError> {
        let envelope: wire::ClusterEnvelope = self.read(Call::new(&CLUSTER, &[id])).await?;
        Ok(reading::observation(&envelope.vke_cluster))
    }

    async fn survey(&self, id: &str) -> Result<Survey, VendorError> {
        // The cluster is read last, so that the state which a write rests on is the freshest.
        let available =
            match self.read::<wire::AvailableUpgrades>(Call::new(&AVAILABLE, &[id])).await {
                Err(error) if error.fault != Fault::NotFound => return Err(error),
                available => available,
            };
        let observed = self.observe(id).await?;
        let available = available.map_err(VendorError::beside_the_cluster)?;
        let versions = available.available_upgrades.into_iter().flatten();
        let offers = Offers {
            control_plane: versions.filter_map(|it| it.parse().ok()).map(Offer::stable).collect(),
            notices: notices(),
            ..Offers::default()
        };
        Ok(Survey { observed, offers, rules: RULES, memo: serde_json::Value::Null })
    }

    async fn wait_to_write(&self) -> Result<(), VendorError> {
        self.transport.take_turn().await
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
        let parameters = [id];
        let call = Call::new(&UPGRADE, &parameters).write(json!({"upgrade_version": to}), permit);
        let reply = self.transport.send(call.bearer(&self.api_key)).await?;
        match reply.status.is_success() {
            true => Ok(Receipt::default()),
            false => Err(wire::error(&reply, Effect::Write)),
        }
    }

    async fn recover(
        &self,
        id: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError> {
        let observed = self.observe(id).await?;
        Ok((reading::recovery(intent, &observed), observed))
    }

    async fn follow(
        &self,
        id: &str,
        intent: &Intent,
        _: &Receipt,
    ) -> Result<(Progress, Observation), VendorError> {
        let observed = self.observe(id).await?;
        Ok((reading::progress(intent, &observed), observed))
    }
}

fn notices() -> Vec<Notice> {
    vec![
        Notice::new(
            Occasion::NodesRoll,
            "blocked_drain",
            "Vultr refuses to start while a disruption budget allows no eviction, or if the cluster has a single node.",
        ),
        Notice::new(
            Occasion::NodesRoll,
            "node_addresses_change",
            "Vultr replaces every node with a new machine, so the nodes' IP addresses change.",
        ),
    ]
}
