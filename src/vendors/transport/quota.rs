//! Keeping within a vendor's limits on calls.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use governor::{DefaultDirectRateLimiter, RateLimiter};

/// A token bucket. Its rate and burst together stay below what the vendor allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Quota {
    pub name: &'static str,
    /// The time in which one call is earned.
    pub interval: Duration,
    pub burst: u32,
    /// Whether the vendor counts by our address rather than by account.
    pub is_by_address: bool,
}

impl Quota {
    pub const fn per_minute(name: &'static str, calls: u32, burst: u32) -> Self {
        let interval = Duration::from_nanos(60_000_000_000 / calls as u64);
        Self { name, interval, burst, is_by_address: false }
    }

    pub const fn per_second(name: &'static str, calls: u32, burst: u32) -> Self {
        Self::per_minute(name, calls * 60, burst)
    }

    pub const fn by_address(self) -> Self {
        Self { is_by_address: true, ..self }
    }

    /// An account's own `rate_limit`. A full burst on top of the steady rate would be twice that.
    pub fn chosen(per_second: NonZeroU32) -> Self {
        Self::per_second("chosen", per_second.get(), per_second.get().div_ceil(5))
    }
}

/// Buckets, by whose they are and which quota they keep.
#[derive(Default)]
pub struct Buckets(Mutex<HashMap<(String, Quota), Arc<DefaultDirectRateLimiter>>>);

impl Buckets {
    pub async fn take(&self, owner: &str, quota: &Quota) {
        let new = || {
            let rate = governor::Quota::with_period(quota.interval).expect("an interval is not 0");
            let burst = NonZeroU32::new(quota.burst).unwrap_or(NonZeroU32::MIN);
            Arc::new(RateLimiter::direct(rate.allow_burst(burst)))
        };
        let key = (owner.to_owned(), *quota);
        let bucket = (self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key))
            .or_insert_with(new)
            .clone();
        bucket.until_ready().await;
    }
}

/// What one account's calls are counted in.
#[derive(Clone)]
pub struct Limits {
    pub buckets: Arc<Buckets>,
    pub vendor: &'static str,
    pub account: String,
    /// Replaces every built-in quota.
    pub chosen: Option<Quota>,
}

impl Limits {
    pub(super) async fn take(&self, built_in: [Option<&Quota>; 2]) {
        let quotas = if self.chosen.is_some() { [self.chosen.as_ref(), None] } else { built_in };
        for quota in quotas.into_iter().flatten() {
            let account = if quota.is_by_address { "" } else { &self.account };
            self.buckets.take(&format!("{}/{account}", self.vendor), quota).await;
        }
    }
}
