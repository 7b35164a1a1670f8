//! Which versions a control plane or a pool can move to.

use std::collections::BTreeSet;

use super::{
    setup::SupportPlan,
    switches::POOL_MINOR_SKIP,
    view::{Resource, View},
};
use crate::sim::version::Version;

pub const LTS_HOP: i64 = 3;

pub fn offered(view: View<'_>) -> BTreeSet<&Version> {
    view.cluster.offered.iter().chain(&view.options.previews).collect()
}

pub fn is_preview(view: View, version: &Version) -> bool {
    view.options.previews.contains(version)
}

pub fn is_lts_only(view: View, version: &Version) -> bool {
    view.options.lts_only.iter().any(|minor| minor.minors_ahead_of(version) == 0)
}

/// What the cluster's support plan gives it access to, oldest first.
fn within_plan(view: View<'_>) -> impl Iterator<Item = &Version> {
    let has_lts = view.options.support_plan == SupportPlan::LongTerm;
    offered(view).into_iter().filter(move |version| has_lts || !is_lts_only(view, version))
}

/// How many minors the control plane may cover in one step.
pub fn max_hop(view: View) -> i64 {
    let running = &view.cluster.settled_version;
    let usual = if view.options.support_plan == SupportPlan::LongTerm { LTS_HOP } else { 1 };
    let mut gaps = within_plan(view).map(|version| version.minors_ahead_of(running));
    let hop_to_supported = gaps.find(|gap| *gap > 0).filter(|_| view.setup.is_unsupported(running));
    usual.max(hop_to_supported.unwrap_or(0))
}

/// The version of the control plane, and the older ones on offer.
pub fn for_pools(view: View<'_>) -> BTreeSet<&Version> {
    let control_plane = &view.cluster.version;
    let below = offered(view).into_iter().filter(|version| control_plane.is_newer_than(version));
    below.chain([control_plane]).collect()
}

/// The versions that the control plane or pool can be upgraded to, oldest first.
pub fn upgrades(resource: Resource<'_>) -> Vec<&Version> {
    let (view, running) = (resource.view, resource.settled_version());
    let gap = |version: &Version| version.minors_ahead_of(running);
    let (mut versions, reach): (Vec<_>, _) = match resource.pool {
        None => (within_plan(view).collect(), Some(max_hop(view))),
        Some(_) => {
            let versions = Vec::from_iter(for_pools(view));
            let nearest = versions.iter().map(|version| gap(version)).find(|gap| *gap > 0);
            (versions, nearest.filter(|_| view.is(&POOL_MINOR_SKIP, "refused")))
        }
    };
    versions.retain(|v| v.is_newer_than(running) && reach.is_none_or(|reach| gap(v) <= reach));
    versions
}

pub fn is_alias(spelling: &str) -> bool {
    spelling.matches('.').count() == 1
}

/// Resolves a requested version. An `x.y` alias of the current minor keeps the current patch. An
/// alias of another minor gets its newest generally available patch.
pub fn resolve(resource: Resource, spelling: &str) -> Option<Version> {
    let (view, present) = (resource.view, resource.target_version());
    if spelling == present.minor() {
        return Some(present.clone());
    }
    if !is_alias(spelling) {
        let is_bare = spelling.chars().all(|c| c.is_ascii_digit() || c == '.');
        return spelling.parse().ok().filter(|_| is_bare);
    }
    let known = if resource.pool.is_some() { for_pools(view) } else { offered(view) };
    let patches = known.into_iter().filter(|version| version.minor() == spelling);
    patches.max_by_key(|version| (!is_preview(view, version), *version)).cloned()
}
