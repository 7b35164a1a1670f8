//! Finds failed rolls in a cluster's finished operations. After a roll that failed or was
//! cancelled, whoever started it, a pool may be RUNNING on a version that only some of its nodes
//! have.

use super::{address::Address, wire};
use crate::{
    domain::{Health, Observation, Pool, RollMarker},
    vendors::Progress,
};

/// The phases that a blue-green upgrade stays in when it is cancelled.
const BOTH_POOLS_EXIST: [&str; 4] =
    ["CREATING_GREEN_POOL", "CORDONING_BLUE_POOL", "DRAINING_BLUE_POOL", "NODE_POOL_SOAKING"];

/// A failed roll that no later roll is known to have completed.
struct Failure {
    message: String,
    had_nodes: bool,
    /// Whether a later operation succeeded and counted no nodes. That was either a change of
    /// settings, or a roll of a pool that had been scaled to zero.
    may_be_finished: bool,
}

/// Sets each resource's roll marker to its last successful roll, and flags pools whose last roll
/// failed.
pub fn mark(
    observed: &mut Observation,
    address: Address,
    cluster: &wire::Cluster,
    operations: &[wire::Operation],
) {
    let mut ended: Vec<_> =
        operations.iter().filter(|it| it.is_done() && it.is_on(address)).collect();
    let has_succeeded = |it: &wire::Operation| it.progress() == Progress::Finished;
    // A failure with no start time sorts last, because nothing is known to have come after it.
    ended.sort_by_key(|it| (it.start_time.is_none() && !has_succeeded(it), it.start_time));
    let last_success = ended.iter().rfind(|it| it.upgrades(None, address) && has_succeeded(it));
    observed.control_plane.generation =
        RollMarker(last_success.iter().map(|it| it.name.clone()).collect());

    for (pool, shown) in observed.pools.iter_mut().zip(&cluster.node_pools) {
        let failure = replay(pool, address, &ended).or_else(|| {
            // The blue-green phase is still there after the operation has dropped out of the list.
            let phase = shown.update_info.blue_green_info.phase.as_str();
            let is_stopped = BOTH_POOLS_EXIST.contains(&phase)
                && pool.generation.0.is_empty()
                && pool.health.busy_with().is_none();
            let message = format!("its blue-green upgrade stopped at {phase}");
            is_stopped.then_some(Failure { message, had_nodes: true, may_be_finished: false })
        });
        pool.roll_failed = failure.is_some();
        if let Some(Failure { message, may_be_finished: false, .. }) = failure
            && pool.health == Health::Ready
        {
            let name = &pool.name;
            pool.health = Health::Failed(format!(
                "GKE's last roll of pool {name} failed or was cancelled ({message})"
            ));
        }
    }
}

/// Goes through the pool's operations in order, sets its roll marker, and returns any failure that
/// remains. UPGRADE_NODES also covers changes that replace no node, so only an operation that
/// counts nodes is a roll.
fn replay(pool: &mut Pool, address: Address, ended: &[&wire::Operation]) -> Option<Failure> {
    let mut failure: Option<Failure> = None;
    for operation in ended {
        let is_creation = operation.creates(&pool.name, address);
        if !is_creation && !operation.upgrades(Some(&pool.name), address) {
            continue;
        }
        let had_nodes = failure.as_ref().map(|it| it.had_nodes);
        let is_fully_upgraded = match (operation.progress(), operation.count("NODES_TOTAL")) {
            // Even a failed creation leaves no node on an older version.
            _ if is_creation => true,
            (Progress::Failed(words), nodes) => {
                let had_nodes = nodes != Some(0) || had_nodes == Some(true);
                failure =
                    Some(Failure { message: words.message, had_nodes, may_be_finished: false });
                false
            }
            (_, Some(0)) => {
                failure = failure.map(|it| Failure { may_be_finished: true, ..it });
                had_nodes == Some(false)
            }
            (_, nodes) => nodes.is_some(),
        };
        if is_fully_upgraded {
            (failure, pool.generation) = (None, RollMarker(vec![operation.name.clone()]));
        }
    }
    failure
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::vendors::gke::reading;

    const WEB: &str = "shop/nodePools/web";

    fn operation(kind: &str, target: &str, error: &str, nodes: Option<u32>) -> Value {
        let total = nodes.map(|it| json!({"name": "NODES_TOTAL", "intValue": it.to_string()}));
        json!({
            "operationType": kind, "status": "DONE", "statusMessage": error,
            "targetLink": format!("/v1/projects/1/zones/a/clusters/{target}"),
            "progress": {"metrics": Vec::from_iter(total)},
        })
    }

    fn roll(error: &str, nodes: Option<u32>) -> Value {
        operation("UPGRADE_NODES", WEB, error, nodes)
    }

    /// Describes pool `web` after these operations, which are given oldest first.
    fn after(operations: &[&Value]) -> String {
        let dated = |(index, operation): (usize, &&Value)| {
            let mut operation = (*operation).clone();
            operation["name"] = json!(format!("op{index}"));
            if operation.get("startTime").is_none() {
                operation["startTime"] = json!(format!("2026-01-0{}T00:00:00Z", index + 1));
            }
            serde_json::from_value(operation).unwrap()
        };
        let listed: Vec<_> = operations.iter().enumerate().rev().map(dated).collect();
        let cluster = json!({"name": "shop", "nodePools": [{"name": "web", "status": "RUNNING"}]});
        let cluster = serde_json::from_value(cluster).unwrap();
        let pool = reading::observation(Address::of("a/shop"), &cluster, &listed).pools.remove(0);
        let state = if pool.roll_failed { "half" } else { "whole" };
        format!("{state} {} {:?}", <&str>::from(&pool.health), pool.generation.0)
    }

    #[test]
    fn a_failed_roll_counts_only_for_its_own_pool_and_until_a_later_one_or_a_new_pool() {
        let failed = roll("No quota", Some(3));
        assert_eq!(after(&[&failed]), "half failed []");
        for later in [
            roll("", Some(3)),
            operation("CREATE_NODE_POOL", WEB, "", None),
            operation("CREATE_NODE_POOL", WEB, "Stock-out", None),
            operation("CREATE_CLUSTER", "shop", "", None),
        ] {
            assert_eq!(after(&[&failed, &later]), r#"whole ready ["op1"]"#, "{later}");
        }
        for other in ["shop/nodePools/web2", "shop2/nodePools/web"] {
            let failed = operation("UPGRADE_NODES", other, "No quota", None);
            assert_eq!(after(&[&failed]), "whole ready []");
        }
    }

    #[test]
    fn an_operation_that_touches_no_node_finishes_no_roll_that_had_any() {
        let (failed, of_none) = (roll("No quota", Some(3)), roll("", Some(0)));
        assert_eq!(after(&[&failed, &roll("", None)]), "half failed []");
        assert_eq!(after(&[&failed, &of_none]), "half ready []");
        let failed_empty = roll("No quota", Some(0));
        assert_eq!(after(&[&failed_empty, &of_none]), r#"whole ready ["op1"]"#);
        assert_eq!(after(&[&failed, &failed_empty, &of_none]), "half ready []");
    }

    #[test]
    fn a_failure_with_no_time_is_not_taken_for_the_oldest() {
        let mut failed = roll("No quota", None);
        failed["startTime"] = Value::Null;
        assert_eq!(after(&[&failed, &roll("", Some(3))]), r#"half failed ["op1"]"#);
    }
}
