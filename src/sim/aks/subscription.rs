//! The simulated subscription's clusters, each joined with its AKS setup.

use std::collections::HashMap;

use axum::http::StatusCode;

use super::{NAME, errors, route::Target, setup::Setup, view::View};
use crate::sim::{
    fleet::Fleet,
    model::Cluster,
    vendor::{Call, Reply, Site},
};

#[derive(Clone, Copy)]
pub struct Subscription<'a> {
    pub site: Site,
    pub fleet: &'a Fleet,
    /// By cluster name.
    pub setups: &'a HashMap<String, Setup>,
}

impl<'a> Subscription<'a> {
    pub fn clusters(self) -> impl Iterator<Item = View<'a>> {
        self.fleet.clusters_of(NAME).filter_map(move |cluster| self.view(cluster))
    }

    pub fn view(self, cluster: &'a Cluster) -> Option<View<'a>> {
        let setup = self.setups.get(&cluster.name)?;
        Some(View { subscription: self, cluster, setup, options: &setup.options })
    }

    pub fn clusters_in(self, group: Option<&str>) -> impl Iterator<Item = View<'a>> {
        self.clusters().filter(move |view| is_in(group, view))
    }

    pub fn cluster(self, target: Target) -> Result<View<'a>, Reply> {
        let name = target.cluster.unwrap_or_default();
        let as_spelt = self.fleet.cluster(name).and_then(|cluster| self.view(cluster));
        let mut clusters = as_spelt.into_iter().chain(self.clusters());
        clusters
            .find(|view| is_in(target.group, view) && view.cluster.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let why =
                    format!("The managed cluster '{name}' was not found in that resource group.");
                errors::arm(StatusCode::NOT_FOUND, "ResourceNotFound", &why)
                    .header("x-ms-failure-cause", "gateway")
            })
    }

    /// The cluster name under which the ledger records a call, whether or not the cluster exists.
    pub fn name_of(self, target: Target) -> Option<String> {
        let given = target.cluster?;
        Some(self.cluster(target).map_or(given, |view| &view.cluster.name).to_owned())
    }

    /// The origin for links in responses. The foreign origin is the simulator's own port under the
    /// name `localhost`, which a client must treat as another origin.
    pub fn link_origin(self, is_foreign: bool) -> String {
        if is_foreign { format!("http://{}", self.foreign_host()) } else { self.site.origin() }
    }

    /// If the call sent a token to the foreign origin, returns a cluster that has `foreign_links`
    /// set, so that the ledger can record the violation under it.
    pub fn token_leak(self, call: &Call) -> Option<View<'a>> {
        call.header("authorization")?;
        call.header("host").filter(|host| *host == self.foreign_host())?;
        self.clusters().find(|view| view.options.foreign_links)
    }

    fn foreign_host(self) -> String {
        format!("localhost:{}", self.site.address.port())
    }
}

fn is_in(group: Option<&str>, view: &View) -> bool {
    group.is_none_or(|group| group.eq_ignore_ascii_case(view.options.group()))
}
