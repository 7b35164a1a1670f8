//! The last look at the image release that a step sends. It compares names part by part, and knows
//! nothing of how each image type builds them.

use crate::domain::{Image, Releases, Step, Survey};

pub fn objection(step: &Step, survey: &Survey) -> Option<&'static str> {
    let pool = survey.observed.pool(step.pool()?)?;
    let sent = match (step.image().map(|change| &change.to), step.release()) {
        (Some(Image::Release(name)), _) => name,
        (_, Some(pinned)) if survey.rules.releases == Releases::NewestOrNamed => &pinned.to,
        _ => return None,
    };
    let ends = step.old_version().zip(step.new_version());
    let raises_minor = ends.is_some_and(|(from, to)| from.minor() < to.minor());
    match pool.image_release.as_deref().and_then(|running| goes_back(running, sent)) {
        Some(true) => Some("its image release is a downgrade"),
        None if !raises_minor => Some("its image release may be a downgrade"),
        _ => None,
    }
}

/// Judged by the first part that differs. `None` unless that is a number in both.
fn goes_back(running: &str, sent: &str) -> Option<bool> {
    const SEPARATORS: [char; 3] = ['.', '-', ':'];
    let mut parts = running.split(SEPARATORS).zip(sent.split(SEPARATORS));
    match parts.find(|(old, new)| old != new) {
        Some((old, new)) => Some(new.parse::<u64>().ok()? < old.parse::<u64>().ok()?),
        None => (running == sent).then_some(false),
    }
}
