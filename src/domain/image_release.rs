//! The name of a node image release, as a person gives it in a version block.

use std::{fmt, str::FromStr};

use chrono::NaiveDate;

use super::{
    Minor, Version,
    text::{Invalid, as_text, quoted},
};

const LONGEST: usize = 128;

/// A release in one of the forms that a vendor reports for a pool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageRelease {
    name: String,
    family: Family,
    /// Orders the releases of a family by age, whatever their Kubernetes versions.
    age: Vec<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Family {
    /// Like `1.34.2-20260101`.
    AmazonLinux(Minor),
    /// Like `1.34-2026.01.01`.
    EksWindows(Minor),
    /// Like `1.47.0-6154605b`.
    Bottlerocket,
    /// Like `lt-0abc:7`, for a custom AMI.
    LaunchTemplate,
    /// Like `AKSUbuntu-2204gen2containerd-202604.13.0`, with the operating system that begins it. The
    /// last part alone has none, and stands for every image of that release.
    Aks(Option<String>),
}

impl ImageRelease {
    /// The only vendor that has releases of this form.
    pub fn vendor(&self) -> &'static str {
        if matches!(self.family, Family::Aks(_)) { "aks" } else { "eks" }
    }

    /// Whether a release that a vendor names is this one.
    pub fn is(&self, release: &str) -> bool {
        let name = match self.family {
            Family::Aks(None) => release.rsplit('-').next().unwrap_or(release),
            _ => release,
        };
        name.eq_ignore_ascii_case(&self.name)
    }

    /// Whether this may be the newest release that a pool on `current` gets on `minor`. What is not
    /// known of the pool rules nothing out.
    pub fn may_follow(&self, current: &Self, minor: Option<Minor>, changes_os: bool) -> bool {
        let is_related = match (&self.family, &current.family) {
            (Family::AmazonLinux(own), Family::AmazonLinux(_))
            | (Family::EksWindows(own), Family::EksWindows(_)) => minor.is_none_or(|it| it == *own),
            (Family::Bottlerocket, Family::Bottlerocket) => true,
            (Family::Aks(own), Family::Aks(os)) => own.is_none() || own == os || changes_os,
            _ => false,
        };
        is_related && self.age >= current.age
    }

    fn of_eks(name: &str) -> Option<(Family, Vec<u64>)> {
        if let Some((id, number)) = name.strip_prefix("lt-").and_then(|it| it.split_once(':')) {
            let is_id = !id.is_empty() && id.bytes().all(|it| it.is_ascii_alphanumeric());
            return Some((Family::LaunchTemplate, numbers(number, 1).filter(|_| is_id)?));
        }
        let (first, last) = name.split_once('-')?;
        let minor = first.parse::<Version>().ok()?.minor();
        if numbers(first, 2).is_some() {
            NaiveDate::parse_from_str(last, "%Y.%m.%d").ok()?;
            return Some((Family::EksWindows(minor), numbers(last, 3)?));
        }
        let version = numbers(first, 3).filter(|_| last.len() == 8)?;
        // A commit that looks this much like a date is far rarer than a mistyped date.
        if last.starts_with("20") && last.bytes().all(|it| it.is_ascii_digit()) {
            NaiveDate::parse_from_str(last, "%Y%m%d").ok()?;
            return Some((Family::AmazonLinux(minor), numbers(last, 1)?));
        }
        last.bytes().all(|it| it.is_ascii_hexdigit()).then_some((Family::Bottlerocket, version))
    }

    fn of_aks(name: &str) -> Option<(Family, Vec<u64>)> {
        let Some((image, release)) = name.rsplit_once('-') else {
            // No Kubernetes version begins with a number as large as a year or a Windows build.
            return Some((Family::Aks(None), numbers(name, 3).filter(|it| it[0] >= 2000)?));
        };
        let (os, _) = image.strip_prefix("aks")?.split_once('-')?;
        Some((Family::Aks(Some(os.to_owned())), numbers(release, 3)?))
    }
}

