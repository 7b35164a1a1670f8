//! A second replica on the demo's database, which the user can kill to see its jobs taken over.

use std::{
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
    path::Path,
};

use anyhow::{Context, ensure};
use humantime::format_duration;
use secrecy::{ExposeSecret, SecretString};
use tokio::process::{Child, Command};

use super::{ANY_PORT, POLL_INTERVAL, SETTLE};
use crate::{app::IssuedToken, local_postgres::LocalPostgres, sim::Simulator};

pub struct Replica {
    /// Environment variables. Every other setting keeps its default.
    settings: Vec<(&'static str, String)>,
}

impl Replica {
    pub fn new(postgres: &LocalPostgres, simulator: &Simulator, key: &SecretString) -> Self {
        let settings = vec![
            ("DATABASE_URL", postgres.url().expose_secret().to_owned()),
            ("KRATCHET_ENCRYPTION_KEY", key.expose_secret().to_owned()),
            ("KRATCHET_ADMIN_TOKEN", IssuedToken::generate_secret().expose_secret().to_owned()),
            ("KRATCHET_LISTEN", ANY_PORT.to_string()),
            ("KRATCHET_ALLOWED_ORIGINS", simulator.origin()),
        ];
        Self { settings }
    }

    pub fn with_demo_timing(mut self) -> Self {
        self.settings.extend([
            ("KRATCHET_POLL_INTERVAL", format_duration(POLL_INTERVAL).to_string()),
            ("KRATCHET_SETTLE", format_duration(SETTLE).to_string()),
        ]);
        self
    }

    pub fn write_script(&self, path: &Path) -> anyhow::Result<()> {
        let mut script = String::from("#!/bin/sh\n");
        for (name, value) in &self.settings {
            script += &format!("export {name}={}\n", shlex::try_quote(value)?);
        }
        let program = std::env::current_exe()?;
        script += &format!("exec {} serve\n", shlex::try_quote(&program.to_string_lossy())?);
        fs::write(path, script)?;
        Ok(fs::set_permissions(path, Permissions::from_mode(0o700))?)
    }

    /// The process ends when the `Child` is dropped.
    pub fn start(&self, pid_file: &Path) -> anyhow::Result<Child> {
        let mut command = Command::new(std::env::current_exe()?);
        let names = std::env::vars_os().map(|(name, _)| name);
        for setting in names.filter(|name| name.to_string_lossy().starts_with("KRATCHET_")) {
            command.env_remove(setting);
        }
        command.envs(self.settings.iter().cloned()).env("RUST_LOG", "warn");
        let child = command.arg("serve").kill_on_drop(true).spawn()?;
        fs::write(
            pid_file,
            format!("{}\n", child.id().context("the replica exited immediately")?),
        )?;
        Ok(child)
    }

    /// Starts another whenever one is stopped or killed, as a Deployment would.
    pub async fn keep_running(&self, mut child: Child, pid_file: &Path) -> anyhow::Result<()> {
        loop {
            let status = child.wait().await?;
            ensure!(status.success() || status.signal().is_some(), "the replica failed ({status})");
            println!("The replica has exited ({status}). A new replica takes over its jobs.");
            child = self.start(pid_file)?;
        }
    }
}
