//! Child processes that learn of our end through a pipe, which even `kill -9` closes.

use std::{
    io::{self, PipeWriter},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus},
};

/// A child that must exit once its standard input closes. Dropping closes it and waits.
pub struct Tethered {
    child: Child,
    lifeline: Option<PipeWriter>,
}

impl Tethered {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let (input, lifeline) = io::pipe()?;
        // A process group of its own keeps the terminal's Ctrl-C away while the service drains.
        let child = command.stdin(input).process_group(0).spawn()?;
        Ok(Self { child, lifeline: Some(lifeline) })
    }

    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// Lets the child run to its own end.
    pub fn finish(mut self) -> io::Result<ExitStatus> {
        self.child.wait()
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        drop(self.lifeline.take());
        if let Err(error) = self.child.wait() {
            tracing::warn!(%error, "could not wait for a child process");
        }
    }
}
