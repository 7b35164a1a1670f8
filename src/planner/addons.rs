//! When an add-on has to move, and through which versions.

use super::{
    pins,
    projection::{AddonState, Projection},
};
use crate::domain::{
    Addon, AddonNeed, AddonPin, Addons, Blocker, BlockerCode, Goal, Minor, Offers, Pins, Resource,
    Step, Survey, Version, Warning, text::listed,
};

type Next = Result<Option<Step>, Blocker>;

/// What one Kubernetes minor asks of one add-on.
struct Requirement<'a> {
    addon: &'a str,
    minor: Minor,
    /// `None` where the vendor has no version of it for the minor.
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

    /// One that has reached a stop goes on to the target, even if the minor supports the stop.
    fn must_move(&self, version: &Version) -> bool {
        let is_too_old = self.need.is_some_and(|it| *version < it.at_least);
        let is_at_a_stop = self.pins.stops(self.addon, self.minor).any(|it| it == version);
        is_too_old || (version < self.target && (is_at_a_stop || !self.supports(version)))
    }

    /// The versions between `from` and the target: one for each of the add-on's own minors. One
    /// that only the Kubernetes minor before this supports has to be taken before the hop.
    fn stops(&self, from: &Version) -> Result<Vec<Version>, Blocker> {
        let (mut stops, mut line) = (Vec::new(), from.minor().next());
        while self.offers.stepwise_addons.contains(self.addon) && line < self.target.minor() {
            let newest_on = |is_minor: &dyn Fn(Minor) -> bool| {
                let needs = self.offers.addons.iter();
                let needs = needs.filter(|it| it.addon == self.addon && is_minor(it.minor));
                needs.flat_map(|it| &it.offered).filter(|it| it.minor() == line).max().cloned()
            };
            let pinned = self.pins.stops(self.addon, self.minor).find(|it| it.minor() == line);
            let stop = (pinned.cloned())
                .or_else(|| newest_on(&|it| it == self.minor))
                .or_else(|| newest_on(&|it| it.next() == self.minor));
            stops.push(stop.ok_or_else(|| self.no_way(from, line))?);
            line = line.next();
        }
        Ok(stops)
    }

    fn no_way(&self, from: &Version, line: Minor) -> Blocker {
        let Self { addon, minor, target, .. } = self;
        BlockerCode::VersionNotOffered.because(format!(
            "The add-on {addon} has to go from {from} to {target} for Kubernetes {minor}. It moves one minor at a time, and the vendor offers this cluster no {line} on the way. Update it at the vendor first."
        ))
    }

    /// The step to `to`, while the control plane is on this requirement's minor.
    fn step(&self, from: &Version, to: &Version) -> Result<Step, Blocker> {
        if self.supports(to) {
            Ok(step(self.addon, from, to.max(from)))
        } else if to == self.target || self.pins.stops(self.addon, self.minor).any(|it| it == to) {
            Err(pins::addon_withdrawn(self.addon, to, self.minor))
        } else {
            Err(self.no_way(from, to.minor()))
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

/// The next step for an add-on that the control plane's present minor has left behind.
pub fn outdated(cluster: &Projection) -> Next {
    let (pins, offers) = (&cluster.goal.pins, &cluster.survey.offers);
    first_step(cluster, |AddonState { name, version, is_unfinished }| {
        // After a failed update it may really be a minor behind what it shows.
        if *is_unfinished && offers.stepwise_addons.contains(name) {
            return Ok(Some(step(name, version, version)));
        }
        let Some(now) = Requirement::of(name, cluster.control_plane.minor(), pins, offers) else {
            return Ok(None);
        };
        if !now.must_move(version) {
            return Ok(is_unfinished.then(|| step(name, version, now.target.max(version))));
        }
        now.step(version, now.stops(version)?.first().unwrap_or(now.target)).map(Some)
    })
}

/// The next step through versions that cannot be taken once the control plane is on `minor`.
pub fn before_hop(cluster: &Projection, minor: Minor) -> Next {
    let (pins, offers) = (&cluster.goal.pins, &cluster.survey.offers);
    first_step(cluster, |AddonState { name, version, .. }| {
        let then = Requirement::of(name, minor, pins, offers);
        let Some(then) = then.filter(|it| it.must_move(version)) else {
            return Ok(None);
        };
        let stops = then.stops(version)?;
        let Some(stop) = stops.first().filter(|_| !stops.iter().all(|it| then.supports(it))) else {
            return Ok(None);
        };
        match Requirement::of(name, cluster.control_plane.minor(), pins, offers) {
            Some(now) if now.supports(stop) => Ok(Some(step(name, version, stop))),
            _ => Err(pins::addon_withdrawn(name, stop, minor)),
        }
    })
}

/// The stops that `pins` lacks, for every minor from the control plane's on.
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
            // Where there is no way, the walk says so.
            let stops = requirement.stops(version).into_iter().flatten();
            let stops = stops.map(|version| AddonPin { addon: name.clone(), minor, version });
            found.extend(stops.filter(|it| !pins.addon_stops.contains(it)));
            version = version.max(requirement.target);
        }
    }
    found
}

/// The add-ons that a goal moves, each with the control plane's minor at that time. A blocked plan
/// has no steps, so that is told from what each minor up to the goal's requires.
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

/// Tells of add-ons that a new minor does not list, and that are too new to be moved.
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
        "The vendor does not list these add-on versions for {minor}, and they stay as they are: {}.",
        listed(&unlisted)
    );
    (!unlisted.is_empty()).then(|| Warning::new("addon_not_offered", message))
}
