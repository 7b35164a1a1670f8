//! The operating system user that Postgres runs as. Postgres refuses to run as root, so under root
//! it runs as `nobody`.

use std::{
    env,
    ffi::OsStr,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, ensure};
use nix::unistd::{Uid, User};

#[derive(Clone, Copy)]
pub enum Account {
    /// The user that this process runs as.
    Caller,
    Nobody {
        uid: u32,
        gid: u32,
    },
}

impl Account {
    pub fn for_this_process() -> Result<Self> {
        let uid = Uid::effective();
        if !uid.is_root() {
            ensure!(
                User::from_uid(uid).is_ok_and(|user| user.is_some()),
                "Postgres needs uid {uid} to have an entry in /etc/passwd: run as a named user, or set DATABASE_URL"
            );
            return Ok(Self::Caller);
        }
        let nobody = User::from_name("nobody").ok().flatten().context(
            "Postgres cannot run as root and there is no user `nobody`: \
             run as an ordinary user, or set DATABASE_URL",
        )?;
        Ok(Self::Nobody { uid: nobody.uid.as_raw(), gid: nobody.gid.as_raw() })
    }

    /// A command that sees none of the caller's secrets, `PG*` settings or locale.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let needed = ["PATH", "LD_LIBRARY_PATH"]
            .into_iter()
            .filter_map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(program);
        command.current_dir("/").env_clear().envs(needed).envs([("LC_ALL", "C"), ("TZ", "UTC")]);
        if let Self::Nobody { uid, gid } = self {
            command.uid(uid).gid(gid);
        }
        command
    }

    pub fn take_ownership(self, path: &Path) -> Result<()> {
        let Self::Nobody { uid, gid } = self else {
            return Ok(());
        };
        std::os::unix::fs::chown(path, Some(uid), Some(gid))
            .with_context(|| format!("cannot give {} to the user `nobody`", path.display()))
    }

    pub fn check_owns(self, path: &Path) -> Result<()> {
        let uid = match self {
            Self::Caller => Uid::effective().as_raw(),
            Self::Nobody { uid, .. } => uid,
        };
        let owner = path.metadata()?.uid();
        ensure!(
            owner == uid,
            "{path:?} belongs to user {owner}, but Postgres would run as user {uid}: \
             run as the user who created it, or hand it over with `chown -R {uid} {path:?}`"
        );
        Ok(())
    }
}
