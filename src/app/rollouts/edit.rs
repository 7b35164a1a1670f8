//! The transaction for an operator's change to a live rollout. The change commits together with the
//! wave that follows from it.

use sqlx::{PgConnection, Postgres, Transaction};

use super::{
    advance::advance_for, new_plan::NewPlan, reads::with_counts, selection::MemberSelection,
};
use crate::{
    app::{Error, Result, operator_actions, record::record_upgrade_without_waking},
    domain::{
        Actor, Calendar, Candidate, CheckCode, ClusterId, Member, MemberSummary, Name, NewEvent,
        Reason, Rollout, RolloutId, RolloutWithCounts, Selector, Signature, Time, Upgrade, Waiver,
    },
    planner,
    store::{self, jobs::Subject, roster::Focus},
};

/// A locked rollout, and the change that is being made to it.
pub(super) struct Edit<'a> {
    pub tx: Transaction<'static, Postgres>,
    pub rollout: Rollout,
    pub now: Time,
    pub actor: &'a Actor,
    /// Members that the edit has made unplanned, for the workers to plan.
    pub to_plan: Vec<Candidate>,
    /// Whether a cancel also asks the vendors to stop the rolls under way.
    pub aborts: bool,
    before: Rollout,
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
        // The calendar comes before the rollout in the lock order.
        store::locks::calendar_shared(&mut tx).await?;
        let (rollout, now) =
            (store::rollouts::lock(&mut tx, id).await?, store::now(&mut *tx).await?);
        Ok(Self {
            tx,
            before: rollout.clone(),
            rollout,
            now,
            actor,
            to_plan: Vec::new(),
            aborts: false,
            touched: Vec::new(),
            events: Vec::new(),
        })
    }

    /// The members that `focus` asks for, with the labels that the calendar depends on.
    pub async fn members(
        &mut self,
        focus: Focus,
        calendar: &Calendar,
    ) -> Result<Vec<MemberSummary>> {
        let keys = calendar.label_keys();
        Ok(store::roster::read(&mut self.tx, self.rollout.id, focus, &keys).await?.members)
    }

    pub fn signature(&self, reason: Option<Reason>) -> Signature {
        Signature { by: self.actor.clone(), at: self.now, reason }
    }

    /// Adds the event only if the rollout has changed, so that a repeated request leaves none.
    pub fn add_event_if_changed(&mut self, event: NewEvent) {
        self.events.extend((self.rollout != self.before).then_some(event));
    }

    pub fn add_event(&mut self, event: NewEvent) {
        self.events.push(event);
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Applies and commits the edit, and returns the rollout as the edit leaves it.
    pub async fn commit(mut self, within: Option<&Selector>) -> Result<RolloutWithCounts> {
        self.apply().await?;
        let counted = with_counts(&mut self.tx, self.rollout, within).await?;
        self.tx.commit().await?;
        Ok(counted)
    }

    pub async fn apply(&mut self) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let id = self.rollout.id;
        for event in std::mem::take(&mut self.events) {
            store::events::record(&mut self.tx, event.on_rollout(id)).await?;
        }
        if self.rollout.cancel_requested && (self.aborts || !self.before.cancel_requested) {
            store::plans::delete_unfinished(&mut self.tx, id).await?;
            for upgrade in store::upgrades::lock_live_members(&mut self.tx, id).await? {
                self.cancel(upgrade).await?;
            }
        }
        advance_for(&mut self.tx, &self.before, &mut self.rollout, self.actor, &self.touched)
            .await?;

        if !self.to_plan.is_empty() {
            let members = std::mem::take(&mut self.to_plan);
            let selection =
                MemberSelection { order: self.rollout.order(), members, unmatched: Vec::new() };
            let mut new = NewPlan::unfinished(selection, self.actor, self.now);
            new.plan.rollout = Some(id);
            new.store(&mut self.tx).await?;
            new.queue(&mut self.tx).await?;
        }
        Ok(())
    }

    /// Returns the member, with its upgrade if that is live. Neither can change until the edit
    /// ends.
    pub async fn lock_member(&mut self, cluster: Name) -> Result<(Member, Option<Upgrade>)> {
        let member = member_named(&mut self.tx, self.rollout.id, cluster).await?;
        let Some(upgrade) = member.upgrade else { return Ok((member, None)) };
        let upgrade = store::upgrades::lock(&mut self.tx, upgrade).await?;
        // A member's state is derived from its upgrade's, and a worker may have changed the upgrade
        // between the first read and the lock. So read the member again.
        let member =
            store::members::find(&mut *self.tx, self.rollout.id, member.cluster_id).await?;
        Ok((member, Some(upgrade).filter(|it| !it.is_done())))
    }

    /// Adds waivers to the member, which the caller has to store.
    pub fn waive(&mut self, member: &mut Member, checks: &[CheckCode], signature: &Signature) {
        let mut waivers = Waiver::of_each(checks, signature);
        waivers.retain(|it| !self.rollout.upgrade.waive.contains(&it.check));
        if !Waiver::merge(&mut member.plan.waivers, waivers) {
            return;
        }
        self.amend(member, checks);
        let message = format!("An operator waived checks for {}", member.cluster);
        let event =
            NewEvent::new("member.waived", self.actor, message).on_cluster(member.cluster_id);
        self.add_event(event.with("checks", checks).with("reason", &signature.reason));
    }

    /// Records a change to a member that its stage's approval does not cover. The rollout's
    /// `plan_hash` changes, and the actor becomes a requester, who cannot approve that stage.
    pub fn amend(&mut self, member: &mut Member, change: impl serde::Serialize) {
        member.is_amended = true;
        self.rollout.stages[member.stage].note_requester(self.actor);
        self.rollout.plan_hash =
            planner::amended_hash(&self.rollout.plan_hash, (&member.cluster, change));
    }

    pub async fn cancel(&mut self, before: Upgrade) -> Result<()> {
        let mut upgrade = before.clone();
        operator_actions::cancel(&mut self.tx, &mut upgrade, self.aborts, self.now).await?;
        self.touched.push(upgrade.cluster_id);
        record_upgrade_without_waking(&mut self.tx, &before, &upgrade, self.actor).await?;
        Ok(store::jobs::wake(&mut self.tx, Subject::Upgrade(upgrade.id)).await?)
    }
}

pub(super) async fn member_named(
    db: &mut PgConnection,
    id: RolloutId,
    cluster: Name,
) -> Result<Member> {
    store::members::named(db, id, &cluster).await?.ok_or(Error::NotFound("member"))
}
