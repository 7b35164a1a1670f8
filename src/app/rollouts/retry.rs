//! Another try for a rollout's leftovers, towards the targets that they were pinned to.

use std::collections::BTreeMap;

use strum::VariantArray;
use tokio::time::Instant;

use super::{
    Accepted,
    edit::{Edit, member_named},
    pins::Pinning,
    record_if_blocked,
    roster::Roster,
};
use crate::{
    app::{App, Error, IdempotencyKey, Result, idempotency::Creation},
    domain::{
        Caller, Candidate, CheckCode, ClusterId, Member, MemberState, Name, NewEvent, NotAllowed,
        Reason, Rollout, RolloutId, Selector, Signature, Tally, Waiver, may,
    },
    store,
};

pub struct Retry {
    /// One member of a live rollout, in place of all the leftovers.
    pub only: Option<Name>,
    /// Checks to waive for the members that are named.
    pub waive: Vec<(Name, Vec<CheckCode>)>,
    pub reason: Option<Reason>,
    /// Members that never had a target are planned until then, and after that by the workers.
    pub deadline: Instant,
}

/// The leftovers as they were read, and as they would start anew.
struct Leftovers {
    as_read: BTreeMap<ClusterId, Member>,
    again: Vec<Candidate>,
}

impl App {
    /// A live rollout takes its leftovers back. An ended one is followed by a new rollout.
    pub async fn retry_rollout(
        &self,
        caller: &Caller<may::Operate>,
        id: RolloutId,
        retry: Retry,
        key: Option<&IdempotencyKey>,
    ) -> Result<Tally> {
        let rollout = self.steerable(caller, id).await?;
        let (creation, within) = (Creation { actor: &caller.actor, key }, caller.selector.as_ref());
        let accept = async {
            let is_followed = rollout.is_done() && retry.only.is_none();
            if !is_followed {
                rollout.ensure_going_on()?;
            }
            // Whatever hash its requester had reviewed would not bind the retry.
            if rollout.plan_hash.is_empty() {
                let refusal = "This rollout has no finished plan, so there are no targets to try again. Wait for its plan or, if it has ended, start a new rollout.";
                return Err(NotAllowed::InRollout(refusal.to_owned()).into());
            }
            let at = store::now(&self.db).await?;
            let signature =
                Signature { by: caller.actor.clone(), at, reason: retry.reason.clone() };
            let leftovers = self.leftovers(&rollout, &retry, &signature).await?;
            if is_followed {
                self.follow_up(rollout, leftovers.again, retry.reason, creation, within).await
            } else {
                self.take_back(id, leftovers, signature, creation, within).await
            }
        };
        self.tally_once(caller, self.once(creation, accept).await?).await
    }

    async fn leftovers(
        &self,
        rollout: &Rollout,
        retry: &Retry,
        signature: &Signature,
    ) -> Result<Leftovers> {
        if let Some(cluster) = &retry.only {
            member_named(&mut *self.db.acquire().await?, rollout.id, cluster.clone()).await?;
        }
        let states = MemberState::VARIANTS.iter().copied().filter(|it| it.is_left_over()).collect();
        let filter = store::members::Filter {
            cluster: retry.only.clone(),
            stage: None,
            states: Some(states),
        };
        let members = store::members::page(&self.db, rollout.id, &filter, None, None, None).await?;
        if members.is_empty() {
            let refusal = "Only members that failed, were cancelled or are blocked can be retried, and there is none.";
            return Err(NotAllowed::InRollout(refusal.to_owned()).into());
        }
        let clusters: Vec<_> = members.iter().map(|it| it.cluster_id).collect();
        let as_read: BTreeMap<_, _> = members.into_iter().map(|it| (it.cluster_id, it)).collect();

        let mut again = Vec::new();
        for mut cluster in store::clusters::on_record(&self.db, &clusters).await? {
            let old = &as_read[&cluster.id];
            let last = match old.upgrade {
                Some(id) => store::upgrades::find(&self.db, id, None).await?,
                None => None,
            };
            // Its target was pinned for the cluster as it was, and not for one made again since.
            cluster.observed = old.before.clone();
            again.push(Candidate {
                cluster,
                stage: old.stage,
                plan: old.plan.again(last.as_ref()).unwrap_or_else(|| old.plan.unplanned()),
            });
        }
        for (name, checks) in &retry.waive {
            let member = again.iter_mut().find(|it| it.cluster.name == *name).ok_or_else(|| {
                Error::invalid(&format!("/waive/{name}"), "this is not among the members to retry")
            })?;
            Waiver::merge(&mut member.plan.waivers, Waiver::of_each(checks, signature));
        }
        let pinning = Pinning::starting_with(store::pins::of_rollout(&self.db, rollout.id).await?);
        self.plan_members_until(retry.deadline, &rollout.upgrade, &pinning, &mut again).await?;
        Ok(Leftovers { as_read, again })
    }

