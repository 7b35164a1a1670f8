//! Decisions that people put their names to.

use serde::{Deserialize, Serialize};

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
}

/// What a request says beside where it wants to go.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub not_before: Option<Time>,
    pub reason: Option<Reason>,
    pub overrides: Option<Override>,
}
