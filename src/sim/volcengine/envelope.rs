//! The envelope around every answer, and the errors that it carries.

use axum::http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{action::Service, auth::region_of};
use crate::sim::{
    input,
    vendor::{Call, Reply},
};

/// A VKE error. The simulator makes up the messages, so no client should depend on them.
#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    code: String,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Refusal {
        Refusal { status, code: code.to_owned(), message: message.into() }
    }

    pub fn bad_request(code: &str, message: impl Into<String>) -> Refusal {
        Refusal::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn invalid(message: impl Into<String>) -> Refusal {
        Refusal::bad_request("InvalidParameter", message)
    }

    pub fn denied(because_of: &str, message: impl Into<String>) -> Refusal {
        Refusal::bad_request(&format!("OperationDenied.{because_of}"), message)
    }

    pub fn version_rule(message: String) -> Refusal {
        Refusal::denied("KubernetesVersion", message)
    }

    pub fn runtime_rule(message: &str) -> Refusal {
        Refusal::bad_request("KubernetesVersionMismatch.RuntimeVersion", message)
    }

    pub fn access_denied(message: &str) -> Refusal {
        Refusal::new(StatusCode::FORBIDDEN, "AccessDenied", message)
    }

    pub fn unknown_action() -> Refusal {
        Refusal::usual(StatusCode::NOT_FOUND)
    }

    pub fn usual(status: StatusCode) -> Refusal {
        let (code, message) = match status.as_u16() {
            400 => ("InvalidParameter", "A parameter is invalid."),
            401 => ("InvalidAccessKey", "The access key is unknown."),
            403 => ("AccessDenied", "The caller may not perform this action."),
            404 => ("InvalidActionOrVersion", "This version of the API has no such action."),
            429 => ("FlowLimitExceeded", "Too many requests."),
            502 => ("InternalServiceError", "The service failed to answer."),
            503 => ("ServiceUnavailableTemp", "The service is unavailable for now."),
            504 => ("InternalServiceTimeout", "The service took too long."),
            _ => ("InternalError", "An internal error occurred."),
        };
        Refusal::new(status, code, message)
    }

    pub fn into_reply(self, call: Option<&Call>) -> Reply {
        let mut metadata = metadata(call);
        metadata["Error"] = json!({ "Code": self.code, "Message": self.message });
        Reply::json(self.status, json!({ "ResponseMetadata": metadata }))
    }
}

pub fn success(call: &Call, result: Value) -> Reply {
    Reply::ok(json!({ "ResponseMetadata": metadata(Some(call)), "Result": result }))
}

pub fn parse<T: DeserializeOwned>(body: &Value) -> Result<T, Refusal> {
    input::parse(body.clone()).map_err(Refusal::invalid)
}

fn metadata(call: Option<&Call>) -> Value {
    let query = |name| call.and_then(|call| call.query(name)).unwrap_or_default();
    json!({
        "RequestId": Uuid::new_v4().simple().to_string(),
        "Action": query("Action"),
        "Version": query("Version"),
        "Service": call.and_then(Service::of).map_or("", Service::name),
        "Region": call.map_or("", region_of),
    })
}
