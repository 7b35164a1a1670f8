//! Surveys the cluster and plans again, between two steps of an upgrade or a rollback.

use super::pass::{Interruption, Pass};
use crate::{
    app::{self, find_missing_result},
    domain::{History, Plan, Resource, RollbackGoal, Step, StepState, Successor, Survey, Warning},
    planner::{
        self, Facts,
        rollback::{aftermath, refusal},
    },
    store,
    vendors::{Focus, Vendor, sharing_lists},
};

fn kind_and_resource(step: &Step) -> (&str, Resource<'_>) {
    (step.kind(), step.resource())
}

impl Pass<'_> {
    /// Plans from a partial survey, which reads only what the expected next step needs. It falls
    /// back to a full survey if that plan has blockers or unexpected steps, or if the upgrade needs
    /// attention.
    pub async fn plan_next(
        &mut self,
        vendor: &dyn Vendor,
        may_reuse_last_read: bool,
    ) -> Result<(Plan, Survey), Interruption> {
        if self.upgrade.error.is_none() && self.upgrade.goal.rollback.is_none() {
            let pending: Vec<_> = self.upgrade.steps_in(StepState::Pending).cloned().collect();
            let focus = Focus {
                request: &self.upgrade.goal.request,
                pending: &pending,
                known: &self.cluster.observed,
                may_reuse_last_read,
            };
            let survey = vendor.survey_for(&self.cluster.vendor_ref, focus);
            let survey = sharing_lists(self.since(self.upgrade.created_at), survey).await?;
            let plan = self.plan_on(vendor, &survey).await?;
            let (planned, expected) = (plan.steps.iter(), pending.iter());
            if plan.blockers.is_empty()
                && planned.map(kind_and_resource).eq(expected.map(kind_and_resource))
            {
                return Ok((plan, survey));
            }
        }
        self.plan_afresh(vendor).await
    }

    pub async fn plan_afresh(
        &mut self,
        vendor: &dyn Vendor,
    ) -> Result<(Plan, Survey), Interruption> {
        let survey = vendor.survey(&self.cluster.vendor_ref, &self.upgrade.goal.request).await?;
        Ok((self.plan_on(vendor, &survey).await?, survey))
    }

    async fn plan_on(
        &mut self,
        vendor: &dyn Vendor,
        survey: &Survey,
    ) -> Result<Plan, Interruption> {
        let history = self.history_beside(survey).await?;
        let done: Vec<_> = self.upgrade.steps_in(StepState::Succeeded).cloned().collect();
        let loans = self.cluster.pace_loans.clone();
        let facts = Facts { survey, history: &history, loans: &loans, done: &done };
        let mut plan = match self.upgrade.goal.rollback.clone() {
            Some(goal) => Box::pin(self.plan_rollback(vendor, &goal, facts)).await?,
            None => self.plan_upgrade(facts),
        };
        self.upgrade.drop_given_up_restores(&mut plan.steps);
        Ok(plan)
    }

    fn plan_upgrade(&self, facts: Facts) -> Plan {
        let mut plan = planner::plan(&self.upgrade.goal, facts);
        let is_new = |it: &Warning| self.upgrade.warnings.iter().all(|seen| seen.code != it.code);
        let brought_back = aftermath::brought_back(&plan.steps, &self.cluster.taken_back);
        if let Some(warning) = brought_back.filter(is_new) {
            plan.block(vec![aftermath::unseen(&warning)]);
        }
        plan
    }

    async fn plan_rollback(
        &mut self,
        vendor: &dyn Vendor,
        goal: &RollbackGoal,
        facts: Facts<'_>,
    ) -> Result<Plan, Interruption> {
        let app = &self.engine.app;
        let mut plan =
            app::rollback_plans::plan_on(app, vendor, &self.cluster, (goal, facts), self.now)
                .await?;
        // A stage's member can wait for long. If its upgrade was taken back and then run again
        // meanwhile, the cluster looks just as that upgrade left it.
        if self.upgrade.started_at.is_none() && !plan.steps.is_empty() {
            let taken_back = store::upgrades::find(&app.db, goal.of, None).await?;
            let other = taken_back.filter(|it| it.taken_back_by() != Some(self.upgrade.id));
            let why = other.and_then(|it| it.lineage.successor).map(Successor::refusal);
            plan.block(Vec::from_iter(why.map(refusal)));
        }
        if plan.blockers.is_empty() {
            self.cluster.note_taken_back(goal);
            self.upgrade.note_rollback_warnings(&plan.warnings);
        }
        Ok(plan)
    }

    /// Accepts `survey` unless it is a stale read, and returns the cluster's history.
    ///
    /// A vendor's reads are eventually consistent. One read shows a step's result and the step is
    /// confirmed, and then the next read shows the old version again. A plan made from that read
    /// would repeat the step. So for the settle time after a step is confirmed, a read that lacks
    /// its result interrupts the pass, and the upgrade waits for a fresher one.
    pub async fn history_beside(&mut self, survey: &Survey) -> Result<History, Interruption> {
        self.note_observation(&survey.observed)?;
        let (db, settle) = (&self.engine.app.db, self.engine.timing.settle);
        let missing =
            find_missing_result(db, &self.cluster.vendor, &survey.observed, self.now, settle);
        if let Some(result) = missing.await? {
            return Err(Interruption::StaleRead(Box::new(result)));
        }
        Ok(store::history::of(db, &self.cluster).await?)
    }
}
