//! Reads a cluster's tags, in the two forms that vendors give them.

use serde_json::Value;

use crate::domain::{VendorTags, text::printable};

/// Reads tags from a JSON object. Vendors leave the object out if a cluster has none.
pub fn from_object(object: &Value) -> Option<VendorTags> {
    let tag = |(name, value): (&String, &Value)| {
        let value = if value.is_null() { "" } else { value.as_str()? };
        Some((printable(name), printable(value)))
    };
    if object.is_null() {
        Some(VendorTags::new())
    } else {
        object.as_object()?.iter().map(tag).collect()
    }
}

/// Reads tags that are plain words, which people write as `env:prod` or `env=prod`. A name that has
/// several values gets them all, joined by commas. No label can have that value, so the tag is
/// reported as skipped, and none of the values is picked by chance.
pub fn from_words(words: &[String]) -> VendorTags {
    let mut tags = VendorTags::new();
    for word in words {
        let (name, value) = word.split_once([':', '=']).unwrap_or((word, ""));
        let value = printable(value.trim());
        match tags.get_mut(&printable(name.trim())) {
            Some(earlier) if *earlier == value => {}
            Some(earlier) => *earlier = format!("{earlier},{value}"),
            None => drop(tags.insert(printable(name.trim()), value)),
        }
    }
    tags
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_word_is_split_at_its_first_colon_or_equals_sign_and_rival_values_are_all_kept() {
        let words = ["env:prod", "env = prod", "team=a:b", "gpu", "zone:one", "zone:two"];
        assert_eq!(
            json!(from_words(&words.map(String::from))),
            json!({"env": "prod", "team": "a:b", "gpu": "", "zone": "one,two"})
        );
    }
}
