//! Simulates VKE, the Kubernetes service of Volcengine and BytePlus. Every call is a signed action
//! on the path `/`, and a task reports on each upgrade.

mod action;
mod auth;
mod control_plane;
mod documents;
mod envelope;
mod lists;
mod nodes;
mod proxy;
mod region;
mod setup;
mod signature;
mod status;
mod switches;
mod task;
mod task_report;
mod view;
mod violations;
mod writes;

use std::collections::HashMap;

use axum::http::{Method, StatusCode};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    change::Change,
    client_rules,
    fleet::Fleet,
    model::Cluster,
    vendor::{Account, Call, CallKind, Inspection, Profile, Reply, Site, Vendor},
    version::Version,
    work::Purpose,
};
use action::{Action, Service};
use auth::Key;
use envelope::Refusal;
use region::Region;
use setup::Setup;
use task::ClientTasks;
use writes::Effect;

const NAME: &str = "volcengine";
const PROFILE: Profile = Profile {
    name: NAME,
    default_location: "cn-beijing",
    default_image_type: Some("image-simvelinux"),
    default_image_release: None,
    pool_label: "cluster.vke.volcengine.com/machinepool-name",
    upgrades_pools_separately: true,
    switches: switches::ALL,
};
const ACCOUNT_ID: u64 = 2_100_000_042;

pub struct Volcengine {
    site: Site,
    key: Key,
    /// By cluster name.
    setups: HashMap<String, Setup>,
    tasks: ClientTasks,
}

impl Volcengine {
    pub fn new(site: Site) -> Volcengine {
        Volcengine { site, key: Key::new(), setups: HashMap::new(), tasks: ClientTasks::default() }
    }

    fn region<'a>(&'a self, call: &'a Call, fleet: &'a Fleet) -> Region<'a> {
        Region { name: auth::region_of(call), fleet, setups: &self.setups, tasks: &self.tasks }
    }

    fn decide(&self, call: &Call, fleet: &Fleet) -> Result<(Value, Option<Effect>), Refusal> {
        self.key.admit(call)?;
        let (action, region) = (Action::of(call), self.region(call, fleet));
        let body = json_body(call);
        if let Ok(body) = &body
            && let Some(view) = region.subject(body)
        {
            view.permit(action)?;
        }
        let result = match action {
            Action::GetCallerIdentity => caller_identity(),
            Action::ListClusters => lists::clusters(region, &body?)?,
            Action::ListNodePools => lists::pools(region, &body?)?,
            Action::ListNodes => lists::nodes(region, &body?)?,
            Action::ListAddons => lists::addons(region, &body?)?,
            Action::ListTasks => lists::tasks(region, &body?)?,
            Action::ForwardKubernetesApi => proxy::forward(region, &body?)?,
            Action::UpdateClusterVersion | Action::UpgradeNodePools => {
                return writes::upgrade(region, action, &body?);
            }
            Action::UpdateTask => return writes::update_task(region, &body?),
            Action::ListSupportedVersions | Action::OtherRead => {
                return Err(Refusal::unknown_action());
            }
            Action::OtherWrite => {
                return Err(Refusal::access_denied("The simulator carries out upgrades only."));
            }
        };
        Ok((result, None))
    }

    fn carry_out(&mut self, effect: Effect, fleet: &mut Fleet) {
        match effect {
            Effect::Start(task, work) => {
                work.into_iter().for_each(|work| fleet.begin(work));
                self.tasks.add(*task);
            }
            Effect::Abort(work) => work.into_iter().for_each(|id| fleet.cancel(id)),
        }
    }
}

impl Vendor for Volcengine {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn account(&self) -> Account {
        let credentials = self.key.credentials();
        Account {
            settings: json!({ "region": PROFILE.default_location }),
            credentials: Box::new(|| Ok(credentials)),
            base_url: self.site.origin(),
        }
    }

    fn rotate_credentials(&mut self) {
        self.key = Key::new();
    }

    fn expire_tokens(&mut self) {
        self.key.end_session();
    }

    fn new_cluster_id(&self) -> String {
        resource_id('c', Uuid::new_v4())
    }

    fn reference_to(&self, cluster: &Cluster) -> String {
        cluster.id.clone()
    }

    fn configure(&mut self, cluster: &Cluster, fields: Value) -> Result<(), String> {
        let setup = match self.setups.get(&cluster.name) {
            Some(setup) => setup.with(fields, cluster),
            None => Setup::usual(cluster).with(fields, cluster),
        };
        self.setups.insert(cluster.name.clone(), setup?);
        Ok(())
    }

    fn forget(&mut self, cluster: &str) {
        self.setups.remove(cluster);
    }

    fn cluster_upgrade(&self, _: &Cluster, version: Version) -> Change {
        Change::ControlPlane { version }
    }

    fn handles(&self, call: &Call) -> bool {
        call.uri.path() == "/" && call.query("Action").is_some() && Service::of(call).is_some()
    }

    fn inspect(&self, call: &Call, fleet: &Fleet) -> Inspection {
        let (region, body) = (self.region(call, fleet), call.json().unwrap_or_default());
        let id = region.subject_id(&body);
        let violations = violations::of(call, region, &body);
        let purpose = match Action::of(call) {
            Action::UpdateTask if body["Operation"] == "Abort" => Purpose::Abort,
            Action::UpdateTask => Purpose::Other,
            _ => client_rules::purpose_of(&violations),
        };
        Inspection {
            kind: action::kind_of(call),
            cluster: id.and_then(|id| fleet.name_of(&id)).map(str::to_owned),
            purpose,
            violations,
        }
    }

    fn serve(&mut self, call: &Call, fleet: &mut Fleet) -> Reply {
        match self.decide(call, fleet) {
            Ok((result, None)) => envelope::success(call, result),
            Ok((result, Some(effect))) => {
                self.carry_out(effect, fleet);
                envelope::success(call, result).applied()
            }
            Err(refusal) => refusal.into_reply(Some(call)),
        }
    }

    fn usual_error(&self, _: CallKind, status: StatusCode) -> Reply {
        Refusal::usual(status).into_reply(None)
    }
}

/// An id as VKE spells them: a letter for the kind of resource, then 20 characters.
fn resource_id(kind: char, id: Uuid) -> String {
    format!("{kind}{}", &id.simple().to_string()[..20])
}

fn json_body(call: &Call) -> Result<Value, Refusal> {
    let is_json_post = call.method == Method::POST && call.has_content_type("application/json");
    let body = call.json().filter(|body| is_json_post && body.is_object());
    body.ok_or_else(|| Refusal::invalid("Send a JSON object by POST, as application/json."))
}

fn caller_identity() -> Value {
    json!({
        "AccountId": ACCOUNT_ID,
        "IdentityType": "User",
        "IdentityId": "31000007",
        "Trn": format!("trn:iam::{ACCOUNT_ID}:user/upgrader"),
    })
}
