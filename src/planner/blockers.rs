//! Blockers: the reasons why an upgrade cannot start. They are collected together, so that the user
//! sees all of them in one plan.

use super::{
    images, pool_health,
    projection::{PoolState, Projection},
    roll,
};
use crate::domain::{
    Blocker,
    BlockerCode::{self, *},
    Health, Image, ImageRequest, Moves, Observation, PoolMoves, Releases, Request, Resource,
    Resumes, Scope, Survey, UnlistedNodes, Version,
    text::{listed, quoted},
};

/// The blockers that do not depend on the target version: the cluster's health, and a scope or
/// image change that the vendor does not support.
pub fn of_cluster(request: &Request, survey: &Survey) -> Vec<Blocker> {
    let (control_plane, rules) = (&survey.observed.control_plane, &survey.rules);
    let mut blockers =
        Vec::from_iter(survey.offers.refusal.as_ref().map(|why| Unsupported.because(why)));
    let mut block = |code: BlockerCode, message: &str| blockers.push(code.because(message));

    match &control_plane.health {
        Health::Stopped(detail) => block(
            ClusterStopped,
            &format!("{detail}. Kratchet never starts a cluster, so start it at the vendor first."),
        ),
        Health::Failed(detail) if rules.resumes != Resumes::HalfDoneOrFailed => {
            block(ClusterUnhealthy, &format!("{detail}. Repair the cluster at the vendor first."));
        }
        _ => {}
    }
    if control_plane.version.is_none() {
        block(
            VersionUnknown,
            "The vendor does not show a version for this cluster, so Kratchet cannot rule out a downgrade. Ask the vendor's support.",
        );
    }
    if request.scope == Scope::ControlPlane && rules.moves == Moves::WholeCluster {
        block(
            Unsupported,
            "The vendor upgrades this cluster's control plane and pools together. Set scope to cluster.",
        );
    }
    if rules.pool_moves == PoolMoves::Never {
        for pool in survey.observed.pools.iter().filter(|_| rules.moves == Moves::WholeCluster) {
            if let Health::Failed(detail) | Health::Stopped(detail) = &pool.health {
                block(ClusterUnhealthy, &format!("{detail}. Repair the pool at the vendor first."));
            }
        }
        if request.scope == Scope::NodePools {
            block(
                Unsupported,
                "The vendor has no API call that upgrades this cluster's pools on their own. Set scope to cluster.",
            );
        }
        if request.image.is_some() && !request.wants_newest_of_both() {
            block(
                Unsupported,
                "The vendor has no API call that changes this cluster's node images. Remove image from the request.",
            );
        }
    } else if request.image == Some(ImageRequest::Latest)
        && !request.wants_newest_of_both()
        && rules.releases == Releases::Never
        && survey.offers.fixed_images.is_empty()
    {
        block(
            Unsupported,
            "This vendor updates node images only together with the Kubernetes version. Set version to latest-patch.",
        );
    }
    blockers
}

pub fn unexpected_version(expected: Option<&Version>, observed: &Observation) -> Option<Blocker> {
    let (expected, current) = expected.zip(observed.control_plane.version.as_ref())?;
    let message = format!("The control plane is on {current}, but expect_version is {expected}.");
    (!expected.contains(current)).then(|| UnexpectedVersion.because(message))
}

pub fn unknown_pools(request: &Request, observed: &Observation) -> Option<Blocker> {
    let known = || observed.pools.iter().map(|pool| &pool.name);
    let named = request.node_pools.iter().flatten();
    let unknown = named.filter(|name| !known().any(|known| known.eq_ignore_ascii_case(name)));
    let unknown: Vec<_> = unknown.map(|name| quoted(name)).collect();
    (!unknown.is_empty()).then(|| {
        let (unknown, known) = (listed(unknown), listed(known()));
        UnknownNodePool
            .because(format!("The cluster has no pool {unknown}. Its pools are: {known}."))
    })
}

/// Problems that would stop the upgrade partway. Finding them here blocks it before its first
/// write.
pub fn of_upgrade_path(start: &Projection) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    let mut last_hop = None;
    if let Some(goal) = start.control_plane_goal() {
        blockers.extend(cannot_resume(start));
        match start.offered_versions().hops(&start.control_plane, goal) {
            Ok(hops) => {
                let from = hops.iter().rev().nth(1).unwrap_or(&start.control_plane);
                last_hop = hops.last().map(|to| (from.clone(), to.clone()));
            }
            Err(blocker) => blockers.push(blocker),
        }
    }
    // If the upgrade waits between hops for the vendor to replace the nodes, they never get too far
    // behind.
    let waits_for_nodes = start.goal.request.outside_nodes_wait.is_some()
        && start.survey.observed.unlisted_nodes == UnlistedNodes::All;
    for pool in &start.pools {
        blockers.extend(pool.wanted_image.clone().err());
        blockers.extend(unknown_pool_version(start, pool));
        blockers.extend(pool_health::needs_repair(start, pool));
        blockers.extend(fixed_pool_version(start, pool));
        blockers.extend(unsupported_image(start, pool));
        if let Some((from, to)) = last_hop.as_ref().filter(|_| !waits_for_nodes) {
            blockers.extend(pool_skew(start, pool, from, to));
        }
    }
    if let Some((from, to)) = &last_hop {
        let barriers = start.survey.offers.barriers.iter().filter(|it| it.minor <= to.minor());
        blockers.extend(barriers.map(|it| {
            Unsupported.because(format!("The control plane cannot be upgraded to {to}: {}", it.why))
        }));
        blockers.extend(unlisted_node_skew(start, from, to).filter(|_| !waits_for_nodes));
    }
    blockers
}

