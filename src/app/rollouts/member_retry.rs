//! A direct retry of a member's upgrade, which stays in its rollout.

use sqlx::PgConnection;

use super::advance::advance_for;
use crate::{
    domain::{Member, Phase, Rollout, RolloutId, Selector, Upgrade, Waiver},
    store,
};

/// A member whose upgrade an operator retries directly. The retry stays in the rollout, and within
/// its limits.
pub(in crate::app) struct MemberRetry {
    rollout: Rollout,
    member: Member,
}

impl MemberRetry {
    /// Locks the rollout that `old` belongs to. Returns `None`, which makes the retry a standalone
    /// upgrade, unless the rollout is live and still needs this member upgraded. A retry can
    /// restart a halted rollout, so it is also `None` unless the caller's selector covers every
    /// member.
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
        store::locks::calendar_shared(tx).await?;
        let rollout = store::rollouts::lock(tx, id).await?;
        let member = store::members::find(tx, id, old.cluster_id).await?;
        let is_counted = member.state.is_left_over() || member.phase == Phase::Pending;
        Ok((is_counted && rollout.ensure_active().is_ok()).then_some(Self { rollout, member }))
    }

    /// The member's waivers, some of which may have been given after its last upgrade ended.
    pub fn into_waivers(self) -> Vec<Waiver> {
        self.member.plan.waivers
    }

    pub fn rollout(&self) -> RolloutId {
        self.rollout.id
    }

    /// Makes `upgrade` the member's upgrade. It waits until the rollout's limits let it start.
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
