//! A model of the cluster that starts from its observed state. The planner applies each step that
//! it chooses to the model, and chooses the next step from the result.

use super::{Facts, images, offered_versions::OfferedVersions};
use crate::domain::{
    Addon, Blocker, Goal, Image, ImageOffer, Minor, Moves, Offers, Pool, PoolMoves, Resource, Step,
    Survey, VendorRules, Version,
};

#[derive(Clone)]
pub struct Projection<'a> {
    pub goal: &'a Goal,
    pub survey: &'a Survey,
    pub control_plane: Version,
    /// The control plane's previous version, while its last step has failed or is half done.
    pub unfinished_from: Option<Version>,
    pub unnamed_patch: UnnamedPatch,
    pub pools: Vec<PoolState>,
    pub addons: Vec<AddonState>,
}

#[derive(Clone)]
pub struct AddonState {
    pub name: String,
    pub version: Version,
    /// Whether it is unhealthy on a version that a failed step of Kratchet's asked for. Kratchet
    /// does not try to repair an add-on that is unhealthy for any other reason.
    pub is_unfinished: bool,
}

impl AddonState {
    fn new(addon: &Addon, facts: Facts) -> Self {
        let half_done =
            facts.history.half_done(Resource::Addon(&addon.name), &facts.survey.observed);
        Self {
            name: addon.name.clone(),
            version: addon.version.clone(),
            is_unfinished: half_done.is_some() && addon.health.is_failed(),
        }
    }
}

/// The state of a patch upgrade whose exact version the vendor reveals only afterwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnnamedPatch {
    NotTaken,
    /// An earlier step of this plan installs it, so the control plane's exact version is unknown.
    Planned,
    Taken,
}

#[derive(Clone)]
pub struct PoolState {
    /// The pool as the vendor shows it. If its version is missing or partial, Kratchet's own
    /// history fills that in where it can.
    pub shown: Pool,
    /// Whether the request covers this pool, and the vendor can roll a pool on its own.
    pub is_movable: bool,
    /// Whether a roll of this pool did not succeed. If so, the pool must be rolled again, whichever
    /// version it shows. Being unhealthy is not by itself a sign of a failed roll.
    pub is_unfinished: bool,
    /// The step that left the pool half upgraded. Some nodes may still be on that step's `from`.
    pub half_done: Option<Step>,
    /// A version newer than the one shown, which some nodes may run after a failed roll.
    pub partly_on: Option<Version>,
    pub wanted_image: Result<Option<Image>, Blocker>,
    /// Whether this upgrade has replaced the pool's nodes, which gives them the newest image
    /// release. A completed step that changed only the version counts only if the vendor does not
    /// report its newest release. Otherwise the pool's release is compared with that one instead.
    pub is_rolled: bool,
    /// Whether this plan has already rolled the pool to the control plane's unnamed patch.
    pub has_unnamed_patch: bool,
}

impl PoolState {
    /// The oldest version that any of its nodes may be on.
    pub fn oldest(&self) -> Option<&Version> {
        let before = self.half_done.as_ref().and_then(Step::old_version);
        before.or(self.shown.version.as_ref())
    }

    /// Whether a roll to the version shown has failed, and nothing tells which version it began
    /// from. Some nodes may then be older than `oldest` says.
    pub fn has_nodes_of_unknown_version(&self) -> bool {
        let only_resent =
            |step: &Step| step.old_version().is_some_and(|it| Some(it) == step.new_version());
        self.is_unfinished
            && self.shown.shows_failed_target
            && self.partly_on.is_none()
            && self.half_done.as_ref().is_none_or(only_resent)
    }

    /// Every image type that its nodes may be on.
    pub fn image_types(&self) -> impl Iterator<Item = &str> {
        let before = self.half_done.as_ref().and_then(|step| step.image()?.from.as_deref());
        self.shown.image_type.as_deref().into_iter().chain(before)
    }

