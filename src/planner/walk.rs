//! The order of steps. Each is chosen from the projected cluster alone, with no memory of how it
//! got there, which is why planning again after any prefix gives the rest.

use std::collections::BTreeMap;

use super::{
    addons, images, pins,
    projection::{PoolState, Projection, UnnamedPatch},
    roll::{change_image, no_pool_version, pool_version, roll},
};
use crate::domain::{
    Blocker, BlockerCode, Image, Minor, Moves, Patches, Scope, Step, Target, Version,
};

type Next = Result<Option<Step>, Blocker>;

pub fn to_the_goal(mut cluster: Projection) -> Result<Vec<Step>, Blocker> {
    let mut steps: Vec<Step> = Vec::new();
    while let Some(step) = next(&cluster)? {
        let step = pins::with_releases(&cluster, step)?;
        // Only offers that contradict each other lead here; without this they would never end.
        if steps.contains(&step) {
            return Err(BlockerCode::Unsupported
                .because(format!("What the vendor offers leads no further than: {step}.")));
        }
        cluster.apply(&step);
        steps.push(step);
    }
    Ok(steps)
}

fn next(cluster: &Projection) -> Next {
    if let Some(goal) = cluster.control_plane_goal()
        && let Some(step) = for_control_plane(cluster, goal)?
    {
        return Ok(Some(step));
    }
    first_for_pools(cluster, |pool| finish_pool(cluster, pool))
}

fn first_for_pools(cluster: &Projection, step_for: impl Fn(&PoolState) -> Next) -> Next {
    let movable = cluster.pools.iter().filter(|pool| pool.is_movable);
    movable.map(step_for).find_map(Result::transpose).transpose()
}

fn for_control_plane(cluster: &Projection, goal: &Version) -> Next {
    let current = &cluster.control_plane;
    let step = |from: &Version, to: Option<Version>| match cluster.rules().moves {
        Moves::ControlPlane => Step::ControlPlane { from: from.clone(), to },
        Moves::WholeCluster => Step::Cluster { from: from.clone(), to, releases: BTreeMap::new() },
    };
    if current.minor() > goal.minor() {
        return Ok(None);
    }
    if let Some(from) = &cluster.unfinished_from {
        // A vendor may show a failure of ours on a pool as the control plane's too.
        let is_only_shown_failed = from == current && cluster.rules().moves == Moves::ControlPlane;
        let mended = first_for_pools(cluster, |pool| {
            match is_only_shown_failed && pool.half_done.is_some() {
                true => roll(cluster, pool, pool.shown.version.clone(), None).map(Some),
                false => Ok(None),
            }
        })?;
        return Ok(mended.or(Some(step(from, Some(current.clone())))));
    }
    if let Some(addon) = addons::outdated(cluster)? {
        return Ok(Some(addon));
    }

    let takes_unnamed_patch = cluster.goal.unnamed_patch
        && cluster.rules().patches == Patches::Unnamed
        && cluster.unnamed_patch == UnnamedPatch::NotTaken;
    let to = cluster.menu().hops(current, goal)?.into_iter().next();
    if to.is_none() && !takes_unnamed_patch {
        return Ok(None);
    }
    let minor = to.as_ref().unwrap_or(current).minor();
    if let Some(addon) = addons::before_hop(cluster, minor)? {
        return Ok(Some(addon));
    }
    let preparation = first_for_pools(cluster, |pool| prepare_pool(cluster, pool, minor))?;
    Ok(preparation.or(Some(step(current, to))))
}

/// What has to happen to a pool before the control plane moves to `minor`. Rolling only when it
/// must, and then as far as it can, replaces its nodes the fewest times.
fn prepare_pool(cluster: &Projection, pool: &PoolState, minor: Minor) -> Next {
    let (rules, offers) = (cluster.rules(), &cluster.survey.offers);
    let within_skew = |version| rules.skew.allows(version, &cluster.control_plane, minor);
    let would_trail = match rules.moves {
        Moves::ControlPlane => !pool.oldest().is_some_and(within_skew),
        Moves::WholeCluster => pool.oldest().is_some_and(|it| rules.would_skip(it, minor)),
    };
    let image_ends = images::ending_before(pool, minor, offers).is_some();
    let new_type = images::outstanding(cluster, pool).filter(|it| matches!(it, Image::Type(_)));

    // Unless our history tells what its nodes are on, a failed pool is made whole first.
    let may_trail = pool.is_unfinished && pool.half_done.is_none();

    if !would_trail && !may_trail {
        if !image_ends {
            return Ok(None);
        }
        if let Some(image) =
            new_type.filter(|image| pool.partly_on.is_none() && pool.can_take(image, offers))
        {
            return change_image(pool, image).map(Some);
        }
    }
    let level = pool_version(cluster, cluster.control_plane.minor())?;
    roll(cluster, pool, Some(level), new_type).map(Some)
}

/// What is left for a pool once the control plane is where it will stay.
fn finish_pool(cluster: &Projection, pool: &PoolState) -> Next {
    let image = images::outstanding(cluster, pool);
    let only_image = || image.map(|image| change_image(pool, image)).transpose();
    let Some(goal) = &cluster.goal.resolved else {
        return only_image();
    };
    let shown = pool.shown.version.as_ref();
    if images::are_all_that_moves(cluster.goal, cluster.rules())
        || shown.is_some_and(|it| it.minor() > goal.minor())
    {
        return only_image();
    }
    if cluster.unnamed_patch == UnnamedPatch::Planned {
        return match pool.has_unnamed_patch {
            true => only_image(),
            false => roll(cluster, pool, None, image).map(Some),
        };
    }

    let to = match shown {
        // Nothing says that it lags, so it is rolled only when pools are what was asked for.
        None if cluster.goal.request.scope != Scope::NodePools && !pool.is_unfinished => {
            return only_image();
        }
        None => final_pool_version(cluster, goal)?,
        Some(shown) => match (lags(cluster, shown, goal)?, pool.is_unfinished) {
            (Some(to), _) => to,
            (None, true) => shown.clone(),
            (None, false) => return only_image(),
        },
    };
    roll(cluster, pool, Some(to), image).map(Some)
}

/// Where a pool on `shown` still has to go. An alias is content with any version within it.
fn lags(cluster: &Projection, shown: &Version, goal: &Version) -> Result<Option<Version>, Blocker> {
    if matches!(&cluster.goal.request.version, Some(Target::Version(alias)) if shown.reaches(alias))
    {
        return Ok(None);
    }
    let to = final_pool_version(cluster, goal)?;
    Ok((!shown.reaches(&to)).then_some(to))
}

fn final_pool_version(cluster: &Projection, goal: &Version) -> Result<Version, Blocker> {
    let control_plane = &cluster.control_plane;
    let is_enough = |version: &Version| match &cluster.goal.request.version {
        Some(Target::Version(alias)) => version.reaches(alias),
        _ => true,
    };
    let ceiling = if goal.has_patch() { goal.min(control_plane) } else { control_plane };
    let best = cluster.menu().for_pool(goal.minor(), ceiling).filter(is_enough);
    let same_as_control_plane =
        (control_plane.minor() == goal.minor()).then(|| control_plane.clone());
    (best.or(same_as_control_plane.filter(is_enough))).ok_or_else(|| no_pool_version(cluster, goal))
}
