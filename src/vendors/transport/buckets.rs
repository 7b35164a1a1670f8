//! This replica's share of quotas that all replicas count in together.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use tokio::time::Instant;

use super::Quota;

const LONGEST_QUEUE: Duration = Duration::from_secs(10);
const LONGEST_QUEUE_ONCE_BEGUN: Duration = Duration::from_secs(20);
const ANY_BACKLOG: Duration = Duration::from_hours(1);
/// A fast quota is booked several turns at a time, and turns that are not used within this lapse.
const BATCH: Duration = Duration::from_millis(50);
/// This little of a quota is booked whatever the demand, since losing it costs less than a booking.
const SLIVER: Duration = Duration::from_millis(1);

tokio::task_local! {
    static IS_URGENT: ();
    static BEGUN_IN: RefCell<HashSet<String>>;
}

/// For calls that are of use only together. Once one has had a turn, the rest may join a queue that
/// is closed to new work. Otherwise an overloaded quota is spent on first calls, and nothing ends.
pub async fn as_one_errand<T>(work: impl Future<Output = T>) -> T {
    BEGUN_IN.scope(RefCell::default(), work).await
}

/// The calls that `work` makes are counted, and do not queue. This is for the last reads before a
/// write, which has had its turn and whose permit is running out.
pub async fn ahead_of_the_queue<T>(work: impl Future<Output = T>) -> T {
    IS_URGENT.scope((), work).await
}

#[derive(Debug)]
pub enum NoTurn {
    QueueIsFull,
    /// The vendor has asked for this much quiet.
    Held(Duration),
    /// Where the quotas are kept cannot be reached.
    Unavailable,
}

/// Where the quotas are kept.
#[async_trait]
pub trait QuotaBook: Send + Sync {
    /// Adds `cost` to a quota's backlog unless that is over `at_most`, and returns the new backlog.
    async fn book(&self, name: &str, cost: Duration, at_most: Duration)
    -> Result<Duration, NoTurn>;

    async fn hold(&self, name: &str, delay: Duration);
}

pub struct Buckets {
    book: Box<dyn QuotaBook>,
    batches: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Batch>>>>>,
}

struct Batch {
    /// Turns that were booked at one rate do not count once an account is given another.
    interval: Duration,
    from: Instant,
    size: u32,
    used: u32,
}

impl Buckets {
    pub fn new(book: impl QuotaBook + 'static) -> Self {
        Self { book: Box::new(book), batches: Mutex::default() }
    }

    /// Returns whether the call had to queue.
    pub(super) async fn take(&self, name: &str, quota: &Quota) -> Result<bool, NoTurn> {
        if IS_URGENT.try_get().is_ok() {
            return self.book.book(name, quota.interval, ANY_BACKLOG).await.map(|_| false);
        }
        let patience = match BEGUN_IN.try_with(|it| it.borrow().contains(name)) {
            Ok(true) => LONGEST_QUEUE_ONCE_BEGUN,
            _ => LONGEST_QUEUE,
        };
        let turn = self.next_turn(name, quota, patience).await?;
        let _ = BEGUN_IN.try_with(|it| it.borrow_mut().insert(name.to_owned()));
        let has_to_queue = turn > Instant::now();
        if has_to_queue {
            tokio::time::sleep_until(turn).await;
        }
        Ok(has_to_queue)
    }

    pub(super) async fn ensure_not_held(&self, name: &str) -> Result<(), NoTurn> {
        self.book.book(name, Duration::ZERO, ANY_BACKLOG).await.map(drop)
    }

    pub(super) async fn hold(&self, name: &str, delay: Duration) {
        self.book.hold(name, delay).await;
        *self.batch(name).lock().await = None;
    }

    async fn next_turn(
        &self,
        name: &str,
        quota: &Quota,
        patience: Duration,
    ) -> Result<Instant, NoTurn> {
        let batch = self.batch(name);
        let mut batch = batch.lock().await;
        // The size follows demand, so that a quiet replica wastes no turns.
        let wanted = match batch.as_mut().filter(|it| it.interval == quota.interval) {
            Some(last) if Instant::now() >= last.from + BATCH => last.used,
            Some(open) if open.used < open.size => {
                open.used += 1;
                return Ok(open.from);
            }
            Some(spent) => spent.size * 2,
            None => 1,
        };
        let turns_in = |time: Duration| time.div_duration_f64(quota.interval) as u32;
        let size = wanted.clamp(turns_in(SLIVER), turns_in(BATCH)).min(quota.burst).max(1);
        let burst = quota.interval * quota.burst;
        let backlog = self.book.book(name, quota.interval * size, burst + patience).await?;
        let from = Instant::now() + backlog.saturating_sub(burst);
        *batch = Some(Batch { interval: quota.interval, from, size, used: 1 });
        Ok(from)
    }

    fn batch(&self, name: &str) -> Arc<tokio::sync::Mutex<Option<Batch>>> {
        let mut batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner);
        batches.entry(name.to_owned()).or_default().clone()
    }
}
