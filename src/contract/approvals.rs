use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::as_text;
use crate::domain::{self, Actor, Name, Reason};

/// For an urgent patch. It needs a `reason`, and nothing starts until a second person approves.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Override {
    /// The freezes to pass, by name. Any other still holds, as does one of these that is later made
    /// again or given another reason.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub freezes: Vec<Name>,
    /// Whether steps may start outside the maintenance windows.
    #[serde(default)]
    pub windows: bool,
}

/// The body may be left out.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"reason": "CHG-1042"}))]
pub struct DecisionRequest {
    /// Refuse unless this is the `plan_hash` of what is being decided on.
    pub plan_hash: Option<String>,
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Signature {
    pub by: Actor,
    pub at: DateTime<Utc>,
    pub reason: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Verdict {
    /// `approved` or `rejected`; from a gate, `pass` or `fail`.
    pub result: String,
    #[serde(flatten)]
    pub signature: Signature,
}

impl Verdict {
    pub(super) fn of_approver(verdict: domain::Verdict) -> Self {
        let result = if verdict.is_favourable { "approved" } else { "rejected" };
        Self { result: result.to_owned(), signature: verdict.signature.into() }
    }

    pub(super) fn of_gate(verdict: domain::Verdict) -> Self {
        let result = if verdict.is_favourable { "pass" } else { "fail" };
        Self { result: result.to_owned(), signature: verdict.signature.into() }
    }
}

impl From<domain::Signature> for Signature {
    fn from(domain::Signature { by, at, reason }: domain::Signature) -> Self {
        Self { by, at, reason: as_text(reason.as_ref()) }
    }
}

impl From<domain::Override> for Override {
    fn from(domain::Override { freezes, windows, .. }: domain::Override) -> Self {
        Self { freezes, windows }
    }
}
