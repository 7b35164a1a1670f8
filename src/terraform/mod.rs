//! Terraform's and OpenTofu's plans and states. They hold secrets, marked or not, so nothing is
//! taken from one but addresses, identifiers, versions and the names of attributes.

mod files;
mod resources;
mod review;

pub use files::{Change, LARGEST_FILE, read_plan, read_state};
pub use resources::{ClusterRef, Described};
pub use review::{Finding, Level, review};
