//! The times by which background refreshes take their turns. `clusters::stalest` reads the clusters.

use std::time::Duration;

use sqlx::PgExecutor;

use super::passes::AccountState;
use crate::domain::{ClusterId, Name, Time};

/// Records that a refresh is being attempted. A cluster whose reads keep failing thus goes to the back
/// of the queue, and does not starve the others. Losing this costs one early read, so the commit does
/// not wait for the disk.
///
/// Returns the time, and the state of the cluster's account unless the cluster has been forgotten.
pub async fn record_attempt(
    db: impl PgExecutor<'_>,
    id: ClusterId,
) -> sqlx::Result<(Time, Option<AccountState>)> {
    let row = sqlx::query!(
        r#"update clusters set tried_at = now()
           where id = $1 and set_config('synchronous_commit', 'off', true) = 'off'
           returning now() as "now!",
                     (select updated_at from accounts where name = account_in_use) as updated_at,
                     (select in_cluster_checks from accounts where name = account_in_use) as in_cluster_checks"#,
        id.0
    );
    let row = row.fetch_one(db).await?;
    let account = (row.updated_at.zip(row.in_cluster_checks))
        .map(|(updated_at, in_cluster_checks)| AccountState { updated_at, in_cluster_checks });
    Ok((row.now, account))
}

/// When the next of the account's clusters will have gone `interval` without a read. Those that already
/// have are left out.
pub async fn next_stale_at(
    db: impl PgExecutor<'_>,
    account: &Name,
    interval: Duration,
) -> sqlx::Result<Option<Time>> {
    sqlx::query_scalar!(
        "select min(greatest(observed_at, tried_at)) + make_interval(secs => $2) from clusters
         where account_in_use = $1 and greatest(observed_at, tried_at) between now() - make_interval(secs => $2) and now()",
        account.as_str(),
        interval.as_secs_f64(),
    )
    .fetch_one(db)
    .await
}
