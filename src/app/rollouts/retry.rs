//! Another try for a rollout's leftovers, towards the targets that they were pinned to.

use sqlx::PgConnection;
use strum::VariantArray;
use uuid::Uuid;

use super::{
    Accepted,
    advance::advance_for,
    drafting::{Brief, Purpose},
    record_if_blocked,
    steering::{Edit, member_named},
};
use crate::{
    app::{
        App, IdempotencyKey, Result,
        idempotency::{Creation, Once},
    },
    domain::{
        Caller, Candidate, Member, MemberPlan, MemberState, Name, NewEvent, NotAllowed, Phase,
        Reason, Rollout, RolloutId, RolloutOrder, Selector, Tally, Upgrade, may,
    },
    planner, store,
};

impl App {
    /// A live rollout takes its leftovers back, or only `cluster`. An ended one is followed by a
    /// new rollout.
    pub async fn retry_rollout(
        &self,
        caller: &Caller<may::Operate>,
        id: RolloutId,
        cluster: Option<Name>,
        reason: Option<Reason>,
        key: Option<&IdempotencyKey>,
    ) -> Result<Tally> {
        let rollout = self.steerable(caller, id).await?;
        let creation = Creation { actor: &caller.actor, key };
        let retry = async {
            let is_followed = rollout.is_done() && cluster.is_none();
            if !is_followed {
                rollout.ensure_going_on()?;
            }
            let leftovers = self.leftovers(id, cluster).await?;
            let again = self.again(&rollout, &leftovers).await?;
            match is_followed {
                true => self.follow_up(rollout, again, reason, creation).await,
                false => self.take_back(id, &leftovers, again, reason, creation).await,
            }
        };
        let (Once::Created(id) | Once::Before(id)) = self.once(creation, retry).await?;
        self.tally(caller, id).await
    }

    async fn leftovers(&self, id: RolloutId, cluster: Option<Name>) -> Result<Vec<Member>> {
        if let Some(cluster) = &cluster {
            member_named(&mut *self.db.acquire().await?, id, cluster.clone()).await?;
        }
        let states = MemberState::VARIANTS.iter().copied().filter(|it| it.is_left_over()).collect();
        let filter = store::members::Filter { cluster, stage: None, states: Some(states) };
        let leftovers = store::members::page(&self.db, id, &filter, None, None, None).await?;
        let refusal = "Only members that failed, were cancelled or are blocked can be retried, and there is none.";
        match leftovers.is_empty() {
            true => Err(NotAllowed::InRollout(refusal.to_owned()).into()),
            false => Ok(leftovers),
        }
    }

    /// The leftovers as they would start anew. One that never had a target gets it now.
    async fn again(&self, rollout: &Rollout, leftovers: &[Member]) -> Result<Vec<Member>> {
        let (mut members, mut unpinned) = (Vec::new(), Vec::new());
        for old in leftovers {
            let last = match old.upgrade {
                Some(id) => store::upgrades::find(&self.db, id, None).await?,
                None => None,
            };
            let plan = old.plan.again(last.as_ref());
            if plan.is_none()
                && let Some(cluster) = store::clusters::by_id(&self.db, old.cluster_id).await?
            {
                unpinned.push(Candidate { cluster, stage: old.stage, plan: MemberPlan::default() });
                continue;
            }
            let (names, plan) =
                ((old.cluster_id, old.cluster.clone()), plan.unwrap_or(old.plan.clone()));
            members.push(Member::new(names, old.stage, plan, old.before.clone()));
        }
        let (calendar, now) =
            (store::rules::calendar(&self.db).await?, store::now(&self.db).await?);
        let brief =
            Brief { order: &rollout.upgrade, calendar: &calendar, now, purpose: Purpose::Start };
        let pinned = self.plan_members(unpinned, brief).await?;
        members.extend(pinned.into_iter().map(Member::from));
        Ok(members)
    }

