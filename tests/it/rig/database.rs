use std::sync::{
    LazyLock,
    atomic::{AtomicUsize, Ordering},
};

use kratchet::local_postgres::LocalPostgres;
use secrecy::ExposeSecret;
use sqlx::{AssertSqlSafe, ConnectOptions, postgres::PgConnectOptions};

/// One server for the whole run. It stops, and its files go, when this process ends.
static POSTGRES: LazyLock<LocalPostgres> = LazyLock::new(|| {
    let start = || tokio::runtime::Runtime::new().unwrap().block_on(LocalPostgres::temporary());
    std::thread::spawn(start).join().unwrap().unwrap()
});

pub async fn empty_database() -> PgConnectOptions {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
    let server: PgConnectOptions = POSTGRES.url().expose_secret().parse().unwrap();
    let create = sqlx::raw_sql(AssertSqlSafe(format!("create database {name}")));
    create.execute(&mut server.connect().await.unwrap()).await.unwrap();
    server.database(&name)
}

/// A database in which `script` has been run.
pub async fn database_with(script: String) -> PgConnectOptions {
    let database = empty_database().await;
    let script = sqlx::raw_sql(AssertSqlSafe(script));
    script.execute(&mut database.connect().await.unwrap()).await.unwrap();
    database
}
