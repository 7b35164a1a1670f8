//! Chooses among the versions that the vendor offers, within the request's `allow_preview` and
//! `allow_jump`.

use crate::domain::{Blocker, BlockerCode, Minor, Patches, Request, Survey, Version, text::listed};

#[derive(Clone, Copy)]
pub struct OfferedVersions<'a> {
    pub survey: &'a Survey,
    allow_preview: bool,
    allow_jump: bool,
}

impl<'a> OfferedVersions<'a> {
    pub fn new(survey: &'a Survey, request: &Request) -> Self {
        Self { survey, allow_preview: request.allow_preview, allow_jump: request.allow_jump }
    }

    /// The cluster's minor and the nearest newer minor that the vendor offers it, if going there
    /// would skip at least one minor.
    pub fn jump(self) -> Option<(Minor, Minor)> {
        let from = self.survey.observed.control_plane.version.as_ref()?.minor();
        let minors = self.survey.offers.direct.iter().map(Version::minor);
        let nearest = minors.filter(|it| *it > from).min()?;
        (nearest > self.survey.rules.succession.after(from)?).then_some((from, nearest))
    }

    /// The minor that the control plane's next hop from `minor` goes to.
    pub fn after(self, minor: Minor) -> Option<Minor> {
        match self.jump() {
            Some((from, to)) if self.allow_jump && from == minor => Some(to),
            _ => self.survey.rules.succession.after(minor),
        }
    }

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
            let wanted = match self.after(here.minor()) {
                Some(next) if next < goal.minor() => Version::from(next),
                Some(next) if next == goal.minor() => goal.clone(),
                _ if here.minor() == goal.minor() => goal.clone(),
                _ => return Err(self.not_offered(goal, from)),
            };
            let hop = self.newest_in(&wanted).ok_or_else(|| {
                let mut blocker = self.not_offered(&wanted, from);
                if wanted != *goal && self.jump_over(&wanted).is_none() {
                    blocker.message += &format!(
                        " An upgrade to {goal} must go through {wanted}, which cannot be skipped."
                    );
                }
                blocker
            })?;
            let patch = self.required_patch(here).filter(|_| hop.minor() > here.minor());
            hops.push(patch.unwrap_or(hop).clone());
        }
    }

    /// The patch that a control plane on `version` has to take before it can leave its minor.
    pub fn required_patch(self, version: &Version) -> Option<&'a Version> {
        let newest = self.newest_in(&version.minor().into());
        newest.filter(|it| self.survey.rules.newest_patch_first && *it > version)
    }

    pub fn not_offered(self, wanted: &Version, current: &Version) -> Blocker {
        let mut newer: Vec<_> = self.for_control_plane().filter(|it| *it > current).collect();
        newer.sort();
        newer.dedup();
        let offers = &self.survey.offers.control_plane;
        let preview_hint = if offers.iter().any(|offer| wanted.contains(&offer.version)) {
            " It is a preview version. To use it, set allow_preview."
        } else {
            ""
        };
        let jump_hint = self.jump_over(wanted).map_or(String::new(), |to| {
            format!(" If you set allow_jump and a target of {to} or later, the cluster goes straight to {to} in one hop.")
        });
        BlockerCode::VersionNotOffered.because(format!(
            "The vendor does not offer {wanted} to this cluster.{preview_hint} From {current} it offers: {}.{jump_hint}",
            listed(newer)
        ))
    }

    /// The minor that the cluster's jump goes to, if that jump skips `version`.
    fn jump_over(self, version: &Version) -> Option<Minor> {
        let (from, to) = self.jump()?;
        (from < version.minor() && version.minor() < to).then_some(to)
    }

    /// The newest version of `minor` that a pool can run without being newer than `ceiling`.
    pub fn for_pool(self, minor: Minor, ceiling: &Version) -> Option<Version> {
        let fits =
            |version: &&Version| version.minor() == minor && version.against(ceiling).is_le();
        let listed = self.survey.offers.pools.iter().filter(fits).max();
        match listed {
            // If the ceiling is a bare minor, its patch is not known yet, and a listed version of
            // that same minor could turn out to be newer.
            Some(version) if ceiling.has_patch() || minor < ceiling.minor() => {
                Some(version.clone())
            }
            _ if minor == ceiling.minor() => Some(ceiling.clone()),
            _ if self.survey.rules.patches == Patches::Named => None,
            _ => (minor < ceiling.minor()).then(|| minor.into()),
        }
    }
}
