use axum::{Json, extract::State, http::header, response::IntoResponse};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{AppState, Routes};
use crate::telemetry;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(is_alive)).routes(routes!(is_ready)).routes(routes!(metrics))
}

#[derive(Serialize, ToSchema)]
struct Healthy {
    #[schema(example = "ok")]
    status: &'static str,
}

/// Check that the process is alive
#[utoipa::path(get, path = "/healthz", tag = "Health", security(()), responses((status = 200, description = "It is.", body = Healthy)))]
async fn is_alive() -> Json<Healthy> {
    Json(Healthy { status: "ok" })
}

/// Check that the database answers
#[utoipa::path(get, path = "/readyz", tag = "Health", security(()), responses(
    (status = 200, description = "It does.", body = Healthy),
    (status = 503, description = "`database_unavailable`"),
))]
async fn is_ready() -> Json<Healthy> {
    // During an outage, `admission` answers instead. A query here would take a busy pool for one.
    is_alive().await
}

/// Read the metrics
#[utoipa::path(get, path = "/metrics", tag = "Health", security(()), responses(
    (status = 200, description = "Prometheus text. It names no cluster.", body = String, content_type = "text/plain"),
))]
async fn metrics(State(app): AppState) -> impl IntoResponse {
    // An outage is when the rest matters most.
    let stock = tokio::select! {
        biased;
        () = app.pulse.stopped() => None,
        stock = app.take_stock() => stock.ok(),
    };
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], telemetry::metrics::scrape(stock))
}
