//! Surveys and plans a rollout's members at their vendors. Throttling never blocks a member: it
//! stays unplanned, and is read again later.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use tokio::time::Instant;

use super::pins::Pinning;
use crate::{
    app::{
        App, Error, Result, calendar, cluster_reads, connections,
        maintenance::{self, Windows},
        waiting::{before_deadline, retry_while_throttled},
    },
    domain::{BlockerCode, Calendar, Candidate, Fault, MemberOrder, MemberPlan, Time},
    planner::{self, Facts, rollback::aftermath},
    store,
    vendors::{as_background_work, sharing_lists, with_call_group},
};

const ACCOUNTS_AT_ONCE: usize = 8;
pub(super) const CLUSTERS_AT_ONCE: usize = 8;
/// A read that got no answer from the vendor is retried only within this time of the first try.
const UNANSWERED_RETRY_LIMIT: Duration = Duration::from_secs(5);

/// What a member is planned against.
#[derive(Clone, Copy)]
pub(super) struct PlanningContext<'a> {
    pub order: &'a MemberOrder,
    pub calendar: &'a Calendar,
    pub pinning: &'a Pinning,
    pub now: Time,
    /// When the plan was requested. Members share any regional list that was read since then.
    pub asked_at: Instant,
}

/// Plans as many of the unplanned members as it can by `deadline`, within an API request. It
/// stores nothing.
pub(super) async fn plan_members_until(
    app: &App,
    deadline: Instant,
    order: &MemberOrder,
    pinning: &Pinning,
    members: &mut [Candidate],
) -> Result<()> {
    let (calendar, now) = (store::rules::calendar(&app.db).await?, store::now(&app.db).await?);
    let context =
        PlanningContext { order, calendar: &calendar, pinning, now, asked_at: Instant::now() };
    let mut unplanned: Vec<_> = members.iter_mut().filter(|it| it.is_unplanned()).collect();
    unplanned.sort_by(|a, b| a.cluster.account.as_str().cmp(b.cluster.account.as_str()));
    let accounts = unplanned.chunk_by_mut(|a, b| a.cluster.account == b.cluster.account);
    let plans: Vec<_> = accounts.map(|own| plan_account(app, own, context)).collect();
    let all = stream::iter(plans).buffer_unordered(ACCOUNTS_AT_ONCE).try_collect::<()>();
    app.stopping
        .run_until_cancelled(before_deadline(deadline, all))
        .await
        .flatten()
        .unwrap_or(Ok(()))
}

async fn plan_account(
    app: &App,
    members: &mut [&mut Candidate],
    context: PlanningContext<'_>,
) -> Result<()> {
    let mut is_down = false;
    for batch in members.chunks_mut(CLUSTERS_AT_ONCE) {
        if is_down {
            let message = "The cluster was not read, because the vendor did not answer for other clusters in its account.";
            for member in batch {
                member.plan.blockers = vec![BlockerCode::VendorUnreachable.because(message)];
            }
            continue;
        }
        let plans: Vec<_> = batch.iter_mut().map(|it| plan_with_permit(app, it, context)).collect();
        try_join_all(plans).await?;
        is_down = batch.iter().all(|it| is_unreachable(it));
    }
    Ok(())
}

async fn plan_with_permit(
    app: &App,
    member: &mut Candidate,
    context: PlanningContext<'_>,
) -> Result<()> {
    let _permit = app.connections.planning_permit(&member.cluster.account).await;
    *member = retry_while_throttled(|| plan_member(app, member, context)).await?;
    Ok(())
}

/// Returns the member with its plan. A cluster that cannot be read gets a blocker, so the only
/// errors are throttling, a stale read and a database failure.
pub(super) async fn plan_member(
    app: &App,
    member: &Candidate,
    context: PlanningContext<'_>,
) -> Result<Candidate> {
    let began = Instant::now();
    let is_transient = |error: &Error| {
        let Error::Vendor(cause) = error else { return false };
        let is_permanent = matches!(cause.fault, Fault::Credentials | Fault::Refused);
        let has_hung = cause.words.is_none() && began.elapsed() > UNANSWERED_RETRY_LIMIT;
        !is_permanent && !has_hung && !error.is_throttled()
    };
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200));
    // Boxed, or each layer of retries would keep copies of this large future on the stack.
    let read =
        || as_background_work(with_call_group(Box::pin(read_and_plan(app, member, context))));
    let blocker = match read.retry(backoff).when(is_transient).await {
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
        Err(Error::Vendor(cause)) => BlockerCode::VendorUnreachable.because(format!("{cause}.")),
        Err(error) => return Err(error),
    };
    let plan = MemberPlan { blockers: vec![blocker], ..member.plan.clone() };
    Ok(Candidate { cluster: member.cluster.clone(), stage: member.stage, plan })
}

async fn read_and_plan(
    app: &App,
    member: &Candidate,
    PlanningContext { order, calendar, pinning, now, asked_at }: PlanningContext<'_>,
) -> Result<Candidate> {
    // The record may have changed in the hours that a large plan can take.
    let cluster = store::clusters::by_id(&app.db, member.cluster.id).await?;
    let mut cluster = cluster.ok_or(Error::NotFound("cluster"))?;
    let vendor = connections::vendor_of(app, &cluster.account).await?;
    let survey = cluster_reads::survey(app, &*vendor, &cluster, &order.request);
    let survey = sharing_lists(asked_at.elapsed(), survey).await?;
    let history = store::history::of(&app.db, &cluster).await?;
    cluster = maintenance::with_current(&*vendor, &cluster, (Windows::AsRecorded, now)).await;
    let facts = Facts { survey: &survey, history: &history, loans: &cluster.pace_loans, done: &[] };
    let propose = |shared: &_| planner::propose_for_member(order, shared, facts);
    let mut proposal = pinning.propose(&app.db, &cluster.vendor, propose).await?;

    let rules = calendar.applicable_rules(&cluster.all_labels(), &order.terms);
    let waived: Vec<_> = order.waive.iter().copied().chain(member.plan.waived()).collect();
    calendar::apply_rules_and_checks(
        app,
        &*vendor,
        &cluster,
        (&mut proposal, &survey),
        &rules,
        &waived,
        now,
    )
    .await?;
    let steps = &proposal.plan.steps;
    let brought_back = aftermath::brought_back(steps, &cluster.taken_back)
        .or_else(|| aftermath::spread(steps, &order.taken_back));
    if let Some(warning) = brought_back.filter(|_| order.is_unattended) {
        proposal.plan.warnings.retain(|it| *it != warning);
        proposal.plan.block(vec![aftermath::unseen(&warning)]);
    }
    let mut plan = MemberPlan { waivers: member.plan.waivers.clone(), ..proposal.into() };
    plan.steps.shrink_to_fit();
    cluster.observed = survey.observed;
    Ok(Candidate { cluster, stage: member.stage, plan })
}

pub(super) fn is_unreachable(member: &Candidate) -> bool {
    member.plan.blockers.first().is_some_and(|it| it.code == BlockerCode::VendorUnreachable)
}
