//! Retries a rollout's failed, cancelled and blocked members, with the targets that they were
//! pinned to.

use std::collections::BTreeMap;

use strum::VariantArray;
use tokio::time::Instant;

use super::{
    accept::{self, Accepted},
    edit::{Edit, member_named},
    new_plan::NewPlan,
    operator_actions,
    pins::Pinning,
    selection::MemberSelection,
    start::record_if_blocked,
    surveying,
};
use crate::{
    app::{
        App, Error, IdempotencyKey, Result,
        idempotency::{self, Creation},
    },
    domain::{
        Caller, Candidate, CheckCode, ClusterId, Member, MemberState, Name, NewEvent, NotAllowed,
        Reason, Rollout, RolloutId, RolloutWithCounts, Selector, Signature, Waiver, may,
    },
    store,
};

pub struct Retry {
    /// Retry only this member, which has to be in a live rollout.
    pub only: Option<Name>,
    /// Checks to waive for the members that are named.
    pub waive: Vec<(Name, Vec<CheckCode>)>,
    pub reason: Option<Reason>,
    /// Members that never had a target are planned in the request until then, and afterwards by the
    /// workers.
    pub deadline: Instant,
}

/// The members to retry: as they were read, and with their plans for the new attempt.
struct MembersToRetry {
    as_read: BTreeMap<ClusterId, Member>,
    again: Vec<Candidate>,
}

/// A live rollout retries the members itself. For one that has ended, a new rollout is created.
pub async fn retry_rollout(
    app: &App,
    caller: &Caller<may::Operate>,
    id: RolloutId,
    retry: Retry,
    key: Option<&IdempotencyKey>,
) -> Result<RolloutWithCounts> {
    let rollout = operator_actions::rollout_to_change(app, caller, id).await?;
    let (creation, within) = (Creation { actor: &caller.actor, key }, caller.selector.as_ref());
    let accept = async {
        let needs_new_rollout = rollout.is_done() && retry.only.is_none();
        if !needs_new_rollout {
            rollout.ensure_active()?;
        }
        // The plan was never finished, so it was never compared with a `plan_hash` that the
        // requester gave. A retry would bypass that comparison.
        if rollout.plan_hash.is_empty() {
            let refusal = "This rollout has no finished plan, so there are no targets to retry. Wait for its plan or, if it has ended, start a new rollout.";
            return Err(NotAllowed::InRollout(refusal.to_owned()).into());
        }
        if let Some(rollback) = store::stage_rollbacks::of(&app.db, id).await? {
            let refusal = format!(
                "A stage of this rollout was taken back by {rollback}, so it no longer proves the target for the later ones. To go forward again, start a new rollout."
            );
            return Err(NotAllowed::InRollout(refusal).into());
        }
        let at = store::now(&app.db).await?;
        let signature = Signature { by: caller.actor.clone(), at, reason: retry.reason.clone() };
        let members_to_retry = members_to_retry(app, &rollout, &retry, &signature).await?;
        if needs_new_rollout {
            retry_as_new_rollout(
                app,
                rollout,
                members_to_retry.again,
                retry.reason,
                creation,
                within,
            )
            .await
        } else {
            retry_in_place(app, id, members_to_retry, signature, creation, within).await
        }
    };
    accept::tally_of_creation(app, caller, idempotency::create_once(app, creation, accept).await?)
        .await
}

async fn members_to_retry(
    app: &App,
    rollout: &Rollout,
    retry: &Retry,
    signature: &Signature,
) -> Result<MembersToRetry> {
    let mut members = match retry.only.clone() {
        Some(cluster) => {
            vec![member_named(&mut *app.db.acquire().await?, rollout.id, cluster).await?]
        }
        None => {
            let states = MemberState::VARIANTS.iter().copied().filter(|it| it.is_left_over());
            let filter = store::members::Filter { stage: None, states: Some(states.collect()) };
            store::members::page(&app.db, rollout.id, &filter, None, None, None).await?
        }
    };
    members.retain(|it| it.state.is_left_over());
    if members.is_empty() {
        let refusal = "No member can be retried. Only members that failed, were cancelled or are blocked can be.";
        return Err(NotAllowed::InRollout(refusal.to_owned()).into());
    }
    let clusters: Vec<_> = members.iter().map(|it| it.cluster_id).collect();
    let as_read: BTreeMap<_, _> = members.into_iter().map(|it| (it.cluster_id, it)).collect();

    let mut again = Vec::new();
    for mut cluster in store::clusters::by_ids_including_forgotten(&app.db, &clusters).await? {
        let old = &as_read[&cluster.id];
        let last = match old.upgrade {
            Some(id) => store::upgrades::find(&app.db, id, None).await?,
            None => None,
        };
        // Keep the observation that the target was pinned for. If the cluster has been
        // recreated since, the identities differ, and the member is blocked instead of started.
        cluster.observed = old.before.clone();
        again.push(Candidate {
            cluster,
            stage: old.stage,
            plan: old.plan.for_retry(last.as_ref()).unwrap_or_else(|| old.plan.unplanned()),
        });
    }
    for (name, checks) in &retry.waive {
        let member = again.iter_mut().find(|it| it.cluster.name == *name).ok_or_else(|| {
            Error::invalid(
                &format!("/waive/{name}"),
                "this cluster is not among the members to retry",
            )
        })?;
        Waiver::merge(&mut member.plan.waivers, Waiver::of_each(checks, signature));
    }
    let pinning = Pinning::starting_with(store::pins::of_rollout(&app.db, rollout.id).await?);
    surveying::plan_members_until(app, retry.deadline, &rollout.upgrade, &pinning, &mut again)
        .await?;
    Ok(MembersToRetry { as_read, again })
}

