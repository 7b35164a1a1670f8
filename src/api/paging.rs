//! Pagination: the `?limit=` and `?cursor=` parameters, and the list response.

use std::num::{IntErrorKind, NonZeroU16};

use axum::Json;
use serde::{Deserialize, Deserializer, de::Error};

use crate::{
    app::{Page, Paging},
    contract::List,
    domain::Name,
};

const DEFAULT_LIMIT: u16 = 100;
const MAX_LIMIT: u16 = 1000;

pub struct Limit(u16);

impl<'de> Deserialize<'de> for Limit {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match String::deserialize(from)?.trim().parse::<NonZeroU16>() {
            Ok(limit) => Ok(Self(limit.get().min(MAX_LIMIT))),
            Err(error) if *error.kind() == IntErrorKind::PosOverflow => Ok(Self(MAX_LIMIT)),
            Err(_) => {
                Err(D::Error::custom(format!("limit must be a whole number from 1 to {MAX_LIMIT}")))
            }
        }
    }
}

/// The query parameters of a list that is sorted by name and has no filters.
#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ByName {
    #[param(value_type = Option<u32>)]
    pub limit: Option<Limit>,
    #[param(value_type = Option<String>)]
    pub cursor: Option<Name>,
}

pub fn paging<Cursor>(limit: Option<Limit>, cursor: Option<Cursor>) -> Paging<Cursor> {
    let limit = limit.map_or(DEFAULT_LIMIT, |limit| limit.0);
    Paging { cursor, limit }
}

pub fn list<T, Item: From<T>>(page: Page<T>) -> Json<List<Item>> {
    Json(List {
        items: page.items.into_iter().map(Item::from).collect(),
        next_cursor: page.next_cursor,
    })
}
