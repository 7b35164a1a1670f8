//! Stores a new plan with its members, and queues the jobs that complete it.

use std::collections::BTreeSet;

use sqlx::PgConnection;
use uuid::Uuid;

use super::{
    selection::{Choice, MemberSelection},
    summaries,
};
use crate::{
    app::{App, Result},
    domain::{Actor, Candidate, ClusterId, Name, PlanId, RolloutOrder, StoredPlan, Time},
    store::{self, jobs::Subject, plan_members::Chosen},
    telemetry,
};

/// Plan jobs share the workers as if they were one account. No real account can have this name.
const PSEUDO_ACCOUNT: &str = "/plans";

/// A plan that has yet to be stored.
pub(in crate::app) struct NewPlan {
    pub plan: StoredPlan,
    members: Members,
}

enum Members {
    Chosen(Vec<Chosen>),
    Candidates(Vec<Candidate>),
}

impl NewPlan {
    /// A plan whose members are all left to the workers.
    pub(in crate::app) fn of_choice(choice: Choice, actor: &Actor, now: Time) -> Self {
        let unmatched = choice.unmatched.iter().map(|(id, _)| *id).collect();
        let plan = unfinished_plan(choice.order, unmatched, actor, now);
        Self { plan, members: Members::Chosen(choice.members) }
    }

    pub(super) fn unfinished(selection: MemberSelection, actor: &Actor, now: Time) -> Self {
        let unmatched = selection.unmatched.iter().map(|cluster| cluster.id).collect();
        let plan = unfinished_plan(selection.order, unmatched, actor, now);
        Self { plan, members: Members::Candidates(selection.members) }
    }

    /// The plan is ready at once if every member has been planned.
    pub(super) async fn of(app: &App, selection: MemberSelection, actor: &Actor) -> Result<Self> {
        let (now, MemberSelection { order, members, unmatched }) =
            (store::now(&app.db).await?, &selection);
        let summary = summaries::of_members(app, order, members, unmatched.len()).await?;
        let mut new = Self::unfinished(selection, actor, now);
        if let Some(summary) = summary {
            new.plan.mark_ready(summary, now);
        }
        Ok(new)
    }

    pub(super) async fn store(&self, tx: &mut PgConnection) -> sqlx::Result<()> {
        store::plans::insert(tx, &self.plan).await?;
        match &self.members {
            Members::Chosen(all) => store::plan_members::insert_chosen(tx, self.plan.id, all).await,
            Members::Candidates(all) => store::plan_members::insert(tx, self.plan.id, all).await,
        }
    }

    /// Queues the jobs that plan the unplanned members. This locks each account's survey job, which
    /// all plans share and which is last in the lock order, so call it at the end of the
    /// transaction.
    pub(super) async fn queue(&self, tx: &mut PgConnection) -> sqlx::Result<()> {
        if self.plan.is_ready() {
            return Ok(());
        }
        let job = Subject::Plan(self.plan.id);
        store::jobs::enqueue(tx, job, PSEUDO_ACCOUNT, telemetry::traceparent()).await?;
        // Two plans that locked the same accounts' jobs in opposite orders would deadlock, so they
        // are locked in order of name.
        let accounts: BTreeSet<&Name> = match &self.members {
            Members::Chosen(all) => all.iter().map(|it| &it.account).collect(),
            Members::Candidates(all) => {
                all.iter().filter(|it| it.is_unplanned()).map(|it| &it.cluster.account).collect()
            }
        };
        for account in accounts {
            let job = Subject::of_account(Subject::Survey, account);
            store::jobs::enqueue(tx, job, account.as_str(), None).await?;
        }
        Ok(())
    }
}

fn unfinished_plan(
    order: RolloutOrder,
    unmatched: Vec<ClusterId>,
    actor: &Actor,
    now: Time,
) -> StoredPlan {
    StoredPlan {
        id: PlanId(Uuid::now_v7()),
        order,
        requested_by: actor.clone(),
        unmatched,
        rollout: None,
        expected_hash: None,
        summary: None,
        created_at: now,
        expires_at: None,
    }
}
