//! In-memory caches for an adapter's reads. They are dropped together with the account's adapter.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use moka::{future::Cache, policy::EvictionPolicy};

use super::{
    Access, Kubeconfig,
    transport::{Queued, SHARED_LIST_MAX_AGE, fresh_since},
};
use crate::domain::VendorError;

type Answer<T> = Result<Arc<T>, VendorError>;

struct Read<T> {
    began: Instant,
    ended: Instant,
    answer: Answer<T>,
}

impl<T> Read<T> {
    async fn of(read: impl Future<Output = Result<T, VendorError>>) -> Arc<Self> {
        let began = Instant::now();
        let answer = read.await.map(Arc::new);
        Arc::new(Self { began, ended: Instant::now(), answer })
    }
}

/// A cache for data that is the same for many clusters, such as a region's list of versions.
pub struct SharedCache<T>(Cache<String, Arc<Read<T>>>);

impl<T: Send + Sync + 'static> Default for SharedCache<T> {
    fn default() -> Self {
        Self::with_max_age(SHARED_LIST_MAX_AGE)
    }
}

impl<T: Send + Sync + 'static> SharedCache<T> {
    pub fn with_max_age(lifetime: Duration) -> Self {
        Self(Cache::builder().time_to_live(lifetime).build())
    }

    /// Returns the cached value, if its read began at or after `since`. It never calls the vendor.
    pub async fn cached(&self, key: &str, since: Option<Instant>) -> Option<Arc<T>> {
        self.0.get(key).await.filter(|it| Some(it.began) >= since)?.answer.clone().ok()
    }

    /// Returns a value whose read began at or after `since` (with `None`, any cached value), and
    /// runs `read` if there is none. Concurrent callers share one read. They share its error too,
    /// unless Kratchet's own rate limit caused it.
    pub async fn get(
        &self,
        key: &str,
        since: impl Into<Option<Instant>>,
        read: impl Future<Output = Result<T, VendorError>> + Send,
    ) -> Answer<T> {
        let since = since.into();
        if let Some(cached) = self.cached(key, since).await {
            return Ok(cached);
        }
        // Boxed because moka moves its argument through several stack frames, and the future is
        // large.
        let read = Box::pin(read);
        let (asked, queued) = (Instant::now(), Queued::begin());
        let is_reusable = move |last: &Arc<Read<T>>| match &last.answer {
            Ok(_) => Some(last.began) >= since,
            Err(error) => last.ended >= asked && !error.is_local_rate_limit,
        };
        let entry = self.0.entry(key.to_owned()).and_upsert_with(move |last| {
            drop(queued);
            let last = last.map(|it| it.into_value()).filter(is_reusable);
            async move {
                match last {
                    Some(last) => last,
                    None => Read::of(read).await,
                }
            }
        });
        entry.await.into_value().answer.clone()
    }
}

/// The latest read of each cluster that is being worked on, so that one reconcile reads the cluster
/// only once. Every account has one, and a fleet can have many accounts, so it is small. It holds four
/// times as many reads as the default workers can have under way in one account.
pub struct StateCache<T>(Cache<String, (Instant, Arc<T>)>);

impl<T: Send + Sync + 'static> Default for StateCache<T> {
    fn default() -> Self {
        let cache = Cache::builder().eviction_policy(EvictionPolicy::lru()).max_capacity(64);
        Self(cache.time_to_live(Duration::from_mins(1)).build())
    }
}

impl<T: Send + Sync + 'static> StateCache<T> {
    pub async fn read_and_cache(
        &self,
        cluster: &str,
        read: impl Future<Output = Result<T, VendorError>>,
    ) -> Answer<T> {
        let began = Instant::now();
        let state = Arc::new(read.await?);
        self.0.insert(cluster.to_owned(), (began, state.clone())).await;
        Ok(state)
    }

    /// The cached state, if it was read after the current call group began.
    pub async fn fresh(&self, cluster: &str) -> Option<Arc<T>> {
        self.since(cluster, fresh_since()).await
    }

    pub async fn since(&self, cluster: &str, since: Instant) -> Option<Arc<T>> {
        self.0.get(cluster).await.filter(|(began, _)| *began >= since).map(|(_, state)| state)
    }

    /// The cached state, up to a minute old. For callers that run just after a survey and need
    /// nothing fresher.
    pub async fn last(&self, cluster: &str) -> Option<Arc<T>> {
        self.0.get(cluster).await.map(|(_, state)| state)
    }
}

/// Caches kubeconfigs that cost a vendor call. The key is the cluster's identity, so a recreated
/// cluster gets a new one. Unless its lifetime is known, a kubeconfig is cached for 12 hours or until
/// the API server rejects it.
pub struct KubeconfigCache(Cache<String, Kubeconfig>);

impl Default for KubeconfigCache {
    fn default() -> Self {
        Self::with_max_age(Duration::from_hours(12))
    }
}

impl KubeconfigCache {
    pub fn with_max_age(lifetime: Duration) -> Self {
        let cache = Cache::builder().eviction_policy(EvictionPolicy::lru()).max_capacity(2048);
        Self(cache.time_to_live(lifetime).build())
    }

    pub async fn get(
        &self,
        identity: &str,
        fetch: impl Future<Output = Result<Kubeconfig, VendorError>>,
    ) -> Result<Access, VendorError> {
        if let Some(cached) = self.0.get(identity).await {
            return Ok(Access::Cached(cached));
        }
        let issued = fetch.await?;
        self.0.insert(identity.to_owned(), issued.clone()).await;
        Ok(Access::Direct(issued))
    }

    pub async fn forget(&self, identity: &str) {
        self.0.invalidate(identity).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    use crate::domain::Fault;

    #[tokio::test]
    async fn callers_share_a_read_that_is_new_enough_and_errors_are_not_cached() {
        let (shared, reads, start) = (SharedCache::default(), AtomicU32::new(0), Instant::now());
        let read = async || {
            tokio::task::yield_now().await;
            Ok(reads.fetch_add(1, Ordering::SeqCst))
        };
        let get = async |since: Instant| *shared.get("region", since, read()).await.unwrap();
        assert_eq!(tokio::join!(get(start), get(start), get(start)), (0, 0, 0));
        assert_eq!(get(Instant::now()).await, 1);

        let fails = async { Err(VendorError::new(Fault::Unanswered, "No answer")) };
        assert!(shared.get("region", Instant::now(), fails).await.is_err());
        assert_eq!(get(start).await, 2);
    }
}
