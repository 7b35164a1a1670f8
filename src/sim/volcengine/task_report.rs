//! A task as `ListTasks` shows it.

use serde_json::{Value, json};

use super::{
    documents::time,
    region::Region,
    resource_id,
    switches::{PRECHECK_TYPE, TASK_APPEARS},
    task::{Phase, Plane, Task, nodes_left},
    view::{View, pool_id},
};
use crate::sim::work::{Initiator, Stage, Work, WorkOutcome};

struct Report<'a> {
    task: &'a Task,
    work: Vec<&'a Work>,
    /// `None` once the cluster is deleted.
    view: Option<View<'a>>,
}

/// `None` while the task is kept out of the list.
pub fn of(region: Region, task: &Task) -> Option<Value> {
    let view = region.cluster(&task.cluster_id).ok();
    let report = Report { task, work: task.work(region.fleet).collect(), view };
    let is_new = task.initiator == Initiator::Client && report.has_not_begun();
    let is_hidden = |view: View| !view.setup.tasks || (is_new && view.is(&TASK_APPEARS, "late"));
    (!view.is_some_and(is_hidden)).then(|| report.document())
}

impl Report<'_> {
    fn document(&self) -> Value {
        let (task, phase) = (self.task, self.phase());
        let pool = match self.work[..] {
            [work] => work.change.pool().and_then(|name| self.view?.cluster.pool(name)),
            _ => None,
        };
        let last_end = self.work.iter().filter_map(|work| work.ended_at).max();
        let end = phase.is_final().then(|| time(last_end.unwrap_or(task.started_at)));
        json!({
            "TaskId": task.id,
            "Type": self.kind(),
            "Group": if task.plane == Plane::Control { "Cluster" } else { "NodePool" },
            "Source": if task.initiator == Initiator::Client { "Task" } else { "Plan" },
            "ClusterId": task.cluster_id,
            "NodePoolId": pool.map(pool_id).unwrap_or_default(),
            "Status": { "Phase": phase },
            "Steps": self.steps(phase),
            "Exceptions": self.exceptions(),
            "StartTime": time(task.started_at),
            "EndTime": end.unwrap_or_default(),
        })
    }

    fn kind(&self) -> &'static str {
        match (self.task.upgrades, self.task.plane, self.view) {
            (true, Plane::Control, _) => "UpgradeControlPlane",
            (true, Plane::Data, _) => "UpgradeDataPlane",
            (false, Plane::Data, _) => "PrecheckDataPlane",
            (false, Plane::Control, Some(view)) => view.cluster.switches.get(&PRECHECK_TYPE),
            (false, Plane::Control, None) => PRECHECK_TYPE.default_value(),
        }
    }

    fn has_not_begun(&self) -> bool {
        !self.work.is_empty() && self.work.iter().all(|work| work.stage == Stage::Accepted)
    }

    fn phase(&self) -> Phase {
        let any = |test: fn(&Work) -> bool| self.work.iter().any(|work| test(work));
        if self.task.stopped_by.is_some() {
            Phase::Failed
        } else if self.has_not_begun() {
            Phase::Pending
        } else if any(|work| work.is_live() && work.outcome != WorkOutcome::Stall) {
            Phase::Running
        } else if any(Work::is_live) {
            self.view.map_or(Phase::Running, |view| view.setup.stalled_phase)
        } else if any(|work| work.outcome == WorkOutcome::Cancel) {
            Phase::Aborted
        } else if any(|work| failure(work).is_some()) {
            self.view.map_or(Phase::Failed, |view| view.setup.failed_phase)
        } else {
            Phase::Succeeded
        }
    }

    fn steps(&self, phase: Phase) -> Value {
        let statuses = match phase {
            _ if self.task.stopped_by.is_some() => ["Failed", "Waiting", "Waiting"],
            _ if self.has_not_begun() => ["Waiting"; 3],
            Phase::Succeeded => ["Succeeded"; 3],
            Phase::Failed | Phase::Aborted => ["Succeeded", "Failed", "Waiting"],
            _ => ["Succeeded", "Running", "Waiting"],
        };
        let failure = self.work.iter().find_map(|work| failure(work));
        let reason = self.task.stopped_by.as_deref().or(failure);
        let steps = ["Precheck", "Upgrade", "Postcheck"].into_iter().zip(statuses);
        let steps = steps.take(if self.task.upgrades { 3 } else { 1 }).map(|(step, status)| {
            json!({
                "Type": format!("{step}{:?}Plane", self.task.plane),
                "Status": status,
                "Message": reason.filter(|_| status == "Failed").unwrap_or_default(),
            })
        });
        steps.collect()
    }

    fn exceptions(&self) -> Value {
        let cluster = || json!({ "Type": "Cluster", "Ids": [self.task.cluster_id] });
        let nodes = |work: &Work| {
            let pool = self.view?.cluster.pool(work.change.pool()?)?;
            let ids: Value = nodes_left(work, pool).map(|node| resource_id('n', node.id)).collect();
            Some(json!({ "Type": "Node", "Ids": ids }))
        };
        let warning = self.task.stopped_by.as_deref().map(|warning| (warning, cluster()));
        let failures = self
            .work
            .iter()
            .filter_map(|work| Some((failure(work)?, nodes(work).unwrap_or_else(cluster))));
        let all = warning.into_iter().chain(failures);
        all.map(|(message, at)| json!({ "Message": message, "Resources": [at] })).collect()
    }
}

fn failure(work: &Work) -> Option<&str> {
    match &work.outcome {
        WorkOutcome::Fail(message) if !work.is_live() => Some(message),
        _ => None,
    }
}
