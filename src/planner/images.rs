//! Which image a pool should end on, and which images stand in the way of a minor.

use super::{
    pins,
    projection::{PoolState, Projection},
    releases,
};
use crate::domain::{
    Blocker, BlockerCode, Goal, Image, ImageOffer, ImageRequest, Minor, Offers, Patches, Pool,
    Releases, Rules, Survey,
    text::{keyword, listed},
};

/// Where the vendor patches the control plane itself, the latest patch means new nodes for each
/// pool on its own minor.
pub fn are_all_that_moves(goal: &Goal, rules: &Rules) -> bool {
    goal.unnamed_patch && rules.patches == Patches::VendorManaged
}

/// The image that the goal means for `pool`. A name is resolved against the pool's final version.
pub fn wanted(pool: &Pool, goal: &Goal, survey: &Survey) -> Result<Option<Image>, Blocker> {
    let only_refreshes = are_all_that_moves(goal, &survey.rules);
    if let Some(why) = goal.request.image.as_ref().and(survey.offers.fixed_images.get(&pool.name)) {
        let name = &pool.name;
        return Err(BlockerCode::Unsupported.because(format!("Pool {name} keeps its image: {why}")));
    }
    match (&goal.request.image, survey.offers.fixed_pools.get(&pool.name)) {
        (None, None) if only_refreshes => Ok(Some(Image::NewestRelease)),
        (None, _) => Ok(None),
        // Said once for the whole cluster, by `blockers::of_cluster`.
        (Some(ImageRequest::Latest), _) if survey.rules.releases == Releases::Never => Ok(None),
        (Some(ImageRequest::Latest), None) => Ok(Some(Image::NewestRelease)),
        (Some(ImageRequest::Latest), Some(why)) => Err(BlockerCode::Unsupported
            .because(format!("Pool {} has no latest image: {why}", pool.name))),
        (Some(ImageRequest::Named(name)), _) => {
            let versions =
                pool.version.iter().chain(goal.resolved.as_ref().filter(|_| !only_refreshes));
            let final_minor = versions.map(|version| version.minor()).max();
            final_minor.map(|minor| named(name, pool, minor, survey)).transpose()
        }
    }
}

fn named(name: &str, pool: &Pool, minor: Minor, survey: &Survey) -> Result<Image, Blocker> {
    let images = &survey.offers.images;
    let is_called = |known: &str| keyword(known) == keyword(name);
    let current = pool.image_type.as_deref().and_then(|it| find(&survey.offers, it));
    let usable = || {
        let is_current = move |offer: &ImageOffer| current.is_some_and(|it| it.name == offer.name);
        let suits =
            |offer: &ImageOffer| offer.selectable && !offer.unfit_pools.contains(&pool.name);
        images.iter().filter(move |it| it.fits(minor) && (suits(it) || is_current(it)))
    };
    let by_alias = || usable().find(|offer| offer.alias.as_deref().is_some_and(is_called));
    let refuse = |why: String| {
        let pool = &pool.name;
        Err(BlockerCode::Unsupported.because(format!("Pool {pool} cannot move to {name}: {why}")))
    };

    let Some(offer) = usable().find(|offer| is_called(&offer.name)).or_else(by_alias) else {
        let is_a_type = images.iter().any(|offer| is_called(&offer.name));
        if survey.rules.releases == Releases::NewestOrNamed && !is_a_type {
            return releases::named(name, pool, minor, &survey.offers);
        }
        let related = usable().filter(|offer| current.is_none_or(|it| it.family == offer.family));
        let names = listed(related.map(|offer| &offer.name));
        return refuse(format!(
            "on {minor} it can take these images: {names}. Any other needs a new pool."
        ));
    };
    if current.is_none_or(|current| current.family != offer.family) {
        let current = pool.image_type.as_deref().unwrap_or("an unknown image");
        return refuse(format!(
            "it is on {current}, and that change needs a new pool. Name the other pools in node_pools."
        ));
    }
    Ok(Image::Type(offer.name.clone()))
}

pub fn find<'a>(offers: &'a Offers, name: &str) -> Option<&'a ImageOffer> {
    offers.images.iter().find(|it| it.name.eq_ignore_ascii_case(name))
}

/// An image of the pool's that `minor` no longer supports.
pub fn ending_before<'a>(
    pool: &PoolState,
    minor: Minor,
    offers: &'a Offers,
) -> Option<&'a ImageOffer> {
    let mut known = pool.image_types().filter_map(|name| find(offers, name));
    known.find(|image| image.ends_before(minor))
}

pub fn has_ended(pool: &PoolState, image: &ImageOffer, minor: Minor, offers: &Offers) -> Blocker {
    let succeeds_it =
        |it: &ImageOffer| it.selectable && it.family == image.family && it.fits(minor);
    let remedy = match offers.images.iter().any(succeeds_it) {
        true => "Change it first, or add an image to the request",
        false => "Kratchet cannot change that in place: move the workloads to a new pool first",
    };
    BlockerCode::Unsupported.because(format!(
        "Pool {} is on the image {}, which {minor} does not support. {remedy}.",
        pool.shown.name, image.name
    ))
}

/// Whether a pool on `minor` can take `image`.
pub fn fits(image: &Image, minor: Minor, offers: &Offers) -> bool {
    match image {
        Image::Type(name) => find(offers, name).is_some_and(|offer| offer.fits(minor)),
        Image::Release(_) | Image::NewestRelease => true,
    }
}

/// The image that the pool is meant to be on and is not, as far as can be told.
pub fn outstanding<'a>(cluster: &Projection, pool: &'a PoolState) -> Option<&'a Image> {
    let image = pool.wanted_image.as_ref().ok()?.as_ref()?;
    let is_there = match image {
        Image::NewestRelease => pool.is_rolled || pins::has_newest(cluster, pool),
        named => named.is_on(&pool.shown),
    };
    (pool.is_unfinished || !is_there).then_some(image)
}
