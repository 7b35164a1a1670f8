//! Decides when an add-on has to be updated, and through which versions.
//!
//! Some add-ons can be updated by only one of their own minors at a time. The versions that such an
//! add-on passes through on the way to its target are called its stops.

use super::{
    projection::{AddonState, Projection},
    releases::PLAN_AGAIN,
};
use crate::domain::{
    Addon, AddonNeed, AddonPin, Addons, Blocker, BlockerCode, Goal, Minor, Offers, Pins, Resource,
    Step, Survey, Version, Warning, text::listed,
};

type Next = Result<Option<Step>, Blocker>;

/// What one Kubernetes minor requires of one add-on.
struct Requirement<'a> {
    addon: &'a str,
    minor: Minor,
    /// `None` if the vendor has no version of the add-on for this minor.
    need: Option<&'a AddonNeed>,
    target: &'a Version,
    pins: &'a Pins,
    offers: &'a Offers,
}

impl<'a> Requirement<'a> {
    fn of(addon: &'a str, minor: Minor, pins: &'a Pins, offers: &'a Offers) -> Option<Self> {
        let need = offers.addons.iter().find(|it| it.addon == addon && it.minor == minor);
        let target = pins.addon(addon, minor).or(need.map(|it| &it.install))?;
        Some(Self { addon, minor, need, target, pins, offers })
    }

    fn supports(&self, version: &Version) -> bool {
        self.need.is_some_and(|it| it.offered.contains(version))
    }

    /// Whether an add-on on `version` has to be updated. An add-on that is on one of its stops
    /// continues to the target, even if this Kubernetes minor supports the stop.
    fn must_move(&self, version: &Version) -> bool {
        let is_too_old = self.need.is_some_and(|it| *version < it.at_least);
        let is_at_a_stop = self.pins.stops(self.addon, self.minor).any(|it| it == version);
        is_too_old || (version < self.target && (is_at_a_stop || !self.supports(version)))
    }

    /// The stops between `from` and the target: one for each of the add-on's own minors. A stop
    /// that only the previous Kubernetes minor supports has to be installed before the hop.
    fn stops(&self, from: &Version) -> Result<Vec<Version>, Blocker> {
        let (mut stops, mut addon_minor) = (Vec::new(), from.minor().next());
        while self.offers.stepwise_addons.contains(self.addon) && addon_minor < self.target.minor()
        {
            let newest_on = |is_minor: &dyn Fn(Minor) -> bool| {
                let needs = self.offers.addons.iter();
                let needs = needs.filter(|it| it.addon == self.addon && is_minor(it.minor));
                needs
                    .flat_map(|it| &it.offered)
                    .filter(|it| it.minor() == addon_minor)
                    .max()
                    .cloned()
            };
            let pinned =
                self.pins.stops(self.addon, self.minor).find(|it| it.minor() == addon_minor);
            let stop = (pinned.cloned())
                .or_else(|| newest_on(&|it| it == self.minor))
                .or_else(|| newest_on(&|it| it.next() == self.minor));
            stops.push(stop.ok_or_else(|| self.missing_stop(from, addon_minor))?);
            addon_minor = addon_minor.next();
        }
        Ok(stops)
    }

    fn missing_stop(&self, from: &Version, addon_minor: Minor) -> Blocker {
        let Self { addon, minor, target, .. } = self;
        BlockerCode::VersionNotOffered.because(format!(
            "Kubernetes {minor} needs the add-on {addon} to be updated from {from} to {target}. The add-on can be updated by only one minor at a time, and the vendor offers this cluster no {addon_minor} version of it. Update the add-on at the vendor first."
        ))
    }

    /// The step to `to`, while the control plane is on this requirement's minor.
    fn step(&self, from: &Version, to: &Version) -> Result<Step, Blocker> {
        if self.supports(to) {
            Ok(step(self.addon, from, to.max(from)))
        } else if to == self.target || self.pins.stops(self.addon, self.minor).any(|it| it == to) {
            Err(addon_withdrawn(self.addon, to, self.minor))
        } else {
            Err(self.missing_stop(from, to.minor()))
        }
    }
}

fn step(addon: &str, from: &Version, to: &Version) -> Step {
    Step::Addon { addon: addon.to_owned(), from: from.clone(), to: to.clone() }
}

fn first_step(cluster: &Projection, step_for: impl Fn(&AddonState) -> Next) -> Next {
    let addons = cluster.addons.iter().filter(|_| cluster.goal.request.addons != Addons::None);
    addons.map(step_for).find_map(Result::transpose).transpose()
}

/// The next step for an add-on that is too old for the control plane's current minor, or whose last
/// update failed.
pub fn outdated(cluster: &Projection) -> Next {
    let (pins, offers) = (&cluster.goal.pins, &cluster.survey.offers);
    first_step(cluster, |AddonState { name, version, is_unfinished }| {
        // After a failed update, the add-on may really be one minor behind the version that it
        // shows. Repeat that update first, so that the next one cannot skip a minor.
        if *is_unfinished && offers.stepwise_addons.contains(name) {
            return Ok(Some(step(name, version, version)));
        }
        let Some(requirement) = Requirement::of(name, cluster.control_plane.minor(), pins, offers)
        else {
            return Ok(None);
        };
        if !requirement.must_move(version) {
            return Ok(is_unfinished.then(|| step(name, version, requirement.target.max(version))));
        }
        requirement
            .step(version, requirement.stops(version)?.first().unwrap_or(requirement.target))
            .map(Some)
    })
}

