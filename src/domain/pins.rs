//! The image releases and add-on versions that a goal is held to, so that what was planned, and
//! what a canary ran, is what every later step gets.

use serde::{Deserialize, Serialize};

use super::{Minor, Version, Warning, text::listed};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pins {
    /// One for each family and minor. A vendor that only takes its newest release may have more:
    /// the one that was planned on, and then those that were accepted since.
    pub images: Vec<Release>,
    pub addons: Vec<AddonPin>,
}

/// A release of a node image.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    /// Pools of one family take the same releases.
    pub family: String,
    /// `None` where a release serves every minor.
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

    pub fn releases(&self, family: &str, minor: Minor) -> impl Iterator<Item = &Release> {
        self.images.iter().filter(move |it| it.serves(family, minor))
    }

    pub fn addon(&self, addon: &str, minor: Minor) -> Option<&Version> {
        let pin = self.addons.iter().find(|it| it.addon == addon && it.minor == minor);
        pin.map(|it| &it.version)
    }
}
