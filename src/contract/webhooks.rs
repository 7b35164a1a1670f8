use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::FieldError;
use crate::domain::{self, DeliveryAttempt, DeliveryState, TypePattern};

const MAX_URL_LENGTH: usize = 2000;
const MAX_TYPES: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"url": "https://portal.example/hooks/kratchet", "types": ["upgrade.*", "rollout.failed"]}))]
pub struct PutWebhook {
    /// The URL to send events to. Its origin must be in `KRATCHET_ALLOWED_ORIGINS`.
    pub url: String,
    /// The event types to send, such as `upgrade.failed`, or `upgrade.*` for all upgrade events.
    /// The default is every type.
    #[schema(value_type = Option<Vec<String>>)]
    pub types: Option<Vec<TypePattern>>,
}

impl PutWebhook {
    pub fn into_parts(self) -> Result<(Url, Option<Vec<String>>), FieldError> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.as_str().len() <= MAX_URL_LENGTH
        };
        // The error does not quote the URL, because it may contain a password.
        let url = Url::parse(&self.url).ok().filter(is_plain).ok_or_else(|| {
            let detail = format!(
                "write the URL like https://host/path, with no user or password, in up to {MAX_URL_LENGTH} characters"
            );
            FieldError::at("/url", detail)
        })?;
        if self.types.as_ref().is_some_and(|types| !(1..=MAX_TYPES).contains(&types.len())) {
            let detail = format!(
                "give 1 to {MAX_TYPES} event types, or leave types out to receive all events"
            );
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
    /// The secret for verifying the signatures of deliveries. It is only returned when the webhook
    /// is created.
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
    /// The last 20 delivery attempts, oldest first.
    pub attempts: Vec<DeliveryAttempt>,
}

impl From<domain::Delivery> for Delivery {
    fn from(domain::Delivery { event, kind, state, due_at, attempts }: domain::Delivery) -> Self {
        Self { event: event.to_string(), r#type: kind, state, next_attempt_at: due_at, attempts }
    }
}
