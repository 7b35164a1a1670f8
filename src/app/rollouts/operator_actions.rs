//! Operator actions on a live rollout: pause, resume, cancel, skip a member, and judge, approve or
//! reject a stage.

use std::collections::BTreeSet;

use super::{edit::Edit, reads};
use crate::{
    app::{App, Decision, Error, Result, record::record_upgrade_without_waking, waiting},
    domain::{
        Calendar, Caller, Identity, ImageAcceptance, MemberState, Name, NewEvent, NotAllowed,
        Permission, Phase, Reason, Release, Rollout, RolloutId, RolloutWithCounts, Signature,
        StepState, Verdict, may, text::listed,
    },
    planner,
    store::{self, jobs::Subject, roster::Focus},
};

enum RolloutAction {
    Pause,
    Resume { max_failures: Option<u32>, accept_images: bool },
    Cancel { abort: bool },
    Skip { cluster: Name },
    Judge { stage: Name, passes: bool },
}

impl Edit<'_> {
    async fn skip(&mut self, cluster: Name, signature: Signature) -> Result<()> {
        self.rollout.ensure_active()?;
        let (mut member, live) = self.lock_member(cluster).await?;
        let refuse = |why: &str| Err(NotAllowed::InRollout(why.to_owned()).into());
        match (member.state, live) {
            (MemberState::Skipped, _) => return Ok(()),
            // With no unplanned member left, the rollout would stop waiting for its plan, and start
            // before that plan was compared with the requester's `plan_hash`.
            _ if member.phase == Phase::Unplanned => {
                return refuse(
                    "This member is still being planned. Wait for that, or cancel the rollout.",
                );
            }
            (MemberState::Succeeded, _) => return refuse("This member has already succeeded."),
            // The rollout would start another member in its place while its step is still running,
            // and so exceed its limits.
            (state, Some(live))
                if live.has_step(StepState::Running) && state != MemberState::NeedsAttention =>
            {
                return refuse(
                    "This member has a step running at the vendor. Cancel its upgrade, and skip it once that has ended.",
                );
            }
            (_, Some(live)) => self.cancel(live).await?,
            (_, None) => {}
        }
        let event =
            NewEvent::new("member.skipped", self.actor, format!("{} was skipped", member.cluster));
        self.add_event(event.with("reason", &signature.reason).on_cluster(member.cluster_id));
        (member.phase, member.skipped) = (Phase::Skipped, Some(signature));
        Ok(store::members::save(&mut self.tx, self.rollout.id, &member).await?)
    }
}

pub async fn pause_rollout(
    app: &App,
    caller: &Caller<may::Stop>,
    id: RolloutId,
    reason: Option<Reason>,
) -> Result<RolloutWithCounts> {
    act(app, caller, id, RolloutAction::Pause, reason).await
}

pub async fn cancel_rollout(
    app: &App,
    caller: &Caller<may::Stop>,
    id: RolloutId,
    abort: bool,
    reason: Option<Reason>,
) -> Result<RolloutWithCounts> {
    act(app, caller, id, RolloutAction::Cancel { abort }, reason).await
}

pub async fn resume_rollout(
    app: &App,
    caller: &Caller<may::Operate>,
    id: RolloutId,
    max_failures: Option<u32>,
    accept_images: bool,
    reason: Option<Reason>,
) -> Result<RolloutWithCounts> {
    act(app, caller, id, RolloutAction::Resume { max_failures, accept_images }, reason).await
}

pub async fn skip_member(
    app: &App,
    caller: &Caller<may::Operate>,
    id: RolloutId,
    cluster: Name,
    reason: Option<Reason>,
) -> Result<RolloutWithCounts> {
    act(app, caller, id, RolloutAction::Skip { cluster }, reason).await
}

/// Checks that someone may judge this stage's gate. A gate's judges never change, so this needs no
/// lock. Whoever cannot see the rollout learns nothing of them.
pub async fn admit_judge(
    app: &App,
    identity: Identity,
    id: RolloutId,
    stage: &Name,
) -> Result<Caller<may::Judge>> {
    let rollout = match Caller::<may::Read>::admit(identity.clone()) {
        Some(reader) => store::rollouts::find(&app.db, id, reader.selector.as_ref()).await?,
        None => None,
    };
    let record = rollout.into_iter().flat_map(|it| it.stages).find(|it| it.stage.name == *stage);
    let (judges, why) =
        (record.map(|it| it.stage.judges).unwrap_or_default(), identity.why_no_roles.clone());
    Caller::at_gate(identity, &judges).ok_or_else(|| {
        if judges.is_empty() {
            Error::LacksRole { roles: may::Operate::ROLES, why }
        } else {
            Error::NotAJudge(judges)
        }
    })
}

pub async fn judge_stage(
    app: &App,
    caller: &Caller<may::Judge>,
    id: RolloutId,
    stage: Name,
    passes: bool,
    reason: Option<Reason>,
) -> Result<RolloutWithCounts> {
    act(app, caller, id, RolloutAction::Judge { stage, passes }, reason).await
}

