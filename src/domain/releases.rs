//! Orders node image releases by their names, where the names allow it.

use std::cmp::Ordering;

use chrono::NaiveDate;

use super::{Minor, ReleaseNames, Version};

impl ReleaseNames {
    /// Compares two releases whose naming scheme the caller does not know.
    pub fn compare_any(this: &str, other: &str) -> Option<Ordering> {
        [Self::ByDate, Self::ByVersion, Self::ByOs].iter().find_map(|it| it.compare(this, other))
    }

    /// `None` if the names do not show the order. Callers must never treat that as "newer".
    pub fn compare(&self, this: &str, other: &str) -> Option<Ordering> {
        if this == other {
            return Some(Ordering::Equal);
        }
        let order = match self {
            Self::ByVersion => by_version(this)?.cmp(&by_version(other)?),
            Self::ByDate => by_date(this)?.cmp(&by_date(other)?),
            Self::Numbered(prefix) => numbered(this, prefix)?.cmp(&numbered(other, prefix)?),
            Self::ByOs => by_os(this)?.cmp(&by_os(other)?),
        };
        // Two builds of one version have no order.
        Some(order).filter(|it| it.is_ne())
    }

    /// Whether `release` follows this naming scheme and could be a release for `minor`.
    pub fn fits(&self, release: &str, minor: Minor) -> bool {
        match self {
            Self::ByVersion | Self::ByDate => self.minor_of(release) == Some(minor),
            Self::Numbered(prefix) => numbered(release, prefix).is_some(),
            Self::ByOs => by_os(release).is_some(),
        }
    }

    /// The Kubernetes minor in a release's name, where names have one.
    pub fn minor_of(&self, release: &str) -> Option<Minor> {
        match self {
            Self::ByVersion => Some(by_version(release)?.0.minor()),
            Self::ByDate => Some(by_date(release)?.0),
            Self::Numbered(_) | Self::ByOs => None,
        }
    }

    pub fn example(&self, minor: Minor) -> String {
        match self {
            Self::ByVersion => format!("{minor}.2-20260101 on {minor}"),
            Self::ByDate => format!("{minor}-2026.01.01 on {minor}"),
            Self::Numbered(prefix) => format!("{prefix}7"),
            Self::ByOs => "1.47.0-6154605b".to_owned(),
        }
    }
}

fn by_version(release: &str) -> Option<(Version, u64)> {
    let (version, build) = release.split_once('-')?;
    Some((version.parse().ok().filter(Version::has_patch)?, build.parse().ok()?))
}

fn by_date(release: &str) -> Option<(Minor, NaiveDate)> {
    let (minor, date) = release.split_once('-')?;
    let minor = minor.parse::<Version>().ok().filter(|it| !it.has_patch())?.minor();
    Some((minor, NaiveDate::parse_from_str(date, "%Y.%m.%d").ok()?))
}

fn numbered(release: &str, prefix: &str) -> Option<u64> {
    release.strip_prefix(prefix)?.parse().ok()
}

fn by_os(release: &str) -> Option<Version> {
    release.split('-').next()?.parse().ok().filter(Version::has_patch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_ordered_only_within_one_way_of_naming_them() {
        let cases = [
            ("1.32-2025.09.13", "1.32-2026.03.12", Some(Ordering::Less)),
            ("1.32-2026.03.12", "1.32-2026.01.20", Some(Ordering::Greater)),
            ("1.33-2025.09.13", "1.32-2026.03.12", Some(Ordering::Greater)),
            ("1.33.9-20260401", "1.33.10-20260301", Some(Ordering::Less)),
            ("1.33.9-20260401", "1.33.9-20260301", Some(Ordering::Greater)),
            ("1.9.0-ffffffff", "1.47.0-6154605b", Some(Ordering::Less)),
            ("1.47.0-ffffffff", "1.47.0-6154605b", None),
            ("1.32-2026.13.40", "1.32-2026.03.12", None),
            ("1.33-2026.03.12", "1.32.9-20260301", None),
            ("ami-0b", "ami-0a", None),
            ("ami-0a", "ami-0a", Some(Ordering::Equal)),
        ];
        for (this, other, order) in cases {
            assert_eq!(ReleaseNames::compare_any(this, other), order, "{this} {other}");
        }
    }
}
