//! All that a call can see: the account's resources in the region that it was signed for.

use std::collections::HashMap;

use axum::http::StatusCode;
use serde_json::Value;

use super::NAME;
use super::envelope::Refusal;
use super::setup::Setup;
use super::switches::NOT_FOUND_STATUS;
use super::task::Task;
use super::view::{View, pool_id};
use crate::sim::fleet::Fleet;

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub name: &'a str,
    pub fleet: &'a Fleet,
    pub setups: &'a HashMap<String, Setup>,
    pub tasks: &'a [Task],
}

impl<'a> Region<'a> {
    pub fn clusters(self) -> impl Iterator<Item = View<'a>> {
        let here = self.fleet.clusters_of(NAME).filter(move |each| each.location == self.name);
        here.filter_map(move |cluster| {
            Some(View { region: self, cluster, setup: self.setups.get(&cluster.name)? })
        })
    }

    pub fn cluster(self, id: &str) -> Result<View<'a>, Refusal> {
        let found = self.clusters().find(|view| view.cluster.id == id);
        found.ok_or_else(|| self.not_found("Cluster", id))
    }

    /// The clients' tasks and the vendor's own, newest first. They outlive their clusters.
    pub fn all_tasks(self) -> Vec<Task> {
        let own = self.fleet.work().filter(|work| work.vendor == NAME).filter_map(Task::of_vendor);
        let mut tasks: Vec<_> = self.tasks.iter().cloned().chain(own).collect();
        tasks.retain(|task| task.region == self.name);
        tasks.sort_by_key(|task| std::cmp::Reverse(task.started_at));
        tasks
    }

    pub fn task(self, id: &str) -> Option<Task> {
        self.all_tasks().into_iter().find(|task| task.id == id)
    }

    /// The one cluster that a request is about, if there is one.
    pub fn subject(self, body: &Value) -> Option<View<'a>> {
        self.cluster(&self.subject_id(body)?).ok()
    }

    /// Also knows a cluster that has been deleted.
    pub fn subject_id(self, body: &Value) -> Option<String> {
        let only = |key| match body["Filter"][key].as_array()?.as_slice() {
            [id] => id.as_str(),
            _ => None,
        };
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
