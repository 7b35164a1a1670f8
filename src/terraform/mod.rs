//! Reads Terraform and OpenTofu plans and states, and checks a plan for harm to a cluster.
//!
//! These files contain secrets, not all of them marked as sensitive. Only addresses, identifiers,
//! versions, images and attribute names are therefore taken from them.

mod files;
mod resources;
mod review;

pub use files::{Change, LARGEST_FILE, read_plan, read_state};
pub use resources::{ClusterRef, ManagedResource};
pub use review::{Finding, Level, review};
