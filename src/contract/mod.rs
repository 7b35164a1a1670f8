//! The request and response types of the HTTP API. A released field is never removed or renamed.
//!
//! Their doc comments become the descriptions in the OpenAPI document. Requests are parsed into
//! domain types. In responses, a field that may gain values is a string and not an enum, so that an
//! older client can still read a newer server's response.

mod accounts;
mod apply;
mod approvals;
mod blocks;
mod calendars;
mod checks;
mod clusters;
mod discovery;
mod events;
mod maintenance;
mod members;
mod outside_nodes;
mod pace;
mod plans;
mod policies;
mod problem;
mod rollbacks;
mod rollout_actions;
mod rollout_plans;
mod rollout_requests;
mod rollouts;
mod summary;
mod terraform;
mod tokens;
mod upgrade_requests;
mod upgrades;
mod values;
mod webhooks;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

pub use accounts::*;
pub use apply::*;
pub use approvals::*;
pub use blocks::*;
pub use calendars::*;
pub use checks::*;
pub use clusters::*;
pub use discovery::*;
pub use events::*;
pub use maintenance::*;
pub use members::*;
pub use outside_nodes::*;
pub use pace::*;
pub use plans::*;
pub use policies::*;
pub use problem::*;
pub use rollbacks::*;
pub use rollout_actions::*;
pub use rollout_plans::*;
pub use rollout_requests::*;
pub use rollouts::*;
pub use summary::*;
pub use terraform::*;
pub use tokens::*;
pub use upgrade_requests::*;
pub use upgrades::*;
pub use values::{Date, Flag, Several, Span, Timestamp};
pub use webhooks::*;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// Send this as `cursor` to get the next page. Null on the last page.
    #[schema(example = json!(null))]
    pub next_cursor: Option<String>,
}

/// Distinguishes a field that is null (`Some(None)`) from one that is left out (`None`).
fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(from).map(Some)
}

fn as_text(value: Option<&impl ToString>) -> Option<String> {
    value.map(ToString::to_string)
}
