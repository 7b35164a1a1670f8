use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use secrecy::ExposeSecret;

use super::{connect, execute, fetch_text, private_folder};
use crate::local_postgres::LocalPostgres;

async fn start_error(data_dir: &Path) -> String {
    let error = LocalPostgres::durable(data_dir).await.err();
    format!("{:#}", error.expect("the start should fail"))
}

async fn create_data(data_dir: &Path) {
    let postgres = LocalPostgres::durable(data_dir).await.unwrap();
    execute(&postgres.url(), "CREATE TABLE kept AS SELECT 'é' AS word").await;
    postgres.stop().await;
}

#[tokio::test]
async fn durable_data_survives_a_clean_stop() {
    let dir = private_folder();
    create_data(dir.path()).await;
    let log = fs::read_to_string(dir.path().join("postgres/postgres.log")).unwrap();
    assert!(log.ends_with("database system is shut down\n"), "{log}");

    let postgres = LocalPostgres::durable(dir.path()).await.unwrap();
    let url = postgres.url();
    assert_eq!(fetch_text(&url, "SELECT word FROM kept").await, "é");
    assert_eq!(fetch_text(&url, "SHOW fsync").await, "on");
    assert_eq!(fetch_text(&url, "SHOW server_encoding").await, "UTF8");
    let mode = dir.path().metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn a_temporary_server_outlives_its_runtime_and_leaves_nothing() {
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    let postgres = runtime().block_on(LocalPostgres::temporary()).unwrap();
    let (url, folder) = (postgres.url(), postgres.folder.path.clone());
    let runtime = runtime();
    let connections = runtime.block_on(fetch_text(&url, "SHOW max_connections"));
    assert_eq!(connections, "300");

    let _idle_client = runtime.block_on(connect(&url)).unwrap();
    drop(postgres);
    assert!(!folder.exists());
}

#[tokio::test]
async fn a_wrong_password_is_refused() {
    let postgres = LocalPostgres::temporary().await.unwrap();
    let url = postgres.url();
    let wrong = url.expose_secret().replace('@', "x@").into();
    let error = connect(&wrong).await.unwrap_err().to_string();
    assert!(error.contains("password authentication failed"), "{error}");
}

#[tokio::test]
async fn a_folder_in_use_is_refused_and_its_server_left_alone() {
    let dir = private_folder();
    let first = LocalPostgres::durable(dir.path()).await.unwrap();
    let error = start_error(dir.path()).await;
    assert!(error.contains("another kratchet process"), "{error}");
    execute(&first.url(), "SELECT 1").await;
}

#[tokio::test]
async fn a_pid_file_left_by_a_power_cut_is_ignored() {
    let dir = private_folder();
    create_data(dir.path()).await;
    let neighbour = LocalPostgres::temporary().await.unwrap();
    let live = fs::read_to_string(neighbour.folder.path.join("data/postmaster.pid")).unwrap();
    let reused_pid = live.lines().next().unwrap();
    for stale in ["", reused_pid] {
        fs::write(dir.path().join("postgres/data/postmaster.pid"), stale).unwrap();
        let postgres = LocalPostgres::durable(dir.path()).await.unwrap();
        execute(&postgres.url(), "SELECT word FROM kept").await;
    }
}

#[tokio::test]
async fn an_interrupted_initdb_is_done_again() {
    let dir = private_folder();
    let unfinished = dir.path().join("postgres/data.unfinished");
    fs::create_dir_all(&unfinished).unwrap();
    fs::write(unfinished.join("PG_VERSION"), "15\n").unwrap();
    fs::write(dir.path().join("postgres/password"), "").unwrap();
    create_data(dir.path()).await;
}

#[tokio::test]
async fn a_failed_start_quotes_postgres_but_not_the_password() {
    let dir = private_folder();
    create_data(dir.path()).await;
    let password = fs::read_to_string(dir.path().join("postgres/password")).unwrap();
    let settings = dir.path().join("postgres/data/postgresql.auto.conf");
    fs::write(settings, format!("work_mem = '{password}'")).unwrap();
    let error = start_error(dir.path()).await;
    assert!(error.contains(r#""work_mem": "[password]""#), "{error}");
    assert!(!error.contains(&password));
}

#[tokio::test]
async fn data_of_a_missing_version_names_that_version() {
    let dir = private_folder();
    fs::create_dir_all(dir.path().join("postgres/data")).unwrap();
    fs::write(dir.path().join("postgres/data/PG_VERSION"), "99\n").unwrap();
    let error = start_error(dir.path()).await;
    assert!(error.contains("data needs Postgres 99"), "{error}");
}
