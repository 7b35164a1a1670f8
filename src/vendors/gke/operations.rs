//! GKE's operations. One names neither its caller nor its target version, so ours is recognised
//! only as a new one of the right type on the right resource.

use super::{address::Address, wire};
use crate::{
    domain::{Health, Observation, Receipt, Step, VendorWords},
    vendors::{Progress, Recovery},
};

impl wire::Operation {
    /// The segments of the target after the cluster's name; `None` if it is another cluster. The
    /// start of the link is no use: it has the project's number, and `zones` or `locations`.
    fn target_within(&self, address: Address) -> Option<Vec<&str>> {
        let (_, target) = self.target_link.split_once("/clusters/")?;
        let mut segments = target.split('/');
        (segments.next() == Some(address.name)).then(|| segments.collect())
    }

    pub fn is_on(&self, address: Address) -> bool {
        self.target_within(address).is_some()
    }

    /// Whether this upgrades `pool`, or with `None` the control plane.
    fn upgrades(&self, pool: Option<&str>, address: Address) -> bool {
        let (kind, target) = match pool {
            Some(pool) => ("UPGRADE_NODES", vec!["nodePools", pool]),
            None => ("UPGRADE_MASTER", vec![]),
        };
        self.operation_type == kind && self.target_within(address) == Some(target)
    }

    fn is_done(&self) -> bool {
        self.status == "DONE"
    }

    /// DONE also covers failed and cancelled, and old answers have only `statusMessage`.
    pub fn progress(&self) -> Progress {
        if !self.is_done() {
            let metric = |name: &str| {
                let metric = self.progress.metrics.iter().find(|it| it.name == name)?;
                Some(metric.int_value.as_deref().unwrap_or("0"))
            };
            let nodes = metric("NODES_DONE").zip(metric("NODES_TOTAL"));
            return Progress::Running(
                nodes.map(|(done, total)| format!("{done} of {total} nodes replaced")),
            );
        }
        let error = self.error.as_ref().filter(|it| it.code != 0 || !it.message.is_empty());
        if error.is_none() && self.status_message.is_empty() {
            return Progress::Finished;
        }
        let message = error.map(|it| &it.message).filter(|it| !it.is_empty());
        Progress::Failed(VendorWords {
            message: message.unwrap_or(&self.status_message).clone(),
            code: error.map(|it| it.code.to_string()),
            ..VendorWords::default()
        })
    }
}

/// A pool whose last roll failed, whoever began it, may read RUNNING on a version that only some of
/// its nodes have.
pub fn mark_failed(observed: &mut Observation, address: Address, operations: &[wire::Operation]) {
    for pool in observed.pools.iter_mut().filter(|pool| pool.health == Health::Ready) {
        let rolls = operations.iter().filter(|it| it.upgrades(Some(&pool.name), address));
        if let Some(Progress::Failed(words)) =
            rolls.max_by_key(|it| it.start_time).map(wire::Operation::progress)
        {
            pool.health = Health::Failed(format!(
                "GKE's last roll of pool {} failed ({})",
                pool.name, words.message
            ));
        }
    }
}

/// A status can lag behind an operation, so what is unfinished counts as busy whatever it reads.
pub fn mark_busy(observed: &mut Observation, address: Address, operations: &[wire::Operation]) {
    for operation in operations.iter().filter(|it| !it.is_done()) {
        let Some(target) = operation.target_within(address) else {
            continue;
        };
        let pool = match target[..] {
            ["nodePools", name, ..] => observed.pools.iter_mut().find(|pool| pool.name == name),
            _ => None,
        };
        let (subject, health) = match pool {
            Some(pool) => (format!("pool {}", pool.name), &mut pool.health),
            None => ("the cluster".to_owned(), &mut observed.control_plane.health),
        };
        if !matches!(health, Health::Stopped(_)) {
            let wire::Operation { operation_type, name, .. } = operation;
            *health =
                Health::Busy(format!("GKE is running {operation_type} on {subject} ({name})"));
        }
    }
}

pub fn recovery(
    step: &Step,
    address: Address,
    list: &wire::OperationList,
    known: &[String],
) -> Recovery {
    let new = list.operations.iter().filter(|it| !known.contains(&it.name));
    let candidates = new.filter(|it| it.upgrades(step.pool(), address));
    match candidates.max_by_key(|it| (!it.is_done(), it.start_time)) {
        Some(found) => Recovery::Applied(Receipt { operation: Some(found.name.clone()) }),
        None if list.missing_zones.is_empty() => Recovery::NotApplied,
        None => Recovery::Unclear,
    }
}
