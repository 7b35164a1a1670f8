//! Each test runs itself again in a child process (the owner), which starts a server. The test then
//! kills the owner.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use super::{execute, fetch_text, private_folder};
use crate::local_postgres::LocalPostgres;

const OWNER_FOLDER: &str = "KRATCHET_TEST_OWNER_FOLDER";
const READY: &str = "the owner is ready";

fn folder_given_to_owner() -> Option<PathBuf> {
    env::var_os(OWNER_FOLDER).map(PathBuf::from)
}

fn wait_to_be_killed() {
    println!("{READY}");
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

/// The owner gets environment variables that would break Postgres or its client unless they are
/// ignored.
fn run_owner_and_kill_it(folder: &Path) {
    let this_test = thread::current().name().unwrap().to_owned();
    let mut owner = Command::new(env::current_exe().unwrap())
        .args(["--exact", &this_test, "--nocapture"])
        .envs([(OWNER_FOLDER, folder), ("TMPDIR", folder)])
        .envs([("PGDATA", "/missing"), ("PGSSLMODE", "require")])
        .envs([("PGCLIENTENCODING", "missing"), ("LC_ALL", "xx_XX")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines();
    let was_ready = lines.any(|line| line.unwrap().contains(READY));
    owner.kill().unwrap();
    owner.wait().unwrap();
    assert!(was_ready);
}

#[tokio::test]
async fn a_durable_server_starts_again_at_once() {
    if let Some(folder) = folder_given_to_owner() {
        let postgres = LocalPostgres::durable(&folder).await.unwrap();
        execute(&postgres.url(), "CREATE TABLE kept AS SELECT 'yes' AS word").await;
        return wait_to_be_killed();
    }
    let dir = private_folder();
    run_owner_and_kill_it(dir.path());
    let postgres = LocalPostgres::durable(dir.path()).await.unwrap();
    let word = fetch_text(&postgres.url(), "SELECT word FROM kept").await;
    assert_eq!(word, "yes");
    let log = fs::read_to_string(dir.path().join("postgres/postgres.log.previous")).unwrap();
    assert!(log.ends_with("database system is shut down\n"), "{log}");
}

#[tokio::test]
async fn a_temporary_folder_is_removed() {
    if folder_given_to_owner().is_some() {
        let _postgres = LocalPostgres::temporary().await.unwrap();
        return wait_to_be_killed();
    }
    let dir = private_folder();
    run_owner_and_kill_it(dir.path());
    let deadline = Instant::now() + Duration::from_secs(20);
    while fs::read_dir(dir.path()).unwrap().next().is_some() {
        assert!(Instant::now() < deadline, "the folder is still there");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