async fn retry_in_place(
    app: &App,
    id: RolloutId,
    MembersToRetry { as_read, again }: MembersToRetry,
    signature: Signature,
    creation: Creation<'_>,
    within: Option<&Selector>,
) -> Result<RolloutWithCounts> {
    let tx = idempotency::begin_creating(app, creation, &id.to_string()).await?;
    let mut edit = Edit::begin(tx, id, creation.actor).await?;
    edit.rollout.ensure_active()?;
    let mut left_out = None;
    for candidate in again {
        // The members were read and planned before the rollout was locked. Another request may
        // have retried, skipped or waived this one meanwhile, and saving the copy from before
        // would undo that. So a member that has changed is left as it is.
        let current = store::members::find(&mut *edit.tx, id, candidate.cluster.id).await?;
        let old = &as_read[&current.cluster_id];
        if (old.phase, old.upgrade, &old.plan) != (current.phase, current.upgrade, &current.plan) {
            continue;
        }
        let mut member =
            Member { is_amended: current.is_amended, ..Member::from(candidate.clone()) };
        if current.plan.goal.is_none() && (member.plan.goal.is_some() || candidate.is_unplanned()) {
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
        let message = format!("{} will be retried", member.cluster);
        let event = NewEvent::new("member.retried", creation.actor, message);
        edit.add_event(event.with("reason", &signature.reason).on_cluster(member.cluster_id));
        record_if_blocked(&mut edit.tx, id, &member).await?;
        store::members::save(&mut edit.tx, id, &member).await?;
        edit.to_plan.extend(Some(candidate).filter(Candidate::is_unplanned));
    }
    match left_out.filter(|_| edit.is_empty()) {
        Some(refusal) => Err(refusal.into()),
        None => edit.commit(within).await,
    }
}

/// Creates a new rollout for the members to retry. A stage that was never passed is kept even
/// if it has none of them, so that its soak and its gate still come before the next stage.
/// Approvals are not carried over.
async fn retry_as_new_rollout(
    app: &App,
    old: Rollout,
    mut members: Vec<Candidate>,
    reason: Option<Reason>,
    creation: Creation<'_>,
    within: Option<&Selector>,
) -> Result<RolloutWithCounts> {
    let is_kept = |index: &usize| {
        *index >= old.current_stage() || members.iter().any(|it| it.stage == *index)
    };
    let kept: Vec<_> = (0..old.stages.len()).filter(is_kept).collect();
    members.iter_mut().for_each(|it| it.stage = kept.partition_point(|kept| *kept < it.stage));
    let mut order = old.order();
    order.stages = kept.iter().map(|index| old.stages[*index].stage.clone()).collect();
    order.upgrade.terms.reason = reason.or(order.upgrade.terms.reason);

    let counts = store::member_counts::by_state(&app.db, &[old.id.0], None).await?;
    let has_success = |stage| {
        counts
            .iter()
            .any(|(_, (index, state, _))| (*index, *state) == (stage, MemberState::Succeeded))
    };
    let selection = MemberSelection { order, members, unmatched: Vec::new() };
    let mut accepted = Accepted::of(NewPlan::of(app, selection, creation.actor).await?);
    (accepted.rollout.policy, accepted.rollout.retry_of) = (old.policy, Some(old.id));
    for (record, index) in accepted.rollout.stages.iter_mut().zip(kept) {
        record.requesters.clone_from(&old.stages[index].requesters);
        record.accepted_images.clone_from(&old.stages[index].accepted_images);
        record.was_proven = old.stages[index].was_proven || has_success(index);
    }
    accept::store_rollout(app, accepted, creation, within).await
}
