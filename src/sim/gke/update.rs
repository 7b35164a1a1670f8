//! Parses the three calls that request a version or an image type into one `Update`.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{errors, view::View};
use crate::sim::{
    client_rules::{Violation, forbidden_fields},
    input,
    vendor::Reply,
};

#[derive(Debug, Clone, Copy)]
pub enum Form<'a> {
    PutCluster,
    UpdateMaster,
    PutPool(&'a str),
}

/// What an update asks for, before aliases are resolved. As in every Google API, an empty string is
/// the same as an absent field.
#[derive(Debug)]
pub enum UpdateTarget {
    ControlPlane { version: String },
    Pool { pool: String, version: String, image_type: String },
}

#[derive(Debug)]
pub struct Update {
    pub target: UpdateTarget,
    pub has_stale_etag: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterUpdate {
    desired_master_version: String,
    desired_node_pool_id: String,
    desired_node_version: String,
    desired_image_type: String,
    etag: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MasterUpdate {
    master_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PoolUpdate {
    node_version: String,
    image_type: String,
    etag: String,
}

const CLUSTER_UPDATE_FIELDS: &[&str] = &[
    "desiredMasterVersion",
    "desiredNodePoolId",
    "desiredNodeVersion",
    "desiredImageType",
    "etag",
];

impl Form<'_> {
    pub fn forbidden_fields(self, body: &Value) -> Vec<Violation> {
        match self {
            Form::PutCluster => {
                let mut found = forbidden_fields(body, &["name", "update"]);
                found.extend(forbidden_fields(&body["update"], CLUSTER_UPDATE_FIELDS));
                found
            }
            Form::UpdateMaster => forbidden_fields(body, &["name", "masterVersion"]),
            Form::PutPool(_) => {
                forbidden_fields(body, &["name", "nodeVersion", "imageType", "etag"])
            }
        }
    }

    pub fn read(self, view: View, body: &Value) -> Result<Update, Reply> {
        match self {
            Form::PutCluster => {
                let update: ClusterUpdate = parse(&body["update"])?;
                Ok(Update {
                    has_stale_etag: is_stale(&update.etag, view.etag()),
                    target: cluster_update_target(view, update)?,
                })
            }
            Form::UpdateMaster => {
                let version = parse::<MasterUpdate>(body)?.master_version;
                Ok(Update { has_stale_etag: false, target: UpdateTarget::ControlPlane { version } })
            }
            Form::PutPool(name) => {
                let update: PoolUpdate = parse(body)?;
                Ok(Update {
                    has_stale_etag: is_stale(&update.etag, view.pool_etag(view.pool(name)?)),
                    target: UpdateTarget::Pool {
                        pool: name.to_owned(),
                        version: update.node_version,
                        image_type: update.image_type,
                    },
                })
            }
        }
    }
}

fn parse<T: DeserializeOwned>(body: &Value) -> Result<T, Reply> {
    input::parse(body.clone())
        .map_err(|why| errors::invalid(format!("Invalid JSON payload received. {why}")))
}

fn is_stale(sent: &str, current: String) -> bool {
    !sent.is_empty() && sent != current
}

fn cluster_update_target(view: View, update: ClusterUpdate) -> Result<UpdateTarget, Reply> {
    let for_master = !update.desired_master_version.is_empty();
    let for_pool = !update.desired_node_version.is_empty() || !update.desired_image_type.is_empty();
    match (for_master, for_pool) {
        (false, false) => Err(errors::invalid("Must specify a field to update.")),
        (true, true) => Err(errors::invalid("Only one update can be applied at a time.")),
        (true, false) => Ok(UpdateTarget::ControlPlane { version: update.desired_master_version }),
        (false, true) => Ok(UpdateTarget::Pool {
            pool: named_or_only_pool(view, update.desired_node_pool_id)?,
            version: update.desired_node_version,
            image_type: update.desired_image_type,
        }),
    }
}

fn named_or_only_pool(view: View, named: String) -> Result<String, Reply> {
    match view.pools()? {
        _ if !named.is_empty() => Ok(named),
        [only] => Ok(only.name.clone()),
        _ => Err(errors::invalid("Node_pool_id must be specified.")),
    }
}
