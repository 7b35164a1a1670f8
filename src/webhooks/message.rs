//! Builds, signs and sends one request in the Standard Webhooks format.

use std::time::Duration;

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::{
    app::Destination,
    contract,
    domain::{DeliveryAttempt, Event},
    outbound::{Clients, why_unanswered},
};

pub const TIMEOUT: Duration = Duration::from_secs(15);

/// The response body is never read, so a receiver cannot use it to fill memory or to write into the
/// delivery log.
pub async fn send(clients: &Clients, to: &Destination, event: Event) -> DeliveryAttempt {
    let (id, at) = (event.id.to_string(), Utc::now());
    let body = body(event);
    let key = hmac::Key::new(hmac::HMAC_SHA256, to.secret.expose_secret());
    let signature = hmac::sign(&key, format!("{id}.{}.{body}", at.timestamp()).as_bytes());
    let request = (clients.for_url(&to.url).post(to.url.clone()))
        .timeout(TIMEOUT)
        .header("content-type", "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", at.timestamp())
        .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
        .body(body);
    let answer = request.send().await.map(|response| response.status());
    let error = match &answer {
        Ok(status) if status.is_success() => None,
        Ok(status) if status.is_redirection() => Some("redirects are not followed".to_owned()),
        Ok(status) => Some(format!("the receiver answered {status}")),
        Err(error) => Some(why_unanswered(error).to_owned()),
    };
    DeliveryAttempt { at, status: answer.ok().map(|it| it.as_u16()), error }
}

/// The event as the API returns it, plus `timestamp`, which is the Standard Webhooks name for `at`.
fn body(event: Event) -> String {
    let mut body = json!(contract::Event::from(event));
    body["timestamp"] = body["at"].clone();
    body.to_string()
}
