//! Child processes that exit when this process does. Each child's standard input is a pipe, which
//! the kernel closes when this process ends, even by `kill -9`.

use std::{
    io::{self, PipeWriter},
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus},
};

/// A child that must exit once its standard input closes. Dropping closes it and waits.
pub struct Tethered {
    child: Child,
    stdin_writer: Option<PipeWriter>,
}

impl Tethered {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let (input, stdin_writer) = io::pipe()?;
        // In its own process group, the child does not get the terminal's Ctrl-C. Postgres has to
        // keep running during Kratchet's graceful shutdown.
        let child = command.stdin(input).process_group(0).spawn()?;
        Ok(Self { child, stdin_writer: Some(stdin_writer) })
    }

    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.child.try_wait()
    }

    /// Waits for the child to exit by itself, without closing its standard input.
    pub fn finish(mut self) -> io::Result<ExitStatus> {
        self.child.wait()
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        drop(self.stdin_writer.take());
        if let Err(error) = self.child.wait() {
            tracing::warn!(%error, "could not wait for a child process");
        }
    }
}
