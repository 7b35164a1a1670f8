//! A token's two rate limits, and the headers that report them.

use std::collections::VecDeque;

use axum::http::StatusCode;
use chrono::{DateTime, TimeDelta, Utc};

use super::errors;
use crate::sim::vendor::Reply;

const CALLS_PER_HOUR: usize = 5000;
const CALLS_PER_MINUTE: usize = 250;
const HOUR: TimeDelta = TimeDelta::hours(1);
const MINUTE: TimeDelta = TimeDelta::minutes(1);

#[derive(Default)]
pub struct Quota {
    /// When each call of the last hour was admitted, oldest first.
    calls: VecDeque<DateTime<Utc>>,
}

impl Quota {
    /// Counts a call, or refuses it. Only the limit for a minute says how long to wait.
    pub fn spend(&mut self, now: DateTime<Utc>) -> Result<(), Reply> {
        let expired = self.calls.partition_point(|at| *at + HOUR <= now);
        self.calls.drain(..expired);
        let refusal = || errors::usual(StatusCode::TOO_MANY_REQUESTS);
        if self.calls.len() >= CALLS_PER_HOUR {
            return Err(refusal());
        }
        if let Some(first_of_burst) = self.calls.iter().nth_back(CALLS_PER_MINUTE - 1)
            && now < *first_of_burst + MINUTE
        {
            let seconds = (*first_of_burst + MINUTE - now).num_seconds() + 1;
            return Err(refusal().retry_after(seconds.try_into().ok()));
        }
        self.calls.push_back(now);
        Ok(())
    }

    /// The headers describe the hourly limit, which next gains room when its oldest call expires.
    pub fn add_headers(&self, reply: Reply) -> Reply {
        let reset = self.calls.front().map_or_else(Utc::now, |oldest| *oldest + HOUR);
        reply
            .header("ratelimit-limit", &CALLS_PER_HOUR.to_string())
            .header("ratelimit-remaining", &(CALLS_PER_HOUR - self.calls.len()).to_string())
            .header("ratelimit-reset", &(reset.timestamp() + 1).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hourly_limit_slides_and_sends_no_retry_after() {
        let (mut quota, start) = (Quota::default(), Utc::now());
        for call in 0..5000 {
            quota.spend(start + TimeDelta::milliseconds(500 * call)).unwrap();
        }
        let refusal = quota.spend(start + HOUR - MINUTE).unwrap_err();
        let headers = quota.add_headers(refusal).headers;
        assert_eq!(headers["ratelimit-remaining"], "0");
        assert!(!headers.contains_key("retry-after"));

        assert!(quota.spend(start + HOUR).is_ok());
        assert!(quota.spend(start + HOUR).is_err());
    }
}