    async fn take_back(
        &self,
        id: RolloutId,
        Leftovers { as_read, again }: Leftovers,
        signature: Signature,
        creation: Creation<'_>,
        within: Option<&Selector>,
    ) -> Result<Tally> {
        let tx = self.begin_creating(creation, &id.to_string()).await?;
        let mut edit = Edit::begin(tx, id, creation.actor).await?;
        edit.rollout.ensure_going_on()?;
        let mut left_out = None;
        for candidate in again {
            // Someone else may have retried, skipped or waived it since it was read.
            let current = store::members::find(&mut *edit.tx, id, candidate.cluster.id).await?;
            let old = &as_read[&current.cluster_id];
            if (old.phase, old.upgrade, &old.plan)
                != (current.phase, current.upgrade, &current.plan)
            {
                continue;
            }
            let mut member =
                Member { is_amended: current.is_amended, ..Member::from(candidate.clone()) };
            if current.plan.goal.is_none()
                && (member.plan.goal.is_some() || candidate.is_unplanned())
            {
                if let Err(refusal) = edit.rollout.admit_new_target(&member) {
                    left_out = Some(refusal);
                    continue;
                }
                edit.amend(&mut member, &candidate.plan.hash);
            }
            let added = member.plan.waivers.extract_if(.., |it| it.signature == signature);
            let added: Vec<_> = added.map(|waiver| waiver.check).collect();
            edit.waive(&mut member, &added, &signature);

            edit.rollout.stages[member.stage].note_requester(creation.actor);
            let message = format!("{} gets another try", member.cluster);
            let event = NewEvent::new("member.retried", creation.actor, message);
            edit.tell(event.with("reason", &signature.reason).on_cluster(member.cluster_id));
            record_if_blocked(&mut edit.tx, id, &member).await?;
            store::members::save(&mut edit.tx, id, &member).await?;
            edit.to_plan.extend(Some(candidate).filter(Candidate::is_unplanned));
        }
        match left_out.filter(|_| edit.is_empty()) {
            Some(refusal) => Err(refusal.into()),
            None => edit.commit(within).await,
        }
    }

    /// A stage that was never passed stays even with no member left, so that its soak and its gate
    /// still stand before the next. Approvals are asked for again.
    async fn follow_up(
        &self,
        old: Rollout,
        mut members: Vec<Candidate>,
        reason: Option<Reason>,
        creation: Creation<'_>,
        within: Option<&Selector>,
    ) -> Result<Tally> {
        let is_kept =
            |index: &usize| *index >= old.front() || members.iter().any(|it| it.stage == *index);
        let kept: Vec<_> = (0..old.stages.len()).filter(is_kept).collect();
        members.iter_mut().for_each(|it| it.stage = kept.partition_point(|kept| *kept < it.stage));
        let mut order = old.order();
        order.stages = kept.iter().map(|index| old.stages[*index].stage.clone()).collect();
        order.upgrade.terms.reason = reason.or(order.upgrade.terms.reason);

        let counts = store::members::count(&self.db, &[old.id.0], None).await?;
        let has_success = |stage| {
            counts
                .iter()
                .any(|(_, (index, state, _))| (*index, *state) == (stage, MemberState::Succeeded))
        };
        let roster = Roster { order, members, unmatched: Vec::new() };
        let mut accepted = Accepted::of(self.new_plan(roster, creation.actor).await?);
        (accepted.rollout.policy, accepted.rollout.retry_of) = (old.policy, Some(old.id));
        for (record, index) in accepted.rollout.stages.iter_mut().zip(kept) {
            record.requesters.clone_from(&old.stages[index].requesters);
            record.accepted_images.clone_from(&old.stages[index].accepted_images);
            record.was_proven = old.stages[index].was_proven || has_success(index);
        }
        self.store_rollout(accepted, creation, within).await
    }
}
