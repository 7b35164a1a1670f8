//! Caches the database gauges of `/metrics`. Computing them scans every upgrade, and scraping needs
//! no token, so scrapes share one reading.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::Mutex;

use crate::{
    app::{self, App},
    telemetry::metrics::DatabaseGauges,
};

/// A reading is cached for this many times as long as it took, so that computing the gauges keeps
/// one connection busy for at most a twentieth of the time.
const MAX_AGE_FACTOR: u32 = 20;
const SHORTEST_MAX_AGE: Duration = Duration::from_secs(1);
const LONGEST_MAX_AGE: Duration = Duration::from_mins(1);
/// Half of Prometheus's default `scrape_timeout`.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct GaugeCache(Arc<Mutex<Option<Reading>>>);

struct Reading {
    /// `None` if the queries failed.
    gauges: Option<DatabaseGauges>,
    ended_at: Instant,
    max_age: Duration,
}

impl GaugeCache {
    /// Returns `None` if the gauges cannot be read in time. An expired reading is not returned
    /// instead, because the scraper would take it for a current one.
    pub async fn get(&self, app: Arc<App>) -> Option<DatabaseGauges> {
        let shared = async {
            let mut last = self.0.clone().lock_owned().await;
            // Read in a separate task, so that the result is cached even if this scraper
            // disconnects. Otherwise the next scrape would run the queries again.
            let current = tokio::spawn(async move {
                if last.as_ref().is_none_or(|it| it.ended_at.elapsed() > it.max_age) {
                    *last = Some(Reading::take(&app).await);
                }
                last.as_ref().and_then(Reading::as_of_now)
            });
            current.await.ok().flatten()
        };
        tokio::time::timeout(READ_TIMEOUT, shared).await.ok().flatten()
    }
}

impl Reading {
    async fn take(app: &App) -> Self {
        let began = Instant::now();
        let gauges = app::inventory::database_gauges(app).await;
        let gauges = gauges.inspect_err(
            |error| tracing::warn!(%error, "cannot read the database gauges for /metrics"),
        );
        let max_age = match gauges {
            Ok(_) => (began.elapsed() * MAX_AGE_FACTOR).clamp(SHORTEST_MAX_AGE, LONGEST_MAX_AGE),
            Err(_) => SHORTEST_MAX_AGE,
        };
        Self { gauges: gauges.ok(), ended_at: Instant::now(), max_age }
    }

    /// The cached gauges, with the reading's age added to the wait of the most overdue job. As far
    /// as this reading can tell, that job is still waiting.
    fn as_of_now(&self) -> Option<DatabaseGauges> {
        let mut gauges = self.gauges.clone()?;
        if !gauges.longest_overdue.is_zero() {
            gauges.longest_overdue += self.ended_at.elapsed();
        }
        Some(gauges)
    }
}
