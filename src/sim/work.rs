//! `Work` is one long-running operation at a vendor, such as an upgrade or a repair. It goes
//! through three stages: accepted, under way and ended.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::{change::Change, model::Cluster};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Nothing has changed yet.
    Accepted,
    /// Half of the nodes are replaced.
    UnderWay,
    Ended,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Initiator {
    Client,
    Vendor,
}

/// How the operation will end, or how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WorkOutcome {
    Succeed,
    Fail(String),
    Cancel,
    /// Stays under way until the faults are cleared.
    Stall,
    /// Reports success but changes nothing.
    Ignore,
}

#[derive(Debug, Clone)]
pub struct Work {
    pub id: Uuid,
    pub vendor: &'static str,
    pub cluster: String,
    pub cluster_id: String,
    pub location: String,
    pub change: Change,
    pub initiator: Initiator,
    pub outcome: WorkOutcome,
    pub stage: Stage,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    stage_began: Instant,
}

impl Work {
    pub fn new(cluster: &Cluster, change: Change, initiator: Initiator) -> Work {
        Work {
            id: Uuid::new_v4(),
            vendor: cluster.vendor,
            cluster: cluster.name.clone(),
            cluster_id: cluster.id.clone(),
            location: cluster.location.clone(),
            change,
            initiator,
            outcome: WorkOutcome::Succeed,
            stage: Stage::Accepted,
            started_at: Utc::now(),
            ended_at: None,
            stage_began: Instant::now(),
        }
    }

    pub fn is_live(&self) -> bool {
        self.stage != Stage::Ended
    }

    pub fn has_effect(&self) -> bool {
        self.outcome != WorkOutcome::Ignore
    }

    /// Advances one stage. Returns false if the operation has ended or is stalled.
    pub fn step(&mut self, cluster: &mut Cluster) -> bool {
        match (self.stage, &self.outcome) {
            (Stage::Ended, _) | (Stage::UnderWay, WorkOutcome::Stall) => return false,
            (_, WorkOutcome::Ignore) => {}
            (Stage::Accepted, _) => self.change.apply_half(cluster, self.id),
            (Stage::UnderWay, WorkOutcome::Succeed) => self.change.apply_fully(cluster, self.id),
            (Stage::UnderWay, WorkOutcome::Fail(_) | WorkOutcome::Cancel) => {
                self.change.abandon(cluster)
            }
        }
        match self.stage {
            Stage::Accepted => self.stage = Stage::UnderWay,
            Stage::UnderWay | Stage::Ended => self.end(),
        }
        self.restart_stage_timer();
        true
    }

    /// Advances through every stage whose time has run out.
    pub fn catch_up(&mut self, cluster: &mut Cluster, operation_time: Duration) {
        loop {
            let end = self.stage_ends(operation_time);
            if Instant::now() < end || !self.step(cluster) {
                return;
            }
            self.stage_began = end;
        }
    }

    pub fn stage_ends(&self, operation_time: Duration) -> Instant {
        match self.stage {
            Stage::Accepted => self.stage_began + operation_time / 3,
            Stage::UnderWay | Stage::Ended => {
                self.stage_began + (operation_time - operation_time / 3)
            }
        }
    }

    pub fn restart_stage_timer(&mut self) {
        self.stage_began = Instant::now();
    }

    /// Fails the operation immediately, because its cluster or pool was deleted.
    pub fn abort(&mut self, reason: &str) {
        self.outcome = WorkOutcome::Fail(reason.to_owned());
        self.end();
    }

    fn end(&mut self) {
        self.stage = Stage::Ended;
        self.ended_at = Some(Utc::now());
    }
}
