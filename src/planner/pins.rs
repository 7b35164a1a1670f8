//! Pinning image releases and add-on versions when a goal is made, and holding its steps to them.

use std::cmp::Ordering;

use super::{
    addons,
    projection::{PoolState, Projection},
    releases,
};
use crate::domain::{
    AddonPin, Blocker, BlockerCode, ChangedImage, Image, Minor, Pins, Plan, Release, ReleaseChange,
    Releases, Step, Survey, Version,
};

pub const UNKNOWN: &str = "newest_release_unknown";

/// `held`, and for whatever that leaves open, what the rest of a rollout has in `shared` if this
/// cluster can take that, or else the vendor's present choice.
pub fn filled(held: &Pins, shared: &Pins, survey: &Survey) -> Pins {
    let (offers, mut pins) = (&survey.offers, held.clone());
    let mut images = Vec::new();
    for pool in &survey.observed.pools {
        let Some(offered) = offers.releases_by_minor.get(&pool.name) else { continue };
        // A region can lag behind another, or a release be withdrawn.
        let can_take = |release: &&Release| {
            let newest = release.minor.and_then(|minor| offered.on(minor));
            survey.rules.releases == Releases::NewestOrNamed
                && release.family == offered.family
                && newest.is_none_or(|newest| {
                    releases::compare(&release.name, newest, pool, offers)
                        .is_some_and(Ordering::is_le)
                })
        };
        images.extend(shared.images.iter().filter(can_take).cloned().chain(offered.releases()));
    }
    let addons = offers.addons.iter().map(|need| {
        let shared = shared.addon(&need.addon, need.minor).filter(|it| need.offered.contains(it));
        let version = shared.unwrap_or(&need.install).clone();
        AddonPin { addon: need.addon.clone(), minor: need.minor, version }
    });
    pins.fill_from(&Pins { images, addons: addons.collect(), ..Pins::default() });
    pins.addon_stops.extend(addons::unpinned_stops(&pins, survey));
    // The hash must not turn on which of a rollout's members was planned first.
    pins.images[held.images.len()..].sort();
    pins
}

/// Those of the goal's pins that `held` has or that bear on `plan`, so that a release which the
/// plan has no use for does not change its hash.
pub fn needed(held: &Pins, start: &Projection, plan: &Plan) -> Pins {
    let (mut pins, steps) = (start.goal.pins.clone(), &plan.steps);
    // A blocked member is retried on this goal, and its steps are not known until then.
    if !plan.blockers.is_empty() {
        return pins;
    }
    pins.images.retain(|pin| {
        let serves = |pool: &PoolState| {
            let offered = start.survey.offers.releases_by_minor.get(&pool.shown.name);
            offered.is_some_and(|it| stops(pool, steps).any(|minor| pin.serves(&it.family, minor)))
        };
        held.images.contains(pin) || start.pools.iter().any(serves)
    });
    // An add-on that is new enough today is pinned too, since the vendor may drop its version.
    let last_minor = start.control_plane_goal().filter(|_| !steps.is_empty()).map(|it| it.minor());
    let is_on_the_way = |pin: &AddonPin| {
        last_minor.is_some_and(|last| (start.control_plane.minor()..=last).contains(&pin.minor))
    };
    pins.addons.retain(|pin| held.addons.contains(pin) || is_on_the_way(pin));
    pins.addon_stops.retain(|pin| held.addon_stops.contains(pin) || is_on_the_way(pin));
    pins
}

/// The minors on which a pool's release matters. One that is asked to have the newest, and has it,
/// must not be rolled when a newer one appears.
fn stops<'a>(pool: &'a PoolState, steps: &'a [Step]) -> impl Iterator<Item = Minor> + 'a {
    let own = pool.shown.version.as_ref();
    let rolls = || steps.iter().filter(|step| step.rolls(&pool.shown.name));
    let is_chosen = |step: &&Step| !matches!(named_image(step), Some(Image::Release(_)));
    let stays = pool.wanted_image == Ok(Some(Image::NewestRelease)) && rolls().next().is_none();
    let versions = rolls().filter(is_chosen).filter_map(move |step| step.new_version().or(own));
    versions.chain(own.filter(|_| stays)).map(|version| version.minor())
}

fn named_image(step: &Step) -> Option<&Image> {
    step.image().map(|change| &change.to).filter(|image| image.name().is_some())
}

/// Whether the pool has the release that counts as the newest for this goal, or a later one.
pub fn has_newest(cluster: &Projection, pool: &PoolState) -> bool {
    let offers = &cluster.survey.offers;
    let (Some(offered), Some(version), Some(current)) = (
        offers.releases_by_minor.get(&pool.shown.name),
        &pool.shown.version,
        &pool.shown.image_release,
    ) else {
        return false;
    };
    let pinned = cluster.goal.pins.releases(&offered.family, version.minor());
    let mut enough: Vec<_> = pinned.map(|it| it.name.as_str()).collect();
    if enough.is_empty() || cluster.rules().releases == Releases::NewestOnly {
        enough.extend(offered.on(version.minor()));
    }
    enough.into_iter().any(|release| {
        releases::compare(current, release, &pool.shown, offers).is_some_and(Ordering::is_ge)
    })
}

