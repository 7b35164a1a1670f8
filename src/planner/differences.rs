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
