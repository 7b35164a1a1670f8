//! Azure's three error bodies: ARM's, the flat one of AKS itself, and Entra's.

use axum::http::StatusCode;
use serde_json::json;

use super::switches::{BUSY_ERROR, ERROR_CODES, ERROR_ENVELOPE};
use crate::sim::{model::Cluster, vendor::Reply};

pub fn arm(status: StatusCode, code: &str, message: &str) -> Reply {
    Reply::json(status, json!({ "error": { "code": code, "message": message } }))
}

pub fn aks(cluster: &Cluster, status: StatusCode, code: &str, subcode: &str, why: &str) -> Reply {
    let error = json!({ "code": code, "message": why, "details": null, "subcode": subcode });
    let is_flat = cluster.switches.is(&ERROR_ENVELOPE, "flat");
    Reply::json(status, if is_flat { error } else { json!({ "error": error }) })
}

pub fn invalid(cluster: &Cluster, code: &str, why: impl AsRef<str>) -> Reply {
    aks(cluster, StatusCode::BAD_REQUEST, code, "", why.as_ref())
}

/// Picks one of two plausible error codes, by the `error_codes` switch, where Azure does not
/// document the code.
pub fn unconfirmed<'a>(cluster: &Cluster, misleading: &'a str, plain: &'a str) -> &'a str {
    if cluster.switches.is(&ERROR_CODES, "misleading") { misleading } else { plain }
}

pub fn not_allowed(cluster: &Cluster, why: &str) -> Reply {
    aks(cluster, StatusCode::CONFLICT, "OperationNotAllowed", "", why)
}

pub fn busy(cluster: &Cluster, operation: &str) -> Reply {
    match cluster.switches.get(&BUSY_ERROR) {
        "hyphenated" => not_allowed(cluster, &format!("There is an in-progress {operation}.")),
        "spaced" => not_allowed(cluster, "Not allowed while another operation is in progress."),
        _ => {
            let (subcode, why) = ("PutManagedClusterAndComponents", "Another write came first.");
            aks(cluster, StatusCode::CONFLICT, "EtagMismatch", subcode, why)
        }
    }
}

pub fn stale(cluster: &Cluster) -> Reply {
    let code = unconfirmed(cluster, "EtagMismatch", "PreconditionFailed");
    aks(cluster, StatusCode::PRECONDITION_FAILED, code, "", "The resource has another eTag.")
}

pub fn not_an_upgrade() -> Reply {
    arm(StatusCode::FORBIDDEN, "AuthorizationFailed", "The simulator carries out upgrades only.")
}

pub fn usual(status: StatusCode) -> Reply {
    let (code, message) = match status.as_u16() {
        400 => ("BadRequest", "The request is not valid."),
        401 => ("InvalidAuthenticationToken", "The access token is invalid."),
        403 => ("AuthorizationFailed", "The client may not perform this action on this scope."),
        404 => ("ResourceNotFound", "The resource was not found."),
        409 => ("OperationNotAllowed", "Not allowed while another operation is in progress."),
        412 => ("PreconditionFailed", "The precondition in the request does not hold."),
        429 => ("Throttled", "The request limit has been exceeded."),
        502 => ("BadGateway", "The resource provider gave no valid answer."),
        503 => ("ServiceUnavailable", "The service is unavailable."),
        504 => ("GatewayTimeout", "The resource provider did not answer in time."),
        _ => ("InternalServerError", "The request could not be processed."),
    };
    arm(status, code, message)
}

pub fn oauth(status: StatusCode, error: &str, number: u32, why: &str) -> Reply {
    let description = format!("AADSTS{number}: {why}");
    let body = json!({ "error": error, "error_description": description, "error_codes": [number] });
    Reply::json(status, body)
}

pub fn usual_oauth(status: StatusCode) -> Reply {
    match status.as_u16() {
        400 | 401 => oauth(status, "invalid_client", 7000215, "Invalid client secret provided."),
        403 => oauth(status, "access_denied", 53003, "A policy blocks access."),
        _ => oauth(status, "temporarily_unavailable", 90033, "A transient error occurred."),
    }
}
