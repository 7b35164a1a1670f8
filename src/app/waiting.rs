//! The ways in which a request waits: long polls, writes in flight, throttling and deadlines.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use tokio::time::{Instant, sleep, timeout_at};
use uuid::Uuid;

use super::{App, Error, Result};
use crate::{domain::Time, store};

/// How often a long poll reads again, in case a notification was lost.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Reads the subject until `is_at_rest` is true of it, or until `timeout` has passed.
///
/// The subject may change just after a read. A subscription made after that read would miss the
/// notification, so it is made before the first.
pub(super) async fn long_poll<T, F: Future<Output = Result<T>>>(
    app: &App,
    id: Uuid,
    timeout: Duration,
    read: impl Fn() -> F,
    is_at_rest: fn(&T) -> bool,
) -> Result<T> {
    let deadline = Instant::now() + timeout;
    let mut notifications = app.signals.wait_is_over.subscribe();
    loop {
        let subject = read().await?;
        let now = Instant::now();
        if is_at_rest(&subject) || now >= deadline || app.stopping.is_cancelled() {
            return Ok(subject);
        }
        let announced =
            async { while notifications.recv().await.is_ok_and(|other| other != id) {} };
        let _ = timeout_at(deadline.min(now + POLL_INTERVAL), announced).await;
    }
}

/// Waits, for a second at most, until the writes committed by `committed_by` have an answer.
///
/// A worker can commit an intent just before a pause or a freeze commits, and send its write a
/// moment later. The operator would see the acknowledgement, and then a step starting at the
/// vendor. The write cannot be recalled, so the acknowledgement is delayed until it has left.
pub(super) async fn wait_for_writes_in_flight(app: &App, committed_by: Time) {
    let sent = async {
        // A query that fails does not show that the writes have left.
        while store::intents::has_write_in_flight(&app.db, committed_by).await.unwrap_or(true) {
            sleep(Duration::from_millis(10)).await;
        }
    };
    before_deadline(Instant::now() + Duration::from_secs(1), sent).await;
}

/// Retries `work` for as long as it fails only because of throttling or a stale read.
pub(super) async fn retry_while_throttled<T, F: Future<Output = Result<T>>>(
    work: impl FnMut() -> F,
) -> Result<T> {
    work.retry(ConstantBuilder::new().with_jitter().without_max_times())
        .when(Error::is_throttled)
        .adjust(|error, delay| {
            delay.map(|delay| error.retry_after().unwrap_or_default().max(delay))
        })
        .await
}

/// Runs `work`, or returns `None` if `deadline` comes first. After the deadline, `work` is not
/// started.
pub(super) async fn before_deadline<T>(
    deadline: Instant,
    work: impl Future<Output = T>,
) -> Option<T> {
    if Instant::now() >= deadline {
        return None;
    }
    timeout_at(deadline, work).await.ok()
}
