//! Operator actions on a rollout. They only record the decision, and `planner::next_wave` then
//! works out what happens next.

use std::collections::BTreeSet;

use super::{Member, MemberSummary, Rollout};
use crate::domain::{Calendar, ImageAcceptance, NotAllowed, Signature, State, Target, Verdict};

fn failures_in(stage: usize, members: &[MemberSummary]) -> usize {
    MemberSummary::count(
        members.iter().filter(|it| it.stage == stage && it.state.counts_as_failure()),
    )
}

impl Rollout {
    pub fn pause(&mut self) -> Result<(), NotAllowed> {
        self.ensure_active()?;
        self.pause_requested = true;
        Ok(())
    }

    pub fn resume(&mut self) -> Result<(), NotAllowed> {
        self.ensure_active()?;
        self.pause_requested = false;
        Ok(())
    }

    /// Sets the failure budget of the stage that has exceeded its own or, failing that, of the
    /// stage in which the rollout is paused. Otherwise nothing changes, because a repeated request
    /// must not raise the budget of a stage that has started since.
    pub fn set_budget(
        &mut self,
        budget: u32,
        members: &[MemberSummary],
        signature: Signature,
    ) -> Result<(), NotAllowed> {
        let paused_in =
            self.pause_requested.then(|| self.current_stage().min(self.stages.len() - 1));
        match self.over_budget(members).map(|(stage, _)| stage).or(paused_in) {
            // With too small a budget, resuming would end the pause but leave the rollout halted.
            Some(stage) if failures_in(stage, members) > budget as usize => {
                return Err(NotAllowed::InRollout(format!(
                    "Stage {} already has more failures ({}) than a max_failures of {budget} allows. Nothing was changed.",
                    self.stages[stage].stage.name,
                    failures_in(stage, members)
                )));
            }
            Some(stage) => self.stages[stage].budgets.push((budget, signature)),
            None if self.stages.iter().any(|it| it.max_failures() == budget) => {}
            None => {
                let refusal = "No stage has exceeded its failure budget. To change the current stage's max_failures, pause the rollout first.";
                return Err(NotAllowed::InRollout(refusal.to_owned()));
            }
        }
        Ok(())
    }

    /// Refuses to give a member its first target after its stage was approved, if the request uses
    /// a keyword such as `latest`. The approver could not know which version that would resolve to.
    pub fn admit_new_target(&self, member: &Member) -> Result<(), NotAllowed> {
        let record = &self.stages[member.stage];
        let is_foreseeable =
            matches!(self.upgrade.request.version, None | Some(Target::Version(_)));
        if is_foreseeable || record.approval.is_none() {
            return Ok(());
        }
        Err(NotAllowed::InRollout(format!(
            "Stage {} was approved while {} had no target version. Wait for the rollout to end and then retry it, which asks for a new approval.",
            record.stage.name, member.cluster
        )))
    }

    /// Records the accepted images on every stage that has work left, or may have after a retry.
    /// Those stages lose their approvals, which did not cover these images. Returns false if this
    /// only repeats an earlier request.
    pub fn accept_images(
        &mut self,
        acceptance: &ImageAcceptance,
        members: &[MemberSummary],
    ) -> Result<bool, NotAllowed> {
        if acceptance.releases.is_empty() {
            let refusal =
                "There is no image to accept, because no member has stopped with image_changed.";
            let is_repeat = self.stages.iter().any(|it| !it.accepted_images.is_empty());
            return is_repeat.then_some(false).ok_or(NotAllowed::InRollout(refusal.to_owned()));
        }
        let has_work = |it: &&MemberSummary| !it.state.is_settled() || it.state.is_left_over();
        let stages: BTreeSet<_> = members.iter().filter(has_work).map(|it| it.stage).collect();
        for stage in stages {
            let record = &mut self.stages[stage];
            record.accepted_images.push(acceptance.clone());
            record.withdraw_approval();
            record.note_requester(&acceptance.signature.by);
        }
        Ok(true)
    }

    /// The first stage that has exceeded its failure budget, and its number of failures.
    pub fn over_budget(&self, members: &[MemberSummary]) -> Option<(usize, usize)> {
        self.stages.iter().enumerate().find_map(|(index, record)| {
            Some((index, failures_in(index, members)))
                .filter(|(_, spent)| *spent > record.max_failures() as usize)
        })
    }

    pub fn cancel(&mut self) -> Result<(), NotAllowed> {
        if self.state() != State::Cancelled {
            self.ensure_live()?;
            (self.cancel_requested, self.pause_requested) = (true, false);
        }
        Ok(())
    }

    /// Approves or rejects a stage. A stage can be approved before it is due to start, and again
    /// after one of its members has changed. A rejection cancels the rollout.
    pub fn decide(
        &mut self,
        stage: usize,
        verdict: Verdict,
        members: &[MemberSummary],
        calendar: &Calendar,
    ) -> Result<(), NotAllowed> {
        let is_amended = members.iter().any(|it| it.stage == stage && it.is_amended);
        let existing = self.stages[stage].approval.as_ref();
        match (existing.filter(|it| !it.is_favourable || !is_amended), verdict.is_favourable) {
            (Some(given), repeated) if given.is_favourable == repeated => return Ok(()),
            (Some(given), _) if given.is_favourable => return Err(NotAllowed::AlreadyApproved),
            _ => self.ensure_active()?,
        }
        if verdict.is_favourable && members.iter().any(|it| it.is_unplanned) {
            let refusal = "The rollout is still being planned. Approve it once its plan is ready.";
            return Err(NotAllowed::InRollout(refusal.to_owned()));
        }
        let rules_need_approval = |it: &MemberSummary| {
            it.stage == stage
                && calendar.applicable_rules(&it.labels, &self.upgrade.terms).needs_approval()
        };
        if !self.stages[stage].stage.approval && !members.iter().any(rules_need_approval) {
            return Err(NotAllowed::NeedsNoApproval);
        }
        if !verdict.is_favourable {
            self.cancel()?;
        }
        let record = &mut self.stages[stage];
        record.earlier_approvals.extend(record.approval.replace(verdict));
        Ok(())
    }

    /// Records a verdict for a stage's gate. All of the stage's members must have ended, so that a
    /// verdict that comes too early cannot open the gate.
    pub fn judge(&mut self, stage: usize, verdict: Verdict) -> Result<(), NotAllowed> {
        let record = &self.stages[stage];
        let name = &record.stage.name;
        let refusal = match (record.stage.gate, record.finished_at, record.passed_at) {
            (None, ..) => format!("Stage {name} has no gate."),
            (_, None, _) => {
                format!("Stage {name} has not finished, so its gate cannot take a verdict yet.")
            }
            (_, _, Some(_)) if verdict.is_favourable => return Ok(()),
            (_, _, Some(_)) => {
                format!(
                    "The rollout has moved on from stage {name}, so its gate cannot fail any more. To stop the rollout, pause or cancel it."
                )
            }
            (_, _, None) => {
                self.ensure_active()?;
                self.stages[stage].verdict = Some(verdict);
                return Ok(());
            }
        };
        Err(NotAllowed::InRollout(refusal))
    }

    pub fn ensure_active(&self) -> Result<(), NotAllowed> {
        self.ensure_live()?;
        if self.cancel_requested {
            Err(NotAllowed::InRollout("The rollout is being cancelled.".to_owned()))
        } else {
            Ok(())
        }
    }

    fn ensure_live(&self) -> Result<(), NotAllowed> {
        let ended = || format!("The rollout has already ended ({}).", self.state());
        if self.is_done() { Err(NotAllowed::InRollout(ended())) } else { Ok(()) }
    }
}
