//! Simulates DigitalOcean Kubernetes. One call upgrades a whole cluster, the newest patch must come
//! before a new minor, and the API has no operation resource that reports progress.

mod access;
mod documents;
mod errors;
mod paging;
mod quota;
mod reads;
mod route;
mod setup;
mod switches;
mod upgrade;
mod view;

use std::collections::HashMap;

use axum::http::StatusCode;
use chrono::Utc;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::{
    change::Change,
    client_rules,
    fleet::Fleet,
    input,
    kubernetes::Registration,
    model::{Cluster, Node, Pool},
    vendor::{Account, Call, CallKind, Inspection, Profile, Reply, Site, Vendor},
    version::Version,
};
use access::ClusterTokens;
use quota::Quota;
use route::{Action, Route};
use setup::Setup;
use view::View;

const NAME: &str = "digitalocean";
const PROFILE: Profile = Profile {
    name: NAME,
    default_location: "ams3",
    default_image_type: None,
    default_image_release: None,
    pool_label: "doks.digitalocean.com/node-pool",
    upgrades_pools_separately: false,
    switches: switches::ALL,
};

pub struct DigitalOcean {
    site: Site,
    api_token: String,
    quota: Option<Quota>,
    cluster_tokens: ClusterTokens,
    /// By cluster name.
    setups: HashMap<String, Setup>,
}

impl DigitalOcean {
    pub fn new(site: Site) -> DigitalOcean {
        DigitalOcean {
            site,
            api_token: new_token("dop"),
            quota: None,
            cluster_tokens: ClusterTokens::default(),
            setups: HashMap::new(),
        }
    }

    fn route(&mut self, call: &Call, fleet: &mut Fleet) -> Result<Reply, Reply> {
        if let Some(quota) = &mut self.quota {
            quota.spend(Utc::now())?;
        }
        match Route::of(call) {
            Route::Options => Ok(Reply::ok(reads::options(fleet))),
            Route::Clusters => reads::clusters(call, self.site, fleet, &self.setups).map(Reply::ok),
            Route::Cluster { id, action } => self.serve_cluster(call, fleet, id, action),
            Route::Forbidden => Err(errors::not_simulated()),
            Route::Unknown => Err(errors::usual(StatusCode::NOT_FOUND)),
        }
    }

    fn serve_cluster(
        &mut self,
        call: &Call,
        fleet: &mut Fleet,
        id: &str,
        action: Action,
    ) -> Result<Reply, Reply> {
        let view = View::of(self.site, fleet, &self.setups, id).ok_or_else(errors::no_cluster)?;
        if !view.setup.grants(action.scope()) {
            return Err(errors::missing_scope(view.cluster));
        }
        match action {
            Action::Read(resource) => reads::under_cluster(call, view, resource).map(Reply::ok),
            Action::Kubeconfig => self.cluster_tokens.kubeconfig(call, view),
            Action::Credentials => self.cluster_tokens.credentials(call, view),
            Action::Upgrade => {
                let work = upgrade::accept(call, view)?;
                fleet.begin(work);
                Ok(Reply::empty(StatusCode::ACCEPTED).applied())
            }
        }
    }
}

impl Vendor for DigitalOcean {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn account(&self) -> Account {
        let credentials = json!({ "token": self.api_token });
        Account {
            settings: json!({}),
            credentials: Box::new(|| Ok(credentials)),
            base_url: self.site.origin(),
        }
    }

    fn set_quotas(&mut self, are_enforced: bool) {
        self.quota = are_enforced.then(Quota::default);
    }

    fn rotate_credentials(&mut self) {
        self.api_token = new_token("dop");
        self.cluster_tokens.expire_all();
        // The limits belong to a token, so a new token starts with none of them used.
        self.set_quotas(self.quota.is_some());
    }

    fn expire_tokens(&mut self) {
        self.cluster_tokens.expire_all();
    }

    fn accepts_cluster_token(&self, token: &str, cluster: &Cluster) -> bool {
        self.cluster_tokens.accepts(token, cluster)
    }

    fn register_node(&self, pool: &Pool, node: &Node) -> Registration {
        let version = &node.template.version;
        Registration {
            labels: json!({
                PROFILE.pool_label: pool.name,
                "doks.digitalocean.com/node-pool-id": pool.id,
                "doks.digitalocean.com/node-id": node.id,
                "doks.digitalocean.com/version": version,
            }),
            kubelet: format!("v{}", documents::upstream_version(version)),
        }
    }

    fn new_cluster_id(&self) -> String {
        Uuid::new_v4().to_string()
    }

    fn reference_to(&self, cluster: &Cluster) -> String {
        cluster.id.clone()
    }

    fn configure(&mut self, cluster: &Cluster, fields: Value) -> Result<(), String> {
        let fields = input::parse(fields)?;
        self.setups.entry(cluster.name.clone()).or_default().apply(fields);
        Ok(())
    }

    fn extra_state(&self, cluster: &Cluster) -> Map<String, Value> {
        Map::from_iter([("created_tokens".to_owned(), self.cluster_tokens.report(cluster))])
    }

    fn forget(&mut self, cluster: &str) {
        self.setups.remove(cluster);
    }

    fn cluster_upgrade(&self, cluster: &Cluster, version: Version) -> Change {
        upgrade::change(cluster, version)
    }

    fn handles(&self, call: &Call) -> bool {
        route::is_ours(call)
    }

    fn inspect(&self, call: &Call, fleet: &Fleet) -> Inspection {
        let violations = match Route::of(call) {
            Route::Cluster { id, action: Action::Upgrade } => {
                upgrade::violations(call, fleet, fleet.cluster_by_id(NAME, id))
            }
            Route::Forbidden => vec![client_rules::forbidden_call(call)],
            _ => Vec::new(),
        };
        Inspection {
            kind: call.kind_by_method(),
            cluster: route::cluster_id(call).and_then(|id| fleet.name_of(id)).map(str::to_owned),
            purpose: client_rules::purpose_of(&violations),
            violations,
        }
    }

    fn serve(&mut self, call: &Call, fleet: &mut Fleet) -> Reply {
        if call.bearer() != Some(&self.api_token) {
            return errors::usual(StatusCode::UNAUTHORIZED);
        }
        let reply = self.route(call, fleet).unwrap_or_else(|refusal| refusal);
        match &self.quota {
            Some(quota) => quota.add_headers(reply),
            None => reply,
        }
    }

    fn usual_error(&self, _: CallKind, status: StatusCode) -> Reply {
        errors::usual(status)
    }
}

/// A personal token has the prefix `dop`, and an OAuth token `doo`.
fn new_token(prefix: &str) -> String {
    format!("{prefix}_v1_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}
