//! Approvals, overrides and the other terms of a request.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Actor, Name, Reason, Time};

/// Who made a decision, when, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub by: Actor,
    pub at: Time,
    pub reason: Option<Reason>,
}

/// An approval or a rejection. For a gate, a pass or a fail.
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

/// The freezes and maintenance windows that an urgent upgrade may ignore, once someone other than
/// the requester has approved it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Override {
    pub freezes: Vec<Name>,
    pub windows: bool,
    /// The freezes that had those names when the override was requested. The override does not
    /// apply to a later freeze with the same name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bound_to: Vec<FreezeIdentity>,
}

/// Identifies one particular freeze, because a name such as `incident` gets reused. Changing a
/// freeze's times or selector keeps its identity. Recreating it or changing its reason does not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FreezeIdentity {
    pub name: Name,
    pub id: Uuid,
    pub reason: Reason,
}

/// The parts of an upgrade request other than its target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub not_before: Option<Time>,
    pub reason: Option<Reason>,
    pub overrides: Option<Override>,
    /// Whether a check with the status `unknown` blocks the upgrade, as a failed check does.
    #[serde(default)]
    pub require_checks: bool,
}
