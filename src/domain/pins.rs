//! The image releases and add-on versions that a goal is held to, so that what was planned, and
//! what a canary ran, is what every later step gets.

use serde::{Deserialize, Serialize};

use super::{Minor, Signature, Version, Warning, text::listed};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pins {
    /// One for each family and minor. A vendor that only takes its newest release may have more:
    /// the one that was planned on, and then those that were accepted since.
    pub images: Vec<Release>,
    pub addons: Vec<AddonPin>,
    /// The versions that an add-on passes through on its way to its pin for a minor. They depend on
    /// where it starts, so a rollout's members do not share them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addon_stops: Vec<AddonPin>,
}

/// A release of a node image.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    /// Pools of one family take the same releases.
    pub family: String,
    /// `None` where the vendor gives only its newest release, whatever the minor.
    pub minor: Option<Minor>,
    pub name: String,
}

impl Release {
    pub fn serves(&self, family: &str, minor: Minor) -> bool {
        self.family == family && self.minor.is_none_or(|own| own == minor)
    }

    /// Whether both are for the same pools on the same minor.
    pub fn is_alternative_to(&self, other: &Self) -> bool {
        (&self.family, self.minor) == (&other.family, other.minor)
    }
}

/// The version that an add-on moves to on `minor`, if it has to move.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AddonPin {
    pub addon: String,
    pub minor: Minor,
    pub version: Version,
}

/// A person's decision to go on with releases that were not planned.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImageAcceptance {
    pub releases: Vec<Release>,
    pub signature: Signature,
}

/// A pool would get `newest`, which is not pinned, from a vendor that takes no other release.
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
                "The plan has the image release {}, and the vendor now gives only {}, for these pools: {}.",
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

    /// Takes from `other` what is not pinned here yet, and says whether there was any.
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

    /// Lets pools land on these releases too, and says whether that changes anything.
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

    /// The pins that a cluster has put to the test, if its pools ended on `running`. Where they
    /// show none of a family, they have left it, and its last pin stands for what they got.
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

    /// Where a release cannot be chosen, a pin that is not among those `proven` for its family
    /// gives way to them, so that the upgrade stops for a decision. Says whether any did.
    pub fn hold_to(&mut self, proven: &[Release]) -> bool {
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
