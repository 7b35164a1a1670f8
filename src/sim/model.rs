//! What really runs, whatever a vendor's API shows of it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::kubernetes::Kubernetes;
use super::switches::Switches;
use super::version::Version;

#[derive(Debug, Clone)]
pub struct Cluster {
    pub name: String,
    pub vendor: &'static str,
    pub id: String,
    pub location: String,
    pub created_at: DateTime<Utc>,
    /// What the control plane runs.
    pub version: Version,
    /// Lags `version` while an upgrade of the whole cluster is unfinished.
    pub settled_version: Version,
    /// An upgrade of the whole cluster stopped half way, and none has finished since.
    pub half_done: bool,
    pub offered: Vec<Version>,
    pub pools: Vec<Pool>,
    /// The installed version of each add-on that the vendor manages, by name.
    pub addons: BTreeMap<String, String>,
    /// Shown in place of the status that the vendor would work out.
    pub forced_status: Option<String>,
    pub switches: Switches,
    /// Only a cluster that was asked to has an API server.
    pub kubernetes: Option<Kubernetes>,
    /// Rises with every finished change; etags derive from it.
    pub revision: u64,
}

impl Cluster {
    pub fn pool(&self, name: &str) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.name == name)
    }

    pub fn pool_mut(&mut self, name: &str) -> Option<&mut Pool> {
        self.pools.iter_mut().find(|pool| pool.name == name)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.pools.iter().flat_map(|pool| &pool.nodes)
    }

    pub fn node_count(&self) -> usize {
        self.nodes().count()
    }
}

/// What a node is made from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Template {
    pub version: Version,
    pub image_type: Option<String>,
    /// Which build of that image.
    pub image_release: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Pool {
    pub name: String,
    pub id: Uuid,
    /// The last template that every node reached.
    pub settled: Template,
    /// Where a failed or cancelled upgrade was heading.
    pub abandoned: Option<Template>,
    pub nodes: Vec<Node>,
    pub forced_status: Option<String>,
    pub revision: u64,
}

impl Pool {
    pub fn empty(name: String, template: Template) -> Pool {
        Pool {
            name,
            id: Uuid::new_v4(),
            settled: template,
            abandoned: None,
            nodes: Vec::new(),
            forced_status: None,
            revision: 0,
        }
    }

    pub fn resize(&mut self, size: usize) {
        self.nodes.resize_with(size, || Node {
            id: Uuid::new_v4(),
            created_at: Utc::now(),
            template: self.settled.clone(),
            replaced_by: None,
        });
    }

    /// What the oldest node runs.
    pub fn oldest(&self) -> &Template {
        // The last of equals, since nodes are replaced from the front.
        let templates = self.nodes.iter().rev().map(|node| &node.template);
        templates.min_by_key(|template| &template.version).unwrap_or(&self.settled)
    }

    pub fn newest_version(&self) -> &Version {
        let versions = self.nodes.iter().map(|node| &node.template.version);
        versions.max().unwrap_or(&self.settled.version)
    }
}

impl Node {
    /// As Kubernetes knows it.
    pub fn name_in(&self, pool: &Pool) -> String {
        format!("{}-{:08x}", pool.name, self.id.as_u128() as u32)
    }
}

#[derive(Debug, Clone)]
pub struct Node {
    pub id: Uuid,
    pub created_at: DateTime<Utc>,
    pub template: Template,
    /// The work that last replaced this node.
    pub replaced_by: Option<Uuid>,
}

/// One vendor's region or zone, in any letter case.
#[derive(PartialEq, Eq, Hash)]
pub struct Place(&'static str, String);

impl Place {
    pub fn new(vendor: &'static str, location: &str) -> Place {
        Place(vendor, location.to_ascii_lowercase())
    }
}