async fn act<P>(
    app: &App,
    caller: &Caller<P>,
    id: RolloutId,
    operator_action: RolloutAction,
    reason: Option<Reason>,
) -> Result<RolloutWithCounts> {
    rollout_to_change(app, caller, id).await?;
    let (mut tx, is_pause) =
        (app.db.begin().await?, matches!(operator_action, RolloutAction::Pause));
    if is_pause {
        // A member's worker may have read the rollout as running, and be about to commit an
        // intent. This pause does not change the member's revision, so that check would not
        // stop it. But the worker reads the pause again under the shared calendar lock, as it
        // does a freeze. With that lock held exclusively here, no intent commits after the
        // pause.
        store::locks::calendar(&mut tx).await?;
    }
    let mut edit = Edit::begin(tx, id, &caller.actor).await?;
    let signature = edit.signature(reason.clone());
    let event = |kind: &str, message: &str| {
        NewEvent::new(kind, &caller.actor, message).with("reason", &reason)
    };
    match operator_action {
        RolloutAction::Pause => {
            edit.rollout.pause()?;
            edit.add_event_if_changed(event("rollout.pause_requested", "No new step will start"));
        }
        RolloutAction::Resume { max_failures, accept_images } => {
            edit.rollout.ensure_active()?;
            if accept_images {
                edit.accept_images(signature.clone()).await?;
            }
            if let Some(failure_budget) = max_failures {
                let members = edit.members(Focus::Counts, &Calendar::default()).await?;
                edit.rollout.set_budget(failure_budget, &members, signature)?;
            }
            edit.rollout.resume()?;
            edit.add_event_if_changed(
                event("rollout.resumed", "Steps may start again")
                    .with("max_failures", max_failures),
            );
        }
        RolloutAction::Cancel { abort } => {
            edit.rollout.cancel()?;
            edit.aborts = abort && !edit.rollout.is_done();
            let cancelled = event("rollout.cancel_requested", "No new step will start");
            if edit.aborts {
                edit.add_event(cancelled.with("abort", true));
            } else {
                edit.add_event_if_changed(cancelled);
            }
        }
        RolloutAction::Skip { cluster } => edit.skip(cluster, signature).await?,
        RolloutAction::Judge { stage, passes } => {
            let index = edit.rollout.stage_named(&stage).ok_or(Error::NotFound("stage"))?;
            edit.rollout.judge(index, Verdict { is_favourable: passes, signature })?;
            let result = if passes { "pass" } else { "fail" };
            let judged =
                event("stage.judged", &format!("The verdict on stage {stage} is {result}"));
            edit.add_event_if_changed(judged.with("stage", stage).with("result", result));
        }
    }
    let now = edit.now;
    let counted = edit.commit(caller.selector.as_ref()).await?;
    if is_pause {
        waiting::wait_for_writes_in_flight(app, now).await;
    }
    Ok(counted)
}

pub async fn decide_stage(
    app: &App,
    caller: &Caller<may::Approve>,
    id: RolloutId,
    stage: &Name,
    decision: Decision,
) -> Result<RolloutWithCounts> {
    let index = rollout_to_change(app, caller, id)
        .await?
        .stage_named(stage)
        .ok_or(Error::NotFound("stage"))?;
    let mut edit = Edit::begin(app.db.begin().await?, id, &caller.actor).await?;
    let verb = decision.verb();
    let event =
        NewEvent::new(format!("stage.{verb}"), &caller.actor, format!("Stage {stage} was {verb}"));
    let event = event.with("stage", stage).with("reason", &decision.reason);

    let mut requesters = store::rollouts::requesters(&mut *edit.tx, id).await?;
    requesters.extend_from_slice(&edit.rollout.stages[index].requesters);
    let verdict = decision.signed(&caller.actor, &requesters, &edit.rollout.plan_hash, edit.now)?;
    let calendar = store::rules::calendar(&mut *edit.tx).await?;
    let members = edit.members(Focus::Stage(index), &calendar).await?;
    edit.rollout.decide(index, verdict, &members, &calendar)?;
    edit.add_event_if_changed(event);
    if !edit.is_empty() {
        store::members::clear_amended(&mut edit.tx, id, index).await?;
    }
    edit.commit(caller.selector.as_ref()).await
}

/// Finds a rollout that the caller wants to change. Their selector has to cover all its
/// members.
pub(super) async fn rollout_to_change<P>(
    app: &App,
    caller: &Caller<P>,
    id: RolloutId,
) -> Result<Rollout> {
    let rollout = reads::find(app, caller, id).await?;
    match &caller.selector {
        Some(within) if !store::members::are_all_within(&app.db, id, within).await? => {
            Err(Error::BeyondSelector("Changing a rollout"))
        }
        _ => Ok(rollout),
    }
}

impl Edit<'_> {
    /// Accepts, for every member, the changed image releases that some members have stopped for.
    async fn accept_images(&mut self, signature: Signature) -> Result<()> {
        let live = store::upgrades::lock_live_members(&mut self.tx, self.rollout.id).await?;
        let releases: BTreeSet<_> =
            live.iter().flat_map(|it| it.images_awaiting_acceptance()).collect();
        let releases: Vec<Release> = releases.into_iter().cloned().collect();
        let members = self.members(Focus::Counts, &Calendar::default()).await?;
        let acceptance = ImageAcceptance { releases: releases.clone(), signature };
        if !self.rollout.accept_images(&acceptance, &members)? {
            return Ok(());
        }
        self.rollout.plan_hash = planner::amended_hash(&self.rollout.plan_hash, &releases);

        for before in live {
            let mut upgrade = before.clone();
            if upgrade.accept_images(&releases) {
                upgrade.plan_hash = planner::amended_hash(&upgrade.plan_hash, &releases);
                record_upgrade_without_waking(&mut self.tx, &before, &upgrade, self.actor).await?;
                store::jobs::wake(&mut self.tx, Subject::Upgrade(upgrade.id)).await?;
            }
        }
        let names: Vec<_> = releases.iter().map(|it| &it.name).collect();
        let message = format!("An operator accepted these image releases: {}", listed(&names));
        let event = (NewEvent::new("rollout.images_accepted", self.actor, message))
            .with("releases", names)
            .with("plan_hash", &self.rollout.plan_hash)
            .with("reason", &acceptance.signature.reason);
        self.add_event(event);
        Ok(())
    }
}
