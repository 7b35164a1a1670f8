//! An image release that was asked for by name. The vendor would refuse a wrong one only after the
//! control plane has moved, and may not refuse an older one at all.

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
    let is_older = match offers.release_names.get(&pool.name) {
        Some(ReleaseNames::ByVersion) => {
            let wanted =
                name.parse::<Version>().ok().filter(|it| it.minor() == minor && name.contains('-'));
            let wanted =
                wanted.ok_or_else(|| misnamed(format!("{minor}.2-20260101 on {minor}")))?;
            current.and_then(|it| it.parse::<Version>().ok()).is_some_and(|it| wanted < it)
        }
        Some(ReleaseNames::Numbered(prefix)) => {
            let number = |release: &str| release.strip_prefix(prefix)?.parse::<u64>().ok();
            let wanted = number(&name).ok_or_else(|| misnamed(format!("{prefix}7")))?;
            current.and_then(number).is_some_and(|it| wanted < it)
        }
        Some(ReleaseNames::ByOs) if !name.starts_with(|c: char| c.is_ascii_digit()) => {
            return Err(misnamed(current.unwrap_or("1.47.0-6154605b").to_owned()));
        }
        Some(ReleaseNames::ByOs) => {
            let number = |release: &str| release.split('-').next()?.parse::<Version>().ok();
            number(&name).zip(current.and_then(number)).is_some_and(|(wanted, it)| wanted < it)
        }
        None => false,
    };
    match current.filter(|_| is_older) {
        Some(current) => {
            Err(refuse(BlockerCode::Downgrade, format!("it is on {current}, which is newer")))
        }
        None => Ok(Image::Release(name)),
    }
}
