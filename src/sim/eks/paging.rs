//! Paging by `maxResults` and `nextToken`.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{errors::Error, region::Region, switches::PAGING};
use crate::sim::vendor::Call;

const LARGEST_PAGE: usize = 100;
/// Real page tokens contain characters that must be escaped in a query and in its signature. This
/// prefix catches a client that does not escape them.
const TOKEN_PREFIX: &str = "+/+/";

/// One page of `items`, under the JSON field `member`. A page token names a key rather than an
/// offset, so it stays valid when an item is deleted.
pub fn page(
    region: Region,
    call: &Call,
    member: &str,
    items: impl Iterator<Item = (String, Value)>,
) -> Result<Value, Error> {
    let asked = parameter(call, "maxResults")
        .map_or(Some(LARGEST_PAGE), |size| size.parse().ok())
        .filter(|size| (1..=LARGEST_PAGE).contains(size))
        .ok_or_else(|| Error::invalid("maxResults must be from 1 to 100."))?;
    let from = parameter(call, "nextToken")
        .map(|token| key_in(&token).ok_or_else(|| Error::invalid("The nextToken is not valid.")))
        .transpose()?;
    let size = match region.switch(&PAGING) {
        "two_per_page" => asked.min(2),
        "empty_first_page" if from.is_none() => 0,
        _ => asked,
    };
    let mut rest = BTreeMap::from_iter(items).split_off(&from.unwrap_or_default()).into_iter();
    let shown: Value = rest.by_ref().take(size).map(|(_, item)| item).collect();
    let next = rest.next().map(|(key, _)| TOKEN_PREFIX.to_owned() + &BASE64_STANDARD.encode(key));
    Ok(json!({ member: shown, "nextToken": next }))
}

pub fn page_of_names(
    region: Region,
    call: &Call,
    member: &str,
    names: impl Iterator<Item = impl ToString>,
) -> Result<Value, Error> {
    let names = names.map(|name| name.to_string());
    page(region, call, member, names.map(|name| (name.clone(), name.into())))
}

/// A list that is asked for by POST takes its parameters in the body.
fn parameter(call: &Call, name: &str) -> Option<String> {
    if call.method == "GET" {
        return call.query(name);
    }
    match call.json()?.get(name)? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn key_in(token: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(token.strip_prefix(TOKEN_PREFIX)?).ok()?).ok()
}
