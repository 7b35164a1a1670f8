//! Tells what became of a write. Scaleway keeps no record of upgrades, and the version alone shows
//! only that a call was accepted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{PROFILE, wire::ClusterState};
use crate::{
    domain::{Health, Intent, Observation, Receipt, Review, Step},
    vendors::{
        Progress, Recovery,
        replacement::{self, Unrecorded},
    },
};

/// The cluster and its pools, as they were before a write.
#[derive(Serialize, Deserialize)]
pub struct Memo {
    cluster: Revision,
    pools: BTreeMap<String, Revision>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub id: String,
    updated_at: Option<String>,
}

impl Memo {
    pub fn new(state: &ClusterState) -> Self {
        let revision = |id: &String, updated_at: &Option<String>| Revision {
            id: id.clone(),
            updated_at: updated_at.clone(),
        };
        Self {
            cluster: revision(&state.cluster.id, &state.cluster.updated_at),
            pools: state
                .pools()
                .map(|it| (it.name.clone(), revision(&it.id, &it.updated_at)))
                .collect(),
        }
    }

    /// The resource that `step` changes.
    pub fn of(&self, step: &Step) -> Option<&Revision> {
        step.pool().map_or(Some(&self.cluster), |name| self.pools.get(name))
    }
}

fn shows_target(step: &Step, observed: &Observation) -> bool {
    let versions = step.resource().version_in(observed).zip(step.new_version());
    versions.is_some_and(|(shown, target)| shown.reaches(target))
}

pub fn progress(intent: &Intent, observed: &Observation) -> Progress {
    let step = &intent.step;
    match step.health_in(observed) {
        Some(Health::Ready) if !shows_target(step, observed) => Progress::Unknown(
            "Scaleway accepted the call, and shows neither the new version nor any work".into(),
        ),
        _ if step.pool().is_some() => replacement::progress(intent, observed),
        Some(Health::Ready) => Progress::Finished,
        health => Progress::Running(health.and_then(Health::detail).map(str::to_owned)),
    }
}

/// The old version alone does not prove that a write never arrived, because a failed upgrade may put
/// it back. An `updated_at` that has not moved does.
pub fn recovery(intent: &Intent, observed: &Observation, then: &Memo, now: &Memo) -> Recovery {
    let step = &intent.step;
    match now.of(step) {
        _ if shows_target(step, observed) => Recovery::Applied(Receipt::default()),
        // The pool has been deleted, so there is nothing that a second write could reach.
        None => Recovery::NotApplied,
        Some(now) if now.updated_at.is_some() && Some(now) == then.of(step) => Recovery::NotApplied,
        Some(_) => Recovery::Unclear,
    }
}

/// Every accepted write shows at once, as a new version. What is left to judge is whether the pools
/// that have moved have had all their nodes replaced.
pub fn review(known: &Observation, state: &ClusterState) -> Review {
    let mut review = Review::of(state.observation(), true);
    for pool in state.pools() {
        // A pool that is newer than the backup began on a version that the cluster had at the time.
        let from = match known.pool(&pool.name) {
            Some(known) => known.version.clone(),
            None => known.control_plane.version.clone(),
        };
        let to = review.observed.pool(&pool.name).and_then(|it| it.version.clone());
        if from < to {
            let name = pool.name.clone();
            let created = state.nodes_of(pool).into_iter().map(|it| it.created_at.as_deref());
            let change = Unrecorded {
                step: Step::NodePool {
                    pool: name,
                    from,
                    to,
                    image: None,
                    release: None,
                    pace: None,
                },
                node_age_range: replacement::age_range(created),
                may_include_a_patch: false,
            };
            match known.pool(&pool.name) {
                Some(_) => change.add_to(&mut review, known, &PROFILE.cadence),
                None => review.unproven.push(change.step),
            }
        }
    }
    review
}
