//! Simulates Scaleway Kubernetes (Kapsule). The control plane and each pool can be upgraded
//! separately. The API has no operation resource, and shows a target from the moment of the call.

mod catalogue;
mod documents;
mod errors;
mod nodes;
mod paging;
mod pools;
mod reads;
mod region;
mod route;
mod setup;
mod switches;
mod upgrade;
mod view;
mod violations;

use std::num::NonZeroU32;

use axum::http::StatusCode;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    change::Change,
    client_rules,
    fleet::Fleet,
    input,
    model::{Cluster, Pool},
    vendor::{Account, Call, CallKind, Inspection, Profile, Reply, Site, Vendor},
    version::Version,
};
use nodes::DeletedNodes;
use region::Region;
use route::{Action, Route, Subject};
use setup::{Permissions, Setups};

const NAME: &str = "scaleway";
const ORGANIZATION: &str = "3f6b9d42-81c7-4e5a-b0d3-6a2c94e7f158";
const PROFILE: Profile = Profile {
    name: NAME,
    default_location: "fr-par",
    default_image_type: None,
    default_image_release: None,
    pool_label: "k8s.scaleway.com/pool-name",
    upgrades_pools_separately: true,
    switches: switches::ALL,
};
/// Scaleway publishes no limit, so this one is assumed.
const REQUESTS_PER_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();

pub struct Scaleway {
    site: Site,
    secret_key: String,
    limiter: Option<DefaultDirectRateLimiter>,
    setups: Setups,
    deleted_nodes: DeletedNodes,
}

impl Scaleway {
    pub fn new(site: Site) -> Scaleway {
        Scaleway {
            site,
            secret_key: Uuid::new_v4().to_string(),
            limiter: None,
            setups: Setups::default(),
            deleted_nodes: DeletedNodes::default(),
        }
    }

    fn admit(&self, call: &Call) -> Result<(), Reply> {
        if call.header("x-auth-token") != Some(&self.secret_key) {
            return Err(errors::usual(StatusCode::UNAUTHORIZED));
        }
        if self.limiter.as_ref().is_some_and(|limiter| limiter.check().is_err()) {
            return Err(errors::usual(StatusCode::TOO_MANY_REQUESTS));
        }
        Ok(())
    }

    fn route(&mut self, call: &Call, fleet: &mut Fleet) -> Result<Reply, Reply> {
        self.admit(call)?;
        let route = Route::of(call);
        let region = Region { name: route.region, site: self.site, fleet, setups: &self.setups };
        region.admit()?;
        match route.action {
            Action::Read(resource) => {
                reads::serve(call, region, resource, &mut self.deleted_nodes).map(Reply::ok)
            }
            Action::Upgrade(subject) => self.upgrade(call, fleet, route.region, subject),
            Action::Forbidden => Err(errors::not_simulated()),
            Action::Unknown => Err(errors::unknown_path()),
        }
    }

    /// The reply is the cluster or the pool, as it is once the upgrade has started.
    fn upgrade(
        &mut self,
        call: &Call,
        fleet: &mut Fleet,
        name: &str,
        subject: Subject,
    ) -> Result<Reply, Reply> {
        let (site, setups) = (self.site, &self.setups);
        let (view, pool) = Region { name, site, fleet, setups }.find(subject)?;
        let work = upgrade::accept(call, view, pool)?;
        let applied = work.is_some();
        if let Some(work) = work {
            self.deleted_nodes.expect(view.cluster, &work);
            fleet.begin(work);
        }
        let document = match (Region { name, site, fleet, setups }).find(subject)? {
            (view, Some(pool)) => documents::pool(view, pool),
            (view, None) => documents::cluster(view),
        };
        Ok(Reply { applied, ..Reply::ok(document) })
    }
}

impl Vendor for Scaleway {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn account(&self) -> Account {
        let credentials = json!({ "secret_key": self.secret_key });
        Account {
            settings: json!({ "region": PROFILE.default_location }),
            credentials: Box::new(|| Ok(credentials)),
            base_url: self.site.origin(),
        }
    }

    fn set_quotas(&mut self, are_enforced: bool) {
        self.limiter =
            are_enforced.then(|| RateLimiter::direct(Quota::per_second(REQUESTS_PER_SECOND)));
    }

    fn rotate_credentials(&mut self) {
        self.secret_key = Uuid::new_v4().to_string();
        // The limit belongs to a key, so a new key starts with none of it used.
        self.set_quotas(self.limiter.is_some());
    }

    fn accepts_cluster_token(&self, token: &str, cluster: &Cluster) -> bool {
        let setup = self.setups.of(cluster);
        token == self.secret_key && setup.is_some_and(|it| it.permissions != Permissions::None)
    }

    fn new_cluster_id(&self) -> String {
        Uuid::new_v4().to_string()
    }

    fn reference_to(&self, cluster: &Cluster) -> String {
        cluster.id.clone()
    }

    fn configure(&mut self, cluster: &Cluster, fields: Value) -> Result<(), String> {
        if !region::NAMES.contains(&cluster.location.as_str()) {
            return Err(format!("location: choose from {}", region::NAMES.join(", ")));
        }
        self.setups.apply(cluster, input::parse(fields)?);
        Ok(())
    }

    fn default_pace(&self, _: &Cluster, _: &Pool) -> Option<Value> {
        Some(documents::default_upgrade_policy())
    }

    fn forget(&mut self, cluster: &str) {
        self.setups.forget(cluster);
    }

    fn cluster_upgrade(&self, _: &Cluster, version: Version) -> Change {
        Change::ControlPlane { version }
    }

    fn handles(&self, call: &Call) -> bool {
        call.uri.path().starts_with("/k8s/")
    }

    fn inspect(&self, call: &Call, fleet: &Fleet) -> Inspection {
        let route = Route::of(call);
        let region = Region { name: route.region, site: self.site, fleet, setups: &self.setups };
        let violations = match route.action {
            Action::Upgrade(subject) => violations::of_upgrade(call, region, subject),
            Action::Forbidden => vec![client_rules::forbidden_call(call)],
            Action::Read(_) | Action::Unknown => Vec::new(),
        };
        Inspection {
            kind: call.kind_by_method(),
            cluster: region.cluster_named_in(call).map(str::to_owned),
            purpose: client_rules::purpose_of(&violations),
            violations,
        }
    }

    fn serve(&mut self, call: &Call, fleet: &mut Fleet) -> Reply {
        with_request_id(self.route(call, fleet).unwrap_or_else(|refusal| refusal))
    }

    fn usual_error(&self, _: CallKind, status: StatusCode) -> Reply {
        with_request_id(errors::usual(status))
    }
}

fn with_request_id(reply: Reply) -> Reply {
    reply.header("x-request-id", &Uuid::new_v4().to_string())
}
