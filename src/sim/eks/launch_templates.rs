//! The EC2 launch template behind a node group.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{
    errors::Error,
    images::{Family, custom_ami},
    setup::LaunchTemplate,
    sigv4::sha256,
    updates::group_param,
    view::View,
};
use crate::sim::model::{Pool, Template};

pub const VERSION_PARAM: &str = "LaunchTemplateVersion";

/// How a request names a template.
#[derive(Deserialize)]
pub struct Specification {
    id: Option<String>,
    name: Option<String>,
    pub version: Option<String>,
}

pub struct Launch<'a> {
    pub id: String,
    pub name: String,
    view: View<'a>,
    pool: &'a Pool,
    template: LaunchTemplate,
}

impl<'a> Launch<'a> {
    /// The node group's launch template. A custom AMI requires one, so such a group gets a default
    /// template if the control API gave it none.
    pub fn of(view: View<'a>, pool: &'a Pool) -> Option<Launch<'a>> {
        let implied = LaunchTemplate { version: 1, kubelets: BTreeMap::new() };
        let implied = (Family::of(&pool.settled) == Family::Custom).then_some(implied);
        let template = view.setup.launch_templates.get(&pool.name).cloned().or(implied)?;
        let name = format!("{}-{}", view.cluster.name, pool.name);
        let id = format!("lt-{:.17}", sha256(name.as_bytes()));
        Some(Launch { id, name, view, pool, template })
    }

    /// The launch template version that `nodes` were launched from.
    pub fn version_of(&self, nodes: &Template) -> u32 {
        let sent = group_param(self.view, self.pool, nodes, VERSION_PARAM);
        sent.and_then(|version| version.parse().ok()).unwrap_or(self.template.version)
    }

    pub fn version_in(&self, asked: &Specification) -> Result<u32, Error> {
        let is_this_one = match (&asked.id, &asked.name) {
            (Some(id), None) => *id == self.id,
            (None, Some(name)) => *name == self.name,
            _ => {
                return Err(Error::invalid("Specify either the launch template's id or its name."));
            }
        };
        if !is_this_one {
            return Err(Error::invalid("The launch template of a node group cannot be changed."));
        }
        let LaunchTemplate { version: default, kubelets } = &self.template;
        let version = asked.version.as_ref().map_or(Some(*default), |text| text.parse().ok());
        version
            .filter(|version| version == default || kubelets.contains_key(version))
            .ok_or_else(|| Error::invalid("The launch template version does not exist."))
    }

    /// The Kubernetes version and custom AMI of nodes that are launched from a template `version`.
    pub fn nodes_from(&self, version: u32) -> Template {
        let settled = self.pool.settled.clone();
        if version == self.version_of(&settled) {
            return settled;
        }
        Template {
            version: self.template.kubelets.get(&version).cloned().unwrap_or(settled.version),
            image_type: settled.image_type,
            image_release: Some(custom_ami(version)),
        }
    }
}
