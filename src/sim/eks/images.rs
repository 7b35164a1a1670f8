//! The families of AMI, and how each one names its releases.

use super::region::Region;
use crate::sim::{model::Template, version::Version};

pub const DEFAULT_AMI_TYPE: &str = "AL2023_x86_64_STANDARD";
/// A Bottlerocket release is an OS version and a commit, and is the same for every Kubernetes
/// minor.
const BOTTLEROCKET_RELEASE: &str = "1.47.0-6154605b";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Al2,
    Al2023,
    Bottlerocket,
    Windows,
    Custom,
}

impl Family {
    pub fn of(template: &Template) -> Family {
        match template.image_type.as_deref().and_then(|ami_type| ami_type.split('_').next()) {
            Some("AL2") => Family::Al2,
            Some("BOTTLEROCKET") => Family::Bottlerocket,
            Some("WINDOWS") => Family::Windows,
            Some("CUSTOM") => Family::Custom,
            _ => Family::Al2023,
        }
    }

    pub fn ends_before(self, minor: &Version) -> bool {
        self == Family::Al2 && minor.is_at_least(1, 33)
    }

    pub fn newest_release(self, region: Region, minor: &Version) -> Option<String> {
        let published = |key: &str| region.find(|setup| setup.newest_releases.get(key)).cloned();
        let published = match self {
            _ if self.ends_before(minor) => return None,
            Family::Al2 | Family::Al2023 => published(&minor.minor()),
            Family::Bottlerocket => published("bottlerocket"),
            Family::Windows => published(&format!("windows-{}", minor.minor())),
            Family::Custom => None,
        };
        published.or_else(|| self.default_release(minor))
    }

    /// Whether `release` exists for `minor`. Besides the newest release, Amazon Linux and Windows
    /// have every earlier release of the minor. Families other than Amazon Linux also have any
    /// release that a node group in the region runs.
    pub fn has_release(self, region: Region, minor: &Version, release: &str) -> bool {
        let Some(newest) = self.newest_release(region, minor) else { return false };
        if matches!(self, Family::Al2 | Family::Al2023) {
            let is_dated = release.split_once('-').is_some_and(|(_, date)| date.len() == 8);
            let is_of_minor = release.starts_with(&format!("{}.", minor.minor()));
            return is_dated && is_of_minor && !is_older(&newest, release);
        }
        let mut in_use = region.views().flat_map(|view| &view.cluster.pools).map(|p| &p.settled);
        let fits = |other: &Template| {
            Family::of(other) == self
                && (self == Family::Bottlerocket || other.version.minors_ahead_of(minor) == 0)
        };
        let is_earlier_windows = self == Family::Windows
            && release.starts_with(&format!("{}-", minor.minor()))
            && is_older(release, &newest);
        release == newest
            || is_earlier_windows
            || in_use.any(|other| fits(other) && release_of(other).as_deref() == Some(release))
    }

    fn default_release(self, minor: &Version) -> Option<String> {
        match self {
            Family::Al2 | Family::Al2023 => Some(default_release(minor)),
            Family::Bottlerocket => Some(BOTTLEROCKET_RELEASE.to_owned()),
            Family::Windows => Some(format!("{}-2026.01.01", minor.minor())),
            Family::Custom => None,
        }
    }
}

/// The newest patch version of a minor. Older minors get higher patch numbers, as real ones do.
pub fn newest_patch(minor: &Version) -> String {
    let later_minors = (31..=34).filter(|later| !minor.is_at_least(1, *later)).count();
    format!("{}.{}", minor.minor(), 2 + 4 * later_minors)
}

pub fn default_release(minor: &Version) -> String {
    format!("{}-20260101", newest_patch(minor))
}

/// The AMI release of a template. The control API gives every new pool Amazon Linux's default
/// release, so that value is replaced here with the default of the pool's own AMI family.
pub fn release_of(template: &Template) -> Option<String> {
    let given = template.image_release.clone();
    given
        .filter(|release| *release != default_release(&template.version))
        .or_else(|| Family::of(template).default_release(&template.version))
}

pub fn custom_ami(launch_template_version: u32) -> String {
    format!("ami-{launch_template_version:017x}")
}

/// Compares two AMI releases or two add-on versions. False if either cannot be parsed.
pub fn is_older(this: &str, other: &str) -> bool {
    // A Windows release ends with a date such as 2026.03.12, which is compared as one number.
    let read = |name: &str| match name.split_once('-') {
        Some((minor, date)) if date.len() == 10 && date.starts_with("20") => {
            format!("{minor}-{}", date.replace('.', "")).parse::<Version>().ok()
        }
        _ => name.parse().ok(),
    };
    let both = read(this).zip(read(other));
    both.is_some_and(|(this, other)| other.is_newer_than(&this))
}
