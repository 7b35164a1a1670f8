//! Validates an image release that a request names. The vendor would reject an invalid one only
//! after the control plane had been upgraded, and might accept an older one.

use std::cmp::Ordering;

use crate::domain::{Blocker, BlockerCode, Image, Minor, Offers, Pool};

/// The advice for a pinned release that the vendor no longer offers.
pub const PLAN_AGAIN: &str = "Start a new upgrade or rollout to use what the vendor offers now.";

/// The release `name`, if `pool` can take it on `minor`.
pub fn named(name: &str, pool: &Pool, minor: Minor, offers: &Offers) -> Result<Image, Blocker> {
    let (name, names) = (name.to_ascii_lowercase(), offers.release_names.get(&pool.name));
    let refuse = |code: BlockerCode, why: String| {
        Err(code.because(format!("Pool {} cannot move to {name}: {why}.", pool.name)))
    };
    if let Some(names) = names.filter(|it| !it.fits(&name, minor)) {
        let example = names.example(minor);
        return refuse(
            BlockerCode::Unsupported,
            format!("its image releases have names like {example}"),
        );
    }
    let is_for_a_later_minor = (names.and_then(|it| it.minor_of(&name)).zip(pool.version.as_ref()))
        .is_some_and(|(named, version)| named > version.minor());
    let current = pool.image_release.as_deref();
    let order = current.and_then(|it| compare(&name, it, pool, offers));
    let current = current.unwrap_or("an unknown release");
    match order {
        Some(Ordering::Less) => {
            refuse(BlockerCode::Downgrade, format!("it is on {current}, which is newer"))
        }
        None if !is_for_a_later_minor => refuse(
            BlockerCode::VersionUnknown,
            format!(
                "it is on {current}, and the two releases cannot be compared, so this may be a downgrade"
            ),
        ),
        _ => Ok(Image::Release(name)),
    }
}

/// Orders two of `pool`'s image releases by age. `None` if their names do not show which is newer.
pub fn compare(this: &str, other: &str, pool: &Pool, offers: &Offers) -> Option<Ordering> {
    match offers.release_names.get(&pool.name) {
        Some(names) => names.compare(this, other),
        None => (this == other).then_some(Ordering::Equal),
    }
}
