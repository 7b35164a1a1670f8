//! Scaleway's error bodies. Each has a `type` and a message, and further fields that depend on the
//! type.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::switches::INVALID_VERSION_STATUS;
use crate::sim::{model::Cluster, vendor::Reply};

fn error(status: StatusCode, kind: &str, message: &str, mut fields: Value) -> Reply {
    fields["type"] = kind.into();
    fields["message"] = message.into();
    Reply::json(status, fields)
}

pub fn usual(status: StatusCode) -> Reply {
    match status.as_u16() {
        400 => invalid_argument("version", "the version cannot be used"),
        401 => {
            let fields = json!({ "method": "api_key", "reason": "not_found" });
            error(status, "denied_authentication", "authentication is denied", fields)
        }
        403 => denied("read", "cluster"),
        404 => not_found("cluster", ""),
        409 => transient_state("cluster", "", "updating"),
        412 => failed_precondition("the cluster does not allow this"),
        429 => Reply::empty(status).header("x-envoy-ratelimited", "true"),
        _ => untyped(status, status.canonical_reason().unwrap_or("Unknown error")),
    }
}

pub fn invalid_argument(name: &str, help: &str) -> Reply {
    let detail = json!({ "argument_name": name, "reason": "constraint", "help_message": help });
    let fields = json!({ "details": [detail] });
    error(StatusCode::BAD_REQUEST, "invalid_arguments", "invalid argument(s)", fields)
}

fn failed_precondition(help: &str) -> Reply {
    let fields = json!({ "precondition": "unknown_precondition", "help_message": help });
    error(StatusCode::PRECONDITION_FAILED, "precondition_failed", "precondition failed", fields)
}

pub fn invalid_version(cluster: &Cluster, help: &str) -> Reply {
    match cluster.switches.get(&INVALID_VERSION_STATUS) {
        "400" => invalid_argument("version", help),
        _ => failed_precondition(help),
    }
}

pub fn denied(action: &str, resource: &str) -> Reply {
    let fields = json!({ "details": [{ "action": action, "resource": resource }] });
    error(StatusCode::FORBIDDEN, "permissions_denied", "insufficient permissions", fields)
}

pub fn locked(resource: &str, id: &str) -> Reply {
    let fields = json!({ "resource": resource, "resource_id": id });
    error(StatusCode::FORBIDDEN, "locked", "resource is locked", fields)
}

pub fn not_found(resource: &str, id: &str) -> Reply {
    let fields = json!({ "resource": resource, "resource_id": id });
    error(StatusCode::NOT_FOUND, "not_found", "resource is not found", fields)
}

pub fn transient_state(resource: &str, id: &str, state: &str) -> Reply {
    let fields = json!({ "resource": resource, "resource_id": id, "current_state": state });
    error(StatusCode::CONFLICT, "transient_state", "resource is in a transient state", fields)
}

pub fn unknown_path() -> Reply {
    untyped(StatusCode::NOT_FOUND, "Not Found")
}

pub fn not_simulated() -> Reply {
    untyped(StatusCode::FORBIDDEN, "The simulator does not carry out this call.")
}

fn untyped(status: StatusCode, message: &str) -> Reply {
    Reply::json(status, json!({ "message": message }))
}
