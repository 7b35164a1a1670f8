//! Rate-limit slots for vendor calls. All replicas reserve slots from the same token buckets in a
//! shared store, and a call waits here until its slot is due. When a bucket's queue is long, calls
//! of lower priority are refused first.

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
    call_group::{self, Priority},
};

// The longest queue that a call joins, measured as the time that it would wait. A call of lower
// priority gives up sooner, so a step that is ready to start never has much other work ahead of it.
// "Once begun" means that the call's group has already had a slot in the same bucket.
const LIVE_QUEUE: Duration = Duration::from_secs(10);
const POLL_QUEUE: Duration = Duration::from_secs(5);
const QUEUE_ONCE_BEGUN: Duration = Duration::from_mins(1);
const BACKGROUND_QUEUE: Duration = Duration::from_secs(2);
const BACKGROUND_QUEUE_ONCE_BEGUN: Duration = Duration::from_secs(4);
/// When the queue is too long for them, polls and background work may each still use one slot in
/// this many, so that they are not starved.
const SHARE_ONE_IN: u32 = 5;
/// A background call group that has begun does not join a long queue. It retries for two minutes.
const BACKGROUND_RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(500)).with_max_times(240);
const ANY_BACKLOG: Duration = Duration::from_hours(1);
/// Under a high rate limit, a replica reserves up to this much time's worth of slots at once, to
/// save queries. Slots of a batch that are not used within this time expire.
const BATCH: Duration = Duration::from_millis(50);
/// A batch covers at least this much time whatever the demand, because wasting so few slots costs
/// less than another query.
const MIN_BATCH: Duration = Duration::from_millis(1);

/// Why a call got no rate-limit slot.
#[derive(Debug)]
pub enum NoSlot {
    QueueIsFull,
    /// The vendor sent a `Retry-After`, of which this much is left.
    Held(Duration),
    /// The store that holds the rate limits (Postgres) cannot be reached.
    Unavailable,
}

/// The store in which all replicas count their vendor calls.
#[async_trait]
pub trait QuotaStore: Send + Sync {
    /// Adds `cost` to a bucket's backlog, and returns the new backlog. Fails if the backlog is
    /// already over `at_most`. The backlog is the time that the bucket needs to earn all reserved
    /// slots.
    async fn reserve(
        &self,
        name: &str,
        cost: Duration,
        at_most: Duration,
    ) -> Result<Duration, NoSlot>;

    /// Refuses all reservations in a bucket for `delay`, to honour a vendor's `Retry-After`.
    async fn hold(&self, name: &str, delay: Duration);
}

pub struct Buckets {
    store: Box<dyn QuotaStore>,
    batches: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Option<Batch>>>>>,
}

struct Batch {
    /// The rate that the batch was reserved at. The batch is discarded if the account's rate limit
    /// changes.
    interval: Duration,
    from: Instant,
    size: u32,
    used: u32,
}

#[derive(Clone, Copy)]
struct Slots<'a> {
    name: &'a str,
    quota: &'a Quota,
    count: u32,
}

impl Slots<'_> {
    fn cost(self) -> Duration {
        self.quota.interval * self.count
    }
}

impl Buckets {
    pub fn new(store: impl QuotaStore + 'static) -> Self {
        Self { store: Box::new(store), batches: Mutex::default() }
    }

    /// Waits for one slot, or uses one that the call group has reserved. Returns whether time has
    /// passed since the slot was reserved.
    pub(super) async fn take(&self, name: &str, quota: &Quota) -> Result<bool, NoSlot> {
        let spend = |left: &mut u32| left.checked_sub(1).map(|rest| *left = rest);
        if call_group::with_slots(|slots| spend(slots.get_mut(name)?)).flatten().is_some() {
            return Ok(true);
        }
        self.wait_for(Slots { name, quota, count: 1 }).await
    }

    /// Waits until the current call group holds `count` slots, so that its next calls need not
    /// wait. Those calls are sent back to back, so `count` is capped at the quota's burst.
    pub(super) async fn reserve(
        &self,
        name: &str,
        quota: &Quota,
        count: u32,
    ) -> Result<(), NoSlot> {
        let held = call_group::with_slots(|slots| slots.get(name).copied().unwrap_or(0));
        let count = held.map_or(0, |held| count.min(quota.burst).saturating_sub(held));
        if count > 0 {
            self.wait_for(Slots { name, quota, count }).await?;
            call_group::with_slots(|slots| *slots.entry(name.to_owned()).or_default() += count);
        }
        Ok(())
    }

