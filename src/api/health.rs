//! The routes that need no token: liveness, readiness and metrics.

use axum::{Extension, Json, extract::State, http::header, response::IntoResponse};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{AppState, Routes, gauge_cache::GaugeCache};
use crate::telemetry::metrics::{self, DatabaseState};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_liveness))
        .routes(routes!(get_readiness))
        .routes(routes!(get_metrics))
        .layer(Extension(GaugeCache::default()))
}

#[derive(Serialize, ToSchema)]
struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

/// Check that the process is alive
#[utoipa::path(get, path = "/healthz", tag = "Health", security(()), responses((status = 200, description = "The process is alive.", body = Health)))]
async fn get_liveness() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Check that this replica can write to the database
#[utoipa::path(get, path = "/readyz", tag = "Health", security(()), responses(
    (status = 200, description = "This replica can write to the database.", body = Health),
    (status = 503, description = "`database_unavailable`"),
))]
async fn get_readiness() -> Json<Health> {
    // During a database outage, the `admission` middleware answers 503 before this handler runs. No
    // query is made here, because a busy connection pool would look like an outage.
    get_liveness().await
}

/// Read the metrics
#[utoipa::path(get, path = "/metrics", tag = "Health", security(()), responses(
    (status = 200, description = "The metrics in Prometheus's text format. No label names a cluster.", body = String, content_type = "text/plain"),
))]
async fn get_metrics(
    State(app): AppState,
    Extension(cache): Extension<GaugeCache>,
) -> impl IntoResponse {
    // During a database outage, leave out the database gauges instead of waiting for them. That is
    // when the other metrics are needed most.
    let gauges = tokio::select! {
        biased;
        () = app.db_health.until_down() => None,
        gauges = cache.get(app.clone()) => gauges,
    };
    let database = DatabaseState { can_write: app.db_health.can_write(), gauges };
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], metrics::scrape(database))
}
