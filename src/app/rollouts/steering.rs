//! What people do to a live rollout. Each change commits together with the wave that follows it.

use sqlx::{PgConnection, Postgres, Transaction};

use super::advance::advance_for;
use crate::{
    app::{App, Decision, Error, Result, record::record_upgrade_alone},
    domain::{
        Actor, Caller, ClusterId, Member, MemberState, Name, NewEvent, NotAllowed, Phase, Reason,
        Rollout, RolloutId, Signature, StepState, Tally, Time, Upgrade, Verdict, may,
    },
    store::{self, jobs::Subject},
};

pub enum RolloutSteering {
    Pause,
    Resume { max_failures: Option<u32> },
    Cancel,
    Skip { cluster: Name },
    Judge { stage: Name, passes: bool },
}

/// A locked rollout, and the change that one person is making to it.
pub(super) struct Edit<'a> {
    pub tx: Transaction<'static, Postgres>,
    pub rollout: Rollout,
    pub now: Time,
    before: Rollout,
    actor: &'a Actor,
    /// Clusters whose upgrades the edit has changed.
    touched: Vec<ClusterId>,
    events: Vec<NewEvent>,
}

impl<'a> Edit<'a> {
    pub async fn begin(
        mut tx: Transaction<'static, Postgres>,
        id: RolloutId,
        actor: &'a Actor,
    ) -> Result<Self> {
        store::rules::hold_calendar(&mut tx).await?;
        let (rollout, now) =
            (store::rollouts::lock(&mut tx, id).await?, store::now(&mut *tx).await?);
        Ok(Self {
            tx,
            before: rollout.clone(),
            rollout,
            now,
            actor,
            touched: Vec::new(),
            events: Vec::new(),
        })
    }

    /// A request that changes nothing leaves no event.
    fn tell_if_changed(&mut self, event: NewEvent) {
        self.events.extend((self.rollout != self.before).then_some(event));
    }