    async fn wait_for(&self, wanted: Slots<'_>) -> Result<bool, NoSlot> {
        let (_queued, name) = (Queued::begin(), wanted.name);
        let has_begun_here = call_group::with_slots(|slots| slots.contains_key(name)) == Some(true);
        let slot = match call_group::priority() {
            Priority::Urgent => {
                return self.store.reserve(name, wanted.cost(), ANY_BACKLOG).await.map(|_| false);
            }
            Priority::Live | Priority::Poll if has_begun_here => {
                self.next_slot(wanted, QUEUE_ONCE_BEGUN).await
            }
            Priority::Live => self.next_slot(wanted, LIVE_QUEUE).await,
            Priority::Poll => self.slot_or_share(wanted, POLL_QUEUE, "polls").await,
            Priority::Background => {
                let has_begun = call_group::with_slots(|slots| !slots.is_empty()) == Some(true);
                let queue =
                    if has_begun_here { BACKGROUND_QUEUE_ONCE_BEGUN } else { BACKGROUND_QUEUE };
                (|| self.slot_or_share(wanted, queue, "background"))
                    .retry(BACKGROUND_RETRIES)
                    .when(|why| has_begun && matches!(why, NoSlot::QueueIsFull))
                    .await
            }
        }?;
        call_group::with_slots(|slots| *slots.entry(name.to_owned()).or_default());
        let has_to_queue = slot > Instant::now();
        if has_to_queue {
            tokio::time::sleep_until(slot).await;
        }
        Ok(has_to_queue)
    }

    pub(super) async fn ensure_not_held(&self, name: &str) -> Result<(), NoSlot> {
        self.store.reserve(name, Duration::ZERO, ANY_BACKLOG).await.map(drop)
    }

    pub(super) async fn hold(&self, name: &str, delay: Duration) {
        self.store.hold(name, delay).await;
        *self.batch(name).lock().await = None;
    }

    /// Gets a slot from the normal queue or, if that is too long, from the share that is set aside
    /// for this kind of work.
    async fn slot_or_share(
        &self,
        wanted: Slots<'_>,
        longest_queue: Duration,
        kind_of_work: &str,
    ) -> Result<Instant, NoSlot> {
        match self.next_slot(wanted, longest_queue).await {
            Err(NoSlot::QueueIsFull) => {
                let share = format!("{} for {kind_of_work}", wanted.name);
                self.store.reserve(&share, wanted.cost() * SHARE_ONE_IN, BACKGROUND_QUEUE).await?;
                self.next_slot(wanted, QUEUE_ONCE_BEGUN).await
            }
            slot => slot,
        }
    }

    async fn reserve_in_store(
        &self,
        slots: Slots<'_>,
        longest_queue: Duration,
    ) -> Result<Instant, NoSlot> {
        let burst = slots.quota.interval * slots.quota.burst;
        let backlog = self.store.reserve(slots.name, slots.cost(), burst + longest_queue).await?;
        Ok(Instant::now() + backlog.saturating_sub(burst))
    }

    async fn next_slot(
        &self,
        slots: Slots<'_>,
        longest_queue: Duration,
    ) -> Result<Instant, NoSlot> {
        let Slots { name, quota, count: 1 } = slots else {
            return self.reserve_in_store(slots, longest_queue).await;
        };
        let batch = self.batch(name);
        let mut batch = batch.lock().await;
        // The batch size follows demand, so that a quiet replica wastes no slots.
        let wanted = match batch.as_mut().filter(|it| it.interval == quota.interval) {
            Some(last) if Instant::now() >= last.from + BATCH => last.used,
            Some(open) if open.used < open.size => {
                open.used += 1;
                return Ok(open.from);
            }
            Some(spent) => spent.size * 2,
            None => 1,
        };
        let slots_in = |time: Duration| time.div_duration_f64(quota.interval) as u32;
        let size = wanted.clamp(slots_in(MIN_BATCH), slots_in(BATCH)).min(quota.burst).max(1);
        let from = self.reserve_in_store(Slots { count: size, ..slots }, longest_queue).await?;
        *batch = Some(Batch { interval: quota.interval, from, size, used: 1 });
        Ok(from)
    }

    fn batch(&self, name: &str) -> Arc<tokio::sync::Mutex<Option<Batch>>> {
        let mut batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner);
        batches.entry(name.to_owned()).or_default().clone()
    }
}
