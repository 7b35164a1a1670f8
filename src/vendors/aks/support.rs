//! The end of AKS long-term support for each minor. The API does not give these dates.

use chrono::NaiveDate;

use crate::domain::{ExtendedSupport, Minor, Support, VendorSupport, day};

/// From Microsoft's release calendar, which gives months. Support ends on the month's last day.
const LONG_TERM: [(u64, NaiveDate); 11] = [
    (27, day(2025, 7, 31)),
    (28, day(2026, 2, 28)),
    (29, day(2026, 4, 30)),
    (30, day(2026, 7, 31)),
    (31, day(2026, 11, 30)),
    (32, day(2027, 3, 31)),
    (33, day(2027, 7, 31)),
    (34, day(2027, 11, 30)),
    (35, day(2028, 3, 31)),
    (36, day(2028, 6, 30)),
    (37, day(2028, 10, 31)),
];

pub fn long_term(minor: Minor) -> Option<VendorSupport> {
    let (_, ends) = LONG_TERM.into_iter().find(|(listed, _)| Minor::v1(*listed) == minor)?;
    // Long-term support begins where the Kubernetes project's own ends.
    let enrolment =
        Support::of(minor, None).map(|it| ExtendedSupport { standard_ends: it.ends, ends });
    Some(VendorSupport { enrolment, ..VendorSupport::new(minor, ends, None) })
}
