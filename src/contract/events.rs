use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::as_text;
use crate::domain::{self, Actor};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(example = json!({
    "id": "evt_000000000042", "type": "step.succeeded", "at": "2026-11-02T08:11:30Z",
    "actor": {"kind": "system", "name": "kratchet"}, "cluster": "shop",
    "upgrade": "upg_0199c82cc0007c3ab1f04c5d6e7f8a90", "rollout": null,
    "message": "Step succeeded: control plane to 1.34.2-gke.700",
    "data": {"step": 0, "operation": "operation-1793606400000-1f0c", "evidence": "vendor_reported"}
}))]
pub struct Event {
    /// The id is also a cursor. Send the last id that you received to get every event after it.
    pub id: String,
    /// The event type, such as `upgrade.created` or `step.failed`. Later releases may add types.
    pub r#type: String,
    pub at: DateTime<Utc>,
    pub actor: Actor,
    pub cluster: Option<String>,
    pub upgrade: Option<String>,
    pub rollout: Option<String>,
    pub message: String,
    /// Details of the event. The fields depend on `type`.
    #[schema(value_type = Object)]
    pub data: serde_json::Value,
}

impl From<domain::Event> for Event {
    fn from(event: domain::Event) -> Self {
        Self {
            id: event.id.to_string(),
            r#type: event.kind,
            at: event.at,
            actor: event.actor,
            cluster: as_text(event.cluster.as_ref()),
            upgrade: as_text(event.upgrade.as_ref()),
            rollout: as_text(event.rollout.as_ref()),
            message: event.message,
            data: event.data,
        }
    }
}
