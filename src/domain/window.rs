//! Maintenance windows: a range of local time that repeats on chosen days of the week.

use std::{fmt, ops::Range, str::FromStr};

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Timelike};
use chrono_tz::{GapInfo, Tz};
use serde::{Deserialize, Serialize};

use super::{
    Selector, Time,
    text::{Invalid, as_text, quoted},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Window {
    pub selector: Selector,
    /// The days on which it opens.
    pub days: Vec<Day>,
    pub start: TimeOfDay,
    /// If this is not later than `start`, the window closes on the next day.
    pub end: TimeOfDay,
    pub time_zone: Zone,
}

impl Window {
    /// The occurrence of this window that contains `time`, or else the next one.
    pub fn opening_from(&self, time: Time) -> Option<Range<Time>> {
        let yesterday = time.with_timezone(&self.time_zone.0).date_naive().pred_opt()?;
        // Search two weeks, because a daylight saving change can skip one occurrence entirely.
        let days = yesterday.iter_days().take(16);
        let days = days.filter(|date| self.days.contains(&Day(date.weekday())));
        days.filter_map(|date| self.opening_on(date)).find(|it| time < it.end && !it.is_empty())
    }

    /// When daylight saving repeats an hour, the window opens at the first occurrence of `start`
    /// and closes at the last occurrence of `end`.
    fn opening_on(&self, date: NaiveDate) -> Option<Range<Time>> {
        let closes_on = date.checked_add_days(Days::new((self.end <= self.start).into()))?;
        let (start, _) = self.time_zone.instants(self.start.on(date))?;
        let (_, end) = self.time_zone.instants(self.end.on(closes_on))?;
        Some(start..end)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Day(pub chrono::Weekday);

impl Day {
    pub fn all() -> Vec<Self> {
        chrono::WeekdaySet::ALL.iter(chrono::Weekday::Mon).map(Self).collect()
    }
}

impl FromStr for Day {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        let refusal = || Invalid(format!("{} is not a day; write it like mon", quoted(input)));
        input.trim().parse().map(Self).map_err(|_| refusal())
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.to_string().to_ascii_lowercase())
    }
}

/// Seconds since midnight, from 00:00 to 24:00.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeOfDay(u32);

impl TimeOfDay {
    pub const END_OF_DAY: Self = Self(24 * 3600);

    fn on(self, date: NaiveDate) -> NaiveDateTime {
        date.and_time(NaiveTime::MIN) + TimeDelta::seconds(self.0.into())
    }
}

impl FromStr for TimeOfDay {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        match (input.trim(), input.trim().parse::<NaiveTime>()) {
            ("24:00" | "24:00:00", _) => Ok(Self::END_OF_DAY),
            (_, Ok(time)) => Ok(Self(time.num_seconds_from_midnight())),
            (_, Err(_)) => Err(Invalid(format!(
                "{} is not a time of day; write it like 05:00 or 21:30, up to 24:00",
                quoted(input)
            ))),
        }
    }
}

impl fmt::Display for TimeOfDay {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:02}:{:02}", self.0 / 3600, self.0 / 60 % 60)?;
        match self.0 % 60 {
            0 => Ok(()),
            seconds => write!(f, ":{seconds:02}"),
        }
    }
}

/// An IANA time zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Zone(pub Tz);

impl Zone {
    /// The first and the last instant at which clocks show `local`. If daylight saving skips that
    /// time, both are the instant at which the clocks jump.
    fn instants(self, local: NaiveDateTime) -> Option<(Time, Time)> {
        let shown = self.0.from_local_datetime(&local);
        let jump = || GapInfo::new(&local, &self.0)?.end;
        Some((shown.earliest().or_else(jump)?.to_utc(), shown.latest().or_else(jump)?.to_utc()))
    }
}

impl FromStr for Zone {
    type Err = Invalid;

    fn from_str(input: &str) -> Result<Self, Invalid> {
        Tz::from_str_insensitive(&input.trim().replace(' ', "_")).map(Self).map_err(|_| {
            Invalid(format!(
                "{} is not an IANA time zone; write it like Europe/Paris or UTC",
                quoted(input)
            ))
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

as_text!(Day, "a day of the week, as text");
as_text!(TimeOfDay, "a time of day, as text");
as_text!(Zone, "an IANA time zone, as text");
