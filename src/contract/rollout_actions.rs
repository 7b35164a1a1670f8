use std::collections::BTreeMap;

use serde::Deserialize;
use utoipa::ToSchema;

use super::{FieldError, ensure_waivable};
use crate::domain::{CheckCode, Name, Reason, text::as_keyword};

/// The request body is optional.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({}))]
pub struct ResumeRollout {
    /// A new failure budget. It applies to the stage that has exceeded its budget or, if none has,
    /// to the stage in which the rollout is paused. It must be at least the number of failures that
    /// the stage already has.
    pub max_failures: Option<u32>,
    /// Use this after `image_changed`, to let every member take the new image releases that some
    /// members have stopped for. It needs a `reason`, and withdraws the approvals of the stages
    /// that still have work to do.
    #[serde(default)]
    pub accept_images: bool,
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
}

impl ResumeRollout {
    pub fn ensure_valid(&self) -> Result<(), FieldError> {
        if self.accept_images && self.reason.is_none() {
            return Err(FieldError::at("/reason", "accepting images needs a reason"));
        }
        Ok(())
    }
}

/// The request body is optional.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({}))]
pub struct RetryRollout {
    /// Why the rollout is retried. It is recorded in the event log.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
    /// The codes of the checks to waive, keyed by the name of a member that is retried. This needs
    /// a `reason`.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Vec<String>>)]
    pub waive: BTreeMap<Name, Vec<CheckCode>>,
}

impl RetryRollout {
    pub fn ensure_valid(&self) -> Result<(), FieldError> {
        if !self.waive.is_empty() && self.reason.is_none() {
            return Err(FieldError::at("/reason", "a waiver needs a reason"));
        }
        (self.waive.iter())
            .try_for_each(|(cluster, checks)| ensure_waivable(checks, &format!("/waive/{cluster}")))
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"result": "pass", "reason": ""}))]
pub struct VerdictRequest {
    pub result: GateResult,
    /// Shown in the rollout's report. For example, a link to the test run.
    #[schema(value_type = Option<String>)]
    pub reason: Option<Reason>,
}

#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum GateResult {
    Pass,
    Fail,
}

as_keyword!(GateResult);
