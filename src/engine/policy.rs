//! What a failed call or a passed deadline means for an upgrade. Waiting is not failing: it uses up
//! no attempts, because there are none to use.

use std::time::Duration;

use super::pass::{Next, Pass};
use crate::domain::{Failure, Fault, Observation, RecentResult, Time, VendorError, WaitCode};

/// The longest delay between looks at a vendor in trouble, in poll intervals.
const SLOWEST: u32 = 12;
/// How long a cluster has to stay missing, in poll intervals.
const UNTIL_GONE: u32 = 3;
/// A control plane emulates its old minor on purpose: for a day in the vendor's own upgrades, and for
/// up to a week if its owner asks.
const LONGEST_EMULATION: Duration = Duration::from_hours(7 * 24);
const EMULATING: &str = ". The control plane's soak can last up to 7 days";
const BUSY_TOO_LONG: &str = "busy_too_long";
const OUTLASTS: &str = "for longer than such work should take. The upgrade goes on when it ends. Look at the cluster at the vendor.";

impl Pass<'_> {
    pub fn cannot_read(&mut self, error: &VendorError) -> Next {
        let words = error.words.as_deref().cloned();
        if error.fault == Fault::NotFound {
            // Believing one stray 404 would free a cluster that the vendor is still working on.
            self.upgrade.hold_on(WaitCode::ClusterMissing, error.to_string(), None, self.now);
            if self.waited() < self.poll_interval() * UNTIL_GONE {
                return self.poll();
            }
            // If the cluster does come back, its write is still unsettled.
            self.gives_up = true;
            let message = "The vendor no longer has this cluster. Delete its record.";
            return self.fail(Failure::new("cluster_gone", message).quoting(words));
        }
        if self.intent.is_none() && self.upgrade.cancel_requested {
            self.upgrade.finish_cancelled(self.now);
            return Next::WhenWoken;
        }
        if error.fault == Fault::Refused {
            let message = format!("The cluster cannot be read. {error}");
            return self.raise(Failure::new("vendor_refused", message).quoting(words));
        }
        // Without a turn in our own quota nothing was asked, and the step may long be over.
        let may_be_overdue = !error.is_own_limit && !self.upgrade.is_being_watched(self.now);
        if self.upgrade.error.is_none() && may_be_overdue {
            self.overdue();
        }
        self.back_off(error, Duration::ZERO)
    }

    pub fn await_fresh_read(&mut self, result: &RecentResult) -> Next {
        let until = Some(result.confirmed_at + self.engine.timing.settle);
        let message = result.describe_stale_read();
        self.upgrade.hold_on(WaitCode::AwaitingResult, message, until, self.now);
        self.poll()
    }

    /// Looks less often the longer the same trouble lasts, and not before the vendor allows.
    /// `tried_for` covers earlier tries at a write, each of which ended the wait before it.
    pub fn back_off(&mut self, error: &VendorError, tried_for: Duration) -> Next {
        let (code, advice) = match error.fault {
            Fault::Busy => (WaitCode::VendorBusy, ""),
            Fault::Throttled => (WaitCode::VendorThrottled, ""),
            Fault::Credentials => (
                WaitCode::CredentialsRejected,
                " (the upgrade goes on once the account works again)",
            ),
            _ => (WaitCode::VendorUnreachable, ""),
        };
        let until = error.retry_after.map(|delay| self.now + self.began.elapsed() + delay);
        self.upgrade.hold_on(code, format!("{error}{advice}"), until, self.now);

        let lasted = self.waited().max(tried_for);
        // Asking our own quota again costs the vendor nothing, and a long pause would leave it idle.
        let slowest = self.poll_interval() * if error.is_own_limit { 2 } else { SLOWEST };
        let delay = (lasted / 4).clamp(self.poll_interval(), slowest);
        // Spread out, so that upgrades which met the same outage do not all return together.
        let due = self.now + delay.mul_f64(1.0 + fastrand::f64() / 4.0);
        Next::At(due.max(until.unwrap_or(due)))
    }

    fn waited(&self) -> Duration {
        self.upgrade.wait.as_ref().map_or(Duration::ZERO, |wait| self.since(wait.since))
    }

    pub fn since(&self, time: Time) -> Duration {
        (self.now - time).to_std().unwrap_or_default()
    }

    /// A wake-up does not cut a vendor's `Retry-After` short.
    pub fn throttled_until(&self) -> Option<Time> {
        let wait = self.upgrade.wait.as_ref().filter(|it| it.code == WaitCode::VendorThrottled)?;
        let is_cancellable = self.upgrade.cancel_requested && self.intent.is_none();
        wait.until.filter(|until| self.now < *until && !is_cancellable)
    }

    /// Calls for a person if the running step has outlasted its deadline. The vendor may still be
    /// working, so the step is watched and the cluster stays reserved.
    pub fn overdue(&mut self) -> Option<Next> {
        let intent = self.intent.as_ref()?;
        let allowance = self
            .pace
            .allowance(intent.before.pools.iter().filter(|it| intent.step.rolls(&it.name)));
        if self.now < intent.sent_at() + allowance {
            return None;
        }
        let message = format!(
            "The step \"{}\" is not confirmed after {}. Kratchet goes on watching, and succeeds if the vendor does. Look at the cluster at the vendor, then resolve with keep_watching, resend or fail.",
            intent.step,
            humantime::format_duration(allowance)
        );
        Some(self.raise(Failure::new("deadline_exceeded", message)))
    }

    /// Waits for work that is not ours, and calls for a person once it has outlasted a roll of every
    /// node: a vendor may show a failure as work that never ends.
    pub fn wait_out(&mut self, mut work: String, observed: &Observation) -> Next {
        let mut allowance = self.pace.allowance(observed.pools.iter());
        if observed.control_plane.held_at().is_some() {
            allowance += LONGEST_EMULATION;
            work += EMULATING;
        } else {
            // The vendor rolls the pools once the soak has ended, and their time begins only then.
            self.upgrade.wait.take_if(|wait| wait.message.ends_with(EMULATING));
        }
        let is_overdue = match (&self.upgrade.error, &self.upgrade.wait) {
            (Some(error), _) => error.code == BUSY_TOO_LONG,
            (None, Some(wait)) if wait.code == WaitCode::Watching => {
                wait.message.ends_with(OUTLASTS)
            }
            (None, Some(wait)) => wait.code == WaitCode::VendorBusy && self.waited() > allowance,
            (None, None) => false,
        };
        if !is_overdue {
            self.upgrade.wait_for(WaitCode::VendorBusy, work, None, self.now);
            return self.poll();
        }
        self.raise(Failure::new(BUSY_TOO_LONG, format!("{work}, {OUTLASTS}")))
    }
}
