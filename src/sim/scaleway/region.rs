//! Finds clusters and pools in one region. No call sees beyond the region in its path.

use uuid::Uuid;

use super::{
    NAME, errors,
    route::Subject,
    setup::{Permissions, Setups},
    switches::UNUSABLE_REGION,
    view::View,
};
use crate::sim::{
    fleet::Fleet,
    model::{Cluster, Pool},
    vendor::{Call, Reply, Site},
};

pub const NAMES: [&str; 4] = ["fr-par", "nl-ams", "pl-waw", "it-mil"];

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub name: &'a str,
    pub site: Site,
    pub fleet: &'a Fleet,
    pub setups: &'a Setups,
}

impl<'a> Region<'a> {
    pub fn admit(self) -> Result<(), Reply> {
        if !NAMES.contains(&self.name) {
            return Err(errors::unknown_path());
        }
        if !self.is_usable() && self.fleet.account_switch(NAME, &UNUSABLE_REGION) == "refused" {
            return Err(errors::denied("read", "region"));
        }
        Ok(())
    }

    fn is_usable(self) -> bool {
        !self.setups.unusable_regions.iter().any(|name| name == self.name)
    }

    pub fn clusters(self) -> impl Iterator<Item = View<'a>> {
        self.fleet.clusters_at(NAME, self.name).filter_map(move |cluster| self.view(cluster))
    }

    fn view(self, cluster: &'a Cluster) -> Option<View<'a>> {
        let is_visible = cluster.location == self.name && self.is_usable();
        let setup = self.setups.of(cluster).filter(|_| is_visible)?;
        Some(View { site: self.site, fleet: self.fleet, cluster, setup })
    }

    pub fn cluster(self, id: &str) -> Result<View<'a>, Reply> {
        let view = self.fleet.cluster_by_id(NAME, id).and_then(|cluster| self.view(cluster));
        readable(view.ok_or_else(|| errors::not_found("cluster", id))?)
    }

    pub fn pool(self, id: &str) -> Result<(View<'a>, &'a Pool), Reply> {
        let (view, pool) = self.pool_by_id(id).ok_or_else(|| errors::not_found("pool", id))?;
        Ok((readable(view)?, pool))
    }

    fn pool_by_id(self, id: &str) -> Option<(View<'a>, &'a Pool)> {
        let (cluster, pool) = self.fleet.pool_by_id(NAME, id.parse().ok()?)?;
        Some((self.view(cluster)?, pool))
    }

    /// The subject's cluster, and the pool if the subject is one.
    pub fn find(self, subject: Subject) -> Result<(View<'a>, Option<&'a Pool>), Reply> {
        match subject {
            Subject::Cluster(id) => Ok((self.cluster(id)?, None)),
            Subject::Pool(id) => self.pool(id).map(|(view, pool)| (view, Some(pool))),
        }
    }

    /// The name of the cluster that a call is about, whether or not its route is served.
    pub fn cluster_named_in(self, call: &Call) -> Option<&'a str> {
        let view = match call.segments()[..] {
            [_, _, _, _, "clusters", id, ..] => return self.fleet.name_of(id),
            [_, _, _, _, "pools", id, ..] => self.pool_by_id(id)?.0,
            [_, _, _, _, "nodes", id, ..] => {
                let id: Uuid = id.parse().ok()?;
                self.clusters().find(|view| view.cluster.nodes().any(|node| node.id == id))?
            }
            _ => return None,
        };
        Some(&view.cluster.name)
    }
}

fn readable(view: View) -> Result<View, Reply> {
    match view.setup.permissions {
        Permissions::None => Err(errors::denied("read", "cluster")),
        Permissions::ReadOnly | Permissions::FullAccess => Ok(view),
    }
}
