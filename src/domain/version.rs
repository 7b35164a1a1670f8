//! Kubernetes versions, as vendors spell them and as people type them.

use std::{cmp::Ordering, fmt, str::FromStr};

use super::text::{Invalid, as_text, quoted};

pub(crate) const QUOTE_IT: &str =
    r#"text: quote the version, as in "1.30", because a JSON number reads 1.30 as 1.3"#;

/// A minor version, such as 1.34.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Minor {
    major: u64,
    minor: u64,
}

impl Minor {
    /// The minor version `1.<minor>`.
    pub const fn v1(minor: u64) -> Self {
        Self { major: 1, minor }
    }

    pub fn next(self) -> Self {
        let minor = self.minor.saturating_add(1);
        Self { minor, ..self }
    }

    /// How many minor versions this one is behind `newer`.
    pub fn behind(self, newer: Self) -> u64 {
        match self.major.cmp(&newer.major) {
            Ordering::Less => u64::MAX,
            Ordering::Equal => newer.minor.saturating_sub(self.minor),
            Ordering::Greater => 0,
        }
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl FromStr for Minor {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        input.parse().map(|version: Version| version.minor())
    }
}

as_text!(Minor, QUOTE_IT);

/// The vendor's revision of a patch: `+2`, `-gke.700`, `-1`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Build {
    number: Option<u64>,
    label: String,
}

impl Build {
    fn parse(suffix: &str) -> Self {
        let label = suffix.trim_end_matches(|c: char| c.is_ascii_digit());
        // In `eks-8105970` the digits end a commit hash, which has no order.
        let is_hash = label.contains('-');
        match suffix[label.len()..].parse() {
            Ok(number) if !is_hash => Self { number: Some(number), label: label.to_owned() },
            _ => Self { number: None, label: suffix.to_owned() },
        }
    }
}

/// A full version (`v1.34.2+1`) or a partial one (`1.34`). A partial version stands for every
/// version that starts with the same components.
///
/// The original spelling is kept, because vendors expect their own spelling in requests. Versions
/// are ordered by their numbers. SemVer's precedence would be wrong here: it ignores `+2`, and
/// ranks `-gke.7` as a pre-release.
#[derive(Clone)]
pub struct Version {
    spelling: String,
    minor: Minor,
    patch: Option<u64>,
    build: Option<Build>,
}

impl Version {
    pub fn minor(&self) -> Minor {
        self.minor
    }

    pub fn has_patch(&self) -> bool {
        self.patch.is_some()
    }

    pub fn has_build(&self) -> bool {
        self.build.is_some()
    }

    /// The build suffix as its label and its number, such as `gke.` and 700. `None` if it has no
    /// number, as a kubelet's commit does not.
    pub fn numbered_build(&self) -> Option<(&str, u64)> {
        Some((&self.build.as_ref()?.label, self.build_number()?))
    }

    /// Whether both have a build suffix in one vendor's style, such as `-gke.N`, `-N` or `+N`.
    pub fn is_built_like(&self, other: &Self) -> bool {
        let style = |it: &Self| Some((it.spelling.contains('+'), it.build.clone()?.label));
        style(self).is_some() && style(self) == style(other)
    }

    /// Whether `other` is one of the versions that this one stands for.
    pub fn contains(&self, other: &Version) -> bool {
        other.against(self).is_eq() && (self.build.is_none() || self.build == other.build)
    }

    /// Compares this version with `goal`, using only the components that `goal` has.
    pub fn against(&self, goal: &Version) -> Ordering {
        let where_named = |ours: Option<u64>, theirs: Option<u64>| match theirs {
            Some(_) => ours.cmp(&theirs),
            None => Ordering::Equal,
        };
        (self.minor.cmp(&goal.minor))
            .then(where_named(self.patch, goal.patch))
            .then(where_named(self.build_number(), goal.build_number()))
    }

    /// Whether this version is at or past `goal`.
    pub fn reaches(&self, goal: &Version) -> bool {
        self.against(goal).is_ge()
    }

    /// Like `reaches`, but also true if this is the same patch without the vendor's build suffix,
    /// which a kubelet may leave out.
    pub fn reaches_but_for_build(&self, goal: &Version) -> bool {
        self.reaches(goal) || (self.has_patch() && self.contains(goal))
    }

    /// For comparing with a kubelet, whose build suffix may differ from the one that the vendor
    /// reports.
    pub fn without_build(&self) -> Self {
        Self { build: None, ..self.clone() }.normalised()
    }

    /// The same version in a canonical spelling. A leading `v` is kept only if the version has a
    /// build suffix, because it is then part of the vendor's exact name.
    pub fn normalised(mut self) -> Self {
        self.spelling = match (self.patch, &self.build) {
            (None, _) => self.minor.to_string(),
            (Some(patch), None) => format!("{}.{patch}", self.minor),
            (Some(_), Some(_)) => self.spelling.to_ascii_lowercase().replace('_', "-"),
        };
        self
    }

    fn build_number(&self) -> Option<u64> {
        self.build.as_ref().and_then(|build| build.number)
    }
}

