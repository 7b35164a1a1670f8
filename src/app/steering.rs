//! Pausing, resuming, cancelling and resolving. Each locks the upgrade and raises its revision, so
//! once it is acknowledged no intent can commit on an earlier reading.

use super::{App, Result, record::record_upgrade};
use crate::{
    domain::{Actor, Caller, NewEvent, Reason, Resolution, StepState, Upgrade, UpgradeId, may},
    store,
};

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
        self.upgrade(caller, id).await?;
        let mut tx = self.db.begin().await?;
        let before = store::upgrades::lock(&mut tx, id).await?;
        let now = store::now(&mut *tx).await?;

        let mut upgrade = before.clone();
        match &steering {
            Steering::Pause(_) => upgrade.pause()?,
            Steering::Resume(_) => upgrade.resume()?,
            Steering::Cancel(_) => upgrade.cancel(now)?,
            Steering::Resolve(action, reason) => upgrade.resolve(*action, reason, now)?,
        }
        if upgrade == before {
            return Ok(upgrade);
        }

        store::events::record(&mut tx, steering.event(&caller.actor).on_upgrade(&upgrade)).await?;
        record_upgrade(&mut tx, &before, &upgrade, &caller.actor).await?;
        if before.has_step(StepState::Running) && !upgrade.has_step(StepState::Running) {
            store::intents::abandon_open(&mut tx, id).await?;
        }
        store::jobs::wake(&mut tx, id).await?;
        tx.commit().await?;
        tracing::info!(upgrade_id = %id, state = %upgrade.state(), "steered an upgrade");
        Ok(upgrade)
    }
}
