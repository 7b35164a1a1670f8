//! Choosing a rollout's members, and storing them as a plan.

use std::collections::BTreeSet;

use sqlx::PgConnection;
use uuid::Uuid;

use crate::{
    app::{App, ClusterFilter, Error, Result, guards::bind_override},
    domain::{
        Actor, Candidate, Cluster, MemberPlan, Name, PlanId, PlanSummary, RolloutOrder, Selector,
        StoredPlan, Time,
    },
    planner,
    store::{self, jobs::Subject},
    telemetry,
};

/// No account can have this name.
const LANE: &str = "/plans";

/// A rollout's members in order of name, planned or not.
pub(in crate::app) struct Roster {
    pub order: RolloutOrder,
    pub members: Vec<Candidate>,
    /// The clusters that the selector chose and no stage did.
    pub unmatched: Vec<Cluster>,
}

/// A plan that has yet to be stored.
pub(in crate::app) struct NewPlan {
    pub plan: StoredPlan,
    pub members: Vec<Candidate>,
}

impl App {
    /// Reads no vendor, so every member is still unplanned.
    pub(in crate::app) async fn choose_members(
        &self,
        mut order: RolloutOrder,
        within: Option<&Selector>,
    ) -> Result<Roster> {
        let calendar = store::rules::calendar(&self.db).await?;
        bind_override(&mut order.upgrade.terms, &calendar).map_err(|it| it.under("/upgrade"))?;
        let filter = ClusterFilter { selector: Some(order.selector.clone()), ..Default::default() };
        let clusters = store::clusters::page(&self.lists, &filter, within, None, i64::MAX).await?;
        if clusters.is_empty() {
            return Err(Error::invalid("/selector", "this matches no cluster"));
        }
        let (mut members, mut unmatched) = (Vec::new(), Vec::new());
        for cluster in clusters {
            match planner::stage_of(&cluster, &order.stages) {
                Some(stage) => {
                    members.push(Candidate { cluster, stage, plan: MemberPlan::default() })
                }
                None => unmatched.push(cluster),
            }
        }

        // A slip in either would otherwise send production in with no canary, or a pair in together.
        for (index, stage) in order.stages.iter().enumerate() {
            let mut own = members.iter().filter(|it| it.stage == index).peekable();
            if own.peek().is_none() {
                let detail =
                    "this matches none of the rollout's clusters that the stages before it leave";
                return Err(Error::invalid(&format!("/stages/{index}/selector"), detail));
            }
            if let Some(key) = &stage.one_at_a_time_by
                && own.all(|it| !it.cluster.all_labels().contains_key(key.as_str()))
            {
                let detail = format!("no cluster of this stage has the label {key}");
                return Err(Error::invalid(&format!("/stages/{index}/one_at_a_time_by"), detail));
            }
        }
        Ok(Roster { order, members, unmatched })
    }

    /// `None` while any member is unplanned.
    pub(super) async fn summarize(
        &self,
        order: &RolloutOrder,
        members: &[Candidate],
        unmatched: usize,
    ) -> Result<Option<PlanSummary>> {
        if members.iter().any(Candidate::is_unplanned) {
            return Ok(None);
        }
        let (calendar, now) =
            (store::rules::calendar(&self.db).await?, store::now(&self.db).await?);
        Ok(Some(planner::summarize(order, members, unmatched, &calendar, now)))
    }

    /// It is ready at once if every member has been planned.
    pub(in crate::app) async fn new_plan(&self, roster: Roster, actor: &Actor) -> Result<NewPlan> {
        let now = store::now(&self.db).await?;
        let summary =
            self.summarize(&roster.order, &roster.members, roster.unmatched.len()).await?;
        let mut new = NewPlan::unfinished(roster, actor, now);
        if let Some(summary) = summary {
            new.plan.conclude(summary, now);
        }
        Ok(new)
    }
}

impl NewPlan {
    pub(super) fn unfinished(roster: Roster, actor: &Actor, now: Time) -> Self {
        let plan = StoredPlan {
            id: PlanId(Uuid::now_v7()),
            order: roster.order,
            requested_by: actor.clone(),
            unmatched: roster.unmatched.iter().map(|cluster| cluster.id).collect(),
            rollout: None,
            expected_hash: None,
            summary: None,
            created_at: now,
            expires_at: None,
        };
        Self { plan, members: roster.members }
    }

    pub(super) async fn store(&self, tx: &mut PgConnection) -> sqlx::Result<()> {
        store::plans::insert(tx, &self.plan).await?;
        store::plan_members::insert(tx, self.plan.id, &self.members).await
    }

    /// Hands the unplanned members to the workers. Each account's job is shared by every plan, so
    /// this should be a transaction's last statement.
    pub(super) async fn queue(&self, tx: &mut PgConnection) -> sqlx::Result<()> {
        if self.plan.is_ready() {
            return Ok(());
        }
        store::jobs::enqueue(tx, Subject::Plan(self.plan.id), LANE, telemetry::traceparent())
            .await?;
        let unplanned = self.members.iter().filter(|it| it.is_unplanned());
        // In order, so that two plans cannot each hold a job that the other waits for.
        let accounts: BTreeSet<&Name> = unplanned.map(|it| &it.cluster.account).collect();
        for account in accounts {
            let job = Subject::of_account(Subject::Survey, account);
            store::jobs::enqueue(tx, job, account.as_str(), None).await?;
        }
        Ok(())
    }
}
