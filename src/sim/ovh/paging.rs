//! Cursor paging, which OVH does in headers so that a page is a bare array.

use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use super::{NAME, errors, switches::PAGING};
use crate::sim::{
    fleet::Fleet,
    vendor::{Call, Reply},
};

const PAGE_SIZE: usize = 2;

/// Pages a list of nodes. These are the only lists that OVH documents as paged.
pub fn node_list(call: &Call, fleet: &Fleet, items: Vec<Value>) -> Result<Reply, Reply> {
    match fleet.account_switch(NAME, &PAGING) {
        "none" => Ok(Reply::ok(items.into())),
        _ => page(call, &items),
    }
}

pub fn other_list(call: &Call, fleet: &Fleet, items: Vec<Value>) -> Result<Reply, Reply> {
    match fleet.account_switch(NAME, &PAGING) {
        "every_list" => page(call, &items),
        _ => Ok(Reply::ok(items.into())),
    }
}

fn page(call: &Call, items: &[Value]) -> Result<Reply, Reply> {
    let start = call.header("x-pagination-cursor").map_or(Some(0), index_in);
    let start = start.ok_or_else(|| errors::classed(StatusCode::BAD_REQUEST, "Invalid cursor"))?;
    let reply = Reply::ok(items.iter().skip(start).take(PAGE_SIZE).cloned().collect());
    Ok(match start.saturating_add(PAGE_SIZE) {
        next if next < items.len() => reply.header("x-pagination-cursor-next", &cursor_at(next)),
        _ => reply,
    })
}

fn cursor_at(index: usize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(format!("from:{index}"))
}

fn index_in(cursor: &str) -> Option<usize> {
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()?;
    text.strip_prefix("from:")?.parse().ok()
}
