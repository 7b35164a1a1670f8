//! The encrypted kubeconfigs that users have supplied for clusters.

use sqlx::PgExecutor;

use super::accounts::Encrypted;
use crate::domain::{ClusterId, Time};

pub struct Summary {
    pub server: String,
    pub updated_at: Time,
}

pub async fn put(
    db: impl PgExecutor<'_>,
    cluster: ClusterId,
    server: &str,
    sealed: &Encrypted,
) -> sqlx::Result<Summary> {
    sqlx::query_as!(
        Summary,
        "insert into kubeconfigs (cluster_id, server, sealed, key_id) values ($1, $2, $3, $4)
         on conflict (cluster_id) do update set server = $2, sealed = $3, key_id = $4, updated_at = now()
         returning server, updated_at",
        cluster.0,
        server,
        sealed.bytes,
        sealed.key_id,
    )
    .fetch_one(db)
    .await
}

pub async fn summary(db: impl PgExecutor<'_>, cluster: ClusterId) -> sqlx::Result<Option<Summary>> {
    sqlx::query_as!(
        Summary,
        "select server, updated_at from kubeconfigs where cluster_id = $1",
        cluster.0
    )
    .fetch_optional(db)
    .await
}

pub async fn delete(db: impl PgExecutor<'_>, cluster: ClusterId) -> sqlx::Result<bool> {
    let deleted = sqlx::query!("delete from kubeconfigs where cluster_id = $1", cluster.0);
    Ok(deleted.execute(db).await?.rows_affected() > 0)
}

/// Returns `None` if the cluster's account has not enabled `in_cluster_checks`. Otherwise the inner
/// option is the cluster's stored kubeconfig, if it has one.
pub async fn for_in_cluster_checks(
    db: impl PgExecutor<'_>,
    cluster: ClusterId,
) -> sqlx::Result<Option<Option<Encrypted>>> {
    sqlx::query!(
        r#"select sealed as "sealed?", k.key_id as "key_id?"
           from clusters c join accounts a on a.name = c.account_in_use left join kubeconfigs k on k.cluster_id = c.id
           where c.id = $1 and in_cluster_checks"#,
        cluster.0
    )
    .map(|row| row.key_id.zip(row.sealed).map(|(key_id, bytes)| Encrypted { key_id, bytes }))
    .fetch_optional(db)
    .await
}

pub async fn encrypted_with_other_keys(
    db: impl PgExecutor<'_>,
    key_id: &str,
) -> sqlx::Result<Vec<(ClusterId, Encrypted)>> {
    sqlx::query!("select cluster_id, sealed, key_id from kubeconfigs where key_id <> $1", key_id)
        .map(|row| (ClusterId(row.cluster_id), Encrypted { key_id: row.key_id, bytes: row.sealed }))
        .fetch_all(db)
        .await
}

/// Stores the kubeconfig encrypted with a newer key. It does nothing if an admin replaced it after
/// `old` was read, so that key rotation cannot bring back the old kubeconfig.
pub async fn save_reencrypted(
    db: impl PgExecutor<'_>,
    cluster: ClusterId,
    old: &Encrypted,
    new: &Encrypted,
) -> sqlx::Result<()> {
    let updated = sqlx::query!(
        "update kubeconfigs set sealed = $3, key_id = $4 where cluster_id = $1 and sealed = $2",
        cluster.0,
        old.bytes,
        new.bytes,
        new.key_id,
    );
    updated.execute(db).await.map(drop)
}
