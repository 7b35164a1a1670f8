//! This replica's share of quotas that all replicas count in together.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};
use tokio::time::Instant;

use super::Quota;

const LONGEST_QUEUE: Duration = Duration::from_secs(10);
const LONGEST_QUEUE_ONCE_BEGUN: Duration = Duration::from_secs(20);
/// Background work joins only a short queue, so a live upgrade never finds much of it ahead.
const BACKGROUND_QUEUE: Duration = Duration::from_secs(2);
const BACKGROUND_QUEUE_ONCE_BEGUN: Duration = Duration::from_secs(4);
/// Background work may have one turn in this many, however long live upgrades keep the queue.
const BACKGROUND_SHARE: u32 = 5;
/// A background errand that has begun waits outside a long queue, and asks again for two minutes.
const BACKGROUND_RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(500)).with_max_times(240);
const ANY_BACKLOG: Duration = Duration::from_hours(1);
/// A fast quota is booked several turns at a time, and turns that are not used within this lapse.
const BATCH: Duration = Duration::from_millis(50);
/// This little of a quota is booked whatever the demand, since losing it costs less than a booking.
const SLIVER: Duration = Duration::from_millis(1);

tokio::task_local! {
    static IS_URGENT: ();
    static IS_BACKGROUND: ();
    static BEGUN_IN: RefCell<HashSet<String>>;
}

/// For calls that are of use only together. Once one has had a turn, the rest may join a queue that
/// is closed to new work. Otherwise an overloaded quota is spent on first calls, and nothing ends.
pub async fn as_one_errand<T>(work: impl Future<Output = T>) -> T {
    BEGUN_IN.scope(RefCell::default(), work).await
}

/// For planning, discovery and refreshes. Their calls take whatever live upgrades leave of a quota,
/// and a fifth of it when those leave nothing. It goes outside `as_one_errand`.
pub async fn as_background_work<T>(work: impl Future<Output = T>) -> T {
    IS_BACKGROUND.scope((), work).await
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
        let has_begun = BEGUN_IN.try_with(|it| it.borrow().contains(name)).unwrap_or(false);
        let turn = match (IS_BACKGROUND.try_get().is_ok(), has_begun) {
            (false, false) => self.next_turn(name, quota, LONGEST_QUEUE).await,
            (false, true) => self.next_turn(name, quota, LONGEST_QUEUE_ONCE_BEGUN).await,
            (true, false) => self.background_turn(name, quota, BACKGROUND_QUEUE).await,
            (true, true) => {
                (|| self.background_turn(name, quota, BACKGROUND_QUEUE_ONCE_BEGUN))
                    .retry(BACKGROUND_RETRIES)
                    .when(|why| matches!(why, NoTurn::QueueIsFull))
                    .await
            }
        }?;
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

    async fn background_turn(
        &self,
        name: &str,
        quota: &Quota,
        longest_queue: Duration,
    ) -> Result<Instant, NoTurn> {
        match self.next_turn(name, quota, longest_queue).await {
            Err(NoTurn::QueueIsFull) => {
                let (share, cost) = (format!("{name} share"), quota.interval * BACKGROUND_SHARE);
                self.book.book(&share, cost, BACKGROUND_QUEUE).await?;
                self.next_turn(name, quota, ANY_BACKLOG).await
            }
            turn => turn,
        }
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
