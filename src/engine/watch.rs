//! Polls a step that the vendor has accepted, until the vendor says how it ended.

use super::pass::{Decision, Interruption, Next, Pass};
use crate::{
    domain::{
        Ending, FailureCode, Health, Intent, Observation, Receipt, Resource, Settlement, StepState,
        VendorMessage,
    },
    vendors::{Followed, Progress},
};

impl Pass<'_> {
    pub async fn watch(&mut self, intent: &Intent, receipt: &Receipt) -> Decision {
        if let Some(record) = self.upgrade.running_step() {
            record.operation.clone_from(&receipt.operation);
        }
        let may_abort = |pass: &Self| receipt.ending.is_none() && pass.is_abort_due(intent);
        if may_abort(self) && self.upgrade.abort.as_ref().is_some_and(|it| it.tried_at.is_none()) {
            return self.begin_abort(receipt).await;
        }
        // A further try follows a poll, so that an abort that keeps failing cannot hide the roll's end.
        let next = self.judge(intent, receipt).await?;
        if may_abort(self) && self.intent.as_ref().is_some_and(|it| it.settlement.is_none()) {
            return self.begin_abort(receipt).await;
        }
        Ok(next)
    }

    async fn judge(&mut self, intent: &Intent, receipt: &Receipt) -> Decision {
        if let Some(next) = self.first_poll(intent).filter(|_| receipt.ending.is_none()) {
            return Ok(next);
        }
        let (progress, observed) = match receipt.ending.clone() {
            None => match self.poll_vendor(intent, receipt).await? {
                Followed::Seen(progress, observed) => (progress, *observed),
                Followed::StillRunning(detail) => {
                    return self.after_short_poll(intent, detail).await;
                }
            },
            Some(Ending::NothingToDo(words)) => {
                let observed = self.vendor().await?.observe(&self.cluster.vendor_ref).await?;
                (self.nothing_to_do(intent, &observed, words), observed)
            }
            // Fail without reading the cluster. A read would find a different cluster, and report
            // `cluster_replaced`, whose advice is to carry on with the new one.
            Some(Ending::Mishap(words)) => {
                return Ok(self
                    .fail(FailureCode::VendorMishap.because(&words.message).quoting(Some(words))));
            }
        };
        self.note_observation(&observed)?;
        Ok(match (progress, intent.step.health_in(&observed)) {
            (Progress::Running(detail), health) => {
                self.still_running(intent, detail, health).await?
            }
            (Progress::RunningFor(pause), health) => {
                match (
                    self.still_running(intent, None, health).await?,
                    self.engine.timing.poll_interval,
                ) {
                    (Next::At(due), None) => Next::At(due.max(self.now + pause)),
                    (next, _) => next,
                }
            }
            (_, None) => {
                self.settle_intent(Settlement::Abandoned);
                self.upgrade.close_step(StepState::Skipped, self.now);
                Next::Now
            }
            (Progress::Unknown(why), _) => self.on_unknown_progress(intent, &why),
            (Progress::Held(why), _) => self.raise(FailureCode::HeldAtVendor.because(format!(
                "{why}, for the step \"{}\". Fix that at the vendor; Kratchet keeps watching.",
                intent.step
            ))),
            (Progress::Displaced, _) => {
                self.try_again_later(Settlement::Abandoned);
                self.poll()
            }
            (Progress::StoppedByPrecheck(words), _) => {
                self.stopped_by_precheck(&intent.step, words.shortened())
            }
            (Progress::Failed(_), _)
                if self.upgrade.may_be_aborted() && intent.step.rolls_nodes() =>
            {
                self.end_aborted()
            }
            (Progress::Failed(words), _) => {
                let words = words.shortened();
                let stuck = self
                    .stuck_drains(&intent.step, true)
                    .await?
                    .map(|it| format!(" {it}."))
                    .unwrap_or_default();
                let message = format!(
                    "The step \"{}\" failed at the vendor, and may be half done.{stuck} Remove the cause, then retry. The vendor said: {}",
                    intent.step, words.message
                );
                self.fail(FailureCode::OperationFailed.because(message).quoting(Some(words)))
            }
            // A pace is also given back to a pool whose roll has failed.
            (Progress::Finished, Some(Health::Failed(_))) if intent.step.is_pace() => {
                self.verify_result(intent, &Health::Ready, &observed).await?
            }
            (Progress::Finished, Some(health)) => {
                self.verify_result(intent, health, &observed).await?
            }
        })
    }

    /// Interprets the vendor's answer that there was nothing to change. That counts as finished if
    /// a read can verify the version, or if a later control plane hop makes the vendor check it
    /// again.
    fn nothing_to_do(
        &self,
        intent: &Intent,
        observed: &Observation,
        words: VendorMessage,
    ) -> Progress {
        let can_be_read = intent.step.resource().version_in(observed).is_some();
        let mut later = self.upgrade.steps_in(StepState::Pending);
        if can_be_read || later.any(|step| step.resource() == Resource::ControlPlane) {
            Progress::Finished
        } else {
            Progress::Failed(words)
        }
    }

    async fn still_running(
        &mut self,
        intent: &Intent,
        detail: Option<String>,
        health: Option<&Health>,
    ) -> Decision {
        self.edit_intent(|intent| intent.finished_since = None);
        self.note_progress(intent, detail).await?;
        let was_healthy = intent.step.health_in(&intent.before) == Some(&Health::Ready);
        if let (Some(Health::Failed(problem) | Health::Stopped(problem)), true) =
            (health, was_healthy)
        {
            let message = format!(
                "{problem}, while the step \"{}\" is running. Kratchet keeps watching.",
                intent.step
            );
            return Ok(self.raise(FailureCode::ClusterUnhealthy.because(message)));
        }
        Ok(self.keep_watching(intent))
    }

    /// Handles a poll that found the step still running and did not read the cluster. The step's
    /// progress text changes only if the vendor's part of it has.
    async fn after_short_poll(&mut self, intent: &Intent, detail: Option<String>) -> Decision {
        let shown = self.upgrade.running_step().and_then(|it| it.progress.as_deref());
        if detail.as_ref().is_some_and(|it| !shown.unwrap_or_default().starts_with(it)) {
            self.note_progress(intent, detail).await?;
        }
        Ok(self.keep_watching(intent))
    }

    fn keep_watching(&mut self, intent: &Intent) -> Next {
        self.raise_if_overdue().unwrap_or_else(|| {
            self.upgrade.proceed();
            self.poll_running(intent)
        })
    }

    async fn note_progress(
        &mut self,
        intent: &Intent,
        detail: Option<String>,
    ) -> Result<(), Interruption> {
        // A PodDisruptionBudget is briefly at zero in any drain, so look for a stuck drain only
        // once the step is older than the settle time.
        let stuck = if self.since(intent.sent_at()) < self.engine.timing.settle {
            None
        } else {
            self.stuck_drains(&intent.step, false).await?
        };
        if let Some(record) = self.upgrade.running_step() {
            record.progress = [detail, stuck]
                .into_iter()
                .flatten()
                .reduce(|vendors, ours| format!("{vendors}. {ours}"));
        }
        Ok(())
    }

    fn on_unknown_progress(&mut self, intent: &Intent, why: &str) -> Next {
        if self.since(intent.sent_at()) < self.engine.timing.settle {
            return self.poll();
        }
        let advice = "Kratchet keeps watching. Check the cluster at the vendor, then resolve the upgrade with keep_watching, resend or fail.";
        self.raise(
            FailureCode::ProgressUnknown
                .because(format!("{why}, for the step \"{}\". {advice}", intent.step)),
        )
    }
}
