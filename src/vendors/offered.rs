//! The versions that a vendor lists for a cluster.

use crate::domain::{Notice, Occasion, Version, first_few, text::quoted};

/// Those that parse, and a warning about the rest, since `latest` may have meant one of them.
pub fn parse(vendor: &str, listed: Option<&[String]>) -> (Vec<Version>, Option<Notice>) {
    let (mut versions, mut others) = (Vec::new(), Vec::new());
    for text in listed.unwrap_or_default() {
        match text.parse() {
            Ok(version) => versions.push(version),
            Err(_) => others.push(quoted(text)),
        }
    }
    let notice = (!others.is_empty()).then(|| {
        let message = format!(
            "{vendor} also offers these, which are not understood as versions and are left out: {}.",
            first_few(&others)
        );
        Notice::new(Occasion::AnyPlan, "offer_not_understood", message)
    });
    (versions, notice)
}
