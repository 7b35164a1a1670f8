//! Parses and compares Kubernetes versions in any vendor's format.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// Ordered by `numbers`. The original text only breaks ties.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    /// Major, minor, patch and the vendor's build. Missing ones are zero.
    numbers: [u32; 4],
    spelling: String,
}

impl Version {
    pub fn as_str(&self) -> &str {
        &self.spelling
    }

    pub fn is_newer_than(&self, other: &Version) -> bool {
        self.numbers > other.numbers
    }

    /// Such as `1.33`.
    pub fn minor(&self) -> String {
        format!("{}.{}", self.numbers[0], self.numbers[1])
    }

    pub fn is_at_least(&self, major: u32, minor: u32) -> bool {
        self.numbers >= [major, minor, 0, 0]
    }

    /// Negative if `self` is behind `other`. A major version counts as 1,000 minors, which is more
    /// than any rule allows.
    pub fn minors_ahead_of(&self, other: &Version) -> i64 {
        let gap = |part: usize| i64::from(self.numbers[part]) - i64::from(other.numbers[part]);
        gap(0) * 1000 + gap(1)
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(spelling: &str) -> Result<Self, String> {
        let numbers = numbers_in(spelling).ok_or_else(|| {
            format!("`{spelling}` is not a version like v1.33.0+1 or 1.33.4-gke.1000")
        })?;
        Ok(Version { numbers, spelling: spelling.to_owned() })
    }
}

fn numbers_in(spelling: &str) -> Option<[u32; 4]> {
    let bare = spelling.strip_prefix('v').unwrap_or(spelling);
    let (release, suffix) = bare.split_once(['-', '+']).unwrap_or((bare, ""));
    let parts: Option<Vec<u32>> = release.split('.').map(|part| part.parse().ok()).collect();
    let build = suffix
        .split(|c: char| !c.is_ascii_digit())
        .find(|digits| !digits.is_empty())
        .map_or(Some(0), |digits| digits.parse().ok())?;
    match parts?[..] {
        [major, minor] => Some([major, minor, 0, build]),
        [major, minor, patch] => Some([major, minor, patch, build]),
        _ => None,
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(spelling: String) -> Result<Self, String> {
        spelling.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> String {
        version.spelling
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn versions_order_by_their_numbers() {
        for (older, newer) in [
            ("v1.33.0+3", "v1.33.0+10"),
            ("1.27.8-gke.900", "1.27.11-gke.100"),
            ("1.27.8-gke.200", "1.27.8-gke.1000"),
            ("1.9", "v1.10.0"),
        ] {
            let [older, newer] = [older, newer].map(|text| text.parse::<Version>().unwrap());
            assert!(newer.is_newer_than(&older), "{newer} after {older}");
        }
    }

    #[test]
    fn words_and_typos_are_not_versions() {
        for text in ["", "-", "latest", "1", "v.135.5+1", "1.2.3.4"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
