//! Matches Scaleway's paths. Pools and nodes are listed under their cluster, but are addressed
//! directly under the region.

use crate::sim::vendor::Call;

pub struct Route<'a> {
    /// Empty if the path names none.
    pub region: &'a str,
    pub action: Action<'a>,
}

#[derive(Debug, Clone, Copy)]
pub enum Action<'a> {
    Read(Resource<'a>),
    Upgrade(Subject<'a>),
    /// Any write but the two upgrades.
    Forbidden,
    Unknown,
}

/// What an upgrade is for, by its id.
#[derive(Debug, Clone, Copy)]
pub enum Subject<'a> {
    Cluster(&'a str),
    Pool(&'a str),
}

#[derive(Debug, Clone, Copy)]
pub enum Resource<'a> {
    Clusters,
    Cluster(&'a str),
    Pools { cluster: &'a str },
    Nodes { cluster: &'a str },
    Offers { cluster: &'a str },
    Kubeconfig { cluster: &'a str },
    Acls { cluster: &'a str },
    Pool(&'a str),
    Versions,
    Version(&'a str),
}

impl<'a> Route<'a> {
    pub fn of(call: &'a Call) -> Route<'a> {
        let segments = call.segments();
        let (region, rest) = match &segments[..] {
            ["k8s", "v1", "regions", region, rest @ ..] => (*region, rest),
            _ => ("", &[][..]),
        };
        let action = match (call.method.as_str(), rest) {
            ("GET", _) => Resource::of(rest).map_or(Action::Unknown, Action::Read),
            ("POST", ["clusters", id, "upgrade"]) => Action::Upgrade(Subject::Cluster(id)),
            ("POST", ["pools", id, "upgrade"]) => Action::Upgrade(Subject::Pool(id)),
            _ => Action::Forbidden,
        };
        Route { region, action }
    }
}

impl<'a> Resource<'a> {
    fn of(path_under_region: &[&'a str]) -> Option<Resource<'a>> {
        Some(match path_under_region {
            ["clusters"] => Resource::Clusters,
            ["clusters", id] => Resource::Cluster(id),
            ["clusters", cluster, "pools"] => Resource::Pools { cluster },
            ["clusters", cluster, "nodes"] => Resource::Nodes { cluster },
            ["clusters", cluster, "available-versions"] => Resource::Offers { cluster },
            ["clusters", cluster, "kubeconfig"] => Resource::Kubeconfig { cluster },
            ["clusters", cluster, "acls"] => Resource::Acls { cluster },
            ["pools", id] => Resource::Pool(id),
            ["versions"] => Resource::Versions,
            ["versions", name] => Resource::Version(name),
            _ => return None,
        })
    }
}
