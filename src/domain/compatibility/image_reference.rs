//! A container image's reference, reduced to what identifies an add-on.

use std::str::FromStr;

use serde::Deserialize;

use crate::domain::text::{Invalid, quoted};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ImageReference {
    /// The repository, split at its slashes and in lower case. The first part may be a host.
    pub path: Vec<String>,
    pub tag: Option<String>,
}

impl ImageReference {
    /// Never fails, because the API server accepts any text as an image.
    pub fn of(reference: &str) -> Self {
        let reference = reference.trim().to_ascii_lowercase();
        let without_digest = reference.split('@').next().unwrap_or_default();
        let mut path: Vec<_> = without_digest.split('/').map(str::to_owned).collect();
        // Only a colon in the last part begins a tag. One before that is a registry's port.
        let last = path.pop().unwrap_or_default();
        let (name, tag) = last.split_once(':').unwrap_or((&last, ""));
        path.push(name.to_owned());
        Self { path, tag: Some(tag.to_owned()).filter(|it| !it.is_empty()) }
    }

    pub fn tag_contains(&self, fragment: &str) -> bool {
        self.tag.as_ref().is_some_and(|tag| tag.contains(fragment))
    }
}

/// The end of an add-on's repository, such as `calico/node`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Repository(Vec<String>);

impl Repository {
    /// Whether `image` has all of these parts at its end. A mirror may put anything before them, and
    /// may join them with dashes.
    pub fn is_end_of(&self, image: &ImageReference) -> bool {
        let flattened = self.0.join("-");
        let is_flattened = |last: &String| {
            last.strip_suffix(&flattened).is_some_and(|it| it.is_empty() || it.ends_with('-'))
        };
        image.path.ends_with(&self.0)
            || (self.0.len() > 1 && image.path.last().is_some_and(is_flattened))
    }

    /// Whether `image` has the last of these parts, which is all that some mirrors keep.
    pub fn has_name_of(&self, image: &ImageReference) -> bool {
        self.0.last() == image.path.last()
    }
}

impl FromStr for Repository {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        let parts: Vec<_> =
            input.trim().to_ascii_lowercase().split('/').map(str::to_owned).collect();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if parts.iter().all(|part| !part.is_empty() && part.chars().all(is_plain)) {
            return Ok(Self(parts));
        }
        Err(Invalid(format!(
            "{} is not the end of a repository; write it like calico/node, with no tag or port",
            quoted(input)
        )))
    }
}

impl TryFrom<String> for Repository {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}
