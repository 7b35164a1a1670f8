//! Blockers and warnings for pools that have no failed roll on record, but are unhealthy or may be
//! half upgraded all the same.

use std::collections::BTreeMap;

use super::projection::{PoolState, Projection};
use crate::domain::{Blocker, BlockerCode, Step, Warning, text::listed};

/// Blocks on a pool that is unhealthy for a reason other than a failed roll, for example because
/// its zone has run out of machines. A roll would not fix that and needs spare machines, so it
/// would fail after the control plane had already been upgraded.
pub fn needs_repair(start: &Projection, pool: &PoolState) -> Option<Blocker> {
    let ends = pool.shown.version.as_ref().zip(start.goal.resolved.as_ref());
    let is_left_alone = start.goal.request.image.is_none()
        && ends.is_some_and(|(version, goal)| version.minor() > goal.minor());
    let health = &pool.shown.health;
    let matters = pool.is_movable && !is_left_alone && !pool.is_unfinished && health.is_failed();
    let detail = health.detail().filter(|_| matters)?;
    Some(BlockerCode::ClusterUnhealthy.because(format!(
        "{detail}. No failed roll of pool {} is on record, so rolling it again would not help. Repair it at the vendor first, or leave it out with scope or node_pools.",
        pool.shown.name
    )))
}

/// Warns of pools that may be half upgraded without the vendor's records showing it. The plan does
/// not roll them, so it has to trust the version that they show.
pub fn unproven(start: &Projection, steps: &[Step]) -> Vec<Warning> {
    let request = &start.goal.request;
    let mut by_reason: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (pool, why) in &start.survey.offers.unproven_pools {
        let is_relied_on = request.may_roll(pool) || request.covers_control_plane();
        if is_relied_on && !steps.iter().any(|step| step.rolls(pool)) {
            by_reason.entry(why).or_default().push(pool);
        }
    }
    let warning = |(why, pools): (&String, Vec<&String>)| {
        let message = format!(
            "These pools are not rolled, and Kratchet assumes that all their nodes run the version that the vendor shows: {}. {why}",
            listed(pools)
        );
        Warning::new("pool_history_unknown", message)
    };
    by_reason.into_iter().map(warning).collect()
}
