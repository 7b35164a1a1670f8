//! Matches OVH's paths. Each must match in full, because the destructive `kubeconfig/reset` differs
//! by only one segment from the read `kubeconfig`.

use crate::sim::vendor::{Call, CallKind};

const TOKEN_PATH: &str = "/auth/oauth2/token";

#[derive(Debug, Clone, Copy)]
pub enum Route<'a> {
    Time,
    Token,
    Projects,
    Clusters { project: &'a str },
    Cluster { project: &'a str, id: &'a str, action: Action<'a> },
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub enum Action<'a> {
    Read(Resource<'a>),
    Update,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource<'a> {
    Cluster,
    Pools,
    Pool(&'a str),
    PoolNodes(&'a str),
    Nodes,
    Node(&'a str),
    IpRestrictions,
    Kubeconfig,
}

/// `/v1` is an alias of `/1.0`, but other vendors have paths under it too.
pub fn is_ours(call: &Call) -> bool {
    call.uri.path() == TOKEN_PATH
        || matches!(call.segments()[..], ["1.0", ..] | ["v1", "auth" | "cloud", ..])
}

/// The cluster in the path, whether or not the route is one that is served.
pub fn cluster_id(call: &Call) -> Option<&str> {
    match call.segments()[..] {
        [_, "cloud", "project", _, "kube", id, ..] => Some(id),
        _ => None,
    }
}

impl<'a> Route<'a> {
    pub fn of(call: &'a Call) -> Route<'a> {
        match (call.method.as_str(), &call.segments()[..]) {
            ("POST", _) if call.uri.path() == TOKEN_PATH => Route::Token,
            ("GET", [_, "auth", "time"]) => Route::Time,
            ("GET", [_, "cloud", "project"]) => Route::Projects,
            ("GET", [_, "cloud", "project", project, "kube"]) => Route::Clusters { project },
            (method, [_, "cloud", "project", project, "kube", id, rest @ ..]) => {
                let action = Action::of(method, rest);
                action.map_or(Route::Unknown, |action| Route::Cluster { project, id, action })
            }
            _ => Route::Unknown,
        }
    }

    pub fn kind(self, call: &Call) -> CallKind {
        match self {
            Route::Token => CallKind::Token,
            Route::Cluster { action: Action::Read(_), .. } => CallKind::Read,
            _ => call.kind_by_method(),
        }
    }

    pub fn is_forbidden(self, call: &Call) -> bool {
        matches!(self, Route::Unknown) && self.kind(call) == CallKind::Write
    }
}

impl<'a> Action<'a> {
    fn of(method: &str, path_under_cluster: &[&'a str]) -> Option<Action<'a>> {
        Some(Action::Read(match (method, path_under_cluster) {
            ("POST", ["update"]) => return Some(Action::Update),
            ("POST", ["kubeconfig"]) => Resource::Kubeconfig,
            ("GET", []) => Resource::Cluster,
            ("GET", ["nodepool"]) => Resource::Pools,
            ("GET", ["nodepool", id]) => Resource::Pool(id),
            ("GET", ["nodepool", id, "nodes"]) => Resource::PoolNodes(id),
            ("GET", ["node"]) => Resource::Nodes,
            ("GET", ["node", id]) => Resource::Node(id),
            ("GET", ["ipRestrictions"]) => Resource::IpRestrictions,
            _ => return None,
        }))
    }
}
