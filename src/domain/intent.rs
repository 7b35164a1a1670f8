//! The record of one write, committed before that write is sent.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Generation, Observation, Step, Time, VendorError, VendorWords};

#[derive(Debug, Clone, PartialEq)]
pub struct Intent {
    pub id: Uuid,
    /// For vendors that de-duplicate by a client token. A resend has the same one.
    pub token: Uuid,
    pub step: Step,
    pub before: Observation,
    /// The adapter's notes from the survey that this write was planned on.
    pub memo: serde_json::Value,
    pub created_at: Time,
    /// Recorded only by the worker that sent the write.
    pub answer: Option<Answer>,
    pub answered_at: Option<Time>,
    /// Work found at the vendor, and taken for this write's, when no answer came.
    pub adopted: Option<Receipt>,
    /// Since when the vendor has been saying that the work is over.
    pub finished_since: Option<Time>,
    /// The resource's generation when its nodes contradicted the vendor, until they agree.
    pub disputed: Option<Generation>,
    pub settlement: Option<Settlement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Accepted(Receipt),
    Error(VendorError),
}

/// The vendor's handle on accepted work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// An id that users may see.
    pub operation: Option<String>,
    /// Where to ask about the work. It may be signed, so users never see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Set if the answer itself told how the work ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ending: Option<Ending>,
}

impl Receipt {
    pub fn of(operation: String) -> Self {
        Self { operation: Some(operation), ..Self::default() }
    }

    pub fn ended(ending: Ending) -> Self {
        Self { ending: Some(ending), ..Self::default() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The vendor found nothing to change.
    NothingToDo(VendorWords),
    /// It did something other than what was asked.
    Mishap(VendorWords),
}

/// How an intent ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Settlement {
    Succeeded,
    /// The vendor took the work, and it did not end well.
    Failed,
    /// The vendor said no, or the write never left.
    Declined,
    /// No answer came, and the vendor has shown that nothing came of it.
    NotApplied,
    /// A person stopped waiting for it.
    Abandoned,
}

impl Intent {
    /// When the write was last known to be on its way.
    pub fn sent_at(&self) -> Time {
        self.answered_at.unwrap_or(self.created_at)
    }
}
