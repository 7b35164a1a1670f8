//! What people can do to a rollout. What follows from it is for the next wave to decide.

use std::collections::BTreeSet;

use super::{Member, Rollout, Standing};
use crate::domain::{Calendar, ImageAcceptance, NotAllowed, Signature, State, Target, Verdict};

fn failures_in(stage: usize, members: &[Standing]) -> usize {
    members.iter().filter(|it| it.stage == stage && it.state.spends_budget()).count()
}

impl Rollout {
    pub fn pause(&mut self) -> Result<(), NotAllowed> {
        self.ensure_going_on()?;
        self.pause_requested = true;
        Ok(())
    }

    pub fn resume(&mut self) -> Result<(), NotAllowed> {
        self.ensure_going_on()?;
        self.pause_requested = false;
        Ok(())
    }

    /// For the stage that has halted the rollout, or else the one that it is paused in. A repeated
    /// request must not loosen whichever stage has come next.
    pub fn set_budget(
        &mut self,
        budget: u32,
        members: &[Standing],
        signature: Signature,
    ) -> Result<(), NotAllowed> {
        let paused_in = self.pause_requested.then(|| self.front().min(self.stages.len() - 1));
        match self.over_budget(members).map(|(stage, _)| stage).or(paused_in) {
            // Resuming with it would lift the pause, and leave the rollout halted.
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
                let refusal = "No stage has exceeded its budget. To change the current stage's, pause the rollout first.";
                return Err(NotAllowed::InRollout(refusal.to_owned()));
            }
        }
        Ok(())
    }

    /// An approver who saw a member with no target cannot have known where a word such as `latest`
    /// would take it later.
    pub fn admit_new_target(&self, member: &Member) -> Result<(), NotAllowed> {
        let record = &self.stages[member.stage];
        let is_foreseeable =
            matches!(self.upgrade.request.version, None | Some(Target::Version(_)));
        if is_foreseeable || record.approval.is_none() {
            return Ok(());
        }
        Err(NotAllowed::InRollout(format!(
            "Stage {} was approved while {} had no target. Retry the rollout once it has ended, which asks for approval again.",
            record.stage.name, member.cluster
        )))
    }

    /// For every stage that has work left, or may have after a retry. Their approvals were not
    /// given for these images. False for a repeat of an earlier request.
    pub fn accept_images(
        &mut self,
        acceptance: &ImageAcceptance,
        members: &[Standing],
    ) -> Result<bool, NotAllowed> {
        if acceptance.releases.is_empty() {
            let refusal = "There is no image to accept, since no member has stopped for one.";
            let is_repeat = self.stages.iter().any(|it| !it.accepted_images.is_empty());
            return is_repeat.then_some(false).ok_or(NotAllowed::InRollout(refusal.to_owned()));
        }
        let has_work = |it: &&Standing| !it.state.is_settled() || it.state.is_left_over();
        let stages: BTreeSet<_> = members.iter().filter(has_work).map(|it| it.stage).collect();
        for stage in stages {
            let record = &mut self.stages[stage];
            record.accepted_images.push(acceptance.clone());
            record.withdraw_approval();
            record.note_requester(&acceptance.signature.by);
        }
        Ok(true)
    }

    /// The first stage with more failures than it allows, and their number.
    pub fn over_budget(&self, members: &[Standing]) -> Option<(usize, usize)> {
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

    /// A stage can be approved ahead of its turn, and again once a member has been amended. A
    /// rejection cancels the rollout.
    pub fn decide(
        &mut self,
        stage: usize,
        verdict: Verdict,
        members: &[Standing],
        calendar: &Calendar,
    ) -> Result<(), NotAllowed> {
        let is_amended = members.iter().any(|it| it.stage == stage && it.is_amended);
        let standing = self.stages[stage].approval.as_ref();
        match (standing.filter(|it| !it.is_favourable || !is_amended), verdict.is_favourable) {
            (Some(given), repeated) if given.is_favourable == repeated => return Ok(()),
            (Some(given), _) if given.is_favourable => return Err(NotAllowed::AlreadyApproved),
            _ => self.ensure_going_on()?,
        }
        if verdict.is_favourable && members.iter().any(|it| it.is_unplanned) {
            let refusal = "The rollout is still being planned. Approve it once its plan is ready.";
            return Err(NotAllowed::InRollout(refusal.to_owned()));
        }
        let is_guarded = |it: &Standing| {
            it.stage == stage && calendar.guards(&it.labels, &self.upgrade.terms).needs_approval()
        };
        if !self.stages[stage].stage.approval && !members.iter().any(is_guarded) {
            return Err(NotAllowed::NeedsNoApproval);
        }
        if !verdict.is_favourable {
            self.cancel()?;
        }
        let record = &mut self.stages[stage];
        record.earlier_approvals.extend(record.approval.replace(verdict));
        Ok(())
    }

    /// Only a stage whose members have all ended can be judged, so an early verdict passes nothing.
    pub fn judge(&mut self, stage: usize, verdict: Verdict) -> Result<(), NotAllowed> {
        let record = &self.stages[stage];
        let name = &record.stage.name;
        let refusal = match (record.stage.gate, record.finished_at, record.passed_at) {
            (None, ..) => format!("Stage {name} has no gate."),
            (_, None, _) => format!("Stage {name} has not finished, so it cannot be judged yet."),
            (_, _, Some(_)) if verdict.is_favourable => return Ok(()),
            (_, _, Some(_)) => {
                format!("The rollout has moved on from stage {name}. Pause or cancel it.")
            }
            (_, _, None) => {
                self.ensure_going_on()?;
                self.stages[stage].verdict = Some(verdict);
                return Ok(());
            }
        };
        Err(NotAllowed::InRollout(refusal))
    }

    pub fn ensure_going_on(&self) -> Result<(), NotAllowed> {
        self.ensure_live()?;
        match self.cancel_requested {
            true => Err(NotAllowed::InRollout("The rollout is being cancelled.".to_owned())),
            false => Ok(()),
        }
    }

    fn ensure_live(&self) -> Result<(), NotAllowed> {
        let ended = || format!("The rollout has already ended ({}).", self.state());
        if self.is_done() { Err(NotAllowed::InRollout(ended())) } else { Ok(()) }
    }
}
