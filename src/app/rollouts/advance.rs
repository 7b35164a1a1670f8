//! A rollout's pass, which chooses its next wave and starts it. It calls no vendor: the members'
//! upgrades do that.

use std::time::Duration;

use sqlx::PgConnection;

use super::{launch::await_members, start::start_members};
use crate::{
    app::App,
    domain::{Actor, ClusterId, MemberSummary, NewEvent, Rollout, RolloutId, Time},
    planner::{self, Wave, WaveContext},
    store::{
        self,
        jobs::{Lease, Subject},
        roster::{Focus, MOST_STARTS},
    },
};

/// How many pending members a pass reads at first, and by what factor it reads more if too few of
/// them can start.
const FIRST_DEPTH: i64 = 2 * MOST_STARTS as i64;
const DEPTH_FACTOR: i64 = 25;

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
    let Some(copied) = app.stopping.run_until_cancelled(await_members(app, id)).await else {
        let now = store::now(&app.db).await?;
        return Ok(Some(Reconciled { next_due: Some(now), now }));
    };
    copied?;
    let mut tx = app.db.begin().await?;
    store::locks::fleet_shared(&mut tx).await?;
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
    let is_cancelling =
        rollout.cancel_requested && store::members::cancel_pending(tx, rollout.id).await?;
    let now = store::now(&mut *tx).await?;
    let (wave, members) = if is_cancelling {
        (Wave { recheck_at: Some(now), ..Wave::default() }, Vec::new())
    } else {
        choose_wave(tx, rollout, now).await?
    };
    // This comes second, so that it covers every end that the wave was chosen on.
    store::members::record_results(tx, rollout.id).await?;

    if before != rollout {
        store::rollouts::save(tx, rollout).await?;
        for event in NewEvent::between_rollouts(before, rollout, actor) {
            store::events::record(tx, event).await?;
        }
        if rollout.is_done_or_needs_operator() {
            store::signals::wait_is_over(tx, rollout.id.0).await?;
        }
    }
    let has_started_all = start_members(tx, rollout, wave.start, &members, now).await?;
    Ok(if has_started_all { wave.recheck_at } else { Some(now) })
}

/// Updates the rollout's state, and returns its next wave with the members that it was chosen from.
async fn choose_wave(
    tx: &mut PgConnection,
    rollout: &mut Rollout,
    now: Time,
) -> sqlx::Result<(Wave, Vec<MemberSummary>)> {
    let calendar = store::rules::calendar(&mut *tx).await?;
    let paired_by: Vec<_> =
        rollout.stages.iter().filter_map(|it| it.stage.one_at_a_time_by.as_ref()).collect();
    let moving_outside = match paired_by[..] {
        [] => Vec::new(),
        _ => store::members::moving_outside(&mut *tx, rollout.id, &paired_by).await?,
    };
    let around = WaveContext { calendar: &calendar, moving_outside: &moving_outside, now };
    let mut label_keys = calendar.label_keys();
    label_keys.extend(paired_by.iter().map(ToString::to_string));

    let (mut depth, with_running) = (FIRST_DEPTH, !paired_by.is_empty());
    loop {
        let focus = Focus::Queue { depth, with_running };
        let roster = store::roster::read(tx, rollout.id, focus, &label_keys).await?;
        let mut advanced = rollout.clone();
        let wave = planner::next_wave(&mut advanced, &roster.members, around);
        if !(wave.has_room && roster.has_unread_queue && wave.start.len() <= MOST_STARTS) {
            *rollout = advanced;
            return Ok((wave, roster.members));
        }
        depth *= DEPTH_FACTOR;
    }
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
    wake_or_remove_job(tx, rollout).await
}

/// Like `advance_for`, for a worker's change that affects no upgrade.
pub(super) async fn advance_and_wake(
    tx: &mut PgConnection,
    before: &Rollout,
    rollout: &mut Rollout,
) -> sqlx::Result<()> {
    advance_rollout(tx, before, rollout, &Actor::system()).await?;
    wake_or_remove_job(tx, rollout).await
}

async fn wake_or_remove_job(tx: &mut PgConnection, rollout: &Rollout) -> sqlx::Result<()> {
    if rollout.is_done() {
        store::jobs::remove(tx, Subject::Rollout(rollout.id)).await
    } else {
        store::jobs::wake(tx, Subject::Rollout(rollout.id)).await
    }
}
