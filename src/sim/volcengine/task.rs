//! A task is VKE's record of a precheck or an upgrade.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::resource_id;
use crate::sim::{
    change::Change,
    fleet::Fleet,
    model::{Cluster, Node, Pool},
    version::Version,
    work::{Initiator, Work},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Plane {
    Control,
    Data,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Pending,
    Waiting,
    Running,
    Paused,
    Approving,
    Succeeded,
    Failed,
    Aborted,
}

impl Phase {
    pub fn is_final(self) -> bool {
        matches!(self, Phase::Succeeded | Phase::Failed | Phase::Aborted)
    }
}

#[derive(Debug, Clone)]
pub struct Task {
    pub id: String,
    pub cluster_id: String,
    pub region: String,
    pub plane: Plane,
    pub initiator: Initiator,
    pub started_at: DateTime<Utc>,
    /// False if the task only runs a precheck.
    pub upgrades: bool,
    /// The warning that stopped it at its precheck.
    pub stopped_by: Option<String>,
    /// The task's operations: one for each pool, or one for the control plane. Empty if the task
    /// ended with its precheck.
    pub work_ids: Vec<Uuid>,
    pub max_unavailable: usize,
    pub runtime: Option<Version>,
    /// The request body that started the task, used to recognise a resend.
    pub request: Value,
}

impl Task {
    pub fn of_client(cluster: &Cluster, plane: Plane) -> Task {
        Task::new(Uuid::new_v4(), &cluster.id, &cluster.location, plane)
    }

    /// The task for an upgrade that VKE started itself. Repairs have no task.
    pub fn of_vendor(work: &Work) -> Option<Task> {
        let is_own_upgrade = work.initiator == Initiator::Vendor && work.change.version().is_some();
        let plane = work.change.pool().map_or(Plane::Control, |_| Plane::Data);
        is_own_upgrade.then(|| Task {
            initiator: Initiator::Vendor,
            started_at: work.started_at,
            work_ids: vec![work.id],
            ..Task::new(work.id, &work.cluster_id, &work.location, plane)
        })
    }

    fn new(id: Uuid, cluster_id: &str, region: &str, plane: Plane) -> Task {
        Task {
            id: resource_id('t', id),
            cluster_id: cluster_id.to_owned(),
            region: region.to_owned(),
            plane,
            initiator: Initiator::Client,
            started_at: Utc::now(),
            upgrades: true,
            stopped_by: None,
            work_ids: Vec::new(),
            max_unavailable: 1,
            runtime: None,
            request: Value::Null,
        }
    }

    pub fn work<'a>(&'a self, fleet: &'a Fleet) -> impl Iterator<Item = &'a Work> {
        self.work_ids.iter().filter_map(|id| fleet.work_by_id(*id))
    }

    pub fn is_live(&self, fleet: &Fleet) -> bool {
        self.work(fleet).any(Work::is_live)
    }
}

/// The nodes of `pool` that `work` targets but has not yet upgraded.
pub fn nodes_left<'a>(work: &'a Work, pool: &'a Pool) -> impl Iterator<Item = &'a Node> {
    pool.nodes.iter().filter(|node| {
        let is_targeted = match &work.change {
            Change::Nodes { ids, .. } => ids.contains(&node.id),
            Change::Pool { pool: name, .. } => *name == pool.name,
            _ => false,
        };
        is_targeted && node.replaced_by != Some(work.id)
    })
}
