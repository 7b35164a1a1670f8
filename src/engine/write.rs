//! Sending a committed intent's write, once, and keeping the answer.

use std::time::Duration;

use super::pass::Pass;
use crate::{
    domain::{Actor, Answer, Intent, NewEvent},
    store,
    vendors::{Permit, Vendor},
};

const LONGEST_PERMIT: Duration = Duration::from_secs(30);
const RETRIES_TO_RECORD: usize = 3;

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
    let answer = match vendor.send(&pass.cluster.vendor_ref, intent, permit).await {
        Ok(receipt) => Answer::Accepted(receipt),
        Err(error) => Answer::Error(error),
    };
    // Losing the answer is safe, but it may cost a person's attention, so it is worth some tries.
    let backoff = backon::ExponentialBuilder::new().with_max_times(RETRIES_TO_RECORD);
    backon::Retryable::retry(|| record(pass, intent, &answer), backoff).await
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
    store::jobs::wake(&mut tx, upgrade).await?;
    tx.commit().await
}
