//! Clusters that a discovery request found but had no time to register. The account's discovery job
//! registers them in the background.

use sqlx::{PgConnection, PgExecutor, types::Json};

use super::parse;
use crate::domain::{Actor, Labels, Name};

#[derive(Clone)]
pub struct Pending {
    /// `None` until the cluster's name at the vendor is known.
    pub name: Option<Name>,
    pub vendor_ref: String,
    pub labels: Labels,
    pub requested_by: Actor,
}

/// If a cluster is already pending, this request's name, labels and requester replace the earlier
/// ones.
pub async fn insert(db: &mut PgConnection, account: &Name, all: &[Pending]) -> sqlx::Result<()> {
    let row = |it: &Pending| {
        serde_json::json!({
            "account": account, "vendor_ref": it.vendor_ref, "name": it.name, "labels": it.labels,
            "requested_by": it.requested_by,
        })
    };
    sqlx::query!(
        "insert into discovered_clusters (account, vendor_ref, name, labels, requested_by)
         select account, vendor_ref, name, labels, requested_by
         from jsonb_populate_recordset(null::discovered_clusters, $1)
         on conflict (account, vendor_ref) do update
             set (name, labels, requested_by) = (excluded.name, excluded.labels, excluded.requested_by)",
        all.iter().map(row).collect::<serde_json::Value>(),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// The next clusters to register, or all of them if there is no `limit`. They come in descending
/// order because a repeated discovery request works in ascending order, and the two should not
/// spend vendor calls on the same clusters.
pub async fn next(
    db: impl PgExecutor<'_>,
    account: &Name,
    limit: Option<i64>,
) -> sqlx::Result<Vec<Pending>> {
    sqlx::query!(
        r#"select name, vendor_ref, labels as "labels: Json<Labels>", requested_by as "requested_by: Json<Actor>"
           from discovered_clusters where account = $1 order by vendor_ref desc limit $2"#,
        account.as_str(),
        limit,
    )
    .try_map(|row| {
        Ok(Pending {
            name: row.name.map(parse).transpose()?,
            vendor_ref: row.vendor_ref,
            labels: row.labels.0,
            requested_by: row.requested_by.0,
        })
    })
    .fetch_all(db)
    .await
}

pub async fn delete(db: impl PgExecutor<'_>, account: &Name, vendor_ref: &str) -> sqlx::Result<()> {
    let deleted = sqlx::query!(
        "delete from discovered_clusters where account = $1 and vendor_ref = $2",
        account.as_str(),
        vendor_ref
    );
    deleted.execute(db).await.map(drop)
}
