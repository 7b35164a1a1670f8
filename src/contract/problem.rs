use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Finding;

/// An error, as RFC 9457 describes one.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "type": "about:blank", "title": "Unprocessable Entity", "status": 422, "code": "invalid_request",
    "detail": "/version: \"1,34\" is not a version; write it like 1.34, 1.34.2 or v1.34.2+1",
    "request_id": "req_0199c82cc0007c3ab1f04c5d6e7f8a90",
    "errors": [{"pointer": "/version", "detail": "\"1,34\" is not a version; write it like 1.34, 1.34.2 or v1.34.2+1"}]
}))]
pub struct Problem {
    pub r#type: String,
    pub title: String,
    pub status: u16,
    /// Stable, and meant for programs. More codes may come.
    pub code: String,
    /// What went wrong and what to do, for people.
    pub detail: String,
    /// Also in the `X-Request-Id` header and in the service's logs.
    pub request_id: String,
    /// The input at fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<FieldError>,
    /// Every blocker of a plan that could not start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Finding>,
    /// The live upgrade, with `upgrade_in_progress`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade_id: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct FieldError {
    /// A JSON pointer into the body, or `/` and the name of a query parameter or header.
    pub pointer: String,
    pub detail: String,
}

impl FieldError {
    pub fn at(pointer: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), detail: detail.into() }
    }

    /// For input that is a part of a larger body.
    pub(super) fn under(self, prefix: &str) -> Self {
        Self::at(format!("{prefix}{}", self.pointer), self.detail)
    }
}
