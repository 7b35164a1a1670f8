//! OVHcloud Managed Kubernetes: one call moves the whole cluster by a relative step. It names no
//! version, so a call that is sent twice goes a minor too far.

mod auth;
mod reading;
mod terraform;
mod wire;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    Access, BadAccount, Capabilities, Kubeconfig, Listed, Membership, Pace, Permit, Profile,
    Progress, Recovery, Vendor, changed_since_survey,
    connector::Setup,
    session::{Session, all_pages, unless_gone},
    transport::{Call, Endpoint, Quota, Verb},
    unsupported,
};
use crate::domain::{
    Intent, Moves, Observation, Patches, PoolMoves, Receipt, Releases, Request, Resumes, Rules,
    Skew, Step, Succession, Survey, VendorError, text::Invalid,
};

pub static PROFILE: Profile = Profile {
    name: "ovh",
    title: "OVH",
    settings: &["endpoint", "project"],
    credentials: &[
        "application_key",
        "application_secret",
        "consumer_key",
        "client_id",
        "client_secret",
    ],
    vendor_ref: "the cluster's id",
    capabilities: Capabilities {
        exact_patches: false,
        control_plane_alone: false,
        node_pools_alone: false,
        image_types: false,
        image_releases: false,
        addons: false,
        workload_identity: false,
    },
    pace: Pace {
        poll_interval: Duration::from_secs(30),
        confirms_twice: true,
        per_step: Duration::from_mins(90),
        // About five minutes, and ten more for a blocked drain.
        per_node: Duration::from_mins(20),
    },
    // OVH publishes no limit, and has advised 60 a minute.
    quota: Quota::per_minute("calls", 48, 9),
    tenant: Some("project"),
    terraform: &terraform::PROVIDER,
    connect,
};

const RULES: Rules = Rules {
    moves: Moves::WholeCluster,
    pool_moves: PoolMoves::Never,
    patches: Patches::Unnamed,
    succession: Succession::EveryMinor,
    skew: Skew::Level,
    releases: Releases::Never,
    image_with_version: false,
    resumes: Resumes::HalfDone,
    rolls_unread_pools: false,
};

const CLUSTERS: Endpoint = Endpoint::get("/1.0/cloud/project/{}/kube");
const CLUSTER: Endpoint = Endpoint::get("/1.0/cloud/project/{}/kube/{}");
const POOLS: Endpoint = Endpoint::get("/1.0/cloud/project/{}/kube/{}/nodepool");
const NODES: Endpoint = Endpoint::get("/1.0/cloud/project/{}/kube/{}/node");
const KUBECONFIG: Endpoint = Endpoint::ask("/1.0/cloud/project/{}/kube/{}/kubeconfig", &[]);
const UPDATE: Endpoint =
    Endpoint::write(Verb::Post, "/1.0/cloud/project/{}/kube/{}/update", &["strategy"])
        .counted_in(&LAST_READS);
/// Three turns in the quota for all calls, for the reads just before a write, which do not queue.
const LAST_READS: Quota = Quota::per_minute("calls", 16, 3);

struct Ovh {
    api: Session,
    project: String,
}

fn connect(setup: Setup) -> Result<Arc<dyn Vendor>, BadAccount> {
    let hosts = auth::Hosts::of(&setup)?;
    let project = setup.id_setting("project", "the Public Cloud project's id, 32 hex digits")?;
    let api = Session {
        transport: setup.transport(
            setup.origin(hosts.api),
            &[&CLUSTERS, &CLUSTER, &POOLS, &NODES, &KUBECONFIG, &UPDATE],
        ),
        keys: auth::keys(&setup, &hosts)?,
        error: wire::error,
    };
    Ok(Arc::new(Ovh { api, project }))
}

impl Ovh {
    async fn cluster(&self, id: &str) -> Result<wire::Cluster, VendorError> {
        self.api.read(Call::new(&CLUSTER, &[&self.project, id])).await
    }

    async fn all<T: DeserializeOwned>(
        &self,
        endpoint: &'static Endpoint,
        segments: &[&str],
    ) -> Result<Vec<T>, VendorError> {
        all_pages(|cursor| async move {
            let call =
                Call::new(endpoint, segments).header("x-pagination-cursor", cursor.as_deref());
            let reply = self.api.call(call).await?;
            Ok((reply.parse()?, reply.header("x-pagination-cursor-next")))
        })
        .await
    }

