//! What DigitalOcean reports about a cluster's version, state and offers. Depending on the
//! switches, it shows an upgrade's target early or hides that an upgrade is under way.

use std::collections::HashMap;

use super::{
    NAME,
    setup::{Setup, StatusMessage},
    switches::{
        OFFERS_BEFORE_PATCH, STATUS_AFTER_FAILURE, STATUS_WHILE_UPGRADING, VERSION_CHANGES,
    },
};
use crate::sim::{
    fleet::Fleet,
    model::Cluster,
    vendor::Site,
    version::Version,
    work::{Stage, Work, WorkOutcome},
};

pub const RUNNING: &str = "running";
pub const DEGRADED: &str = "degraded";
pub const PROVISIONING: &str = "provisioning";
const UPGRADING: &str = "upgrading";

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

    pub fn upgrade(self) -> Option<&'a Work> {
        let mut live = self.fleet.live_work_on(self.cluster);
        live.find(|work| work.has_effect() && work.change.version().is_some())
    }

    pub fn version(self) -> &'a Version {
        let target = self.upgrade().and_then(|work| work.change.version());
        match self.cluster.switches.get(&VERSION_CHANGES) {
            "at_once" => target.unwrap_or(&self.cluster.version),
            "early" => &self.cluster.version,
            _ => &self.cluster.settled_version,
        }
    }

    pub fn state(self) -> &'a str {
        let cluster = self.cluster;
        if let Some(state) = &cluster.forced_status {
            state
        } else if let Some(work) = self.upgrade() {
            match (cluster.switches.get(&STATUS_WHILE_UPGRADING), work.stage) {
                ("appears_late", Stage::Accepted) | ("ends_early", Stage::UnderWay) => RUNNING,
                ("degraded", Stage::UnderWay) => DEGRADED,
                _ => UPGRADING,
            }
        } else if self.fleet.live_work_on(cluster).any(Work::has_effect) {
            PROVISIONING
        } else if cluster.half_upgraded {
            cluster.switches.get(&STATUS_AFTER_FAILURE)
        } else {
            RUNNING
        }
    }

    /// The messages from the control API, and one for each failed operation, oldest first.
    pub fn status_messages(self) -> Vec<StatusMessage> {
        let failures = self.fleet.work_on(self.cluster).filter_map(|work| match &work.outcome {
            WorkOutcome::Fail(text) => {
                Some(StatusMessage { text: text.clone(), at: work.ended_at? })
            }
            _ => None,
        });
        let mut messages: Vec<_> = failures.chain(self.setup.status_messages.clone()).collect();
        messages.sort_by_key(|message| message.at);
        messages
    }

    /// The versions that are listed as upgrades, oldest first.
    pub fn offers(self) -> Vec<&'a Version> {
        let mut offers = self.newer_patches();
        if offers.is_empty() || self.cluster.switches.is(&OFFERS_BEFORE_PATCH, "with_next_minor") {
            offers.extend(self.next_minors());
        }
        offers
    }

    /// A newer `-do.N` of the same patch counts as a patch.
    pub fn newer_patches(self) -> Vec<&'a Version> {
        self.newer_versions(0)
    }

    pub fn next_minors(self) -> Vec<&'a Version> {
        self.newer_versions(1)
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
