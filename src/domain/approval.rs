//! Decisions that people put their names to.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Actor, Name, Reason, Time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub by: Actor,
    pub at: Time,
    pub reason: Option<Reason>,
}

/// An approval or a rejection; for a gate, a pass or a fail.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub is_favourable: bool,
    pub signature: Signature,
}

impl Verdict {
    pub fn allows(verdict: &Option<Self>) -> bool {
        verdict.as_ref().is_some_and(|it| it.is_favourable)
    }
}

/// The guards that an urgent upgrade may pass, once a second person has approved it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub freezes: Vec<Name>,
    pub windows: bool,
    /// The freezes that had those names when it was asked for. It passes no other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bound_to: Vec<FreezeIdentity>,
}

/// A name such as `incident` is used again and again. A freeze stays the same one through a change
/// of its times or its selector, and is another once it is made again or given another reason.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FreezeIdentity {
    pub name: Name,
    pub id: Uuid,
    pub reason: Reason,
}

/// What a request says beside where it wants to go.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub not_before: Option<Time>,
    pub reason: Option<Reason>,
    pub overrides: Option<Override>,
    /// Whether a check that is `unknown` blocks like one that fails.
    #[serde(default)]
    pub require_checks: bool,
}
