//! A vendor's rules for upgrading a cluster, as data for the planner.

use super::{Minor, PaceWrites, RollbackRules, Version};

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
