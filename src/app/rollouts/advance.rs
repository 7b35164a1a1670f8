//! Starts a rollout's next wave by creating its members' upgrades. It calls no vendor: those
//! upgrades do that.

use std::time::Duration;

use sqlx::PgConnection;

use super::pins::EarlierImages;
use crate::{
    app::{App, Error, new_upgrade::NewUpgrade, record::record_new_upgrade},
    domain::{
        Actor, BlockerCode, ClusterId, Failure, Member, NewEvent, Phase, Plan, Rollout, RolloutId,
        Time,
    },
    planner::{self, Proposal, WaveContext},
    store::{
        self,
        jobs::{Lease, Subject},
    },
};

/// The most members that one transaction starts, to keep it short. The next pass starts the rest.
const STARTS_AT_ONCE: usize = 100;

/// What a worker needs in order to schedule the rollout's next pass.
pub struct Reconciled {
    /// When the rollout has more to do, if nothing wakes it earlier.
    pub next_due: Option<Time>,
    pub now: Time,
}

/// A worker's pass, in one transaction. Returns `None` if the rollout had already ended, or if the
/// worker has lost its lease.
///
/// A worker may freeze during this pass, lose its lease, and wake after another worker has claimed
/// the job. The lease is renewed just before the commit, which fails for the frozen worker, so its
/// transaction is rolled back.
pub async fn reconcile(
    app: &App,
    id: RolloutId,
    lease: Lease,
    lease_time: Duration,
) -> sqlx::Result<Option<Reconciled>> {
    let mut tx = app.db.begin().await?;
    store::rules::lock_calendar_shared(&mut tx).await?;
    let before = store::rollouts::lock(&mut tx, id).await?;
    if before.is_done() {
        return Ok(None);
    }
    let mut rollout = before.clone();
    let next_due = advance_rollout(&mut tx, &before, &mut rollout, &Actor::system()).await?;
    let now = store::now(&mut *tx).await?;
    if !store::jobs::renew(&mut *tx, lease, lease_time).await? {
        return Ok(None);
    }
    if rollout.is_done() {
        store::jobs::remove(&mut *tx, lease.subject).await?;
    }
    tx.commit().await?;
    if (before.state(), before.code()) != (rollout.state(), rollout.code()) {
        tracing::info!(state = %rollout.state(), code = rollout.code(), "the rollout changed state");
    }
    Ok(Some(Reconciled { next_due, now }))
}

/// Starts the members that may start, and stores the rollout. The transaction has locked it as
/// `before`, and may have changed it into `rollout`. Returns when it is next due if nothing wakes
/// it.
///
/// A worker and an operator's request can both advance a rollout. If both counted its running
/// members at once, each would fill the same free places and exceed the limits. The rollout's lock
/// prevents that, since the members are counted and their upgrades created while it is held.
async fn advance_rollout(
    tx: &mut PgConnection,
    before: &Rollout,
    rollout: &mut Rollout,
    actor: &Actor,
) -> sqlx::Result<Option<Time>> {
    let members = store::members::standings(&mut *tx, rollout.id).await?;
    store::members::record_results(tx, rollout.id).await?;
    let (calendar, now) = (store::rules::calendar(&mut *tx).await?, store::now(&mut *tx).await?);
    let keys: Vec<_> =
        rollout.stages.iter().filter_map(|it| it.stage.one_at_a_time_by.as_ref()).collect();
    let moving_outside = match keys[..] {
        [] => Vec::new(),
        _ => store::members::moving_outside(&mut *tx, rollout.id, &keys).await?,
    };
    let around = WaveContext { calendar: &calendar, moving_outside: &moving_outside, now };
    let mut wave = planner::next_wave(rollout, &members, around);

    if before != rollout {
        store::rollouts::save(tx, rollout).await?;
        for event in NewEvent::between_rollouts(before, rollout, actor) {
            store::events::record(tx, event).await?;
        }
        if rollout.is_done_or_needs_operator() {
            store::signals::wait_is_over(tx, rollout.id.0).await?;
        }
    }
    let mut has_started_all = wave.start.len() <= STARTS_AT_ONCE;
    wave.start.truncate(STARTS_AT_ONCE);
    // Two rollouts that share clusters would deadlock if they locked them in opposite orders, so
    // every rollout locks them in order of id.
    wave.start.sort();
    let earlier = EarlierImages::default();
    for cluster in wave.start {
        has_started_all &= start(tx, rollout, cluster, &earlier, now).await?;
    }
    Ok(if has_started_all { wave.recheck_at } else { Some(now) })
}

