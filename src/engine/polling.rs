//! How often running work is looked at, and how much is read each time.

use std::time::Duration;

use super::pass::{Interruption, Next, Pass};
use crate::{
    domain::{Intent, Receipt, WaitCode},
    vendors::{Followed, Work, as_a_poll, sharing_lists},
};

/// Work that has run for long is likely to go on for long. Its end is noticed within this part of
/// its length.
const NOTICED_WITHIN: u32 = 10;
const SLOWEST_POLL: Duration = Duration::from_mins(5);
/// While work runs, one poll in this many reads the cluster too.
const POLLS_FOR_EACH_OBSERVATION: u32 = 10;
const OLDEST_OBSERVATION: Duration = Duration::from_mins(15);

fn slowed(base: Duration, has_run_for: Duration) -> Duration {
    (has_run_for / NOTICED_WITHIN).min(SLOWEST_POLL).max(base)
}

impl Pass<'_> {
    fn watch_interval(&self, intent: &Intent) -> Duration {
        let own = || slowed(self.pace.poll_interval, self.since(intent.sent_at()));
        self.engine.timing.poll_interval.unwrap_or_else(own)
    }

    pub fn poll_running(&self, intent: &Intent) -> Next {
        Next::At(self.now + self.watch_interval(intent))
    }

    /// The answer to a write wakes its job, and no vendor has finished by then.
    pub fn first_poll(&self, intent: &Intent) -> Option<Next> {
        let due = intent.sent_at() + self.pace.poll_interval;
        let is_quiet = self.upgrade.wait.is_none() && self.upgrade.error.is_none();
        let is_early = self.engine.timing.poll_interval.is_none() && self.now < due;
        (is_quiet && is_early).then_some(Next::At(due))
    }

    pub async fn ask_about(
        &mut self,
        intent: &Intent,
        receipt: &Receipt,
    ) -> Result<Followed, Interruption> {
        let interval = self.watch_interval(intent);
        let record_lasts = (interval * POLLS_FOR_EACH_OBSERVATION).min(OLDEST_OBSERVATION);
        let is_record_old = self.since(self.cluster.observed_at) > record_lasts;
        self.restamps = is_record_old && self.pace.has_short_polls;
        // Only a read of the cluster can show that trouble has passed, or prove the step.
        let is_troubled = self.upgrade.error.is_some()
            || self.upgrade.wait.as_ref().is_some_and(|it| it.code != WaitCode::VendorThrottled);
        let is_being_proved = intent.finished_since.is_some();
        let work = Work {
            intent,
            receipt,
            known: &self.cluster.observed,
            needs_observation: is_record_old || is_troubled || is_being_proved,
        };

        let vendor = self.vendor().await?;
        let follow = vendor.follow(&self.cluster.vendor_ref, work);
        if is_being_proved {
            return Ok(follow.await?);
        }
        // An older step can bear an answer that was read a little earlier, for another cluster.
        let slack = interval.saturating_sub(self.poll_interval()).min(interval / 4);
        Ok(as_a_poll(sharing_lists(slack, follow)).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polls_slow_down_to_a_tenth_of_the_time_that_work_has_run() {
        let after =
            |minutes| slowed(Duration::from_secs(30), Duration::from_mins(minutes)).as_secs();
        assert_eq!([0, 5, 10, 30, 50, 600].map(after), [30, 30, 60, 180, 300, 300]);
    }
}
