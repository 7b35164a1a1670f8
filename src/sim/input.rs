//! JSON parsing helpers, shared by the control API and the simulated vendors.

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

/// Deserialises `json`. An error message starts with the path of the bad field.
pub fn parse<T: DeserializeOwned>(json: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| error.to_string())
}

/// Distinguishes a null, which clears a field, from an absent field. Needs `#[serde(default)]`.
pub fn nullable<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// Overwrites `field` if the request gave a value for it.
pub fn update<T>(field: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *field = value;
    }
}

/// A name that can be used in a URL path without escaping.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Name, String> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_plain) {
            Ok(Name(name))
        } else {
            Err(format!(
                "the name `{name}` must start with a letter or digit, and contain only letters, \
                 digits, `-`, `_` and `.`"
            ))
        }
    }
}
