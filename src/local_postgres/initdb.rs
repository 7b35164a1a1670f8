//! Creates the data directory and its password, or finds those of an earlier run.

use std::{
    fs::{self, DirBuilder, File},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use anyhow::{Context, Result, ensure};
use secrecy::{ExposeSecret, SecretString};
use tempfile::NamedTempFile;

use super::{
    folder::{DATA, Folder},
    log::Log,
    programs::Programs,
    tether::Tethered,
};

pub const SUPERUSER: &str = "postgres";
const PASSWORD: &str = "password";
/// `initdb` writes to this folder, which is renamed when it succeeds, so that an interrupted run is
/// never mistaken for a database.
const UNFINISHED: &str = "data.unfinished";

/// Creates the data directory unless it exists, and returns the superuser's password.
pub fn ensure_data(bin: &Path, folder: &Folder) -> Result<SecretString> {
    let data = folder.path.join(DATA);
    if data.exists() {
        folder.account.check_owns(&data)?;
        return read_password(folder);
    }
    let password = write_password(folder).context("cannot store the password")?;
    let unfinished = folder.path.join(UNFINISHED);
    if unfinished.exists() {
        fs::remove_dir_all(&unfinished)?;
    }
    DirBuilder::new().mode(0o700).create(&unfinished)?;
    folder.account.take_ownership(&unfinished)?;
    run_initdb(bin, folder, &password)?;
    fs::rename(unfinished, data)?;
    // Sync the directory entries, so that a power cut cannot lose the folder after data has been
    // stored in it.
    for directory in folder.path.ancestors().take(2).filter(|_| folder.is_durable()) {
        File::open(directory)?.sync_all()?;
    }
    Ok(password)
}

fn run_initdb(bin: &Path, folder: &Folder, password: &SecretString) -> Result<()> {
    let log = Log::start(folder.path.join("initdb.log"))?;
    let programs = Programs::new(bin, folder, &log)?;
    let mut initdb = programs.command("initdb")?;
    // Temporary servers are for tests, where an unoptimised build would spend longer on SCRAM than
    // on everything else.
    let method = if folder.is_durable() { "--auth=scram-sha-256" } else { "--auth=password" };
    initdb
        .args(["--username", SUPERUSER, method])
        .args(["--encoding=UTF8", "--locale=C", "--no-instructions"])
        .args((!folder.is_durable()).then_some("--no-sync"))
        .arg("--pwfile")
        .arg(programs.path_to(PASSWORD))
        .arg(programs.path_to(UNFINISHED));
    let status = Tethered::spawn(&mut initdb)?.finish()?;
    ensure!(status.success(), "initdb failed ({status}):\n{}", log.last_lines(password));
    Ok(())
}

fn write_password(folder: &Folder) -> Result<SecretString> {
    let mut random = [0; 24];
    aws_lc_rs::rand::fill(&mut random).context("cannot generate a random password")?;
    let password = SecretString::from(hex::encode(random));
    let mut file = NamedTempFile::new_in(&folder.path)?;
    file.write_all(password.expose_secret().as_bytes())?;
    folder.account.take_ownership(file.path())?;
    file.persist(folder.path.join(PASSWORD))?.sync_all()?;
    Ok(password)
}

fn read_password(folder: &Folder) -> Result<SecretString> {
    let path = folder.path.join(PASSWORD);
    let text = fs::read_to_string(&path)
        .with_context(|| format!("cannot read the database's password from {}", path.display()))?;
    Ok(text.trim().into())
}
