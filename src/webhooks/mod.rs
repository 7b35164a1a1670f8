//! Sends the queued webhook deliveries (the outbox). Each event is sent at least once, and the
//! order is not guaranteed.

mod message;

use std::{collections::HashMap, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::{
    app::{self, App, Destination},
    domain::DeliveryAttempt,
    outbound::Clients,
    store::{self, deliveries::Claim},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The limit applies to each webhook on each replica, so that a receiver that hangs delays only its
/// own events.
const MAX_IN_FLIGHT: usize = 8;
const LEASE: Duration = message::TIMEOUT.saturating_mul(2);

/// The delay before the next attempt, after `tries` failed ones. `None` when the retries are used
/// up, which takes about a day.
fn retry_in(tries: i32) -> Option<Duration> {
    let mut pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_secs(5))
        .with_factor(4.0)
        .with_max_delay(Duration::from_hours(6))
        .with_max_times(10)
        .build();
    pauses.nth(usize::try_from(tries - 1).ok()?)
}

#[derive(Clone)]
pub struct WebhookSender {
    pub app: Arc<App>,
    pub clients: Clients,
}

impl WebhookSender {
    /// Runs until shutdown begins and the attempts in flight have been recorded.
    pub async fn run(self) {
        let (mut tasks, mut busy) = (JoinSet::new(), HashMap::new());
        let poll = async || {
            tokio::time::sleep(POLL_INTERVAL).await;
            // Errors are ignored: the database health probe reports outages, and this polls again.
            store::deliveries::webhooks_with_work(&self.app.db).await.unwrap_or_default()
        };
        while let Some(webhooks) = self.app.stopping.run_until_cancelled(poll()).await {
            while tasks.try_join_next().is_some() {}
            busy.retain(|_, task: &mut tokio::task::AbortHandle| !task.is_finished());
            for webhook in webhooks {
                busy.entry(webhook).or_insert_with(|| tasks.spawn(self.clone().send_due(webhook)));
            }
        }
        while tasks.join_next().await.is_some() {}
    }

    /// Sends one webhook's due deliveries until none is left. A new one starts as soon as any
    /// attempt ends, so that one slow response does not delay other events.
    async fn send_due(self, webhook: Uuid) {
        let mut sending = JoinSet::new();
        loop {
            if let Err(error) = self.start_attempts(webhook, &mut sending).await {
                tracing::warn!(%error, "cannot read a webhook's pending deliveries");
            }
            match tokio::time::timeout(POLL_INTERVAL, sending.join_next()).await {
                Ok(None) => return,
                Ok(Some(Ok(Err(error)))) => {
                    tracing::warn!(%error, "cannot record a webhook delivery attempt")
                }
                _ => {}
            }
        }
    }

    /// Claims and starts as many due deliveries as `MAX_IN_FLIGHT` allows.
    async fn start_attempts(
        &self,
        webhook: Uuid,
        sending: &mut JoinSet<sqlx::Result<()>>,
    ) -> sqlx::Result<()> {
        let (db, free) = (&self.app.db, MAX_IN_FLIGHT - sending.len());
        if free == 0 || self.app.stopping.is_cancelled() {
            return Ok(());
        }
        let Some(stored) = store::webhooks::by_id(db, webhook).await? else { return Ok(()) };
        let destination = Arc::new(app::webhooks::destination(&self.app, stored));
        for claim in store::deliveries::claim(db, webhook, free as i64, LEASE).await? {
            let (sender, destination) = (self.clone(), destination.clone());
            sending.spawn(async move { sender.attempt(&claim, &destination).await });
        }
        Ok(())
    }

    async fn attempt(
        &self,
        claim: &Claim,
        destination: &Result<Destination, String>,
    ) -> sqlx::Result<()> {
        let db = &self.app.db;
        let Some(event) = store::events::find(db, claim.event).await? else { return Ok(()) };
        let attempt = match destination {
            Ok(destination) => message::send(&self.clients, destination, event).await,
            Err(why) => {
                DeliveryAttempt { at: chrono::Utc::now(), status: None, error: Some(why.clone()) }
            }
        };
        let retry_in = attempt.error.as_ref().and_then(|_| retry_in(claim.tries));
        store::deliveries::record_attempt(db, claim, &attempt, retry_in).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_begin_within_ten_seconds_and_end_after_a_day() {
        let pauses: Vec<_> = (1..).map_while(retry_in).map(|it| it.as_secs()).collect();
        assert_eq!(pauses, [5, 20, 80, 320, 1280, 5120, 20480, 21600, 21600, 21600]);
    }
}
