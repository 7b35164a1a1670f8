//! The account's resources in one region. A call sees only the region that it is signed for.

use std::{borrow::Cow, collections::HashMap};

use axum::http::StatusCode;
use serde_json::Value;

use super::{
    NAME,
    envelope::Refusal,
    setup::Setup,
    switches::NOT_FOUND_STATUS,
    task::{ClientTasks, Task},
    view::{View, pool_id},
};
use crate::sim::{fleet::Fleet, model::Cluster, work::Work};

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub name: &'a str,
    pub fleet: &'a Fleet,
    pub setups: &'a HashMap<String, Setup>,
    /// Those of every region.
    pub tasks: &'a ClientTasks,
}

impl<'a> Region<'a> {
    pub fn clusters(self) -> impl Iterator<Item = View<'a>> {
        self.fleet.clusters_at(NAME, self.name).filter_map(move |cluster| self.view(cluster))
    }

    pub fn cluster(self, id: &str) -> Result<View<'a>, Refusal> {
        let found = self.fleet.cluster_by_id(NAME, id).and_then(|cluster| self.view(cluster));
        found.ok_or_else(|| self.not_found("Cluster", id))
    }

    fn view(self, cluster: &'a Cluster) -> Option<View<'a>> {
        let setup = self.setups.get(&cluster.name).filter(|_| cluster.location == self.name)?;
        Some(View { region: self, cluster, setup })
    }

    /// The clients' tasks and the vendor's own, newest first. They outlive their clusters.
    pub fn all_tasks(self) -> Vec<Cow<'a, Task>> {
        self.newest_first(self.tasks.all(), self.fleet.work_at(NAME, self.name))
    }

    /// Like `all_tasks`, for one cluster.
    pub fn tasks_on(self, cluster_id: &str) -> Vec<Cow<'a, Task>> {
        let work = self.fleet.work_on_id(cluster_id).filter(|work| work.vendor == NAME);
        self.newest_first(self.tasks.on(cluster_id), work)
    }

    fn newest_first(
        self,
        of_clients: impl Iterator<Item = &'a Task>,
        work: impl Iterator<Item = &'a Work>,
    ) -> Vec<Cow<'a, Task>> {
        let own = work.filter_map(Task::of_vendor).map(Cow::Owned);
        let mut tasks: Vec<_> = of_clients.map(Cow::Borrowed).chain(own).collect();
        tasks.retain(|task| task.region == self.name);
        tasks.sort_by_key(|task| std::cmp::Reverse(task.started_at));
        tasks
    }

    pub fn task(self, id: &str) -> Option<Task> {
        let mut own = self.fleet.work_at(NAME, self.name).filter_map(Task::of_vendor);
        let of_a_client = self.tasks.get(id).filter(|task| task.region == self.name);
        of_a_client.cloned().or_else(|| own.find(|task| task.id == id))
    }

    /// The one cluster that a request is about, if there is one.
    pub fn subject(self, body: &Value) -> Option<View<'a>> {
        self.cluster(&self.subject_id(body)?).ok()
    }

    /// The id of the one cluster that a request is about, even if that cluster has been deleted.
    pub fn subject_id(self, body: &Value) -> Option<String> {
        let only = |key| only_id(body, key);
        let direct = body["ClusterId"].as_str().or(body["Id"].as_str());
        let id = direct.or(only("ClusterIds")).or(only("NodePoolIds")).or(only("Ids"))?;
        match id.chars().next()? {
            't' => self.task(id).map(|task| task.cluster_id),
            'p' => {
                let mut clusters = self.clusters().map(|view| view.cluster);
                let owner = clusters.find(|each| each.pools.iter().any(|pool| pool_id(pool) == id));
                owner.map(|cluster| cluster.id.clone())
            }
            _ => Some(id.to_owned()),
        }
    }

    pub fn not_found(self, resource: &str, id: &str) -> Refusal {
        let message = format!("{resource} {id} does not exist.");
        match self.fleet.account_switch(NAME, &NOT_FOUND_STATUS) {
            "404" => Refusal::new(StatusCode::NOT_FOUND, &format!("NotFound.{resource}"), message),
            _ => Refusal::bad_request(&format!("InvalidParameter.{resource}Id"), message),
        }
    }
}

/// The id in the request's filter `key`, if that lists exactly one.
pub fn only_id<'a>(body: &'a Value, key: &str) -> Option<&'a str> {
    match body["Filter"][key].as_array()?.as_slice() {
        [id] => id.as_str(),
        _ => None,
    }
}
