//! Follows the event log as it grows, for the API's event streams.

use std::time::Duration;

use tokio::sync::watch;

use super::{App, EventFilter, Paging, Result, lists};
use crate::{
    domain::{Caller, Event, EventId, may},
    store,
};

/// How often the newest event's id is read while a stream is open.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// The most events that a follower holds in memory, however far behind it is.
const BATCH: u16 = 100;

pub struct Follower {
    filter: EventFilter,
    seen: EventId,
    head: watch::Receiver<EventId>,
}

impl Follower {
    pub async fn until_behind(&mut self) {
        let seen = self.seen;
        let _ = self.head.wait_for(|head| head.0 > seen.0).await;
    }
}

pub async fn newest_event(app: &App) -> Result<EventId> {
    Ok(store::events::head(&app.db).await?)
}

pub fn follow(app: &App, filter: EventFilter, after: EventId) -> Follower {
    Follower { filter, seen: after, head: app.head.subscribe() }
}

/// Returns the next batch of events that the follower has not seen.
pub async fn catch_up(
    app: &App,
    caller: &Caller<may::Read>,
    follower: &mut Follower,
) -> Result<Vec<Event>> {
    let head = *follower.head.borrow();
    let paging = Paging { cursor: Some(follower.seen), limit: BATCH };
    let page = lists::events(app, caller, &follower.filter, paging).await?;
    let last = page.items.last().map_or(follower.seen, |event| event.id);
    // On the last page, the filter has skipped every other event up to `head`, so move past
    // those too. `head` was read before the page. Read afterwards, it could include an event
    // that was published in between, and the follower would skip that event.
    follower.seen = if page.next_cursor.is_some() { last } else { EventId(last.0.max(head.0)) };
    Ok(page.items)
}

/// Polls for the newest event and wakes the followers that are behind, so that one query serves
/// all of a replica's streams. Runs until this future is dropped.
pub async fn watch_event_log(app: &App) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        if app.head.receiver_count() > 0
            && let Ok(newest) = newest_event(app).await
        {
            app.head.send_if_modified(|head| std::mem::replace(head, newest) != newest);
        }
    }
}
