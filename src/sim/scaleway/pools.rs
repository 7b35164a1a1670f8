//! What Scaleway reports about a pool and its nodes during an upgrade, and after one has failed.

use super::{
    switches::{POOL_FAILURE, POOL_ORDER, POOL_READY},
    view::{READY, View},
};
use crate::sim::{
    change::Change,
    model::{Node, Pool},
    version::Version,
    work::{Stage, Work, WorkOutcome},
};

pub const WARNING: &str = "warning";
pub const UPGRADING: &str = "upgrading";
const SCALING: &str = "scaling";

pub struct PoolState<'a> {
    pub version: &'a Version,
    pub status: &'a str,
    /// The upgrade that is visibly working on the pool's nodes.
    roll: Option<&'a Work>,
    /// Why a node could not be created.
    failure: Option<&'a str>,
}

impl<'a> PoolState<'a> {
    pub fn of(view: View<'a>, pool: &'a Pool) -> PoolState<'a> {
        let mut rolls = view.work().filter(|work| work.change.rolls(&pool.name));
        let mut state = match rolls.find_map(|work| Some((work, work.change.version()?))) {
            Some((work, target)) if work.is_live() => Self::rolling(view, pool, work, target),
            Some((work, target)) => Self::after(view, pool, work, target),
            None => Self::new(&pool.settled.version, READY),
        };
        let repair = Change::Repair { pool: Some(pool.name.clone()) };
        if let Some(status) = &pool.forced_status {
            state.status = status;
        } else if view.work().any(|work| work.is_live() && work.change == repair) {
            state.status = SCALING;
        }
        state
    }

    fn new(version: &'a Version, status: &'a str) -> PoolState<'a> {
        PoolState { version, status, roll: None, failure: None }
    }

    fn rolling(view: View, pool: &'a Pool, work: &'a Work, target: &'a Version) -> PoolState<'a> {
        let switches = &view.cluster.switches;
        let is_new = |node: &Node| node.replaced_by == Some(work.id);
        let is_whole_cluster = work.change.pool().is_none();
        if is_whole_cluster && switches.is(&POOL_ORDER, "in_turn") {
            let current = view.cluster.pools.iter().find(|it| !it.nodes.iter().all(is_new));
            if current.is_none_or(|current| current.id != pool.id) {
                let is_done = pool.nodes.iter().any(is_new);
                return Self::new(if is_done { target } else { &pool.settled.version }, READY);
            }
        }
        if work.stage == Stage::Accepted || (is_whole_cluster && !pool.nodes.iter().any(is_new)) {
            return Self::new(target, UPGRADING);
        }
        if switches.is(&POOL_READY, "between_nodes") {
            return Self::new(target, READY);
        }
        let status = if keeps_node_ids(work) { UPGRADING } else { SCALING };
        PoolState { roll: Some(work), ..Self::new(target, status) }
    }

    /// The state once the pool's latest upgrade has ended.
    fn after(view: View, pool: &'a Pool, work: &'a Work, target: &'a Version) -> PoolState<'a> {
        let settled = Self::new(&pool.settled.version, READY);
        let WorkOutcome::Fail(message) = &work.outcome else { return settled };
        // The control API may have finished the pool since.
        if !target.is_newer_than(&pool.settled.version) {
            return settled;
        }
        match view.cluster.switches.get(&POOL_FAILURE) {
            WARNING => PoolState { failure: Some(message), ..Self::new(target, WARNING) },
            UPGRADING => Self::new(target, UPGRADING),
            _ => settled,
        }
    }

    /// The status and the error message of the node at `index`. Nodes are replaced from the front.
    pub fn node_status(&self, pool: &Pool, index: usize) -> (&'static str, &'a str) {
        if self.status == WARNING && index == 0 {
            return ("creation_error", self.failure.unwrap_or("The node could not be created."));
        }
        let Some(work) = self.roll else { return (READY, "") };
        let replaced = pool.nodes.iter().filter(|node| node.replaced_by == Some(work.id)).count();
        let status = if index == replaced {
            if keeps_node_ids(work) { UPGRADING } else { "deleting" }
        } else if index + 1 == replaced && !keeps_node_ids(work) {
            "creating"
        } else {
            READY
        };
        (status, "")
    }
}

fn keeps_node_ids(work: &Work) -> bool {
    matches!(work.change, Change::Nodes { .. } | Change::WholeCluster { keeps_node_ids: true, .. })
}
