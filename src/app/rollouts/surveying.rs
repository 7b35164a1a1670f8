//! Planning a rollout's members at their vendors. Being throttled is never a verdict on a cluster:
//! the member stays unplanned, and is read again.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use tokio::time::Instant;

use super::pins::Pinning;
use crate::{
    app::{
        App, Error, Result,
        waiting::{through_throttling, until},
    },
    domain::{BlockerCode, Calendar, Candidate, Fault, MemberOrder, MemberPlan, Time},
    planner::{self, Facts},
    store,
    vendors::{as_background_work, as_one_errand, sharing_lists},
};

const ACCOUNTS_AT_ONCE: usize = 8;
pub(super) const CLUSTERS_AT_ONCE: usize = 8;
/// A read that took longer than this to get no answer is not tried again.
const QUICK: Duration = Duration::from_secs(5);

/// What a member is planned against.
#[derive(Clone, Copy)]
pub(super) struct Brief<'a> {
    pub order: &'a MemberOrder,
    pub calendar: &'a Calendar,
    pub pinning: &'a Pinning,
    pub now: Time,
    /// Members share whatever lists of a region's were read since the plan was asked for.
    pub asked_at: Instant,
}

impl App {
    /// For a request: plans as many of the unplanned members as it can by `deadline`, and stores
    /// nothing.
    pub(super) async fn plan_members_until(
        &self,
        deadline: Instant,
        order: &MemberOrder,
        pinning: &Pinning,
        members: &mut [Candidate],
    ) -> Result<()> {
        let (calendar, now) =
            (store::rules::calendar(&self.db).await?, store::now(&self.db).await?);
        let brief = Brief { order, calendar: &calendar, pinning, now, asked_at: Instant::now() };
        let mut unplanned: Vec<_> = members.iter_mut().filter(|it| it.is_unplanned()).collect();
        unplanned.sort_by(|a, b| a.cluster.account.as_str().cmp(b.cluster.account.as_str()));
        let accounts = unplanned.chunk_by_mut(|a, b| a.cluster.account == b.cluster.account);
        let plans: Vec<_> = accounts.map(|own| self.plan_account(own, brief)).collect();
        let all = stream::iter(plans).buffer_unordered(ACCOUNTS_AT_ONCE).try_collect::<()>();
        self.stopping.run_until_cancelled(until(deadline, all)).await.flatten().unwrap_or(Ok(()))
    }

    async fn plan_account(&self, members: &mut [&mut Candidate], brief: Brief<'_>) -> Result<()> {
        let mut is_down = false;
        for batch in members.chunks_mut(CLUSTERS_AT_ONCE) {
            if is_down {
                let message =
                    "It was not read, since the vendor failed to answer for others in its account.";
                for member in batch {
                    member.plan.blockers = vec![BlockerCode::VendorUnreachable.because(message)];
                }
                continue;
            }
            let plans: Vec<_> = batch.iter_mut().map(|it| self.plan_in_turn(it, brief)).collect();
            try_join_all(plans).await?;
            is_down = batch.iter().all(|it| is_unreachable(it));
        }
        Ok(())
    }

    async fn plan_in_turn(&self, member: &mut Candidate, brief: Brief<'_>) -> Result<()> {
        let _place = self.connections.place_to_plan(&member.cluster.account).await;
        *member = through_throttling(|| self.planned(member, brief)).await?;
        Ok(())
    }

    /// The member with its plan. A cluster that cannot be read is blocked, so the only errors are
    /// throttling and the database's.
    pub(super) async fn planned(&self, member: &Candidate, brief: Brief<'_>) -> Result<Candidate> {
        let began = Instant::now();
        let may_pass = |error: &Error| {
            let Error::Vendor(cause) = error else { return false };
            let is_lasting = matches!(cause.fault, Fault::Credentials | Fault::Refused);
            let has_hung = cause.words.is_none() && began.elapsed() > QUICK;
            !is_lasting && !has_hung && !error.is_throttled()
        };
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200));
        // Boxed, or each layer of retries would keep copies of this large future on the stack.
        let read =
            || as_background_work(as_one_errand(Box::pin(self.read_and_plan(member, brief))));
        let blocker = match read.retry(backoff).when(may_pass).await {
            Ok(planned) => return Ok(planned),
            Err(error) if error.is_throttled() => return Err(error),
            Err(Error::NotFound(_)) => {
                BlockerCode::ClusterForgotten.because("The cluster's record was deleted.")
            }
            Err(error @ Error::ClusterGone) => BlockerCode::ClusterGone.because(error.to_string()),
            Err(error @ Error::ClusterReplaced) => {
                BlockerCode::ClusterReplaced.because(error.to_string())
            }
            Err(Error::Vendor(cause)) if cause.fault == Fault::Credentials => {
                BlockerCode::CredentialsRejected.because(format!("{cause}."))
            }
            Err(Error::Vendor(cause)) => {
                BlockerCode::VendorUnreachable.because(format!("{cause}."))
            }
            Err(error) => return Err(error),
        };
        let plan = MemberPlan { blockers: vec![blocker], ..member.plan.clone() };
        Ok(Candidate { cluster: member.cluster.clone(), stage: member.stage, plan })
    }

    async fn read_and_plan(
        &self,
        member: &Candidate,
        Brief { order, calendar, pinning, now, asked_at }: Brief<'_>,
    ) -> Result<Candidate> {
        // The record may have changed in the hours that a large plan can take.
        let cluster = store::clusters::by_id(&self.db, member.cluster.id).await?;
        let mut cluster = cluster.ok_or(Error::NotFound("cluster"))?;
        let vendor = self.vendor_of(&cluster.account).await?;
        let survey = self.survey(&*vendor, &cluster, &order.request);
        let survey = sharing_lists(asked_at.elapsed(), survey).await?;
        let history = store::history::of(&self.db, &cluster).await?;
        let facts = Facts { survey: &survey, history: &history, done: &[] };
        let propose = |shared: &_| planner::propose_for_member(order, shared, facts);
        let mut proposal = pinning.propose(&self.db, &cluster.vendor, propose).await?;

        let guards = calendar.guards(&cluster.all_labels(), &order.terms);
        let waived: Vec<_> = order.waive.iter().copied().chain(member.plan.waived()).collect();
        self.screen(&*vendor, &cluster, (&mut proposal, &survey), &guards, &waived, now).await?;
        let mut plan = MemberPlan { waivers: member.plan.waivers.clone(), ..proposal.into() };
        plan.steps.shrink_to_fit();
        cluster.observed = survey.observed;
        Ok(Candidate { cluster, stage: member.stage, plan })
    }
}

pub(super) fn is_unreachable(member: &Candidate) -> bool {
    member.plan.blockers.first().is_some_and(|it| it.code == BlockerCode::VendorUnreachable)
}