    /// An image type that the pool's nodes may run, and whose support ends before `minor`.
    pub fn image_unsupported_on<'a>(
        &self,
        minor: Minor,
        offers: &'a Offers,
    ) -> Option<&'a ImageOffer> {
        let mut known = self.image_types().filter_map(|name| images::find(offers, name));
        known.find(|image| image.ends_before(minor))
    }

    pub fn is_on(&self, image: &ImageOffer) -> bool {
        Image::Type(image.name.clone()).is_on(&self.shown)
    }

    /// Whether `image` supports the version that the pool is on.
    pub fn can_take(&self, image: &Image, offers: &Offers) -> bool {
        let version = self.shown.version.as_ref();
        version.is_some_and(|version| images::fits(image, version.minor(), offers))
    }

    fn new(pool: &Pool, goal: &Goal, facts: Facts) -> Self {
        let resource = Resource::Pool(&pool.name);
        let observed = &facts.survey.observed;
        let half_done = facts.history.half_done(resource, observed);
        let has_failed_roll = Self::has_failed_roll(pool, facts);
        let partly_on = match facts.history.unfinished(resource, observed) {
            Some(ours) => ours.new_version(),
            None if pool.shows_failed_target => None,
            // Someone else's roll can have gone as far as the control plane.
            None => observed.control_plane.version.as_ref().filter(|_| has_failed_roll),
        };
        let partly_on =
            partly_on.filter(|to| pool.version.as_ref().is_some_and(|it| !it.reaches(to)));
        let mut shown = pool.clone();
        if facts.survey.rules.rolls_unread_pools {
            let from_history = facts.history.last(resource).and_then(|last| {
                if last.succeeded { last.step.new_version() } else { last.step.old_version() }
            });
            let fits = |version: &&Version| pool.version.iter().all(|read| read.contains(version));
            shown.version = from_history.filter(fits).cloned().or(shown.version);
        }
        let is_movable = goal.request.covers_pool(&pool.name)
            && facts.survey.rules.pool_moves != PoolMoves::Never;
        Self {
            wanted_image: if is_movable {
                images::wanted(&shown, goal, facts.survey)
            } else {
                Ok(None)
            },
            shown,
            is_movable,
            is_unfinished: half_done.is_some() || has_failed_roll,
            half_done: half_done.cloned(),
            partly_on: partly_on.cloned(),
            is_rolled: facts.done.iter().any(|step| {
                let can_be_checked = facts.survey.offers.newest_releases.contains_key(&pool.name);
                step.rolls(&pool.name) && (step.image().is_some() || !can_be_checked)
            }),
            has_unnamed_patch: false,
        }
    }

    /// Whether the vendor's records show a failed roll, or the pool is unhealthy after a roll by
    /// Kratchet that did not succeed.
    fn has_failed_roll(pool: &Pool, facts: Facts) -> bool {
        if pool.health.is_failed() {
            let ours = [Resource::Pool(&pool.name), Resource::ControlPlane]
                .map(|resource| facts.history.unfinished(resource, &facts.survey.observed));
            return pool.roll_failed || ours.iter().flatten().any(|step| step.rolls(&pool.name));
        }
        // The vendor's records may go on showing a failed roll after Kratchet has rolled the pool
        // again, because a roll of an empty pool can look like a mere change of settings there.
        let has_finished_it = |step: &Step| {
            let ends = step.new_version().zip(pool.version.as_ref());
            step.rolls(&pool.name) && ends.is_none_or(|(to, shown)| to.contains(shown))
        };
        pool.roll_failed && !facts.done.iter().any(has_finished_it)
    }

    fn roll(&mut self, to: Option<&Version>, image: Option<&Image>) {
        if let Some(to) = to {
            self.shown.version = Some(to.clone());
        }
        match image {
            Some(Image::Type(name)) => self.shown.image_type = Some(name.clone()),
            Some(Image::Release(name)) => self.shown.image_release = Some(name.clone()),
            Some(Image::NewestRelease) | None => {}
        }
        (self.is_unfinished, self.is_rolled) = (false, true);
        (self.half_done, self.partly_on) = (None, None);
    }
}

