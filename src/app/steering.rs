//! Pausing, resuming, cancelling, resolving and approving. Each locks the upgrade and raises its
//! revision, so once it is acknowledged no intent can commit on an earlier reading.

use super::{
    App, Clearance, Error, Result,
    record::{record_observation, record_upgrade},
    vouching::lift_holds,
};
use crate::{
    domain::{
        Actor, Caller, NewEvent, NotAllowed, Reason, Resolution, Ruling, Signature, StepState,
        Time, Upgrade, UpgradeId, Verdict, may,
    },
    planner,
    store::{self, jobs::Subject},
};

/// An approver's answer.
pub struct Decision {
    pub approves: bool,
    pub plan_hash: Option<String>,
    pub reason: Option<Reason>,
}

impl Decision {
    /// Signed by `actor`, who has to be a second person and to have seen the plan that stands.
    pub(super) fn signed(
        self,
        actor: &Actor,
        requesters: &[Actor],
        plan_hash: &str,
        at: Time,
    ) -> Result<Verdict> {
        if requesters.contains(actor) {
            return Err(Error::OwnRequest);
        }
        Error::if_stale(self.plan_hash.as_deref(), plan_hash)?;
        let signature = Signature { by: actor.clone(), at, reason: self.reason };
        Ok(Verdict { is_favourable: self.approves, signature })
    }

    pub(super) fn verb(&self) -> &'static str {
        if self.approves { "approved" } else { "rejected" }
    }
}

pub enum Steering {
    Pause(Option<Reason>),
    Resume(Option<Reason>),
    Cancel(Option<Reason>),
    Resolve(Resolution, Reason),
}

impl Steering {
    fn event(&self, actor: &Actor) -> NewEvent {
        let (kind, message, reason) = match self {
            Self::Pause(reason) => {
                ("upgrade.pause_requested", "No new step will start", reason.as_ref())
            }
            Self::Resume(reason) => ("upgrade.resumed", "Steps may start again", reason.as_ref()),
            Self::Cancel(reason) => {
                ("upgrade.cancel_requested", "No new step will start", reason.as_ref())
            }
            Self::Resolve(_, reason) => {
                ("upgrade.resolved", "A person chose what to do", Some(reason))
            }
        };
        let event = NewEvent::new(kind, actor, message).with("reason", reason);
        match self {
            Self::Resolve(action, _) => event.with("action", action),
            _ => event,
        }
    }
}

impl App {
    pub async fn steer(
        &self,
        caller: &Caller<may::Operate>,
        id: UpgradeId,
        steering: Steering,
    ) -> Result<Upgrade> {
        let cluster_id = self.upgrade(caller, id).await?.cluster_id;
        let mut tx = self.db.begin().await?;
        // A resolution changes what is known of the cluster.
        let mut cluster = match steering {
            Steering::Resolve(..) => store::clusters::lock(&mut tx, cluster_id).await?,
            _ => None,
        };
        let before = store::upgrades::lock(&mut tx, id).await?;
        let now = store::now(&mut *tx).await?;

        let mut upgrade = before.clone();
        match &steering {
            Steering::Pause(_) => upgrade.pause()?,
            Steering::Resume(_) => upgrade.resume()?,
            Steering::Cancel(_) => upgrade.cancel(now)?,
            Steering::Resolve(action, reason) => {
                match (upgrade.resolve(*action, reason, now), &mut cluster) {
                    // The write in doubt is an earlier upgrade's, or one that the database has lost.
                    (Err(NotAllowed::NothingToResend), Some(cluster)) => {
                        if !lift_holds(&mut tx, cluster, Ruling::Resend).await? {
                            return Err(NotAllowed::NothingToResend.into());
                        }
                        upgrade.watch_until = None;
                        upgrade.proceed();
                    }
                    (resolved, _) => resolved?,
                }
            }
        }
        if upgrade == before {
            return Ok(upgrade);
        }
        if upgrade.goal != before.goal {
            upgrade.plan_hash = planner::amended_hash(&upgrade.plan_hash, &upgrade.goal.pins);
        }

        store::events::record(&mut tx, steering.event(&caller.actor).on_upgrade(&upgrade)).await?;
        if before.has_step(StepState::Running) && !upgrade.has_step(StepState::Running) {
            // With a resend, the person has said that the write is not pending. With fail, they have not.
            store::intents::abandon_open(&mut tx, id, upgrade.is_done()).await?;
        }
        if let Some(cluster) = &mut cluster {
            record_observation(&mut tx, cluster, None, self.settle).await?;
        }
        store::jobs::wake(&mut tx, Subject::Upgrade(id)).await?;
        record_upgrade(&mut tx, &before, &upgrade, &caller.actor).await?;
        tx.commit().await?;
        tracing::info!(upgrade_id = %id, state = %upgrade.state(), "steered an upgrade");
        if matches!(steering, Steering::Pause(_)) && upgrade.has_step(StepState::Running) {
            self.let_writes_leave(now).await;
        }
        Ok(upgrade)
    }

    pub async fn decide_upgrade(
        &self,
        caller: &Caller<may::Approve>,
        id: UpgradeId,
        decision: Decision,
    ) -> Result<Upgrade> {
        let cluster =
            store::clusters::by_id(&self.db, self.upgrade(caller, id).await?.cluster_id).await?;
        let cluster = cluster.ok_or(Error::NotFound("cluster"))?;
        let mut tx = self.db.begin().await?;
        let before = store::upgrades::lock(&mut tx, id).await?;
        let (clearance, now) =
            (Clearance::read(&mut tx, &cluster, &before).await?, store::now(&mut *tx).await?);

        let verb = decision.verb();
        let event = NewEvent::new(
            format!("upgrade.{verb}"),
            &caller.actor,
            format!("The upgrade was {verb}"),
        )
        .with("reason", &decision.reason);
        let requesters = store::upgrades::requesters(&mut *tx, id).await?;
        let verdict = decision.signed(&caller.actor, &requesters, &before.plan_hash, now)?;
        let mut upgrade = before.clone();
        upgrade.take_verdict(verdict, clearance.needs_approval(&before))?;
        if upgrade != before {
            store::events::record(&mut tx, event.on_upgrade(&upgrade)).await?;
            store::jobs::wake(&mut tx, Subject::Upgrade(id)).await?;
            record_upgrade(&mut tx, &before, &upgrade, &caller.actor).await?;
        }
        tx.commit().await?;
        Ok(upgrade)
    }
}
