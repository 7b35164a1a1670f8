//! GKE's resource paths.

use super::{PROJECT, PROJECT_NUMBER};
use crate::sim::vendor::Call;

#[derive(Debug, Clone, Copy)]
pub struct Route<'a> {
    pub project: &'a str,
    pub location: &'a str,
    /// The path uses the legacy `zones` segment, as GKE's own links do, instead of `locations`.
    pub is_legacy: bool,
    pub resource: Resource<'a>,
    /// What follows the colon in a custom method.
    pub verb: Option<&'a str>,
}

#[derive(Debug, Clone, Copy)]
pub enum Resource<'a> {
    ServerConfig,
    Clusters,
    Cluster(&'a str),
    Pools(&'a str),
    Pool(&'a str, &'a str),
    Operations,
    Operation(&'a str),
}

impl<'a> Route<'a> {
    pub fn of(call: &'a Call) -> Option<Route<'a>> {
        let path = call.uri.path().strip_prefix("/v1/projects/")?;
        let (path, verb) = match path.rsplit_once(':') {
            Some((path, verb)) => (path, Some(verb)),
            None => (path, None),
        };
        let segments: Vec<_> = path.split('/').collect();
        let [project, word @ ("locations" | "zones"), location, ref rest @ ..] = segments[..]
        else {
            return None;
        };
        let resource = match *rest {
            ["serverConfig"] => Resource::ServerConfig,
            ["clusters"] => Resource::Clusters,
            ["clusters", cluster] => Resource::Cluster(cluster),
            ["clusters", cluster, "nodePools"] => Resource::Pools(cluster),
            ["clusters", cluster, "nodePools", pool] => Resource::Pool(cluster, pool),
            ["operations"] => Resource::Operations,
            ["operations", name] => Resource::Operation(name),
            _ => return None,
        };
        Some(Route { project, location, is_legacy: word == "zones", resource, verb })
    }

    pub fn is_our_project(&self) -> bool {
        [PROJECT, PROJECT_NUMBER].contains(&self.project)
    }

    /// Whether a list on this route includes `location`. The location `-` includes all.
    pub fn covers(&self, location: &str) -> bool {
        ["-", location].contains(&self.location)
    }

    pub fn cluster_name(&self) -> Option<&'a str> {
        match self.resource {
            Resource::Cluster(name) | Resource::Pools(name) | Resource::Pool(name, _) => Some(name),
            _ => None,
        }
    }
}

/// `us-central1-a` is a zone, and `us-central1` a region.
pub fn is_zone(location: &str) -> bool {
    let suffix = location.rsplit_once('-');
    suffix.is_some_and(|(_, suffix)| suffix.len() == 1)
}

/// A location as Google's own links and messages spell it.
pub fn location_path(project: &str, location: &str) -> String {
    let word = if is_zone(location) { "zones" } else { "locations" };
    format!("projects/{project}/{word}/{location}")
}
