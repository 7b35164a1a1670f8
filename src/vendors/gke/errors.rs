//! What GKE's errors mean.

use reqwest::StatusCode;

use super::wire;
use crate::{
    domain::{Fault, VendorError, VendorWords},
    vendors::transport::{Effect, Reply},
};

pub fn of_api(reply: &Reply, effect: Effect) -> VendorError {
    let Ok(wire::ErrorEnvelope { error }) = reply.parse() else {
        return reply.unexplained();
    };
    let says = |fragment: &str| error.message.to_ascii_lowercase().contains(fragment);
    // The reason is missing from some answers, and the wording has changed over the years.
    let is_busy = says("running incompatible operation")
        || says("please wait and try again once it is done")
        || (error.details.iter())
            .any(|it| it.reason.as_deref() == Some("CLUSTER_ALREADY_HAS_OPERATION"));
    let fault = match reply.status {
        StatusCode::BAD_REQUEST if is_busy => Fault::Busy,
        // A stale etag.
        StatusCode::CONFLICT if error.status.as_deref().is_none_or(|it| it == "ABORTED") => {
            Fault::Busy
        }
        StatusCode::TOO_MANY_REQUESTS => Fault::Throttled,
        StatusCode::FORBIDDEN if says("quota exceeded") => Fault::Throttled,
        StatusCode::FORBIDDEN if effect == Effect::Read => Fault::Credentials,
        StatusCode::UNAUTHORIZED => Fault::Credentials,
        StatusCode::NOT_FOUND => Fault::NotFound,
        // Timed out and cancelled: the work may have begun all the same.
        status if matches!(status.as_u16(), 408 | 499) => Fault::Unanswered,
        status if status.is_client_error() => Fault::Refused,
        _ => Fault::Unanswered,
    };
    let words = VendorWords {
        request_id: error.details.into_iter().find_map(|detail| detail.request_id),
        message: error.message,
        code: error.status,
        http_status: None,
    };
    reply.error(fault, words)
}

pub fn of_token_exchange(reply: &Reply) -> VendorError {
    let is_refusal = matches!(reply.status.as_u16(), 400 | 401 | 403);
    match reply.parse() {
        Ok(wire::OAuthError { error, error_description }) if is_refusal => {
            let words = VendorWords {
                message: error_description.unwrap_or_else(|| error.clone()),
                code: Some(error),
                ..VendorWords::default()
            };
            reply.error(Fault::Credentials, words)
        }
        _ => reply.unexplained(),
    }
}
