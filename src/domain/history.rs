//! What Kratchet's own past writes say about a cluster that the vendor's API does not.

use super::{Generation, Observation, Resource, Step};

/// A write that the vendor took, or may have taken.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub step: Step,
    pub succeeded: bool,
    /// The resource's, before the write.
    pub generation: Generation,
}

/// A cluster's attempts, oldest first, across all of its upgrades.
#[derive(Debug, Clone, Default)]
pub struct History(pub Vec<Attempt>);

impl History {
    pub fn last(&self, resource: Resource) -> Option<&Attempt> {
        self.0.iter().rfind(|it| it.step.resource() == resource)
    }

    /// The step that left `resource` half done: it did not succeed and nobody has rolled the
    /// resource since, yet the vendor shows its result, whatever the nodes really run.
    pub fn half_done(&self, resource: Resource, observed: &Observation) -> Option<&Step> {
        let Attempt { step, generation, .. } = self.last(resource).filter(|it| !it.succeeded)?;
        if resource.generation_in(observed).is_some_and(|now| now.has_replaced(generation)) {
            return None;
        }
        let versions = step.new_version().zip(resource.version_in(observed));
        let images = step.image().zip(step.pool().and_then(|name| observed.pool(name)));
        let shows_version = versions.is_some_and(|(to, shown)| to.contains(shown));
        let shows_image = images.is_some_and(|(change, pool)| change.to.is_on(pool));
        (shows_version || shows_image).then_some(step)
    }
}
