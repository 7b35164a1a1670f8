//! Scaleway's rules, what it offers one cluster, and its support dates.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{
    progress::Memo,
    wire::{ClusterState, OfferedVersion},
};
use crate::{
    domain::{
        Minor, Notice, Observation, Occasion, Offers, Pool, Resumes, RollStrategy, Survey, Time,
        VendorRules, VendorSupport, Version, text::listed,
    },
    vendors::{catalogue::NextHops, gaps},
};

pub const RULES: VendorRules =
    VendorRules { pools_only_catch_up: true, resumes: Resumes::Never, ..VendorRules::POOL_BY_POOL };

const PACE_IS_FIXED: &str = "Kratchet does not change a Scaleway pool's upgrade_policy. Set it at Scaleway, and leave pace out.";
const KOSMOS: &str = "its cluster is not of the type kapsule, so its nodes may run outside Scaleway. Set scope to control_plane, and upgrade the pools at Scaleway.";

/// `offered` has the cluster's own upgrades, and `catalogue` the versions for new clusters.
pub fn survey(
    state: &ClusterState,
    offered: &[OfferedVersion],
    catalogue: &[OfferedVersion],
) -> Survey {
    let observed = state.observation();
    let not_understood =
        gaps::unreadable_offers(offered.iter().chain(catalogue).map(|it| &it.name));
    let parsed = |all: &[OfferedVersion]| all.iter().filter_map(OfferedVersion::version).collect();
    let next =
        NextHops { current: observed.control_plane.version.as_ref(), offered: parsed(offered) };
    // Scaleway does not say whether an old patch may go straight to the next minor. Its offers do.
    let rules = VendorRules { newest_patch_first: next.hides_next_minor(), ..RULES };
    let names = || observed.pools.iter().map(|it| it.name.clone());
    let offers = Offers {
        control_plane: next.followed_by(parsed(catalogue)),
        notices: notices(&observed).into_iter().chain(not_understood).collect(),
        refusal: (names().collect::<BTreeSet<_>>().len() < observed.pools.len()).then(|| {
            "Two of the cluster's pools have the same name, so a step could not tell them apart.".into()
        }),
        fixed_pools: if state.cluster.is_kapsule() {
            BTreeMap::new()
        } else {
            names().map(|name| (name, KOSMOS.to_owned())).collect()
        },
        pace_limits: names().map(|name| (name, Err(PACE_IS_FIXED.to_owned()))).collect(),
        ..Offers::default()
    };
    Survey { observed, offers, rules, memo: json!(Memo::new(state)) }
}

impl OfferedVersion {
    fn version(&self) -> Option<Version> {
        self.name.parse().ok()
    }
}

/// `None` for a minor that has left the catalogue.
pub fn support(catalogue: &[OfferedVersion], minor: Minor) -> Option<VendorSupport> {
    let entry = catalogue.iter().find(|it| it.version().is_some_and(|it| it.minor() == minor))?;
    let ends: Time = entry.end_of_life_at.as_ref()?.parse().ok()?;
    Some(VendorSupport::new(minor, ends.date_naive(), None))
}

fn notices(observed: &Observation) -> Vec<Notice> {
    let has_outage = |pool: &&Pool| {
        let strategy = pool.pace.as_ref().map(|it| it.strategy);
        pool.nodes == Some(1) && strategy != Some(RollStrategy::Surge)
    };
    let alone: Vec<_> = observed.pools.iter().filter(has_outage).map(|it| &it.name).collect();
    let no_surge = format!(
        "These pools have one node and no max_surge, so they have no node for a while when they roll: {}.",
        listed(&alone)
    );
    Notice::those_that_apply([
        (
            true,
            Occasion::NodesRoll,
            "blocked_drain",
            "Scaleway honours PodDisruptionBudgets for 15 minutes on each node, or for the pool's max_termination_grace_period, and then drains by force.",
        ),
        (
            true,
            Occasion::NodesRoll,
            "node_addresses_change",
            "Scaleway replaces every node with a new machine, so the nodes' IP addresses change and their local data is lost.",
        ),
        (!alone.is_empty(), Occasion::NodesRoll, "no_surge", &no_surge),
    ])
}
