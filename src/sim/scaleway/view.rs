//! What Scaleway reports about a cluster's control plane: its version, its status and its offers.

use super::{
    setup::Setup,
    switches::{CONTROL_PLANE_FAILURE, OFFERS},
};
use crate::sim::{
    change::Change,
    fleet::Fleet,
    model::Cluster,
    vendor::Site,
    version::Version,
    work::{Stage, Work, WorkOutcome},
};

pub const READY: &str = "ready";
pub const POOL_REQUIRED: &str = "pool_required";
pub const UPDATING: &str = "updating";

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub site: Site,
    pub fleet: &'a Fleet,
    pub cluster: &'a Cluster,
    pub setup: &'a Setup,
}

impl<'a> View<'a> {
    /// The operations that change something, newest first.
    pub fn work(self) -> impl Iterator<Item = &'a Work> {
        self.fleet.work_on(self.cluster).rev().filter(|work| work.has_effect())
    }

    pub fn version(self) -> &'a Version {
        self.pending_target().unwrap_or(&self.cluster.version)
    }

    pub fn status(self) -> &'a str {
        let is_repair =
            |work: &Work| work.is_live() && work.change == Change::Repair { pool: None };
        if let Some(status) = &self.cluster.forced_status {
            status
        } else if self.pending_target().is_some() || self.work().any(is_repair) {
            UPDATING
        } else if self.cluster.pools.is_empty() {
            POOL_REQUIRED
        } else {
            READY
        }
    }

    /// The version that the control plane is shown to be moving to.
    fn pending_target(self) -> Option<&'a Version> {
        let mut of_cluster = self.work().filter(|work| work.change.pool().is_none());
        let (work, target) = of_cluster.find_map(|work| Some((work, work.change.version()?)))?;
        let is_pending = match (&work.change, work.stage) {
            // With `upgrade_pools`, the control plane is done when the first node is replaced.
            (Change::WholeCluster { .. }, stage) => stage == Stage::Accepted,
            (_, Stage::Ended) => {
                matches!(work.outcome, WorkOutcome::Fail(_))
                    && target.is_newer_than(&self.cluster.version)
                    && self.cluster.switches.is(&CONTROL_PLANE_FAILURE, UPDATING)
            }
            _ => true,
        };
        is_pending.then_some(target)
    }

    /// The versions that the control plane may go to, oldest first.
    pub fn offers(self) -> Vec<&'a Version> {
        let (patches, minors) = (self.newer_versions(0), self.newer_versions(1));
        let newest = patches.last().into_iter().chain(minors.last()).copied();
        match self.cluster.switches.get(&OFFERS) {
            "newest_patches" => newest.collect(),
            "patch_before_minor" => newest.take(1).collect(),
            _ => patches.iter().chain(&minors).copied().collect(),
        }
    }

    fn newer_versions(self, minors_ahead: i64) -> Vec<&'a Version> {
        let running = self.version();
        let mut versions: Vec<_> = self.cluster.offered.iter().collect();
        versions
            .retain(|it| it.is_newer_than(running) && it.minors_ahead_of(running) == minors_ahead);
        versions.sort();
        versions
    }
}
