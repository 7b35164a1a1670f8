//! Warnings for a rollout whose members do not all get the same image releases and add-on versions.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::{AddonPin, Candidate, Pins, Warning, text::listed};

const RELEASES_DIFFER: &str = "releases_differ";

/// Warns of each pin of one member that differs from the pin that the rollout shares.
pub fn of_member(own: &Pins, shared: &Pins) -> Option<Warning> {
    let images = own.images.iter().filter_map(|own| {
        let other = shared.images.iter().find(|it| it.is_alternative_to(own) && *it != own)?;
        Some(format!("{} in place of {}", own.name, other.name))
    });
    let addons = own.addons.iter().filter_map(|AddonPin { addon, minor, version }| {
        let other = shared.addon(addon, *minor).filter(|it| *it != version)?;
        Some(format!("{addon} {version} in place of {other}"))
    });
    let found: Vec<_> = images.chain(addons).collect();
    let message = format!(
        "The vendor does not offer this cluster the image releases or add-on versions that other members get. It gets {}.",
        listed(&found)
    );
    (!found.is_empty()).then(|| Warning::new(RELEASES_DIFFER, message))
}

/// Warns of the image families and add-ons for which a plan's members have different pins.
pub fn of_plan(members: &[Candidate]) -> Option<Warning> {
    let mut choices: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
    for Candidate { cluster, plan, .. } in members {
        let Some(goal) = &plan.goal else { continue };
        let images = goal.pins.images.iter().map(|it| (&it.family, it.minor, it.name.clone()));
        let addons =
            (goal.pins.addons.iter()).map(|it| (&it.addon, Some(it.minor), it.version.to_string()));
        for (subject, minor, choice) in images.chain(addons) {
            choices.entry((&cluster.vendor, subject, minor)).or_default().insert(choice);
        }
    }
    let differing = choices.iter().filter(|(_, choices)| choices.len() > 1);
    let found =
        differing.map(|((_, subject, _), choices)| format!("{subject} ({})", listed(choices)));
    let found = found.reduce(|all, next| format!("{all}; {next}"))?;
    let message = format!(
        "The vendor does not offer every member the same image releases and add-on versions, so a stage may get one that no earlier stage has tested: {found}."
    );
    Some(Warning::new(RELEASES_DIFFER, message))
}

/// Warns of image releases that no earlier stage will have run. A canary that is already on the
/// target version rolls no node, so it keeps its old release and does not test the new one.
pub fn unproven_images(stages: usize, members: &[Candidate]) -> Option<Warning> {
    fn new_releases(member: &Candidate) -> impl Iterator<Item = &str> {
        member.plan.steps.iter().filter_map(|step| Some(step.release()?.to.as_str()))
    }
    let (mut tested, mut idle_vendors, mut unproven) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for stage in 0..stages {
        let own = || members.iter().filter(move |it| it.stage == stage);
        for member in own().filter(|it| idle_vendors.contains(&it.cluster.vendor)) {
            unproven.extend(new_releases(member).filter(|release| !tested.contains(release)));
        }
        tested.extend(own().flat_map(new_releases));
        for Candidate { cluster, .. } in own().filter(|it| it.plan.has_arrived) {
            idle_vendors.insert(&cluster.vendor);
            tested
                .extend(cluster.observed.pools.iter().filter_map(|it| it.image_release.as_deref()));
        }
    }
    let message = format!(
        "Members of an earlier stage are already on the target version and are not rolled, so no earlier stage tests these image releases: {}. To test them there first, add \"image\": \"latest\" to the request.",
        listed(&unproven)
    );
    (!unproven.is_empty()).then(|| Warning::new("image_unproven", message))
}
