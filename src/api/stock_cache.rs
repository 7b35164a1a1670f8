//! The counts in `/metrics` scan every upgrade, and anyone may scrape. So scrapes share one reading.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::Mutex;

use crate::{app::App, telemetry::metrics::Stock};

/// A reading is kept for this many times as long as it took, so that counting uses a twentieth of
/// one connection at most.
const KEPT_FACTOR: u32 = 20;
const SHORTEST_KEPT: Duration = Duration::from_secs(1);
const LONGEST_KEPT: Duration = Duration::from_mins(1);
/// Half of Prometheus's default `scrape_timeout`.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct StockCache(Arc<Mutex<Option<Reading>>>);

struct Reading {
    /// `None` if it failed.
    stock: Option<Stock>,
    ended_at: Instant,
    kept_for: Duration,
}

impl StockCache {
    /// `None` if the database cannot be counted in time. An old count would look like a true one.
    pub async fn get(&self, app: Arc<App>) -> Option<Stock> {
        let shared = async {
            let mut last = self.0.clone().lock_owned().await;
            // In a task, so that a scraper that hangs up cannot make the next one count again.
            let current = tokio::spawn(async move {
                if last.as_ref().is_none_or(|it| it.ended_at.elapsed() > it.kept_for) {
                    *last = Some(Reading::take(&app).await);
                }
                last.as_ref().and_then(Reading::as_of_now)
            });
            current.await.ok().flatten()
        };
        tokio::time::timeout(LONGEST_WAIT, shared).await.ok().flatten()
    }
}

impl Reading {
    async fn take(app: &App) -> Self {
        let began = Instant::now();
        let stock = app.take_stock().await;
        let stock = stock.inspect_err(|error| tracing::warn!(%error, "cannot count for /metrics"));
        let kept_for = match stock {
            Ok(_) => (began.elapsed() * KEPT_FACTOR).clamp(SHORTEST_KEPT, LONGEST_KEPT),
            Err(_) => SHORTEST_KEPT,
        };
        Self { stock: stock.ok(), ended_at: Instant::now(), kept_for }
    }

    /// The job that had waited longest has gone on waiting, for all that this reading knows.
    fn as_of_now(&self) -> Option<Stock> {
        let mut stock = self.stock.clone()?;
        if !stock.longest_overdue.is_zero() {
            stock.longest_overdue += self.ended_at.elapsed();
        }
        Some(stock)
    }
}
