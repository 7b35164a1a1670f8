//! This replica's share of quotas that all replicas count in together.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use backon::{ConstantBuilder, Retryable};
use tokio::time::Instant;

use super::{
    Queued, Quota,
    errand::{self, Priority},
};

// The longest queue that a call joins. The less pressing it is, the sooner it stays out, so a step
// that is ready to start never finds much of the others ahead of it.
const LIVE_QUEUE: Duration = Duration::from_secs(10);
const POLL_QUEUE: Duration = Duration::from_secs(5);
const QUEUE_ONCE_BEGUN: Duration = Duration::from_mins(1);
const BACKGROUND_QUEUE: Duration = Duration::from_secs(2);
const BACKGROUND_QUEUE_ONCE_BEGUN: Duration = Duration::from_secs(4);
/// Polls and background work may each have one turn in this many, however long the queue is.
const SHARE: u32 = 5;
/// A background errand that has begun waits outside a long queue, and asks again for two minutes.
const BACKGROUND_RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(500)).with_max_times(240);
const ANY_BACKLOG: Duration = Duration::from_hours(1);
/// A fast quota is booked several turns at a time, and turns that are not used within this lapse.
const BATCH: Duration = Duration::from_millis(50);
/// This little of a quota is booked whatever the demand, since losing it costs less than a booking.
const SLIVER: Duration = Duration::from_millis(1);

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

#[derive(Clone, Copy)]
struct Turns<'a> {
    name: &'a str,
    quota: &'a Quota,
    count: u32,
}

impl Turns<'_> {
    fn cost(self) -> Duration {
        self.quota.interval * self.count
    }
}

impl Buckets {
    pub fn new(book: impl QuotaBook + 'static) -> Self {
        Self { book: Box::new(book), batches: Mutex::default() }
    }

    /// Returns whether time has passed since the turn was booked.
    pub(super) async fn take(&self, name: &str, quota: &Quota) -> Result<bool, NoTurn> {
        let spend = |left: &mut u32| left.checked_sub(1).map(|rest| *left = rest);
        if errand::with_turns(|turns| spend(turns.get_mut(name)?)).flatten().is_some() {
            return Ok(true);
        }
        self.wait_for(Turns { name, quota, count: 1 }).await
    }

    /// Waits until this errand has `count` turns in hand, so that its next calls follow each other
    /// at once. Made together they must fit the quota's burst, so that is the most it gets.
    pub(super) async fn reserve(
        &self,
        name: &str,
        quota: &Quota,
        count: u32,
    ) -> Result<(), NoTurn> {
        let in_hand = errand::with_turns(|turns| turns.get(name).copied().unwrap_or(0));
        let count = in_hand.map_or(0, |in_hand| count.min(quota.burst).saturating_sub(in_hand));
        if count > 0 {
            self.wait_for(Turns { name, quota, count }).await?;
            errand::with_turns(|turns| *turns.entry(name.to_owned()).or_default() += count);
        }
        Ok(())
    }

    async fn wait_for(&self, wanted: Turns<'_>) -> Result<bool, NoTurn> {
        let (_queued, name) = (Queued::begin(), wanted.name);
        let has_begun_here = errand::with_turns(|turns| turns.contains_key(name)) == Some(true);
        let turn = match errand::priority() {
            Priority::Urgent => {
                return self.book.book(name, wanted.cost(), ANY_BACKLOG).await.map(|_| false);
            }
            Priority::Live | Priority::Poll if has_begun_here => {
                self.next_turn(wanted, QUEUE_ONCE_BEGUN).await
            }
            Priority::Live => self.next_turn(wanted, LIVE_QUEUE).await,
            Priority::Poll => self.turn_or_share(wanted, POLL_QUEUE, "polls").await,
            Priority::Background => {
                let has_begun = errand::with_turns(|turns| !turns.is_empty()) == Some(true);
                let queue =
                    if has_begun_here { BACKGROUND_QUEUE_ONCE_BEGUN } else { BACKGROUND_QUEUE };
                (|| self.turn_or_share(wanted, queue, "background"))
                    .retry(BACKGROUND_RETRIES)
                    .when(|why| has_begun && matches!(why, NoTurn::QueueIsFull))
                    .await
            }
        }?;
        errand::with_turns(|turns| *turns.entry(name.to_owned()).or_default());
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

    async fn turn_or_share(
        &self,
        wanted: Turns<'_>,
        longest_queue: Duration,
        whose: &str,
    ) -> Result<Instant, NoTurn> {
        match self.next_turn(wanted, longest_queue).await {
            Err(NoTurn::QueueIsFull) => {
                let share = format!("{} for {whose}", wanted.name);
                self.book.book(&share, wanted.cost() * SHARE, BACKGROUND_QUEUE).await?;
                self.next_turn(wanted, QUEUE_ONCE_BEGUN).await
            }
            turn => turn,
        }
    }

    async fn book(&self, turns: Turns<'_>, longest_queue: Duration) -> Result<Instant, NoTurn> {
        let burst = turns.quota.interval * turns.quota.burst;
        let backlog = self.book.book(turns.name, turns.cost(), burst + longest_queue).await?;
        Ok(Instant::now() + backlog.saturating_sub(burst))
    }

    async fn next_turn(
        &self,
        turns: Turns<'_>,
        longest_queue: Duration,
    ) -> Result<Instant, NoTurn> {
        let Turns { name, quota, count: 1 } = turns else {
            return self.book(turns, longest_queue).await;
        };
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
        let from = self.book(Turns { count: size, ..turns }, longest_queue).await?;
        *batch = Some(Batch { interval: quota.interval, from, size, used: 1 });
        Ok(from)
    }

    fn batch(&self, name: &str) -> Arc<tokio::sync::Mutex<Option<Batch>>> {
        let mut batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner);
        batches.entry(name.to_owned()).or_default().clone()
    }
}
