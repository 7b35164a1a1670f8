//! The pass of an upgrade that is between steps. It plans again from a fresh survey, and creates
//! the intent for the plan's first step if nothing forbids that step.

use std::time::Instant;

use uuid::Uuid;

use super::{
    next_recheck,
    pass::{Decision, Next, Pass},
    restore_review,
};
use crate::{
    app::{Restrictions, support_after_hop},
    domain::{
        Baseline, BlockerCode, Change, Failure, FailureCode, Hold, Intent, Plan, Step, StepRecord,
        StepState, Survey, WaitCode,
    },
    planner, store,
};

/// Poll intervals between reads while an operator decides whether to accept a changed node image.
/// That can take days, and each read uses the vendor's quota.
const POLLS_BETWEEN_IMAGE_READS: u32 = 20;

impl Pass<'_> {
    /// Decides what the upgrade does next. With `checks_passed`, this pass has already run the
    /// checks and does not run them again.
    pub async fn advance(&mut self, checks_passed: bool) -> Decision {
        let restrictions = self.restrictions().await?;
        // A hold, such as a pause or a freeze, must not hide that the upgrade needs attention.
        // While it has an error, the cluster is therefore still read, until the error clears.
        let may_hold = self.upgrade.error.is_none() || self.upgrade.cancel_requested;
        // If no step is pending, a hold is not applied yet: the read below may show that the
        // upgrade has succeeded, which a pause or a cancel should not hide.
        if may_hold
            && self.upgrade.has_step(StepState::Pending)
            && let Some(next) = self.stop_if_held(&restrictions)
        {
            return Ok(next);
        }
        let vendor = self.vendor().await?;
        let undecided = match Box::pin(self.review(&*vendor)).await? {
            restore_review::Outcome::Continue => None,
            restore_review::Outcome::OnlySucceed { why, reviewed } => Some((why, reviewed)),
            restore_review::Outcome::Stop(next) => return Ok(next),
        };
        if undecided.is_none()
            && let Some(next) = self.keep_awaiting_nodes(&*vendor).await?
        {
            return Ok(next);
        }
        // If this worker has just read the cluster to confirm a step, that read is reused once for
        // the next plan. It has to be young enough to leave time for the checks, unless no step is
        // left to check.
        let is_last = !self.upgrade.has_step(StepState::Pending);
        let confirming_read_at = self
            .confirming_read_at
            .take()
            .filter(|at| is_last || at.elapsed() < self.cadence.survey_max_age / 2);
        let (mut plan, mut survey) = self.plan_next(&*vendor, confirming_read_at.is_some()).await?;
        self.support = support_after_hop(&*vendor, &self.cluster, &survey.observed).await;
        let surveyed_at = confirming_read_at.unwrap_or_else(Instant::now);
        if let Some((why, reviewed)) = undecided {
            // A write that the database lost may start to show at the vendor between the restore
            // review and this read. The review then says nothing about the cluster as it is, so the
            // upgrade succeeds only if the two reads agree.
            if !plan.has_arrived() || !Change::between(&reviewed, &survey.observed).is_empty() {
                return Ok(self
                    .stop_if_held(&restrictions)
                    .unwrap_or_else(|| self.await_operator(why)));
            }
        }
        if plan.has_arrived() {
            if let Some(next) = self.await_nodes_at_the_end(&*vendor, &survey.observed).await? {
                return Ok(next);
            }
            self.upgrade.succeed(self.now);
            return Ok(Next::WhenWoken);
        }
        let repeated = self.completed(&plan.steps).cloned();
        if plan.blockers.is_empty() && repeated.is_none() {
            self.upgrade.replan(&plan.steps);
        }
        if may_hold && let Some(next) = self.stop_if_held(&restrictions) {
            return Ok(next);
        }

        if !plan.changed_images.is_empty() && self.upgrade.is_bound_to_images() {
            self.upgrade.stop_for_images(&plan.changed_images);
            return Ok(Next::At(self.now + self.poll_interval() * POLLS_BETWEEN_IMAGE_READS));
        }
        self.upgrade.note_images(&plan.changed_images);
        // While the vendor is busy, the cluster's state and the offered versions may be temporary.
        // Blockers are therefore judged only after that work has ended.
        if let Some(work) = plan.busy {
            return Ok(self.wait_while_busy(work, &survey.observed));
        }
        if let Some(record) = repeated {
            return Ok(self.refuse_to_repeat(&record));
        }
        restrictions.rules(&self.upgrade).apply_to_plan(&mut plan, &survey.observed, self.now);
        if self.upgrade.goal.rollback.is_some() {
            planner::rollback::recode_blockers(&mut plan);
        }
        let Some(step) = plan.steps.first().cloned() else {
            return Ok(self.stop_for_blockers(&plan));
        };
        if matches!(step, Step::RestorePace { .. }) {
            return Box::pin(self.restore_pace(step)).await;
        }
        if let Some(next) = self.await_nodes_before(&*vendor, &step, &survey, checks_passed).await?
        {
            return Ok(next);
        }
        let checked = match &self.upgrade.goal.rollback {
            Some(goal) => planner::rollback::check_step(&step, goal, &survey.observed),
            None => planner::check_step(&step, &self.upgrade.goal, &survey),
        };
        if let Err(blocker) = checked {
            return Ok(self.raise(Failure::of_blockers(&[blocker])));
        }
        // The readiness checks do not hold a rollback, since what fails them may be why it is needed.
        if !checks_passed && self.upgrade.goal.rollback.is_none() {
            if let Some(next) = self.check_again(&*vendor, &plan, &survey, &restrictions).await? {
                return Ok(next);
            }
            // The checks can be slow, and the cluster can change while they run. If the survey has
            // become too old to base a write on, survey and plan again without the checks.
            if surveyed_at.elapsed() > self.cadence.survey_max_age {
                return Box::pin(self.advance(true)).await;
            }
        }
        if let Some(next) = self.stop_if_held(&restrictions) {
            return Ok(next);
        }
        vendor.note_waivers(&self.upgrade.waived(), &mut survey.memo);
        vendor.prepare(&self.cluster.vendor_ref, &step, &mut survey).await?;
        self.create_intent(step, survey).await?;
        Ok(Next::Send(vendor))
    }

    fn stop_for_blockers(&mut self, plan: &Plan) -> Next {
        let failure = Failure::of_blockers(&plan.blockers);
        // An unconfirmed write may still show at the vendor, which removes this blocker, so the
        // upgrade does not fail for it.
        let may_clear = plan.is_blocked_by(&[BlockerCode::WriteUnconfirmed]);
        // A rollback that is refused before its first write ends, and so frees the cluster.
        let is_refused = self.upgrade.goal.rollback.is_some() && self.upgrade.started_at.is_none();
        if is_refused || (self.upgrade.fails_when_blocked() && !may_clear) {
            self.fail(failure)
        } else {
            self.raise(failure)
        }
    }

    /// Applies whatever an operator has put in the way of the next step: a cancel, a pause, a
    /// freeze, a closed window, a missing approval or a rollout's limits. `None` if there is
    /// nothing.
    pub fn stop_if_held(&mut self, restrictions: &Restrictions) -> Option<Next> {
        if self.upgrade.cancel_requested {
            self.upgrade.finish_cancelled(self.now);
            return Some(Next::WhenWoken);
        }
        if self.upgrade.pause_requested {
            self.upgrade.proceed();
            return Some(Next::WhenWoken);
        }
        let Hold { code, message, until } = restrictions.hold(&self.upgrade, self.now)?;
        self.upgrade.wait_for(code, message, until, self.now);
        Some(Next::At(next_recheck(until, self.now)))
    }

    pub async fn restrictions(&self) -> sqlx::Result<Restrictions> {
        let db = &mut *self.engine.app.db.acquire().await?;
        Restrictions::read(db, &self.cluster, &self.upgrade).await
    }

    /// A step that has succeeded, and that one of the `planned` steps would repeat. A pace is set
    /// anew for each roll, so it is a repeat only if no other step comes in between.
    fn completed(&self, planned: &[Step]) -> Option<&StepRecord> {
        let succeeded = || self.upgrade.steps.iter().filter(|it| it.state == StepState::Succeeded);
        let sets_pace = |step: &Step| matches!(step, Step::Pace { .. });
        let just_set = || succeeded().rev().take_while(|it| sets_pace(&it.step));
        let mut next_to_set = planned.iter().take_while(|it| sets_pace(it));
        let mut others = planned.iter().filter(|it| !it.is_pace());
        (next_to_set.find_map(|step| just_set().find(|it| step.repeats(&it.step))))
            .or_else(|| others.find_map(|step| succeeded().find(|it| step.repeats(&it.step))))
    }

    /// Handles a plan that contains a step which has already succeeded. Within the settle time the
    /// read may be stale, so the upgrade waits. After that, someone has undone the step, and the
    /// upgrade needs attention, because Kratchet does not override other people's changes.
    fn refuse_to_repeat(&mut self, record: &StepRecord) -> Next {
        let message = format!(
            "The step \"{}\" succeeded, and the vendor no longer shows its result",
            record.step
        );
        let until = record.finished_at.unwrap_or(self.now) + self.engine.timing.settle;
        if self.now < until {
            self.upgrade.wait_for(WaitCode::AwaitingResult, message, Some(until), self.now);
            return self.poll();
        }
        let advice = "Kratchet does not repeat it by itself. To send it again, cancel this upgrade and retry it.";
        self.raise(FailureCode::StepUndone.because(format!("{message}. {advice}")))
    }

    pub async fn create_intent(&mut self, step: Step, survey: Survey) -> sqlx::Result<()> {
        // An upgrade can set the same pace for two rolls, and the vendor must not drop the second.
        let token =
            store::intents::token_to_reuse(&self.engine.app.db, self.upgrade.id, &step).await?;
        let token = token.filter(|_| !step.is_pace());
        self.upgrade.start_step(self.now);
        if let Some(record) = self.upgrade.running_step().filter(|_| !step.is_pace()) {
            record.baseline = Some(Baseline::of(&step, &survey.observed, survey.rules.rollback));
        }
        self.cluster.note_write(&step, &survey.observed);
        let ids = (Uuid::now_v7(), token.unwrap_or_else(Uuid::new_v4));
        // The settle time is counted from here, so add the time that this pass has taken. It may
        // have waited long for a rate-limit slot.
        self.intent = Some(Intent::new(step, survey, ids, self.now + self.began.elapsed()));
        Ok(())
    }
}
