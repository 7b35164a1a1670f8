//! The simulated project's clusters, each joined with its GKE setup.

use std::collections::HashMap;

use super::{
    NAME, PROJECT, errors,
    route::{Route, location_path},
    setup::Setup,
    view::View,
};
use crate::sim::{
    fleet::Fleet,
    model::Cluster,
    vendor::{Reply, Site},
};

#[derive(Clone, Copy)]
pub struct Project<'a> {
    pub site: Site,
    pub fleet: &'a Fleet,
    /// By cluster name.
    pub setups: &'a HashMap<String, Setup>,
}

impl<'a> Project<'a> {
    /// The clusters in `location`. The location `-` matches every cluster.
    pub fn clusters(self, location: &str) -> Vec<View<'a>> {
        let view = |cluster| self.view(cluster);
        match location {
            "-" => self.fleet.clusters_of(NAME).filter_map(view).collect(),
            _ => self.fleet.clusters_at(NAME, location).filter_map(view).collect(),
        }
    }

    pub fn cluster(self, route: &Route) -> Result<View<'a>, Reply> {
        let name = route.cluster_name().unwrap_or_default();
        self.fleet
            .cluster(name)
            .filter(|cluster| cluster.location == route.location)
            .and_then(|cluster| self.view(cluster))
            .ok_or_else(|| {
                let location = location_path(PROJECT, route.location);
                errors::not_found(format!("{location}/clusters/{name}"))
            })
    }

    fn view(self, cluster: &'a Cluster) -> Option<View<'a>> {
        Some(View { project: self, cluster, setup: self.setups.get(&cluster.name)? })
    }
}
