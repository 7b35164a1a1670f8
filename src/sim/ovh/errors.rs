//! OVH's error bodies: one shape with an `errorCode`, one with a `class`, and OAuth2's.

use axum::http::StatusCode;
use serde_json::json;
use uuid::Uuid;

use super::{NAME, auth::Caller, setup::Permission, switches::NOT_FOUND_BODY};
use crate::sim::{fleet::Fleet, vendor::Reply};

const NOT_GRANTED: &str = "User not granted for this request";
const EXPIRED: &str = "This service is expired";

pub fn coded(status: StatusCode, code: &str, message: &str) -> Reply {
    let body = json!({ "errorCode": code, "httpCode": status.to_string(), "message": message });
    Reply::json(status, body)
}

pub fn classed(status: StatusCode, message: &str) -> Reply {
    let side = if status.is_server_error() { "Server" } else { "Client" };
    let name = status.canonical_reason().unwrap_or("Error").replace(' ', "");
    Reply::json(status, json!({ "class": format!("{side}::{name}"), "message": message }))
}

pub fn usual(status: StatusCode) -> Reply {
    let message = match status.as_u16() {
        401 => "You must login first",
        403 => NOT_GRANTED,
        404 => "This service does not exist",
        409 => "Another operation is in progress on this cluster",
        460 => EXPIRED,
        _ => status.canonical_reason().unwrap_or("Unknown error"),
    };
    classed(status, message)
}

pub fn not_found(fleet: &Fleet, message: &str) -> Reply {
    match fleet.account_switch(NAME, &NOT_FOUND_BODY) {
        "with_class" => classed(StatusCode::NOT_FOUND, message),
        _ => Reply::json(StatusCode::NOT_FOUND, json!({ "message": message })),
    }
}

pub fn expired_service() -> Reply {
    let status = StatusCode::from_u16(460).expect("460 is in the range of HTTP statuses");
    Reply::json(status, json!({ "message": EXPIRED }))
}

pub fn not_simulated() -> Reply {
    classed(StatusCode::FORBIDDEN, "The simulator carries out upgrades only")
}

pub fn denied(caller: Caller, permission: Permission) -> Reply {
    let status = StatusCode::FORBIDDEN;
    match caller {
        Caller::Application => coded(status, "NOT_GRANTED_CALL", "This call has not been granted"),
        Caller::ServiceAccount => {
            let action = format!("publicCloudProject:apiovh:{permission}");
            let body = json!({
                "class": "Client::Forbidden",
                "message": NOT_GRANTED,
                "details": { "unauthorizedActionsByIAM": action },
            });
            Reply::json(status, body)
        }
    }
}

pub fn blocked_by_policy(cluster_id: &str) -> Reply {
    let message = format!(
        "409: Update aborted for service {cluster_id} because of policy NEVER_UPDATE \
         (request ID: {})",
        Uuid::new_v4()
    );
    classed(StatusCode::CONFLICT, &message)
}

pub fn oauth(status: StatusCode, error: &str, description: &str) -> Reply {
    Reply::json(status, json!({ "error": error, "error_description": description }))
}

pub fn invalid_client(status: StatusCode) -> Reply {
    oauth(status, "invalid_client", "Client authentication failed")
}

pub fn usual_oauth(status: StatusCode) -> Reply {
    match status.as_u16() {
        400 | 401 | 403 => invalid_client(status),
        _ => oauth(status, "temporarily_unavailable", "Try again later"),
    }
}