/// Advances the rollout inside the transaction that changed it, and wakes the jobs that the change
/// affects. An operator's response therefore already shows what follows from their action.
pub(super) async fn advance_for(
    tx: &mut PgConnection,
    before: &Rollout,
    rollout: &mut Rollout,
    actor: &Actor,
    touched: &[ClusterId],
) -> sqlx::Result<()> {
    advance_rollout(tx, before, rollout, actor).await?;
    store::jobs::wake_held(tx, Some(rollout.id)).await?;
    store::jobs::wake_rollouts_of(tx, touched).await?;
    if rollout.is_done() {
        store::jobs::remove(tx, Subject::Rollout(rollout.id)).await
    } else {
        store::jobs::wake(tx, Subject::Rollout(rollout.id)).await
    }
}

/// Starts one member's upgrade, and returns whether it did.
///
/// The wave was chosen without locking any cluster. Since then, another upgrade may have taken this
/// one, or it may have been recreated or forgotten. So it is checked again under its lock. A member
/// whose cluster is taken stays pending, and in the other two cases it is blocked.
async fn start(
    tx: &mut PgConnection,
    rollout: &Rollout,
    id: ClusterId,
    earlier: &EarlierImages,
    now: Time,
) -> sqlx::Result<bool> {
    let cluster = store::clusters::lock(tx, id).await?;
    let mut member = store::members::find(&mut *tx, rollout.id, id).await?;
    match (cluster, member.upgrade, member.plan.goal.clone()) {
        (_, Some(parked), _) => store::jobs::wake(tx, Subject::Upgrade(parked)).await?,
        (Some(cluster), ..) if cluster.live_upgrade.is_some() => return Ok(false),
        (Some(cluster), None, Some(goal))
            if cluster.observed.identity == member.before.identity =>
        {
            let own = member.plan.clone();
            let plan = Plan {
                steps: own.steps,
                warnings: own.warnings,
                outside_nodes: own.outside_nodes,
                ..Plan::default()
            };
            let mut proposal = Proposal { goal, plan, hash: own.hash };
            earlier.apply(tx, rollout, member.stage, &mut proposal).await?;
            let new = NewUpgrade {
                proposal,
                requested_by: &rollout.requested_by,
                terms: rollout.upgrade.terms.clone(),
                waive: &rollout.upgrade.waive,
                earlier_waivers: own.waivers,
                retry_of: own.resumes,
                rollout: Some(rollout.id),
            };
            let upgrade = new.on(&cluster, now);
            record_new_upgrade(tx, &upgrade, &cluster).await?;
            member.upgrade = Some(upgrade.id);
        }
        (Some(_), ..) => {
            member.plan.blockers =
                vec![BlockerCode::ClusterReplaced.because(Error::ClusterReplaced.to_string())];
        }
        (None, ..) => {
            member.plan.blockers =
                vec![BlockerCode::ClusterForgotten.because("The cluster's record was deleted.")];
        }
    }
    let has_started = member.upgrade.is_some();
    member.phase = if has_started { Phase::Started } else { Phase::Blocked };
    record_if_blocked(tx, rollout.id, &member).await?;
    store::members::save(tx, rollout.id, &member).await?;
    Ok(has_started)
}

pub(super) async fn record_if_blocked(
    tx: &mut PgConnection,
    rollout: RolloutId,
    member: &Member,
) -> sqlx::Result<()> {
    if member.plan.blockers.is_empty() {
        return Ok(());
    }
    let Failure { code, message, .. } = Failure::of_blockers(&member.plan.blockers);
    let event = NewEvent::new("member.blocked", &Actor::system(), message).with("code", code);
    store::events::record(tx, event.on_rollout(rollout).on_cluster(member.cluster_id)).await
}
