//! How one observation of a cluster differs from an earlier one.

use serde::Serialize;

use super::{Health, Observation};

#[derive(Debug, PartialEq, Serialize)]
pub struct Change {
    /// Such as `control plane version` or `pool web`.
    pub what: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl Change {
    /// Ignores a busy status, node counts and values that cannot be read, because none of them is a
    /// lasting change that is worth reporting.
    pub fn between(old: &Observation, new: &Observation) -> Vec<Self> {
        let mut changes = Vec::new();
        let (old_facts, new_facts) = (facts(old), facts(new));
        for (what, to) in new_facts {
            let from = old_facts.iter().find(|(other, _)| *other == what).map(|(_, it)| it.clone());
            if from.as_ref().is_some_and(|from| *from != to) {
                changes.push(Self { what, from, to: Some(to) });
            }
        }
        let present =
            |observed: &Observation, name| observed.pool(name).map(|_| "present".to_owned());
        for pool in old.pools.iter().chain(&new.pools) {
            let (from, to) = (present(old, &pool.name), present(new, &pool.name));
            if from != to {
                changes.push(Self { what: format!("pool {}", pool.name), from, to });
            }
        }
        changes
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(f, "{} went from {from} to {to}", self.what),
            (None, _) => write!(f, "{} was added", self.what),
            (_, None) => write!(f, "{} was removed", self.what),
        }
    }
}

fn facts(observed: &Observation) -> Vec<(String, String)> {
    let mut facts = Vec::new();
    let mut note = |what: String, value: Option<String>| facts.extend(value.map(|it| (what, it)));
    let mut not_busy = observed.healths().filter(|it| !matches!(it, Health::Busy(_)));
    let status = not_busy.find(|it| **it != Health::Ready).unwrap_or(&Health::Ready);
    note("status".into(), Some(<&str>::from(status).into()));
    let control_plane = observed.control_plane.version.as_ref();
    note("control plane version".into(), control_plane.map(ToString::to_string));
    for pool in &observed.pools {
        note(format!("pool {} version", pool.name), pool.version.as_ref().map(ToString::to_string));
        note(format!("pool {} image type", pool.name), pool.image_type.clone());
        note(format!("pool {} image release", pool.name), pool.image_release.clone());
    }
    for addon in &observed.addons {
        note(format!("add-on {} version", addon.name), Some(addon.version.to_string()));
    }
    facts
}
