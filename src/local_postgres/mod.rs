//! A private Postgres that lives exactly as long as the process that started it.

mod account;
mod binaries;
mod download;
mod folder;
mod initdb;
mod log;
mod programs;
mod server;
#[cfg(test)]
mod tests;
mod tether;

use std::path::Path;

use anyhow::{Context, Result};
use secrecy::SecretString;
use tokio::task::spawn_blocking;

use self::{account::Account, binaries::Sources, folder::Folder, server::Server};

/// A running server on loopback. It is tied to no async runtime, and dropping it stops it.
pub struct LocalPostgres {
    // Fields drop in order: the server stops before its folder is unlocked or removed.
    server: Server,
    folder: Folder,
}

impl LocalPostgres {
    /// Starts the server whose files are in `data_dir/postgres`, creating them the first time.
    pub async fn durable(data_dir: &Path) -> Result<Self> {
        let path = data_dir.join("postgres");
        Self::start(move |account| Folder::durable(&path, account)).await
    }

    /// Starts an empty server whose files are removed when it stops, however this process ends.
    pub async fn temporary() -> Result<Self> {
        Self::start(Folder::temporary).await
    }

    /// The superuser's connection URL for the database `postgres`. It has a query string.
    pub fn url(&self) -> SecretString {
        self.server.url()
    }

    /// When the data directory was created, if the file system records that. A copy has a later
    /// time, which is how a restored data folder is detected.
    pub(crate) fn files_since(&self) -> Option<String> {
        let created =
            self.folder.path.join(folder::DATA).join("PG_VERSION").metadata().ok()?.created();
        Some(humantime::format_rfc3339_nanos(created.ok()?).to_string())
    }

    /// Disconnects any clients, shuts down cleanly and waits for that to finish.
    pub async fn stop(self) {
        if let Err(error) = spawn_blocking(move || drop(self)).await {
            tracing::warn!(%error, "could not wait for the private Postgres to stop");
        }
    }

    async fn start(open: impl FnOnce(Account) -> Result<Folder> + Send + 'static) -> Result<Self> {
        let started = async {
            let account = Account::for_this_process()?;
            let folder = spawn_blocking(move || open(account)).await??;
            let bin =
                Sources::on_this_machine(account).find_or_download(folder.major_version()?).await?;
            spawn_blocking(move || {
                Server::start(&bin, &folder).map(|server| Self { server, folder })
            })
            .await?
        };
        started.await.context("cannot start the private Postgres")
    }
}