fn cannot_resume(start: &Projection) -> Option<Blocker> {
    let is_failed = start.survey.observed.control_plane.health.is_failed();
    let from = start
        .unfinished_from
        .as_ref()
        .filter(|_| start.rules().resumes == Resumes::Never && !is_failed)?;
    Some(ClusterUnhealthy.because(format!(
        "The upgrade from {from} to {} did not complete, and this vendor has no API call that resumes it. Have it finished at the vendor first.",
        start.control_plane
    )))
}

/// Blocks on a pool whose version cannot be read, unless the vendor's rules allow rolling such
/// pools (`rolls_unread_pools`). Even then the target must not be older than the control plane,
/// because only the control plane's version is certain not to downgrade the pool.
fn unknown_pool_version(start: &Projection, pool: &PoolState) -> Option<Blocker> {
    let (name, rules) = (&pool.shown.name, start.rules());
    let matters = rules.pool_moves != PoolMoves::Never
        && (pool.is_movable || start.control_plane_goal().is_some());
    let is_safe = rules.rolls_unread_pools
        && start
            .goal
            .resolved
            .as_ref()
            .is_none_or(|goal| start.control_plane.against(goal).is_le());
    let is_version_unknown = Resource::Pool(name).version_in(&start.survey.observed).is_none();
    (matters && is_version_unknown && !is_safe).then(|| {
        VersionUnknown.because(format!(
            "The vendor does not show a version for pool {name}, so Kratchet cannot rule out a downgrade or too much version skew."
        ))
    })
}

/// Blocks on a pool that needs a new version, but whose version the vendor's API cannot set.
fn fixed_pool_version(start: &Projection, pool: &PoolState) -> Option<Blocker> {
    let (version, goal) = pool.shown.version.as_ref().zip(start.goal.resolved.as_ref())?;
    let must_move = pool.is_movable
        && !version.reaches(goal)
        && !images::only_images_change(start.goal, start.rules());
    let image = pool.wanted_image.as_ref().ok().filter(|_| must_move)?;
    roll::ensure_not_fixed(start, pool, image.as_ref()).err()
}

/// Blocks on a pool whose image type the target minor does not support, unless the plan replaces
/// it.
fn unsupported_image(start: &Projection, pool: &PoolState) -> Option<Blocker> {
    let minor = start.goal.resolved.as_ref()?.minor();
    let is_in_the_way = start.control_plane_goal().is_some()
        && (start.control_plane.minor() < minor || start.rules().moves == Moves::WholeCluster);
    let image = pool.image_unsupported_on(minor, &start.survey.offers)?;
    let is_replaced = match &pool.wanted_image {
        Ok(Some(Image::Type(_))) | Err(_) => true,
        // The pool shows another image, so this one is left over from a change of image that failed
        // partway. Rolling the pool again completes that change.
        Ok(_) => pool.is_movable && !pool.is_on(image),
    };
    ((is_in_the_way || pool.is_movable) && !is_replaced)
        .then(|| images::unsupported_blocker(&pool.shown, image, minor, &start.survey.offers))
}

/// Blocks on a pool that this request cannot roll, if the control plane's last hop (`from` to `to`)
/// would leave it outside the version skew limit.
fn pool_skew(
    start: &Projection,
    pool: &PoolState,
    from: &Version,
    to: &Version,
) -> Option<Blocker> {
    let (name, rules) = (&pool.shown.name, start.rules());
    if pool.is_movable || rules.moves == Moves::WholeCluster {
        return None;
    }
    let remedy = match rules.pool_moves {
        PoolMoves::Never => {
            "Set outside_nodes to wait between hops for the vendor to upgrade the nodes, or choose a lower target version"
        }
        _ => "Upgrade the pool first, or set scope to cluster",
    };
    match pool.oldest() {
        Some(version) if rules.skew.allows(version, from, to.minor()) => None,
        Some(version) => Some(Skew.because(format!(
            "Pool {name} is on {version}, which is too far behind for a control plane on {to}. {remedy}."
        ))),
        None => rules.rolls_unread_pools.then(|| {
            Skew.because(format!("The version of pool {name} cannot be read, so it may be too far behind the control plane. {remedy}."))
        }),
    }
}

/// Some vendors do not list a cluster's nodes, and upgrade them on their own schedule. Such nodes
/// are at best on the control plane's current version, so the skew is measured from that.
fn unlisted_node_skew(start: &Projection, from: &Version, to: &Version) -> Option<Blocker> {
    let (rules, current) = (start.rules(), &start.control_plane);
    let are_unlisted = start.pools.is_empty()
        && (rules.moves, rules.pool_moves) == (Moves::ControlPlane, PoolMoves::Never);
    (are_unlisted && !rules.skew.allows(current, from, to.minor())).then(|| {
        Skew.because(format!(
            "The nodes would stay on {current} or older, which is too far behind a control plane on {to}. Set outside_nodes to wait between hops for the vendor to upgrade them, or choose a lower target version."
        ))
    })
}
