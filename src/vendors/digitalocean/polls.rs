//! Polls many upgrades with one list of the account's clusters. A token has only 83 calls a minute,
//! which 40 upgrades would use up if each read its own cluster.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
    time::{Duration, Instant},
};

use moka::future::Cache;

use super::{DigitalOcean, lookups::PAGE_SIZE, wire};
use crate::{
    domain::{Observation, VendorError},
    vendors::cache::SharedCache,
};

/// A little longer than the engine ever waits between two polls.
const FORGOTTEN_AFTER: Duration = Duration::from_mins(6);

pub struct SharedPolls {
    /// When each cluster was last polled.
    polled_at: Cache<String, Instant>,
    list: SharedCache<HashMap<String, Observation>>,
    /// How many calls the list took when it was last read.
    pages: AtomicUsize,
}

impl Default for SharedPolls {
    fn default() -> Self {
        Self {
            polled_at: Cache::builder().time_to_live(FORGOTTEN_AFTER).build(),
            list: SharedCache::default(),
            pages: AtomicUsize::new(1),
        }
    }
}

impl DigitalOcean {
    /// The cluster as a list shows it that was read since the cluster's previous poll. Each list
    /// therefore serves every cluster once. `None` if reading the cluster alone is cheaper, or if the
    /// list does not have it.
    pub(super) async fn poll_list(&self, id: &str) -> Result<Option<Observation>, VendorError> {
        let SharedPolls { polled_at, list, pages } = &self.polls;
        let previous = polled_at.get(id).await;
        polled_at.run_pending_tasks().await;
        let is_cheaper = polled_at.entry_count() > pages.load(Ordering::Relaxed) as u64;
        let read = async {
            let observed = |it: wire::Cluster| it.observation();
            let clusters = self.all_clusters(observed).await?;
            pages.store(clusters.len().div_ceil(PAGE_SIZE), Ordering::Relaxed);
            Ok(clusters.into_iter().map(|it| (it.identity.clone(), it)).collect())
        };
        let listed = match previous.filter(|_| is_cheaper) {
            Some(since) => match list.get("", since, read).await {
                Ok(all) => all.get(id).cloned(),
                Err(error) if error.as_throttling().is_some() => return Err(error),
                // Another cluster's entry may be what cannot be read.
                Err(_) => None,
            },
            None => None,
        };
        polled_at.insert(id.to_owned(), Instant::now()).await;
        Ok(listed)
    }
}
