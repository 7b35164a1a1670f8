//! Runs `initdb` and `postgres` in such a way that neither outlives this process.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};

use super::{folder::Folder, log::Log, tether::Tethered};

/// A shell script that execs the program `$@`, after starting a background watcher that stops the
/// program when standard input closes. The watcher sends SIGINT, which is Postgres's fast shutdown,
/// and then SIGTERM, for a program that does not handle SIGINT yet. The folder's locked handle is
/// passed in as standard output, and the script moves it to descriptor 4.
const WRAPPER: &str = r#"
exec 3<&0 4<&1 </dev/null >&2
{ trap '' HUP INT TERM; read -r _ <&3; kill -INT 0; kill -TERM 0; } 4<&- &
exec "$@" 3<&-
"#;

/// On Linux, this path reaches the folder through the inherited handle, even if `nobody` may not
/// enter its parents.
const INHERITED_FOLDER: &str = "/proc/self/fd/4";

pub struct Programs<'a> {
    bin: &'a Path,
    folder: &'a Folder,
    log: &'a Log,
    folder_path: PathBuf,
}

impl<'a> Programs<'a> {
    pub fn new(bin: &'a Path, folder: &'a Folder, log: &'a Log) -> Result<Self> {
        Ok(Self { bin, folder, log, folder_path: reachable_path(folder, log)? })
    }

    /// The path by which the programs reach an entry of the folder.
    pub fn path_to(&self, entry: &str) -> PathBuf {
        self.folder_path.join(entry)
    }

    pub fn command(&self, program: &str) -> Result<Command> {
        let mut command = wrapper(self.folder, self.log)?;
        command.arg(self.bin.join(program));
        Ok(command)
    }
}

/// Finds a path to the folder that the user who runs Postgres is able to enter.
fn reachable_path(folder: &Folder, log: &Log) -> Result<PathBuf> {
    for folder_path in [&folder.path, Path::new(INHERITED_FOLDER)] {
        let mut enter = wrapper(folder, log)?;
        enter.args(["/bin/sh", "-c", r#"test -x "$0""#]).arg(folder_path);
        let attempt = Tethered::spawn(&mut enter).context("cannot run /bin/sh")?;
        if attempt.finish()?.success() {
            return Ok(folder_path.to_owned());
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
