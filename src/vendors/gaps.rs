//! Plan warnings for data that a vendor's response lacks, or gives in a form that Kratchet cannot
//! parse.

use std::collections::BTreeSet;

use crate::domain::{Notice, Occasion, Version, first_few, text::quoted};

/// Warns of offered versions that cannot be parsed. If they were dropped silently, the target
/// `latest` could seem to be reached when it is not.
pub fn unreadable_offers<'a>(offers: impl IntoIterator<Item = &'a String>) -> Option<Notice> {
    let unreadable: BTreeSet<_> =
        offers.into_iter().filter(|it| it.parse::<Version>().is_err()).collect();
    let names: Vec<_> = unreadable.into_iter().map(|it| quoted(it)).collect();
    (!names.is_empty()).then(|| {
        let message = format!(
            "Kratchet cannot parse these versions that the vendor offers, so it does not choose them: {}.",
            first_few(&names)
        );
        Notice::new(Occasion::AnyPlan, "offer_not_understood", message)
    })
}

/// Returns the offered versions that parse, and a warning about the rest.
pub fn parse_offers(listed: Option<&[String]>) -> (Vec<Version>, Option<Notice>) {
    let listed = listed.unwrap_or_default();
    (listed.iter().filter_map(|it| it.parse().ok()).collect(), unreadable_offers(listed))
}

pub fn no_identity() -> Notice {
    let message = "The vendor shows no unique id for this cluster, so Kratchet cannot detect if it is deleted and recreated with the same name.";
    Notice::new(Occasion::AnyPlan, "identity_unknown", message)
}

pub fn no_pools() -> Notice {
    let message = "The vendor lists no pool for this cluster's nodes, so they are not upgraded, and their version is not known.";
    Notice::new(Occasion::AnyPlan, "pools_not_listed", message)
}
