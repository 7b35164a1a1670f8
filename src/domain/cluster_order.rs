//! The orders in which clusters are listed, and the cursor that marks a place in either.

use std::{fmt, str::FromStr};

use chrono::NaiveDate;

use super::{
    Name,
    text::{Invalid, as_keyword, as_text},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum ClusterOrder {
    #[default]
    Name,
    /// The cluster with the fewest days of support left comes first.
    DaysLeft,
}

as_keyword!(ClusterOrder);

/// The last cluster of a page. In the order by days left it also has that cluster's last day of
/// support, so that the next page starts at the same place even if the cluster is upgraded meanwhile.
#[derive(Debug, Clone)]
pub struct ClusterCursor {
    pub name: Name,
    pub last_day: Option<NaiveDate>,
}

impl FromStr for ClusterCursor {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        let Some((day, name)) = input.split_once('~') else {
            return Ok(Self { name: input.parse()?, last_day: None });
        };
        // Postgres has no room for the years that chrono reads with a sign.
        let day = day.parse().ok().filter(|_| day.starts_with(|c: char| c.is_ascii_digit()));
        let day = day.ok_or_else(|| Invalid("this is not a next_cursor of this list".into()))?;
        Ok(Self { name: name.parse()?, last_day: Some(day) })
    }
}

impl fmt::Display for ClusterCursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.last_day {
            Some(day) => write!(f, "{day}~{}", self.name),
            None => self.name.fmt(f),
        }
    }
}

as_text!(ClusterCursor, "a cursor, as text");
