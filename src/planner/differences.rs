//! Warnings for a rollout whose members do not all get the same image releases and add-on versions.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::{AddonPin, Candidate, Minor, Pins, Step, Warning, text::listed};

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

/// What a plan's members are pinned to, and which image releases each stage runs.
pub struct Differences {
    /// By vendor, image family or add-on, and minor.
    choices: BTreeMap<(String, String, Option<Minor>), BTreeSet<String>>,
    stages: Vec<StageImages>,
}

#[derive(Clone, Default)]
struct StageImages {
    /// The releases that members are rolled to, each with its vendor.
    new: BTreeSet<(String, String)>,
    /// The vendors of the members that are already on the target, and the releases that those run.
    idle_vendors: BTreeSet<String>,
    running: BTreeSet<String>,
}

impl Differences {
    pub fn new(stages: usize) -> Self {
        Self { choices: BTreeMap::new(), stages: vec![StageImages::default(); stages] }
    }

    pub fn add(&mut self, Candidate { cluster, stage, plan }: &Candidate) {
        let (stage, vendor) = (&mut self.stages[*stage], &cluster.vendor);
        let releases = plan.steps.iter().filter_map(Step::release);
        stage.new.extend(releases.map(|it| (vendor.clone(), it.to.clone())));
        if plan.has_arrived {
            stage.idle_vendors.insert(vendor.clone());
            stage
                .running
                .extend(cluster.observed.pools.iter().filter_map(|it| it.image_release.clone()));
        }

        let Some(goal) = &plan.goal else { return };
        let images = goal.pins.images.iter().map(|it| (&it.family, it.minor, it.name.clone()));
        let addons =
            (goal.pins.addons.iter()).map(|it| (&it.addon, Some(it.minor), it.version.to_string()));
        for (subject, minor, choice) in images.chain(addons) {
            self.choices
                .entry((vendor.clone(), subject.clone(), minor))
                .or_default()
                .insert(choice);
        }
    }

    /// Warns of the image families and add-ons for which the members have different pins.
    pub fn differing_pins(&self) -> Option<Warning> {
        let differing = self.choices.iter().filter(|(_, choices)| choices.len() > 1);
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
    pub fn unproven_images(&self) -> Option<Warning> {
        let (mut tested, mut idle_vendors, mut unproven) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for stage in &self.stages {
            for (vendor, release) in &stage.new {
                if idle_vendors.contains(vendor) && !tested.contains(release) {
                    unproven.insert(release);
                }
            }
            tested.extend(stage.new.iter().map(|(_, release)| release).chain(&stage.running));
            idle_vendors.extend(&stage.idle_vendors);
        }
        let message = format!(
            "Members of an earlier stage are already on the target version and are not rolled, so no earlier stage tests these image releases: {}. To test them there first, add \"image\": \"latest\" to the request.",
            listed(&unproven)
        );
        (!unproven.is_empty()).then(|| Warning::new("image_unproven", message))
    }
}
