//! Empties the outbox. Every event reaches its webhooks at least once, in no promised order.

mod message;

use std::{collections::HashMap, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::{
    app::{App, Destination},
    domain::DeliveryAttempt,
    outbound::Clients,
    store::{self, deliveries::Claim},
};

const LOOK: Duration = Duration::from_millis(500);
/// For each webhook on each replica, so that a receiver that hangs holds up only its own events.
const AT_ONCE: usize = 8;
const LEASE: Duration = message::TIMEOUT.saturating_mul(2);

/// After this many tries; `None` once they are used up, which takes about a day.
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
pub struct Courier {
    pub app: Arc<App>,
    pub clients: Clients,
}

impl Courier {
    /// Runs until the app is stopping and the attempts under way are logged.
    pub async fn run(self) {
        let (mut rounds, mut busy) = (JoinSet::new(), HashMap::new());
        let look = async || {
            tokio::time::sleep(LOOK).await;
            // An outage is reported elsewhere, and the next look may do better.
            store::deliveries::webhooks_with_work(&self.app.db).await.unwrap_or_default()
        };
        while let Some(webhooks) = self.app.stopping.run_until_cancelled(look()).await {
            while rounds.try_join_next().is_some() {}
            busy.retain(|_, round: &mut tokio::task::AbortHandle| !round.is_finished());
            for webhook in webhooks {
                busy.entry(webhook).or_insert_with(|| rounds.spawn(self.clone().serve(webhook)));
            }
        }
        while rounds.join_next().await.is_some() {}
    }

    /// Fills each place as it comes free, so that one slow answer holds up no other event's retry.
    async fn serve(self, webhook: Uuid) {
        let mut sending = JoinSet::new();
        loop {
            if let Err(error) = self.fill(webhook, &mut sending).await {
                tracing::warn!(%error, "cannot read a webhook's outbox");
            }
            match tokio::time::timeout(LOOK, sending.join_next()).await {
                Ok(None) => return,
                Ok(Some(Ok(Err(error)))) => tracing::warn!(%error, "cannot log a delivery"),
                _ => {}
            }
        }
    }

    async fn fill(
        &self,
        webhook: Uuid,
        sending: &mut JoinSet<sqlx::Result<()>>,
    ) -> sqlx::Result<()> {
        let (db, free) = (&self.app.db, AT_ONCE - sending.len());
        if free == 0 || self.app.stopping.is_cancelled() {
            return Ok(());
        }
        let Some(stored) = store::webhooks::by_id(db, webhook).await? else { return Ok(()) };
        let destination = Arc::new(self.app.destination(stored));
        for claim in store::deliveries::claim(db, webhook, free as i64, LEASE).await? {
            let (courier, destination) = (self.clone(), destination.clone());
            sending.spawn(async move { courier.attempt(&claim, &destination).await });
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
        store::deliveries::settle(db, claim, &attempt, retry_in).await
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
