//! The token buckets of ARM and of AKS.

use std::{collections::HashMap, num::NonZeroU32};

use axum::http::StatusCode;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};

use super::{
    errors,
    route::{Action, Read, Route, Target, Write},
};
use crate::sim::vendor::Reply;

const ARM_READS: Quota = Quota::per_second(count(25)).allow_burst(count(250));
const ARM_WRITES: Quota = Quota::per_second(count(10)).allow_burst(count(200));
const SUBSCRIPTION_LISTS: Quota = Quota::per_second(count(1)).allow_burst(count(500));
const PUTS: Quota = Quota::per_minute(count(1)).allow_burst(count(20));
const OPERATION_READS: Quota = Quota::per_second(count(2)).allow_burst(count(200));
const ORDINARY: Quota = Quota::per_second(count(1)).allow_burst(count(60));

const fn count(calls: u32) -> NonZeroU32 {
    NonZeroU32::new(calls).unwrap()
}

#[derive(Default)]
pub struct Quotas(HashMap<String, DefaultDirectRateLimiter>);

impl Quotas {
    pub fn spend(&mut self, route: &Route, cluster_region: &str) -> Result<(), Reply> {
        let (key, quota) = match route.action {
            Action::Read(_) => ("ARM reads", ARM_READS),
            Action::Write(_) | Action::Abort => ("ARM writes", ARM_WRITES),
        };
        self.take(key, quota, "SubscriptionRequestsThrottled")?;

        let Target { group, cluster, pool } = route.target;
        let resource = Vec::from_iter([group, cluster, pool].into_iter().flatten()).join("/");
        let (key, quota) = match route.action {
            Action::Read(Read::Clusters) if group.is_none() => ("lists".into(), SUBSCRIPTION_LISTS),
            Action::Read(Read::Clusters | Read::Cluster) => (format!("get {resource}"), ORDINARY),
            Action::Write(Write::Put) => (format!("put {resource}"), PUTS),
            Action::Read(Read::Operation { location, .. }) => {
                (format!("operations in {location}"), OPERATION_READS)
            }
            Action::Read(Read::Versions { location }) => (format!("calls in {location}"), ORDINARY),
            _ => (format!("calls in {cluster_region}"), ORDINARY),
        };
        self.take(&key, quota, "Throttled")
    }

    fn take(&mut self, key: &str, quota: Quota, code: &str) -> Result<(), Reply> {
        let bucket = self.0.entry(key.to_lowercase()).or_insert_with(|| RateLimiter::direct(quota));
        bucket.check().map_err(|refill| {
            let seconds = refill.wait_time_from(bucket.clock().now()).as_secs() + 1;
            let why = format!("The limit for '{key}' is reached. Retry in {seconds} seconds.");
            errors::arm(StatusCode::TOO_MANY_REQUESTS, code, &why)
                .retry_after(seconds.try_into().ok())
        })
    }
}
