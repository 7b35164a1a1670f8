//! The pre-write check of the image release that a step sends. To stay independent of the planner,
//! it compares release names part by part, and does not use the naming scheme of each image type.

use crate::domain::{Image, Releases, Step, Survey};

pub fn why_unsafe(step: &Step, survey: &Survey) -> Option<&'static str> {
    let pool = survey.observed.pool(step.pool()?)?;
    let sent = match (step.image().map(|change| &change.to), step.release()) {
        (Some(Image::Release(name)), _) => name,
        (_, Some(pinned)) if survey.rules.releases == Releases::NewestOrNamed => &pinned.to,
        _ => return None,
    };
    let ends = step.old_version().zip(step.new_version());
    let raises_minor = ends.is_some_and(|(from, to)| from.minor() < to.minor());
    match pool.image_release.as_deref().and_then(|running| is_downgrade(running, sent)) {
        Some(true) => Some("its image release is a downgrade"),
        None if !raises_minor => Some("its image release may be a downgrade"),
        _ => None,
    }
}

/// Whether `sent` is older than `running`, going by the first part of their names that differs.
/// `None` unless that part is a number in both.
fn is_downgrade(running: &str, sent: &str) -> Option<bool> {
    const SEPARATORS: [char; 3] = ['.', '-', ':'];
    let mut parts = running.split(SEPARATORS).zip(sent.split(SEPARATORS));
    match parts.find(|(old, new)| old != new) {
        Some((old, new)) => Some(new.parse::<u64>().ok()? < old.parse::<u64>().ok()?),
        None => (running == sent).then_some(false),
    }
}
