//! Sending a committed intent's write, once, and keeping the answer.

use std::time::Duration;

use super::{Boundary, pass::Pass};
use crate::{
    domain::{Actor, Answer, Fault, Intent, NewEvent, VendorError},
    store::{self, jobs::Subject},
    vendors::{Permit, Vendor, ahead_of_the_queue},
};

const LONGEST_PERMIT: Duration = Duration::from_secs(30);
const RETRIES_TO_RECORD: usize = 30;

/// Taken before the intent's commit, so that it ends well within the settle time whatever delays
/// this worker.
pub(super) fn permit(settle: Duration) -> Permit {
    Permit::lasting(LONGEST_PERMIT.min(settle / 3))
}

pub(super) async fn send(
    pass: &Pass<'_>,
    vendor: &dyn Vendor,
    intent: &Intent,
    permit: Permit,
) -> sqlx::Result<()> {
    tracing::info!(cluster = %pass.cluster.name, step = %intent.step, "sending a write");
    pass.engine.reach(pass.upgrade.id, Boundary::AfterIntent).await;
    // A write that leaves while the process is stopping might outlast the drain, and lose its answer.
    let revoked = async {
        pass.engine.app.stopping.cancelled().await;
        if !permit.revoke() {
            std::future::pending().await
        }
    };
    let sent = tokio::select! {
        biased;
        () = revoked => return record_unsent(pass, intent, "The worker was told to stop before the write was sent").await,
        sent = ahead_of_the_queue(vendor.send(&pass.cluster.vendor_ref, intent, permit.clone())) => sent,
    };
    pass.engine.reach(pass.upgrade.id, Boundary::AfterSending).await;
    keep(pass, intent, &sent.map_or_else(Answer::Error, Answer::Accepted)).await?;
    pass.engine.reach(pass.upgrade.id, Boundary::AfterAnswer).await;
    Ok(())
}

/// Only this worker knows that the write never left. Without its word, a person might be called.
pub(super) async fn record_unsent(pass: &Pass<'_>, intent: &Intent, why: &str) -> sqlx::Result<()> {
    keep(pass, intent, &Answer::Error(VendorError::new(Fault::NotSent, why))).await
}

/// Losing an answer is safe, but it may cost a person's attention, so it outwaits a restart of Postgres.
async fn keep(pass: &Pass<'_>, intent: &Intent, answer: &Answer) -> sqlx::Result<()> {
    let backoff = backon::ConstantBuilder::new().with_max_times(RETRIES_TO_RECORD);
    backon::Retryable::retry(|| record(pass, intent, answer), backoff).await
}

/// The one write that is not fenced: whoever holds the lease by now needs to know this.
async fn record(pass: &Pass<'_>, intent: &Intent, answer: &Answer) -> sqlx::Result<()> {
    let upgrade = pass.upgrade.id;
    let mut tx = pass.engine.app.db.begin().await?;
    store::upgrades::invalidate_readings(&mut tx, upgrade).await?;
    if store::intents::record_answer(&mut tx, intent.id, answer).await? {
        let message =
            format!("The answer to \"{}\" came after that write had been settled", intent.step);
        let event = NewEvent::new("step.answered_late", &Actor::system(), message)
            .with("accepted", matches!(answer, Answer::Accepted(_)));
        store::events::record(&mut tx, event.on_upgrade(&pass.upgrade)).await?;
    }
    store::jobs::wake(&mut tx, Subject::Upgrade(upgrade)).await?;
    tx.commit().await
}
