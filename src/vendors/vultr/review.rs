//! Reviews a cluster after a database restore. Vultr keeps no record of upgrades, so its nodes are
//! the only evidence.

use super::{PROFILE, reading, wire};
use crate::{
    domain::{Observation, Review},
    vendors::replacement::{Unrecorded, age_range},
};

pub fn review(known: &Observation, cluster: &wire::Cluster) -> Review {
    let mut review = Review::of(reading::observation(cluster), false);
    if let Some(step) = Unrecorded::of_cluster(known, &review.observed) {
        let node_age_range = age_range(cluster.nodes().map(|it| it.date_created.as_deref()));
        let change = Unrecorded { step, node_age_range, may_include_a_patch: false };
        change.add_to(&mut review, known, &PROFILE.cadence);
    }
    review
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const MONDAY: &str = "2026-01-05T10:00:00+00:00";
    const MINUTES_LATER: &str = "2026-01-05T10:09:00+00:00";
    const TUESDAY: &str = "2026-01-06T10:00:00+00:00";

    fn cluster(version: &str, nodes: &[(&str, &str)]) -> wire::Cluster {
        let node =
            |(id, date): &(_, _)| json!({"id": id, "status": "active", "date_created": date});
        let nodes: Vec<_> = nodes.iter().map(node).collect();
        let pools = json!([{"id": "main", "status": "active", "nodes": nodes}]);
        let cluster =
            json!({"id": "a", "version": version, "status": "active", "node_pools": pools});
        serde_json::from_value(cluster).unwrap()
    }

    #[test]
    fn only_new_nodes_of_one_age_after_one_hop_prove_a_finished_roll() {
        let known = reading::observation(&cluster("v1.33.0+1", &[("a", MONDAY), ("b", MONDAY)]));
        for (version, nodes, expected) in [
            ("v1.34.8+1", &[("c", MONDAY), ("d", MINUTES_LATER)][..], "finished"),
            ("v1.34.8+1", &[("c", MONDAY), ("b", MONDAY)], "unfinished"),
            // A patch replaced both nodes, and the next day's hop failed after replacing one.
            ("v1.34.8+1", &[("c", MONDAY), ("e", TUESDAY)], "unproven"),
            ("v1.34.8+1", &[("c", MONDAY), ("d", "")], "unproven"),
            ("v1.34.8+1", &[], "unproven"),
            ("v1.35.5+1", &[("c", MONDAY), ("d", MINUTES_LATER)], "unproven"),
            ("v1.35.5+1", &[], "busy"),
        ] {
            let found = match review(&known, &cluster(version, nodes)) {
                Review { running: Some(_), .. } => "busy",
                Review { found, .. } if !found.is_empty() => "unfinished",
                Review { unproven, .. } if !unproven.is_empty() => "unproven",
                _ => "finished",
            };
            assert_eq!(found, expected, "{version} with {nodes:?}");
        }
    }

    #[test]
    fn a_node_that_remains_from_a_read_in_mid_roll_proves_no_failure() {
        let mut rolling = cluster("v1.33.0+1", &[("c", MONDAY), ("b", MONDAY)]);
        rolling.status = Some("pending".into());
        let rolled = cluster("v1.34.8+1", &[("c", MONDAY), ("d", MINUTES_LATER)]);
        let Review { found, unproven, .. } = review(&reading::observation(&rolling), &rolled);
        assert_eq!((found.len(), unproven.len()), (0, 1));
    }
}