/// Adds to a step the releases that its pools land on, where the goal pins them.
pub fn with_releases(cluster: &Projection, mut step: Step) -> Result<Step, Blocker> {
    for pool in &cluster.pools {
        let is_left_to_pins = step.rolls(&pool.shown.name) && named_image(&step).is_none();
        let version = step.new_version().or(pool.shown.version.as_ref());
        if let Some(version) = version.filter(|_| is_left_to_pins)
            && let Some(to) = landing(cluster, pool, version.minor())?
        {
            let (from, to) = (pool.shown.image_release.clone(), to.to_owned());
            step.set_release(&pool.shown.name, ReleaseChange { from, to });
        }
    }
    Ok(step)
}

fn landing<'a>(
    cluster: &Projection<'a>,
    pool: &'a PoolState,
    minor: Minor,
) -> Result<Option<&'a str>, Blocker> {
    let (name, offers) = (&pool.shown.name, &cluster.survey.offers);
    let Some(offered) = offers.releases_by_minor.get(name) else {
        return Ok(None);
    };
    let Some(pin) = cluster.goal.pins.releases(&offered.family, minor).next() else {
        return Ok(None);
    };
    let (pin, newest) = (pin.name.as_str(), offered.on(minor));
    if cluster.rules().releases != Releases::NewestOrNamed {
        let surveyed = cluster.survey.observed.pool(name);
        let keeps_family = offered.ends_with.is_none_or(|last| minor <= last)
            && surveyed.is_some_and(|it| it.image_type == pool.shown.image_type);
        return Ok(newest.filter(|_| keeps_family));
    }

    let against_pin = |release| releases::compare(release, pin, &pool.shown, offers);
    let current = pool.shown.image_release.as_deref();
    // Only this is forward whatever the pool runs. Within a minor, even the release that the vendor
    // calls its newest can be older than one that a pool was given by name.
    let is_newest_of_a_later_minor = newest.is_none_or(|it| it == pin)
        && pool.oldest().is_some_and(|version| version.minor() < minor);
    match current.and_then(against_pin) {
        Some(Ordering::Greater) => return Ok(current),
        None if !is_newest_of_a_later_minor => {
            return Err(BlockerCode::VersionUnknown.because(format!(
                "Pool {name} is on {}, which cannot be ordered against the image release {pin}, so the step may be a downgrade. Only a move to a new minor, on its newest release, is sure to be forward.",
                current.unwrap_or("an unknown release")
            )));
        }
        _ => {}
    }
    match newest.filter(|it| against_pin(it) == Some(Ordering::Less)) {
        Some(newest) => Err(BlockerCode::VersionNotOffered.because(format!(
            "The plan has the image release {pin} for pool {name}, and the vendor has gone back to {newest}. {PLAN_AGAIN}"
        ))),
        None => Ok(Some(pin)),
    }
}

const PLAN_AGAIN: &str = "A new upgrade or rollout takes what is on offer now.";

pub fn addon_withdrawn(addon: &str, pin: &Version, minor: Minor) -> Blocker {
    BlockerCode::VersionNotOffered.because(format!(
        "The plan has {pin} for the add-on {addon}, which the vendor no longer offers for {minor}. {PLAN_AGAIN}"
    ))
}

/// The pools that `steps` would put on a release which is not pinned, where none can be chosen. A
/// pool that leaves its family is judged by that family too: its vendor has published new images.
pub fn changed_images(start: &Projection, steps: &[Step]) -> Result<Vec<ChangedImage>, Blocker> {
    let mut changed = Vec::new();
    if start.rules().releases != Releases::NewestOnly {
        return Ok(changed);
    }
    for (pool, offered) in &start.survey.offers.releases_by_minor {
        let pinned: Vec<&Release> =
            start.goal.pins.images.iter().filter(|it| it.family == offered.family).collect();
        let Some(planned) = pinned.last().filter(|_| steps.iter().any(|it| it.rolls(pool))) else {
            continue;
        };
        let newest = offered.releases().next().ok_or_else(|| {
            BlockerCode::VersionUnknown.because(format!(
                "The vendor does not tell the newest image release for pool {pool}, so it may no longer be {}.",
                planned.name
            ))
        })?;
        if !pinned.contains(&&newest) {
            changed.push(ChangedImage {
                pool: pool.clone(),
                planned: planned.name.clone(),
                newest,
            });
        }
    }
    Ok(changed)
}

/// The pools that `steps` roll onto whatever is the newest by then.
pub fn unpinned<'a>(start: &'a Projection, steps: &[Step]) -> Vec<&'a String> {
    let is_unpinned = |pool: &String, step: &Step| {
        step.release_of(pool).is_none() && !matches!(named_image(step), Some(Image::Release(_)))
    };
    let has_releases = start.rules().releases != Releases::Never;
    let pools = start.pools.iter().map(|it| &it.shown.name).filter(|_| has_releases);
    pools.filter(|pool| steps.iter().any(|it| it.rolls(pool) && is_unpinned(pool, it))).collect()
}
