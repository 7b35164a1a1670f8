//! What follows when the database may have lost the record of writes.
//!
//! A backup knows nothing of the writes that were sent after it. A worker that trusted it would
//! send them again, or take a roll that failed half way for a finished one. So after a restore
//! each cluster is reviewed against its vendor's own records before anything is sent to it, and
//! before it is called done.

use serde::{Deserialize, Serialize};

use super::{Observation, Step, Time, text::listed};

/// Why the database is not trusted to know every write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Break {
    #[strum(to_string = "The database was restored from a backup")]
    Restored,
    #[strum(
        to_string = "The database has lost committed writes, as in a failover to a standby that was behind"
    )]
    LostCommits,
    /// From inside, a restored disk snapshot looks exactly like this.
    #[strum(
        to_string = "No replica wrote to the database for a long time, so it may be an old copy"
    )]
    LongGap,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unreviewed {
    pub cause: Break,
    /// When the break was noticed. Every lost write was sent before this.
    pub since: Time,
    /// The cluster as it was last known, before any step that was under way.
    pub known: Observation,
    /// Whether a lost write is likely enough that a vendor's silence does not rule it out.
    pub may_hide_a_write: bool,
    pub ruling: Option<Ruling>,
}

/// A person's word that no write is pending at the vendor, and on the rolls that it cannot prove.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    /// Those rolls finished.
    Vouched,
    /// They did not, and are to be sent again.
    Resend,
}

/// What a vendor's own records say of the work since a cluster was last known.
#[derive(Debug, Clone)]
pub struct Review {
    pub observed: Observation,
    /// Work under way that `observed` may not show.
    pub running: Option<String>,
    /// Whether every write that the vendor has accepted shows, as running or as ended.
    pub shows_accepted_writes: bool,
    /// Rolls whose outcome `observed` does not show by itself.
    pub found: Vec<FoundWork>,
    /// Rolls that may have been sent, and of which the vendor cannot tell how they ended.
    pub unproven: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FoundWork {
    pub step: Step,
    /// The vendor's id for it.
    pub operation: Option<String>,
    pub succeeded: bool,
}

#[derive(Debug, PartialEq)]
pub enum Judgement {
    Busy(String),
    /// Nothing may be sent. If the cluster `is_whole`, it may still be called done.
    Undecided {
        why: String,
        is_whole: bool,
    },
    /// With what has to go into the cluster's history.
    Decided(Vec<FoundWork>),
}

impl Review {
    pub fn of(observed: Observation, shows_accepted_writes: bool) -> Self {
        let (found, unproven) = (Vec::new(), Vec::new());
        Self { observed, running: None, shows_accepted_writes, found, unproven }
    }
}

impl FoundWork {
    pub fn unfinished(step: Step) -> Self {
        Self { step, operation: None, succeeded: false }
    }
}

impl Unreviewed {
    /// By `deadline`, a step that was sent just before the break would have had to end.
    pub fn judge(&self, review: &Review, deadline: Time, now: Time) -> Judgement {
        let shown = review.observed.healths().find_map(|it| it.busy_with());
        if let Some(work) = review.running.as_deref().or(shown) {
            return Judgement::Busy(work.to_owned());
        }
        let mut found = review.found.clone();
        match self.ruling {
            Some(Ruling::Vouched) => {}
            Some(Ruling::Resend) => {
                found.extend(review.unproven.iter().cloned().map(FoundWork::unfinished));
            }
            None if !review.unproven.is_empty() => {
                let why = format!(
                    "{}, and the vendor cannot show whether these steps finished: {}. Look at the nodes. If they all run that version, vouch for the cluster; otherwise resolve with resend.",
                    self.cause,
                    listed(&review.unproven)
                );
                return Judgement::Undecided { why, is_whole: false };
            }
            None => {
                // At such a vendor, a roll that is still running looks like one that has failed.
                let is_whole = found.iter().all(|it| it.succeeded);
                let is_in_doubt = self.may_hide_a_write || !is_whole;
                if is_in_doubt && !review.shows_accepted_writes && now < deadline {
                    let why = format!(
                        "{}, and this vendor does not show whether a write is pending. Nothing is sent before {}, when any would have ended. To go on sooner, check the vendor's console and audit log, then vouch for the cluster or resolve with resend.",
                        self.cause,
                        deadline.format("%Y-%m-%d %H:%M UTC")
                    );
                    return Judgement::Undecided { why, is_whole };
                }
            }
        }
        Judgement::Decided(found)
    }

    /// What the vendor shows as failed now, and did not when the cluster was last known.
    pub fn new_failure(&self, observed: &Observation) -> Option<String> {
        let failure = |observed: &Observation| {
            let rolled = observed.pools.iter().find(|it| it.roll_failed);
            let failed = observed.healths().find(|it| it.is_failed()).and_then(|it| it.detail());
            failed
                .map(str::to_owned)
                .or(rolled.map(|it| format!("A roll of pool {} failed", it.name)))
        };
        failure(observed).filter(|_| failure(&self.known).is_none())
    }
}
