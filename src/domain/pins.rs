//! Pins: the image releases and add-on versions that are fixed when an upgrade is planned. Every
//! later step then installs what was planned, and what a canary stage tested.

use serde::{Deserialize, Serialize};

use super::{Minor, Signature, Version, Warning, text::listed};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pins {
    /// One release for each image family and minor. If the vendor only installs its newest release,
    /// there may be several: first the planned one, then those that were accepted later.
    pub images: Vec<Release>,
    pub addons: Vec<AddonPin>,
    /// The intermediate versions that an add-on goes through to reach its pin for a minor. They
    /// depend on its starting version, so a rollout's members do not share them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addon_stops: Vec<AddonPin>,
}

/// A release of a node image.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    /// Pools of one family take the same releases.
    pub family: String,
    /// `None` if the vendor only installs its newest release, whatever the minor.
    pub minor: Option<Minor>,
    pub name: String,
}

impl Release {
    pub fn serves(&self, family: &str, minor: Minor) -> bool {
        self.family == family && self.minor.is_none_or(|own| own == minor)
    }

    /// Whether both releases are for the same image family and the same minor.
    pub fn is_alternative_to(&self, other: &Self) -> bool {
        (&self.family, self.minor) == (&other.family, other.minor)
    }
}

/// The version that an add-on is upgraded to on `minor`, if it needs an upgrade.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AddonPin {
    pub addon: String,
    pub minor: Minor,
    pub version: Version,
}

/// An operator's decision to continue with image releases that were not in the plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImageAcceptance {
    pub releases: Vec<Release>,
    pub signature: Signature,
}

/// A pool would get the release `newest` in place of the planned one, because the vendor only
/// installs its newest release.
#[derive(Debug, Clone, PartialEq)]
pub struct ChangedImage {
    pub pool: String,
    pub planned: String,
    pub newest: Release,
}

impl ChangedImage {
    pub const CODE: &str = "image_changed";

    pub fn describe(changed: &[Self]) -> String {
        let is_same = |a: &Self, b: &Self| (&a.planned, &a.newest) == (&b.planned, &b.newest);
        let sentences = changed.chunk_by(is_same).map(|alike| {
            format!(
                "The plan uses the node image release {}, but the vendor now installs only {} for these pools: {}.",
                alike[0].planned,
                alike[0].newest.name,
                listed(alike.iter().map(|it| &it.pool))
            )
        });
        sentences.collect::<Vec<_>>().join(" ")
    }

    pub fn warning(changed: &[Self]) -> Option<Warning> {
        (!changed.is_empty()).then(|| Warning::new(Self::CODE, Self::describe(changed)))
    }
}

impl Pins {
    pub fn is_empty(&self) -> bool {
        self.images.is_empty() && self.addons.is_empty()
    }

    /// Copies the pins of `other` that are missing here. Returns whether it copied any.
    pub fn fill_from(&mut self, other: &Self) -> bool {
        let before = self.images.len() + self.addons.len();
        for release in &other.images {
            if !self.images.iter().any(|it| it.is_alternative_to(release)) {
                self.images.push(release.clone());
            }
        }
        for pin in &other.addons {
            if self.addon(&pin.addon, pin.minor).is_none() {
                self.addons.push(pin.clone());
            }
        }
        self.images.len() + self.addons.len() > before
    }

    /// Also allows these releases, for the families and minors that are already pinned. Returns
    /// whether it added any.
    pub fn accept<'a>(&mut self, releases: impl IntoIterator<Item = &'a Release>) -> bool {
        let before = self.images.len();
        for release in releases {
            let has_family = self.images.iter().any(|it| it.is_alternative_to(release));
            if has_family && !self.images.contains(release) {
                self.images.push(release.clone());
            }
        }
        self.images.len() > before
    }

    /// The pinned releases that a cluster has tested, given that its pools ended on the releases in
    /// `running`. If no pool runs any pin of a family and minor, the pools have moved past it, and
    /// the last such pin is taken as the one that they ran.
    pub fn proven_by<'a>(&'a self, running: &'a [String]) -> impl Iterator<Item = &'a Release> {
        self.images.iter().filter(|pin| {
            let mut family = self.images.iter().filter(|it| it.is_alternative_to(pin));
            let has_left = family.clone().all(|it| !running.contains(&it.name));
            running.contains(&pin.name) || (has_left && family.next_back() == Some(pin))
        })
    }

    pub fn has_newest_only(&self) -> bool {
        self.images.iter().any(|it| it.minor.is_none())
    }

    /// For vendors that only install their newest release: replaces a pin that is not in `proven`
    /// with the proven release of its family. The upgrade then stops with `image_changed`, and does
    /// not install an untested image. Returns whether any pin was replaced.
    pub fn restrict_to_proven(&mut self, proven: &[Release]) -> bool {
        let mut has_changed = false;
        for pin in self.images.iter_mut().filter(|it| it.minor.is_none() && !proven.contains(it)) {
            if let Some(other) = proven.iter().find(|it| it.is_alternative_to(pin)) {
                (*pin, has_changed) = (other.clone(), true);
            }
        }
        has_changed
    }

    pub fn releases(&self, family: &str, minor: Minor) -> impl Iterator<Item = &Release> {
        self.images.iter().filter(move |it| it.serves(family, minor))
    }

    pub fn stops(&self, addon: &str, minor: Minor) -> impl Iterator<Item = &Version> {
        let own = self.addon_stops.iter().filter(move |it| it.addon == addon && it.minor == minor);
        own.map(|it| &it.version)
    }

    pub fn addon(&self, addon: &str, minor: Minor) -> Option<&Version> {
        let pin = self.addons.iter().find(|it| it.addon == addon && it.minor == minor);
        pin.map(|it| &it.version)
    }
}
