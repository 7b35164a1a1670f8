use axum::{Extension, Json, extract::State, http::header, response::IntoResponse};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{AppState, Routes, stock_cache::StockCache};
use crate::telemetry::metrics::{self, DatabaseState};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_liveness))
        .routes(routes!(get_readiness))
        .routes(routes!(get_metrics))
        .layer(Extension(StockCache::default()))
}

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

/// Check that the process is alive
#[utoipa::path(get, path = "/healthz", tag = "Health", security(()), responses((status = 200, description = "It is.", body = Health)))]
async fn get_liveness() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Check that this replica can write to the database
#[utoipa::path(get, path = "/readyz", tag = "Health", security(()), responses(
    (status = 200, description = "It can.", body = Health),
    (status = 503, description = "`database_unavailable`"),
))]
async fn get_readiness() -> Json<Health> {
    // During an outage, `admission` answers instead. A query here would take a busy pool for one.
    get_liveness().await
}

/// Read the metrics
#[utoipa::path(get, path = "/metrics", tag = "Health", security(()), responses(
    (status = 200, description = "Prometheus text. It names no cluster.", body = String, content_type = "text/plain"),
))]
async fn get_metrics(
    State(app): AppState,
    Extension(cache): Extension<StockCache>,
) -> impl IntoResponse {
    // An outage is when the rest matters most.
    let stock = tokio::select! {
        biased;
        () = app.pulse.stopped() => None,
        stock = cache.get(app.clone()) => stock,
    };
    let database = DatabaseState { can_write: app.pulse.can_write(), stock };
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics::scrape(database))
}
