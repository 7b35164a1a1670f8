//! The one step that takes a pool towards a version and an image.

use super::{
    images,
    projection::{PoolState, Projection},
};
use crate::domain::{Blocker, BlockerCode, Image, ImageChange, Minor, PoolMoves, Step, Version};

/// `image` comes along where the vendor can change both at once.
pub fn roll(
    cluster: &Projection,
    pool: &PoolState,
    to: Option<Version>,
    image: Option<&Image>,
) -> Result<Step, Blocker> {
    let (rules, offers) = (cluster.rules(), &cluster.survey.offers);
    let shown = pool.shown.version.as_ref();
    let (to, is_last) = match (to, shown.and_then(|it| rules.succession.after(it.minor()))) {
        (Some(to), Some(next)) if rules.pool_moves == PoolMoves::OneMinor && next < to.minor() => {
            (Some(pool_version(cluster, next)?), false)
        }
        (Some(to), _) => (Some(shown.filter(|it| it.reaches(&to)).cloned().unwrap_or(to)), true),
        (None, _) => (None, true),
    };
    if let Some(Step::NodeImage { image: half_done, .. }) = &pool.half_done
        && to.as_ref() == shown
    {
        return Ok(change_image(pool, image.unwrap_or(&half_done.to)));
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
        return image
            .filter(fits_now)
            .map(|image| change_image(pool, image))
            .ok_or_else(|| images::has_ended(pool, ending, minor));
    }
    Ok(Step::NodePool {
        pool: pool.shown.name.clone(),
        from: pool.oldest().cloned(),
        to,
        image: along.map(|image| image_change(pool, image)),
    })
}

pub fn change_image(pool: &PoolState, image: &Image) -> Step {
    Step::NodeImage { pool: pool.shown.name.clone(), image: image_change(pool, image) }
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
