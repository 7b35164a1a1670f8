//! Compares each version and image release in a plan with what the cluster runs.

use std::cmp::Ordering;

use super::{Finding, Level, Review};
use crate::{
    domain::{ReleaseNames, Version, text::quoted},
    terraform::resources::Pool,
    vendors::terraform::{Pin, Role, text},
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
    pub holds: Holds,
}

/// Each of these has an order, but only a Kubernetes version can be the `version` of a request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Version,
    AddonVersion,
    Release,
    TemplateVersion,
}

impl<'a> Versioned<'a> {
    /// `None` if the two cannot be compared.
    fn against(&self, running: &str, pin: &str) -> Option<Ordering> {
        match self.holds {
            Holds::Release => ReleaseNames::compare_any(running, pin),
            Holds::TemplateVersion if pin == "$Latest" => Some(Ordering::Less),
            Holds::TemplateVersion => Some(running.parse::<u64>().ok()?.cmp(&pin.parse().ok()?)),
            Holds::Version | Holds::AddonVersion => {
                Some(running.parse::<Version>().ok()?.against(&pin.parse().ok()?))
            }
        }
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

    /// Whether the plan's value is newer than everything that is known to run. A minimum that only
    /// catches up with the cluster upgrades nothing.
    pub fn upgrades(&self) -> bool {
        let is_older =
            |running| self.after.and_then(|pin| self.against(running, pin)) == Some(Ordering::Less);
        self.is_changed() && self.running().next().is_some() && self.running().all(is_older)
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
        let (provider, observed) = (self.before.provider, self.live.map(|it| &it.cluster.observed));
        let own = |path: &str, holds, shown| Versioned {
            path: path.to_owned(),
            before: text(self.before.values, path),
            after: text(self.after.values, path),
            shown,
            pool: None,
            is_floor: false,
            holds,
        };
        let mut all = Vec::new();
        if self.before.role == Role::Cluster {
            let schema = &provider.cluster;
            let running = schema.running_version.and_then(|path| text(self.before.values, path));
            let live = observed.and_then(|it| it.control_plane.version.as_deref());
            let version =
                own(schema.version, Holds::Version, running.into_iter().chain(live).collect());
            all.push(Versioned { is_floor: schema.pinned_as == Pin::Floor, ..version });
        }
        if let Some(schema) = provider.addon.as_ref().filter(|_| self.before.role == Role::Addon) {
            let name = text(self.before.values, schema.name);
            let installed = observed.into_iter().flat_map(|it| &it.addons);
            let live = installed.filter(|it| Some(&*it.name) == name).map(|it| &*it.version);
            all.push(own(schema.version, Holds::AddonVersion, live.collect()));
        }
        for (old, new) in self.pools() {
            all.extend(new.into_iter().flat_map(|new| self.versions_of_pool(&old, &new)));
        }
        all
    }

    fn versions_of_pool(&self, old: &Pool<'a>, new: &Pool<'a>) -> Vec<Versioned<'a>> {
        let mut pools = self.live.into_iter().flat_map(|it| &it.cluster.observed.node_pools);
        let live = pools.find(|it| it.name == old.name);
        let release = live.and_then(|it| it.image_release.as_deref());
        let version =
            (old.schema.version, live.and_then(|it| it.version.as_deref()), Holds::Version);
        let image = match old.schema.template.filter(|it| (it.chooses_image)(old.values)) {
            None => (old.schema.image_release, release, Holds::Release),
            Some(template) => {
                // The versions of two templates cannot be compared.
                let id = text(old.values, template.id)
                    .filter(|it| text(new.values, template.id) == Some(it));
                let live = release.and_then(|it| it.strip_prefix(id?)?.strip_prefix(':'));
                (id.map(|_| template.version), live, Holds::TemplateVersion)
            }
        };
        let versioned = |(name, live, holds): (Option<&str>, Option<&'a str>, _)| {
            Some(Versioned {
                path: format!("{}{}", new.prefix, name?),
                before: text(old.values, name?),
                after: text(new.values, name?),
                shown: Vec::from_iter(live),
                pool: Some(old.name.to_owned()),
                is_floor: false,
                holds,
            })
        };
        [version, image].into_iter().filter_map(versioned).collect()
    }

    /// If the plan's value is older than the running version, says which value to set instead.
    pub(super) fn advice(&self, it: &Versioned) -> Option<String> {
        let (running, pin) = it.lowered_from().zip(it.after)?;
        // Where the form of a pin depends on automatic upgrades, the old pin shows which one applies.
        let is_minor = pin.parse::<Version>().is_ok_and(|it| !it.has_patch());
        let keep = match running.parse::<Version>() {
            Ok(version) if it.holds == Holds::Version => {
                self.before.provider.spell(&version, is_minor)
            }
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

    /// The finding for a version that is not known until the apply. Images are exempt, because a
    /// provider computes a release for each new version, and a new template version is the newest.
    pub(super) fn known_after_apply(&self, it: &Versioned) -> Option<Finding> {
        let message = format!(
            "{} is not known until the apply, and could be lower than the running version. Give it a known value, or list it in ignore_changes.",
            it.path
        );
        let is_version = matches!(it.holds, Holds::Version | Holds::AddonVersion);
        (self.is_unknown(&it.path) && !it.is_floor && is_version)
            .then(|| self.danger("known_after_apply", message, vec![it.path.clone()]))
    }
}
