//! What Kratchet's own past writes say about a cluster that the vendor's API does not.

use uuid::Uuid;

use super::{Generation, Image, Observation, Resource, Step, Unsettled};

/// A write that the vendor took, or may have taken.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub intent: Uuid,
    pub step: Step,
    pub succeeded: bool,
    /// The resource's before the write or, if its nodes denied the result, after it: a roll that
    /// left them wrong has mended nothing.
    pub generation: Generation,
    pub aftermath: Aftermath,
}

/// What is known of a write beside whether it succeeded.
#[derive(Debug, Clone, Default)]
pub struct Aftermath {
    /// Whether a live upgrade is still following it.
    pub is_open: bool,
    /// Whether the vendor accepted it, or was seen to work on it.
    pub was_taken: bool,
    pub unsettled: Option<Unsettled>,
}

impl Attempt {
    /// Whether the resource has been wholly rolled since, by this write or by someone else.
    pub fn is_superseded(&self, observed: &Observation) -> bool {
        let now = self.step.resource().generation_in(observed);
        now.is_some_and(|now| now.has_replaced(&self.generation))
    }

    /// Whether this write was given up, and the vendor may yet act on it or be acting on it now.
    pub fn holds_the_cluster(&self, observed: &Observation) -> bool {
        let unsettled = self.aftermath.unsettled.as_ref();
        unsettled.is_some_and(|it| it.holds(&self.step, self.is_superseded(observed), observed))
    }
}

/// A cluster's attempts, across all of its upgrades. Those on one resource are oldest first.
#[derive(Debug, Clone, Default)]
pub struct History(pub Vec<Attempt>);

impl History {
    pub fn last(&self, resource: Resource) -> Option<&Attempt> {
        self.0.iter().rfind(|it| it.step.resource() == resource)
    }

    pub fn holding(&self, observed: &Observation) -> impl Iterator<Item = &Attempt> {
        self.0.iter().filter(move |it| it.holds_the_cluster(observed))
    }

    /// The step that may have left `resource` on a mix of old and new.
    pub fn unfinished(&self, resource: Resource, observed: &Observation) -> Option<&Step> {
        let attempt = self.last(resource).filter(|it| !it.succeeded && !it.is_superseded(observed));
        attempt.map(|attempt| &attempt.step)
    }

    /// An unfinished step whose result the vendor shows all the same, or may be showing.
    pub fn half_done(&self, resource: Resource, observed: &Observation) -> Option<&Step> {
        let step = self.unfinished(resource, observed)?;
        let pool = step.pool().and_then(|name| observed.pool(name));
        let shows_version = match (step.new_version(), resource.version_in(observed)) {
            (Some(to), Some(shown)) => to.contains(shown),
            (Some(_), None) => pool.is_some(),
            (None, _) => false,
        };
        let shows_image = (step.image().zip(pool)).is_some_and(|(change, pool)| {
            change.to == Image::NewestRelease || change.to.is_on(pool)
        });
        (shows_version || shows_image).then_some(step)
    }
}
