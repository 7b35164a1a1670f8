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

/// A call's own quota, if it has one, and then the one for all calls.
pub(super) type Quotas<'a> = [Option<&'a Quota>; 2];

impl Limits {
    /// Narrowest first.
    fn buckets_for<'a>(
        &'a self,
        built_in: Quotas<'a>,
    ) -> impl Iterator<Item = (String, &'a Quota)> {
        let quotas = if self.chosen.is_some() { [self.chosen.as_ref(), None] } else { built_in };
        quotas.into_iter().flatten().flat_map(|quota| {
            let owners = [Some(&self.tenant), quota.is_by_address.then_some(&self.address)];
            owners
                .into_iter()
                .flatten()
                .map(move |owner| (format!("{owner} {}", quota.name), quota))
        })
    }

    pub(super) async fn take(&self, built_in: Quotas<'_>) -> Result<(), NoTurn> {
        let (buckets, mut has_queued) = (self.buckets_for(built_in).collect::<Vec<_>>(), false);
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
        let narrowest = self.buckets_for(built_in).next();
        if let Some((name, _)) = narrowest {
            self.buckets.hold(&name, delay).await;
        }
    }
}
