//! Middleware that gives every request an id, a tracing span, a log line and a metric, and writes
//! the problem document if the request fails.

use std::time::Instant;

use axum::{
    body::Body,
    extract::{MatchedPath, Request},
    http::{HeaderValue, header},
    middleware::Next,
    response::Response,
};
use tracing::{Instrument, field::Empty};
use uuid::Uuid;

use super::ApiError;
use crate::telemetry;

pub async fn around_every_request(request: Request, next: Next) -> Response {
    let request_id = format!("req_{}", Uuid::now_v7().simple());
    let route =
        request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str).to_owned();
    let (method, began) = (request.method().clone(), Instant::now());
    let span = tracing::info_span!("request", %method, route, request_id, trace_id = Empty, status = Empty);
    telemetry::continue_trace(
        &span,
        request.headers().get("traceparent").and_then(|it| it.to_str().ok()),
    );
    let mut response = next.run(request).instrument(span.clone()).await;

    let status = response.status();
    span.record("status", status.as_u16());
    if method.is_safe() && !status.is_server_error() {
        tracing::debug!(parent: &span, "answered");
    } else {
        tracing::info!(parent: &span, "answered");
    }
    telemetry::metrics::request(route, status, began.elapsed());
    if status.is_client_error() || status.is_server_error() {
        let error =
            response.extensions_mut().remove().unwrap_or_else(|| ApiError::from_status(status));
        let problem = serde_json::to_vec(&error.into_problem(&request_id)).unwrap_or_default();
        *response.body_mut() = Body::from(problem);
        let headers = response.headers_mut();
        headers.remove(header::CONTENT_LENGTH);
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    }
    if let Ok(id) = HeaderValue::try_from(request_id) {
        response.headers_mut().insert("x-request-id", id);
    }
    response
}
