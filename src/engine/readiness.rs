//! Looks inside the cluster: before a step, while it drags on, and after it.

use super::pass::{Interruption, Next, Pass};
use crate::{
    app::Clearance,
    checks::{self, Inside, Testimony, Unseen},
    domain::{
        CheckCode, CheckStatus, Evidence, Failure, Intent, Observation, Plan, Settlement, Step,
        Survey, Time, VendorWords, WaitCode,
    },
    vendors::Vendor,
};

/// Between runs of checks that fail, in poll intervals. They ask much more of a cluster than a poll.
const BETWEEN_CHECKS: u32 = 6;

/// What comes of asking the kubelets about a step.
pub(super) enum Hearing {
    /// What its success rests on, with why that is no more.
    Accepts(Evidence, Option<String>),
    Objects(String),
    /// They object, and the waiver that might answer that has yet to be approved.
    AwaitsApproval,
}

impl Pass<'_> {
    /// `None` if the checks let the next step start.
    pub async fn check_again(
        &mut self,
        vendor: &dyn Vendor,
        plan: &Plan,
        survey: &Survey,
        clearance: &Clearance,
    ) -> Result<Option<Next>, Interruption> {
        let facts = (&self.upgrade.goal, plan, survey);
        let checks =
            self.engine.app.run_checks(vendor, &self.cluster, facts, true, self.now).await?;
        self.upgrade.note_checks(checks);
        let blockers = self.upgrade.check_blockers(&clearance.guards(&self.upgrade));
        if blockers.is_empty() {
            return Ok(None);
        }
        let failure = Failure::of_blockers(&blockers);
        if self.upgrade.gives_way() {
            return Ok(Some(self.fail(failure)));
        }
        let last_step = self.upgrade.steps.iter().filter_map(|it| it.finished_at).max();
        match last_step.map(|end| end + self.engine.timing.settle).filter(|it| self.now < *it) {
            Some(until) => self.upgrade.wait_for(
                WaitCode::AwaitingChecks,
                failure.message,
                Some(until),
                self.now,
            ),
            None => self.upgrade.raise(failure, self.now),
        }
        Ok(Some(Next::At(self.now + self.poll_interval() * BETWEEN_CHECKS)))
    }

    pub fn stopped_by_precheck(&mut self, step: &Step, words: VendorWords) -> Next {
        let check = CheckCode::VendorPrecheck.is(CheckStatus::Fail, &words.message, self.now);
        let message = format!(
            "The vendor's precheck stopped the step \"{step}\" before anything changed. Remove the cause and retry, or start again and waive {}. The vendor said: {}",
            check.code, check.message
        );
        self.upgrade.checks.retain(|it| it.code != check.code);
        self.upgrade.checks.push(check);
        self.settle_intent(Settlement::Declined);
        self.fail(Failure::new("check_failed", message).quoting(Some(words)))
    }

    /// The pods that keep `step` from draining a node, as far as they can be seen. This only
    /// explains, so it does not wait for a look that is throttled.
    pub async fn stuck_drains(
        &self,
        step: &Step,
        has_failed: bool,
    ) -> Result<Option<String>, Interruption> {
        Ok(match self.inside_for(step).await? {
            Some(Ok(inside)) => {
                checks::stuck_drains(&inside, step, &self.cluster.observed, has_failed)
                    .await
                    .ok()
                    .flatten()
            }
            _ => None,
        })
    }

    /// Asks the kubelets about a step that the vendor has shown as done since `ended`.
    /// A look that is throttled is made again, and decides nothing.
    pub async fn hear_nodes(
        &mut self,
        intent: &Intent,
        observed: &Observation,
        ended: Time,
    ) -> Result<Hearing, Interruption> {
        let step = &intent.step;
        let is_waived = self.upgrade.waived().contains(&CheckCode::NodesReady);
        // Otherwise a requester alone could turn a broken canary into a success.
        let is_unapproved = is_waived && {
            let db = &mut *self.engine.app.db.acquire().await?;
            Clearance::read(db, &self.cluster, &self.upgrade).await?.awaits_approval(&self.upgrade)
        };
        let accepts_unready = is_waived && !is_unapproved;
        let testimony = match self.inside_for(step).await? {
            None => return Ok(Hearing::Accepts(Evidence::VendorReported, None)),
            Some(Ok(inside)) => {
                checks::testimony(&inside, step, observed, ended, accepts_unready).await
            }
            Some(Err(why)) => Err(why),
        };
        let testimony = testimony.or_else(|why| why.unless_throttled().map(Testimony::Silent))?;
        let verdict = match testimony {
            Testimony::Confirms => Hearing::Accepts(Evidence::NodesVerified, None),
            Testimony::Contradicts(objection) => Hearing::Objects(objection),
            Testimony::Silent(why) if intent.disputed.is_some() => {
                Hearing::Objects(format!("the nodes did not bear that out when last seen. {why}"))
            }
            Testimony::Silent(why) | Testimony::AgreesInPart(why) => {
                let remark = format!("The nodes were not verified. {why}");
                Hearing::Accepts(Evidence::VendorReported, Some(remark))
            }
        };
        let is_disputed = matches!(verdict, Hearing::Objects(_));
        let generation = step.resource().generation_in(observed).cloned().unwrap_or_default();
        self.edit_intent(|intent| intent.disputed = is_disputed.then_some(generation));
        let can_be_approved = is_unapproved && !self.upgrade.cancel_requested;
        Ok(if is_disputed && can_be_approved { Hearing::AwaitsApproval } else { verdict })
    }

    async fn inside_for(
        &self,
        step: &Step,
    ) -> Result<Option<Result<Inside, Unseen>>, Interruption> {
        if !step.rolls_nodes() || !self.account.in_cluster_checks {
            return Ok(None);
        }
        Ok(self.engine.app.look_inside(&*self.vendor().await?, &self.cluster).await?)
    }
}
