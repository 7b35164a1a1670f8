//! Matches DigitalOcean's paths.

use super::setup::Scope;
use crate::sim::vendor::Call;

#[derive(Debug, Clone, Copy)]
pub enum Route<'a> {
    Options,
    Clusters,
    Cluster {
        id: &'a str,
        action: Action<'a>,
    },
    /// Any write but the upgrade.
    Forbidden,
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub enum Action<'a> {
    Read(Resource<'a>),
    Kubeconfig,
    Credentials,
    Upgrade,
}

#[derive(Debug, Clone, Copy)]
pub enum Resource<'a> {
    Cluster,
    Pools,
    Pool(&'a str),
    Upgrades,
    StatusMessages,
    LintResults,
}

/// All vendors share one origin, and Vultr's clusters are under `/v2/kubernetes/clusters` too. Only
/// the form of the token tells the two apart.
pub fn is_ours(call: &Call) -> bool {
    let is_our_token = |token: &str| ["dop_v1_", "doo_v1_"].iter().any(|it| token.starts_with(it));
    matches!(call.segments()[..], ["v2", ..]) && call.bearer().is_some_and(is_our_token)
}

/// The cluster in the path, whether or not the route is one that is served.
pub fn cluster_id(call: &Call) -> Option<&str> {
    match call.segments()[..] {
        ["v2", "kubernetes", "clusters", id, ..] => Some(id),
        _ => None,
    }
}

impl<'a> Route<'a> {
    pub fn of(call: &'a Call) -> Route<'a> {
        let method = call.method.as_str();
        let unmatched = if method == "GET" { Route::Unknown } else { Route::Forbidden };
        match (method, &call.segments()[..]) {
            ("GET", ["v2", "kubernetes", "options"]) => Route::Options,
            ("GET", ["v2", "kubernetes", "clusters"]) => Route::Clusters,
            (_, ["v2", "kubernetes", "clusters", id, rest @ ..]) => {
                Action::of(method, rest).map_or(unmatched, |action| Route::Cluster { id, action })
            }
            _ => unmatched,
        }
    }
}

impl<'a> Action<'a> {
    fn of(method: &str, path_under_cluster: &[&'a str]) -> Option<Action<'a>> {
        Some(match (method, path_under_cluster) {
            ("POST", ["upgrade"]) => Action::Upgrade,
            ("GET", ["kubeconfig"]) => Action::Kubeconfig,
            ("GET", ["credentials"]) => Action::Credentials,
            ("GET", []) => Action::Read(Resource::Cluster),
            ("GET", ["node_pools"]) => Action::Read(Resource::Pools),
            ("GET", ["node_pools", id]) => Action::Read(Resource::Pool(id)),
            ("GET", ["upgrades"]) => Action::Read(Resource::Upgrades),
            ("GET", ["status_messages"]) => Action::Read(Resource::StatusMessages),
            ("GET", ["clusterlint"]) => Action::Read(Resource::LintResults),
            _ => return None,
        })
    }

    /// The scope that a token needs for this action.
    pub fn scope(self) -> Scope {
        match self {
            Action::Read(_) => Scope::Read,
            Action::Kubeconfig | Action::Credentials => Scope::AccessCluster,
            Action::Upgrade => Scope::Update,
        }
    }
}
