//! Vultr's error bodies, which have a message and no error code.

use axum::http::StatusCode;
use serde_json::json;

use super::{NAME, switches, switches::UNKNOWN_ID_STATUS};
use crate::sim::{fleet::Fleet, model::Cluster, vendor::Reply};

const UNKNOWN_ID: &str = "Invalid resource ID";

pub fn error(status: StatusCode, text: &str) -> Reply {
    Reply::json(status, json!({ "error": text, "status": status.as_u16() }))
}

pub fn usual(status: StatusCode) -> Reply {
    let text = match status.as_u16() {
        400 => "Bad request.",
        401 => "Invalid API token.",
        404 => UNKNOWN_ID,
        422 => "Validation error: invalid upgrade version",
        429 => "rate limit exceeded",
        500 => "Internal server error.",
        _ => status.canonical_reason().unwrap_or("Unknown error."),
    };
    error(status, text)
}

pub fn unknown_id(fleet: &Fleet) -> Reply {
    let status = status_named(fleet.account_switch(NAME, &UNKNOWN_ID_STATUS));
    error(status, UNKNOWN_ID)
}

pub fn invalid_version(cluster: &Cluster) -> Reply {
    let status = cluster.switches.get(&switches::INVALID_VERSION_STATUS);
    refused_upgrade(status, "invalid upgrade version")
}

pub fn failed_preflight(cluster: &Cluster, checks: &[String]) -> Reply {
    let numbered = checks.iter().zip(1..);
    let list: Vec<_> = numbered.map(|(check, n)| format!("{n}. {check}")).collect();
    let reason = format!(
        "Cannot upgrade vke cluster at this time: preflight checks failed ({} errors): {}",
        checks.len(),
        list.join(" ")
    );
    refused_upgrade(cluster.switches.get(&switches::PREFLIGHT_STATUS), &reason)
}

/// The response to an upgrade of a busy cluster. Vultr's real message is not known, so no client
/// should depend on this one.
pub fn busy(cluster: &Cluster) -> Reply {
    match cluster.switches.get(&switches::BUSY_CALL) {
        "202" => Reply::empty(StatusCode::ACCEPTED),
        status => refused_upgrade(status, "another operation is in progress"),
    }
}

fn refused_upgrade(status: &str, reason: &str) -> Reply {
    let status = status_named(status);
    let prefix = match status {
        StatusCode::INTERNAL_SERVER_ERROR => "VKE server error: Cluster upgrade failed",
        _ => "Validation error",
    };
    error(status, &format!("{prefix}: {reason}"))
}

fn status_named(switch_value: &str) -> StatusCode {
    let status = switch_value.parse();
    status.expect("the values of a status switch are HTTP statuses")
}
