//! Between steps, after the database may have lost writes to the cluster.

use super::pass::{Interruption, Next, Pass};
use crate::{
    app::Reviewed,
    domain::{BlockerCode, Failure, Observation, WaitCode},
    vendors::Vendor,
};

/// Between reviews that wait for a person, in poll intervals. Each reads the whole cluster.
const BETWEEN_REVIEWS: u32 = 6;

pub(super) enum Outcome {
    GoOn,
    /// The upgrade may succeed if the cluster, as it was reviewed, needs nothing. It may send nothing.
    OnlySucceed {
        why: String,
        reviewed: Box<Observation>,
    },
    Stop(Next),
}

impl Pass<'_> {
    pub async fn review(&mut self, vendor: &dyn Vendor) -> Result<Outcome, Interruption> {
        let Some(pending) = &self.cluster.unreviewed else {
            return Ok(Outcome::GoOn);
        };
        let (cause, app) = (pending.cause, &self.engine.app);
        Ok(Outcome::Stop(match app.review(vendor, &self.cluster, pending, self.now).await? {
            Reviewed::TooEarly(until) => {
                let message = format!("{cause}. A write that it has lost may not show at the vendor yet");
                self.upgrade.wait_for(WaitCode::AwaitingReview, message, Some(until), self.now);
                Next::At(until)
            }
            Reviewed::Busy(work, observed) => {
                self.see(&observed)?;
                self.wait_out(work, &observed)
            }
            Reviewed::Undecided { why, whole: Some(reviewed) } => {
                return Ok(Outcome::OnlySucceed { why, reviewed: Box::new(reviewed) });
            }
            Reviewed::Undecided { why, whole: None } => self.await_ruling(why),
            // The lost upgrade would have failed here, and only a person retries a failure.
            Reviewed::Over { failure: Some(failure) } => self.fail(Failure::new(
                "operation_failed",
                format!("{cause}, and work on the cluster has gone wrong since it was last read. {failure}. Remove the cause, then retry."),
            )),
            Reviewed::Over { failure: None } => {
                self.cluster.unreviewed = None;
                return Ok(Outcome::GoOn);
            }
        }))
    }

    pub fn await_ruling(&mut self, why: String) -> Next {
        self.raise(Failure::of_blockers(&[BlockerCode::WriteUnconfirmed.because(why)]));
        Next::At(self.now + self.poll_interval() * BETWEEN_REVIEWS)
    }
}
