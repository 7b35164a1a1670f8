//! Pins image releases and add-on versions when a goal is made, and makes its steps use those pins.
//! A release that the vendor publishes during an upgrade therefore does not change the plan.

use std::cmp::Ordering;

use super::{
    addons,
    projection::{PoolState, Projection},
    releases,
    releases::PLAN_AGAIN,
};
use crate::domain::{
    AddonPin, Blocker, BlockerCode, ChangedImage, Image, Minor, Pins, Plan, Release, ReleaseChange,
    Releases, Step, Survey,
};

pub const NEWEST_RELEASE_UNKNOWN: &str = "newest_release_unknown";

/// Adds a pin for every image release and add-on that `existing` lacks. It is the rollout's pin
/// from `shared` if this cluster can use that, and otherwise the vendor's current choice.
pub fn fill_missing(existing: &Pins, shared: &Pins, survey: &Survey) -> Pins {
    let (offers, mut pins) = (&survey.offers, existing.clone());
    let mut images = Vec::new();
    for pool in &survey.observed.pools {
        let Some(offered) = offers.releases_by_minor.get(&pool.name) else { continue };
        // The rollout's release may not have reached this cluster's region, or may be withdrawn.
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
    // Sorted, so that the plan hash does not depend on which member of a rollout was planned first.
    pins.images[existing.images.len()..].sort();
    pins
}

/// Keeps only the pins that are in `existing` or that affect `plan`, so that a new release which
/// the plan does not use leaves its hash unchanged.
pub fn needed(existing: &Pins, start: &Projection, plan: &Plan) -> Pins {
    let (mut pins, steps) = (start.goal.pins.clone(), &plan.steps);
    // A blocked plan has no steps yet. A rollout retries the member with this goal, so any pin may
    // be needed then.
    if !plan.blockers.is_empty() {
        return pins;
    }
    pins.images.retain(|pin| {
        let serves = |pool: &PoolState| {
            let offered = start.survey.offers.releases_by_minor.get(&pool.shown.name);
            offered.is_some_and(|it| {
                minors_to_pin(pool, steps).any(|minor| pin.serves(&it.family, minor))
            })
        };
        existing.images.contains(pin) || start.pools.iter().any(serves)
    });
    // An add-on that is new enough today is pinned too, because the vendor may stop supporting its
    // version before the upgrade gets there.
    let last_minor = start.control_plane_goal().filter(|_| !steps.is_empty()).map(|it| it.minor());
    let is_on_the_way = |pin: &AddonPin| {
        last_minor.is_some_and(|last| (start.control_plane.minor()..=last).contains(&pin.minor))
    };
    pins.addons.retain(|pin| existing.addons.contains(pin) || is_on_the_way(pin));
    pins.addon_stops.retain(|pin| existing.addon_stops.contains(pin) || is_on_the_way(pin));
    pins
}

/// The minors for which a pool needs a pinned release: each one that it is rolled on, unless the
/// step names a release. A pool that was asked for the newest release and already has it needs a
/// pin too, or it would be rolled as soon as a newer release appeared.
fn minors_to_pin<'a>(pool: &'a PoolState, steps: &'a [Step]) -> impl Iterator<Item = Minor> + 'a {
    let own = pool.shown.version.as_ref();
    let rolls = || steps.iter().filter(|step| step.rolls(&pool.shown.name));
    let has_no_named_release = |step: &&Step| !matches!(named_image(step), Some(Image::Release(_)));
    let stays = pool.wanted_image == Ok(Some(Image::NewestRelease)) && rolls().next().is_none();
    let versions =
        rolls().filter(has_no_named_release).filter_map(move |step| step.new_version().or(own));
    versions.chain(own.filter(|_| stays)).map(|version| version.minor())
}

fn named_image(step: &Step) -> Option<&Image> {
    step.image().map(|change| &change.to).filter(|image| image.name().is_some())
}

/// Whether the pool runs the release that counts as the newest for this goal, or a later one.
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
    let mut acceptable: Vec<_> = pinned.map(|it| it.name.as_str()).collect();
    if acceptable.is_empty() || cluster.rules().releases == Releases::NewestOnly {
        acceptable.extend(offered.on(version.minor()));
    }
    acceptable.into_iter().any(|release| {
        releases::compare(current, release, &pool.shown, offers).is_some_and(Ordering::is_ge)
    })
}

/// Records in `step` the image release that each pool it rolls will end on, if the goal pins one.
pub fn with_releases(cluster: &Projection, mut step: Step) -> Result<Step, Blocker> {
    for pool in &cluster.pools {
        let uses_pins = step.rolls(&pool.shown.name) && named_image(&step).is_none();
        let version = step.new_version().or(pool.shown.version.as_ref());
        if let Some(version) = version.filter(|_| uses_pins)
            && let Some(to) = release_after_roll(cluster, pool, version.minor())?
        {
            let (from, to) = (pool.shown.image_release.clone(), to.to_owned());
            step.set_release(&pool.shown.name, ReleaseChange { from, to });
        }
    }
    Ok(step)
}

/// The image release that `pool` will run after a roll on `minor`. `None` if the goal pins none, or
/// if it cannot be known in advance. It fails if using the pin could be a downgrade, or if the
/// vendor has withdrawn the pinned release.
fn release_after_roll<'a>(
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
    // The newest release of a later minor is the only one that is certainly no downgrade. Within a
    // minor, even the vendor's newest release can be older than one that a pool was given by name.
    let is_newest_of_a_later_minor = newest.is_none_or(|it| it == pin)
        && pool.oldest().is_some_and(|version| version.minor() < minor);
    match current.and_then(against_pin) {
        Some(Ordering::Greater) => return Ok(current),
        None if !is_newest_of_a_later_minor => {
            return Err(BlockerCode::VersionUnknown.because(format!(
                "Pool {name} is on {}, which cannot be compared with the image release {pin}, so the step may be a downgrade. Only an upgrade to the newest release of a later minor is certain not to be one.",
                current.unwrap_or("an unknown release")
            )));
        }
        _ => {}
    }
    match newest.filter(|it| against_pin(it) == Some(Ordering::Less)) {
        Some(newest) => Err(BlockerCode::VersionNotOffered.because(format!(
            "The plan pins the image release {pin} for pool {name}, but the vendor's newest release is now the older {newest}. {PLAN_AGAIN}"
        ))),
        None => Ok(Some(pin)),
    }
}

/// For a vendor that always installs its newest release: the pools that `steps` would put on a
/// release which is not pinned. A pool that is about to change image family is still compared with
/// its current family, since a new release there shows that the vendor has published new images.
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
                "The vendor does not report the newest image release for pool {pool}, so Kratchet cannot confirm that it is still the pinned release, {}.",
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

/// The pools that `steps` roll with no pinned release, so that they get whichever is newest then.
pub fn unpinned<'a>(start: &'a Projection, steps: &[Step]) -> Vec<&'a String> {
    let is_unpinned = |pool: &String, step: &Step| {
        step.release_of(pool).is_none() && !matches!(named_image(step), Some(Image::Release(_)))
    };
    let has_releases = start.rules().releases != Releases::Never;
    let pools = start.pools.iter().map(|it| &it.shown.name).filter(|_| has_releases);
    pools.filter(|pool| steps.iter().any(|it| it.rolls(pool) && is_unpinned(pool, it))).collect()
}
