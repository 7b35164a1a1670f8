//! Choosing a rollout's members, and planning each at its vendor.

use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};

use crate::{
    app::{App, ClusterFilter, Error, Result, guards::ensure_freezes_exist},
    domain::{
        BlockerCode, Calendar, Candidate, Cluster, Fault, MemberOrder, MemberPlan, RolloutOrder,
        RolloutPlan, Selector, Time,
    },
    planner::{self, Facts},
    store,
};

const ACCOUNTS_AT_ONCE: usize = 8;
const CLUSTERS_AT_ONCE: usize = 8;
/// A read that took longer to fail is not tried again, since the whole plan has to fit a request.
const QUICK: Duration = Duration::from_secs(5);

/// A member's checks are only ever shown, so a plan that is to be started does not keep them.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::app) enum Purpose {
    Review,
    Start,
}

/// What all the members are planned against.
#[derive(Clone, Copy)]
pub(super) struct Brief<'a> {
    pub order: &'a MemberOrder,
    pub calendar: &'a Calendar,
    pub now: Time,
    pub purpose: Purpose,
}

impl App {
    pub(in crate::app) async fn draft_rollout(
        &self,
        order: RolloutOrder,
        within: Option<&Selector>,
        purpose: Purpose,
    ) -> Result<RolloutPlan> {
        let (calendar, now) =
            (store::rules::calendar(&self.db).await?, store::now(&self.db).await?);
        ensure_freezes_exist(&order.upgrade.terms, &calendar).map_err(|it| it.under("/upgrade"))?;
        let (chosen, unmatched) = self.choose_members(&order, within).await?;
        let members = self
            .plan_members(
                chosen,
                Brief { order: &order.upgrade, calendar: &calendar, now, purpose },
            )
            .await?;
        Ok(planner::plan_rollout(order, members, unmatched, &calendar, now))
    }

    /// The members, still without plans, and the clusters that no stage takes.
    pub(in crate::app) async fn choose_members(
        &self,
        order: &RolloutOrder,
        within: Option<&Selector>,
    ) -> Result<(Vec<Candidate>, Vec<Cluster>)> {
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
        Ok((members, unmatched))
    }

    /// In order of name. A cluster that cannot be read is blocked, and stops no other.
    pub(super) async fn plan_members(
        &self,
        mut members: Vec<Candidate>,
        brief: Brief<'_>,
    ) -> Result<Vec<Candidate>> {
        members.sort_by(|a, b| a.cluster.account.as_str().cmp(b.cluster.account.as_str()));
        let accounts = members.chunk_by_mut(|a, b| a.cluster.account == b.cluster.account);
        let plans: Vec<_> = accounts.map(|own| self.plan_account(own, brief)).collect();
        stream::iter(plans).buffer_unordered(ACCOUNTS_AT_ONCE).try_collect::<()>().await?;
        members.sort_by(|a, b| a.cluster.name.as_str().cmp(b.cluster.name.as_str()));
        Ok(members)
    }

    async fn plan_account(&self, members: &mut [Candidate], brief: Brief<'_>) -> Result<()> {
        let mut outage: Option<MemberPlan> = None;
        for batch in members.chunks_mut(CLUSTERS_AT_ONCE) {
            if let Some(outage) = &outage {
                batch.iter_mut().for_each(|member| member.plan = outage.clone());
                continue;
            }
            let plans: Vec<_> = batch.iter_mut().map(|it| self.plan_member(it, brief)).collect();
            try_join_all(plans).await?;
            let is_unreachable = |it: &Candidate| {
                it.plan.blockers.first().is_some_and(|it| it.code == BlockerCode::VendorUnreachable)
            };
            if batch.iter().all(is_unreachable) {
                let message =
                    "It was not read, since the vendor failed to answer for others in its account.";
                outage = Some(unread(BlockerCode::VendorUnreachable, message.to_owned()));
            }
        }
        Ok(())
    }

    async fn plan_member(
        &self,
        Candidate { cluster, plan, .. }: &mut Candidate,
        Brief { order, calendar, now, purpose }: Brief<'_>,
    ) -> Result<()> {
        let began = Instant::now();
        let may_pass = |error: &Error| {
            let is_passing = |fault| !matches!(fault, Fault::Credentials | Fault::Refused);
            matches!(error, Error::Vendor(it) if is_passing(it.fault)) && began.elapsed() < QUICK
        };
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200));
        let survey =
            match (|| self.survey(cluster, &order.request)).retry(backoff).when(may_pass).await {
                Ok(survey) => survey,
                Err(error) => {
                    *plan = match error {
                        Error::ClusterGone => unread(BlockerCode::ClusterGone, error.to_string()),
                        Error::ClusterReplaced => {
                            unread(BlockerCode::ClusterReplaced, error.to_string())
                        }
                        Error::Vendor(cause) if cause.fault == Fault::Credentials => {
                            unread(BlockerCode::CredentialsRejected, format!("{cause}."))
                        }
                        Error::Vendor(cause) => {
                            unread(BlockerCode::VendorUnreachable, format!("{cause}."))
                        }
                        error => return Err(error),
                    };
                    return Ok(());
                }
            };
        let history =
            store::intents::history(&self.db, &cluster.vendor, &survey.observed.identity).await?;
        let facts = Facts { survey: &survey, history: &history, done: &[] };
        let mut proposal = planner::propose_for_member(order, facts);
        let guards = calendar.guards(&cluster.all_labels(), &order.terms);
        self.screen(cluster, (&mut proposal, &survey), &guards, &order.waive, now).await?;
        *plan = proposal.into();
        if purpose == Purpose::Start {
            plan.checks = Vec::new();
        }
        plan.steps.shrink_to_fit();
        cluster.observed = survey.observed;
        Ok(())
    }
}

fn unread(code: BlockerCode, message: String) -> MemberPlan {
    MemberPlan { blockers: vec![code.because(message)], ..MemberPlan::default() }
}
