//! What a vendor offers one cluster, and the rules under which it moves it. This data is all that
//! the planner knows about a vendor.

use std::collections::{BTreeMap, BTreeSet};

use super::{Minor, Observation, Pool, Release, Version, Warning};

/// Everything that a plan needs from the vendor, read together.
#[derive(Debug, Clone)]
pub struct Survey {
    pub observed: Observation,
    pub offers: Offers,
    pub rules: Rules,
    /// The adapter's own notes on this reading (etags, node ids). They are stored with an intent,
    /// so they hold no secret.
    pub memo: serde_json::Value,
}

#[derive(Debug, Clone, Default)]
pub struct Offers {
    /// Where the control plane can go, now or in later hops. Minors, where patches are not named.
    pub control_plane: Vec<Offer>,
    /// All that the vendor says this very cluster can take in one call, if it accepts a call that
    /// covers several minors. Empty for a list that is the same for a whole region.
    pub direct: Vec<Version>,
    /// Versions for pools. In a minor that has none, a pool takes the control plane's version.
    pub pools: Vec<Version>,
    pub images: Vec<ImageOffer>,
    /// The newest image release for each pool on its present minor, where the vendor tells it.
    pub newest_releases: BTreeMap<String, String>,
    /// For each pool that the request may roll, where the vendor has image releases.
    pub releases_by_minor: BTreeMap<String, NewestReleases>,
    /// How the releases that a pool can be sent to are named.
    pub release_names: BTreeMap<String, ReleaseNames>,
    pub addons: Vec<AddonNeed>,
    /// The add-ons that one update may move by only one of their own minors.
    pub stepwise_addons: BTreeSet<String>,
    /// Set where the cluster can have nodes that the vendor neither lists nor moves.
    pub outside_nodes: Option<OutsideNodes>,
    pub notices: Vec<Notice>,
    /// Why this cluster cannot be upgraded at all.
    pub refusal: Option<String>,
    pub barriers: Vec<Barrier>,
    /// Pools whose version and newest release the vendor's API cannot choose, and why.
    pub fixed_pools: BTreeMap<String, String>,
    /// Pools whose image cannot change at all, and why.
    pub fixed_images: BTreeMap<String, String>,
    /// Pools that may be half upgraded although the vendor's records do not show it, and why.
    pub unproven_pools: BTreeMap<String, String>,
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

/// Nodes outside the vendor's pools. Only a look inside the cluster shows them.
#[derive(Debug, Clone)]
pub struct OutsideNodes {
    /// What they may be, to go before the word "nodes".
    pub kinds: String,
    /// How many minors they may trail the control plane by.
    pub max_skew: u64,
}

/// Why the control plane cannot take a step to `minor` or beyond.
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
    /// By minor, or under `None` where one release serves them all. What is missing is not known.
    pub by_minor: BTreeMap<Option<Minor>, String>,
    /// After this minor the vendor gives the pool another family, whose release it tells only then.
    pub ends_with: Option<Minor>,
    /// Why some are missing, as a sentence.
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReleaseNames {
    /// Like `1.34.2-20260101`: each is for one minor, and later ones sort higher.
    ByVersion,
    /// Like `1.34-2026.01.01`: a minor, and the day of the release.
    ByDate,
    /// This text, then a number that rises.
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
    /// A name that means this image wherever no image of that very name fits.
    pub alias: Option<String>,
    /// A pool changes image only within its family.
    pub family: String,
    pub first_minor: Option<Minor>,
    pub last_minor: Option<Minor>,
    /// Whether it is not known which minors support it. It then fits all, with a warning.
    pub has_unknown_limits: bool,
    /// False for one that is listed only so that its limits are known.
    pub selectable: bool,
    /// Pools whose other settings rule it out.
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

/// On `minor`, an add-on that is older than `install`, and not among `offered`, has to move to it.
#[derive(Debug, Clone)]
pub struct AddonNeed {
    pub addon: String,
    pub minor: Minor,
    /// The oldest of `offered`.
    pub at_least: Version,
    pub offered: Vec<Version>,
    pub install: Version,
}

/// A warning of the vendor's, and when a plan should carry it.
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

    /// From rows of a condition, an occasion, a code and a message.
    pub fn those_that_apply<'a>(
        rows: impl IntoIterator<Item = (bool, Occasion, &'a str, &'a str)>,
    ) -> Vec<Self> {
        let applicable = rows.into_iter().filter(|(applies, ..)| *applies);
        applicable.map(|(_, occasion, code, message)| Self::new(occasion, code, message)).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    AnyPlan,
    ControlPlaneMoves,
    /// Something moves from below this minor to it, or past it.
    Reaching(Minor),
    NodesRoll,
}

#[derive(Debug, Clone)]
pub struct Rules {
    pub moves: Moves,
    pub pool_moves: PoolMoves,
    pub patches: Patches,
    pub succession: Succession,
    pub skew: Skew,
    pub releases: Releases,
    /// Whether one call can change a pool's version and its image.
    pub image_with_version: bool,
    pub resumes: Resumes,
    /// Whether pools whose version cannot be read are rolled around each hop, rather than refused.
    pub rolls_unread_pools: bool,
}

impl Rules {
    /// Whether a pool that is taken from `from` to `to` in one call would pass a minor that it may not.
    pub fn would_skip(&self, from: &Version, to: Minor) -> bool {
        self.stop_between(from, to).is_some()
    }

    /// The first minor that a pool has to stop at on its way from `from` to `to`.
    pub fn stop_between(&self, from: &Version, to: Minor) -> Option<Minor> {
        let next = self.succession.after(from.minor())?;
        (self.pool_moves == PoolMoves::OneMinor && next < to).then_some(next)
    }
}

/// What a change of the control plane's version moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moves {
    ControlPlane,
    WholeCluster,
}

/// When a control plane may be sent the version that it already shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resumes {
    Never,
    /// After a write of ours that did not end well.
    HalfDone,
    /// Also when the vendor shows it as failed, since that is how it is repaired.
    HalfDoneOrFailed,
}

/// How far one call can move a pool on its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PoolMoves {
    Never,
    OneMinor,
    AnyMinors,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patches {
    /// A call names the exact version.
    Named,
    /// A call takes the newest patch, which is known only afterwards.
    Unnamed,
    /// There is no call: the vendor patches the control plane when it sees fit.
    VendorManaged,
}

#[derive(Debug, Clone)]
pub enum Succession {
    EveryMinor,
    /// The minors that exist, oldest first.
    Table(Vec<Minor>),
}

impl Succession {
    pub fn after(&self, minor: Minor) -> Option<Minor> {
        match self {
            Self::EveryMinor => Some(minor.next()).filter(|next| *next > minor),
            Self::Table(minors) => minors.iter().copied().find(|later| *later > minor),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Skew {
    /// After a hop, pools may trail by this many minors.
    Minors(u64),
    /// Before the control plane moves, pools must have caught up with it.
    Level,
}

impl Skew {
    /// Whether a control plane may go from `from` to the minor `to` with a pool on `pool`.
    pub fn allows(self, pool: &Version, from: &Version, to: Minor) -> bool {
        match self {
            Self::Level => pool.reaches(from),
            // A patch makes no skew worse, so it is fine even where the limit is already broken.
            Self::Minors(_) if to == from.minor() => true,
            Self::Minors(limit) => {
                let upstream = if pool.minor() < Minor::v1(25) { 2 } else { 3 };
                pool.minor().behind(to) <= limit.min(upstream)
            }
        }
    }
}

/// Whether a pool's image release can be changed apart from its version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Releases {
    Never,
    NewestOnly,
    NewestOrNamed,
}
