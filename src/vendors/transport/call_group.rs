//! Task-local context for vendor calls: which calls form a call group (calls that are rate-limited
//! as a unit), their priority, and how old a cached read may be.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

/// Which calls go first when rate-limit slots are scarce, from highest to lowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority {
    /// Counted against the rate limit, but never queued.
    Urgent,
    /// The default: an API request, or a step that is ready to start.
    Live,
    Poll,
    Background,
}

struct CallGroup {
    began: Instant,
    /// The buckets in which the group has had a slot, each with its number of reserved, unused
    /// slots.
    slots: RefCell<HashMap<String, u32>>,
}

tokio::task_local! {
    static PRIORITY: Priority;
    static CALL_GROUP: CallGroup;
    static SHARES_SINCE: Instant;
}

/// The max age of a cached regional list (versions, add-ons, image releases) that a plan may use.
pub const SHARED_LIST_MAX_AGE: Duration = Duration::from_mins(5);

/// Runs `work` as one call group, for calls that are useful only together. Once one call has had a
/// slot, the rest may join a queue that is too long for new work. Otherwise an overloaded rate
/// limit would be spent on the first calls of many tasks, and none of them would finish.
pub async fn with_call_group<T>(work: impl Future<Output = T>) -> T {
    CALL_GROUP.scope(CallGroup { began: Instant::now(), slots: RefCell::default() }, work).await
}

/// Runs `work` at the lowest priority, for planning, discovery and refreshes. Its calls use the
/// slots that live upgrades leave, or one slot in five if those leave none. Wrap it around
/// `with_call_group`, not inside it.
pub async fn as_background_work<T>(work: impl Future<Output = T>) -> T {
    PRIORITY.scope(Priority::Background, work).await
}

/// Runs `work` at the priority of a poll of running work, below steps that are ready to start.
pub async fn as_a_poll<T>(work: impl Future<Output = T>) -> T {
    PRIORITY.scope(Priority::Poll, work).await
}

/// Runs `work` with its calls counted but not queued. This is for the last reads before a write,
/// because the write already has its slot and its permit is about to expire.
pub async fn ahead_of_the_queue<T>(work: impl Future<Output = T>) -> T {
    PRIORITY.scope(Priority::Urgent, work).await
}

/// Lets `work` use regional lists that were read for another cluster within the last `age`, capped
/// at five minutes. Pass the age of the user's request, so that no list is older than the request.
pub async fn sharing_lists<T>(age: Duration, work: impl Future<Output = T>) -> T {
    let now = Instant::now();
    SHARES_SINCE.scope(now.checked_sub(age.min(SHARED_LIST_MAX_AGE)).unwrap_or(now), work).await
}

/// The start of the current call group. A read that began after it counts as fresh, whichever task
/// made it.
pub fn fresh_since() -> Instant {
    CALL_GROUP.try_with(|call_group| call_group.began).unwrap_or_else(|_| Instant::now())
}

/// The earliest time at which a usable regional list can have been read. See `sharing_lists`.
pub fn shared_since() -> Instant {
    SHARES_SINCE.try_get().map_or(fresh_since(), |since| since.min(fresh_since()))
}

pub(super) fn priority() -> Priority {
    PRIORITY.try_get().unwrap_or(Priority::Live)
}

/// Runs `work` on the current call group's slots. Returns `None` outside a call group.
pub(super) fn with_slots<T>(work: impl FnOnce(&mut HashMap<String, u32>) -> T) -> Option<T> {
    CALL_GROUP.try_with(|call_group| work(&mut call_group.slots.borrow_mut())).ok()
}
