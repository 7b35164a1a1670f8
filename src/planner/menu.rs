//! Choosing among the versions on offer.

use crate::domain::{Blocker, BlockerCode, Minor, Patches, Survey, Version, text::listed};

#[derive(Clone, Copy)]
pub struct Menu<'a> {
    pub survey: &'a Survey,
    pub allow_preview: bool,
}

impl<'a> Menu<'a> {
    pub fn for_control_plane(self) -> impl Iterator<Item = &'a Version> {
        let offers = self.survey.offers.control_plane.iter();
        let allowed = offers.filter(move |offer| self.allow_preview || !offer.preview);
        allowed.map(|offer| &offer.version)
    }

    /// The newest control-plane version that `alias` stands for.
    pub fn newest_in(self, alias: &Version) -> Option<&'a Version> {
        self.for_control_plane().filter(|it| alias.contains(it)).max()
    }

    /// The versions that the control plane passes through from `from`, ending with `goal`.
    pub fn hops(self, from: &Version, goal: &Version) -> Result<Vec<Version>, Blocker> {
        let mut hops: Vec<Version> = Vec::new();
        loop {
            let here = hops.last().unwrap_or(from);
            if here.reaches(goal) {
                return Ok(hops);
            }
            let wanted = match self.survey.rules.succession.after(here.minor()) {
                Some(next) if next < goal.minor() => Version::from(next),
                Some(next) if next == goal.minor() => goal.clone(),
                _ if here.minor() == goal.minor() => goal.clone(),
                _ => return Err(self.not_offered(goal, from)),
            };
            let hop = self.newest_in(&wanted).ok_or_else(|| {
                let mut blocker = self.not_offered(&wanted, from);
                if wanted != *goal {
                    blocker.message += &format!(
                        " The way to {goal} leads through {wanted}, and no minor is ever skipped."
                    );
                }
                blocker
            })?;
            hops.push(hop.clone());
        }
    }

    pub fn not_offered(self, wanted: &Version, current: &Version) -> Blocker {
        let mut newer: Vec<_> = self.for_control_plane().filter(|it| *it > current).collect();
        newer.sort();
        newer.dedup();
        let offers = &self.survey.offers.control_plane;
        let hint = match offers.iter().any(|offer| wanted.contains(&offer.version)) {
            true => " It is a preview, which needs allow_preview.",
            false => "",
        };
        BlockerCode::VersionNotOffered.because(format!(
            "The vendor does not offer {wanted} to this cluster.{hint} From {current} it offers: {}.",
            listed(newer)
        ))
    }

    /// The newest version of `minor` that a pool can take without passing `ceiling`.
    pub fn for_pool(self, minor: Minor, ceiling: &Version) -> Option<Version> {
        let fits =
            |version: &&Version| version.minor() == minor && version.against(ceiling).is_le();
        let listed = self.survey.offers.pools.iter().filter(fits).max();
        match listed {
            // Where the ceiling is only a minor, its patch is not known yet.
            Some(version) if ceiling.has_patch() || minor < ceiling.minor() => {
                Some(version.clone())
            }
            _ if minor == ceiling.minor() => Some(ceiling.clone()),
            _ if self.survey.rules.patches == Patches::Named => None,
            _ => (minor < ceiling.minor()).then(|| minor.into()),
        }
    }
}
