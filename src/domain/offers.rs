//! The versions and images that a vendor offers one cluster. These and the vendor's rules are all that
//! the planner knows about a vendor.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Minor, Observation, PaceLimits, Pool, Release, TwoStep, VendorRules, Version, Warning,
};

/// Everything that a plan needs from the vendor, read together.
#[derive(Debug, Clone)]
pub struct Survey {
    pub observed: Observation,
    pub offers: Offers,
    pub rules: VendorRules,
    /// Adapter-specific data from this read (etags, node ids). It is stored with an intent, so it
    /// must not contain secrets.
    pub memo: serde_json::Value,
}

#[derive(Debug, Clone, Default)]
pub struct Offers {
    /// The versions that the control plane can reach, now or in later hops. These are minor
    /// versions if the vendor does not let callers choose the patch.
    pub control_plane: Vec<Offer>,
    /// The versions that the vendor says this particular cluster can reach in one call, if it
    /// accepts calls that skip minors. Empty if the vendor only has one list for a whole region.
    pub direct: Vec<Version>,
    /// The versions for pools. If none is listed for a minor, a pool takes the control plane's
    /// version.
    pub pools: Vec<Version>,
    pub images: Vec<ImageOffer>,
    /// By pool, the newest image release for its current minor, if the vendor reports it.
    pub newest_releases: BTreeMap<String, String>,
    /// The newest image releases of each pool that the request may roll, if the vendor has image
    /// releases.
    pub releases_by_minor: BTreeMap<String, NewestReleases>,
    /// By pool, the naming scheme of the image releases that it can be moved to.
    pub release_names: BTreeMap<String, ReleaseNames>,
    pub addons: Vec<AddonNeed>,
    /// The add-ons that can only be updated by one of their own minor versions at a time.
    pub stepwise_addons: BTreeSet<String>,
    /// Set if the cluster can have nodes that the vendor neither lists nor upgrades.
    pub outside_nodes: Option<OutsideNodes>,
    pub notices: Vec<Notice>,
    /// Why this cluster cannot be upgraded at all.
    pub refusal: Option<String>,
    pub barriers: Vec<Barrier>,
    /// Pools whose version and image release cannot be set through the vendor's API, with the
    /// reason.
    pub fixed_pools: BTreeMap<String, String>,
    /// Pools whose image cannot change at all, and why.
    pub fixed_images: BTreeMap<String, String>,
    /// Pools that may be half upgraded although the vendor's records do not show it, and why.
    pub unproven_pools: BTreeMap<String, String>,
    /// By pool, what the vendor accepts as its pace, or a sentence on why that cannot be set.
    pub pace_limits: BTreeMap<String, Result<PaceLimits, String>>,
    pub two_step: Option<TwoStep>,
}

impl Offers {
    /// Sets `releases_by_minor`, and the `newest_releases` that follow from it.
    pub fn with_releases(
        self,
        releases: BTreeMap<String, NewestReleases>,
        pools: impl IntoIterator<Item = Pool>,
    ) -> Self {
        let newest = |pool: Pool| {
            let name = releases.get(&pool.name)?.on(pool.version?.minor())?;
            Some((pool.name, name.to_owned()))
        };
        Self {
            newest_releases: pools.into_iter().filter_map(newest).collect(),
            releases_by_minor: releases,
            ..self
        }
    }
}

/// Nodes that are not in the vendor's pools. Only the cluster's API server lists them.
#[derive(Debug, Clone)]
pub struct OutsideNodes {
    /// What kinds of node these may be, as a phrase that goes before the word "nodes" in a message.
    pub kinds: String,
    /// How many minor versions they may be behind the control plane.
    pub max_skew: u64,
}

/// A reason why the control plane cannot be upgraded to `minor` or later.
#[derive(Debug, Clone)]
pub struct Barrier {
    pub minor: Minor,
    pub why: String,
}

