//! Accepts a rollout. Every rollout is made from a stored plan, whether a request, a policy or a
//! retry starts it.

use sqlx::PgConnection;
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    launch::{Copying, launch},
    new_plan::NewPlan,
    plans::{self, lock_unstarted},
    reads::{self, with_counts},
    selection, surveying,
};
use crate::{
    app::{
        App, Error, Expectations, IdempotencyKey, Result,
        idempotency::{self, Creation, Once, ensure_safe_to_repeat},
    },
    domain::{
        Actor, Caller, ChangeReference, Hold, Name, NotAllowed, PlanId, Reason, Rollout, RolloutId,
        RolloutOrder, RolloutWithCounts, Selector, StoredPlan, Time, may,
    },
    store,
};

/// A request plans at most this many members itself, because it holds them all in memory.
const MOST_PLANNED_IN_A_REQUEST: usize = 10_000;

/// A request to start a stored plan.
pub struct PlanStart {
    pub plan: PlanId,
    pub name: Option<Name>,
    pub reason: Option<Reason>,
    pub change_reference: Option<ChangeReference>,
    pub plan_hash: Option<String>,
}

/// A rollout and its plan, neither of which has been stored.
pub(in crate::app) struct Accepted {
    pub rollout: Rollout,
    plan: NewPlan,
}

impl Accepted {
    pub fn of(plan: NewPlan) -> Self {
        let StoredPlan { requested_by, created_at, .. } = &plan.plan;
        Self { rollout: rollout_of(&plan.plan, requested_by, *created_at), plan }
    }

    pub async fn store(&mut self, tx: &mut PgConnection) -> Result<()> {
        insert(tx, &self.rollout).await?;
        self.plan.plan.rollout = Some(self.rollout.id);
        self.plan.store(tx).await?;
        launch(tx, self.rollout.id, self.plan.plan.id, Copying::AllMembers).await?;
        Ok(self.plan.queue(tx).await?)
    }
}

/// Plans the members until `deadline`. If some are left, the rollout is still accepted, and
/// waits while the workers plan them.
pub async fn start_rollout(
    app: &App,
    caller: &Caller<may::Operate>,
    order: RolloutOrder,
    plan_hash: Option<String>,
    deadline: Instant,
    key: Option<&IdempotencyKey>,
) -> Result<RolloutWithCounts> {
    let expected = Expectations { version: order.upgrade.expect_version.clone(), plan_hash };
    ensure_safe_to_repeat(&order.upgrade.request, &expected, key)?;
    let (creation, within) = (Creation { actor: &caller.actor, key }, caller.selector.as_ref());
    let accept = async {
        if store::rollouts::find_conflicting(&app.db, &order.name, None).await?.is_some() {
            return Err(Error::NameTaken("live rollout"));
        }
        let choice = selection::choose_members(app, order, within).await?;
        let mut new = if choice.members.len() > MOST_PLANNED_IN_A_REQUEST {
            NewPlan::of_choice(choice, &caller.actor, store::now(&app.db).await?)
        } else {
            let mut selection = choice.with_records(app).await?;
            let (order, pinning) = (&selection.order.upgrade, Default::default());
            surveying::plan_members_until(app, deadline, order, &pinning, &mut selection.members)
                .await?;
            NewPlan::of(app, selection, &caller.actor).await?
        };
        match &new.plan.summary {
            Some(summary) => Error::if_stale(expected.plan_hash.as_deref(), &summary.hash)?,
            None => new.plan.expected_hash = expected.plan_hash,
        }
        store_rollout(app, Accepted::of(new), creation, within).await
    };
    tally_of_creation(app, caller, idempotency::create_once(app, creation, accept).await?).await
}

