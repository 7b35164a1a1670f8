//! Requests that hold their answer back for a while.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use tokio::time::{Instant, sleep, timeout_at};
use uuid::Uuid;

use super::{App, Error, Result};
use crate::{domain::Time, store};

/// How often a waiting reader looks again, in case a notification was lost.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

impl App {
    /// Reads until the subject has ended or needs a person, and for `patience` at most.
    pub(super) async fn until_at_rest<T, F: Future<Output = Result<T>>>(
        &self,
        id: Uuid,
        patience: Duration,
        read: impl Fn() -> F,
        is_at_rest: fn(&T) -> bool,
    ) -> Result<T> {
        let deadline = Instant::now() + patience;
        let mut at_rest = self.signals.is_at_rest.subscribe();
        loop {
            let subject = read().await?;
            let now = Instant::now();
            if is_at_rest(&subject) || now >= deadline || self.stopping.is_cancelled() {
                return Ok(subject);
            }
            let announced = async { while at_rest.recv().await.is_ok_and(|other| other != id) {} };
            let _ = timeout_at(deadline.min(now + LOOK_AGAIN), announced).await;
        }
    }

    /// A write that was committed just before a pause or a freeze is sent a moment later. Waiting
    /// for it, a second at most, keeps it from reaching the vendor after the acknowledgement.
    pub(super) async fn let_writes_leave(&self, committed_by: Time) {
        let sent = async {
            // A query that fails does not show that the writes have left.
            while store::intents::is_leaving(&self.db, committed_by).await.unwrap_or(true) {
                sleep(Duration::from_millis(10)).await;
            }
        };
        until(Instant::now() + Duration::from_secs(1), sent).await;
    }
}

/// Tries again for as long as a rate limit is all that is in the way.
pub(super) async fn through_throttling<T, F: Future<Output = Result<T>>>(
    work: impl FnMut() -> F,
) -> Result<T> {
    work.retry(ConstantBuilder::new().with_jitter().without_max_times())
        .when(Error::is_throttled)
        .adjust(|error, delay| {
            delay.map(|delay| error.retry_after().unwrap_or_default().max(delay))
        })
        .await
}

/// `None` if `deadline` comes first. Once it has passed, `work` is not even begun.
pub(super) async fn until<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    if Instant::now() >= deadline {
        return None;
    }
    timeout_at(deadline, work).await.ok()
}
