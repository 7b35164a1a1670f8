//! Numbered pages of the list of clusters.

use std::num::NonZeroUsize;

use serde_json::{Value, json};

use super::errors;
use crate::sim::vendor::{Call, Reply};

const DEFAULT_SIZE: usize = 20;
const LARGEST_SIZE: usize = 200;

pub struct Page {
    /// Counts from 1.
    number: usize,
    size: usize,
}

impl Page {
    pub fn of(call: &Call) -> Result<Page, Reply> {
        let parameter = |name, default| match call.query(name) {
            Some(text) => {
                text.parse().map(NonZeroUsize::get).map_err(|_| errors::bad_parameter(name))
            }
            None => Ok(default),
        };
        let size = parameter("per_page", DEFAULT_SIZE)?.min(LARGEST_SIZE);
        Ok(Page { number: parameter("page", 1)?, size })
    }

    pub fn select<'a, T>(&self, items: &'a [T]) -> &'a [T] {
        items.chunks(self.size).nth(self.number - 1).unwrap_or_default()
    }

    /// Full URLs of the neighbouring and outermost pages of the list at `url`.
    pub fn links(&self, url: &str, total: usize) -> Value {
        let link = |number: usize| json!(format!("{url}?page={number}&per_page={}", self.size));
        let last = total.div_ceil(self.size);
        let mut links = json!({});
        if self.number > 1 {
            links["pages"]["first"] = link(1);
            links["pages"]["prev"] = link(self.number - 1);
        }
        if self.number < last {
            links["pages"]["next"] = link(self.number + 1);
            links["pages"]["last"] = link(last);
        }
        links
    }
}
