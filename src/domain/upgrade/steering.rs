//! What people can do to an upgrade.

use chrono::TimeDelta;

use super::{State, StepState, Upgrade};
use crate::domain::{Failure, Guards, Reason, Time, Verdict, WaitCode, text::as_keyword};

/// How long `keep_watching` keeps an upgrade from calling for a person again.
const WATCH: TimeDelta = TimeDelta::hours(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Resolution {
    KeepWatching,
    Resend,
    Fail,
    AcceptImages,
}

as_keyword!(Resolution);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotAllowed {
    #[error("The upgrade has already ended ({0}).")]
    Ended(State),
    #[error("The upgrade is being cancelled, so it will send nothing more.")]
    Cancelling,
    #[error("Only an upgrade that needs attention can be resolved, and this one is {0}.")]
    NotInNeed(State),
    #[error(
        "No write is outstanding, so there is nothing to resend. Remove the cause and the upgrade goes on by itself, or resolve it with fail."
    )]
    NothingToResend,
    #[error("Only a failed or cancelled upgrade can be retried, and this one is {0}.")]
    NotRetryable(State),
    #[error("This needs no approval: it overrides nothing, and no protection matches it.")]
    NeedsNoApproval,
    #[error("It has already been approved. To stop it, cancel it.")]
    AlreadyApproved,
    #[error("It has not stopped for a changed image, so there is none to accept.")]
    NoImageToAccept,
    #[error("Watching will not bring the planned image back. Accept the new one, or cancel.")]
    ImageNeedsDecision,
    #[error("{0}")]
    InRollout(String),
}

impl Upgrade {
    pub fn pause(&mut self) -> Result<(), NotAllowed> {
        self.ensure_going_on()?;
        self.pause_requested = true;
        Ok(())
    }

    pub fn resume(&mut self) -> Result<(), NotAllowed> {
        self.ensure_going_on()?;
        self.pause_requested = false;
        Ok(())
    }

    /// Ends the upgrade now, unless the vendor may be working: that is followed to its end.
    pub fn cancel(&mut self, now: Time) -> Result<(), NotAllowed> {
        if self.state() == State::Cancelled {
            return Ok(());
        }
        self.ensure_live()?;
        self.cancel_requested = true;
        self.pause_requested = false;
        if !self.has_step(StepState::Running) {
            self.finish_cancelled(now);
        }
        Ok(())
    }

    pub fn resolve(
        &mut self,
        action: Resolution,
        reason: &Reason,
        now: Time,
    ) -> Result<(), NotAllowed> {
        self.ensure_live()?;
        // Having chosen to keep watching, a person may still choose otherwise.
        let watched = self.wait.as_ref().filter(|_| self.is_being_watched(now));
        let watched = watched.map(|wait| Failure::new("watching", &wait.message));
        let Some(trouble) = self.error.clone().or(watched) else {
            return Err(NotAllowed::NotInNeed(self.state()));
        };
        match action {
            Resolution::KeepWatching if !trouble.images.is_empty() => {
                return Err(NotAllowed::ImageNeedsDecision);
            }
            Resolution::AcceptImages if trouble.images.is_empty() => {
                return Err(NotAllowed::NoImageToAccept);
            }
            Resolution::AcceptImages if self.rollout.is_some() => {
                let refusal = "A rollout's members take the same images. Resume the rollout with accept_images.";
                return Err(NotAllowed::InRollout(refusal.to_owned()));
            }
            Resolution::AcceptImages => {
                self.accept_images(&trouble.images);
            }
            Resolution::KeepWatching => {
                self.watch_until = Some(now + WATCH);
                self.raise(trouble, now);
            }
            Resolution::Resend => {
                self.ensure_going_on()?;
                if !self.has_step(StepState::Running) {
                    return Err(NotAllowed::NothingToResend);
                }
                self.postpone_step();
                self.watch_until = None;
                self.proceed();
            }
            Resolution::Fail => {
                let message = format!("Given up by a person ({reason}) after: {}", trouble.message);
                self.fail(Failure::new("given_up", message).quoting(trouble.vendor), now);
            }
        }
        Ok(())
    }

    /// For an upgrade that only the calendar's `guards` can ask an approval of.
    pub fn decide(&mut self, verdict: Verdict, guards: &Guards) -> Result<(), NotAllowed> {
        self.take_verdict(verdict, guards.needs_approval())
    }

    /// A rejection cancels the upgrade.
    pub fn take_verdict(
        &mut self,
        verdict: Verdict,
        needs_approval: bool,
    ) -> Result<(), NotAllowed> {
        match (&self.approval, verdict.is_favourable) {
            (Some(given), repeated) if given.is_favourable == repeated => return Ok(()),
            (Some(given), _) if given.is_favourable => return Err(NotAllowed::AlreadyApproved),
            _ => self.ensure_going_on()?,
        }
        if !needs_approval {
            return Err(NotAllowed::NeedsNoApproval);
        }
        self.wait.take_if(|wait| wait.code == WaitCode::ApprovalRequired);
        if !verdict.is_favourable {
            self.cancel(verdict.signature.at)?;
        }
        self.approval = Some(verdict);
        Ok(())
    }

    pub fn ensure_retryable(&self) -> Result<(), NotAllowed> {
        match self.state() {
            State::Failed | State::Cancelled => Ok(()),
            state => Err(NotAllowed::NotRetryable(state)),
        }
    }

    fn ensure_live(&self) -> Result<(), NotAllowed> {
        match self.is_done() {
            true => Err(NotAllowed::Ended(self.state())),
            false => Ok(()),
        }
    }

    pub fn ensure_going_on(&self) -> Result<(), NotAllowed> {
        self.ensure_live()?;
        match self.cancel_requested {
            true => Err(NotAllowed::Cancelling),
            false => Ok(()),
        }
    }
}
