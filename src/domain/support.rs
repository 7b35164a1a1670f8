//! End-of-support dates for Kubernetes minor versions.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::{Minor, Version};

/// The Kubernetes project's end-of-life dates, oldest first, from `data/releases` in
/// kubernetes/website.
const UPSTREAM: [(u64, NaiveDate); 10] = [
    (28, day(2024, 10, 22)),
    (29, day(2025, 2, 28)),
    (30, day(2025, 7, 15)),
    (31, day(2025, 11, 11)),
    (32, day(2026, 2, 28)),
    (33, day(2026, 6, 28)),
    (34, day(2026, 10, 27)),
    (35, day(2027, 2, 28)),
    (36, day(2027, 6, 28)),
    (37, day(2027, 10, 28)),
];

pub const fn day(year: i32, month: u32, day: u32) -> NaiveDate {
    NaiveDate::from_ymd_opt(year, month, day).expect("a table has a day that does not exist")
}

/// A vendor's dates for one minor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VendorSupport {
    pub minor: Version,
    pub ends: NaiveDate,
    /// The end of paid or opt-in extended support.
    pub extended_until: Option<NaiveDate>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Support {
    pub ends: NaiveDate,
    /// False for a minor that is older than any in `UPSTREAM`. Its support ended some time before
    /// `ends`.
    pub is_exact: bool,
    pub extended_until: Option<NaiveDate>,
    pub is_from_vendor: bool,
}

impl Support {
    /// `None` for a minor too new to have a date.
    pub fn of(minor: Minor, vendor: Option<&VendorSupport>) -> Option<Self> {
        if let Some(dates) = vendor.filter(|it| it.minor.minor() == minor) {
            let VendorSupport { ends, extended_until, .. } = *dates;
            return Some(Self { ends, is_exact: true, extended_until, is_from_vendor: true });
        }
        let (listed, ends) =
            UPSTREAM.into_iter().find(|(listed, _)| minor <= Minor::v1(*listed))?;
        let is_exact = minor == Minor::v1(listed);
        Some(Self { ends, is_exact, extended_until: None, is_from_vendor: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vendors_date_holds_only_for_the_minor_that_it_was_given_for() {
        let vendor = VendorSupport {
            minor: Minor::v1(33).into(),
            ends: day(2026, 7, 29),
            extended_until: None,
        };
        let ends =
            |minor| Support::of(Minor::v1(minor), Some(&vendor)).map(|it| (it.ends, it.is_exact));
        assert_eq!(ends(33), Some((day(2026, 7, 29), true)));
        assert_eq!(ends(34), Some((day(2026, 10, 27), true)));
        assert_eq!(ends(24), Some((day(2024, 10, 22), false)));
        assert_eq!(ends(38), None);
    }
}
