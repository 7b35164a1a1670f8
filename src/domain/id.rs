//! Names and ids.

use std::{fmt, str::FromStr};

use uuid::Uuid;

use super::text::{Invalid, as_text, quoted};

/// The name of an account, a cluster, a token or a rule. It is lower case and safe in a URL.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Turns `text` into a valid name, with a suffix of 8 hex digits that is a hash of
    /// `hash_input`.
    pub fn with_hash_suffix(text: &str, hash_input: &str) -> Self {
        let hash = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, hash_input.as_bytes());
        Self::from_any(text, &hex::encode(&hash.as_ref()[..4]))
    }

    /// Turns `text` into a valid name that ends in `suffix`, shortening it if needed. `text` must
    /// start with a letter or a digit.
    pub fn from_any(text: &str, suffix: &str) -> Self {
        let is_separator = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '.');
        let mut name =
            text.split(is_separator).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        name.truncate(LONGEST_NAME - suffix.len() - 1);
        let name = format!("{}-{suffix}", name.trim_end_matches(['-', '_', '.']));
        Self(name.trim_end_matches('-').to_ascii_lowercase())
    }
}

/// Whether `text` is letters and digits with `-`, `_` and `.` between them, as in Kubernetes
/// labels.
pub(super) fn is_word(text: &str, longest: usize) -> bool {
    let inner = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let outer = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(outer)
        && text.ends_with(outer)
        && text.chars().all(inner)
}

pub(super) const LONGEST_NAME: usize = 128;

impl FromStr for Name {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        let name = input.trim().to_ascii_lowercase();
        if !is_word(&name, LONGEST_NAME) {
            return Err(Invalid(format!(
                "{} is not a name; use up to {LONGEST_NAME} letters and digits, with '-', '_' or '.' between them",
                quoted(input)
            )));
        }
        Ok(Self(name))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

as_text!(Name, "a name, as text");

/// Identifies one registration of a cluster. A forgotten cluster's name can be reused, but its id
/// never is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterId(pub Uuid);

/// `upg_` and a UUID. Ids sort by creation time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UpgradeId(pub Uuid);

/// `rol_` and a UUID. Ids sort by creation time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RolloutId(pub Uuid);

/// `rpl_` and a UUID. It identifies a stored rollout plan.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PlanId(pub Uuid);

/// `evt_` and the event's position in the event log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EventId(pub i64);

fn after_prefix<T: FromStr>(prefix: &str, input: &str) -> Result<T, Invalid> {
    let id = input.trim().to_ascii_lowercase();
    let parsed = id.strip_prefix(prefix).and_then(|rest| rest.parse().ok());
    parsed.ok_or_else(|| Invalid(format!("{} is not an id like {prefix}...", quoted(input))))
}

impl FromStr for UpgradeId {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        after_prefix("upg_", input).map(Self)
    }
}

impl fmt::Display for UpgradeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "upg_{}", self.0.simple())
    }
}

impl FromStr for RolloutId {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        after_prefix("rol_", input).map(Self)
    }
}

impl fmt::Display for RolloutId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rol_{}", self.0.simple())
    }
}

impl FromStr for PlanId {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        after_prefix("rpl_", input).map(Self)
    }
}

impl fmt::Display for PlanId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rpl_{}", self.0.simple())
    }
}

impl FromStr for EventId {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        after_prefix("evt_", input).map(Self)
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "evt_{:012}", self.0)
    }
}

as_text!(UpgradeId, "an upgrade's id");
as_text!(RolloutId, "a rollout's id");
as_text!(PlanId, "a rollout plan's id");
as_text!(EventId, "an event's id");
