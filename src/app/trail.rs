//! Following the audit trail as it grows.

use std::time::Duration;

use tokio::sync::watch;

use super::{App, EventFilter, Paging, Result};
use crate::{
    domain::{Caller, Event, EventId, may},
    store,
};

const LOOK: Duration = Duration::from_millis(200);
/// All that a follower holds in memory, however far behind it is.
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

impl App {
    pub async fn newest_event(&self) -> Result<EventId> {
        Ok(store::events::head(&self.db).await?)
    }

    pub fn follow(&self, filter: EventFilter, after: EventId) -> Follower {
        Follower { filter, seen: after, head: self.head.subscribe() }
    }

    /// What came since the last call, or the first of it.
    pub async fn catch_up(
        &self,
        caller: &Caller<may::Read>,
        follower: &mut Follower,
    ) -> Result<Vec<Event>> {
        let head = *follower.head.borrow();
        let paging = Paging { cursor: Some(follower.seen), limit: BATCH };
        let page = self.list_events(caller, &follower.filter, paging).await?;
        let last = page.items.last().map_or(follower.seen, |event| event.id);
        // A short page has passed over everything up to the head that the filter leaves out.
        follower.seen = if page.next_cursor.is_some() { last } else { EventId(last.0.max(head.0)) };
        Ok(page.items)
    }

    /// One look serves all of a replica's followers. Runs until this future is dropped.
    pub async fn watch_the_trail(&self) {
        loop {
            tokio::time::sleep(LOOK).await;
            if self.head.receiver_count() > 0
                && let Ok(newest) = self.newest_event().await
            {
                self.head.send_if_modified(|head| std::mem::replace(head, newest) != newest);
            }
        }
    }
}
