//! A step: one write to the vendor, and how to recognise its result.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::{Health, Minor, Observation, Pool, RollMarker, Version};

/// A `to` of `None` means the newest patch, at a vendor that does not name it in advance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    /// The control plane and every pool, in one call.
    Cluster {
        from: Version,
        to: Option<Version>,
        /// The pinned image release of each pool.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        releases: BTreeMap<String, ReleaseChange>,
    },
    ControlPlane {
        from: Version,
        to: Option<Version>,
    },
    NodePool {
        pool: String,
        from: Option<Version>,
        to: Option<Version>,
        /// An image change that is made in the same roll.
        image: Option<ImageChange>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        release: Option<ReleaseChange>,
    },
    NodeImage {
        pool: String,
        image: ImageChange,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        release: Option<ReleaseChange>,
    },
    Addon {
        addon: String,
        from: Version,
        to: Version,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ImageChange {
    pub from: Option<String>,
    pub to: Image,
}

/// An image release that comes from the goal's pins, and not from a name in the request. It is sent
/// to vendors that accept a release. At vendors that only install their newest, it is the release
/// that Kratchet expects.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReleaseChange {
    pub from: Option<String>,
    pub to: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Image {
    Type(String),
    Release(String),
    NewestRelease,
}

impl Image {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Type(name) | Self::Release(name) => Some(name),
            Self::NewestRelease => None,
        }
    }

    /// The pool's current image type or image release, whichever kind `self` is.
    pub fn current<'a>(&self, pool: &'a Pool) -> Option<&'a str> {
        match self {
            Self::Type(_) => pool.image_type.as_deref(),
            Self::Release(_) | Self::NewestRelease => pool.image_release.as_deref(),
        }
    }

    pub fn is_on(&self, pool: &Pool) -> bool {
        let both = self.name().zip(self.current(pool));
        both.is_some_and(|(wanted, current)| wanted.eq_ignore_ascii_case(current))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource<'a> {
    ControlPlane,
    Pool(&'a str),
    Addon(&'a str),
}

impl Resource<'_> {
    /// `None` where the version cannot be read, or the resource is gone.
    pub fn version_in(self, observed: &Observation) -> Option<&Version> {
        match self {
            Self::ControlPlane => observed.control_plane.version.as_ref(),
            Self::Pool(name) => observed.pool(name)?.version.as_ref(),
            Self::Addon(name) => Some(&observed.addon(name)?.version),
        }
    }

    pub fn roll_marker_in(self, observed: &Observation) -> Option<&RollMarker> {
        match self {
            Self::ControlPlane => Some(&observed.control_plane.generation),
            Self::Pool(name) => Some(&observed.pool(name)?.generation),
            Self::Addon(_) => None,
        }
    }
}

impl Step {
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    pub fn resource(&self) -> Resource<'_> {
        match self {
            Self::Cluster { .. } | Self::ControlPlane { .. } => Resource::ControlPlane,
            Self::NodePool { pool, .. } | Self::NodeImage { pool, .. } => Resource::Pool(pool),
            Self::Addon { addon, .. } => Resource::Addon(addon),
        }
    }

    pub fn pool(&self) -> Option<&str> {
        match self.resource() {
            Resource::Pool(name) => Some(name),
            _ => None,
        }
    }

    pub fn old_version(&self) -> Option<&Version> {
        match self {
            Self::Cluster { from, .. }
            | Self::ControlPlane { from, .. }
            | Self::Addon { from, .. } => Some(from),
            Self::NodePool { from, .. } => from.as_ref(),
            Self::NodeImage { .. } => None,
        }
    }

    pub fn new_version(&self) -> Option<&Version> {
        match self {
            Self::Cluster { to, .. }
            | Self::ControlPlane { to, .. }
            | Self::NodePool { to, .. } => to.as_ref(),
            Self::Addon { to, .. } => Some(to),
            Self::NodeImage { .. } => None,
        }
    }

    pub fn image(&self) -> Option<&ImageChange> {
        match self {
            Self::NodePool { image, .. } => image.as_ref(),
            Self::NodeImage { image, .. } => Some(image),
            _ => None,
        }
    }

    pub fn release(&self) -> Option<&ReleaseChange> {
        match self {
            Self::NodePool { release, .. } | Self::NodeImage { release, .. } => release.as_ref(),
            _ => None,
        }
    }

    pub fn release_of(&self, pool: &str) -> Option<&ReleaseChange> {
        match self {
            Self::Cluster { releases, .. } => releases.get(pool),
            _ => self.release().filter(|_| self.rolls(pool)),
        }
    }

    /// The image types and releases that the step takes nodes off, where it knows them.
    pub fn old_images(&self) -> impl Iterator<Item = &String> {
        let of_cluster = match self {
            Self::Cluster { releases, .. } => Some(releases.values()),
            _ => None,
        };
        let releases = of_cluster.into_iter().flatten().chain(self.release()).map(|it| &it.from);
        releases.chain(self.image().map(|it| &it.from)).flatten()
    }

    pub fn set_release(&mut self, pool: &str, change: ReleaseChange) {
        match self {
            Self::Cluster { releases, .. } => drop(releases.insert(pool.to_owned(), change)),
            Self::NodePool { release, .. } | Self::NodeImage { release, .. } => {
                *release = Some(change);
            }
            Self::ControlPlane { .. } | Self::Addon { .. } => {}
        }
    }

    pub fn rolls(&self, pool: &str) -> bool {
        matches!(self, Self::Cluster { .. }) || self.pool() == Some(pool)
    }

    /// The minors that this step takes the control plane from and to, if they differ.
    pub fn hop(&self) -> Option<(Minor, Minor)> {
        let (from, to) = (self.old_version()?.minor(), self.new_version()?.minor());
        (self.resource() == Resource::ControlPlane && from < to).then_some((from, to))
    }

    pub fn rolls_nodes(&self) -> bool {
        matches!(self, Self::Cluster { .. }) || self.pool().is_some()
    }

    /// Whether this step would only repeat what `earlier` did. The target of `earlier` may be more
    /// exact, because it was read back from the vendor.
    pub fn repeats(&self, earlier: &Step) -> bool {
        let is_reached = match (self.new_version(), earlier.new_version()) {
            (Some(to), Some(reached)) => reached.reaches(to),
            (to, reached) => to == reached,
        };
        let is_on_image = self
            .image()
            .is_none_or(|change| earlier.image().is_some_and(|made| made.to == change.to));
        (self.kind(), self.resource()) == (earlier.kind(), earlier.resource())
            && is_reached
            && is_on_image
    }

    /// The health of what this step changes; `None` if that is gone.
    pub fn health_in<'a>(&self, observed: &'a Observation) -> Option<&'a Health> {
        match (self, self.resource()) {
            (Self::Cluster { .. }, _) => Some(observed.health()),
            (_, Resource::ControlPlane) => Some(&observed.control_plane.health),
            (_, Resource::Pool(name)) => Some(&observed.pool(name)?.health),
            (_, Resource::Addon(name)) => Some(&observed.addon(name)?.health),
        }
    }

    /// Whether `after` shows this step's result. A pool version that cannot be read does not count
    /// against the step, unless it was readable in `before`.
    pub fn is_shown(&self, before: &Observation, after: &Observation) -> bool {
        let resource = self.resource();
        let version_shown = match (self.new_version(), resource.version_in(after)) {
            (Some(to), Some(version)) => version.reaches_but_for_build(to),
            (Some(_), None) => resource.version_in(before).is_none(),
            // An image change keeps the version, except that a named release may bring a newer one.
            (None, version) => {
                match self.image().filter(|_| matches!(self, Self::NodeImage { .. })) {
                    Some(ImageChange { to: Image::Release(_), .. }) => {
                        version >= resource.version_in(before)
                    }
                    Some(_) => version == resource.version_in(before),
                    None => true,
                }
            }
        };
        let image_shown = match (self.image(), self.pool().and_then(|name| after.pool(name))) {
            (Some(change), Some(pool)) => change.to.name().is_none() || change.to.is_on(pool),
            (change, _) => change.is_none(),
        };
        let emulates =
            resource == Resource::ControlPlane && after.control_plane.emulated_minor().is_some();
        let is_left_behind = |pool: &Pool| {
            let versions = pool.version.as_ref().zip(self.new_version());
            before.pool(&pool.name).is_some()
                // A pool may report only its minor version.
                && versions.is_some_and(|(on, to)| !on.reaches(to) && !on.contains(to))
        };
        let leaves_a_pool =
            matches!(self, Self::Cluster { .. }) && after.pools.iter().any(is_left_behind);
        version_shown && image_shown && !emulates && !leaves_a_pool
    }

    /// Fills in the exact version or image release that the vendor chose, from a read after the
    /// step.
    pub fn read_back(&mut self, observed: &Observation) {
        let version = self.resource().version_in(observed).cloned();
        let pool = self.pool().and_then(|name| observed.pool(name));
        let shown = pool.and_then(|pool| pool.image_release.as_ref());
        for Pool { name, image_release, .. } in &observed.pools {
            if let Some((planned, to)) = self.release_of(name).cloned().zip(image_release.clone()) {
                self.set_release(name, ReleaseChange { to, ..planned });
            }
        }
        match self {
            Self::Cluster { to, .. }
            | Self::ControlPlane { to, .. }
            | Self::NodePool { to, .. } => {
                if version.is_some() && !to.as_ref().is_some_and(Version::has_patch) {
                    *to = version;
                }
            }
            Self::NodeImage { image, .. } => {
                if let (Image::NewestRelease, Some(shown)) = (&image.to, shown) {
                    image.to = Image::Release(shown.clone());
                }
            }
            Self::Addon { .. } => {}
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self, self.resource()) {
            (Self::Cluster { .. }, _) => f.write_str("cluster")?,
            (_, Resource::ControlPlane) => f.write_str("control plane")?,
            (_, Resource::Pool(name)) => write!(f, "pool {name}")?,
            (_, Resource::Addon(name)) => write!(f, "add-on {name}")?,
        }
        match (self, self.new_version()) {
            (Self::NodeImage { .. }, _) => {}
            (_, Some(version)) => write!(f, " to {version}")?,
            (_, None) => f.write_str(" to the newest patch")?,
        }
        let release = self.release().map(|change| Some(change.to.as_str()));
        match release.or(self.image().map(|change| change.to.name())) {
            Some(Some(image)) => write!(f, " onto {image}"),
            Some(None) => f.write_str(" onto the newest image"),
            None => Ok(()),
        }
    }
}
