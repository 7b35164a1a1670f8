//! End-of-support dates for Kubernetes minor versions.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

use super::{Minor, Version, text::as_keyword};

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
    /// Set if this cluster is enrolled in the vendor's paid extended support. `extended_until`
    /// alone only says that the vendor sells it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enrolment: Option<ExtendedSupport>,
}

/// The days of a cluster's paid extended support: those after `standard_ends`, up to `ends`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ExtendedSupport {
    pub standard_ends: NaiveDate,
    pub ends: NaiveDate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum SupportStatus {
    Standard,
    Extended,
    None,
    /// The version cannot be read, or is too new to have a date.
    Unknown,
}

as_keyword!(SupportStatus);

impl VendorSupport {
    /// Dates for a cluster that is not enrolled in extended support.
    pub fn new(minor: Minor, ends: NaiveDate, extended_until: Option<NaiveDate>) -> Self {
        Self { minor: minor.into(), ends, extended_until, enrolment: None }
    }

    /// The same dates for a cluster that is enrolled, if the vendor sells extended support at all.
    pub fn enrolled(self) -> Self {
        let period = |ends| ExtendedSupport { standard_ends: self.ends, ends };
        Self { enrolment: self.extended_until.map(period), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Support {
    pub ends: NaiveDate,
    /// False for a minor that is older than any in `UPSTREAM`. Its support ended some time before
    /// `ends`.
    pub is_exact: bool,
    pub extended_until: Option<NaiveDate>,
    pub enrolment: Option<ExtendedSupport>,
    pub is_from_vendor: bool,
}

impl Support {
    /// `None` for a minor too new to have a date.
    pub fn of(minor: Minor, vendor: Option<&VendorSupport>) -> Option<Self> {
        if let Some(dates) = vendor.filter(|it| it.minor.minor() == minor) {
            let VendorSupport { ends, extended_until, enrolment, .. } = *dates;
            return Some(Self {
                ends,
                is_exact: true,
                extended_until,
                enrolment,
                is_from_vendor: true,
            });
        }
        let (listed, ends) =
            UPSTREAM.into_iter().find(|(listed, _)| minor <= Minor::v1(*listed))?;
        let is_exact = minor == Minor::v1(listed);
        Some(Self { ends, is_exact, extended_until: None, enrolment: None, is_from_vendor: false })
    }

    /// The kind of support that the cluster has `today`, and its last day. With none, that is the
    /// last day on which it had any. The SQL functions `support_status` and `support_lasts_until`
    /// have the same rule.
    pub fn on(&self, today: NaiveDate) -> (SupportStatus, NaiveDate) {
        let (standard_ends, ends) =
            self.enrolment.map_or((self.ends, self.ends), |it| (it.standard_ends, it.ends));
        if today <= standard_ends {
            (SupportStatus::Standard, standard_ends)
        } else if today <= ends {
            (SupportStatus::Extended, ends)
        } else {
            (SupportStatus::None, ends)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vendors_date_holds_only_for_the_minor_that_it_was_given_for() {
        let vendor = VendorSupport::new(Minor::v1(33), day(2026, 7, 29), None);
        let ends =
            |minor| Support::of(Minor::v1(minor), Some(&vendor)).map(|it| (it.ends, it.is_exact));
        assert_eq!(ends(33), Some((day(2026, 7, 29), true)));
        assert_eq!(ends(34), Some((day(2026, 10, 27), true)));
        assert_eq!(ends(24), Some((day(2024, 10, 22), false)));
        assert_eq!(ends(38), None);
    }

    #[test]
    fn only_an_enrolled_cluster_has_extended_support_and_each_last_day_counts() {
        use SupportStatus::{Extended, None, Standard};
        let (minor, standard, extended) = (Minor::v1(33), day(2026, 7, 29), day(2027, 7, 29));
        let sold = VendorSupport::new(minor, standard, Some(extended));
        let on = |dates: &VendorSupport, today| Support::of(minor, Some(dates)).unwrap().on(today);
        assert_eq!(on(&sold, day(2026, 7, 30)), (None, standard));
        let enrolled = sold.enrolled();
        assert_eq!(on(&enrolled, standard), (Standard, standard));
        assert_eq!(on(&enrolled, day(2026, 7, 30)), (Extended, extended));
        assert_eq!(on(&enrolled, extended), (Extended, extended));
        assert_eq!(on(&enrolled, day(2027, 7, 30)), (None, extended));
    }
}