/// Exactly `count` numbers, separated by dots.
fn numbers(text: &str, count: usize) -> Option<Vec<u64>> {
    let all: Vec<u64> = text.split('.').map(|it| it.parse().ok()).collect::<Option<_>>()?;
    (all.len() == count).then_some(all)
}

impl FromStr for ImageRelease {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        let given = input.trim().trim_start_matches(['v', 'V']);
        let lower = given.to_ascii_lowercase();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-:".contains(c);
        let parsed = (given.len() <= LONGEST && given.chars().all(is_plain))
            .then(|| Self::of_eks(&lower).or_else(|| Self::of_aks(&lower)));
        let Some((family, age)) = parsed.flatten() else {
            return Err(Invalid(format!(
                "{} is not an image release; copy a pool's image_release, such as 1.34.2-20260101, 1.47.0-6154605b or lt-0abc:7 on EKS, or AKSUbuntu-2204gen2containerd-202604.13.0 on AKS. On other vendors the image comes with the version, so block that",
                quoted(input)
            )));
        };
        // AKS writes its names in mixed case.
        let name = if matches!(family, Family::Aks(_)) { given.to_owned() } else { lower };
        Ok(Self { name, family, age })
    }
}

impl fmt::Display for ImageRelease {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

as_text!(ImageRelease, "an image release, as text");

#[cfg(test)]
mod tests {
    use super::*;

    const UBUNTU: &str = "AKSUbuntu-2204gen2containerd-202604.13.0";

    fn release(name: &str) -> ImageRelease {
        name.parse().unwrap()
    }

    #[test]
    fn a_release_is_recognised_as_people_type_it_and_nothing_else_is() {
        for (typed, shown) in [
            (" v1.36.9-20261228\r\n", "1.36.9-20261228"),
            ("1.34-2026.01.01", "1.34-2026.01.01"),
            ("1.47.0-6154605B", "1.47.0-6154605b"),
            ("LT-0abc:7", "lt-0abc:7"),
            (&UBUNTU.to_lowercase(), UBUNTU),
            ("202604.13.0", UBUNTU),
            (
                "AKSWindows-2022-containerd-20348.3207.250214",
                "AKSWindows-2022-containerd-20348.3207.250214",
            ),
        ] {
            assert!(release(typed).is(shown), "{typed}");
        }
        for other in [
            "latest",
            "Ubuntu",
            "AL2023_x86_64_STANDARD",
            "ami-0123456789abcdef0",
            "1.47.0",
            "1.28.9-2",
            "1.34.2-gke.700",
            "1.36.9-2026122",
            "1.34-2026.13.01",
            "AKSUbuntu-2204gen2containerd",
            "lt-0abc:",
        ] {
            assert!(other.parse::<ImageRelease>().is_err(), "{other}");
        }
    }

    #[test]
    fn only_a_release_of_the_same_family_that_is_not_older_may_follow() {
        for (blocked, current, may_follow) in [
            ("1.34.2-20260301", "1.33.9-20260201", true),
            ("1.34.2-20260101", "1.33.9-20260201", false),
            ("1.35.0-20260301", "1.33.9-20260201", false),
            ("1.34.2-20260301", "1.47.0-6154605b", false),
            ("1.47.0-6154605b", "1.47.0-6154605b", true),
            ("1.9.0-6154605b", "1.47.0-6154605b", false),
            ("AKSUbuntu-2404gen2containerd-202605.02.0", UBUNTU, true),
            ("AKSAzureLinux-V3gen2-202605.02.0", UBUNTU, false),
            ("202605.02.0", UBUNTU, true),
            ("202603.30.0", UBUNTU, false),
        ] {
            let found = release(blocked).may_follow(&release(current), Some(Minor::v1(34)), false);
            assert_eq!(found, may_follow, "{blocked} after {current}");
        }
    }
}