/// Starts a rollout from a stored plan. It reads no vendor, since each step is planned again
/// from a fresh read anyway.
pub async fn start_plan(
    app: &App,
    caller: &Caller<may::Operate>,
    start: PlanStart,
    key: Option<&IdempotencyKey>,
) -> Result<RolloutWithCounts> {
    let (creation, within) = (Creation { actor: &caller.actor, key }, caller.selector.as_ref());
    let accept = async {
        let mut plan = plans::stored_plan(app, caller, start.plan).await?;
        if within.is_some()
            && store::plan_members::progress(&app.db, plan.id, within).await?.is_partial
        {
            return Err(Error::BeyondSelector("Starting a plan"));
        }
        let now = store::now(&app.db).await?;
        match (plan.rollout, &plan.summary, plan.expires_at) {
            (Some(rollout), ..) => return Err(Error::PlanStarted(rollout)),
            (_, None, _) => return Err(Error::PlanNotReady(plan.id)),
            (.., Some(end)) if end <= now => return Err(Error::PlanExpired),
            (_, Some(summary), _) => Error::if_stale(start.plan_hash.as_deref(), &summary.hash)?,
        }
        plan.order.name = start.name.unwrap_or(plan.order.name);
        plan.order.upgrade.terms.reason = start.reason.or(plan.order.upgrade.terms.reason);
        plan.order.upgrade.change_reference =
            start.change_reference.or(plan.order.upgrade.change_reference);
        let rollout = rollout_of(&plan, &caller.actor, now);

        let mut tx = idempotency::begin_creating(app, creation, &rollout.id.to_string()).await?;
        // Another request may have started or deleted the plan since it was read above.
        // Checking again under its lock keeps one plan from becoming two rollouts.
        lock_unstarted(&mut tx, plan.id).await?;
        insert(&mut tx, &rollout).await?;
        store::plans::mark_started(&mut tx, plan.id, rollout.id).await?;
        // The response counts the members that a selector matches, so those have to be there.
        let copying = if within.is_some() { Copying::AllMembers } else { Copying::FirstBatch };
        launch(&mut tx, rollout.id, plan.id, copying).await?;
        let counted = with_counts(&mut tx, rollout, within).await?;
        tx.commit().await?;
        Ok(counted)
    };
    tally_of_creation(app, caller, idempotency::create_once(app, creation, accept).await?).await
}

pub(super) async fn store_rollout(
    app: &App,
    mut accepted: Accepted,
    creation: Creation<'_>,
    within: Option<&Selector>,
) -> Result<RolloutWithCounts> {
    let mut tx =
        idempotency::begin_creating(app, creation, &accepted.rollout.id.to_string()).await?;
    accepted.store(&mut tx).await?;
    let counted = with_counts(&mut tx, accepted.rollout, within).await?;
    tx.commit().await?;
    Ok(counted)
}

pub(super) async fn tally_of_creation<P>(
    app: &App,
    caller: &Caller<P>,
    once: Once<RolloutWithCounts, RolloutId>,
) -> Result<RolloutWithCounts> {
    match once {
        Once::Created(counted) => Ok(counted),
        Once::Replayed(id) => {
            reads::as_seen_by(app, reads::find(app, caller, id).await?, caller).await
        }
    }
}

fn rollout_of(plan: &StoredPlan, requested_by: &Actor, now: Time) -> Rollout {
    let hash = plan.summary.as_ref().map(|it| it.hash.clone()).unwrap_or_default();
    let mut rollout = Rollout {
        plan: Some(plan.id),
        unmatched: plan.unmatched.clone(),
        ..Rollout::new(
            RolloutId(Uuid::now_v7()),
            plan.order.clone(),
            hash,
            requested_by.clone(),
            now,
        )
    };
    // The plan's author counts as a requester. Otherwise one person could write a plan, have a
    // pipeline start it, and approve it.
    if plan.requested_by != *requested_by {
        rollout.stages.iter_mut().for_each(|stage| stage.note_requester(&plan.requested_by));
    }
    if !plan.is_ready() {
        rollout.wait_for(Hold::planning(), now);
    }
    rollout
}

/// Inserts the rollout. Two requests can both find its name free, or both retry the same rollout.
/// Unique constraints let only one of them commit, and this explains that to the other.
async fn insert(tx: &mut PgConnection, rollout: &Rollout) -> Result<()> {
    let inserted = store::rollouts::insert(tx, rollout).await;
    inserted.map_err(|error| match store::broken_constraint(&error) {
        Some("one_live_rollout_per_name" | "one_live_rollout_per_policy") => {
            Error::NameTaken("live rollout")
        }
        Some("one_retry_per_rollout") => {
            let refusal =
                "This rollout has been retried already. Retry the rollout that the retry created.";
            NotAllowed::InRollout(refusal.to_owned()).into()
        }
        _ => Error::Database(error),
    })
}
