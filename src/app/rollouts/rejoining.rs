//! A direct retry of a member's upgrade, which stays in its rollout.

use sqlx::PgConnection;

use super::advance::advance_for;
use crate::{
    domain::{Member, Phase, Rollout, RolloutId, Selector, Upgrade, Waiver},
    store,
};

/// A member whose upgrade a person retries directly. The retry stays in the rollout, and within
/// its limits.
pub(in crate::app) struct Rejoining {
    rollout: Rollout,
    member: Member,
}

impl Rejoining {
    /// `None` unless `old` was for a member that a live rollout still has to see through.
    /// Rejoining can set the rollout going, so it is only for a caller who may steer that.
    pub async fn lock(
        tx: &mut PgConnection,
        old: Option<&Upgrade>,
        within: Option<&Selector>,
    ) -> sqlx::Result<Option<Self>> {
        let Some((old, id)) = old.and_then(|old| Some((old, old.rollout?))) else {
            return Ok(None);
        };
        if let Some(within) = within
            && !store::members::are_all_within(&mut *tx, id, within).await?
        {
            return Ok(None);
        }
        store::rules::hold_calendar(tx).await?;
        let rollout = store::rollouts::lock(tx, id).await?;
        let member = store::members::find(tx, id, old.cluster_id).await?;
        let is_counted = member.state.is_left_over() || member.phase == Phase::Pending;
        Ok((is_counted && rollout.ensure_going_on().is_ok()).then_some(Self { rollout, member }))
    }

    /// Some may have been given after its last upgrade ended.
    pub fn into_waivers(self) -> Vec<Waiver> {
        self.member.plan.waivers
    }

    pub fn rollout(&self) -> RolloutId {
        self.rollout.id
    }

    pub async fn park(self, tx: &mut PgConnection, upgrade: &Upgrade) -> sqlx::Result<()> {
        let Self { rollout, mut member } = self;
        (member.phase, member.upgrade, member.after) = (Phase::Parked, Some(upgrade.id), None);
        member.plan.blockers.clear();
        store::members::save(tx, rollout.id, &member).await?;
        let mut changed = rollout.clone();
        changed.stages[member.stage].note_requester(&upgrade.requested_by);
        advance_for(tx, &rollout, &mut changed, &upgrade.requested_by, &[]).await
    }
}
