//! One reconcile (pass) of an upgrade: load it, read the vendor, commit the decision, send at most
//! one write, and release the lease.

use std::time::Instant;

use super::{
    Boundary, Engine, abort,
    pass::{Decision, Interruption, Next, Pass},
    write,
};
use crate::{
    app,
    domain::{FailureCode, Settlement, UpgradeId},
    store::{self, jobs::Lease},
    vendors,
};

pub(super) async fn run(engine: &Engine, lease: Lease, id: UpgradeId) -> app::Result<()> {
    vendors::with_call_group(async {
        let mut confirming_read_at = None;
        // Unoptimised, every caller would hold several copies of this large future on its stack.
        while let Some(at) = Box::pin(run_once(engine, lease, id, confirming_read_at)).await? {
            confirming_read_at = Some(at);
        }
        Ok(())
    })
    .await
}

/// Runs one pass. If it confirmed a step, the lease is still held, and this returns the time of the
/// confirming read.
async fn run_once(
    engine: &Engine,
    lease: Lease,
    id: UpgradeId,
    confirming_read_at: Option<Instant>,
) -> app::Result<Option<Instant>> {
    let Some(mut pass) = Pass::load(engine, lease, id).await? else {
        return Ok(None);
    };
    pass.confirming_read_at = confirming_read_at;
    let (upgrade_as_read, intent_as_read) = (pass.upgrade.clone(), pass.intent.clone());
    // Nothing is committed or sent for the upgrade yet, so at shutdown the pass can be dropped and
    // the job left to another replica.
    let Some(decision) = engine.app.stopping.run_until_cancelled(pass.decide()).await else {
        store::jobs::release(&engine.app.db, lease, Some(pass.now)).await?;
        return Ok(None);
    };
    let next = match decision {
        Ok(next) => next,
        Err(Interruption::Vendor(error)) => pass.on_read_error(&error),
        Err(Interruption::ClusterReplaced) => pass.fail_at_once(FailureCode::ClusterReplaced.because("The cluster was deleted and recreated at the vendor. Refresh its record, and start a new upgrade.",
        )),
        Err(Interruption::NoPoolsListed) => pass.await_pools(),
        Err(Interruption::StaleRead(result)) => pass.await_fresh_read(&result),
        Err(Interruption::Store(error)) => return Err(error),
    };

    if let Next::At(due) = next
        && (&pass.upgrade, &pass.intent) == (&upgrade_as_read, &intent_as_read)
        && !pass.has_seen_a_change()
    {
        if pass.must_store_read_time() {
            store::clusters::record_unchanged_read(&engine.app.db, &pass.cluster, pass.now).await?;
        }
        // There is no decision to store, so the revision is not checked. An operator may have changed
        // the upgrade since it was loaded, but that change also marked the job as woken, and
        // releasing a woken job makes it due at once instead of at `due`.
        engine.batches.release(&engine.app.db, lease, due).await?;
        return Ok(None);
    }
    if matches!(next, Next::Send(_) | Next::Abort(..)) {
        engine.run_hook(id, Boundary::BeforeIntent).await;
    } else if pass.intent.as_ref().is_some_and(|it| it.settlement == Some(Settlement::Succeeded)) {
        engine.run_hook(id, Boundary::BeforeClosing).await;
    }
    let permit = write::permit(engine.timing.settle);
    let committed = pass.commit(lease, &upgrade_as_read, intent_as_read.as_ref(), &next).await;
    match (committed, next, &pass.intent) {
        (Ok(false), ..) => tracing::debug!(
            "discarded a decision, because the upgrade, its rules or its lease changed during the reconcile"
        ),
        (Ok(true), Next::Send(vendor), Some(intent)) => {
            write::send(&pass, &*vendor, intent, permit).await?
        }
        (Ok(true), Next::Abort(vendor, receipt), Some(intent)) => {
            abort::send(&pass, &*vendor, (intent, &receipt), permit).await?
        }
        (Ok(true), Next::AfterConfirmation(confirming_read_at), _) => {
            return Ok(Some(confirming_read_at));
        }
        (Ok(true), ..) => return Ok(None),
        // The commit's outcome is unknown: Postgres may have committed the intent before the
        // connection broke. Sending the write could leave it with no intent on record. Saying
        // nothing could leave an intent with no answer, which may end up needing an operator. So
        // the write is not sent, and the intent, if it exists, is marked as not sent.
        (Err(error), Next::Send(_), Some(intent)) if store::is_outage(&error) => {
            write::record_unsent(
                &pass,
                intent,
                "The database became unavailable before the write was sent",
            )
            .await?;
            return Err(error.into());
        }
        (Err(error), ..) => return Err(error.into()),
    }
    store::jobs::release(&engine.app.db, lease, Some(pass.now)).await?;
    Ok(None)
}

/// Marks the upgrade as needing attention after a bug made its pass fail, so that it does not stall
/// without a reason. The job is still retried, and a pass that gets further clears the error.
pub(super) async fn report_internal_error(
    engine: &Engine,
    lease: Lease,
    id: UpgradeId,
) -> app::Result<()> {
    if let Some(mut pass) = Pass::load(engine, lease, id).await? {
        let (upgrade, intent) = (pass.upgrade.clone(), pass.intent.clone());
        let message = "Kratchet failed while working on this upgrade, and keeps trying. Its logs have the cause; please report it.";
        let next = pass.raise(FailureCode::InternalError.because(message));
        pass.commit(lease, &upgrade, intent.as_ref(), &next).await?;
    }
    Ok(())
}

impl Pass<'_> {
    async fn decide(&mut self) -> Decision {
        if let Some(until) = self.throttled_until() {
            return Ok(Next::At(until));
        }
        if let Some(intent) = self.intent.clone() {
            self.read_times_if_overdue(&intent).await?;
            return self.follow(&intent).await;
        }
        self.upgrade.end_if_stopped(self.now);
        match self.upgrade.next_restore() {
            Some(step) => Box::pin(self.restore_pace(step)).await,
            None if self.upgrade.is_done() => Ok(Next::WhenWoken),
            None => self.advance(false).await,
        }
    }
}
