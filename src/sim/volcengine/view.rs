//! The versions, statuses and nodes that VKE reports for a cluster, which can differ from its
//! actual state.

use axum::http::StatusCode;
use chrono::{DateTime, Utc};

use super::{
    action::Action,
    envelope::Refusal,
    region::Region,
    resource_id,
    setup::Setup,
    status::Status,
    switches::{PARTLY_UPGRADED, STATUS_CHANGES, TASKS_REFUSAL, VERSION_CHANGES},
    task::{Task, nodes_left},
};
use crate::sim::{
    change::Change,
    model::{Cluster, Node, Pool},
    switches::Switch,
    version::Version,
    work::{Initiator, Stage, Work, WorkOutcome},
};

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub region: Region<'a>,
    pub cluster: &'a Cluster,
    pub setup: &'a Setup,
}

pub struct ShownNode<'a> {
    pub id: String,
    /// The name of the Kubernetes Node object, which is unrelated to `id`.
    pub name: String,
    pub pool: &'a Pool,
    /// `None` for a virtual node.
    pub machine: Option<&'a Node>,
    pub status: Status<'a>,
    pub created_at: DateTime<Utc>,
}

pub fn pool_id(pool: &Pool) -> String {
    resource_id('p', pool.id)
}

impl<'a> View<'a> {
    pub fn is(self, switch: &Switch, value: &str) -> bool {
        self.cluster.switches.is(switch, value)
    }

    pub fn is_busy(self) -> bool {
        self.region.fleet.is_busy(self.cluster)
    }

    pub fn client_tasks(self) -> impl DoubleEndedIterator<Item = &'a Task> {
        self.region.tasks.on(&self.cluster.id)
    }

    /// Refuses an action that is unavailable for this cluster, or that the account is denied.
    pub fn permit(self, action: Action) -> Result<(), Refusal> {
        let forbidden = || Refusal::usual(StatusCode::FORBIDDEN);
        match action {
            Action::UpdateClusterVersion | Action::UpgradeNodePools
                if !self.setup.upgrade_actions =>
            {
                Err(Refusal::unknown_action())
            }
            Action::ListTasks if !self.setup.tasks => {
                let is_unknown = self.is(&TASKS_REFUSAL, "unknown_action");
                Err(if is_unknown { Refusal::unknown_action() } else { forbidden() })
            }
            _ if self.setup.denied_actions.contains(&action) => Err(forbidden()),
            _ => Ok(()),
        }
    }

    fn shown_work(self) -> impl Iterator<Item = &'a Work> {
        let lags = self.is(&STATUS_CHANGES, "late");
        self.region.fleet.live_work_on(self.cluster).filter(move |work| {
            let is_new = work.initiator == Initiator::Client && work.stage == Stage::Accepted;
            work.has_effect() && !(lags && is_new)
        })
    }

    pub fn version(self) -> &'a Version {
        let target = self.shown_work().find_map(|work| match &work.change {
            Change::ControlPlane { version } if work.stage == Stage::UnderWay => Some(version),
            _ => None,
        });
        target.filter(|_| self.is(&VERSION_CHANGES, "early")).unwrap_or(&self.cluster.version)
    }

    pub fn status(self) -> Status<'a> {
        let change = self.shown_work().next().map(|work| &work.change);
        match (&self.cluster.forced_status, change) {
            (Some(forced), _) => Status::forced(forced),
            (None, None) => Status::HEALTHY,
            (None, Some(Change::ControlPlane { .. })) => Status::UPGRADING,
            (None, Some(change)) if change.pool().is_some() => {
                Status::new("Updating", "Progressing/SyncingNodePool")
            }
            (None, Some(_)) => Status::new("Updating", "Progressing/UpdatingCluster"),
        }
    }

    pub fn pool_status(self, pool: &'a Pool) -> Status<'a> {
        let mut changes = self.shown_work().map(|work| &work.change);
        let oldest = &pool.oldest().version;
        let is_partly_upgraded = match self.cluster.switches.get(&PARTLY_UPGRADED) {
            "mixed_nodes" => oldest != pool.newest_version(),
            "behind_control_plane" => !pool.nodes.is_empty() && *oldest != self.cluster.version,
            _ => false,
        };
        match (&pool.forced_status, changes.find(|change| change.pool() == Some(&pool.name))) {
            (Some(forced), _) => Status::forced(forced),
            (None, Some(Change::Repair { .. })) => Status::new("Scaling", "Progressing"),
            (None, Some(_)) => Status::UPGRADING,
            (None, None) if is_partly_upgraded => Status::new("Running", "VersionPartlyUpgraded"),
            (None, None) => Status::HEALTHY,
        }
    }

    pub fn runtime(self, pool: &Pool) -> &'a Version {
        let reached = |work: &Work| {
            !work.is_live()
                && work.outcome == WorkOutcome::Succeed
                && work.change.pool() == Some(&pool.name)
        };
        let upgrades = self.client_tasks().filter_map(|task| {
            task.runtime.as_ref().filter(|_| task.work(self.region.fleet).any(reached))
        });
        upgrades.fold(&self.setup.runtime, Ord::max)
    }

    pub fn nodes(self) -> Vec<ShownNode<'a>> {
        self.cluster.pools.iter().flat_map(|pool| self.nodes_of(pool)).collect()
    }

    pub fn nodes_of(self, pool: &'a Pool) -> Vec<ShownNode<'a>> {
        let forced = self.setup.node_statuses.get(&pool.name).map_or(&[][..], Vec::as_slice);
        let batch = self.batch(pool);
        let machines = pool.nodes.iter().enumerate().map(|(index, node)| ShownNode {
            id: resource_id('n', node.id),
            name: node.name_in(pool),
            pool,
            machine: Some(node),
            status: match forced.get(index) {
                Some(forced) => Status::forced(forced),
                None if batch.iter().any(|each| each.id == node.id) => Status::UPGRADING,
                None => Status::HEALTHY,
            },
            created_at: node.created_at,
        });
        let is_first = self.cluster.pools.first().is_some_and(|first| first.id == pool.id);
        let virtuals = (0..self.setup.virtual_nodes).filter(|_| is_first).map(|index| ShownNode {
            id: format!("n{}{index:02x}", &self.cluster.id[3..]),
            name: format!("vci-node-{index}"),
            pool,
            machine: None,
            status: Status::HEALTHY,
            created_at: self.cluster.created_at,
        });
        machines.chain(virtuals).collect()
    }

    /// The nodes that are out of service for an upgrade right now.
    fn batch(self, pool: &'a Pool) -> Vec<&'a Node> {
        let batches = self.shown_work().flat_map(|work| {
            let task = self.client_tasks().find(|task| task.work_ids.contains(&work.id));
            nodes_left(work, pool).take(task.map_or(1, |task| task.max_unavailable))
        });
        batches.collect()
    }
}