impl<'a> Projection<'a> {
    /// The cluster before any step. `None` if the control plane's version cannot be read.
    pub fn new(goal: &'a Goal, facts: Facts<'a>) -> Option<Self> {
        let observed = &facts.survey.observed;
        let control_plane = observed.control_plane.version.clone()?;
        let half_done = facts.history.half_done(Resource::ControlPlane, observed);
        let failed = observed.control_plane.health.is_failed().then_some(&control_plane);
        let has_moved = facts.done.iter().any(|it| it.resource() == Resource::ControlPlane);
        let pools = observed.pools.iter().filter(|_| observed.pools_have_versions);
        // If the vendor upgrades nodes only together with the control plane, a pool on an older
        // minor means that the last hop did not finish.
        let rules = &facts.survey.rules;
        let lagging_pool = (pools.clone().filter_map(|pool| pool.version.as_ref()).min())
            .filter(|_| (rules.moves, rules.pool_moves) == (Moves::WholeCluster, PoolMoves::Never))
            .filter(|oldest| oldest.minor() < control_plane.minor());
        Some(Self {
            goal,
            survey: facts.survey,
            unfinished_from: half_done
                .and_then(Step::old_version)
                .or(failed)
                .or(lagging_pool)
                .cloned(),
            control_plane,
            unnamed_patch: if has_moved || observed.control_plane.patch_pending == Some(false) {
                UnnamedPatch::Taken
            } else {
                UnnamedPatch::NotTaken
            },
            pools: pools.map(|pool| PoolState::new(pool, goal, facts)).collect(),
            addons: observed.addons.iter().map(|addon| AddonState::new(addon, facts)).collect(),
        })
    }

    pub fn rules(&self) -> &'a VendorRules {
        &self.survey.rules
    }

    pub fn offered_versions(&self) -> OfferedVersions<'a> {
        OfferedVersions::new(self.survey, &self.goal.request)
    }

    /// The version that the control plane has to reach, if the request is about it.
    pub fn control_plane_goal(&self) -> Option<&'a Version> {
        let is_covered = self.goal.request.covers_control_plane();
        self.goal.resolved.as_ref().filter(|_| is_covered)
    }

    /// Describes the vendor's work in progress that the upgrade has to wait for, if any.
    ///
    /// Any such work delays a step. With no steps left, only work on a resource that the request
    /// covers matters, because a resource can show the target version before that work has ended.
    pub fn busy(&self, has_steps: bool) -> Option<String> {
        let (observed, request) = (&self.survey.observed, &self.goal.request);
        if let (Some(minor), true) =
            (observed.control_plane.emulated_minor(), request.covers_control_plane())
        {
            return Some(format!(
                "The control plane still emulates {minor}, during the soak period of a two-step upgrade"
            ));
        }
        let busy = if has_steps || self.rules().moves == Moves::WholeCluster {
            observed.healths().find_map(|health| health.busy_with())
        } else {
            let own = request.covers_control_plane().then_some(&observed.control_plane.health);
            let pools = self.pools.iter().filter(|pool| pool.is_movable);
            let mut covered = own.into_iter().chain(pools.map(|pool| &pool.shown.health));
            covered.find_map(|health| health.busy_with())
        };
        busy.map(str::to_owned)
    }

    pub fn apply(&mut self, step: &Step) {
        let (to, image) = (step.new_version(), step.image().map(|change| &change.to));
        match step.resource() {
            Resource::ControlPlane => {
                self.unfinished_from = None;
                self.unnamed_patch = to.map_or(UnnamedPatch::Planned, |_| UnnamedPatch::Taken);
                self.control_plane = to.unwrap_or(&self.control_plane).clone();
            }
            Resource::Addon(name) => {
                let addon = self.addons.iter_mut().find(|addon| addon.name == name);
                if let Some((addon, to)) = addon.zip(to) {
                    (addon.version, addon.is_unfinished) = (to.clone(), false);
                }
            }
            Resource::Pool(_) => {}
        }
        for pool in &mut self.pools {
            if step.rolls(&pool.shown.name) {
                pool.roll(to, image);
                if let Some(release) = step.release_of(&pool.shown.name) {
                    pool.shown.image_release = Some(release.to.clone());
                }
                pool.has_unnamed_patch = self.unnamed_patch == UnnamedPatch::Planned;
            }
        }
    }
}
