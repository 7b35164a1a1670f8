//! Classifies GKE's error responses.

use reqwest::StatusCode;

use super::wire;
use crate::{
    domain::{Fault, VendorError, VendorMessage},
    vendors::transport::{Effect, Reply},
};

pub fn of_api(reply: &Reply, effect: Effect) -> VendorError {
    let Ok(wire::ErrorEnvelope { error }) = reply.parse() else {
        return reply.unexplained();
    };
    let says = |fragment: &str| error.message.to_ascii_lowercase().contains(fragment);
    // Some responses lack the `reason`, and GKE's wording has changed over the years, so all three
    // signs of a busy cluster are checked.
    let is_busy = says("running incompatible operation")
        || says("please wait and try again once it is done")
        || (error.details.iter())
            .any(|it| it.reason.as_deref() == Some("CLUSTER_ALREADY_HAS_OPERATION"));
    let fault = match reply.status {
        StatusCode::BAD_REQUEST if is_busy => Fault::Busy,
        // GKE answers 409 ABORTED to a stale etag.
        StatusCode::CONFLICT if error.status.as_deref().is_none_or(|it| it == "ABORTED") => {
            Fault::Busy
        }
        StatusCode::FORBIDDEN if says("quota exceeded") => Fault::Throttled,
        _ => reply.usual_fault(effect),
    };
    let words = VendorMessage {
        request_id: error.details.into_iter().find_map(|detail| detail.request_id),
        message: error.message,
        code: error.status,
        http_status: None,
    };
    reply.error(fault, words)
}
