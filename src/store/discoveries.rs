//! Clusters that a discovery has found, and has left for the account's job to register.

use sqlx::{PgConnection, PgExecutor, types::Json};

use super::parse;
use crate::domain::{Actor, Labels, Name};

#[derive(Clone)]
pub struct Pending {
    /// `None` until the name that it has at the vendor is known.
    pub name: Option<Name>,
    pub vendor_ref: String,
    pub labels: Labels,
    pub requested_by: Actor,
}

/// A cluster that is pending already takes the later request's name and labels.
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

/// From the end of the list, since a discovery that is repeated meanwhile works from its start.
/// With no `limit`, all of them.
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
