//! The pass of an upgrade that is between steps. It plans again from a fresh survey, and creates
//! the intent for the plan's first step if nothing forbids that step.

use std::time::Instant;

use uuid::Uuid;

use super::{
    next_recheck,
    pass::{Decision, Interruption, Next, Pass},
    restore_review,
};
use crate::{
    app::{Restrictions, find_missing_result, support_after_hop},
    domain::{
        BlockerCode, Change, Failure, FailureCode, Hold, Intent, Plan, Resource, Step, StepRecord,
        StepState, Survey, WaitCode,
    },
    planner::{self, Facts},
    store,
    vendors::{Focus, Vendor, sharing_lists},
};

/// Poll intervals between reads while an operator decides whether to accept a changed node image.
/// That can take days, and each read uses the vendor's quota.
const POLLS_BETWEEN_IMAGE_READS: u32 = 20;

fn kind_and_resource(step: &Step) -> (&str, Resource<'_>) {
    (step.kind(), step.resource())
}

impl Pass<'_> {
    /// Decides what the upgrade does next. With `checks_passed`, this pass has already run the
    /// checks and does not run them again.
    pub async fn advance(&mut self, checks_passed: bool) -> Decision {
        let restrictions = Restrictions::read(
            &mut *self.engine.app.db.acquire().await?,
            &self.cluster,
            &self.upgrade,
        )
        .await?;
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
            .filter(|at| is_last || at.elapsed() < self.pace.survey_max_age / 2);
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
        let repeated = plan.steps.iter().find_map(|step| self.completed(step)).cloned();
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
        restrictions.guards(&self.upgrade).apply_to_plan(&mut plan, &survey.observed, self.now);
        let Some(step) = plan.steps.first().cloned() else {
            let failure = Failure::of_blockers(&plan.blockers);
            // An unconfirmed write may still show at the vendor, which removes this blocker, so the
            // upgrade does not fail for it.
            let may_clear = plan.is_blocked_by(&[BlockerCode::WriteUnconfirmed]);
            return Ok(if self.upgrade.fails_when_blocked() && !may_clear {
                self.fail(failure)
            } else {
                self.raise(failure)
            });
        };
        if let Some(next) = self.await_nodes_before(&*vendor, &step, &survey, checks_passed).await?
        {
            return Ok(next);
        }
        if let Err(blocker) = planner::check_step(&step, &self.upgrade.goal, &survey) {
            return Ok(self.raise(Failure::of_blockers(&[blocker])));
        }
        if !checks_passed {
            if let Some(next) = self.check_again(&*vendor, &plan, &survey, &restrictions).await? {
                return Ok(next);
            }
            // The checks can be slow, and the cluster can change while they run. If the survey has
            // become too old to base a write on, survey and plan again without the checks.
            if surveyed_at.elapsed() > self.pace.survey_max_age {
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

    /// Plans from a partial survey, which reads only what the expected next step needs. It falls
    /// back to a full survey if that plan has blockers or unexpected steps, or if the upgrade needs
    /// attention.
    async fn plan_next(
        &mut self,
        vendor: &dyn Vendor,
        may_reuse_last_read: bool,
    ) -> Result<(Plan, Survey), Interruption> {
        if self.upgrade.error.is_none() {
            let pending: Vec<_> = self.upgrade.steps_in(StepState::Pending).cloned().collect();
            let focus = Focus {
                request: &self.upgrade.goal.request,
                pending: &pending,
                known: &self.cluster.observed,
                may_reuse_last_read,
            };
            let survey = vendor.survey_for(&self.cluster.vendor_ref, focus);
            let survey = sharing_lists(self.since(self.upgrade.created_at), survey).await?;
            let plan = self.plan_on(&survey).await?;
            let (planned, expected) = (plan.steps.iter(), pending.iter());
            if plan.blockers.is_empty()
                && planned.map(kind_and_resource).eq(expected.map(kind_and_resource))
            {
                return Ok((plan, survey));
            }
        }
        self.plan_afresh(vendor).await
    }

    pub async fn plan_afresh(
        &mut self,
        vendor: &dyn Vendor,
    ) -> Result<(Plan, Survey), Interruption> {
        let survey = vendor.survey(&self.cluster.vendor_ref, &self.upgrade.goal.request).await?;
        Ok((self.plan_on(&survey).await?, survey))
    }

    /// Plans from `survey`, unless it is a stale read.
    ///
    /// A vendor's reads are eventually consistent. One read shows a step's result and the step is
    /// confirmed, and then the next read shows the old version again. A plan made from that read
    /// would repeat the step. So for the settle time after a step is confirmed, a read that lacks
    /// its result interrupts the pass, and the upgrade waits for a fresher one.
    async fn plan_on(&mut self, survey: &Survey) -> Result<Plan, Interruption> {
        self.note_observation(&survey.observed)?;
        let (db, settle) = (&self.engine.app.db, self.engine.timing.settle);
        let missing =
            find_missing_result(db, &self.cluster.vendor, &survey.observed, self.now, settle);
        if let Some(result) = missing.await? {
            return Err(Interruption::StaleRead(Box::new(result)));
        }
        let history = store::history::of(db, &self.cluster).await?;
        let done: Vec<_> = self.upgrade.steps_in(StepState::Succeeded).cloned().collect();
        let facts = Facts { survey, history: &history, done: &done };
        Ok(planner::plan(&self.upgrade.goal, facts))
    }

    /// Applies whatever an operator has put in the way of the next step: a cancel, a pause, a
    /// freeze, a closed window, a missing approval or a rollout's limits. `None` if there is
    /// nothing.
    fn stop_if_held(&mut self, restrictions: &Restrictions) -> Option<Next> {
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

    fn completed(&self, step: &Step) -> Option<&StepRecord> {
        let mut records = self.upgrade.steps.iter();
        records.find(|it| it.state == StepState::Succeeded && step.repeats(&it.step))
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

    async fn create_intent(&mut self, step: Step, survey: Survey) -> sqlx::Result<()> {
        let token =
            store::intents::token_to_reuse(&self.engine.app.db, self.upgrade.id, &step).await?;
        self.upgrade.start_step(self.now);
        self.intent = Some(Intent {
            id: Uuid::now_v7(),
            token: token.unwrap_or_else(Uuid::new_v4),
            step,
            before: survey.observed,
            memo: survey.memo,
            // The settle time is counted from here, so add the time that this pass has taken. It
            // may have waited long for a rate-limit slot.
            created_at: self.now + self.began.elapsed(),
            answer: None,
            answered_at: None,
            adopted: None,
            finished_since: None,
            disputed: None,
            settlement: None,
        });
        Ok(())
    }
}
