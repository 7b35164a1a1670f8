//! The versions, statuses and up-to-date flags that OVH's API reports for a cluster. Depending on
//! the switches, they change earlier or later than the actual state.

use std::collections::HashMap;

use super::{
    NAME,
    setup::Setup,
    switches::{
        FLAGS_CHANGE, READY_LINGERS, STATUS_AFTER_FAILURE, STATUS_WHILE_UPGRADING, VERSION_CHANGES,
    },
    versions,
};
use crate::sim::{
    fleet::Fleet,
    model::{Cluster, Node, Pool},
    vendor::Site,
    version::Version,
    work::{Initiator, Stage, Work},
};

pub const READY: &str = "READY";
const UPDATING: &str = "UPDATING";
const OUT_OF_STOCK: &str = "FLAVOR_OUT_OF_STOCK_ERROR";

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub site: Site,
    pub fleet: &'a Fleet,
    pub cluster: &'a Cluster,
    pub setup: &'a Setup,
}

impl<'a> View<'a> {
    pub fn of(
        site: Site,
        fleet: &'a Fleet,
        setups: &'a HashMap<String, Setup>,
        id: &str,
    ) -> Option<View<'a>> {
        let cluster = fleet.cluster_by_id(NAME, id)?;
        Some(View { site, fleet, cluster, setup: setups.get(&cluster.name)? })
    }

    pub fn version(self) -> &'a Version {
        match (self.upgrade(), self.cluster.switches.get(&VERSION_CHANGES)) {
            (Some((_, target)), "at_once") => target,
            (Some(_), "late") => &self.cluster.settled_version,
            _ => &self.cluster.version,
        }
    }

    pub fn control_plane_is_up_to_date(self) -> bool {
        self.reports_up_to_date_early() || self.is_latest(self.version())
    }

    pub fn is_up_to_date(self) -> bool {
        let nodes_are = || self.cluster.nodes().all(|node| self.node_is_up_to_date(node));
        self.reports_up_to_date_early() || (self.control_plane_is_up_to_date() && nodes_are())
    }

    pub fn node_is_up_to_date(self, node: &Node) -> bool {
        self.is_latest(&node.template.version)
    }

    pub fn status(self) -> &'a str {
        self.cluster.forced_status.as_deref().unwrap_or_else(|| self.status_from_work())
    }

    pub fn pool_status(self, pool: &'a Pool) -> &'a str {
        match pool.forced_status.as_deref() {
            // Only nodes can have this status, so the pool reports a general error.
            Some(OUT_OF_STOCK) => "ERROR",
            Some(forced) => forced,
            None if self.current_node(pool).is_some() => self.status_from_work(),
            None => READY,
        }
    }

    /// A status forced on a pool shows on its last node. An operation shows on the node that it has
    /// reached.
    pub fn node_status(self, pool: &'a Pool, node: &Node) -> &'a str {
        let is = |other: Option<&Node>| other.is_some_and(|other| other.id == node.id);
        match pool.forced_status.as_deref() {
            Some("UPSCALING") if is(pool.nodes.last()) => "INSTALLING",
            Some("DOWNSCALING") if is(pool.nodes.last()) => "DELETING",
            Some(forced) if is(pool.nodes.last()) => forced,
            _ if is(self.current_node(pool)) => self.status_from_work(),
            _ => READY,
        }
    }

    fn status_from_work(self) -> &'static str {
        let View { fleet, cluster, .. } = self;
        // An operation that OVH started always shows in the status, because a client has no other
        // way to avoid colliding with it.
        if let Some(own) = fleet.live_work_on(cluster).find(|w| w.initiator == Initiator::Vendor) {
            return if own.change.version().is_some() { UPDATING } else { "MAINTENANCE" };
        }
        let Some((work, target)) = self.upgrade() else {
            let after_failure = cluster.switches.get(&STATUS_AFTER_FAILURE);
            return if cluster.half_upgraded { after_failure } else { READY };
        };
        let lingers = work.stage == Stage::Accepted && cluster.switches.is(&READY_LINGERS, "yes");
        let status = if lingers { READY } else { cluster.switches.get(&STATUS_WHILE_UPGRADING) };
        // Whatever the switches say, a client must be able to tell a running upgrade from a
        // finished one. If neither the version nor the nodes show it, the status does.
        let is_at_target = |node: &Node| node.template.version == *target;
        let looks_finished = self.version() == target && cluster.nodes().all(is_at_target);
        if status == READY && looks_finished { UPDATING } else { status }
    }

    /// The node that an operation on the pool is working on, or at which it failed.
    fn current_node(self, pool: &'a Pool) -> Option<&'a Node> {
        let mut live_work = self.fleet.live_work_on(self.cluster);
        if live_work.any(|work| work.change.pool() == Some(&pool.name)) {
            return pool.nodes.first();
        }
        let is_rolling = self.upgrade().is_some_and(|(work, _)| work.stage == Stage::UnderWay);
        let is_behind = |node: &&Node| self.cluster.version.is_newer_than(&node.template.version);
        pool.nodes.iter().find(is_behind).filter(|_| is_rolling || self.cluster.half_upgraded)
    }

    fn is_latest(self, version: &Version) -> bool {
        !versions::latest_patch(self.cluster, self.version()).is_newer_than(version)
    }

    fn reports_up_to_date_early(self) -> bool {
        self.upgrade().is_some_and(|(work, _)| match self.cluster.switches.get(&FLAGS_CHANGE) {
            "at_once" => true,
            "early" => work.stage == Stage::UnderWay,
            _ => false,
        })
    }

    /// The upgrade in progress, and its target.
    fn upgrade(self) -> Option<(&'a Work, &'a Version)> {
        let mut live_work = self.fleet.live_work_on(self.cluster).filter(|work| work.has_effect());
        live_work.find_map(|work| Some((work, work.change.version()?)))
    }
}