/// The image release that a pool's new nodes would get now.
#[derive(Debug, Clone, Default)]
pub struct NewestReleases {
    /// Pools of one family take the same releases, in any cluster of this vendor.
    pub family: String,
    /// Keyed by minor version, or by `None` if one release serves every minor. A missing entry
    /// means that the release is unknown.
    pub by_minor: BTreeMap<Option<Minor>, String>,
    /// Past this minor, the vendor moves the pool to another family, and only reveals that family's
    /// release afterwards.
    pub ends_with: Option<Minor>,
    /// A sentence that explains why some releases are unknown.
    pub why_unknown: Option<String>,
}

impl NewestReleases {
    pub fn on(&self, minor: Minor) -> Option<&str> {
        self.by_minor.get(&Some(minor)).or(self.by_minor.get(&None)).map(String::as_str)
    }

    pub fn releases(&self) -> impl Iterator<Item = Release> {
        self.by_minor.iter().map(|(minor, name)| Release {
            family: self.family.clone(),
            minor: *minor,
            name: name.clone(),
        })
    }
}

/// How a vendor names the releases of a node image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReleaseNames {
    /// Like `1.34.2-20260101`: each is for one minor, and later ones sort higher.
    ByVersion,
    /// Like `1.34-2026.01.01`: a minor, and the day of the release.
    ByDate,
    /// This prefix, followed by an increasing number.
    Numbered(String),
    /// Like `1.47.0-6154605b`: the OS's own version, which says nothing of Kubernetes, and a build.
    ByOs,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Offer {
    pub version: Version,
    pub preview: bool,
}

impl Offer {
    pub fn stable(version: Version) -> Self {
        let preview = false;
        Self { version, preview }
    }
}

/// An image type or OS.
#[derive(Debug, Clone, Default)]
pub struct ImageOffer {
    pub name: String,
    /// Another name that selects this image, if no image with exactly that name fits.
    pub alias: Option<String>,
    /// A pool can only change to an image of the same family.
    pub family: String,
    pub first_minor: Option<Minor>,
    pub last_minor: Option<Minor>,
    /// True if it is unknown which minors support this image. It is then allowed on all of them,
    /// with a warning.
    pub has_unknown_limits: bool,
    /// False for an image that cannot be requested, and is listed only so that its supported minors
    /// are known.
    pub selectable: bool,
    /// Pools that cannot use this image because of their other settings.
    pub unfit_pools: Vec<String>,
}

impl ImageOffer {
    pub fn fits(&self, minor: Minor) -> bool {
        self.first_minor.is_none_or(|first| first <= minor) && !self.ends_before(minor)
    }

    pub fn ends_before(&self, minor: Minor) -> bool {
        self.last_minor.is_some_and(|last| last < minor)
    }
}

/// What an add-on needs on `minor`. If its version is older than `install` and is not in `offered`,
/// it must be upgraded to `install`.
#[derive(Debug, Clone)]
pub struct AddonNeed {
    pub addon: String,
    pub minor: Minor,
    /// The oldest of `offered`.
    pub at_least: Version,
    pub offered: Vec<Version>,
    pub install: Version,
}

/// A vendor-specific warning, and the kind of plan that should include it.
#[derive(Debug, Clone)]
pub struct Notice {
    pub occasion: Occasion,
    pub warning: Warning,
}

impl Notice {
    pub fn new(occasion: Occasion, code: &str, message: impl Into<String>) -> Self {
        let warning = Warning::new(code, message);
        Self { occasion, warning }
    }

    /// Builds a notice from each `(applies, occasion, code, message)` row whose `applies` is true.
    pub fn those_that_apply<'a>(
        rows: impl IntoIterator<Item = (bool, Occasion, &'a str, &'a str)>,
    ) -> Vec<Self> {
        let applicable = rows.into_iter().filter(|(applies, ..)| *applies);
        applicable.map(|(_, occasion, code, message)| Self::new(occasion, code, message)).collect()
    }
}

/// Which plans a notice applies to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    AnyPlan,
    ControlPlaneMoves,
    /// The plan upgrades something from below this minor to this minor or later.
    Reaching(Minor),
    NodesRoll,
}
