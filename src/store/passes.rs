//! Loads everything that the reconcile of an upgrade needs, in one statement. Most reconciles only
//! poll the vendor, so this query is most of their database work.

use sqlx::{PgExecutor, types::Json};

use super::{clusters, intents, upgrades};
use crate::domain::{Cluster, Intent, Time, Upgrade, UpgradeId};

pub struct Start {
    pub upgrade: Upgrade,
    pub cluster: Cluster,
    pub intent: Option<Intent>,
    pub account: AccountState,
    pub now: Time,
}

#[derive(Clone, Copy)]
pub struct AccountState {
    pub updated_at: Time,
    pub in_cluster_checks: bool,
}

/// Leaves out the upgrades that are not live.
pub async fn start(db: impl PgExecutor<'_>, ids: &[UpgradeId]) -> sqlx::Result<Vec<Start>> {
    // `offset 0` stops Postgres from reordering the joins, whatever its statistics say.
    sqlx::query!(
        r#"select (select to_json(it) from (select u.*, c.name as cluster) it) as "upgrade!: Json<upgrades::Row>",
                  (select to_json(it) from (select c.*, u.id as live_upgrade) it) as "cluster!: Json<clusters::Row>",
                  (select to_json(i) from intents i where upgrade_id = u.id and settlement is null) as "intent: Json<intents::Row>",
                  a.updated_at as "updated_at!", in_cluster_checks as "in_cluster_checks!", clock_timestamp() as "now!"
           from unnest($1::uuid[]) as wanted,
                lateral (select * from upgrades where id = wanted offset 0) u,
                lateral (select * from clusters where id = u.cluster_id offset 0) c,
                lateral (select * from accounts where name = c.account_in_use offset 0) a
           where outcome is null"#,
        &ids.iter().map(|id| id.0).collect::<Vec<_>>(),
    )
    .try_map(|row| {
        Ok(Start {
            upgrade: upgrades::upgrade(row.upgrade.0)?,
            cluster: clusters::cluster(row.cluster.0)?,
            intent: row.intent.map(|it| intents::intent(it.0)),
            account: AccountState { updated_at: row.updated_at, in_cluster_checks: row.in_cluster_checks },
            now: row.now,
        })
    })
    .fetch_all(db)
    .await
}
