//! The two updates, and what is noted beforehand to send and to find them.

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
    /// The cluster's operations before the write, so that a new one stands out.
    pub operations: Vec<String>,
    /// Whether no operation can have ended in the middle of the survey.
    #[serde(default)]
    pub is_settled: bool,
}

pub fn request(intent: &Intent, memo: &Memo) -> Option<(&'static Endpoint, Value)> {
    let step = &intent.step;
    let present = |fields: &[(&str, Option<&str>)]| -> Value {
        fields.iter().filter_map(|(name, value)| Some((*name, (*value)?))).collect()
    };
    // A change of image names the pool's own version: left out, it may mean the control plane's.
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
