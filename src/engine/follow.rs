//! During a step: find out what became of its write, and judge the result.

use super::pass::{Decision, Interruption, Next, Pass};
use crate::{
    domain::{
        Answer, Evidence, Failure, Fault, Health, Intent, Observation, Receipt, Settlement,
        StepState, Time, VendorError, WaitCode,
    },
    vendors::{Progress, Recovery},
};

impl Pass<'_> {
    pub async fn follow(&mut self, intent: &Intent) -> Decision {
        match (&intent.answer, &intent.adopted) {
            (Some(Answer::Error(error)), _) if error.fault != Fault::Unanswered => {
                self.declined(intent, error).await
            }
            (Some(Answer::Accepted(receipt)), _) | (_, Some(receipt)) => {
                self.watch(intent, receipt).await
            }
            _ => self.unanswered(intent).await,
        }
    }

    /// The write certainly did nothing.
    async fn declined(&mut self, intent: &Intent, error: &VendorError) -> Decision {
        self.settle_intent(Settlement::Declined);
        if !matches!(error.fault, Fault::Refused | Fault::NotFound) {
            self.upgrade.postpone_step();
            return Ok(self.back_off(error));
        }
        // A refusal is final, unless the cluster has moved on and it was an answer to that.
        let replanned = match self.vendor().await {
            Ok(vendor) => self.plan_afresh(&*vendor).await,
            Err(error) => Err(error.into()),
        };
        let was_overtaken = match replanned {
            Ok((plan, _)) => {
                let is_other_work =
                    !plan.steps.first().is_some_and(|step| step.repeats(&intent.step));
                plan.busy.is_some() || (plan.blockers.is_empty() && is_other_work)
            }
            Err(Interruption::Vendor(error)) if error.fault != Fault::NotFound => false,
            Err(interruption) => return Err(interruption),
        };
        if was_overtaken {
            self.upgrade.postpone_step();
            return Ok(self.poll());
        }
        let message = format!("The step \"{}\" was not started. {error}", intent.step);
        Ok(self
            .fail(Failure::new("vendor_refused", message).quoting(error.words.as_deref().cloned())))
    }

    /// The write may or may not have arrived, and only the vendor can say.
    async fn unanswered(&mut self, intent: &Intent) -> Decision {
        let (recovery, observed) =
            self.vendor().await?.recover(&self.cluster.vendor_ref, intent).await?;
        self.see(&observed)?;
        let settled_at = intent.sent_at() + self.engine.timing.settle;
        let (cause, words) = match &intent.answer {
            Some(Answer::Error(error)) => (error.to_string(), error.words.as_deref().cloned()),
            _ => ("The worker stopped before an answer came".to_owned(), None),
        };
        let message =
            format!("It is not known whether the step \"{}\" began. {cause}", intent.step);
        Ok(match recovery {
            Recovery::Applied(receipt) => {
                self.edit_intent(|intent| intent.adopted = Some(receipt));
                Next::Now
            }
            _ if self.now < settled_at => {
                self.upgrade.wait_for(
                    WaitCode::WriteUnanswered,
                    message,
                    Some(settled_at),
                    self.now,
                );
                Next::At(settled_at.min(self.now + self.poll_interval()))
            }
            Recovery::NotApplied => {
                self.settle_intent(Settlement::NotApplied);
                self.upgrade.postpone_step();
                Next::Now
            }
            Recovery::Unclear => {
                let advice = "Look at the cluster at the vendor, then resolve with keep_watching, resend or fail.";
                self.raise(
                    Failure::new("write_unconfirmed", format!("{message}. {advice}"))
                        .quoting(words),
                )
            }
        })
    }

    async fn watch(&mut self, intent: &Intent, receipt: &Receipt) -> Decision {
        if let Some(record) = self.upgrade.running_step() {
            record.operation.clone_from(&receipt.operation);
        }
        let (progress, observed) =
            self.vendor().await?.follow(&self.cluster.vendor_ref, intent, receipt).await?;
        self.see(&observed)?;
        Ok(match (progress, intent.step.health_in(&observed)) {
            (Progress::Running(detail), health) => self.still_running(intent, detail, health),
            (_, None) => {
                self.settle_intent(Settlement::Abandoned);
                self.upgrade.close_step(StepState::Skipped, self.now);
                Next::Now
            }
            (Progress::Failed(words), _) => {
                let message = format!(
                    "The step \"{}\" failed at the vendor, and may be half done. Remove the cause, then retry. The vendor said: {}",
                    intent.step, words.message
                );
                self.fail(Failure::new("operation_failed", message).quoting(Some(words)))
            }
            (Progress::Finished, Some(health)) => self.judge(intent, health, &observed),
        })
    }

    fn still_running(
        &mut self,
        intent: &Intent,
        detail: Option<String>,
        health: Option<&Health>,
    ) -> Next {
        self.edit_intent(|intent| intent.finished_since = None);
        if let Some(record) = self.upgrade.running_step() {
            record.progress = detail;
        }
        let was_healthy = intent.step.health_in(&intent.before) == Some(&Health::Ready);
        if let (Some(Health::Failed(trouble)), true) = (health, was_healthy) {
            let message = format!(
                "{trouble}, while the step \"{}\" is under way. Kratchet goes on watching.",
                intent.step
            );
            return self.raise(Failure::new("cluster_unhealthy", message));
        }
        self.overdue().unwrap_or_else(|| {
            self.upgrade.proceed();
            self.poll()
        })
    }

    /// The vendor says that the work ended well. That is a success only if a fresh read shows the
    /// result on a healthy resource.
    fn judge(&mut self, intent: &Intent, health: &Health, observed: &Observation) -> Next {
        if let Health::Busy(work) = health {
            self.edit_intent(|intent| intent.finished_since = None);
            return self.overdue().unwrap_or_else(|| {
                self.upgrade.wait_for(WaitCode::VendorBusy, work.clone(), None, self.now);
                self.poll()
            });
        }
        let since = intent.finished_since.unwrap_or(self.now);
        self.edit_intent(|intent| intent.finished_since = Some(since));

        if *health == Health::Ready && intent.step.is_shown(&intent.before, observed) {
            if self.pace.confirms_twice && intent.finished_since.is_none() {
                self.upgrade.proceed();
                return self.poll();
            }
            self.settle_intent(Settlement::Succeeded);
            self.upgrade.confirm_step(observed, Evidence::VendorReported, self.now);
            return Next::Now;
        }
        let found = health.detail().unwrap_or("a fresh read does not show its result");
        let message =
            format!("The vendor reports the step \"{}\" as done, but {found}", intent.step);
        let until: Time = since + self.engine.timing.settle;
        if self.now < until {
            self.upgrade.wait_for(WaitCode::AwaitingResult, message, Some(until), self.now);
            return self.poll();
        }
        self.fail(Failure::new(
            "result_not_confirmed",
            format!("{message}. Look at the cluster, then retry."),
        ))
    }

    fn edit_intent(&mut self, edit: impl FnOnce(&mut Intent)) {
        self.intent.as_mut().map(edit);
    }
}
