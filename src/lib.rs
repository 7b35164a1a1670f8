//! Kratchet upgrades managed Kubernetes clusters in place.
//!
//! This library exists for the `kratchet` binary and its tests, and is not a stable interface.
//! The HTTP API, the commands and the settings are. Start reading at `docs/architecture.md`.

#![doc(hidden)]

mod api;
mod app;
mod checks;
pub mod cli;
pub mod config;
mod console;
mod contract;
pub mod domain;
pub mod engine;
pub mod local_postgres;
mod oidc;
mod outbound;
mod planner;
pub mod server;
pub mod sim;
mod store;
mod telemetry;
mod terraform;
mod vendors;
mod webhooks;
