//! CORS, which lets web pages on the configured origins call the API. They send their own bearer
//! token, and no cookie is used.

use std::time::Duration;

use axum::http::{HeaderName, Method, header};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use crate::domain::Origin;

pub fn for_origins(origins: &[Origin]) -> Option<CorsLayer> {
    let allowed = origins.iter().filter_map(|origin| origin.to_string().parse().ok());
    let request_id = HeaderName::from_static("x-request-id");
    let layer = CorsLayer::new()
        .allow_origin(AllowOrigin::list(allowed))
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([header::ETAG, header::LOCATION, header::RETRY_AFTER, request_id])
        .max_age(Duration::from_mins(10));
    (!origins.is_empty()).then_some(layer)
}
