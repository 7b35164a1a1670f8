//! Classifies the error responses of EKS, SSM and STS.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    domain::{Fault, VendorError, VendorMessage},
    vendors::transport::{Effect, Reply},
};

/// Whether the credentials are valid but lack an IAM permission.
pub fn is_denial(error: &VendorError) -> bool {
    error.code().is_some_and(|code| code.starts_with("AccessDenied"))
}

pub fn of_api(reply: &Reply, effect: Effect) -> VendorError {
    let body: Value = reply.parse().unwrap_or_default();
    let text =
        |names: [&str; 2]| names.iter().find_map(|name| body[name].as_str()).map(str::to_owned);
    let Some(code) = reply.header("x-amzn-errortype").or_else(|| text(["code", "__type"])) else {
        return reply.unexplained();
    };
    // The code comes as `Code:namespace` in the header, and as `namespace#Code` in a body.
    let code = code.split(':').next().and_then(|it| it.rsplit('#').next()).unwrap_or_default();
    explained(reply, effect, code.to_owned(), text(["message", "Message"]))
}

pub fn of_sts(reply: &Reply, effect: Effect) -> VendorError {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Envelope {
        error: Error,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Error {
        code: String,
        message: Option<String>,
    }

    let Ok(Envelope { error }) = reply.parse_xml() else {
        return reply.unexplained();
    };
    let mut error = explained(reply, effect, error.code, error.message);
    if matches!(error.fault, Fault::Refused | Fault::NotFound | Fault::Credentials) {
        (error.fault, error.message) =
            (Fault::Credentials, "AWS does not let the account assume its role".into());
    }
    error
}

fn explained(reply: &Reply, effect: Effect, code: String, message: Option<String>) -> VendorError {
    let fault = match code.trim_end_matches("Exception") {
        "ResourceInUse" => Fault::Busy,
        "Throttling" | "TooManyRequests" | "RequestLimitExceeded" => Fault::Throttled,
        "ExpiredToken"
        | "UnrecognizedClient"
        | "InvalidSignature"
        | "InvalidClientTokenId"
        | "SignatureDoesNotMatch"
        | "IncompleteSignature" => Fault::Credentials,
        _ => reply.usual_fault(effect),
    };
    let message = message.unwrap_or_else(|| code.clone());
    let request_id = reply.header("x-amzn-requestid");
    reply.error(fault, VendorMessage { request_id, ..VendorMessage::new(Some(code), message) })
}
