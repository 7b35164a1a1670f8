//! What an adapter finds out about a write: whether it arrived, and how its work is going.

use std::time::Duration;

use crate::domain::{Intent, Observation, Receipt, VendorMessage};

/// A write that the vendor has accepted, and that is being polled.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub intent: &'a Intent,
    pub receipt: &'a Receipt,
    /// The cluster as it was last read.
    pub known: &'a Observation,
    /// Whether the cluster is to be read even if the work is still running.
    pub needs_observation: bool,
    /// Whether a call to stop the work has reached the vendor, or may have.
    pub may_be_aborted: bool,
}

pub enum Followed {
    /// A cheap poll shows that the work is still running, so the cluster was not read. It carries
    /// the vendor's description of the progress, if any.
    StillRunning(Option<String>),
    /// The work's progress, together with a fresh read of the cluster.
    Seen(Progress, Box<Observation>),
}

impl Followed {
    pub(super) fn seen(progress: Progress, observed: Observation) -> Self {
        Self::Seen(progress, Box::new(observed))
    }
}

/// What became of a write that got no response.
#[derive(Debug, PartialEq)]
pub enum Recovery {
    Applied(Receipt),
    /// There is proof that it did not take effect, such as a complete list of operations that lacks
    /// it.
    NotApplied,
    /// There is no proof either way. Seeing no effect does not prove that the write was lost.
    Unclear,
}

#[derive(Debug, PartialEq)]
pub enum Progress {
    /// Carries the vendor's description of the progress, if it gives one.
    Running(Option<String>),
    /// Running, and the vendor asks Kratchet to wait this long before the next poll.
    RunningFor(Duration),
    /// Stalled until an operator acts at the vendor. Carries the reason.
    Held(String),
    /// Another operation preempted this one, and left the resource healthy but without the step's
    /// result.
    Displaced,
    /// Ended without error. The engine still checks the result against the observation.
    Finished,
    Failed(VendorMessage),
    /// The vendor's own precheck stopped the work before it changed anything.
    StoppedByPrecheck(VendorMessage),
    /// The vendor does not report the outcome. Carries the reason. If this persists, the upgrade
    /// needs attention.
    Unknown(String),
}

#[derive(Debug, PartialEq)]
pub enum Aborted {
    /// The vendor is stopping the roll.
    Stopping,
    /// The roll had already ended, so nothing was stopped.
    Ended,
    /// Nothing was sent, because the vendor does not show that the running work is this write's.
    NotKnownToBeOurs,
}
