//! A timeout for vendor and API server calls that does not count time spent in Kratchet's own
//! queues.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

const RECHECK_INTERVAL: Duration = Duration::from_millis(50);

tokio::task_local! {
    static CURRENT: Deadline;
}

/// A deadline whose clock stops while any call under it waits in one of Kratchet's own queues.
#[derive(Clone)]
pub struct Deadline(Arc<Mutex<Clock>>);

struct Clock {
    ends: Instant,
    queued_calls: usize,
    stopped_at: Instant,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        let now = Instant::now();
        Self(Arc::new(Mutex::new(Clock { ends: now + limit, queued_calls: 0, stopped_at: now })))
    }

    /// Runs `work`, and returns `None` if the deadline passes first.
    pub async fn bound<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = CURRENT.scope(self.clone(), work) => Some(done),
            () = self.passed() => None,
        }
    }

    async fn passed(&self) {
        while let Some(pause) = self.until_next_check() {
            tokio::time::sleep(pause).await;
        }
    }

    fn until_next_check(&self) -> Option<Duration> {
        let clock = self.clock();
        let left = clock.ends.saturating_duration_since(Instant::now());
        (clock.queued_calls > 0 || !left.is_zero()).then(|| left.max(RECHECK_INTERVAL))
    }

    fn clock(&self) -> MutexGuard<'_, Clock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// While this value lives, the clock of the current task's deadline (if it has one) is stopped.
pub struct Queued(Option<Deadline>);

impl Queued {
    pub fn begin() -> Self {
        let deadline = CURRENT.try_get().ok();
        if let Some(mut clock) = deadline.as_ref().map(Deadline::clock) {
            if clock.queued_calls == 0 {
                clock.stopped_at = Instant::now();
            }
            clock.queued_calls += 1;
        }
        Self(deadline)
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        if let Some(mut clock) = self.0.as_ref().map(Deadline::clock) {
            clock.queued_calls -= 1;
            if clock.queued_calls == 0 {
                clock.ends = clock.ends + clock.stopped_at.elapsed();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn time_in_kratchets_own_queues_does_not_count() {
        let deadline = Deadline::after(Duration::from_millis(200));
        let queue_then_ask = async {
            let queued = Queued::begin();
            tokio::time::sleep(Duration::from_millis(400)).await;
            drop(queued);
            tokio::task::yield_now().await;
        };
        assert_eq!(deadline.bound(queue_then_ask).await, Some(()));
        assert_eq!(deadline.bound(std::future::pending::<()>()).await, None);
    }
}
