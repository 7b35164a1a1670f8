//! Decides which node image a pool should end on, and finds images that a minor does not support.

use super::releases;
use crate::domain::{
    Blocker, BlockerCode, Goal, Image, ImageOffer, ImageRequest, Minor, Offers, Patches, Pool,
    Releases, Survey, VendorRules,
    text::{keyword, listed},
};

/// Whether the goal only refreshes node images. If the vendor patches the control plane itself,
/// `latest-patch` means giving each pool the newest image release for the minor that it is on.
pub fn only_images_change(goal: &Goal, rules: &VendorRules) -> bool {
    goal.unnamed_patch && rules.patches == Patches::VendorManaged
}

/// Whether the goal asks for the newest image at a vendor that has no call for that, so that the
/// newest patch is all that can be done.
pub fn follows_version(goal: &Goal, rules: &VendorRules) -> bool {
    goal.request.wants_newest_of_both() && rules.releases == Releases::Never
}

/// The image that the goal asks for on `pool`. A name is resolved for the minor that the pool ends
/// on.
pub fn wanted(pool: &Pool, goal: &Goal, survey: &Survey) -> Result<Option<Image>, Blocker> {
    if follows_version(goal, &survey.rules) {
        return Ok(None);
    }
    let only_refreshes = only_images_change(goal, &survey.rules);
    if let Some(why) = goal.request.image.as_ref().and(survey.offers.fixed_images.get(&pool.name)) {
        let name = &pool.name;
        return Err(
            BlockerCode::Unsupported.because(format!("Pool {name} cannot change its image: {why}"))
        );
    }
    match (&goal.request.image, survey.offers.fixed_pools.get(&pool.name)) {
        (None, None) if only_refreshes => Ok(Some(Image::NewestRelease)),
        (None, _) => Ok(None),
        // `blockers::of_cluster` reports this once for the whole cluster.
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
    let matches_name = |known: &str| keyword(known) == keyword(name);
    let current = pool.image_type.as_deref().and_then(|it| find(&survey.offers, it));
    let usable = || {
        let is_current = move |offer: &ImageOffer| current.is_some_and(|it| it.name == offer.name);
        let suits =
            |offer: &ImageOffer| offer.selectable && !offer.unfit_pools.contains(&pool.name);
        images.iter().filter(move |it| it.fits(minor) && (suits(it) || is_current(it)))
    };
    let by_alias = || usable().find(|offer| offer.alias.as_deref().is_some_and(matches_name));
    let refuse = |why: String| {
        let pool = &pool.name;
        Err(BlockerCode::Unsupported.because(format!("Pool {pool} cannot move to {name}: {why}")))
    };

    let Some(offer) = usable().find(|offer| matches_name(&offer.name)).or_else(by_alias) else {
        let is_a_type = images.iter().any(|offer| matches_name(&offer.name));
        if survey.rules.releases == Releases::NewestOrNamed && !is_a_type {
            return releases::named(name, pool, minor, &survey.offers);
        }
        let related = usable().filter(|offer| current.is_none_or(|it| it.family == offer.family));
        let names = listed(related.map(|offer| &offer.name));
        return refuse(format!(
            "on {minor} it can use only these images: {names}. Any other image needs a new pool."
        ));
    };
    if current.is_none_or(|current| current.family != offer.family) {
        let current = pool.image_type.as_deref().unwrap_or("an unknown image");
        return refuse(format!(
            "it is on {current}, and that change of image needs a new pool. To leave this pool out, list the other pools in node_pools."
        ));
    }
    Ok(Image::Type(offer.name.clone()))
}

pub fn find<'a>(offers: &'a Offers, name: &str) -> Option<&'a ImageOffer> {
    offers.images.iter().find(|it| it.name.eq_ignore_ascii_case(name))
}

pub fn unsupported_blocker(
    pool: &Pool,
    image: &ImageOffer,
    minor: Minor,
    offers: &Offers,
) -> Blocker {
    let is_successor =
        |it: &ImageOffer| it.selectable && it.family == image.family && it.fits(minor);
    let remedy = if offers.images.iter().any(is_successor) {
        "Change the pool's image first, or set image in this request"
    } else {
        "Kratchet cannot change this image in place, so move the workloads to a new pool first"
    };
    BlockerCode::Unsupported.because(format!(
        "Pool {} is on the image {}, which {minor} does not support. {remedy}.",
        pool.name, image.name
    ))
}

/// Whether a pool on `minor` can take `image`.
pub fn fits(image: &Image, minor: Minor, offers: &Offers) -> bool {
    match image {
        Image::Type(name) => find(offers, name).is_some_and(|offer| offer.fits(minor)),
        Image::Release(_) | Image::NewestRelease => true,
    }
}
