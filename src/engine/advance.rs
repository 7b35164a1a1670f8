//! Between steps: plan again on a fresh reading, and begin the first step if nothing forbids it.

use std::time::Instant;

use uuid::Uuid;

use super::{
    pass::{Decision, Interruption, Next, Pass},
    recheck, review,
};
use crate::{
    app::{Clearance, contradicted, support_after_hop},
    domain::{
        BlockerCode, Change, Failure, Hold, Intent, Plan, Resource, Step, StepRecord, StepState,
        Survey, WaitCode,
    },
    planner::{self, Facts},
    store,
    vendors::{Focus, Vendor, sharing_lists},
};

/// A decision on an image can take days, and each look spends quota.
const POLLS_BETWEEN_IMAGE_READS: u32 = 20;

fn outline(step: &Step) -> (&str, Resource<'_>) {
    (step.kind(), step.resource())
}

impl Pass<'_> {
    pub async fn advance(&mut self, is_checked: bool) -> Decision {
        let clearance = Clearance::read(
            &mut *self.engine.app.db.acquire().await?,
            &self.cluster,
            &self.upgrade,
        )
        .await?;
        // A hold must not hide a call for a person, so trouble is watched until it has passed.
        let may_rest = self.upgrade.error.is_none() || self.upgrade.cancel_requested;
        // With no step left, a pause or a cancel does not keep the upgrade from its true end.
        if may_rest
            && self.upgrade.has_step(StepState::Pending)
            && let Some(next) = self.held(&clearance)
        {
            return Ok(next);
        }
        let vendor = self.vendor().await?;
        let undecided = match Box::pin(self.review(&*vendor)).await? {
            review::Outcome::GoOn => None,
            review::Outcome::OnlySucceed { why, reviewed } => Some((why, reviewed)),
            review::Outcome::Stop(next) => return Ok(next),
        };
        // The look that proved a step serves once, and only with time left for the checks.
        let is_last = !self.upgrade.has_step(StepState::Pending);
        let proved_at =
            self.proved_at.take().filter(|at| is_last || at.elapsed() < self.pace.survey_lasts / 2);
        let (mut plan, mut survey) = self.plan_next(&*vendor, proved_at.is_some()).await?;
        self.support = support_after_hop(&*vendor, &self.cluster, &survey.observed).await;
        let surveyed_at = proved_at.unwrap_or_else(Instant::now);
        if let Some((why, reviewed)) = undecided {
            // A lost write may have begun to show between the review and this read.
            if !plan.has_arrived() || !Change::between(&reviewed, &survey.observed).is_empty() {
                return Ok(self.held(&clearance).unwrap_or_else(|| self.await_ruling(why)));
            }
        }
        if plan.has_arrived() {
            self.upgrade.succeed(self.now);
            return Ok(Next::WhenWoken);
        }
        let repeated = plan.steps.iter().find_map(|step| self.completed(step)).cloned();
        if plan.blockers.is_empty() && repeated.is_none() {
            self.upgrade.replan(&plan.steps);
        }
        if may_rest && let Some(next) = self.held(&clearance) {
            return Ok(next);
        }

        if !plan.changed_images.is_empty() && self.upgrade.is_bound_to_images() {
            self.upgrade.stop_for_images(&plan.changed_images);
            return Ok(Next::At(self.now + self.poll_interval() * POLLS_BETWEEN_IMAGE_READS));
        }
        self.upgrade.note_images(&plan.changed_images);
        // What a busy vendor shows and offers may be passing, so it is waited out before judging.
        if let Some(work) = plan.busy {
            return Ok(self.wait_out(work, &survey.observed));
        }
        if let Some(record) = repeated {
            return Ok(self.refuse_to_repeat(&record));
        }
        clearance.guards(&self.upgrade).screen(&mut plan, &survey.observed, self.now);
        let Some(step) = plan.steps.first().cloned() else {
            let failure = Failure::of_blockers(&plan.blockers);
            // The write's work may yet show, and the upgrade then goes on by itself.
            let may_pass = plan.is_blocked_by(&[BlockerCode::WriteUnconfirmed]);
            return Ok(if self.upgrade.gives_way() && !may_pass {
                self.fail(failure)
            } else {
                self.raise(failure)
            });
        };
        if let Err(blocker) = planner::check_step(&step, &self.upgrade.goal, &survey) {
            return Ok(self.raise(Failure::of_blockers(&[blocker])));
        }
        if !is_checked {
            if let Some(next) = self.check_again(&*vendor, &plan, &survey, &clearance).await? {
                return Ok(next);
            }
            // The write must rest on a fresh survey, however long a cluster took to answer.
            if surveyed_at.elapsed() > self.pace.survey_lasts {
                return Box::pin(self.advance(true)).await;
            }
        }
        if let Some(next) = self.held(&clearance) {
            return Ok(next);
        }
        vendor.note_waivers(&self.upgrade.waived(), &mut survey.memo);
        vendor.prepare(&self.cluster.vendor_ref, &step, &mut survey).await?;
        self.intend(step, survey).await?;
        Ok(Next::Send(vendor))
    }

    /// Reads only what the expected next step needs. Any other outcome is judged on a whole survey,
    /// and so is an upgrade that needs attention.
    async fn plan_next(
        &mut self,
        vendor: &dyn Vendor,
        follows_a_look: bool,
    ) -> Result<(Plan, Survey), Interruption> {
        if self.upgrade.error.is_none() {
            let pending: Vec<_> = self.upgrade.steps_in(StepState::Pending).cloned().collect();
            let focus = Focus {
                request: &self.upgrade.goal.request,
                pending: &pending,
                known: &self.cluster.observed,
                follows_a_look,
            };
            let survey = vendor.survey_for(&self.cluster.vendor_ref, focus);
            let survey = sharing_lists(self.since(self.upgrade.created_at), survey).await?;
            let plan = self.plan_on(&survey).await?;
            let (planned, expected) = (plan.steps.iter(), pending.iter());
            if plan.blockers.is_empty() && planned.map(outline).eq(expected.map(outline)) {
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

    async fn plan_on(&mut self, survey: &Survey) -> Result<Plan, Interruption> {
        self.see(&survey.observed)?;
        let (db, settle) = (&self.engine.app.db, self.engine.timing.settle);
        let read = (self.cluster.vendor.as_str(), &survey.observed, self.now);
        if let Some(result) = contradicted(db, read, settle).await? {
            return Err(Interruption::StaleRead(Box::new(result)));
        }
        let history = store::history::of(db, &self.cluster).await?;
        let done: Vec<_> = self.upgrade.steps_in(StepState::Succeeded).cloned().collect();
        let facts = Facts { survey, history: &history, done: &done };
        Ok(planner::plan(&self.upgrade.goal, facts))
    }

    /// The gates that people set in front of every step.
    fn held(&mut self, clearance: &Clearance) -> Option<Next> {
        if self.upgrade.cancel_requested {
            self.upgrade.finish_cancelled(self.now);
            return Some(Next::WhenWoken);
        }
        if self.upgrade.pause_requested {
            self.upgrade.proceed();
            return Some(Next::WhenWoken);
        }
        let Hold { code, message, until } = clearance.hold(&self.upgrade, self.now)?;
        self.upgrade.wait_for(code, message, until, self.now);
        Some(Next::At(recheck(until, self.now)))
    }

    fn completed(&self, step: &Step) -> Option<&StepRecord> {
        let mut records = self.upgrade.steps.iter();
        records.find(|it| it.state == StepState::Succeeded && step.repeats(&it.step))
    }

    /// Either the reading is stale, which passes, or someone undid our work, which is not fought.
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
        self.raise(Failure::new("step_undone", format!("{message}. {advice}")))
    }

    async fn intend(&mut self, step: Step, survey: Survey) -> sqlx::Result<()> {
        let token =
            store::intents::token_to_reuse(&self.engine.app.db, self.upgrade.id, &step).await?;
        self.upgrade.start_step(self.now);
        self.intent = Some(Intent {
            id: Uuid::now_v7(),
            token: token.unwrap_or_else(Uuid::new_v4),
            step,
            before: survey.observed,
            memo: survey.memo,
            // The settle time runs from here, so it must not include the wait for a quota.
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
