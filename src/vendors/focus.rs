//! Lets an adapter survey only as much of a cluster as the next step needs.

use std::{sync::Arc, time::Instant};

use super::{cache, transport};
use crate::domain::{Observation, Request, Resource, Step};

/// What an upgrade expects to do next, so that `survey_for` can read only what that needs.
#[derive(Clone, Copy)]
pub struct Focus<'a> {
    pub request: &'a Request,
    pub pending: &'a [Step],
    /// The cluster as it was last read.
    pub known: &'a Observation,
    /// Whether the next step may reuse the read that has just confirmed the previous step, in the
    /// same call group.
    pub may_reuse_last_read: bool,
}

impl Focus<'_> {
    pub(super) fn moves_control_plane(&self) -> bool {
        self.pending.iter().any(|step| step.resource() == Resource::ControlPlane)
    }

    pub(super) fn pool(&self) -> Option<&str> {
        self.pending.first()?.pool()
    }

    /// Whether the next step can be planned on a read that skipped the `unread_pools`. If any pool
    /// was skipped, only a step on a different pool can.
    pub(super) fn can_plan_without(&self, unread_pools: &[String]) -> bool {
        self.pool().map_or(unread_pools.is_empty(), |pool| unread_pools.iter().all(|it| it != pool))
    }

    /// The earliest time at which a usable list of the region's control-plane versions can have
    /// been read. The list must be fresh if the next step upgrades the control plane.
    pub(super) fn versions_since(&self) -> Instant {
        match self.pending.first().map(Step::resource) {
            Some(Resource::ControlPlane) => transport::fresh_since(),
            _ => transport::shared_since(),
        }
    }

    /// The cached state of the cluster, if it is fresh and the engine allows its reuse.
    pub(super) async fn reusable_state<T: Send + Sync + 'static>(
        &self,
        states: &cache::StateCache<T>,
        cluster: &str,
    ) -> Option<Arc<T>> {
        states.fresh(cluster).await.filter(|_| self.may_reuse_last_read)
    }
}
