//! Cursor paging of Vultr's lists.

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{NAME, errors, switches::PAGING};
use crate::sim::{
    fleet::Fleet,
    vendor::{Call, Reply},
};

const DEFAULT_PAGE: usize = 100;
const LARGEST_PAGE: usize = 500;

/// The page of `items` that the call asks for, rendered under `key`.
pub fn page<T>(
    call: &Call,
    fleet: &Fleet,
    key: &str,
    items: &[T],
    render: impl Fn(&T) -> Value,
) -> Result<Value, Reply> {
    let style = fleet.account_switch(NAME, &PAGING);
    if style == "no_meta" {
        return Ok(json!({ key: items.iter().map(render).collect::<Value>() }));
    }
    let (start, size) = window(call).ok_or_else(|| errors::usual(StatusCode::BAD_REQUEST))?;
    let size = if style == "one_per_page" { 1 } else { size };
    let start = start.min(items.len());
    let end = items.len().min(start + size);
    let has_next = end < items.len() || style == "repeats_cursor";
    let next = has_next.then(|| cursor_at(end));
    let prev = (start > 0).then(|| cursor_at(start.saturating_sub(size)));
    Ok(json!({
        key: items[start..end].iter().map(render).collect::<Value>(),
        "meta": {
            "total": items.len(),
            "links": { "next": next.unwrap_or_default(), "prev": prev.unwrap_or_default() },
        },
    }))
}

/// The first index and the size that were asked for, unless they are malformed.
fn window(call: &Call) -> Option<(usize, usize)> {
    let start = match call.query("cursor").filter(|cursor| !cursor.is_empty()) {
        Some(cursor) => index_in(&cursor)?,
        None => 0,
    };
    let size = match call.query("per_page") {
        Some(size) => size.parse().ok()?,
        None => DEFAULT_PAGE,
    };
    (1..=LARGEST_PAGE).contains(&size).then_some((start, size))
}

fn cursor_at(index: usize) -> String {
    BASE64_STANDARD.encode(format!("next__{index}"))
}

fn index_in(cursor: &str) -> Option<usize> {
    let text = String::from_utf8(BASE64_STANDARD.decode(cursor).ok()?).ok()?;
    text.strip_prefix("next__")?.parse().ok()
}
