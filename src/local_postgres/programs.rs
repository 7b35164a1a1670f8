//! Runs Postgres's programs on a folder, so that none outlives this process.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};

use super::{folder::Folder, log::Log, tether::Tethered};

/// Becomes the program `$@`, leaving a watcher that stops it when standard input closes.
/// SIGINT is Postgres's fast shutdown; SIGTERM ends a program that is not yet listening for it.
/// The folder's handle arrives as standard output and moves to descriptor 4.
const WRAPPER: &str = r#"
exec 3<&0 4<&1 </dev/null >&2
{ trap '' HUP INT TERM; read -r _ <&3; kill -INT 0; kill -TERM 0; } 4<&- &
exec "$@" 3<&-
"#;

/// On Linux this leads to the folder without passing through parents closed to `nobody`.
const INHERITED_FOLDER: &str = "/proc/self/fd/4";

pub struct Programs<'a> {
    bin: &'a Path,
    folder: &'a Folder,
    log: &'a Log,
    route: PathBuf,
}

impl<'a> Programs<'a> {
    pub fn new(bin: &'a Path, folder: &'a Folder, log: &'a Log) -> Result<Self> {
        Ok(Self { bin, folder, log, route: route_into(folder, log)? })
    }

    /// The path by which the programs reach an entry of the folder.
    pub fn path_to(&self, entry: &str) -> PathBuf {
        self.route.join(entry)
    }

    pub fn command(&self, program: &str) -> Result<Command> {
        let mut command = wrapper(self.folder, self.log)?;
        command.arg(self.bin.join(program));
        Ok(command)
    }
}

fn route_into(folder: &Folder, log: &Log) -> Result<PathBuf> {
    for route in [&folder.path, Path::new(INHERITED_FOLDER)] {
        let mut enter = wrapper(folder, log)?;
        enter.args(["/bin/sh", "-c", r#"test -x "$0""#]).arg(route);
        let attempt = Tethered::spawn(&mut enter).context("cannot run /bin/sh")?;
        if attempt.finish()?.success() {
            return Ok(route.to_owned());
        }
    }
    bail!(
        "Postgres cannot run as root, and the user `nobody` cannot reach {}: \
         run as an ordinary user, or use a folder such as /var/lib/kratchet that `nobody` may enter",
        folder.path.display()
    )
}

fn wrapper(folder: &Folder, log: &Log) -> Result<Command> {
    let mut command = folder.account.command("/bin/sh");
    command
        .args(["-c", WRAPPER, "kratchet-watcher"])
        .stdout(folder.handle()?)
        .stderr(log.writer()?);
    Ok(command)
}
