//! What an adapter keeps of its reads. All of it is in memory, and goes with the account's adapter.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use moka::{future::Cache, policy::EvictionPolicy};

use super::{
    Access, Kubeconfig,
    transport::{LONGEST_SHARED, Queued, fresh_since},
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

/// What is the same for many clusters, such as a region's versions.
pub struct Shared<T>(Cache<String, Arc<Read<T>>>);

impl<T: Send + Sync + 'static> Default for Shared<T> {
    fn default() -> Self {
        Self::lasting(LONGEST_SHARED)
    }
}

impl<T: Send + Sync + 'static> Shared<T> {
    pub fn lasting(life: Duration) -> Self {
        Self(Cache::builder().time_to_live(life).build())
    }

    /// The last answer, if it was asked for after `since`. It makes no call.
    pub async fn kept(&self, key: &str, since: Option<Instant>) -> Option<Arc<T>> {
        self.0.get(key).await.filter(|it| Some(it.began) >= since)?.answer.clone().ok()
    }

    /// An answer that was asked for after `since`, or with `None` any that is still kept. Callers
    /// that arrive together share one read, and its failure too unless it never got a turn.
    pub async fn get(
        &self,
        key: &str,
        since: impl Into<Option<Instant>>,
        read: impl Future<Output = Result<T, VendorError>> + Send,
    ) -> Answer<T> {
        let since = since.into();
        if let Some(kept) = self.kept(key, since).await {
            return Ok(kept);
        }
        // Boxed, since the cache moves its argument through several frames of its own.
        let read = Box::pin(read);
        let (asked, queued) = (Instant::now(), Queued::begin());
        let will_do = move |last: &Arc<Read<T>>| match &last.answer {
            Ok(_) => Some(last.began) >= since,
            Err(error) => last.ended >= asked && !error.is_own_limit,
        };
        let entry = self.0.entry(key.to_owned()).and_upsert_with(move |last| {
            drop(queued);
            let last = last.map(|it| it.into_value()).filter(will_do);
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

/// The last look at each cluster that is being worked on, so that one pass reads it once.
pub struct Looks<T>(Cache<String, (Instant, Arc<T>)>);

impl<T: Send + Sync + 'static> Default for Looks<T> {
    fn default() -> Self {
        let cache = Cache::builder().eviction_policy(EvictionPolicy::lru()).max_capacity(256);
        Self(cache.time_to_live(Duration::from_mins(1)).build())
    }
}

impl<T: Send + Sync + 'static> Looks<T> {
    pub async fn take(
        &self,
        cluster: &str,
        read: impl Future<Output = Result<T, VendorError>>,
    ) -> Answer<T> {
        let began = Instant::now();
        let look = Arc::new(read.await?);
        self.0.insert(cluster.to_owned(), (began, look.clone())).await;
        Ok(look)
    }

    /// The look that this errand took, if it is still kept.
    pub async fn fresh(&self, cluster: &str) -> Option<Arc<T>> {
        self.since(cluster, fresh_since()).await
    }

    pub async fn since(&self, cluster: &str, since: Instant) -> Option<Arc<T>> {
        self.0.get(cluster).await.filter(|(began, _)| *began >= since).map(|(_, look)| look)
    }

    /// For what follows a survey, and has no need to be fresher than it.
    pub async fn last(&self, cluster: &str) -> Option<Arc<T>> {
        self.0.get(cluster).await.map(|(_, look)| look)
    }
}

/// Kubeconfigs that cost a call, by the cluster's identity, so that one which is made again gets
/// its own. A vendor does not say when one expires; the cluster does, by refusing it.
pub struct Kubeconfigs(Cache<String, Kubeconfig>);

impl Default for Kubeconfigs {
    fn default() -> Self {
        let cache = Cache::builder().eviction_policy(EvictionPolicy::lru()).max_capacity(2048);
        Self(cache.time_to_live(Duration::from_hours(12)).build())
    }
}

impl Kubeconfigs {
    pub async fn get(
        &self,
        identity: &str,
        ask: impl Future<Output = Result<Kubeconfig, VendorError>>,
    ) -> Result<Access, VendorError> {
        if let Some(kept) = self.0.get(identity).await {
            return Ok(Access::Kept(kept));
        }
        let issued = ask.await?;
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
    async fn callers_share_a_read_that_is_new_enough_and_no_failure_is_kept() {
        let (shared, reads, start) = (Shared::default(), AtomicU32::new(0), Instant::now());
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
