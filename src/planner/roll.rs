//! Builds the next step that takes a pool towards a target version and image.

use super::{
    images,
    projection::{PoolState, Projection},
};
use crate::domain::{
    Blocker, BlockerCode, Image, ImageChange, Minor, PoolMoves, Step, Target, Version,
};

/// The next step for `pool` towards `to`, which is `None` for a patch that the vendor has not named
/// yet. The step changes `image` too, if the vendor can change both in one call.
pub fn roll(
    cluster: &Projection,
    pool: &PoolState,
    to: Option<Version>,
    image: Option<&Image>,
) -> Result<Step, Blocker> {
    let (rules, offers) = (cluster.rules(), &cluster.survey.offers);
    let shown = pool.shown.version.as_ref();
    let to = to.map(|to| not_below_any_node(cluster, pool, to)).transpose()?;
    // A half-upgraded pool may already show the new version, so start from its oldest nodes.
    let from_and_to = pool.oldest().zip(to.as_ref());
    // If their version is unknown, going on to another minor could make them skip one.
    let must_finish_first = rules.pool_moves == PoolMoves::OneMinor
        && pool.has_nodes_of_unknown_version()
        && from_and_to.is_some_and(|(from, to)| from.minor() < to.minor());
    let stop = from_and_to.and_then(|(from, to)| rules.stop_between(from, to.minor()));
    let (to, is_last) = if must_finish_first {
        (shown.cloned(), false)
    } else if let Some(next) = stop {
        let begun = shown.filter(|it| it.minor() >= next).cloned();
        (Some(begun.map_or_else(|| pool_version(cluster, next), Ok)?), false)
    } else {
        (to.map(|to| shown.filter(|it| it.reaches(&to)).cloned().unwrap_or(to)), true)
    };
    if let Some(to) = to.as_ref().filter(|to| rules.pools_only_catch_up && Some(*to) == shown) {
        return Err(cannot_resume(pool, to));
    }
    if let Some(Step::NodeImage { image: half_done, .. }) = &pool.half_done
        && to.as_ref() == shown
    {
        return change_image(pool, image.unwrap_or(&half_done.to));
    }

    let minor = to.as_ref().unwrap_or(&cluster.control_plane).minor();
    let image_in_same_step = image.filter(|image| match image {
        _ if !rules.image_with_version => false,
        Image::Type(_) => images::fits(image, minor, offers),
        Image::Release(_) => is_last,
        // New nodes have the newest release anyway.
        Image::NewestRelease => false,
    });
    let unsupported = pool.image_unsupported_on(minor, offers);
    if let Some(unsupported) = unsupported
        .filter(|it| pool.is_on(it) && !matches!(image_in_same_step, Some(Image::Type(_))))
    {
        let fits_now =
            |image: &&Image| matches!(image, Image::Type(_)) && pool.can_take(image, offers);
        let image = image
            .filter(fits_now)
            .ok_or_else(|| images::unsupported_blocker(&pool.shown, unsupported, minor, offers))?;
        return change_image(pool, image);
    }
    ensure_not_fixed(cluster, pool, image_in_same_step)?;
    Ok(Step::NodePool {
        pool: pool.shown.name.clone(),
        from: pool.oldest().cloned(),
        to,
        image: image_in_same_step.map(|image| image_change(pool, image)),
        release: None,
        pace: None,
    })
}

fn cannot_resume(pool: &PoolState, shown: &Version) -> Blocker {
    BlockerCode::ClusterUnhealthy.because(format!(
        "The roll of pool {} to {shown} did not complete, and this vendor has no API call that resumes it. Replace the pool's remaining old nodes at the vendor first.",
        pool.shown.name
    ))
}

/// Fails for a pool whose version the vendor's API cannot set. The exception is a step that names
/// an image release, because that release determines the Kubernetes version.
pub fn ensure_not_fixed(
    cluster: &Projection,
    pool: &PoolState,
    image_in_same_step: Option<&Image>,
) -> Result<(), Blocker> {
    let name = &pool.shown.name;
    match cluster.survey.offers.fixed_pools.get(name) {
        Some(why) if !matches!(image_in_same_step, Some(Image::Release(_))) => {
            Err(BlockerCode::Unsupported.because(format!("Pool {name} cannot be upgraded: {why}")))
        }
        _ => Ok(()),
    }
}

pub fn change_image(pool: &PoolState, image: &Image) -> Result<Step, Blocker> {
    match &pool.partly_on {
        Some(newer) => Err(would_downgrade_nodes(pool, newer)),
        None => Ok(Step::NodeImage {
            pool: pool.shown.name.clone(),
            image: image_change(pool, image),
            release: None,
        }),
    }
}

/// A failed roll may have left some nodes on a newer version than `to`. Returns that version if the
/// request allows it, and otherwise a `downgrade` blocker.
fn not_below_any_node(
    cluster: &Projection,
    pool: &PoolState,
    to: Version,
) -> Result<Version, Blocker> {
    let Some(newer) = pool.partly_on.as_ref().filter(|newer| !to.reaches(newer)) else {
        return Ok(to);
    };
    let is_asked_for = match (&cluster.goal.request.version, &cluster.goal.resolved) {
        (Some(Target::Version(alias)), _) => newer.against(alias).is_le(),
        (_, resolved) => resolved.as_ref().is_some_and(|goal| newer.minor() <= goal.minor()),
    };
    is_asked_for.then(|| newer.clone()).ok_or_else(|| would_downgrade_nodes(pool, newer))
}

fn would_downgrade_nodes(pool: &PoolState, newer: &Version) -> Blocker {
    BlockerCode::Downgrade.because(format!(
        "A roll of pool {} failed and may have left nodes on {newer}, which this request would downgrade. Upgrade the pool to {newer} first.",
        pool.shown.name
    ))
}

fn image_change(pool: &PoolState, image: &Image) -> ImageChange {
    let half_done = pool.half_done.as_ref().and_then(Step::image);
    let resumed = half_done.filter(|change| change.to == *image).cloned();
    resumed.unwrap_or_else(|| ImageChange {
        from: image.current(&pool.shown).map(str::to_owned),
        to: image.clone(),
    })
}

pub fn pool_version(cluster: &Projection, minor: Minor) -> Result<Version, Blocker> {
    let version = cluster.offered_versions().for_pool(minor, &cluster.control_plane);
    version.ok_or_else(|| no_pool_version(cluster, &minor.into()))
}

pub fn no_pool_version(cluster: &Projection, wanted: &Version) -> Blocker {
    BlockerCode::VersionNotOffered.because(format!(
        "The vendor does not offer {wanted} for pools while the control plane is on {}.",
        cluster.control_plane
    ))
}
