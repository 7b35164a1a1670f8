//! Starts `postgres` and waits until it accepts connections.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::{
    folder::{DATA, Folder},
    initdb::{SUPERUSER, ensure_data},
    log::Log,
    programs::Programs,
    tether::Tethered,
};

/// Long enough to replay the write-ahead log after a crash.
const START_TIMEOUT: Duration = Duration::from_secs(300);
const PORT_ATTEMPTS: u32 = 5;

const SETTINGS: &[&str] = &[
    "--listen_addresses=127.0.0.1",
    "--unix_socket_directories=",
    "--cluster_name=kratchet",
    "--log_checkpoints=off",
];
const DURABLE_SETTINGS: &[&str] = &["--fsync=on"];
const TEMPORARY_SETTINGS: &[&str] =
    &["--fsync=off", "--full_page_writes=off", "--max_connections=300"];

pub struct Server {
    _process: Tethered,
    port: u16,
    password: SecretString,
}

impl Server {
    pub fn start(bin: &Path, folder: &Folder) -> Result<Self> {
        let password = ensure_data(bin, folder)?;
        let pid_file = PidFile(folder.path.join(DATA).join("postmaster.pid"));
        pid_file.remove_if_stale()?;
        let mut attempt = 1;
        loop {
            let log = Log::start(folder.path.join("postgres.log"))?;
            let port = free_port()?;
            let mut process = spawn(&Programs::new(bin, folder, &log)?, folder, port)?;
            let Err(error) = wait_until_ready(&mut process, &pid_file, port) else {
                return Ok(Self { _process: process, port, password });
            };
            // Another process can take the port between our choosing it and Postgres binding it.
            let last_lines = log.last_lines(&password);
            if attempt == PORT_ATTEMPTS || !last_lines.contains("Address already in use") {
                bail!("{error}:\n{last_lines}");
            }
            attempt += 1;
        }
    }

    /// The parameters override the `PGHOSTADDR` and `PGSSLMODE` that a client would otherwise obey.
    pub fn url(&self) -> SecretString {
        let (password, port) = (self.password.expose_secret(), self.port);
        let parameters = "hostaddr=127.0.0.1&sslmode=disable";
        format!("postgres://{SUPERUSER}:{password}@127.0.0.1:{port}/postgres?{parameters}").into()
    }
}

fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("no free loopback port")?;
    Ok(listener.local_addr()?.port())
}

fn spawn(programs: &Programs, folder: &Folder, port: u16) -> Result<Tethered> {
    let mut postgres = programs.command("postgres")?;
    postgres
        .arg("-D")
        .arg(programs.path_to(DATA))
        .arg(format!("--port={port}"))
        .args(SETTINGS)
        .args(if folder.is_durable() { DURABLE_SETTINGS } else { TEMPORARY_SETTINGS });
    Ok(Tethered::spawn(&mut postgres)?)
}

fn wait_until_ready(process: &mut Tethered, pid_file: &PidFile, port: u16) -> Result<()> {
    let deadline = Instant::now() + START_TIMEOUT;
    while !(pid_file.port() == Some(port) && pid_file.says_ready()) {
        if let Some(status) = process.exit_status()? {
            bail!("postgres stopped while starting ({status})");
        }
        ensure!(Instant::now() < deadline, "postgres was not ready after {START_TIMEOUT:?}");
        thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// `postmaster.pid`, in which a server reports its port and state. `pg_ctl` reads the same lines.
struct PidFile(PathBuf);

impl PidFile {
    fn port(&self) -> Option<u16> {
        self.line(4)?.parse().ok()
    }

    fn says_ready(&self) -> bool {
        self.line(8).is_some_and(|state| state == "ready")
    }

    /// After a power cut the file may be empty or name a reused process id, and Postgres would
    /// refuse to start. Removing it is safe if no server is running. Holding the folder's lock
    /// proves that Kratchet started none, and the file's port being free proves that nobody started
    /// one by hand.
    fn remove_if_stale(&self) -> Result<()> {
        let in_use = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err();
        if self.0.exists() && !self.port().is_some_and(in_use) {
            fs::remove_file(&self.0)?;
        }
        Ok(())
    }

    fn line(&self, number: usize) -> Option<String> {
        let text = fs::read_to_string(&self.0).ok()?;
        Some(text.lines().nth(number - 1)?.trim().to_owned())
    }
}
