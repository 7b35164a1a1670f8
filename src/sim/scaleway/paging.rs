//! Numbered pages of Scaleway's lists.

use std::num::NonZeroUsize;

use serde_json::{Value, json};

use super::{NAME, errors, switches::PAGE_SIZE};
use crate::sim::{
    fleet::Fleet,
    vendor::{Call, Reply},
};

const DEFAULT_SIZE: usize = 20;
const LARGEST_SIZE: usize = 100;

pub struct Page {
    /// Counts from 1.
    number: usize,
    size: usize,
}

impl Page {
    pub fn of(call: &Call, fleet: &Fleet) -> Result<Page, Reply> {
        let asked = positive(call, "page_size")?.unwrap_or(DEFAULT_SIZE);
        let size = match fleet.account_switch(NAME, &PAGE_SIZE) {
            "capped_at_2" => asked.min(2),
            "refused_over_100" if asked > LARGEST_SIZE => {
                return Err(errors::invalid_argument("page_size", "must be at most 100"));
            }
            _ => asked.min(LARGEST_SIZE),
        };
        Ok(Page { number: positive(call, "page")?.unwrap_or(1), size })
    }

    pub fn is_first(&self) -> bool {
        self.number == 1
    }

    /// This page of `items`, rendered under `key`.
    pub fn render<T>(&self, key: &str, items: &[T], render: impl Fn(&T) -> Value) -> Value {
        let listed = items.chunks(self.size).nth(self.number - 1).unwrap_or_default();
        json!({ "total_count": items.len(), key: listed.iter().map(render).collect::<Value>() })
    }
}

fn positive(call: &Call, name: &str) -> Result<Option<usize>, Reply> {
    let number = call.query(name).map(|text| text.parse().map(NonZeroUsize::get)).transpose();
    number.map_err(|_| errors::invalid_argument(name, "must be a number greater than 0"))
}
