//! Identifies a call's service and action from the `Version` and `Action` query parameters.

use serde::{Deserialize, Serialize};

use crate::sim::{
    input,
    vendor::{Call, CallKind},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Vke,
    Sts,
}

impl Service {
    /// The real services have different hosts. The simulator has one origin, so it tells them apart
    /// by API version.
    pub fn of(call: &Call) -> Option<Service> {
        match call.query("Version")?.as_str() {
            "2022-05-12" => Some(Service::Vke),
            "2018-01-01" => Some(Service::Sts),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Service::Vke => "vke",
            Service::Sts => "sts",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    GetCallerIdentity,
    ListClusters,
    ListNodePools,
    ListNodes,
    ListAddons,
    ListTasks,
    ForwardKubernetesApi,
    UpdateClusterVersion,
    UpgradeNodePools,
    UpdateTask,
    /// A name that is sometimes cited for VKE but is not a public action. Calling it is a
    /// violation.
    ListSupportedVersions,
    #[serde(skip)]
    OtherRead,
    #[serde(skip)]
    OtherWrite,
}

impl Action {
    pub fn of(call: &Call) -> Action {
        let name = call.query("Action").unwrap_or_default();
        let is_sts = Service::of(call) == Some(Service::Sts);
        let reads = ["List", "Get", "Describe"].iter().any(|verb| name.starts_with(verb));
        match input::parse(name.into()) {
            Ok(action) if is_sts == (action == Action::GetCallerIdentity) => action,
            _ if is_sts || reads => Action::OtherRead,
            _ => Action::OtherWrite,
        }
    }
}

pub fn kind_of(call: &Call) -> CallKind {
    match Action::of(call) {
        _ if Service::of(call) == Some(Service::Sts) => CallKind::Token,
        Action::ForwardKubernetesApi if call.json().is_some_and(|body| body["Method"] != "GET") => {
            CallKind::Write
        }
        Action::UpdateClusterVersion
        | Action::UpgradeNodePools
        | Action::UpdateTask
        | Action::OtherWrite => CallKind::Write,
        _ => CallKind::Read,
    }
}
