//! AWS errors, in the response formats of EKS, SSM and STS.

use axum::http::StatusCode;
use serde_json::{Value, json};
use uuid::Uuid;

use super::route::{Route, Target};
use crate::sim::vendor::{CallKind, Reply};

#[derive(Debug)]
pub struct Error {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
}

impl Error {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Error {
        Error { status, code, message: message.into() }
    }

    pub fn bad_request(code: &'static str, message: impl Into<String>) -> Error {
        Error::new(StatusCode::BAD_REQUEST, code, message)
    }

    pub fn forbidden(code: &'static str, message: impl Into<String>) -> Error {
        Error::new(StatusCode::FORBIDDEN, code, message)
    }

    pub fn invalid(message: impl Into<String>) -> Error {
        Error::bad_request("InvalidParameterException", message)
    }

    pub fn in_use(message: impl Into<String>) -> Error {
        Error::new(StatusCode::CONFLICT, "ResourceInUseException", message)
    }

    pub fn not_found(kind: &str, name: &str) -> Error {
        let message = format!("No {kind} found for name: {name}.");
        Error::new(StatusCode::NOT_FOUND, "ResourceNotFoundException", message)
    }

    pub fn usual(kind: CallKind, status: StatusCode) -> Error {
        let code = match (kind, status.as_u16()) {
            (CallKind::Token, 400 | 429) => "Throttling",
            (CallKind::Token, 401 | 403) => "AccessDenied",
            (CallKind::Token, 503) => "ServiceUnavailable",
            (CallKind::Token, _) => "InternalFailure",
            (_, 400) => "InvalidParameterException",
            (_, 401) => "UnrecognizedClientException",
            (_, 403) => "AccessDeniedException",
            (_, 404) => "ResourceNotFoundException",
            (_, 409) => "ResourceInUseException",
            (CallKind::Read, 429) => "TooManyRequestsException",
            (CallKind::Write, 429) => "ThrottlingException",
            (_, 503) => "ServiceUnavailableException",
            (_, 500..) => "ServerException",
            _ => "ClientException",
        };
        let reason = match code {
            "Throttling" | "ThrottlingException" => "Rate exceeded",
            _ => status.canonical_reason().unwrap_or("Unknown error"),
        };
        Error::new(status, code, reason)
    }

    /// `style` is a value of the `error_code` switch.
    pub fn for_eks(self, route: Option<&Route>, style: &str) -> Reply {
        let Error { status, code, message } = self;
        let mut body = match style {
            "body_code" => json!({ "code": code, "message": message }),
            "body_type" => json!({ "__type": code, "Message": message }),
            _ => json!({ "message": message }),
        };
        if let Some(route) = route.filter(|_| status != StatusCode::FORBIDDEN) {
            name_subject(&mut body, route);
        }
        let reply = Reply::json(status, body);
        match style {
            "header" => reply.header("x-amzn-errortype", code),
            "header_with_suffix" => reply.header("x-amzn-errortype", &format!("{code}:eks/v1/")),
            _ => reply,
        }
    }

    /// SSM's protocol uses status 400 for every client error.
    pub fn for_ssm(self) -> Reply {
        let body = json!({ "__type": self.code, "message": self.message });
        Reply::json(StatusCode::BAD_REQUEST, body).header("content-type", super::ssm::MEDIA_TYPE)
    }

    pub fn for_sts(self) -> Reply {
        let code = match self.code {
            "MissingAuthenticationTokenException" => "MissingAuthenticationToken",
            "IncompleteSignatureException" => "IncompleteSignature",
            "UnrecognizedClientException" => "InvalidClientTokenId",
            "InvalidSignatureException" => "SignatureDoesNotMatch",
            "ExpiredTokenException" => "ExpiredToken",
            code => code,
        };
        let error_type = if self.status.is_server_error() { "Receiver" } else { "Sender" };
        let message = self.message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let content = format!(
            "<Error><Type>{error_type}</Type><Code>{code}</Code><Message>{message}</Message></Error>\
             <RequestId>{}</RequestId>",
            Uuid::new_v4()
        );
        super::sts::xml(self.status, "ErrorResponse", &content)
    }
}

fn name_subject(body: &mut Value, route: &Route) {
    let Route::InCluster(cluster, resource) = route else { return };
    body["clusterName"] = json!(cluster);
    match resource.target() {
        Target::ControlPlane => {}
        Target::Group(name) => body["nodegroupName"] = name.into(),
        Target::Addon(name) => body["addonName"] = name.into(),
    }
}
