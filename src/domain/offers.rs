//! The versions and images that a vendor offers one cluster, and the vendor's rules for upgrading
//! it. This data is all that the planner knows about a vendor.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Minor, Observation, PaceLimits, PaceWrites, Pool, Release, RollbackRules, TwoStep, Version,
    Warning,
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

/// What a vendor's API allows in an upgrade.
#[derive(Debug, Clone)]
pub struct VendorRules {
    pub moves: Moves,
    pub pool_moves: PoolMoves,
    pub patches: Patches,
    pub succession: Succession,
    /// Whether the control plane has to be on its minor's newest patch before it can leave that
    /// minor.
    pub newest_patch_first: bool,
    /// Whether a pool can be sent only to the control plane's exact version, and only while it shows
    /// another. A roll that stopped half way then cannot be sent again.
    pub pools_only_catch_up: bool,
    pub skew: Skew,
    pub releases: Releases,
    /// Whether one call can change a pool's version and its image.
    pub image_with_version: bool,
    pub resumes: Resumes,
    /// If true, a pool whose version cannot be read is rolled around each hop. If false, it blocks
    /// the plan.
    pub rolls_unread_pools: bool,
    pub pace_writes: PaceWrites,
    /// `None` if the vendor documents no way back.
    pub rollback: Option<RollbackRules>,
}

impl VendorRules {
    /// One call names an exact version and upgrades everything, and there is nothing else. Each
    /// vendor states how it differs from this, so a new rule changes only the vendors that have it.
    pub const WHOLE_CLUSTER: Self = Self {
        moves: Moves::WholeCluster,
        pool_moves: PoolMoves::Never,
        patches: Patches::Named,
        succession: Succession::EveryMinor,
        newest_patch_first: false,
        pools_only_catch_up: false,
        skew: Skew::Level,
        releases: Releases::Never,
        image_with_version: false,
        resumes: Resumes::HalfDone,
        rolls_unread_pools: false,
        pace_writes: PaceWrites::Never,
        rollback: None,
    };

    /// As `WHOLE_CLUSTER`, but with one call for the control plane and one for each pool.
    pub const POOL_BY_POOL: Self = Self {
        moves: Moves::ControlPlane,
        pool_moves: PoolMoves::AnyMinors,
        ..Self::WHOLE_CLUSTER
    };

    /// Whether upgrading a pool from `from` to `to` in one call would skip a minor that it must
    /// stop at.
    pub fn would_skip(&self, from: &Version, to: Minor) -> bool {
        self.stop_between(from, to).is_some()
    }

    /// The first minor that a pool has to stop at on its way from `from` to `to`.
    pub fn stop_between(&self, from: &Version, to: Minor) -> Option<Minor> {
        let next = self.succession.after(from.minor())?;
        (self.pool_moves == PoolMoves::OneMinor && next < to).then_some(next)
    }
}

/// What is upgraded when the control plane's version is changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moves {
    ControlPlane,
    WholeCluster,
}

/// When Kratchet may send a control plane the version that it already shows, to finish an upgrade.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resumes {
    Never,
    /// After one of Kratchet's own writes did not succeed.
    HalfDone,
    /// As `HalfDone`, and also when the vendor shows the control plane as failed, because sending
    /// the version again is how this vendor repairs it.
    HalfDoneOrFailed,
}

/// How many minor versions one call can upgrade a pool by, separately from the control plane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PoolMoves {
    Never,
    OneMinor,
    AnyMinors,
}

/// How the control plane's patch version is chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Patches {
    /// A call names the exact version.
    Named,
    /// A call takes the newest patch, which is known only afterwards.
    Unnamed,
    /// The API has no call for patches. The vendor patches the control plane on its own schedule.
    VendorManaged,
}

/// Which minor version comes after which, since a vendor may not offer every one.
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
    /// After a hop, pools may be at most this many minor versions behind the control plane.
    Minors(u64),
    /// Pools must be on the control plane's version before it can be upgraded.
    Level,
}

impl Skew {
    /// What Kubernetes itself allows a kubelet.
    pub const KUBERNETES: Self = Self::Minors(3);

    /// Whether a control plane may go from `from` to the minor `to` with a pool on `pool`.
    pub fn allows(self, pool: &Version, from: &Version, to: Minor) -> bool {
        match self {
            Self::Level => pool.reaches(from),
            // A patch upgrade does not increase the skew, so it is allowed even if the limit is
            // already exceeded.
            Self::Minors(_) if to == from.minor() => true,
            Self::Minors(limit) => {
                let upstream = if pool.minor() < Minor::v1(25) { 2 } else { 3 };
                pool.minor().behind(to) <= limit.min(upstream)
            }
        }
    }
}

/// Whether a pool's image release can be changed without changing its Kubernetes version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Releases {
    Never,
    NewestOnly,
    NewestOrNamed,
}
