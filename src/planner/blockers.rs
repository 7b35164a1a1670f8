//! Reasons not to start, gathered so that a person hears them all at once.

use super::{
    images, pool_health,
    projection::{PoolState, Projection},
    roll,
};
use crate::domain::{
    Blocker,
    BlockerCode::{self, *},
    Health, Image, ImageRequest, Moves, Observation, PoolMoves, Releases, Request, Resource,
    Resumes, Scope, Survey, Version,
    text::{listed, quoted},
};

/// What rules out this kind of request on this cluster, whatever the version.
pub fn of_cluster(request: &Request, survey: &Survey) -> Vec<Blocker> {
    let (control_plane, rules) = (&survey.observed.control_plane, &survey.rules);
    let mut blockers =
        Vec::from_iter(survey.offers.refusal.as_ref().map(|why| Unsupported.because(why)));
    let mut block = |code: BlockerCode, message: &str| blockers.push(code.because(message));

    match &control_plane.health {
        Health::Stopped(detail) => {
            block(ClusterStopped, &format!("{detail}. Kratchet never starts a cluster."))
        }
        Health::Failed(detail) if rules.resumes != Resumes::HalfDoneOrFailed => {
            block(ClusterUnhealthy, &format!("{detail}. Repair the cluster at the vendor first."));
        }
        _ => {}
    }
    if control_plane.version.is_none() {
        block(
            VersionUnknown,
            "The vendor does not show a version for this cluster, so no step can be proven safe. Ask the vendor's support.",
        );
    }
    if request.scope == Scope::ControlPlane && rules.moves == Moves::WholeCluster {
        block(
            Unsupported,
            "The vendor moves this cluster's control plane and pools together. Use the scope cluster.",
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
                "The vendor has no call that moves this cluster's pools on their own. Use the scope cluster.",
            );
        }
        if request.image.is_some() {
            block(Unsupported, "The vendor has no call that changes this cluster's node images.");
        }
    } else if request.image == Some(ImageRequest::Latest)
        && rules.releases == Releases::Never
        && survey.offers.fixed_images.is_empty()
    {
        block(
            Unsupported,
            "This vendor's image builds come with the Kubernetes version. Ask for the version latest-patch.",
        );
    }
    blockers
}

pub fn unexpected(expected: Option<&Version>, observed: &Observation) -> Option<Blocker> {
    let (expected, current) = expected.zip(observed.control_plane.version.as_ref())?;
    let message = format!("The control plane is on {current}, and expect_version is {expected}.");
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

/// What would stop the plan part of the way, so that it stops before the first write instead.
pub fn on_the_way(start: &Projection) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    let mut last_hop = None;
    if let Some(goal) = start.control_plane_goal() {
        blockers.extend(cannot_resume(start));
        match start.menu().hops(&start.control_plane, goal) {
            Ok(hops) => {
                let from = hops.iter().rev().nth(1).unwrap_or(&start.control_plane);
                last_hop = hops.last().map(|to| (from.clone(), to.clone()));
            }
            Err(blocker) => blockers.push(blocker),
        }
    }
    for pool in &start.pools {
        blockers.extend(pool.wanted_image.clone().err());
        blockers.extend(unreadable(start, pool));
        blockers.extend(pool_health::needs_repair(start, pool));
        blockers.extend(fixed(start, pool));
        blockers.extend(ending_image(start, pool));
        if let Some((from, to)) = &last_hop {
            blockers.extend(left_behind(start, pool, from, to));
        }
    }
    if let Some((from, to)) = &last_hop {
        let barriers = start.survey.offers.barriers.iter().filter(|it| it.minor <= to.minor());
        blockers.extend(barriers.map(|it| {
            Unsupported.because(format!("The control plane cannot move to {to}: {}", it.why))
        }));
        blockers.extend(outruns_unlisted_nodes(start, from, to));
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
        "The step from {from} to {} did not end well, and this vendor has no call that resumes it. Have it finished at the vendor first.",
        start.control_plane
    )))
}

/// Where a vendor's pools are rolled unread, only the control plane's version is surely no downgrade.
fn unreadable(start: &Projection, pool: &PoolState) -> Option<Blocker> {
    let (name, rules) = (&pool.shown.name, start.rules());
    let matters = rules.pool_moves != PoolMoves::Never
        && (pool.is_movable || start.control_plane_goal().is_some());
    let is_safe = rules.rolls_unread_pools
        && start
            .goal
            .resolved
            .as_ref()
            .is_none_or(|goal| start.control_plane.against(goal).is_le());
    let is_unread = Resource::Pool(name).version_in(&start.survey.observed).is_none();
    (matters && is_unread && !is_safe).then(|| {
        VersionUnknown.because(format!(
            "The vendor does not show a version for pool {name}, so no step can be proven safe."
        ))
    })
}

fn fixed(start: &Projection, pool: &PoolState) -> Option<Blocker> {
    let (version, goal) = pool.shown.version.as_ref().zip(start.goal.resolved.as_ref())?;
    let must_move = pool.is_movable
        && !version.reaches(goal)
        && !images::are_all_that_moves(start.goal, start.rules());
    let image = pool.wanted_image.as_ref().ok().filter(|_| must_move)?;
    roll::ensure_not_fixed(start, pool, image.as_ref()).err()
}

fn ending_image(start: &Projection, pool: &PoolState) -> Option<Blocker> {
    let minor = start.goal.resolved.as_ref()?.minor();
    let is_in_the_way = start.control_plane_goal().is_some()
        && (start.control_plane.minor() < minor || start.rules().moves == Moves::WholeCluster);
    let image = images::ending_before(pool, minor, &start.survey.offers)?;
    let is_replaced = match &pool.wanted_image {
        Ok(Some(Image::Type(_))) | Err(_) => true,
        // Rolling a half-done pool again finishes its change of image.
        Ok(_) => pool.is_movable && !pool.is_on(image),
    };
    ((is_in_the_way || pool.is_movable) && !is_replaced)
        .then(|| images::has_ended(pool, image, minor, &start.survey.offers))
}

fn left_behind(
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
        PoolMoves::Never => "Ask for a nearer version, and let the vendor move the nodes",
        _ => "Upgrade the pool first, or use the scope cluster",
    };
    match pool.oldest() {
        Some(version) if rules.skew.allows(version, from, to.minor()) => None,
        Some(version) => Some(Skew.because(format!(
            "Pool {name} is on {version}, which is too far behind for a control plane on {to}. {remedy}."
        ))),
        None => rules.rolls_unread_pools.then(|| {
            Skew.because(format!("Pool {name} cannot be shown to be level with the control plane. {remedy}."))
        }),
    }
}

/// Nodes that the vendor moves later, and does not list, are at best where the control plane is.
fn outruns_unlisted_nodes(start: &Projection, from: &Version, to: &Version) -> Option<Blocker> {
    let (rules, current) = (start.rules(), &start.control_plane);
    let are_unlisted = start.pools.is_empty()
        && (rules.moves, rules.pool_moves) == (Moves::ControlPlane, PoolMoves::Never);
    (are_unlisted && !rules.skew.allows(current, from, to.minor())).then(|| {
        Skew.because(format!(
            "The nodes would be left on {current} or older, too far behind {to}. Ask for a nearer version, and let the vendor move the nodes."
        ))
    })
}
