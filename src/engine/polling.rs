//! How often a running step is polled at the vendor, and how much each poll reads.

use std::time::Duration;

use super::pass::{Interruption, Next, Pass, READ_TIME_INTERVAL};
use crate::{
    domain::{Intent, Receipt, WaitCode},
    vendors::{Followed, Work, as_a_poll, sharing_lists},
};

/// A step that has run for long is likely to run for longer, so the poll interval grows to its age
/// divided by this. Its end is then noticed within a tenth of its duration.
const POLL_INTERVAL_DIVISOR: u32 = 10;
const SLOWEST_POLL: Duration = Duration::from_mins(5);
/// While work runs, one poll in this many reads the cluster too.
const POLLS_FOR_EACH_OBSERVATION: u32 = 10;
const OLDEST_OBSERVATION: Duration = Duration::from_mins(15);

fn slowed_interval(base: Duration, has_run_for: Duration) -> Duration {
    (has_run_for / POLL_INTERVAL_DIVISOR).min(SLOWEST_POLL).max(base)
}

impl Pass<'_> {
    fn watch_interval(&self, intent: &Intent) -> Duration {
        // A roll that is being stopped is about to end, however long it has run.
        let since =
            self.upgrade.abort.as_ref().and_then(|it| it.tried_at).unwrap_or(intent.sent_at());
        let own = || slowed_interval(self.cadence.poll_interval, self.since(since));
        self.engine.timing.poll_interval.unwrap_or_else(own)
    }

    pub fn poll_running(&self, intent: &Intent) -> Next {
        Next::At(self.now + self.watch_interval(intent))
    }

    /// When the first poll is due, if that is still to come. Recording the answer to a write wakes
    /// the job at once, and a poll then would be wasted, since no vendor finishes that quickly.
    pub fn first_poll(&self, intent: &Intent) -> Option<Next> {
        let due = intent.sent_at() + self.cadence.poll_interval;
        let is_quiet = self.upgrade.wait.is_none() && self.upgrade.error.is_none();
        let is_early = self.engine.timing.poll_interval.is_none() && self.now < due;
        (is_quiet && is_early).then_some(Next::At(due))
    }

    pub async fn poll_vendor(
        &mut self,
        intent: &Intent,
        receipt: &Receipt,
    ) -> Result<Followed, Interruption> {
        let interval = self.watch_interval(intent);
        let max_age = (interval * POLLS_FOR_EACH_OBSERVATION).min(OLDEST_OBSERVATION);
        // While the workers are behind, polls are further apart than their interval. If the record's age
        // alone decided, every poll would then read the cluster, and put them further behind.
        let age = self.since(self.cluster.observed_at);
        let has_its_turn = self.number % i64::from(POLLS_FOR_EACH_OBSERVATION) == 0;
        let is_record_old = age > max_age && (has_its_turn || age > READ_TIME_INTERVAL);
        self.stores_read_time = is_record_old && self.cadence.has_short_polls;
        // A short poll asks only about the vendor's operation. Clearing an error or a wait, or
        // confirming the step, takes a read of the cluster itself.
        let has_error_or_wait = self.upgrade.error.is_some()
            || self.upgrade.wait.as_ref().is_some_and(|it| it.code != WaitCode::VendorThrottled);
        let is_being_confirmed = intent.finished_since.is_some();
        let work = Work {
            intent,
            receipt,
            known: &self.cluster.observed,
            needs_observation: is_record_old || has_error_or_wait || is_being_confirmed,
            may_be_aborted: self.upgrade.may_be_aborted() && intent.step.rolls_nodes(),
        };

        let vendor = self.vendor().await?;
        let follow = vendor.follow(&self.cluster.vendor_ref, work);
        if is_being_confirmed {
            return Ok(follow.await?);
        }
        // A step that is polled slowly can reuse a list that was read a little earlier for another
        // cluster in the region.
        let slack = interval.saturating_sub(self.poll_interval()).min(interval / 4);
        Ok(as_a_poll(sharing_lists(slack, follow)).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polls_slow_down_to_a_tenth_of_the_time_that_work_has_run() {
        let after = |minutes| {
            slowed_interval(Duration::from_secs(30), Duration::from_mins(minutes)).as_secs()
        };
        assert_eq!([0, 5, 10, 30, 50, 600].map(after), [30, 30, 60, 180, 300, 300]);
    }
}
