use std::sync::{
    LazyLock,
    atomic::{AtomicUsize, Ordering},
};

use kratchet::local_postgres::LocalPostgres;
use secrecy::ExposeSecret;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, postgres::PgConnectOptions};
use tokio::sync::OnceCell;

/// One server for the whole run. It stops, and its files go, when this process ends.
static POSTGRES: LazyLock<LocalPostgres> = LazyLock::new(|| {
    let start = || tokio::runtime::Runtime::new().unwrap().block_on(LocalPostgres::temporary());
    std::thread::spawn(start).join().unwrap().unwrap()
});

pub async fn migrated_database() -> PgConnectOptions {
    static MIGRATED: Template = Template::new("", "");
    MIGRATED.copy().await
}

async fn copy_of(template: &str) -> PgConnectOptions {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
    let server: PgConnectOptions = POSTGRES.url().expose_secret().parse().unwrap();
    let create =
        sqlx::raw_sql(AssertSqlSafe(format!("create database {name} template {template}")));
    create.execute(&mut server.connect().await.unwrap()).await.unwrap();
    server.database(&name)
}

/// A database in which `script` has been run.
pub async fn database_with(script: String) -> PgConnectOptions {
    let database = copy_of("template1").await;
    run_in(&database, &script).await;
    database
}

async fn run_in(database: &PgConnectOptions, script: &str) {
    let mut connection = database.connect().await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(script)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

/// A database that is migrated once, and then copied for each test.
pub struct Template {
    /// Runs before the migrations.
    script: &'static str,
    /// An `alter database`, which runs on each copy too, because Postgres does not copy settings.
    settings: &'static str,
    database: OnceCell<PgConnectOptions>,
}

impl Template {
    pub const fn new(script: &'static str, settings: &'static str) -> Self {
        Self { script, settings, database: OnceCell::const_new() }
    }

    pub async fn copy(&self) -> PgConnectOptions {
        let migrated = self.database.get_or_init(async || {
            let database = database_with(format!("{}; {}", self.script, self.settings)).await;
            let mut connection = database.connect().await.unwrap();
            sqlx::migrate!().run(&mut connection).await.unwrap();
            // Postgres copies only a database that has no sessions.
            connection.close().await.unwrap();
            database
        });
        let copy = copy_of(migrated.await.get_database().unwrap()).await;
        if !self.settings.is_empty() {
            run_in(&copy, self.settings).await;
        }
        copy
    }
}
