//! Asking for a rollout's plan, and reading it.

use std::time::Duration;

use sqlx::PgConnection;
use tokio::time::Instant;

use super::roster::Roster;
use crate::{
    app::{
        App, Error, IdempotencyKey, Result,
        idempotency::{Creation, Once},
    },
    domain::{
        Caller, Name, PlanId, PlanProgress, PlanSummary, RolloutOrder, RolloutPlan, Selector,
        StoredPlan, may,
    },
    planner, store,
};

/// Even a viewer may plan, and every plan spends the vendors' quotas.
const MOST_UNFINISHED: i64 = 200;

impl App {
    /// A dry run that has to end by `deadline`. It writes nothing, here or at any vendor.
    pub async fn plan_rollout(
        &self,
        caller: &Caller<may::Plan>,
        order: RolloutOrder,
        deadline: Instant,
    ) -> Result<RolloutPlan> {
        let Roster { order, mut members, unmatched } =
            self.choose_members(order, caller.selector.as_ref()).await?;
        self.plan_members_until(deadline, &order.upgrade, &Default::default(), &mut members)
            .await?;
        match self.summarize(&order, &members, unmatched.len()).await? {
            Some(PlanSummary { hash, stages, warnings, forecast }) => {
                Ok(RolloutPlan { order, hash, members, unmatched, stages, warnings, forecast })
            }
            None => Err(Error::PlanOutlastsRequest {
                planned: members.iter().filter(|it| !it.is_unplanned()).count(),
                total: members.len(),
            }),
        }
    }

    /// Stores the members, and leaves their planning to the workers. Unless `is_named`, the rollout
    /// is called by the plan's id until it is started under another name.
    pub async fn create_plan(
        &self,
        caller: &Caller<may::Plan>,
        order: RolloutOrder,
        is_named: bool,
        key: Option<&IdempotencyKey>,
    ) -> Result<PlanProgress> {
        let creation = Creation { actor: &caller.actor, key };
        let create = async {
            if store::plans::count_unfinished(&self.db, &caller.actor).await? >= MOST_UNFINISHED {
                return Err(Error::TooManyPlans(MOST_UNFINISHED));
            }
            let roster = self.choose_members(order, caller.selector.as_ref()).await?;
            let unmatched = roster.unmatched.iter().map(|it| it.name.clone()).collect();
            let mut new = self.new_plan(roster, &caller.actor).await?;
            let id = new.plan.id.to_string();
            if !is_named {
                new.plan.order.name = Name::from_any(&id, "");
            }

            let mut tx = self.begin_creating(creation, &id).await?;
            new.store(&mut tx).await?;
            new.queue(&mut tx).await?;
            tx.commit().await?;
            let total = new.members.len() as u32;
            Ok(PlanProgress { plan: new.plan, planned: 0, total, wait: None, unmatched })
        };
        match self.once(creation, create).await? {
            Once::Created(progress) => Ok(progress),
            Once::Before(id) => self.progress_of(self.stored_plan(caller, id).await?, caller).await,
        }
    }

    /// Answers as soon as the plan is ready, and after `patience` otherwise.
    pub async fn await_plan(
        &self,
        caller: &Caller<may::Read>,
        id: PlanId,
        patience: Duration,
    ) -> Result<PlanProgress> {
        let read = || self.stored_plan(caller, id);
        let plan = self.until_at_rest(id.0, patience, read, StoredPlan::is_ready).await?;
        self.progress_of(plan, caller).await
    }

    /// Stops a plan that is being made, or withdraws one that is ready.
    pub async fn delete_plan(&self, caller: &Caller<may::Plan>, id: PlanId) -> Result<()> {
        let plan = self.stored_plan(caller, id).await?;
        if plan.requested_by != caller.actor && !caller.is_admin {
            return Err(Error::PlanOfAnother);
        }
        let mut tx = self.db.begin().await?;
        lock_unstarted(&mut tx, id).await?;
        store::plans::delete(&mut tx, id).await?;
        Ok(tx.commit().await?)
    }

    pub(in crate::app) async fn stored_plan<P>(
        &self,
        caller: &Caller<P>,
        id: PlanId,
    ) -> Result<StoredPlan> {
        let plan = store::plans::find(&self.db, id, caller.selector.as_ref()).await?;
        plan.ok_or(Error::NotFound("rollout plan"))
    }

    async fn progress_of<P>(
        &self,
        mut plan: StoredPlan,
        caller: &Caller<P>,
    ) -> Result<PlanProgress> {
        let within = caller.selector.as_ref();
        let progress = store::plan_members::progress(&self.lists, plan.id, within).await?;
        let unmatched = store::clusters::names(&self.db, &plan.unmatched, within).await?;
        // The stored summary counts and names clusters that this caller may not know of.
        let is_partial = progress.is_partial || unmatched.len() < plan.unmatched.len();
        if let Some(whole) = plan.summary.take_if(|_| is_partial) {
            let part = self.summarize_stored(&plan, within, unmatched.len()).await?;
            plan.summary = Some(PlanSummary { hash: whole.hash, ..part });
        }
        Ok(PlanProgress {
            plan,
            planned: progress.planned as u32,
            total: progress.total as u32,
            wait: progress.wait,
            unmatched,
        })
    }

    /// For a plan whose members have all been planned.
    pub(super) async fn summarize_stored(
        &self,
        plan: &StoredPlan,
        within: Option<&Selector>,
        unmatched: usize,
    ) -> Result<PlanSummary> {
        let (calendar, now) =
            (store::rules::calendar(&self.db).await?, store::now(&self.db).await?);
        // Nothing is awaited once the members are in memory, so the few connections for lists also
        // bound how many plans are there at once.
        let all = Default::default();
        let members =
            store::plan_members::page(&self.lists, plan.id, &all, within, None, None).await?;
        Ok(planner::summarize(&plan.order, &members, unmatched, &calendar, now))
    }
}

pub(super) async fn lock_unstarted(tx: &mut PgConnection, id: PlanId) -> Result<StoredPlan> {
    let plan = store::plans::lock(tx, id).await?.ok_or(Error::NotFound("rollout plan"))?;
    match plan.rollout {
        Some(rollout) => Err(Error::PlanStarted(rollout)),
        None => Ok(plan),
    }
}
