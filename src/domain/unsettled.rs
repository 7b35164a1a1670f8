//! A write that was given up before the vendor said how it ended.
//!
//! It outlives its upgrade. OVH's call, for one, means "the next minor": if the first is only slow
//! to show, a second takes the cluster a minor too far. So nothing more is sent to the cluster
//! until the write's work shows, or a person says that it never will.

use super::{Health, Observation, Resource, Step};

#[derive(Debug, Clone)]
pub struct Unsettled {
    /// The cluster as it was read just before the write.
    pub before: Observation,
    /// Whether work that shows only in part may be going on unseen: the vendor was never seen to
    /// take the write, so nobody has watched its work to a deadline.
    pub may_still_run: bool,
}

impl Unsettled {
    /// `is_rolled` says that the step's resource has been wholly rolled since.
    pub(super) fn holds(&self, step: &Step, is_rolled: bool, observed: &Observation) -> bool {
        // Work under way is waited out like any other. A failure is the write's end.
        let is_quiet = match step.health_in(observed) {
            Some(Health::Ready) => true,
            Some(Health::Failed(_)) => step.health_in(&self.before).is_some_and(Health::is_failed),
            Some(Health::Busy(_) | Health::Stopped(_)) | None => false,
        };
        // Where no version can be read, no work ever shows. The step counts as half done instead.
        let can_show = step.resource().version_in(&self.before).is_some();
        let is_shown = step.is_shown(&self.before, observed);
        if !is_quiet || !can_show || (is_rolled && is_shown) {
            return false;
        }
        let may_be_rolling = self.may_still_run && step.rolls_nodes();
        may_be_rolling || !self.has_left_a_trace(step, observed)
    }

    /// Whether the cluster has moved towards where `step` leads. A move elsewhere, such as the
    /// vendor's own patch, is someone else's work.
    pub fn has_left_a_trace(&self, step: &Step, observed: &Observation) -> bool {
        let before = &self.before;
        let rolled = observed.pools.iter().filter(|pool| step.rolls(&pool.name));
        let mut resources = rolled.map(|it| Resource::Pool(&it.name)).chain([step.resource()]);
        let has_moved = |resource: Resource| {
            let versions = resource.version_in(before).zip(resource.version_in(observed));
            versions.is_some_and(|(old, new)| {
                new > old && step.new_version().is_none_or(|to| new.minor() >= to.minor())
            })
        };
        let has_some_new_nodes = |resource: Resource| {
            let both = resource.generation_in(before).zip(resource.generation_in(observed));
            both.is_some_and(|(old, new)| {
                (1..old.0.len().min(new.0.len())).contains(&new.left_of(old))
            })
        };
        let images = |observed: &Observation| {
            let pool = observed.pool(step.pool()?)?;
            Some((pool.image_type.clone(), pool.image_release.clone()))
        };
        resources.any(|it| has_moved(it) || has_some_new_nodes(it))
            || images(before) != images(observed)
    }
}
