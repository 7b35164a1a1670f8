//! Helpers for types that are parsed from text and serialised as text, and for text in messages.

use std::{fmt, marker::PhantomData, str::FromStr};

use serde::de;

/// A parse error, worded for the person who typed the input.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Quotes user input for a message. It is escaped, and truncated to 64 characters.
pub fn quoted(input: &str) -> String {
    const SHOWN: usize = 64;
    let shown: String = input.chars().take(SHOWN).collect();
    let ellipsis = if shown.len() < input.len() { "..." } else { "" };
    format!("{shown:?}{ellipsis}")
}

/// Replaces control characters in untrusted text, because Postgres rejects NUL and terminals
/// interpret escape sequences.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Writes a time for a message.
pub fn to_the_minute(time: super::Time) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}

/// Joins items for a message.
pub fn listed<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

/// Joins the first `most` items, and counts the others.
pub fn listed_up_to(
    most: usize,
    items: impl IntoIterator<IntoIter: ExactSizeIterator, Item: fmt::Display>,
) -> String {
    let items = items.into_iter();
    listed_out_of(items.len(), items.take(most))
}

/// Joins some of `total` items, and counts the others.
pub fn listed_out_of(total: usize, items: impl ExactSizeIterator<Item: fmt::Display>) -> String {
    match total.saturating_sub(items.len()) {
        0 => listed(items),
        more => format!("{} and {more} more", listed(items)),
    }
}

/// Normalises a keyword for matching: trimmed, in lower case, and with `_` for `-`.
pub fn keyword(input: &str) -> String {
    input.trim().to_ascii_lowercase().replace('-', "_")
}

pub fn duration(input: &str) -> Result<std::time::Duration, Invalid> {
    // Lower-cased first, because humantime reads a capital M as months.
    humantime::parse_duration(&input.trim().to_ascii_lowercase()).map_err(|_| {
        Invalid(format!("{} is not a duration; write it like 500ms, 90s or 2h", quoted(input)))
    })
}

/// Parses one of an enum's keywords. The error lists all of them.
pub fn one_of<T: strum::VariantArray + fmt::Display + Clone>(input: &str) -> Result<T, Invalid> {
    let wanted = keyword(input);
    let found = T::VARIANTS.iter().find(|it| it.to_string() == wanted);
    found.cloned().ok_or_else(|| {
        let known = listed(T::VARIANTS);
        Invalid(format!("{} is not one of: {known}", quoted(input)))
    })
}

pub struct TextVisitor<T>(pub &'static str, pub PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> de::Visitor<'_> for TextVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Serializes a type through its `Display` and `FromStr`.
macro_rules! as_text {
    ($type:ty, $expecting:expr) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                use $crate::domain::text::TextVisitor;
                from.deserialize_str(TextVisitor($expecting, std::marker::PhantomData))
            }
        }
    };
}

/// Reads an enum from its keywords, whatever their case, and describes it for OpenAPI.
macro_rules! as_keyword {
    ($type:ident) => {
        impl std::str::FromStr for $type {
            type Err = $crate::domain::text::Invalid;

            fn from_str(input: &str) -> Result<Self, Self::Err> {
                $crate::domain::text::one_of(input)
            }
        }

        $crate::domain::text::as_text!($type, "a keyword, as text");

        impl utoipa::ToSchema for $type {}

        impl utoipa::PartialSchema for $type {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let keywords = <Self as strum::VariantArray>::VARIANTS.iter();
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String)
                    .enum_values(Some(keywords.map(ToString::to_string)))
                    .into()
            }
        }
    };
}

pub(crate) use as_keyword;
pub(crate) use as_text;

/// A user's explanation for an action, which is recorded in the event log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reason(String);

impl FromStr for Reason {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        const LONGEST: usize = 2000;
        let reason = input.trim().replace("\r\n", "\n");
        if reason.is_empty() || reason.chars().count() > LONGEST {
            return Err(Invalid(format!("a reason must have 1 to {LONGEST} characters")));
        }
        Ok(Self(reason))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

as_text!(Reason, "a reason, as text");

/// The parser's limits for the YAML files that people bring. Its limits on what aliases may expand
/// to remain. The one on aliases per anchor is off, because many uses of one anchor are ordinary.
pub fn yaml_budget() -> Option<serde_saphyr::Budget> {
    serde_saphyr::budget! { enforce_alias_anchor_ratio: false, max_documents: 20_000 }
}
