//! A time limit on somebody else's answers, which our own queues do not use up.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

const LOOK_AGAIN: Duration = Duration::from_millis(50);

tokio::task_local! {
    static CURRENT: Deadline;
}

/// Its clock stands still while any call under it waits in one of Kratchet's own queues.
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

    /// `None` if the time ran out first.
    pub async fn bound<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = CURRENT.scope(self.clone(), work) => Some(done),
            () = self.passed() => None,
        }
    }

    async fn passed(&self) {
        while let Some(pause) = self.until_next_look() {
            tokio::time::sleep(pause).await;
        }
    }

    fn until_next_look(&self) -> Option<Duration> {
        let clock = self.clock();
        let left = clock.ends.saturating_duration_since(Instant::now());
        (clock.queued_calls > 0 || !left.is_zero()).then(|| left.max(LOOK_AGAIN))
    }

    fn clock(&self) -> MutexGuard<'_, Clock> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Stops the clock of the deadline that this task runs under, if any, until it is dropped.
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
    async fn only_time_outside_our_own_queues_counts() {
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
