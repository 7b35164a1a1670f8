//! How an upgrade responds to a failed vendor call, a busy vendor or a missed deadline: it backs
//! off, needs attention, or fails. Retries are not counted, so waiting alone never fails an
//! upgrade.

use std::time::Duration;

use super::pass::{Next, Pass};
use crate::{
    domain::{
        FailureCode, Fault, Intent, Observation, RecentResult, Time, VendorError, WaitCause,
        WaitCode, WorkUnit,
    },
    planner::durations,
    store,
};

/// A step is not overdue before it has taken this many times as long as such steps usually do.
const TIMES_THE_USUAL: u32 = 3;
/// The longest back-off after failed vendor calls, in poll intervals.
const MAX_BACKOFF_POLLS: u32 = 12;
/// How many poll intervals a cluster has to stay missing before it counts as deleted.
const POLLS_UNTIL_GONE: u32 = 3;
/// A control plane emulates its old minor on purpose: for a day in the vendor's own upgrades, and for
/// up to a week if its owner asks.
const LONGEST_EMULATION: Duration = Duration::from_hours(7 * 24);

impl Pass<'_> {
    pub fn on_read_error(&mut self, error: &VendorError) -> Next {
        let words = error.words.as_deref().cloned();
        if error.fault == Fault::NotFound {
            // A vendor can answer 404 once by mistake. Failing the upgrade at once would let
            // another upgrade start on a cluster that the vendor is still working on.
            self.upgrade.wait_keeping_error(
                WaitCode::ClusterMissing,
                error.to_string(),
                None,
                self.now,
            );
            if self.waited() < self.poll_interval() * POLLS_UNTIL_GONE {
                return self.poll();
            }
            // The open write's outcome stays unknown, so it blocks plans if the cluster reappears.
            self.gives_up = true;
            let message = "The vendor no longer has this cluster. Delete its record.";
            return self.fail_at_once(FailureCode::ClusterGone.because(message).quoting(words));
        }
        if self.is_cancellable() {
            self.upgrade.finish_cancelled(self.now);
            return Next::WhenWoken;
        }
        if error.fault == Fault::Refused {
            let message = format!("The cluster cannot be read. {error}");
            return self.raise(FailureCode::VendorRefused.because(message).quoting(words));
        }
        // If Kratchet's own rate limit stopped the call, the vendor was never asked. The step may
        // have finished long ago, so it is not reported as overdue.
        let may_be_overdue = !error.is_local_rate_limit && !self.upgrade.is_being_watched(self.now);
        if self.upgrade.error.is_none() && may_be_overdue {
            self.raise_if_overdue();
        }
        self.back_off(error, Duration::ZERO)
    }

    pub fn await_fresh_read(&mut self, result: &RecentResult) -> Next {
        let until = Some(result.confirmed_at + self.engine.timing.settle);
        let message = result.describe_stale_read();
        self.upgrade.wait_keeping_error(WaitCode::AwaitingResult, message, until, self.now);
        self.poll()
    }

    /// The pools may really have been deleted, so after the settle time an operator has to decide. An
    /// upgrade that is ending needs none: it waits only to give back a pace, and that times out.
    pub fn await_pools(&mut self) -> Next {
        let message = "The vendor lists none of the cluster's pools";
        let is_overdue = match &self.upgrade.error {
            Some(error) => error.is(FailureCode::ProgressUnknown),
            None => {
                self.upgrade.is_being_watched(self.now) || self.waited() > self.engine.timing.settle
            }
        };
        let is_about_to_end = self.upgrade.is_ending() && self.intent.is_none();
        if is_overdue && !is_about_to_end {
            let advice = "If they have all been deleted, resolve the upgrade with fail.";
            return self
                .raise(FailureCode::ProgressUnknown.because(format!("{message}. {advice}")));
        }
        self.on_read_error(&VendorError::new(Fault::Unanswered, message))
    }

    /// Waits longer the longer the same error lasts, and at least until the vendor's `Retry-After`.
    /// `tried_for` is the time since the first try of a declined write. It is needed because each
    /// new try clears the upgrade's wait, which would otherwise reset the back-off.
    pub fn back_off(&mut self, error: &VendorError, tried_for: Duration) -> Next {
        let (code, advice) = match error.fault {
            Fault::Busy => (WaitCode::VendorBusy, ""),
            Fault::Throttled => (WaitCode::VendorThrottled, ""),
            Fault::Credentials => (
                WaitCode::CredentialsRejected,
                " (the upgrade continues once the account's credentials work again)",
            ),
            _ => (WaitCode::VendorUnreachable, ""),
        };
        let until = error.retry_after.map(|delay| self.now + self.began.elapsed() + delay);
        self.upgrade.wait_keeping_error(code, format!("{error}{advice}"), until, self.now);

        let lasted = self.waited().max(tried_for);
        // Asking Kratchet's own rate limiter again costs the vendor nothing, and a long back-off
        // would leave slots unused.
        let slowest =
            self.poll_interval() * if error.is_local_rate_limit { 2 } else { MAX_BACKOFF_POLLS };
        let delay = (lasted / 4).clamp(self.poll_interval(), slowest);
        // Add jitter, so that upgrades which met the same outage do not all retry together.
        let due = self.now + delay.mul_f64(1.0 + fastrand::f64() / 4.0);
        Next::At(due.max(until.unwrap_or(due)))
    }

    fn waited(&self) -> Duration {
        self.upgrade.wait.as_ref().map_or(Duration::ZERO, |wait| self.since(wait.since))
    }

    /// The end of the vendor's `Retry-After`, if it is still running. A job that is woken earlier
    /// makes no call until then, except to finish a cancel between steps.
    pub fn throttled_until(&self) -> Option<Time> {
        let wait = self.upgrade.wait.as_ref().filter(|it| it.code == WaitCode::VendorThrottled)?;
        wait.until.filter(|until| self.now < *until && !self.is_cancellable())
    }

    /// Whether a cancel can be finished with no call to the vendor.
    fn is_cancellable(&self) -> bool {
        self.upgrade.cancel_requested && self.intent.is_none() && !self.upgrade.owes_pace()
    }

    pub async fn read_times_if_overdue(&mut self, intent: &Intent) -> sqlx::Result<()> {
        if self.since(intent.sent_at()) >= self.step_timeout(intent) {
            let vendor = [self.cluster.vendor.as_str()];
            self.measured = store::step_times::medians(&self.engine.app.db, &vendor).await?;
        }
        Ok(())
    }

    /// What the pools' settings allow for, or longer if this fleet's steps are slower than that.
    fn step_timeout(&self, Intent { step, before, .. }: &Intent) -> Duration {
        let measured = self.measured.iter().find(|it| Some(it.unit) == WorkUnit::of(step));
        let usual =
            measured.map(|it| durations::of_work(step, std::slice::from_ref(step), before, [it]));
        let by_history =
            Duration::from_secs((usual.unwrap_or_default() * TIMES_THE_USUAL).as_secs());
        self.cadence.step_timeout(step, before).max(by_history)
    }

    /// Marks the upgrade as needing attention if its running step is past its deadline. It does not
    /// fail, because the vendor may still be working: polling goes on and the cluster stays
    /// reserved.
    pub fn raise_if_overdue(&mut self) -> Option<Next> {
        let intent = self.intent.as_ref()?;
        let timeout = self.step_timeout(intent);
        if self.now < intent.sent_at() + timeout {
            return None;
        }
        let message = format!(
            "The step \"{}\" is not confirmed after {}. Kratchet keeps watching, and continues if the step succeeds. Check the cluster at the vendor, then resolve the upgrade with keep_watching, resend or fail.",
            intent.step,
            humantime::format_duration(timeout)
        );
        Some(self.raise(FailureCode::DeadlineExceeded.because(message)))
    }

    /// Waits for work at the vendor that this upgrade did not start. The upgrade needs attention
    /// once that work has taken longer than a roll of every pool may, because some vendors show a
    /// failure as work that never ends.
    pub fn wait_while_busy(&mut self, mut work: String, observed: &Observation) -> Next {
        let mut timeout = self.cadence.any_work_timeout(observed);
        let is_soaking = observed.control_plane.emulated_minor().is_some();
        if is_soaking {
            timeout += LONGEST_EMULATION;
            work += ". The control plane's soak can last up to 7 days";
        } else {
            // The vendor rolls the pools once the soak has ended, and their time begins only then.
            self.upgrade.wait.take_if(|wait| wait.cause == Some(WaitCause::ControlPlaneSoak));
        }
        let is_overdue = match (&self.upgrade.error, &self.upgrade.wait) {
            (Some(error), _) => error.is(FailureCode::BusyTooLong),
            (None, Some(wait)) if wait.code == WaitCode::Watching => {
                wait.cause == Some(WaitCause::BusyTooLong)
            }
            (None, Some(wait)) => wait.code == WaitCode::VendorBusy && self.waited() > timeout,
            (None, None) => false,
        };
        if !is_overdue {
            self.upgrade.wait_for(WaitCode::VendorBusy, work, None, self.now);
            self.upgrade.set_wait_cause(is_soaking.then_some(WaitCause::ControlPlaneSoak));
            return self.poll();
        }
        self.raise(FailureCode::BusyTooLong.because(format!("{work}, for longer than such work should take. The upgrade continues when it ends. Check the cluster at the vendor.")))
    }
}