    async fn look(&self, id: &str) -> Result<wire::Look, VendorError> {
        let (cluster, path) = (self.cluster(id).await?, [self.project.as_str(), id]);
        let pools = self.all(&POOLS, &path).await.map_err(VendorError::beside_the_cluster)?;
        let nodes = self.all(&NODES, &path).await.map_err(VendorError::beside_the_cluster)?;
        Ok(wire::Look { cluster, pools, nodes })
    }
}

#[async_trait]
impl Vendor for Ovh {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn locate(&self, vendor_ref: &str) -> Result<String, Invalid> {
        // Terraform's import id has the project in front.
        let reference = vendor_ref.trim().to_ascii_lowercase();
        let id = reference.strip_prefix(&self.project).and_then(|it| it.strip_prefix('/'));
        super::plain_id(&PROFILE, id.unwrap_or(vendor_ref))
    }

    async fn verify(&self) -> Result<(), VendorError> {
        self.api.read::<Vec<String>>(Call::new(&CLUSTERS, &[&self.project])).await.map(drop)
    }

    async fn list(&self) -> Result<Vec<Listed>, VendorError> {
        let mut listed = Vec::new();
        for id in self.all::<String>(&CLUSTERS, &[&self.project]).await? {
            let name = unless_gone(self.cluster(&id).await)?.map(|it| it.name.unwrap_or_default());
            listed.extend(name.map(|name| Listed { name, vendor_ref: id.to_ascii_lowercase() }));
        }
        Ok(listed)
    }

    async fn observe(&self, id: &str) -> Result<Observation, VendorError> {
        Ok(self.look(id).await?.observation())
    }

    async fn survey(&self, id: &str, _: &Request) -> Result<Survey, VendorError> {
        let look = self.look(id).await?;
        Ok(Survey {
            observed: look.before_a_step(),
            offers: look.cluster.offers(),
            rules: RULES,
            memo: Value::Null,
        })
    }

    async fn access(&self, id: &str) -> Result<Access, VendorError> {
        let answer =
            self.api.call(Call::new(&KUBECONFIG, &[&self.project, id])).await?.verbatim()?;
        Kubeconfig::issued(answer["content"].as_str().unwrap_or_default()).map(Access::Direct)
    }

    async fn membership(&self, _: &str) -> Result<Membership, VendorError> {
        Ok(Membership::Label("nodepool"))
    }

    async fn prepare(&self, _: &str, _: &Step, _: &mut Value) -> Result<(), VendorError> {
        self.api.take_turn(&UPDATE).await
    }

    async fn send(
        &self,
        id: &str,
        intent: &Intent,
        permit: Permit,
    ) -> Result<Receipt, VendorError> {
        let (Step::Cluster { to, .. }, Some(planned_on)) =
            (&intent.step, &intent.before.control_plane.version)
        else {
            return Err(unsupported(&PROFILE, &intent.step));
        };
        let look = self.look(id).await.map_err(VendorError::before_sending)?;
        if !look.is_at_rest()
            || look.cluster.version().is_none_or(|it| it.minor() != planned_on.minor())
        {
            return Err(changed_since_survey(&PROFILE));
        }
        // A hop that is resumed shows its minor already, and only its nodes are behind.
        let strategy = match to.as_ref().is_some_and(|to| to.minor() > planned_on.minor()) {
            true => "NEXT_MINOR",
            false => "LATEST_PATCH",
        };
        let call = Call::new(&UPDATE, &[&self.project, id]).json(json!({"strategy": strategy}));
        self.api.call(call.permitted(permit)).await.map(|_| Receipt::default())
    }

    async fn recover(
        &self,
        id: &str,
        intent: &Intent,
    ) -> Result<(Recovery, Observation), VendorError> {
        let look = self.look(id).await?;
        Ok((look.recovery(intent), look.observation()))
    }

    async fn follow(
        &self,
        id: &str,
        intent: &Intent,
        _: &Receipt,
    ) -> Result<(Progress, Observation), VendorError> {
        let look = self.look(id).await?;
        Ok((look.progress(&intent.step), look.observation()))
    }
}
