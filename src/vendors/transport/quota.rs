//! Kratchet's rate limits, which keep its calls within each vendor's quota.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use super::buckets::{Buckets, NoSlot};

/// A token bucket. Its rate and burst together stay below what the vendor allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    pub name: &'static str,
    /// The time that the bucket takes to earn one call.
    pub interval: Duration,
    pub burst: u32,
    /// Whether the vendor counts calls by source IP address rather than by account.
    pub is_by_address: bool,
    /// Whether the vendor counts each region separately.
    pub is_regional: bool,
    /// The header of a 429 that says, in seconds since the epoch, when calls are accepted again.
    pub reset_header: Option<&'static str>,
}

impl Quota {
    pub const fn per_minute(name: &'static str, calls: u32, burst: u32) -> Self {
        let interval = Duration::from_nanos(60_000_000_000 / calls as u64);
        Self { name, interval, burst, is_by_address: false, is_regional: false, reset_header: None }
    }

    pub const fn per_second(name: &'static str, calls: u32, burst: u32) -> Self {
        Self::per_minute(name, calls * 60, burst)
    }

    pub const fn by_address(self) -> Self {
        Self { is_by_address: true, ..self }
    }

    pub const fn in_each_region(self) -> Self {
        Self { is_regional: true, ..self }
    }

    pub const fn resetting_at(self, header: &'static str) -> Self {
        Self { reset_header: Some(header), ..self }
    }

    /// The limit from an account's `rate_limit` setting. The burst is a fifth of the rate, because
    /// a full second's burst on top of the steady rate would double it.
    pub fn custom(per_second: NonZeroU32) -> Self {
        Self::per_second("chosen", per_second.get(), per_second.get().div_ceil(5))
    }
}

/// Identifies the buckets that one account's calls count against.
#[derive(Clone)]
pub struct Limits {
    pub buckets: Arc<Buckets>,
    /// What the vendor counts calls against, such as a project. Several Kratchet accounts may share
    /// one tenant.
    pub tenant: String,
    /// The bucket key for limits by source address. Every account that calls the same hosts shares
    /// it.
    pub address: String,
    /// The account's `rate_limit`, which replaces every built-in limit.
    pub custom: Option<Quota>,
}

/// The built-in limits that a call counts against: its endpoint's own, and the one for all calls.
#[derive(Clone, Copy)]
pub(super) struct Quotas<'a> {
    pub own: Option<&'a Quota>,
    pub of_all_calls: &'a Quota,
    pub region: Option<&'a str>,
}

impl Limits {
    /// The call's buckets by name, with the most specific first.
    fn buckets_for<'a>(&'a self, built_in: Quotas<'a>) -> Vec<(String, &'a Quota)> {
        let quotas = match &self.custom {
            Some(custom) => [Some(custom), None],
            None => [built_in.own, Some(built_in.of_all_calls)],
        };
        let buckets = quotas.into_iter().flatten().flat_map(|quota| {
            let owners = [Some(&self.tenant), quota.is_by_address.then_some(&self.address)];
            owners.into_iter().flatten().map(move |owner| {
                let name = match built_in.region.filter(|_| quota.is_regional) {
                    Some(region) => format!("{owner} {} in {region}", quota.name),
                    None => format!("{owner} {}", quota.name),
                };
                (name, quota)
            })
        });
        buckets.collect()
    }

    /// Reserves slots only in the most specific bucket, because that is the scarce one.
    pub(super) async fn reserve(&self, built_in: Quotas<'_>, slots: u32) -> Result<(), NoSlot> {
        match self.buckets_for(built_in).first() {
            Some((name, quota)) => self.buckets.reserve(name, quota, slots).await,
            None => Ok(()),
        }
    }

    pub(super) async fn take(&self, built_in: Quotas<'_>) -> Result<(), NoSlot> {
        let (buckets, mut has_queued) = (self.buckets_for(built_in), false);
        for (name, quota) in &buckets {
            has_queued |= self.buckets.take(name, quota).await?;
        }
        // The vendor may have sent a `Retry-After` while this call was queued.
        for (name, _) in buckets.iter().filter(|_| has_queued) {
            self.buckets.ensure_not_held(name).await?;
        }
        Ok(())
    }

    /// Applies a vendor's `Retry-After` to every call in the same bucket, on every replica.
    pub(super) async fn hold(&self, built_in: Quotas<'_>, delay: Duration) {
        if let Some((name, _)) = self.buckets_for(built_in).first() {
            self.buckets.hold(name, delay).await;
        }
    }
}
