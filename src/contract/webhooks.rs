use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::FieldError;
use crate::domain::{self, DeliveryAttempt, DeliveryState, TypePattern};

const LONGEST_URL: usize = 2000;
const MOST_TYPES: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"url": "https://portal.example/hooks/kratchet", "types": ["upgrade.*", "rollout.failed"]}))]
pub struct PutWebhook {
    /// Its origin has to be in `KRATCHET_ALLOWED_ORIGINS`.
    pub url: String,
    /// Types of event, or `subject.*`. Without it, all.
    #[schema(value_type = Option<Vec<String>>)]
    pub types: Option<Vec<TypePattern>>,
}

impl PutWebhook {
    pub fn into_parts(self) -> Result<(Url, Option<Vec<String>>), FieldError> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.as_str().len() <= LONGEST_URL
        };
        // The input is not quoted, since it may hold a password.
        let url = Url::parse(&self.url).ok().filter(is_plain).ok_or_else(|| {
            let detail = format!(
                "write it like https://host/path, with no user, in up to {LONGEST_URL} characters"
            );
            FieldError::at("/url", detail)
        })?;
        if self.types.as_ref().is_some_and(|types| !(1..=MOST_TYPES).contains(&types.len())) {
            let detail = format!("give 1 to {MOST_TYPES} types, or leave it out for all");
            return Err(FieldError::at("/types", detail));
        }
        Ok((url, self.types.map(|types| types.iter().map(ToString::to_string).collect())))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Webhook {
    #[schema(example = "portal")]
    pub name: String,
    pub url: String,
    pub types: Option<Vec<String>>,
    /// Verifies signatures. Only the answer that creates it has this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

impl From<domain::Webhook> for Webhook {
    fn from(
        domain::Webhook { name, url, types, created_at, updated_at, .. }: domain::Webhook,
    ) -> Self {
        Self {
            name: name.to_string(),
            url: url.into(),
            types,
            secret: None,
            created_at,
            updated_at,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Delivery {
    /// The event's id, which is also the `webhook-id` header.
    pub event: String,
    pub r#type: String,
    pub state: DeliveryState,
    pub next_attempt_at: Option<DateTime<Utc>>,
    /// The last twenty, oldest first.
    pub attempts: Vec<DeliveryAttempt>,
}

impl From<domain::Delivery> for Delivery {
    fn from(domain::Delivery { event, kind, state, due_at, attempts }: domain::Delivery) -> Self {
        Self { event: event.to_string(), r#type: kind, state, next_attempt_at: due_at, attempts }
    }
}
