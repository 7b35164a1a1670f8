//! DigitalOcean's error bodies, which have a code in `id` and a message.

use axum::http::StatusCode;
use serde_json::json;
use uuid::Uuid;

use super::switches::{BUSY_CALL, MISSING_SCOPE_STATUS};
use crate::sim::{model::Cluster, switches::Switch, vendor::Reply};

pub fn error(status: StatusCode, message: &str) -> Reply {
    let id = match status.as_u16() {
        500.. => "server_error".to_owned(),
        _ => status.canonical_reason().unwrap_or("error").to_lowercase().replace(' ', "_"),
    };
    Reply::json(status, json!({ "id": id, "message": message, "request_id": Uuid::new_v4() }))
}

pub fn usual(status: StatusCode) -> Reply {
    let message = match status.as_u16() {
        401 => "Unable to authenticate you.",
        403 => "The token lacks a scope that this call needs.",
        404 => "No such resource exists.",
        422 => "invalid upgrade path",
        429 => "API rate limit exceeded.",
        _ => status.canonical_reason().unwrap_or("Unknown error."),
    };
    error(status, message)
}

pub fn no_cluster() -> Reply {
    error(StatusCode::NOT_FOUND, "cluster not found")
}

pub fn invalid_upgrade_path() -> Reply {
    usual(StatusCode::UNPROCESSABLE_ENTITY)
}

pub fn bad_parameter(name: &str) -> Reply {
    error(StatusCode::BAD_REQUEST, &format!("the value of {name} is not valid"))
}

pub fn missing_scope(cluster: &Cluster) -> Reply {
    usual(status_from(cluster, &MISSING_SCOPE_STATUS))
}

/// DigitalOcean's real message is not known, so no client should depend on this one.
pub fn busy(cluster: &Cluster) -> Reply {
    match status_from(cluster, &BUSY_CALL) {
        StatusCode::ACCEPTED => Reply::empty(StatusCode::ACCEPTED),
        status => error(status, "the cluster cannot be upgraded in its present state"),
    }
}

pub fn not_simulated() -> Reply {
    error(StatusCode::FORBIDDEN, "The simulator carries out upgrades only.")
}

fn status_from(cluster: &Cluster, switch: &Switch) -> StatusCode {
    let status = cluster.switches.get(switch).parse();
    status.expect("the values of a status switch are HTTP statuses")
}
