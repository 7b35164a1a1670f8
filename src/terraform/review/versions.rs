//! Compares each version and image release in a plan with what the cluster runs.

use std::cmp::Ordering;

use super::{Finding, Level, Review};
use crate::{
    domain::{ReleaseNames, Version, text::quoted},
    vendors::terraform::{Pin, text},
};

/// One attribute that holds a version or an image release, before and after.
pub(super) struct Versioned<'a> {
    pub path: String,
    before: Option<&'a str>,
    pub after: Option<&'a str>,
    /// Other evidence of the running version: another attribute, or Kratchet's record.
    shown: Vec<&'a str>,
    pub pool: Option<String>,
    /// Whether the attribute is only a minimum, such as GKE's `min_master_version`.
    pub is_floor: bool,
    /// Whether it holds an image release. A release can be compared like a version, but cannot be
    /// the `version` of an upgrade request.
    pub is_release: bool,
}

impl<'a> Versioned<'a> {
    /// `None` if the two cannot be compared.
    fn against(&self, running: &str, pin: &str) -> Option<Ordering> {
        if self.is_release {
            return ReleaseNames::compare_any(running, pin);
        }
        Some(running.parse::<Version>().ok()?.against(&pin.parse().ok()?))
    }

    fn running(&self) -> impl Iterator<Item = &'a str> {
        self.before.into_iter().chain(self.shown.iter().copied())
    }

    /// The newest running version, if it is newer than the value that the plan would set.
    fn lowered_from(&self) -> Option<&'a str> {
        let is_newer =
            |this: &str, other: &str| self.against(this, other) == Some(Ordering::Greater);
        let after = self.after?;
        let newer = self.running().filter(|it| is_newer(it, after));
        newer.reduce(|newest, next| if is_newer(next, newest) { next } else { newest })
    }

    pub fn is_lower(&self) -> bool {
        self.lowered_from().is_some()
    }

    pub fn is_raised(&self) -> bool {
        let ends = self.before.zip(self.after);
        ends.is_some_and(|(before, pin)| self.against(before, pin) == Some(Ordering::Less))
    }

    /// Another spelling of the same version is no change.
    pub fn is_changed(&self) -> bool {
        let parsed = |text: Option<&str>| text?.parse::<Version>().ok();
        self.before != self.after
            && (parsed(self.after).is_none() || parsed(self.before) != parsed(self.after))
    }
}

impl<'a> Review<'a> {
    pub(super) fn versions(&self) -> Vec<Versioned<'a>> {
        let (schema, observed) =
            (&self.before.profile.terraform.cluster, self.live.map(|it| &it.observed));
        let mut all = Vec::new();
        if self.before.is_cluster {
            let own = schema.running_version.and_then(|path| text(self.before.values, path));
            let live = observed.and_then(|it| it.control_plane.version.as_deref());
            all.push(Versioned {
                path: schema.version.to_owned(),
                before: text(self.before.values, schema.version),
                after: text(self.after.values, schema.version),
                shown: own.into_iter().chain(live).collect(),
                pool: None,
                is_floor: schema.pinned_as == Pin::Floor,
                is_release: false,
            });
        }
        for (old, new) in self.pools() {
            let live = observed.and_then(|it| it.node_pools.iter().find(|it| it.name == old.name));
            let attributes = [
                (old.schema.version, live.and_then(|it| it.version.as_deref()), false),
                (old.schema.image_release, live.and_then(|it| it.image_release.as_deref()), true),
            ];
            for (path, live, is_release) in attributes {
                let (Some(name), Some(new)) = (path, &new) else { continue };
                all.push(Versioned {
                    path: format!("{}{name}", new.prefix),
                    before: text(old.values, name),
                    after: text(new.values, name),
                    shown: Vec::from_iter(live),
                    pool: Some(old.name.to_owned()),
                    is_floor: false,
                    is_release,
                });
            }
        }
        all
    }

    /// If the plan's value is older than the running version, says which value to set instead.
    pub(super) fn advice(&self, it: &Versioned) -> Option<String> {
        let (running, pin) = it.lowered_from().zip(it.after)?;
        let keep = match running.parse::<Version>() {
            Ok(version) if !it.is_release => self.before.profile.terraform.spell(&version),
            _ => running.to_owned(),
        };
        Some(format!(
            "{} would be {pin}, but {running} is running. Set it to \"{keep}\", or list it in ignore_changes.",
            it.path
        ))
    }

    pub(super) fn downgrade(&self, it: &Versioned) -> Option<Finding> {
        let (advice, attributes) = (self.advice(it)?, vec![it.path.clone()]);
        let note = |why: &str| Finding {
            level: Level::Note,
            ..self.danger("stale_pin", format!("{why} {advice}"), attributes.clone())
        };
        match (it.is_floor, it.is_changed()) {
            (false, true) => Some(self.danger(
                "downgrade",
                format!("The plan lowers a version. {advice}"),
                attributes.clone(),
            )),
            (false, false) => Some(note(
                "The cluster was upgraded after this plan was made, and the next plan may try to undo that.",
            )),
            (true, true) => Some(note(
                "This attribute is only a minimum version, so lowering it changes nothing.",
            )),
            (true, false) => None,
        }
    }

    /// The finding for a new value that cannot be compared with the running version, and so may be
    /// a downgrade.
    pub(super) fn unordered(&self, it: &Versioned) -> Option<Finding> {
        let pin = it.after.filter(|_| it.is_changed() && !it.is_floor && !it.is_lower())?;
        let unordered = it.running().find(|running| it.against(running, pin).is_none());
        let (level, why) = match (unordered, it.running().next()) {
            (Some(running), _) => {
                (Level::Danger, format!("which cannot be compared with {}", quoted(running)))
            }
            (None, None) => (Level::Note, "and the running version is unknown".to_owned()),
            (None, Some(_)) => return None,
        };
        let message = format!(
            "{} would be {}, {why}, so this may be a downgrade. Write the version in the vendor's format, or list the attribute in ignore_changes.",
            it.path,
            quoted(pin)
        );
        Some(Finding { level, ..self.danger("version_unknown", message, vec![it.path.clone()]) })
    }

    /// The finding for a version that is not known until the apply. Image releases are exempt,
    /// because a provider computes the release itself for each new version.
    pub(super) fn known_after_apply(&self, it: &Versioned) -> Option<Finding> {
        let message = format!(
            "{} is not known until the apply, and could be lower than the running version. Give it a known value, or list it in ignore_changes.",
            it.path
        );
        (self.is_unknown(&it.path) && !it.is_floor && !it.is_release)
            .then(|| self.danger("known_after_apply", message, vec![it.path.clone()]))
    }
}
