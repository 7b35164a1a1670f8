//! The folder that holds a server's files, and the locks that stop two servers from using it at
//! once.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::{account::Account, tether::Tethered};

/// Postgres's own data directory, inside the folder.
pub const DATA: &str = "data";

/// A process that has just been killed holds its lock for a moment longer.
const OWNER_EXIT_WAIT: Duration = Duration::from_secs(1);
const SERVER_EXIT_WAIT: Duration = Duration::from_secs(120);

/// A shell script that removes the folder `$1` after this process has exited and the server has
/// stopped. It runs as the current user, because `nobody` may not be allowed to remove the folder.
/// It tries twice, because `initdb` may still be writing.
const CLEANUP_SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _
waited=0
while [ -e "$1/data/postmaster.pid" ] && [ "$((waited += 1))" -le 300 ]; do sleep 0.1; done
rm -rf -- "$1" || { sleep 2; rm -rf -- "$1"; }
"#;

pub struct Folder {
    pub path: PathBuf,
    pub account: Account,
    /// The folder itself, opened and locked. Every Postgres process inherits this handle, so the
    /// lock is held until the last of them exits.
    handle: File,
    ownership: Ownership,
}

enum Ownership {
    /// Holds the lock on `owner.lock`, which Postgres does not inherit. That lets a new process
    /// tell a running Kratchet (an error) from a Postgres that is still shutting down (worth
    /// waiting for).
    Durable {
        _lock: File,
    },
    Temporary {
        _dir: TempDir,
        _cleanup: Tethered,
    },
}

impl Folder {
    pub fn durable(path: &Path, account: Account) -> Result<Self> {
        let lock = fs::create_dir_all(path)
            .and_then(|()| File::create(path.join("owner.lock")))
            .with_context(|| format!("cannot write in {}", path.display()))?;
        ensure!(
            lock_within(&lock, OWNER_EXIT_WAIT)?,
            "another kratchet process is using {}: stop it, or set KRATCHET_DATA_DIR to another folder",
            path.display()
        );
        Self::open(path, account, Ownership::Durable { _lock: lock })
    }

    pub fn temporary(account: Account) -> Result<Self> {
        let dir = TempDir::with_prefix("kratchet-postgres-")
            .context("cannot create a temporary folder")?;
        let path = dir.path().to_owned();
        let cleanup = Tethered::spawn(
            Command::new("/bin/sh")
                .args(["-c", CLEANUP_SCRIPT, "kratchet-janitor"])
                .arg(&path)
                .stdout(Stdio::null())
                .stderr(Stdio::null()),
        )
        .context("cannot run /bin/sh")?;
        let ownership = Ownership::Temporary { _dir: dir, _cleanup: cleanup };
        Self::open(&path, account, ownership)
    }

    fn open(path: &Path, account: Account, ownership: Ownership) -> Result<Self> {
        let handle = File::open(path)?;
        // `nobody` may traverse the folder but not write to it, so it cannot create symlinks that
        // root would follow.
        handle.set_permissions(Permissions::from_mode(match account {
            Account::Caller => 0o700,
            Account::Nobody { .. } => 0o711,
        }))?;
        ensure!(
            lock_within(&handle, SERVER_EXIT_WAIT)?,
            "an earlier Postgres is still running in {}: stop the process named in {DATA}/postmaster.pid there",
            path.display()
        );
        Ok(Self { path: path::absolute(path)?, account, handle, ownership })
    }

    pub fn is_durable(&self) -> bool {
        matches!(self.ownership, Ownership::Durable { .. })
    }

    pub fn handle(&self) -> io::Result<File> {
        self.handle.try_clone()
    }

    /// The major version that wrote the data, if there is any.
    pub fn major_version(&self) -> Result<Option<u32>> {
        let path = self.path.join(DATA).join("PG_VERSION");
        let unreadable = || format!("cannot read a Postgres version from {}", path.display());
        match fs::read_to_string(&path) {
            Ok(text) => text.trim().parse().map(Some).with_context(unreadable),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(unreadable),
        }
    }
}

fn lock_within(file: &File, timeout: Duration) -> Result<bool> {
    let deadline = Instant::now() + timeout;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Ok(false),
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(20)),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the folder"),
        }
    }
}
