//! Runs migrations, and checks that this release can work with the database's schema.
//!
//! A backward-compatible migration begins with the line `-- Only adds.`, and older releases keep
//! working after it. Any other migration replaces the SQL function `required_migration()` with one
//! that returns its own number. A release that lacks that migration then refuses to start. If it is
//! already running, it stops being ready, and the triggers from migration 8 reject its writes at
//! once.

use std::time::Duration;

use anyhow::{Context, bail};
use sqlx::{
    Connection, PgConnection,
    migrate::{Migrate, MigrateError, Migrator},
};

use super::{has_code, session::Unavailable};

static MIGRATIONS: Migrator = sqlx::migrate!();

const LOCK_NOT_AVAILABLE: &str = "55P03";
const DEADLOCK: &str = "40P01";
const INSUFFICIENT_PRIVILEGE: &str = "42501";
const RETRY_DELAY: Duration = Duration::from_secs(3);

/// The last migration that this release has.
pub fn newest() -> i64 {
    MIGRATIONS.iter().map(|it| it.version).max().unwrap_or_default()
}

/// `required` is what `required_migration()` returns.
pub fn ensure_compatible(required: i64) -> Result<(), Unavailable> {
    if required > newest() { Err(Unavailable::NewerSchema(required)) } else { Ok(()) }
}

/// Applies the missing migrations. This leaves an advisory lock and changed timeouts in the
/// session, so close the connection afterwards.
pub async fn migrate(db: &mut PgConnection) -> anyhow::Result<()> {
    sqlx::query("set statement_timeout = 0").execute(&mut *db).await?;
    sqlx::query("set lock_timeout = 0").execute(&mut *db).await?;
    // An advisory lock, so that replicas that start together migrate one at a time. The later ones
    // then find nothing to do.
    db.lock().await?;
    if exists(db, "select to_regproc('required_migration') is not null").await? {
        let required = sqlx::query_scalar("select required_migration()").fetch_one(&mut *db);
        ensure_compatible(required.await?)?;
    }
    if exists(db, "select to_regclass('_sqlx_migrations') is not null").await? {
        if is_up_to_date(db).await? {
            return Ok(());
        }
        // A migration may have to wait for a table lock, for example while `pg_dump` reads the
        // table. The running replicas' queries would queue behind it, so give up after a second and
        // retry.
        sqlx::query("set lock_timeout = '1s'").execute(&mut *db).await?;
    }
    loop {
        // `run_direct` instead of `run`, because a future that calls `run` is not `Send`.
        let Err(error) = MIGRATIONS.run_direct(None, &mut *db, false).await else { return Ok(()) };
        let is = |code| match &error {
            MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => {
                has_code(cause, code)
            }
            _ => false,
        };
        if is(INSUFFICIENT_PRIVILEGE) {
            bail!(
                "{error}. To migrate, the role needs CREATE on its schema and TEMPORARY on the database, and must own Kratchet's tables"
            );
        }
        if !is(LOCK_NOT_AVAILABLE) && !is(DEADLOCK) {
            bail!("{error}");
        }
        tracing::warn!(%error, "a migration waits for another session to release a table");
        // sqlx sends the rollback only with the next message, and Postgres would end a session that
        // stayed in its transaction meanwhile.
        db.ping().await?;
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

async fn exists(db: &mut PgConnection, question: &'static str) -> sqlx::Result<bool> {
    sqlx::query_scalar(question).fetch_one(db).await
}

/// Whether the database has exactly this release's migrations, and perhaps later ones.
async fn is_up_to_date(db: &mut PgConnection) -> anyhow::Result<bool> {
    let applied = db.list_applied_migrations("_sqlx_migrations").await;
    let applied = applied.context("cannot read which migrations have been applied")?;
    let (known, later): (Vec<_>, Vec<_>) = applied.iter().partition(|it| it.version <= newest());
    if let Some(last) = later.last() {
        tracing::info!(migration = last.version, "a newer release has added to the schema");
    }
    let ours = MIGRATIONS.iter().map(|it| (it.version, &it.checksum));
    Ok(ours.eq(known.iter().map(|it| (it.version, &it.checksum))))
}
