//! What OVH's API lets on about a cluster, which can lag the truth or run ahead of it.

use std::collections::HashMap;

use super::setup::Setup;
use super::switches::{
    FLAGS_CHANGE, READY_LINGERS, STATUS_AFTER_FAILURE, STATUS_WHILE_UPGRADING, VERSION_CHANGES,
};
use super::{NAME, versions};
use crate::sim::fleet::Fleet;
use crate::sim::model::{Cluster, Node, Pool};
use crate::sim::vendor::Site;
use crate::sim::version::Version;
use crate::sim::work::{Stage, Starter, Work};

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
        self.flags_run_ahead() || self.is_latest(self.version())
    }

    pub fn is_up_to_date(self) -> bool {
        let nodes_are = || self.cluster.nodes().all(|node| self.node_is_up_to_date(node));
        self.flags_run_ahead() || (self.control_plane_is_up_to_date() && nodes_are())
    }

    pub fn node_is_up_to_date(self, node: &Node) -> bool {
        self.is_latest(&node.template.version)
    }

    pub fn status(self) -> &'a str {
        self.cluster.forced_status.as_deref().unwrap_or_else(|| self.status_from_work())
    }

    pub fn pool_status(self, pool: &'a Pool) -> &'a str {
        match pool.forced_status.as_deref() {
            // Only nodes have this word.
            Some(OUT_OF_STOCK) => "ERROR",
            Some(forced) => forced,
            None if self.node_in_hand(pool).is_some() => self.status_from_work(),
            None => READY,
        }
    }

    /// A pool's trouble shows on one node of it.
    pub fn node_status(self, pool: &'a Pool, node: &Node) -> &'a str {
        let is = |other: Option<&Node>| other.is_some_and(|other| other.id == node.id);
        match pool.forced_status.as_deref() {
            Some("UPSCALING") if is(pool.nodes.last()) => "INSTALLING",
            Some("DOWNSCALING") if is(pool.nodes.last()) => "DELETING",
            Some(forced) if is(pool.nodes.last()) => forced,
            _ if is(self.node_in_hand(pool)) => self.status_from_work(),
            _ => READY,
        }
    }

    fn status_from_work(self) -> &'static str {
        let View { fleet, cluster, .. } = self;
        // Always shown, since no client could otherwise keep clear of it.
        if let Some(own) = fleet.live_work_on(cluster).find(|w| w.starter == Starter::Vendor) {
            return if own.change.version().is_some() { UPDATING } else { "MAINTENANCE" };
        }
        let Some((work, target)) = self.upgrade() else {
            let after_failure = cluster.switches.get(&STATUS_AFTER_FAILURE);
            return if cluster.half_done { after_failure } else { READY };
        };
        let lingers = work.stage == Stage::Accepted && cluster.switches.is(&READY_LINGERS, "yes");
        let word = if lingers { READY } else { cluster.switches.get(&STATUS_WHILE_UPGRADING) };
        // However misleading the switches, something must tell an upgrade from a finished one.
        let is_there = |node: &Node| node.template.version == *target;
        let looks_finished = self.version() == target && cluster.nodes().all(is_there);
        if word == READY && looks_finished { UPDATING } else { word }
    }

    /// The node that work on the pool has reached, or stopped at.
    fn node_in_hand(self, pool: &'a Pool) -> Option<&'a Node> {
        let mut live_work = self.fleet.live_work_on(self.cluster);
        if live_work.any(|work| work.change.pool() == Some(&pool.name)) {
            return pool.nodes.first();
        }
        let is_rolling = self.upgrade().is_some_and(|(work, _)| work.stage == Stage::UnderWay);
        let is_behind = |node: &&Node| self.cluster.version.is_newer_than(&node.template.version);
        pool.nodes.iter().find(is_behind).filter(|_| is_rolling || self.cluster.half_done)
    }

    fn is_latest(self, version: &Version) -> bool {
        !versions::latest_patch(self.cluster, self.version()).is_newer_than(version)
    }

    fn flags_run_ahead(self) -> bool {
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
