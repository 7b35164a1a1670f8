//! Each version in a plan, held against what runs.

use super::{Finding, Level, Review};
use crate::{domain::Version, terraform::resources::version, vendors::terraform::Pin};

/// One attribute that holds a version, before and after.
pub(super) struct Versioned {
    pub path: String,
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// The newest that anything shows.
    running: Option<Version>,
    pub pool: Option<String>,
    pub is_floor: bool,
    /// A release can be newer or older, but is nothing to ask for as a `version`.
    pub is_release: bool,
}

impl Versioned {
    pub fn is_lower(&self) -> bool {
        self.running
            .as_ref()
            .zip(self.after.as_ref())
            .is_some_and(|(running, pin)| running.against(pin).is_gt())
    }

    pub fn is_raised(&self) -> bool {
        self.before
            .as_ref()
            .zip(self.after.as_ref())
            .is_some_and(|(before, pin)| !before.reaches(pin))
    }
}

impl Review<'_> {
    pub(super) fn versions(&self) -> Vec<Versioned> {
        let (schema, observed) =
            (&self.before.profile.terraform.cluster, self.live.map(|it| &it.observed));
        let parsed = |text: Option<&String>| text.and_then(|it| it.parse::<Version>().ok());
        let mut all = Vec::new();
        if self.before.is_cluster {
            let before = version(self.before.values, Some(schema.version));
            let live = parsed(observed.and_then(|it| it.control_plane.version.as_ref()));
            all.push(Versioned {
                path: schema.version.to_owned(),
                running: before
                    .clone()
                    .max(version(self.before.values, schema.running_version))
                    .max(live),
                before,
                after: version(self.after.values, Some(schema.version)),
                pool: None,
                is_floor: schema.pinned_as == Pin::Floor,
                is_release: false,
            });
        }
        for (old, new) in self.pools() {
            let live = observed.and_then(|it| it.node_pools.iter().find(|it| it.name == old.name));
            let attributes = [
                (old.schema.version, live.and_then(|it| it.version.as_ref()), false),
                (old.schema.image_release, live.and_then(|it| it.image_release.as_ref()), true),
            ];
            for (path, live, is_release) in attributes {
                let (Some(name), Some(new)) = (path, &new) else { continue };
                all.push(Versioned {
                    path: format!("{}{name}", new.prefix),
                    before: version(old.values, path),
                    after: version(new.values, path),
                    running: version(old.values, path).max(parsed(live)),
                    pool: Some(old.name.to_owned()),
                    is_floor: false,
                    is_release,
                });
            }
        }
        all
    }

    /// The pin that would keep what runs.
    pub(super) fn advice(&self, it: &Versioned) -> Option<String> {
        let (running, pin) =
            it.running.as_ref().zip(it.after.as_ref()).filter(|_| it.is_lower())?;
        let keep = if it.is_release {
            running.to_string()
        } else {
            self.before.profile.terraform.spell(running)
        };
        Some(format!(
            "{} would be {pin}, and {running} runs. Set it to \"{keep}\", or list it in ignore_changes.",
            it.path
        ))
    }

    pub(super) fn lowering(&self, it: &Versioned) -> Option<Finding> {
        let (advice, attributes) = (self.advice(it)?, vec![it.path.clone()]);
        let note = |why: &str| Finding {
            level: Level::Note,
            ..self.danger("stale_pin", format!("{why} {advice}"), attributes.clone())
        };
        match (it.is_floor, it.before != it.after) {
            (false, true) => Some(self.danger(
                "downgrade",
                format!("The plan lowers a version. {advice}"),
                attributes.clone(),
            )),
            (false, false) => {
                Some(note("This plan is older than an upgrade, and the next may try to undo it."))
            }
            (true, true) => Some(note("This is only a floor, so lowering it changes nothing.")),
            (true, false) => None,
        }
    }

    /// A release is left out, since a provider works that out itself for each new version.
    pub(super) fn unknown(&self, it: &Versioned) -> Option<Finding> {
        let message = format!(
            "{} is not known until the apply, and could be lower than what runs. Give it a known value, or list it in ignore_changes.",
            it.path
        );
        (self.is_unknown(&it.path) && !it.is_floor && !it.is_release)
            .then(|| self.danger("known_after_apply", message, vec![it.path.clone()]))
    }
}
