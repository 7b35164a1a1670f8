//! GKE's operations. One names neither its caller nor its target version, so ours is recognised
//! only as a new one of the right type on the right resource.

use super::{address::Address, wire};
use crate::{
    domain::{Generation, Health, Observation, Receipt, Step, VendorWords},
    vendors::{Progress, Recovery},
};

impl wire::OperationList {
    pub fn ended_on<'a>(&'a self, address: Address<'a>) -> impl Iterator<Item = &'a str> {
        let ended = self.operations.iter().filter(move |it| it.is_done() && it.is_on(address));
        ended.map(|it| it.name.as_str())
    }
}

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

    fn creates(&self, pool: &str, address: Address) -> bool {
        match self.operation_type.as_str() {
            "CREATE_CLUSTER" => self.is_on(address),
            "CREATE_NODE_POOL" => self.target_within(address) == Some(vec!["nodePools", pool]),
            _ => false,
        }
    }

    fn count(&self, metric: &str) -> Option<u64> {
        let metric = self.progress.metrics.iter().find(|it| it.name == metric)?;
        metric.int_value.as_deref().map_or(Some(0), |value| value.parse().ok())
    }

    /// DONE also covers failed and cancelled. Old answers tell a failure only in `statusMessage`,
    /// and a cancelled roll may show only in its counts, which can deny a success but never prove one.
    pub fn progress(&self) -> Progress {
        let replaced = self
            .count("NODES_DONE")
            .map(|done| done.saturating_sub(self.count("NODES_FAILED").unwrap_or(0)));
        let unfinished =
            replaced.zip(self.count("NODES_TOTAL")).filter(|(done, total)| done < total);
        let counts = unfinished.map(|(done, total)| format!("{done} of {total} nodes replaced"));
        if !self.is_done() {
            return Progress::Running(counts);
        }
        let error = self.error.as_ref().filter(|it| it.code != 0 || !it.message.is_empty());
        let messages = error.map(|it| &it.message).into_iter().chain([&self.status_message]);
        let message = messages.into_iter().find(|it| !it.is_empty()).cloned();
        match (error, message.or(counts.map(|counts| format!("DONE, with {counts}")))) {
            (None, None) => Progress::Finished,
            (error, message) => Progress::Failed(VendorWords {
                message: message.unwrap_or_default(),
                code: error.map(|it| it.code.to_string()),
                ..VendorWords::default()
            }),
        }
    }
}

/// A resource's generation is its last roll that ended well. A pool whose last roll did not, whoever
/// began it, may read RUNNING on a version that only some of its nodes have.
pub fn mark_past_rolls(
    observed: &mut Observation,
    address: Address,
    operations: &[wire::Operation],
) {
    let mut ended: Vec<_> =
        operations.iter().filter(|it| it.is_done() && it.is_on(address)).collect();
    ended.sort_by_key(|it| it.start_time);
    let generation = |is_a_roll: &dyn Fn(&wire::Operation) -> bool| {
        let last_good =
            ended.iter().rfind(|it| is_a_roll(it) && it.progress() == Progress::Finished);
        Generation(last_good.iter().map(|it| it.name.clone()).collect())
    };
    observed.control_plane.generation = generation(&|it| it.upgrades(None, address));
    for pool in &mut observed.pools {
        let creates = |it: &wire::Operation| it.creates(&pool.name, address);
        let upgrades = |it: &wire::Operation| it.upgrades(Some(&pool.name), address);
        // UPGRADE_NODES also covers edits that replace no node, and those count none.
        pool.generation =
            generation(&|it| creates(it) || (upgrades(it) && it.count("NODES_TOTAL").is_some()));
        let last = ended.iter().rfind(|it| creates(it) || upgrades(it));
        let last = last.filter(|it| upgrades(it)).map(|it| it.progress());
        if let (Some(Progress::Failed(words)), Health::Ready) = (last, &pool.health) {
            pool.health = Health::Failed(format!(
                "GKE's last roll of pool {} did not end well ({})",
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
        Some(found) => Recovery::Applied(Receipt::of(found.name.clone())),
        None if list.missing_zones.is_empty() => Recovery::NotApplied,
        None => Recovery::Unclear,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::vendors::gke::reading;

    /// Whether pool `web` reads as failed after these operations, oldest first, and its generation.
    fn after(operations: &[(&str, &str, &str)]) -> (bool, Vec<String>) {
        let operation = |(index, (kind, target, trouble)): (usize, &(&str, &str, &str))| {
            json!({
                "name": format!("op{index}"), "operationType": kind, "status": "DONE", "statusMessage": trouble,
                "targetLink": format!("/v1/projects/1/zones/a/clusters/{target}"), "startTime": format!("2026-01-0{}T00:00:00Z", index + 1),
            })
        };
        let listed: Vec<_> = operations.iter().enumerate().rev().map(operation).collect();
        let listed: Vec<wire::Operation> = serde_json::from_value(json!(listed)).unwrap();
        let cluster = json!({"name": "shop", "nodePools": [{"name": "web", "status": "RUNNING"}]});
        let mut observed = reading::observation(
            Address::of("a/shop"),
            &serde_json::from_value(cluster).unwrap(),
            &listed,
        );
        let pool = observed.pools.remove(0);
        (pool.health.is_failed(), pool.generation.0)
    }

    #[test]
    fn a_failed_roll_counts_only_for_its_own_pool_and_until_a_later_one_or_a_new_pool() {
        let failed = ("UPGRADE_NODES", "shop/nodePools/web", "No quota");
        assert_eq!(after(&[failed]), (true, vec![]));
        assert_eq!(after(&[failed, ("UPGRADE_NODES", "shop/nodePools/web", "")]), (false, vec![]));
        assert_eq!(
            after(&[failed, ("CREATE_NODE_POOL", "shop/nodePools/web", "")]),
            (false, vec!["op1".into()])
        );
        assert_eq!(after(&[failed, ("CREATE_CLUSTER", "shop", "")]), (false, vec!["op1".into()]));
        for other in ["shop/nodePools/web2", "shop2/nodePools/web"] {
            assert_eq!(after(&[("UPGRADE_NODES", other, "No quota")]), (false, vec![]));
        }
    }
}
