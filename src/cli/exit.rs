//! How a command ends.

use std::process::ExitCode;

use super::{client::Refusal, output::Page};

#[derive(Clone, Copy)]
pub enum Exit {
    Done = 0,
    Error = 1,
    Usage = 2,
    /// Nothing was started.
    Blocked = 3,
    /// It failed, or was cancelled.
    Failed = 4,
    NeedsAttention = 5,
    /// As shells report a Ctrl-C, so that no script takes it for a success.
    Detached = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// A command line that parses, and still cannot be run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub &'static str);

/// Prints an error, and says which exit it means.
pub fn report(error: &anyhow::Error) -> Exit {
    let mut page = Page::of(format!("error: {error:#}").lines());
    let exit = match Refusal::of(error) {
        Some(problem) => {
            if problem.blockers.len() > 1 {
                page.findings("Blockers", &problem.blockers);
            }
            if let Some(id) = &problem.upgrade_id {
                page.line(format!("Follow it with: kratchet upgrades watch {id}"));
            }
            if problem.status >= 500 {
                page.line(format!("The service logged it as {}.", problem.request_id));
            }
            let is_blocked = !problem.blockers.is_empty() || problem.upgrade_id.is_some();
            if is_blocked { Exit::Blocked } else { Exit::Error }
        }
        None if error.is::<Misuse>() => Exit::Usage,
        None => Exit::Error,
    };
    page.eprint();
    exit
}
