//! A task is VKE's record of a precheck or an upgrade.

use std::collections::HashMap;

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

/// The tasks that clients started, with indexes so that a poll does not scan a large fleet's.
#[derive(Default)]
pub struct ClientTasks {
    /// Oldest first. The other fields hold indices into this.
    all: Vec<Task>,
    by_id: HashMap<String, usize>,
    by_cluster: HashMap<String, Vec<usize>>,
}

impl ClientTasks {
    pub fn add(&mut self, task: Task) {
        self.by_id.insert(task.id.clone(), self.all.len());
        self.by_cluster.entry(task.cluster_id.clone()).or_default().push(self.all.len());
        self.all.push(task);
    }

    pub fn all(&self) -> impl Iterator<Item = &Task> {
        self.all.iter()
    }

    pub fn get(&self, id: &str) -> Option<&Task> {
        self.by_id.get(id).map(|index| &self.all[*index])
    }

    pub fn on<'a>(
        &'a self,
        cluster_id: &str,
    ) -> impl DoubleEndedIterator<Item = &'a Task> + use<'a> {
        self.by_cluster.get(cluster_id).into_iter().flatten().map(|index| &self.all[*index])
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
