//! The real service on real Postgres, against the simulator, over HTTP. A module for each behaviour.

mod access;
mod accounts;
mod bad_input;
mod binary;
mod checks;
mod cli;
mod clusters;
mod contract;
mod events;
mod fleet;
mod history;
mod idempotency;
mod layers;
mod leases;
mod openapi;
mod operation;
mod operator_actions;
mod plans;
mod portals;
mod proof;
mod quotas;
mod released;
mod rig;
mod schema;
mod terraform;
mod vendors;
