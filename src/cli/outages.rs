//! Retries requests while the service is unreachable or overloaded, and tells the user.

use std::time::{Duration, Instant};

use backon::{ConstantBuilder, Retryable};
use reqwest::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    client::{ApiError, Client, is_outage},
    output::Page,
};

/// Long enough for a redeployment of the service or a database failover.
const OUTAGE_TIMEOUT: Duration = Duration::from_mins(10);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
const REMINDER_INTERVAL: Duration = Duration::from_secs(30);

/// Retries `request` while it fails with a temporary error, for up to `OUTAGE_TIMEOUT`.
/// Calls `notify` when the outage begins, when its cause changes, and every `REMINDER_INTERVAL`.
pub async fn through_outages<T, F: Future<Output = anyhow::Result<T>>>(
    request: impl FnMut() -> F,
    mut notify: impl FnMut(String),
) -> anyhow::Result<T> {
    let (began, mut timeouts) = (Instant::now(), 0);
    let mut last_notice: Option<(String, Instant)> = None;
    request
        .retry(ConstantBuilder::new().with_delay(RETRY_INTERVAL).without_max_times())
        .when(|error| {
            // A request that has timed out twice will probably time out again, and each attempt
            // uses up the vendor's quota.
            timeouts +=
                u32::from(ApiError::of(error).is_some_and(|it| it.code == "request_timeout"));
            is_outage(error) && timeouts < 2 && began.elapsed() < OUTAGE_TIMEOUT
        })
        .notify(|error, _| {
            let notice = match ApiError::of(error) {
                Some(_) => format!("The service returned a temporary error. Retrying: {error}"),
                None => format!("Waiting for the service to come back: {error}"),
            };
            let is_due = |(last, at): &(String, Instant)| {
                *last != notice || at.elapsed() >= REMINDER_INTERVAL
            };
            if last_notice.as_ref().is_none_or(is_due) {
                last_notice = Some((notice.clone(), Instant::now()));
                notify(notice);
            }
        })
        .await
}

/// Sends every attempt with the same `Idempotency-Key`, so that a retry after a lost response does
/// not create a second resource.
pub async fn create_through_outages<T: DeserializeOwned>(
    client: &Client,
    path: &str,
    body: &Value,
) -> anyhow::Result<T> {
    let key = uuid::Uuid::new_v4().to_string();
    let request = || client.request(Method::POST, path).header("idempotency-key", &key).json(body);
    through_outages(|| client.send(request()), |notice| Page::of([notice]).eprint()).await
}