impl From<Minor> for Version {
    fn from(minor: Minor) -> Self {
        Self { spelling: minor.to_string(), minor, patch: None, build: None }
    }
}

impl FromStr for Version {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        const LONGEST: usize = 64;
        let spelling = input.trim();
        let lower = spelling.to_ascii_lowercase().replace('_', "-");
        let bare = lower.strip_prefix('v').unwrap_or(&lower);
        // The Azure CLI prints a preview as `1.19.0(preview)`, and an API server may report its
        // minor as `1.14+`.
        let bare = bare.strip_suffix("(preview)").unwrap_or(bare).trim_end();
        let minor_only = bare.strip_suffix('+').unwrap_or(bare);

        let has_patch = !(minor_only.split_once('.'))
            .is_some_and(|(_, minor)| minor.bytes().all(|byte| byte.is_ascii_digit()));
        let parsed = if has_patch {
            semver::Version::parse(bare)
        } else {
            semver::Version::parse(&format!("{minor_only}.0"))
        };
        let Some(parsed) = parsed.ok().filter(|_| spelling.len() <= LONGEST) else {
            return Err(Invalid(format!(
                "{} is not a version; write it like 1.34, 1.34.2 or v1.34.2+1",
                quoted(input)
            )));
        };
        let suffixes = [parsed.pre.as_str(), parsed.build.as_str()];
        Ok(Self {
            spelling: spelling.to_owned(),
            minor: Minor { major: parsed.major, minor: parsed.minor },
            patch: has_patch.then_some(parsed.patch),
            build: (suffixes.into_iter().find(|it| !it.is_empty())).map(Build::parse),
        })
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.minor, self.patch, &self.build).cmp(&(other.minor, other.patch, &other.build))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

as_text!(Version, QUOTE_IT);

#[cfg(test)]
mod tests {
    use super::*;

    fn v(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn real_vendor_versions_parse_and_keep_their_spelling() {
        let cases = [
            ("v1.27.11+1", 27, Some(11), Some(1)),
            ("v1.33.0", 33, Some(0), None),
            ("1.28", 28, None, None),
            ("1.24.8-1", 24, Some(8), Some(1)),
            ("1.31.1-gke.2105000", 31, Some(1), Some(2_105_000)),
            ("1.8.10-gke.0", 8, Some(10), Some(0)),
            ("1.14+", 14, None, None),
            ("v1.28.15-vke.27", 28, Some(15), Some(27)),
            ("1.31.100", 31, Some(100), None),
            ("1.19.0(preview)", 19, Some(0), None),
            ("v1.34.6-eks-bbe087e", 34, Some(6), None),
            ("v1.22.9-eks-8105970", 22, Some(9), None),
            ("1.27.10-do.0", 27, Some(10), Some(0)),
            ("v1.31.1+lke4", 31, Some(1), Some(4)),
            ("1.32.1-aliyun.1", 32, Some(1), Some(1)),
            ("v1.24.10+rke2r2", 24, Some(10), Some(2)),
        ];
        for (text, minor, patch, build) in cases {
            let version = v(text);
            let numbers = (version.minor, version.patch, version.build_number());
            assert_eq!(numbers, (Minor::v1(minor), patch, build), "{text}");
            assert_eq!(version.to_string(), text);
        }
    }

    #[test]
    fn typos_are_not_versions() {
        let too_long = format!("1.34.2-{}", "a".repeat(64));
        for text in [
            "",
            "1",
            "1.",
            "v.135.5+1",
            "1,34",
            "1.34.",
            "1.34.x",
            "1.034",
            "1.34.2.1",
            "1.34-gke.7",
            "vv1.34",
            "1. 34",
            "1.34.2+",
            "1.99999999999999999999",
            &too_long,
        ] {
            assert!(text.parse::<Version>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn order_is_numeric_and_counts_the_build() {
        let rising = [
            "1.9.6-gke.1",
            "1.21.14-gke.700",
            "1.21.14-gke.15800",
            "1.31.13",
            "1.31.100",
            "v1.33.0",
            "v1.33.0+1",
            "1.33.0+3",
            "v1.33.0+10",
        ];
        assert!(rising.map(v).is_sorted_by(|a, b| a < b));
        assert_eq!(v("v1.33.0+1"), v(" V1.33.0+1\r\n"));
    }

    #[test]
    fn a_partial_version_matches_whole_components_only() {
        let cases = [
            ("1.24", "v1.24.8-vke.4", true),
            ("1.34", "v1.34.6-eks-bbe087e", true),
            ("1.31.1", "1.31.1-gke.200", true),
            ("1.33.5_GKE.1200", "1.33.5-gke.1200", true),
            ("1.2", "1.29.0", false),
            ("1.31.1", "1.31.10", false),
            ("1.31.1", "1.31", false),
            ("v1.33.0+1", "v1.33.0+10", false),
            ("1.33.0-rc.1", "v1.33.0+1", false),
            ("1.33.5-gke", "1.33.5-gke.1200", false),
        ];
        for (alias, version, contained) in cases {
            assert_eq!(v(alias).contains(&v(version)), contained, "{alias} {version}");
        }
    }
}
