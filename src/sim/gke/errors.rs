//! Google's error bodies.

use axum::http::StatusCode;
use serde_json::json;

use super::{operations::name_of, switches::BUSY_ERROR};
use crate::sim::{model::Cluster, vendor::Reply, work::Work};

const DOMAIN: &str = "container.googleapis.com";

fn error(http: StatusCode, status: &str, reason: &str, message: &str) -> Reply {
    let error = json!({
        "code": http.as_u16(),
        "status": status,
        "message": message,
        "errors": [{ "domain": "global", "reason": reason, "message": message }],
    });
    Reply::json(http, json!({ "error": error }))
}

fn with_status(http: StatusCode, message: &str) -> Reply {
    let (status, reason) = match http.as_u16() {
        400 => ("INVALID_ARGUMENT", "badRequest"),
        401 => ("UNAUTHENTICATED", "authError"),
        403 => ("PERMISSION_DENIED", "forbidden"),
        404 => ("NOT_FOUND", "notFound"),
        409 => ("ABORTED", "aborted"),
        429 => ("RESOURCE_EXHAUSTED", "rateLimitExceeded"),
        500 => ("INTERNAL", "backendError"),
        502 | 503 => ("UNAVAILABLE", "backendError"),
        504 => ("DEADLINE_EXCEEDED", "backendError"),
        _ => ("UNKNOWN", "unknown"),
    };
    error(http, status, reason, message)
}

pub fn usual(http: StatusCode) -> Reply {
    let message = match http.as_u16() {
        400 => "Request contains an invalid argument.",
        401 => "Request had invalid authentication credentials.",
        403 => "The caller does not have permission.",
        404 => "Requested entity was not found.",
        409 => "The etag does not match the current state of the resource.",
        429 => "Quota exceeded for requests per minute to container.googleapis.com.",
        500 => "Internal error encountered.",
        503 => "The service is currently unavailable.",
        _ => http.canonical_reason().unwrap_or("Unknown error."),
    };
    with_status(http, message)
}

pub fn invalid(message: impl AsRef<str>) -> Reply {
    with_status(StatusCode::BAD_REQUEST, message.as_ref())
}

pub fn precondition(message: impl AsRef<str>) -> Reply {
    let (status, reason) = ("FAILED_PRECONDITION", "failedPrecondition");
    error(StatusCode::BAD_REQUEST, status, reason, message.as_ref())
}

pub fn denied(message: impl AsRef<str>) -> Reply {
    with_status(StatusCode::FORBIDDEN, message.as_ref())
}

pub fn not_found(what: impl AsRef<str>) -> Reply {
    let message = format!("Not found: {}.", what.as_ref());
    with_status(StatusCode::NOT_FOUND, &message)
}

pub fn quota_spent(style: &str) -> Reply {
    let throttled = usual(StatusCode::TOO_MANY_REQUESTS);
    match style {
        "403" => denied(format!("Quota exceeded for requests per minute to {DOMAIN}.")),
        "429" => throttled,
        _ => throttled.retry_after(Some(1)),
    }
}

pub fn busy(cluster: &Cluster, work: &Work) -> Reply {
    let operation = name_of(work);
    if cluster.switches.is(&BUSY_ERROR, "old_wording") {
        return precondition(format!(
            "Operation {operation} is currently upgrading cluster {}. \
             Please wait and try again once it is done.",
            cluster.name
        ));
    }
    let mut reply = precondition(format!("Cluster is running incompatible operation {operation}."));
    if let Some(body) = &mut reply.body
        && cluster.switches.is(&BUSY_ERROR, "error_info")
    {
        body["error"]["details"] = json!([{
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": "CLUSTER_ALREADY_HAS_OPERATION",
            "domain": DOMAIN,
        }]);
    }
    reply
}

pub fn oauth(http: StatusCode, error: &str, description: &str) -> Reply {
    let body = json!({ "error": error, "error_description": description });
    Reply::json(http, body)
}

pub fn usual_oauth(http: StatusCode) -> Reply {
    match http.as_u16() {
        400 => oauth(http, "invalid_grant", "Invalid JWT Signature."),
        401 => oauth(http, "invalid_client", "The OAuth client was not found."),
        403 => oauth(http, "access_denied", "The account is restricted."),
        _ => oauth(http, "internal_failure", "Try again later."),
    }
}
