//! Watching work that the vendor has taken, and judging its result.

use std::time::Instant;

use super::{
    pass::{Decision, Interruption, Next, Pass},
    readiness::Hearing,
};
use crate::{
    domain::{
        Answer, Ending, Evidence, Failure, Health, Intent, Observation, Receipt, Resource,
        Settlement, StepState, VendorWords, WaitCode,
    },
    vendors::{Followed, Progress},
};

impl Pass<'_> {
    pub async fn watch(&mut self, intent: &Intent, receipt: &Receipt) -> Decision {
        if let Some(record) = self.upgrade.running_step() {
            record.operation.clone_from(&receipt.operation);
        }
        if let Some(next) = self.first_poll(intent).filter(|_| receipt.ending.is_none()) {
            return Ok(next);
        }
        let (progress, observed) = match receipt.ending.clone() {
            None => match self.ask_about(intent, receipt).await? {
                Followed::Seen(progress, observed) => (progress, *observed),
                Followed::StillRunning(detail) => return self.goes_on(intent, detail).await,
            },
            Some(Ending::NothingToDo(words)) => {
                let observed = self.vendor().await?.observe(&self.cluster.vendor_ref).await?;
                (self.nothing_to_do(intent, &observed, words), observed)
            }
            // Told before any look, which would find another cluster and advise going on with it.
            Some(Ending::Mishap(words)) => {
                return Ok(
                    self.fail(Failure::new("vendor_mishap", &words.message).quoting(Some(words)))
                );
            }
        };
        self.see(&observed)?;
        Ok(match (progress, intent.step.health_in(&observed)) {
            (Progress::Running(detail), health) => self.still_running(intent, detail, health).await?,
            (Progress::RunningFor(pause), health) => {
                match (self.still_running(intent, None, health).await?, self.engine.timing.poll_interval) {
                    (Next::At(due), None) => Next::At(due.max(self.now + pause)),
                    (next, _) => next,
                }
            }
            (_, None) => {
                self.settle_intent(Settlement::Abandoned);
                self.upgrade.close_step(StepState::Skipped, self.now);
                Next::Now
            }
            (Progress::Unknown(why), _) => self.lost_track(intent, &why),
            (Progress::Held(why), _) => self.raise(Failure::new(
                "held_at_vendor",
                format!("{why}, for the step \"{}\". Put that right at the vendor; Kratchet goes on watching.", intent.step),
            )),
            (Progress::Displaced, _) => {
                self.try_again_later(Settlement::Abandoned);
                self.poll()
            }
            (Progress::StoppedByPrecheck(words), _) => self.stopped_by_precheck(&intent.step, words.shortened()),
            (Progress::Failed(words), _) => {
                let words = words.shortened();
                let stuck = self.stuck_drains(&intent.step, true).await?.map(|it| format!(" {it}.")).unwrap_or_default();
                let message = format!(
                    "The step \"{}\" failed at the vendor, and may be half done.{stuck} Remove the cause, then retry. The vendor said: {}",
                    intent.step, words.message
                );
                self.fail(Failure::new("operation_failed", message).quoting(Some(words)))
            }
            (Progress::Finished, Some(health)) => self.judge(intent, health, &observed).await?,
        })
    }

    /// The vendor's word is enough where a read can check it, or where a later hop makes the vendor
    /// check it again.
    fn nothing_to_do(
        &self,
        intent: &Intent,
        observed: &Observation,
        words: VendorWords,
    ) -> Progress {
        let can_be_read = intent.step.resource().version_in(observed).is_some();
        let mut later = self.upgrade.steps_in(StepState::Pending);
        match can_be_read || later.any(|step| step.resource() == Resource::ControlPlane) {
            true => Progress::Finished,
            false => Progress::Failed(words),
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
        if let (Some(Health::Failed(trouble) | Health::Stopped(trouble)), true) =
            (health, was_healthy)
        {
            let message = format!(
                "{trouble}, while the step \"{}\" is under way. Kratchet goes on watching.",
                intent.step
            );
            return Ok(self.raise(Failure::new("cluster_unhealthy", message)));
        }
        Ok(self.keep_watching(intent))
    }

    /// After a short poll, which leaves the step's progress as it is unless the vendor has news.
    async fn goes_on(&mut self, intent: &Intent, detail: Option<String>) -> Decision {
        let shown = self.upgrade.running_step().and_then(|it| it.progress.as_deref());
        if detail.as_ref().is_some_and(|it| !shown.unwrap_or_default().starts_with(it)) {
            self.note_progress(intent, detail).await?;
        }
        Ok(self.keep_watching(intent))
    }

    fn keep_watching(&mut self, intent: &Intent) -> Next {
        self.overdue().unwrap_or_else(|| {
            self.upgrade.proceed();
            self.poll_running(intent)
        })
    }

    async fn note_progress(
        &mut self,
        intent: &Intent,
        detail: Option<String>,
    ) -> Result<(), Interruption> {
        // Every drain spends a budget for a while, so a young step is not looked into.
        let stuck = match self.since(intent.sent_at()) < self.engine.timing.settle {
            true => None,
            false => self.stuck_drains(&intent.step, false).await?,
        };
        if let Some(record) = self.upgrade.running_step() {
            record.progress = [detail, stuck]
                .into_iter()
                .flatten()
                .reduce(|vendors, ours| format!("{vendors}. {ours}"));
        }
        Ok(())
    }

    fn lost_track(&mut self, intent: &Intent, why: &str) -> Next {
        if self.since(intent.sent_at()) < self.engine.timing.settle {
            return self.poll();
        }
        let advice = "Kratchet goes on watching. Look at the cluster at the vendor, then resolve with keep_watching, resend or fail.";
        self.raise(Failure::new(
            "progress_unknown",
            format!("{why}, for the step \"{}\". {advice}", intent.step),
        ))
    }

    /// The vendor says that the work ended well. That is a success only if a fresh read shows the
    /// result on a healthy resource, and the nodes do not deny it.
    async fn judge(
        &mut self,
        intent: &Intent,
        health: &Health,
        observed: &Observation,
    ) -> Decision {
        if let Health::Busy(work) = health {
            self.edit_intent(|intent| intent.finished_since = None);
            return Ok(self.overdue().unwrap_or_else(|| {
                self.upgrade.wait_for(WaitCode::VendorBusy, work.clone(), None, self.now);
                self.poll()
            }));
        }
        let (since, read_at) = (intent.finished_since.unwrap_or(self.now), Instant::now());
        self.edit_intent(|intent| intent.finished_since = Some(since));

        let is_shown = *health == Health::Ready && intent.step.is_shown(&intent.before, observed);
        let (code, found) = match is_shown {
            false => (
                WaitCode::AwaitingResult,
                health.detail().unwrap_or("a fresh read does not show its result").to_owned(),
            ),
            true if self.pace.confirms_twice && self.since(since) < self.poll_interval() => {
                self.upgrade.proceed();
                return Ok(self.poll());
            }
            true => match self.hear_nodes(intent, observed, since).await {
                Ok(Hearing::Accepts(evidence, remark)) => {
                    self.confirm(intent, observed, evidence, remark);
                    return Ok(Next::AfterProof(read_at));
                }
                Ok(Hearing::Objects(objection)) => (WaitCode::AwaitingNodes, objection),
                Ok(Hearing::AwaitsApproval) => {
                    let message = "The nodes do not bear out the step, and the waiver of nodes_ready needs approval";
                    self.upgrade.wait_for(
                        WaitCode::ApprovalRequired,
                        message.into(),
                        None,
                        self.now,
                    );
                    return Ok(self.poll());
                }
                // The nodes' time to agree does not begin until they can be asked.
                Err(interruption) => {
                    self.edit_intent(|edited| edited.finished_since = intent.finished_since);
                    return Err(interruption);
                }
            },
        };
        let message =
            format!("The vendor reports the step \"{}\" as done, but {found}", intent.step);
        let until = since + self.engine.timing.settle;
        // After a long wait for a quota, the first objection that is heard is not yet the last word.
        let is_first_objection = code == WaitCode::AwaitingNodes && intent.disputed.is_none();
        if self.now < until || is_first_objection {
            self.upgrade.wait_for(code, message, Some(until), self.now);
            return Ok(self.poll());
        }
        // Adopted work that ended well without our result was someone else's.
        if !matches!(intent.answer, Some(Answer::Accepted(_)))
            && *health == Health::Ready
            && !is_shown
        {
            self.try_again_later(Settlement::NotApplied);
            return Ok(Next::Now);
        }
        Ok(self.fail(Failure::new(
            "result_not_confirmed",
            format!("{message}. Look at the cluster, then retry."),
        )))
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
        self.upgrade.confirm_step(observed, evidence, remark, self.now);
    }
}
