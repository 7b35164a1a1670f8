//! Warnings for a rollout whose members cannot all be pinned to the same.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::{AddonPin, Candidate, Pins, Warning, text::listed};

const DIFFER: &str = "releases_differ";

/// Tells of the pins that a member has in place of its rollout's.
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
        "The vendor does not offer this cluster what other members get. It has {}.",
        listed(&found)
    );
    (!found.is_empty()).then(|| Warning::new(DIFFER, message))
}

/// Tells of the image families and add-ons for which a plan's members have different pins.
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
        "The vendor does not offer every member the same, so a stage may get what no earlier one ran: {found}."
    );
    Some(Warning::new(DIFFER, message))
}

/// A canary that is at its target already rolls no node, and so stays on the release that it has.
pub fn unproven_images(stages: usize, members: &[Candidate]) -> Option<Warning> {
    fn lands_on(member: &Candidate) -> impl Iterator<Item = &str> {
        member.plan.steps.iter().filter_map(|step| Some(step.release()?.to.as_str()))
    }
    let (mut run, mut idle_vendors, mut unproven) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for stage in 0..stages {
        let own = || members.iter().filter(move |it| it.stage == stage);
        for member in own().filter(|it| idle_vendors.contains(&it.cluster.vendor)) {
            unproven.extend(lands_on(member).filter(|release| !run.contains(release)));
        }
        run.extend(own().flat_map(lands_on));
        for Candidate { cluster, .. } in own().filter(|it| it.plan.has_arrived) {
            idle_vendors.insert(&cluster.vendor);
            run.extend(cluster.observed.pools.iter().filter_map(|it| it.image_release.as_deref()));
        }
    }
    let message = format!(
        "Members of an earlier stage are at the target already and are not rolled, so no earlier stage runs these image releases: {}. To have them run first, add \"image\": \"latest\".",
        listed(&unproven)
    );
    (!unproven.is_empty()).then(|| Warning::new("image_unproven", message))
}
