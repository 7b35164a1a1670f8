//! Values whose own errors would not tell a caller what to write.

use std::{num::NonZeroU32, str::FromStr};

use chrono::{DateTime, Datelike};
use serde::{Deserialize, Deserializer, de::Error};

use crate::domain::{
    Time,
    text::{Invalid, TextVisitor, quoted},
};

pub struct Timestamp(pub Time);

impl FromStr for Timestamp {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        match DateTime::parse_from_rfc3339(input.trim()).map(|time| time.to_utc()) {
            Ok(time) if (1970..=9999).contains(&time.year()) => Ok(Self(time)),
            _ => Err(Invalid(format!(
                "{} is not an RFC 3339 time with a zone; write it like 2030-01-31T22:00:00Z or 2030-01-31T23:00:00+01:00",
                quoted(input)
            ))),
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_str(TextVisitor("an RFC 3339 time, as text", std::marker::PhantomData))
    }
}

pub struct RateLimit(pub NonZeroU32);

impl<'de> Deserialize<'de> for RateLimit {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let rate = f64::deserialize(from)?;
        let whole =
            NonZeroU32::new(rate as u32).filter(|it| f64::from(it.get()) == rate && rate <= 1e6);
        whole.map(Self).ok_or_else(|| {
            D::Error::custom(
                "a rate limit is a whole number of requests a second, from 1 to 1000000",
            )
        })
    }
}
