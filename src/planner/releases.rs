//! The names of image releases, and their order. The vendor would refuse a wrong one only after the
//! control plane has moved, and may not refuse an older one at all.

use std::cmp::Ordering;

use crate::domain::{Blocker, BlockerCode, Image, Minor, Offers, Pool, ReleaseNames, Version};

/// The release `name`, if `pool` can take it on `minor`.
pub fn named(name: &str, pool: &Pool, minor: Minor, offers: &Offers) -> Result<Image, Blocker> {
    let (name, current) = (name.to_ascii_lowercase(), pool.image_release.as_deref());
    let refuse = |code: BlockerCode, why: String| {
        code.because(format!("Pool {} cannot move to {name}: {why}.", pool.name))
    };
    let misnamed = |like: String| {
        refuse(BlockerCode::Unsupported, format!("its releases are named like {like}"))
    };
    match offers.release_names.get(&pool.name) {
        Some(ReleaseNames::ByVersion) if dated(&name).is_none_or(|it| it.minor() != minor) => {
            return Err(misnamed(format!("{minor}.2-20260101 on {minor}")));
        }
        Some(ReleaseNames::Numbered(prefix)) if numbered(&name, prefix).is_none() => {
            return Err(misnamed(format!("{prefix}7")));
        }
        Some(ReleaseNames::ByOs) if !name.starts_with(|c: char| c.is_ascii_digit()) => {
            return Err(misnamed(current.unwrap_or("1.47.0-6154605b").to_owned()));
        }
        _ => {}
    }
    match current.filter(|it| compare(&name, it, pool, offers) == Some(Ordering::Less)) {
        Some(current) => {
            Err(refuse(BlockerCode::Downgrade, format!("it is on {current}, which is newer")))
        }
        None => Ok(Image::Release(name)),
    }
}

/// How two of `pool`'s releases lie, if their names tell.
pub fn compare(this: &str, other: &str, pool: &Pool, offers: &Offers) -> Option<Ordering> {
    if this == other {
        return Some(Ordering::Equal);
    }
    let of_os = |release: &str| release.split('-').next()?.parse::<Version>().ok();
    Some(match offers.release_names.get(&pool.name)? {
        ReleaseNames::ByVersion => dated(this)?.cmp(&dated(other)?),
        ReleaseNames::Numbered(prefix) => numbered(this, prefix)?.cmp(&numbered(other, prefix)?),
        // Two builds of one version have no order.
        ReleaseNames::ByOs => Some(of_os(this)?.cmp(&of_os(other)?)).filter(|it| it.is_ne())?,
    })
}

fn dated(release: &str) -> Option<Version> {
    release.parse().ok().filter(|_| release.contains('-'))
}

fn numbered(release: &str, prefix: &str) -> Option<u64> {
    release.strip_prefix(prefix)?.parse().ok()
}
