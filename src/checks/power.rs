//! Finds the nodes that are powered off on purpose. They stay registered as `NotReady`, with the
//! kubelet version that they last reported.

use std::collections::HashMap;

use super::node::{Node, Readiness};
use crate::domain::{Observation, StoppedNodes};

pub(super) struct ByPower<'a> {
    /// The nodes that should be running, whether or not they are.
    pub on: Vec<&'a Node>,
    pub off: Vec<&'a Node>,
}

/// No single sign distinguishes a machine that was scaled down from one that has died, so a node
/// counts as off only if two of these three are true:
///
/// - the cloud provider has tainted the node as shut down;
/// - its pool is set to keep stopped nodes;
/// - its pool has all the ready nodes that it should have, without this one.
pub(super) fn split<'a>(nodes: &'a [Node], observed: &Observation) -> ByPower<'a> {
    let mut ready = HashMap::<&str, u32>::new();
    for pool in nodes.iter().filter(|it| it.is_ready()).filter_map(|it| it.pool.as_deref()) {
        *ready.entry(pool).or_default() += 1;
    }
    let is_off = |node: &&Node| {
        let Some(pool) = node.pool.as_ref().and_then(|name| observed.pool(name)) else {
            return false;
        };
        let ready = ready.get(pool.name.as_str()).copied().unwrap_or(0);
        let is_spare = pool.stopped_nodes == StoppedNodes::All
            || pool.nodes.is_some_and(|wanted| ready >= wanted);
        let keeps_stopped_nodes = pool.stopped_nodes != StoppedNodes::None;
        match node.readiness {
            Readiness::ShutDown => keeps_stopped_nodes || is_spare,
            Readiness::Unreachable => keeps_stopped_nodes && is_spare,
            // Its kubelet is reporting, so it is on.
            Readiness::Ready | Readiness::NotReady => false,
        }
    };
    let (off, on) = nodes.iter().partition(is_off);
    ByPower { on, off }
}
