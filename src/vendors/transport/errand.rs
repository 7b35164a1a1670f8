//! What a task says about its own calls: which belong together, and how pressing they are.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

/// Who goes first when a quota is short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority {
    /// Counted, and never queued.
    Urgent,
    Live,
    Poll,
    Background,
}

struct Errand {
    began: Instant,
    /// Each quota in which it has had a turn, with the turns that it has booked and not yet used.
    turns: RefCell<HashMap<String, u32>>,
}

tokio::task_local! {
    static PRIORITY: Priority;
    static ERRAND: Errand;
    static SHARES_SINCE: Instant;
}

/// The oldest list of a region's that anyone plans on.
pub const LONGEST_SHARED: Duration = Duration::from_mins(5);

/// For calls that are of use only together. Once one has had a turn, the rest may join a queue that
/// is closed to new work. Otherwise an overloaded quota is spent on first calls, and nothing ends.
pub async fn as_one_errand<T>(work: impl Future<Output = T>) -> T {
    ERRAND.scope(Errand { began: Instant::now(), turns: RefCell::default() }, work).await
}

/// For planning, discovery and refreshes. Their calls take whatever live upgrades leave of a quota,
/// and a fifth of it when those leave nothing. It goes outside `as_one_errand`.
pub async fn as_background_work<T>(work: impl Future<Output = T>) -> T {
    PRIORITY.scope(Priority::Background, work).await
}

/// For a look at running work, which gives way to steps that are ready to start.
pub async fn as_a_poll<T>(work: impl Future<Output = T>) -> T {
    PRIORITY.scope(Priority::Poll, work).await
}

/// The calls that `work` makes are counted, and do not queue. This is for the last reads before a
/// write, which has had its turn and whose permit is running out.
pub async fn ahead_of_the_queue<T>(work: impl Future<Output = T>) -> T {
    PRIORITY.scope(Priority::Urgent, work).await
}

/// Lets `work` use a region's lists that were read for another cluster in the last `age`, and five
/// minutes at most. Give the age of the request, so that no answer is older than its question.
pub async fn sharing_lists<T>(age: Duration, work: impl Future<Output = T>) -> T {
    let now = Instant::now();
    SHARES_SINCE.scope(now.checked_sub(age.min(LONGEST_SHARED)).unwrap_or(now), work).await
}

/// A read that began after this is fresh, whoever made it.
pub fn fresh_since() -> Instant {
    ERRAND.try_with(|errand| errand.began).unwrap_or_else(|_| Instant::now())
}

/// A region's list that was asked for after this will do.
pub fn shared_since() -> Instant {
    SHARES_SINCE.try_get().map_or(fresh_since(), |since| since.min(fresh_since()))
}

pub(super) fn priority() -> Priority {
    PRIORITY.try_get().unwrap_or(Priority::Live)
}

/// `None` outside an errand.
pub(super) fn with_turns<T>(work: impl FnOnce(&mut HashMap<String, u32>) -> T) -> Option<T> {
    ERRAND.try_with(|errand| work(&mut errand.turns.borrow_mut())).ok()
}
