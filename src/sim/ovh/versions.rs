//! Finds the target version of OVH's two update strategies. The API lists only minors, and OVH
//! chooses the patch.

use serde::Deserialize;

use crate::sim::{model::Cluster, version::Version};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Strategy {
    LatestPatch,
    NextMinor,
}

impl Strategy {
    /// `None` if the next minor is not on offer.
    pub fn target(self, cluster: &Cluster) -> Option<&Version> {
        match self {
            Strategy::LatestPatch => Some(latest_patch(cluster, &cluster.version)),
            Strategy::NextMinor => {
                let offers = cluster.offered.iter();
                offers.filter(|offer| offer.minors_ahead_of(&cluster.version) == 1).max()
            }
        }
    }
}

/// `version` itself, unless a newer patch of its minor is on offer.
pub fn latest_patch<'a>(cluster: &'a Cluster, version: &'a Version) -> &'a Version {
    let patches = cluster.offered.iter().filter(|offer| offer.minors_ahead_of(version) == 0);
    patches.filter(|offer| offer.is_newer_than(version)).max().unwrap_or(version)
}

/// The offered minors that are newer than `version`, oldest first.
pub fn minors_after(cluster: &Cluster, version: &Version) -> Vec<String> {
    let mut offers: Vec<_> = cluster.offered.iter().collect();
    offers.retain(|offer| offer.minors_ahead_of(version) > 0);
    offers.sort();
    let mut minors: Vec<_> = offers.into_iter().map(Version::minor).collect();
    minors.dedup();
    minors
}