/// The next step to a stop that must be installed before the control plane moves to `minor`,
/// because `minor` does not support one of the add-on's stops.
pub fn before_hop(cluster: &Projection, minor: Minor) -> Next {
    let (pins, offers) = (&cluster.goal.pins, &cluster.survey.offers);
    first_step(cluster, |AddonState { name, version, .. }| {
        let after_hop = Requirement::of(name, minor, pins, offers);
        let Some(after_hop) = after_hop.filter(|it| it.must_move(version)) else {
            return Ok(None);
        };
        let stops = after_hop.stops(version)?;
        let Some(stop) = stops.first().filter(|_| !stops.iter().all(|it| after_hop.supports(it)))
        else {
            return Ok(None);
        };
        match Requirement::of(name, cluster.control_plane.minor(), pins, offers) {
            Some(requirement) if requirement.supports(stop) => Ok(Some(step(name, version, stop))),
            _ => Err(addon_withdrawn(name, stop, minor)),
        }
    })
}

/// The stops that are not in `pins` yet, for the control plane's minor and every later one.
pub fn unpinned_stops(pins: &Pins, survey: &Survey) -> Vec<AddonPin> {
    let current = survey.observed.control_plane.version.as_ref().map(Version::minor);
    let mut found = Vec::new();
    for Addon { name, version, .. } in &survey.observed.addons {
        let needs = survey.offers.addons.iter().filter(|it| it.addon == *name);
        let mut minors: Vec<_> =
            needs.map(|it| it.minor).filter(|it| Some(*it) >= current).collect();
        minors.sort();
        let mut version = version;
        for minor in minors {
            let requirement = Requirement::of(name, minor, pins, &survey.offers);
            let Some(requirement) = requirement.filter(|it| it.must_move(version)) else {
                continue;
            };
            // An error is ignored here, because planning the steps reports it as a blocker.
            let stops = requirement.stops(version).into_iter().flatten();
            let stops = stops.map(|version| AddonPin { addon: name.clone(), minor, version });
            found.extend(stops.filter(|it| !pins.addon_stops.contains(it)));
            version = version.max(requirement.target);
        }
    }
    found
}

/// The add-ons that a goal updates, each with the control plane's minor at that time. A blocked
/// plan has no steps, so the answer then comes from what each minor up to the goal's requires.
pub fn moved(goal: &Goal, steps: &[Step], survey: &Survey) -> Vec<(String, Minor)> {
    let Some(mut minor) = survey.observed.control_plane.version.as_ref().map(Version::minor) else {
        return Vec::new();
    };
    let mut moved = Vec::new();
    for step in steps {
        match (step.resource(), step.new_version()) {
            (Resource::ControlPlane, Some(to)) => minor = to.minor(),
            (Resource::Addon(name), _) => moved.push((name.to_owned(), minor)),
            _ => {}
        }
    }
    if steps.is_empty() && goal.request.addons != Addons::None {
        let last = goal.resolved.as_ref().map_or(minor, Version::minor);
        let needs = survey.offers.addons.iter().filter(|it| (minor..=last).contains(&it.minor));
        let is_unmet = |need: &&AddonNeed| {
            let requirement = Requirement::of(&need.addon, need.minor, &goal.pins, &survey.offers);
            (requirement.zip(survey.observed.addon(&need.addon)))
                .is_some_and(|(requirement, addon)| requirement.must_move(&addon.version))
        };
        moved.extend(needs.filter(is_unmet).map(|it| (it.addon.clone(), it.minor)));
    }
    moved
}

/// Warns of add-on versions that the final minor does not list and that the plan does not update,
/// for example because they are newer than the vendor's choice for that minor.
pub fn left_unlisted(start: &Projection, steps: &[Step]) -> Option<Warning> {
    let mut end = start.clone();
    steps.iter().for_each(|step| end.apply(step));
    let minor = Some(end.control_plane.minor()).filter(|it| *it > start.control_plane.minor())?;
    let is_unlisted = |addon: &&AddonState| {
        Requirement::of(&addon.name, minor, &start.goal.pins, &start.survey.offers)
            .is_some_and(|it| it.need.is_some() && !it.supports(&addon.version))
    };
    let unlisted = end.addons.iter().filter(is_unlisted);
    let unlisted: Vec<_> = unlisted.map(|it| format!("{} {}", it.name, it.version)).collect();
    let message = format!(
        "The vendor does not list these add-on versions for Kubernetes {minor}, and the plan does not change them: {}.",
        listed(&unlisted)
    );
    (!unlisted.is_empty()).then(|| Warning::new("addon_not_offered", message))
}

fn addon_withdrawn(addon: &str, pin: &Version, minor: Minor) -> Blocker {
    BlockerCode::VersionNotOffered.because(format!(
        "The plan pins the add-on {addon} to {pin}, which the vendor no longer offers for Kubernetes {minor}. {PLAN_AGAIN}"
    ))
}