    pub fn tell(&mut self, event: NewEvent) {
        self.events.push(event);
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub async fn commit(mut self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        for event in std::mem::take(&mut self.events) {
            store::events::record(&mut self.tx, event.on_rollout(self.rollout.id)).await?;
        }
        if self.rollout.cancel_requested && !self.before.cancel_requested {
            store::members::cancel_pending(&mut self.tx, self.rollout.id).await?;
            for upgrade in store::upgrades::lock_live_members(&mut self.tx, self.rollout.id).await?
            {
                self.cancel(upgrade).await?;
            }
        }
        advance_for(&mut self.tx, &self.before, &mut self.rollout, self.actor, &self.touched)
            .await?;
        Ok(self.tx.commit().await?)
    }

    async fn cancel(&mut self, before: Upgrade) -> Result<()> {
        let mut upgrade = before.clone();
        upgrade.cancel(self.now)?;
        self.touched.push(upgrade.cluster_id);
        record_upgrade_alone(&mut self.tx, &before, &upgrade, self.actor).await?;
        Ok(store::jobs::wake(&mut self.tx, Subject::Upgrade(upgrade.id)).await?)
    }

    async fn skip(&mut self, cluster: Name, signature: Signature) -> Result<()> {
        self.rollout.ensure_going_on()?;
        let member = member_named(&mut self.tx, self.rollout.id, cluster).await?;
        let upgrade = match member.upgrade {
            Some(id) => Some(store::upgrades::lock(&mut self.tx, id).await?),
            None => None,
        };
        let refuse = |why: &str| Err(NotAllowed::InRollout(why.to_owned()).into());
        // Read again, now that its upgrade cannot move.
        let mut member =
            store::members::find(&mut *self.tx, self.rollout.id, member.cluster_id).await?;
        match (member.state, upgrade.filter(|it| !it.is_done())) {
            (MemberState::Skipped, _) => return Ok(()),
            (MemberState::Succeeded, _) => return refuse("This member has already succeeded."),
            // Its place would be given to another while the vendor is still at work.
            (state, Some(live))
                if live.has_step(StepState::Running) && state != MemberState::NeedsAttention =>
            {
                return refuse(
                    "The vendor is at work on this member. Cancel its upgrade, and skip it once that has ended.",
                );
            }
            (_, Some(live)) => self.cancel(live).await?,
            (_, None) => {}
        }
        let event =
            NewEvent::new("member.skipped", self.actor, format!("{} was skipped", member.cluster));
        self.tell(event.with("reason", &signature.reason).on_cluster(member.cluster_id));
        (member.phase, member.skipped) = (Phase::Skipped, Some(signature));
        Ok(store::members::save(&mut self.tx, self.rollout.id, &[member]).await?)
    }
}

pub(super) async fn member_named(
    db: &mut PgConnection,
    id: RolloutId,
    cluster: Name,
) -> Result<Member> {
    let filter = store::members::Filter { cluster: Some(cluster), ..Default::default() };
    store::members::page(db, id, &filter, None, None, None)
        .await?
        .pop()
        .ok_or(Error::NotFound("member"))
}

impl App {
    pub async fn steer_rollout(
        &self,
        caller: &Caller<may::Operate>,
        id: RolloutId,
        steering: RolloutSteering,
        reason: Option<Reason>,
    ) -> Result<Tally> {
        self.steerable(caller, id).await?;
        let (mut tx, is_pause) =
            (self.db.begin().await?, matches!(steering, RolloutSteering::Pause));
        if is_pause {
            // Members read the pause as they do a freeze, just before each write.
            store::rules::lock_calendar(&mut tx).await?;
        }
        let mut edit = Edit::begin(tx, id, &caller.actor).await?;
        let signature =
            Signature { by: caller.actor.clone(), at: edit.now, reason: reason.clone() };
        let event = |kind: &str, message: &str| {
            NewEvent::new(kind, &caller.actor, message).with("reason", &reason)
        };
        match steering {
            RolloutSteering::Pause => {
                edit.rollout.pause()?;
                edit.tell_if_changed(event("rollout.pause_requested", "No new step will start"));
            }
            RolloutSteering::Resume { max_failures } => {
                edit.rollout.ensure_going_on()?;
                if let Some(budget) = max_failures {
                    let members = store::members::standings(&mut *edit.tx, id).await?;
                    edit.rollout.set_budget(budget, &members, signature)?;
                }
                edit.rollout.resume()?;
                edit.tell_if_changed(
                    event("rollout.resumed", "Steps may start again")
                        .with("max_failures", max_failures),
                );
            }
            RolloutSteering::Cancel => {
                edit.rollout.cancel()?;
                edit.tell_if_changed(event("rollout.cancel_requested", "No new step will start"));
            }
            RolloutSteering::Skip { cluster } => edit.skip(cluster, signature).await?,
            RolloutSteering::Judge { stage, passes } => {
                let index = edit.rollout.stage_named(&stage).ok_or(Error::NotFound("stage"))?;
                edit.rollout.judge(index, Verdict { is_favourable: passes, signature })?;
                let result = if passes { "pass" } else { "fail" };
                let judged =
                    event("stage.judged", &format!("The verdict on stage {stage} is {result}"));
                edit.tell_if_changed(judged.with("stage", stage).with("result", result));
            }
        }
        let now = edit.now;
        edit.commit().await?;
        if is_pause {
            self.let_writes_leave(now).await;
        }
        self.tally(caller, id).await
    }

    pub async fn decide_stage(
        &self,
        caller: &Caller<may::Approve>,
        id: RolloutId,
        stage: &Name,
        decision: Decision,
    ) -> Result<Tally> {
        let index =
            self.steerable(caller, id).await?.stage_named(stage).ok_or(Error::NotFound("stage"))?;
        let mut edit = Edit::begin(self.db.begin().await?, id, &caller.actor).await?;
        let verb = decision.verb();
        let event = NewEvent::new(
            format!("stage.{verb}"),
            &caller.actor,
            format!("Stage {stage} was {verb}"),
        );
        let event = event.with("stage", stage).with("reason", &decision.reason);

        let Rollout { requested_by, plan_hash, .. } = &edit.rollout;
        let verdict = decision.signed(&caller.actor, requested_by, plan_hash, edit.now)?;
        let members = store::members::standings(&mut *edit.tx, id).await?;
        let calendar = store::rules::calendar(&mut *edit.tx).await?;
        edit.rollout.decide(index, verdict, &members, &calendar)?;
        edit.tell_if_changed(event);
        edit.commit().await?;
        self.tally(caller, id).await
    }

    pub(super) async fn steerable<P>(&self, caller: &Caller<P>, id: RolloutId) -> Result<Rollout> {
        let rollout = self.rollout(caller, id).await?;
        match &caller.selector {
            Some(within) if !store::members::are_all_within(&self.db, id, within).await? => {
                Err(Error::BeyondSelector)
            }
            _ => Ok(rollout),
        }
    }
}
