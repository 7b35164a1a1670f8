//! Decides whether a step that the vendor reports as finished has succeeded.

use std::time::Instant;

use super::{
    pass::{Decision, Next, Pass},
    readiness::KubeletVerdict,
};
use crate::domain::{
    Abort, Answer, Ending, Evidence, FailureCode, Health, Intent, Observation, Receipt, Settlement,
    Step, WaitCode,
};

impl Pass<'_> {
    /// Verifies a step that the vendor reports as finished. It succeeds only if a fresh read shows
    /// its result on a healthy resource, and the kubelets do not contradict that. Both can lag
    /// behind the vendor's report, so they get the settle time to agree before the step fails.
    pub async fn verify_result(
        &mut self,
        intent: &Intent,
        health: &Health,
        observed: &Observation,
    ) -> Decision {
        if let Health::Busy(work) = health {
            self.edit_intent(|intent| intent.finished_since = None);
            return Ok(self.raise_if_overdue().unwrap_or_else(|| {
                self.upgrade.wait_for(WaitCode::VendorBusy, work.clone(), None, self.now);
                self.poll()
            }));
        }
        let (since, read_at) = (intent.finished_since.unwrap_or(self.now), Instant::now());
        self.edit_intent(|intent| intent.finished_since = Some(since));

        let is_shown = *health == Health::Ready && intent.step.is_shown(&intent.before, observed);
        let (code, found) = if !is_shown {
            (
                WaitCode::AwaitingResult,
                health.detail().unwrap_or("a fresh read does not show its result").to_owned(),
            )
        } else if self.cadence.confirms_twice && self.since(since) < self.poll_interval() {
            self.upgrade.proceed();
            return Ok(self.poll());
        } else {
            match self.verify_kubelets(intent, observed, since).await {
                Ok(KubeletVerdict::Accepted(evidence, remark)) => {
                    self.confirm(intent, observed, evidence, remark);
                    return Ok(Next::AfterConfirmation(read_at));
                }
                Ok(KubeletVerdict::Disputed(objection)) => (WaitCode::AwaitingNodes, objection),
                Ok(KubeletVerdict::AwaitsApproval) => {
                    let message = "The nodes do not confirm the step, and the waiver of nodes_ready needs approval";
                    self.upgrade.wait_for(
                        WaitCode::ApprovalRequired,
                        message.into(),
                        None,
                        self.now,
                    );
                    return Ok(self.poll());
                }
                // The nodes could not be read, so their settle time must not start yet.
                Err(interruption) => {
                    self.edit_intent(|edited| edited.finished_since = intent.finished_since);
                    return Err(interruption);
                }
            }
        };
        let message =
            format!("The vendor reports the step \"{}\" as done, but {found}", intent.step);
        let until = since + self.engine.timing.settle;
        // A long wait for a rate-limit slot can use up the settle time before the nodes are first
        // read. They are always read a second time before their state fails the step.
        let is_first_objection = code == WaitCode::AwaitingNodes && intent.disputed.is_none();
        if self.now < until || is_first_objection {
            self.upgrade.wait_for(code, message, Some(until), self.now);
            return Ok(self.poll());
        }
        // This write had no answer, and work found at the vendor was adopted as its own. That work
        // ended well without the step's result, so it was someone else's. Plan again.
        if !matches!(intent.answer, Some(Answer::Accepted(_)))
            && *health == Health::Ready
            && !is_shown
        {
            self.try_again_later(Settlement::NotApplied);
            return Ok(Next::Now);
        }
        Ok(self.fail(
            FailureCode::ResultNotConfirmed
                .because(format!("{message}. Check the cluster, then retry the upgrade.")),
        ))
    }

    fn confirm(
        &mut self,
        intent: &Intent,
        observed: &Observation,
        evidence: Evidence,
        remark: Option<String>,
    ) {
        self.settle_intent(Settlement::Succeeded);
        let remark = match &intent.answer {
            Some(Answer::Accepted(Receipt {
                ending: Some(Ending::NothingToDo(words)), ..
            })) => Some(format!("Nothing changed. The vendor said: {}", words.message)),
            _ => remark,
        };
        if let Step::RestorePace { pool, .. } = &intent.step {
            self.cluster.pace_loans.retain(|it| it.pool != *pool);
        }
        if self.upgrade.may_be_aborted() && intent.step.rolls_nodes() {
            self.upgrade.abort = Some(Abort::too_late());
        }
        self.upgrade.confirm_step(observed, evidence, remark, self.now);
    }
}
