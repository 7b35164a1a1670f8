//! Keeping within a vendor's limits on calls.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use super::buckets::{Buckets, NoTurn};

/// A token bucket. Its rate and burst together stay below what the vendor allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Quota {
    pub name: &'static str,
    /// The time in which one call is earned.
    pub interval: Duration,
    pub burst: u32,
    /// Whether the vendor counts by our address rather than by account.
    pub is_by_address: bool,
    /// Whether the vendor counts each region apart.
    pub is_regional: bool,
}

impl Quota {
    pub const fn per_minute(name: &'static str, calls: u32, burst: u32) -> Self {
        let interval = Duration::from_nanos(60_000_000_000 / calls as u64);
        Self { name, interval, burst, is_by_address: false, is_regional: false }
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

    /// An account's own `rate_limit`. A full burst on top of the steady rate would be twice that.
    pub fn chosen(per_second: NonZeroU32) -> Self {
        Self::per_second("chosen", per_second.get(), per_second.get().div_ceil(5))
    }
}

/// What one account's calls are counted in.
#[derive(Clone)]
pub struct Limits {
    pub buckets: Arc<Buckets>,
    /// Whom the vendor counts calls against. Several accounts of ours may be one of these.
    pub tenant: String,
    /// Shared by every account that calls the same hosts.
    pub address: String,
    /// Replaces every built-in quota.
    pub chosen: Option<Quota>,
}

/// The built-in quotas that a call counts in.
#[derive(Clone, Copy)]
pub(super) struct Quotas<'a> {
    pub own: Option<&'a Quota>,
    pub of_all_calls: &'a Quota,
    pub region: Option<&'a str>,
}

impl Limits {
    /// Narrowest first.
    fn buckets_for<'a>(&'a self, built_in: Quotas<'a>) -> Vec<(String, &'a Quota)> {
        let quotas = match &self.chosen {
            Some(chosen) => [Some(chosen), None],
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

    /// In the narrowest quota only, since that is the scarce one.
    pub(super) async fn reserve(&self, built_in: Quotas<'_>, turns: u32) -> Result<(), NoTurn> {
        match self.buckets_for(built_in).first() {
            Some((name, quota)) => self.buckets.reserve(name, quota, turns).await,
            None => Ok(()),
        }
    }

    pub(super) async fn take(&self, built_in: Quotas<'_>) -> Result<(), NoTurn> {
        let (buckets, mut has_queued) = (self.buckets_for(built_in), false);
        for (name, quota) in &buckets {
            has_queued |= self.buckets.take(name, quota).await?;
        }
        // The vendor may have asked for quiet meanwhile.
        for (name, _) in buckets.iter().filter(|_| has_queued) {
            self.buckets.ensure_not_held(name).await?;
        }
        Ok(())
    }

    /// Passes a vendor's `Retry-After` on to every call of the same kind, on every replica.
    pub(super) async fn hold(&self, built_in: Quotas<'_>, delay: Duration) {
        if let Some((name, _)) = self.buckets_for(built_in).first() {
            self.buckets.hold(name, delay).await;
        }
    }
}
