//! An add-on's own version.

use std::{fmt, str::FromStr};

use crate::domain::text::{Invalid, as_text, quoted};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct AddonVersion {
    major: u64,
    minor: u64,
    patch: u64,
}

impl AddonVersion {
    /// Reads the numbers that begin an image's tag. What follows them, as in `1.24.0-distroless` or
    /// `v0.8.0-eksbuild.3`, names a build and not a pre-release, so it is ignored.
    pub fn in_tag(tag: &str) -> Option<Self> {
        let bare = tag.trim().trim_start_matches(['v', 'V']);
        let numbers = bare.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        numbers
            .splitn(4, '.')
            .take(3)
            .collect::<Vec<_>>()
            .join(".")
            .trim_end_matches('.')
            .parse()
            .ok()
    }

    pub fn has_minor_of(self, other: Self) -> bool {
        (self.major, self.minor) == (other.major, other.minor)
    }

    /// As a release's name, without a patch of 0.
    pub fn as_release(self) -> String {
        self.to_string().strip_suffix(".0").map_or_else(|| self.to_string(), str::to_owned)
    }
}

/// A version with no patch is read as its first patch, which has the narrowest range.
impl FromStr for AddonVersion {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        let parts = input.trim().trim_start_matches(['v', 'V']).splitn(4, '.');
        match parts.map(|it| it.parse().ok()).collect::<Option<Vec<u64>>>().as_deref() {
            Some(&[major, minor]) => Ok(Self { major, minor, patch: 0 }),
            Some(&[major, minor, patch]) => Ok(Self { major, minor, patch }),
            _ => Err(Invalid(format!(
                "{} is not a release; write it like 1.6 or 1.6.6",
                quoted(input)
            ))),
        }
    }
}

impl fmt::Display for AddonVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

as_text!(AddonVersion, "a release, such as 1.6 or 1.6.6");
