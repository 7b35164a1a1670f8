//! Builds the update of a control plane or a pool. The memo holds what is needed to send the write
//! and to find its operation afterwards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::endpoints::{UPDATE_CLUSTER, UPDATE_POOL};
use crate::{
    domain::{Intent, Step},
    vendors::transport::Endpoint,
};

#[derive(Serialize, Deserialize)]
pub struct Memo {
    pub etag: Option<String>,
    pub pool_etags: BTreeMap<String, Option<String>>,
    /// The cluster's operations before the write, so that `recover` can recognise a new one.
    pub operations: Vec<String>,
    /// Whether it is certain that no operation ended between the survey's two reads.
    #[serde(default)]
    pub is_settled: bool,
}

pub fn request(intent: &Intent, memo: &Memo) -> Option<(&'static Endpoint, Value)> {
    let step = &intent.step;
    let present = |fields: &[(&str, Option<&str>)]| -> Value {
        fields.iter().filter_map(|(name, value)| Some((*name, (*value)?))).collect()
    };
    // A change of image also sends the pool's current version, because without it GKE may move the
    // pool to the control plane's.
    let version = match step {
        Step::ControlPlane { to, .. } | Step::NodePool { to, .. } => to.as_ref()?,
        Step::NodeImage { .. } => step.resource().version_in(&intent.before)?,
        Step::Cluster { .. } | Step::Addon { .. } => return None,
    };
    let version = version.to_string();
    Some(match step.pool() {
        None => {
            let update = present(&[
                ("desiredMasterVersion", Some(&version)),
                ("etag", memo.etag.as_deref()),
            ]);
            (&UPDATE_CLUSTER, json!({"update": update}))
        }
        Some(pool) => {
            let image = step.image().and_then(|change| change.to.name());
            let etag = memo.pool_etags.get(pool)?.as_deref();
            (
                &UPDATE_POOL,
                present(&[("nodeVersion", Some(&version)), ("imageType", image), ("etag", etag)]),
            )
        }
    })
}
