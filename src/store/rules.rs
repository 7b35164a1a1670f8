//! The calendar's rules (windows, freezes, protections and version blocks), and policies.

use serde::Deserialize;
use serde_json::Value;
use sqlx::{PgConnection, PgExecutor, types::Json};
use uuid::Uuid;

use super::parse;
use crate::domain::{
    Actor, Block, Calendar, Freeze, FreezeIdentity, Name, Policy, Rule, Saved, Time,
};

struct Row {
    kind: String,
    id: Uuid,
    name: String,
    rule: Value,
    revision: i64,
    updated_by: Json<Actor>,
    created_at: Time,
    updated_at: Time,
}

fn saved<R: Rule>(row: Row) -> sqlx::Result<Saved<R>> {
    Ok(Saved {
        id: row.id,
        name: parse(row.name)?,
        rule: Deserialize::deserialize(row.rule).map_err(sqlx::Error::decode)?,
        revision: row.revision,
        updated_by: row.updated_by.0,
        created_at: row.created_at,
        updated_at: row.updated_at,
    })
}

macro_rules! select {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Row,
            r#"select kind, id, name, rule, revision, updated_by as "updated_by: _", created_at, updated_at
               from rules "# + $rest
            $(, $arg)*
        )
    };
}

pub async fn calendar(db: impl PgExecutor<'_>) -> sqlx::Result<Calendar> {
    fn take<R: Rule>(rows: &mut Vec<Row>) -> sqlx::Result<Vec<(Name, R)>> {
        let own = rows.extract_if(.., |row| row.kind == R::KIND);
        own.map(|row| saved(row).map(|it| (it.name, it.rule))).collect()
    }
    let rows = &mut select!("where kind <> $1 order by name", Policy::KIND).fetch_all(db).await?;
    let (mut freezes, mut freeze_identities) = (Vec::new(), Vec::new());
    for row in rows.extract_if(.., |row| row.kind == Freeze::KIND) {
        let Saved { id, name, rule, .. } = saved::<Freeze>(row)?;
        freeze_identities.push(FreezeIdentity {
            name: name.clone(),
            id,
            reason: rule.reason.clone(),
        });
        freezes.push((name, rule));
    }
    let (mut version_blocks, mut image_blocks) = (Vec::new(), Vec::new());
    for (name, block) in take::<Block>(rows)? {
        match block.normalised() {
            Block::Version(block) => version_blocks.push((name, block)),
            Block::Image(block) => image_blocks.push((name, block)),
        }
    }
    Ok(Calendar {
        windows: take(rows)?,
        freezes,
        freeze_identities,
        protections: take(rows)?,
        version_blocks,
        image_blocks,
    })
}

pub async fn put<R: Rule>(
    tx: &mut PgConnection,
    name: &Name,
    rule: &R,
    by: &Actor,
) -> sqlx::Result<Saved<R>> {
    sqlx::query_as!(
        Row,
        r#"insert into rules as old (kind, name, rule, updated_by) values ($1, $2, $3, $4)
           on conflict (kind, name) do update
               set rule = $3, updated_by = $4, updated_at = now(), revision = old.revision + 1
           returning kind, id, name, rule, revision, updated_by as "updated_by: _", created_at, updated_at"#,
        R::KIND,
        name.as_str(),
        Json(rule) as _,
        Json(by) as _,
    )
    .try_map(saved)
    .fetch_one(tx)
    .await
}

/// Saves the record of a policy's run. The transaction must have locked the policy. A run is not an
/// edit, so the revision stays the same.
pub async fn save_run(tx: &mut PgConnection, policy: &Saved<Policy>) -> sqlx::Result<()> {
    let saved = sqlx::query!(
        "update rules set rule = $2 where id = $1",
        policy.id,
        Json(&policy.rule) as _
    );
    saved.execute(tx).await.map(drop)
}

pub async fn delete(tx: &mut PgConnection, id: Uuid) -> sqlx::Result<()> {
    sqlx::query!("delete from rules where id = $1", id).execute(tx).await.map(drop)
}

pub async fn find<R: Rule>(db: impl PgExecutor<'_>, name: &Name) -> sqlx::Result<Option<Saved<R>>> {
    select!("where kind = $1 and name = $2", R::KIND, name.as_str())
        .try_map(saved)
        .fetch_optional(db)
        .await
}

pub async fn by_id<R: Rule>(db: impl PgExecutor<'_>, id: Uuid) -> sqlx::Result<Option<Saved<R>>> {
    select!("where id = $1", id).try_map(saved).fetch_optional(db).await
}

/// Locks a rule until the transaction ends, and reads it, so that it cannot change between the
/// check of `If-Match` and the write.
pub async fn lock<R: Rule>(tx: &mut PgConnection, name: &Name) -> sqlx::Result<Option<Saved<R>>> {
    select!("where kind = $1 and name = $2 for update", R::KIND, name.as_str())
        .try_map(saved)
        .fetch_optional(tx)
        .await
}

pub async fn page<R: Rule>(
    db: impl PgExecutor<'_>,
    after: Option<&Name>,
    limit: i64,
) -> sqlx::Result<Vec<Saved<R>>> {
    select!(
        "where kind = $1 and name > $2 order by name limit $3",
        R::KIND,
        after.map_or("", Name::as_str),
        limit
    )
    .try_map(saved)
    .fetch_all(db)
    .await
}
