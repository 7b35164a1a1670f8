//! The data folder, and the secrets that are generated into it.

use std::{
    fs,
    io::{ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use anyhow::Context;
use secrecy::{ExposeSecret, SecretString};

pub struct DataDir(PathBuf);

impl DataDir {
    pub fn open(chosen: Option<&str>) -> anyhow::Result<Self> {
        let of_platform = || {
            Some(directories::ProjectDirs::from("", "", "kratchet")?.data_local_dir().to_owned())
        };
        let path = chosen.map(PathBuf::from).or_else(of_platform);
        let path = std::path::absolute(path.context("there is no home folder to hold the default data folder; set this variable to a folder")?)?;
        (fs::DirBuilder::new().recursive(true).mode(0o700).create(&path))
            .with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self(path))
    }

    pub fn into_path(self) -> PathBuf {
        self.0
    }

    /// Reads a secret from its file, generating it first if the file does not exist.
    pub fn secret(
        &self,
        name: &str,
        generate: fn() -> SecretString,
    ) -> anyhow::Result<SecretString> {
        let path = self.0.join(name);
        let read = || {
            if !path.try_exists()? {
                self.create(name, &generate())?;
            }
            fs::read_to_string(&path)
        };
        let secret = read().with_context(|| format!("cannot use {}", path.display()))?;
        tracing::info!("the {name} is in {}", path.display());
        Ok(secret.trim().into())
    }

    /// Writes the file atomically and syncs it to disk, because losing the encryption key loses
    /// every credential that was encrypted with it. If another process created the file first, that
    /// one stays.
    fn create(&self, name: &str, secret: &SecretString) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        writeln!(file, "{}", secret.expose_secret())?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(self.0.join(name)) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
            _ => fs::File::open(&self.0)?.sync_all(),
        }
    }
}
