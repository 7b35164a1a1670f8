//! The baseline for a read: axum and sqlx with nothing else, serving one row of `upgrades` by its id.

use std::time::Duration;

use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    routing::get,
};
use serde_json::Value;
use sqlx::{PgPool, postgres::PgPoolOptions};
use uuid::Uuid;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Ok(url) = std::env::var("BARE_DATABASE_URL") else {
        eprintln!("This is a baseline that scripts/benchmark runs.");
        return Ok(());
    };
    // As in Kratchet, a busy connection is not tested before each use.
    let options = PgPoolOptions::new().max_connections(16).test_before_acquire(false);
    let db = options.acquire_timeout(Duration::from_secs(5)).connect(&url).await?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, Router::new().route("/{id}", get(read)).with_state(db)).await?)
}

async fn read(
    State(db): State<PgPool>,
    Path(id): Path<Uuid>,
) -> Result<Json<(Uuid, String, Value, Value)>, StatusCode> {
    let row = sqlx::query_as("select id, state, goal, steps from upgrades where id = $1").bind(id);
    row.fetch_one(&db).await.map(Json).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}
