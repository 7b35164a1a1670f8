//! Asking again while the service is away or overloaded, and saying so.

use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    client::{Client, Refusal, is_outage},
    output::Page,
};

/// This outlasts a deployment or a database's failover.
const LONGEST_OUTAGE: Duration = Duration::from_mins(10);
const BETWEEN_TRIES: Duration = Duration::from_secs(1);
const BETWEEN_REMINDERS: Duration = Duration::from_secs(30);

/// Gives notice when the trouble begins, whenever its cause changes, and now and then while it lasts.
pub async fn through_outages<T, F: Future<Output = anyhow::Result<T>>>(
    ask: impl FnMut() -> F,
    mut give_notice: impl FnMut(String),
) -> anyhow::Result<T> {
    let (began, mut timeouts) = (Instant::now(), 0);
    let mut last_notice: Option<(String, Instant)> = None;
    ask.retry(ConstantBuilder::new().with_delay(BETWEEN_TRIES).without_max_times())
        .when(|error| {
            // A request that took too long twice will do so again, at the same cost in quota.
            timeouts +=
                u32::from(Refusal::of(error).is_some_and(|it| it.code == "request_timeout"));
            is_outage(error) && timeouts < 2 && began.elapsed() < LONGEST_OUTAGE
        })
        .notify(|error, _| {
            let notice = match Refusal::of(error) {
                Some(_) => format!("The service refused, and is being asked again: {error}"),
                None => format!("Waiting for the service to come back: {error}"),
            };
            let is_due = |(last, at): &(String, Instant)| {
                *last != notice || at.elapsed() >= BETWEEN_REMINDERS
            };
            if last_notice.as_ref().is_none_or(is_due) {
                last_notice = Some((notice.clone(), Instant::now()));
                give_notice(notice);
            }
        })
        .await
}

/// Under one `Idempotency-Key`, so that a request whose answer was lost can be sent again.
pub async fn create_through_outages<T: DeserializeOwned>(
    client: &Client,
    path: &str,
    body: &Value,
) -> anyhow::Result<T> {
    let key = uuid::Uuid::new_v4().to_string();
    let request = || client.request(Method::POST, path).header("idempotency-key", &key).json(body);
    through_outages(|| client.send(request()), |notice| Page::of([notice]).eprint()).await
}
