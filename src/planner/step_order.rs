//! Chooses a plan's steps in order. Each step depends only on the projected cluster, and not on the
//! steps before it. That is why planning again partway through gives the remaining steps.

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

pub fn steps_to_goal(mut cluster: Projection) -> Result<Vec<Step>, Blocker> {
    let mut steps: Vec<Step> = Vec::new();
    while let Some(step) = next(&cluster)? {
        let step = pins::with_releases(&cluster, step)?;
        // A step repeats only if the vendor's offers contradict each other. Stop, or the loop would
        // never end.
        if steps.contains(&step) {
            return Err(BlockerCode::Unsupported
                .because(format!("The vendor's offers contradict each other, so the plan cannot get past this step: {step}.")));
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
        Moves::ControlPlane => Step::ControlPlane { from: from.clone(), to, soak: None },
        Moves::WholeCluster => Step::Cluster { from: from.clone(), to, releases: BTreeMap::new() },
    };
    if current.minor() > goal.minor() {
        return Ok(None);
    }
    if let Some(from) = &cluster.unfinished_from {
        let pool_repair = first_for_pools(cluster, |pool| {
            if explains_failed_control_plane(cluster, from, pool) {
                roll(cluster, pool, pool.shown.version.clone(), None).map(Some)
            } else {
                Ok(None)
            }
        })?;
        return Ok(pool_repair.or(Some(step(from, Some(current.clone())))));
    }
    if let Some(addon) = addons::outdated(cluster)? {
        return Ok(Some(addon));
    }

    let takes_unnamed_patch = cluster.goal.unnamed_patch
        && cluster.rules().patches == Patches::Unnamed
        && cluster.unnamed_patch == UnnamedPatch::NotTaken;
    let to = cluster.offered_versions().hops(current, goal)?.into_iter().next();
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

/// When a roll of a pool fails, a vendor may show the control plane as failed too. Only rolling the
/// pool again clears that, whoever began the roll.
fn explains_failed_control_plane(cluster: &Projection, from: &Version, pool: &PoolState) -> bool {
    let has_no_failed_step = *from == cluster.control_plane;
    // A failed roll that Kratchet has no record of is finished before any control plane step. So
    // this one came after that step, and may be why the step was not confirmed. A restore that has
    // lost the pool's write leaves this state.
    let failed_later =
        pool.half_done.is_none() && cluster.survey.observed.control_plane.health.is_failed();
    cluster.rules().moves == Moves::ControlPlane
        && pool.is_unfinished
        && (has_no_failed_step || failed_later)
}

/// The step that a pool needs before the control plane moves to `minor`, if any. A pool is rolled
/// only when it must be, and then as far as it can go, so that its nodes are replaced as few times
/// as possible.
fn prepare_pool(cluster: &Projection, pool: &PoolState, minor: Minor) -> Next {
    let (rules, offers) = (cluster.rules(), &cluster.survey.offers);
    let within_skew = |version| rules.skew.allows(version, &cluster.control_plane, minor);
    let would_lag = match rules.moves {
        Moves::ControlPlane => !pool.oldest().is_some_and(within_skew),
        Moves::WholeCluster => pool.oldest().is_some_and(|it| rules.would_skip(it, minor)),
    };
    let image_ends = pool.image_unsupported_on(minor, offers).is_some();
    let new_type = outstanding_image(cluster, pool).filter(|it| matches!(it, Image::Type(_)));

    // If a roll failed and Kratchet's history does not show which version the nodes were on, they
    // could be too old. Finish that roll first.
    let may_lag = pool.is_unfinished && pool.half_done.is_none();

    if !would_lag && !may_lag {
        if !image_ends {
            return Ok(None);
        }
        if let Some(image) =
            new_type.filter(|image| pool.partly_on.is_none() && pool.can_take(image, offers))
        {
            return change_image(pool, image).map(Some);
        }
    }
    let caught_up = pool_version(cluster, cluster.control_plane.minor())?;
    roll(cluster, pool, Some(caught_up), new_type).map(Some)
}

/// The next step for a pool once the control plane has reached its final version.
fn finish_pool(cluster: &Projection, pool: &PoolState) -> Next {
    let image = outstanding_image(cluster, pool);
    let only_image = || image.map(|image| change_image(pool, image)).transpose();
    let Some(goal) = &cluster.goal.resolved else {
        return only_image();
    };
    let shown = pool.shown.version.as_ref();
    if images::only_images_change(cluster.goal, cluster.rules())
        || shown.is_some_and(|it| it.minor() > goal.minor())
    {
        return only_image();
    }
    if cluster.unnamed_patch == UnnamedPatch::Planned {
        return if pool.has_unnamed_patch {
            only_image()
        } else {
            roll(cluster, pool, None, image).map(Some)
        };
    }

    let to = match shown {
        // The pool's version is unknown, so there is no sign that it is behind. It is rolled only
        // if the scope is `node_pools` or its last roll did not succeed.
        None if cluster.goal.request.scope != Scope::NodePools && !pool.is_unfinished => {
            return only_image();
        }
        None => final_pool_version(cluster, goal)?,
        Some(shown) => match (remaining_target(cluster, shown, goal)?, pool.is_unfinished) {
            (Some(to), _) => to,
            (None, true) => shown.clone(),
            (None, false) => return only_image(),
        },
    };
    roll(cluster, pool, Some(to), image).map(Some)
}

/// The version that a pool on `shown` still has to reach, if any. A target such as `1.32` is
/// satisfied by any of its patches.
fn remaining_target(
    cluster: &Projection,
    shown: &Version,
    goal: &Version,
) -> Result<Option<Version>, Blocker> {
    if matches!(&cluster.goal.request.version, Some(Target::Version(alias)) if shown.reaches(alias))
    {
        return Ok(None);
    }
    if cluster.rules().pools_only_catch_up && shown.reaches(goal) {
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
    // The vendor may have patched the control plane past the goal since the upgrade began.
    let may_stay_behind = goal.has_patch() && !cluster.rules().pools_only_catch_up;
    let ceiling = if may_stay_behind { goal.min(control_plane) } else { control_plane };
    let best = cluster.offered_versions().for_pool(goal.minor(), ceiling).filter(is_enough);
    let same_as_control_plane =
        (control_plane.minor() == goal.minor()).then(|| control_plane.clone());
    (best.or(same_as_control_plane.filter(is_enough))).ok_or_else(|| no_pool_version(cluster, goal))
}

/// The image that the pool still has to be moved to, if any.
fn outstanding_image<'a>(cluster: &Projection, pool: &'a PoolState) -> Option<&'a Image> {
    let image = pool.wanted_image.as_ref().ok()?.as_ref()?;
    let is_there = match image {
        Image::NewestRelease => pool.is_rolled || pins::has_newest(cluster, pool),
        named => named.is_on(&pool.shown),
    };
    (pool.is_unfinished || !is_there).then_some(image)
}
