//! The file that Postgres's output goes to.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use anyhow::{Context, Result};
use secrecy::{ExposeSecret, SecretString};

const LINES_SHOWN: usize = 15;

pub struct Log {
    path: PathBuf,
    file: File,
}

impl Log {
    /// Starts an empty log and keeps the one before it, which may explain a crash.
    pub fn start(path: PathBuf) -> Result<Self> {
        if path.exists() {
            fs::rename(&path, path.with_extension("log.previous"))?;
        }
        let file = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { path, file })
    }

    pub fn writer(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// A failing `initdb` may quote the statement that sets the password, so it is masked.
    pub fn last_lines(&self, password: &SecretString) -> String {
        let bytes = fs::read(&self.path).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes).replace(password.expose_secret(), "[password]");
        let lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n")
    }
}
