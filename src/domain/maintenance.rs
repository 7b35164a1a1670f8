//! A vendor's own maintenance settings for a cluster. They govern the vendor's automatic work, and
//! do not hold back Kratchet's writes.

use std::{ops::Range, time::Duration};

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveTime, TimeDelta, Weekday};
use rrule::{RRule, Tz, Unvalidated};
use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Maintenance {
    /// The channels and policies that are turned on, under the vendor's own field names.
    pub channels: Vec<(String, String)>,
    pub windows: Vec<VendorWindow>,
    pub exclusions: Vec<Exclusion>,
    /// When Kratchet last asked for the windows and exclusions. `None` if it has not yet.
    pub read_at: Option<Time>,
    /// Why the vendor did not give them then.
    pub error: Option<String>,
}

impl Maintenance {
    pub fn has_known_windows(&self) -> bool {
        self.read_at.is_some() && self.error.is_none()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VendorWindow {
    pub name: String,
    /// `None` if the vendor's schedule is in a form that Kratchet does not know.
    pub recurrence: Option<Recurrence>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recurrence {
    /// The window does not open before this. It gives the time of day, and the offset in which
    /// days are counted.
    pub start: DateTime<FixedOffset>,
    pub duration: Duration,
    /// An RFC 5545 recurrence rule, such as `FREQ=WEEKLY;BYDAY=SA`.
    pub rule: String,
}

impl Recurrence {
    /// A window at `time` in UTC, on a `day` such as `monday`, or on every day if that is `any`.
    pub fn on_day(day: &str, time: NaiveTime, duration: Duration) -> Option<Self> {
        let rule = if day.eq_ignore_ascii_case("any") {
            "FREQ=DAILY".to_owned()
        } else {
            let day = day.parse::<Weekday>().ok()?.to_string().to_ascii_uppercase();
            format!("FREQ=WEEKLY;BYDAY={day:.2}")
        };
        let start = NaiveDate::from_ymd_opt(2024, 1, 1)?.and_time(time).and_utc().into();
        Some(Self { start, duration, rule })
    }
}

impl VendorWindow {
    /// The opening that `time` is in, or else the next. `None` if that cannot be worked out.
    pub fn opening_from(&self, time: Time) -> Option<Range<Time>> {
        let Recurrence { start, duration, rule } = self.recurrence.as_ref()?;
        // The library knows named zones and not offsets, so local times are treated as UTC.
        let offset = TimeDelta::seconds(start.offset().local_minus_utc().into());
        let local = |time: Time| (time + offset).with_timezone(&Tz::UTC);
        let duration = TimeDelta::from_std(*duration).ok()?;
        let openings =
            rule.parse::<RRule<Unvalidated>>().ok()?.build(local(start.to_utc())).ok()?;
        let unended = time.checked_sub_signed(duration)? + TimeDelta::seconds(1);
        let opens = openings.after(local(unended)).all(1).dates.pop()?.to_utc() - offset;
        Some(opens..opens.checked_add_signed(duration)?)
    }
}

/// A period in which the cluster's owner has told the vendor not to upgrade it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Exclusion {
    pub name: String,
    /// A missing time leaves that end open.
    pub from: Option<Time>,
    pub until: Option<Time>,
    /// What is excluded, in the vendor's words.
    pub scope: Option<String>,
}

impl Exclusion {
    pub fn overlaps(&self, period: &Range<Time>) -> bool {
        self.from.is_none_or(|from| from <= period.end)
            && self.until.is_none_or(|until| period.start < until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn opening(start: &str, rule: &str, at: &str) -> Option<String> {
        let (start, rule) = (start.parse().unwrap(), rule.to_owned());
        let recurrence = Some(Recurrence { start, duration: Duration::from_hours(4), rule });
        let window = VendorWindow { name: String::new(), recurrence };
        window.opening_from(at.parse().unwrap()).map(|it| it.start.format("%a %F %R").to_string())
    }

    #[test]
    fn a_window_opens_by_its_rule_in_its_own_offset() {
        let saturdays = |at| opening("2020-01-01T01:00:00+05:30", "FREQ=WEEKLY;BYDAY=SA", at);
        assert_eq!(saturdays("2027-01-01T12:00:00Z").unwrap(), "Fri 2027-01-01 19:30");
        assert_eq!(saturdays("2027-01-01T23:29:00Z").unwrap(), "Fri 2027-01-01 19:30");
        assert_eq!(saturdays("2027-01-01T23:30:00Z").unwrap(), "Fri 2027-01-08 19:30");

        let of = |rule| opening("2020-01-01T02:00:00Z", rule, "2027-01-01T12:00:00Z");
        assert_eq!(of("FREQ=DAILY").unwrap(), "Sat 2027-01-02 02:00");
        assert_eq!(of("FREQ=MONTHLY;BYDAY=-1MO").unwrap(), "Mon 2027-01-25 02:00");
        assert_eq!(of("FREQ=SOMETIMES"), None);
        assert_eq!(of("FREQ=MONTHLY;BYMONTH=2;BYMONTHDAY=31"), None);
    }
}