    async fn take_back(
        &self,
        id: RolloutId,
        leftovers: &[Member],
        members: Vec<Member>,
        reason: Option<Reason>,
        creation: Creation<'_>,
    ) -> Result<RolloutId> {
        let tx = self.begin_creating(creation, &id.to_string()).await?;
        let mut edit = Edit::begin(tx, id, creation.actor).await?;
        edit.rollout.ensure_going_on()?;
        let (mut has_new_targets, mut left_out) = (false, None);
        for member in members {
            // Someone else may have retried or skipped it since it was read.
            let current = store::members::find(&mut *edit.tx, id, member.cluster_id).await?;
            let mark = |it: &Member| (it.cluster_id, it.phase, it.upgrade);
            if !leftovers.iter().any(|old| mark(old) == mark(&current)) {
                continue;
            }
            if current.plan.goal.is_none() && member.plan.goal.is_some() {
                if let Err(refusal) = edit.rollout.admit_new_target(&member) {
                    left_out = Some(refusal);
                    continue;
                }
                has_new_targets = true;
            }
            let event = NewEvent::new(
                "member.retried",
                creation.actor,
                format!("{} gets another try", member.cluster),
            );
            edit.tell(event.with("reason", &reason).on_cluster(member.cluster_id));
            record_if_blocked(&mut edit.tx, id, &member).await?;
            store::members::save(&mut edit.tx, id, &[member]).await?;
        }
        if let Some(refusal) = left_out.filter(|_| edit.is_empty()) {
            return Err(refusal.into());
        }
        if has_new_targets {
            let all =
                store::members::page(&mut *edit.tx, id, &Default::default(), None, None, None)
                    .await?;
            edit.rollout.plan_hash = hash(&edit.rollout, &all);
        }
        edit.commit().await?;
        Ok(id)
    }

    /// A stage that was never passed stays even with no member left, so that its soak and its gate
    /// still stand before the next. Approvals are asked for again.
    async fn follow_up(
        &self,
        old: Rollout,
        mut members: Vec<Member>,
        reason: Option<Reason>,
        creation: Creation<'_>,
    ) -> Result<RolloutId> {
        let is_kept =
            |index: &usize| *index >= old.front() || members.iter().any(|it| it.stage == *index);
        let kept: Vec<_> = (0..old.stages.len()).filter(is_kept).collect();
        members.iter_mut().for_each(|it| it.stage = kept.partition_point(|kept| *kept < it.stage));

        let stages = kept.iter().map(|index| old.stages[*index].stage.clone()).collect();
        let mut order =
            RolloutOrder { name: old.name, selector: old.selector, upgrade: old.upgrade, stages };
        order.upgrade.terms.reason = reason.or(order.upgrade.terms.reason);
        let (id, now) = (RolloutId(Uuid::now_v7()), store::now(&self.db).await?);
        let mut rollout = Rollout {
            policy: old.policy,
            retry_of: Some(old.id),
            ..Rollout::new(id, order, String::new(), creation.actor.clone(), now)
        };
        rollout.plan_hash = hash(&rollout, &members);
        self.store_rollout(Accepted { rollout, members }, creation).await
    }
}

fn hash(rollout: &Rollout, members: &[Member]) -> String {
    let stages: Vec<_> = rollout.stages.iter().map(|it| it.stage.clone()).collect();
    planner::rollout_hash(&stages, &rollout.upgrade, members.iter().map(|it| (it.stage, &it.plan)))
}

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

    pub fn rollout(&self) -> RolloutId {
        self.rollout.id
    }

    pub async fn park(self, tx: &mut PgConnection, upgrade: &Upgrade) -> sqlx::Result<()> {
        let Self { rollout, mut member } = self;
        (member.phase, member.upgrade, member.after) = (Phase::Parked, Some(upgrade.id), None);
        member.plan.blockers.clear();
        store::members::save(tx, rollout.id, &[member]).await?;
        advance_for(tx, &rollout, &mut rollout.clone(), &upgrade.requested_by, &[]).await
    }
}
