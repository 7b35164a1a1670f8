//! Request body parsing and error responses for the control API.

use axum::{
    Json,
    body::Bytes,
    extract::{FromRequest, Request},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::sim::input;

pub type Answer = Result<Json<Value>, Refusal>;
pub type Created = Result<(StatusCode, Json<Value>), Refusal>;

pub fn done() -> Answer {
    Ok(Json(json!({})))
}

/// A JSON body under any content type, so that plain `curl -d` works. No body means `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|rejection| Refusal(rejection.status(), rejection.body_text()))?;
        let text: &[u8] = if bytes.is_empty() { b"{}" } else { &bytes };
        let object = serde_json::from_slice(text).map_err(|error| {
            let message = format!("the body is not a JSON object: {error}");
            Refusal(StatusCode::BAD_REQUEST, message)
        })?;
        let parsed = input::parse(Value::Object(object));
        parsed.map(Body).map_err(Refusal::invalid)
    }
}

#[derive(Debug)]
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn invalid(message: impl Into<String>) -> Refusal {
        Refusal(StatusCode::UNPROCESSABLE_ENTITY, message.into())
    }

    pub fn not_found(message: impl Into<String>) -> Refusal {
        Refusal(StatusCode::NOT_FOUND, message.into())
    }

    pub fn conflict(message: impl Into<String>) -> Refusal {
        Refusal(StatusCode::CONFLICT, message.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
