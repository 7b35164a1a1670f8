//! The one step that takes a pool towards a version and an image.

use super::{
    images,
    projection::{PoolState, Projection},
};
use crate::domain::{Blocker, BlockerCode, Image, ImageChange, Minor, Step, Target, Version};

/// `image` comes along where the vendor can change both at once.
pub fn roll(
    cluster: &Projection,
    pool: &PoolState,
    to: Option<Version>,
    image: Option<&Image>,
) -> Result<Step, Blocker> {
    let (rules, offers) = (cluster.rules(), &cluster.survey.offers);
    let shown = pool.shown.version.as_ref();
    let to = to.map(|to| not_below_any_node(cluster, pool, to)).transpose()?;
    // A half-done pool counts from its oldest nodes, whatever it shows.
    let way = pool.oldest().zip(to.as_ref());
    let (to, is_last) = match way.and_then(|(from, to)| rules.stop_between(from, to.minor())) {
        Some(next) => {
            let begun = shown.filter(|it| it.minor() >= next).cloned();
            (Some(begun.map_or_else(|| pool_version(cluster, next), Ok)?), false)
        }
        None => (to.map(|to| shown.filter(|it| it.reaches(&to)).cloned().unwrap_or(to)), true),
    };
    if let Some(Step::NodeImage { image: half_done, .. }) = &pool.half_done
        && to.as_ref() == shown
    {
        return change_image(pool, image.unwrap_or(&half_done.to));
    }

    let minor = to.as_ref().unwrap_or(&cluster.control_plane).minor();
    let along = image.filter(|image| match image {
        _ if !rules.image_with_version => false,
        Image::Type(_) => images::fits(image, minor, offers),
        Image::Release(_) => is_last,
        // New nodes have the newest release anyway.
        Image::NewestRelease => false,
    });
    let ending = images::ending_before(pool, minor, offers);
    if let Some(ending) =
        ending.filter(|it| pool.is_on(it) && !matches!(along, Some(Image::Type(_))))
    {
        let fits_now =
            |image: &&Image| matches!(image, Image::Type(_)) && pool.can_take(image, offers);
        let image =
            image.filter(fits_now).ok_or_else(|| images::has_ended(pool, ending, minor, offers))?;
        return change_image(pool, image);
    }
    ensure_not_fixed(cluster, pool, along)?;
    Ok(Step::NodePool {
        pool: pool.shown.name.clone(),
        from: pool.oldest().cloned(),
        to,
        image: along.map(|image| image_change(pool, image)),
        release: None,
    })
}

/// A named release brings its own version, so it moves a pool that nothing else can.
pub fn ensure_not_fixed(
    cluster: &Projection,
    pool: &PoolState,
    along: Option<&Image>,
) -> Result<(), Blocker> {
    let name = &pool.shown.name;
    match cluster.survey.offers.fixed_pools.get(name) {
        Some(why) if !matches!(along, Some(Image::Release(_))) => {
            Err(BlockerCode::Unsupported.because(format!("Pool {name} cannot be upgraded: {why}")))
        }
        _ => Ok(()),
    }
}

pub fn change_image(pool: &PoolState, image: &Image) -> Result<Step, Blocker> {
    match &pool.partly_on {
        Some(ahead) => Err(would_take_nodes_back(pool, ahead)),
        None => Ok(Step::NodeImage {
            pool: pool.shown.name.clone(),
            image: image_change(pool, image),
            release: None,
        }),
    }
}

fn not_below_any_node(
    cluster: &Projection,
    pool: &PoolState,
    to: Version,
) -> Result<Version, Blocker> {
    let Some(ahead) = pool.partly_on.as_ref().filter(|ahead| !to.reaches(ahead)) else {
        return Ok(to);
    };
    let is_asked_for = match (&cluster.goal.request.version, &cluster.goal.resolved) {
        (Some(Target::Version(alias)), _) => ahead.against(alias).is_le(),
        (_, resolved) => resolved.as_ref().is_some_and(|goal| ahead.minor() <= goal.minor()),
    };
    is_asked_for.then(|| ahead.clone()).ok_or_else(|| would_take_nodes_back(pool, ahead))
}

fn would_take_nodes_back(pool: &PoolState, ahead: &Version) -> Blocker {
    BlockerCode::Downgrade.because(format!(
        "A roll of pool {} failed and may have left nodes on {ahead}, which this request would take back. Upgrade the pool to {ahead} first.",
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
    let version = cluster.menu().for_pool(minor, &cluster.control_plane);
    version.ok_or_else(|| no_pool_version(cluster, &minor.into()))
}

pub fn no_pool_version(cluster: &Projection, wanted: &Version) -> Blocker {
    BlockerCode::VersionNotOffered.because(format!(
        "The vendor does not offer {wanted} for pools under a control plane on {}.",
        cluster.control_plane
    ))
}
